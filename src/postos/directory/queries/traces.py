"""The traces that evidence has left in the newest generation."""

from collections import defaultdict

import msgspec
from sqlalchemy import Connection, select

from postos.directory.stores import schema
from postos.domain.places.location import Candidate

_decode_candidates = msgspec.json.Decoder(list[Candidate]).decode


def evidence_traces(connection: Connection) -> dict[str, set[tuple[float | None, float | None]]]:
    """By source family that shows in some station, the points that it offered as candidates."""
    versions, stations = schema.station_versions.c, schema.stations.c
    is_named_by_receita = versions.trade_name.is_not(None) & stations.trade_name_id.is_(None)
    query = select(versions.candidates, versions.confirmed_by, is_named_by_receita).where(
        versions.to_generation.is_(None),
        stations.cnpj == versions.cnpj,
        # A verdict keeps its own copy of a point, and needs no evidence.
        versions.location_quality != "reviewed",
    )
    points = defaultdict(set)
    for candidates, confirmed_by, has_receita_name in connection.execute(query):
        families = msgspec.json.decode(confirmed_by) + ["receita"] * has_receita_name
        for candidate in _decode_candidates(candidates):
            points[candidate.family].add((candidate.latitude, candidate.longitude))
            if candidate.reason == "outside_municipality":
                families.append("boundaries")
        for family in families:
            points.setdefault(family, set())
    return points
