"""What lies behind a generation: its registry files, ANP's points as given, and its reviewers.

A role that may not read staging or the review log gets no points and no reviewers.
"""

from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, select

from postos.directory import review_log
from postos.directory.inputs import log
from postos.directory.queries.view import View
from postos.directory.stores import schema
from postos.directory.stores.store import may
from postos.domain.inputs import API, REGISTRY
from postos.domain.places.evidence import AnpPoint
from postos.domain.registry import Facts


class StationPoint(NamedTuple):
    cnpj: str
    latitude: float | None
    longitude: float | None


class RegistryHashes(NamedTuple):
    """The SHA-256 of each applied snapshot."""

    from_files: list[str]
    from_api: list[str]


def registry_hashes(view: View) -> RegistryHashes:
    applied = log.applied_inputs(view.connection)
    known = [given for given in applied if given.given_at <= view.generation.published_at]
    return RegistryHashes(
        *([g.sha256 for g in known if g.kind == kind] for kind in (REGISTRY, API))
    )


def anp_points(connection: Connection) -> dict[StationPoint, AnpPoint]:
    if not may(connection, "SELECT", schema.facts):
        return {}
    facts = schema.facts.c
    in_use = select(facts.cnpj, facts.facts).where(facts.id == schema.stations.c.points_id)
    return {
        StationPoint(cnpj, point.latitude, point.longitude): point
        for cnpj, text in connection.execute(in_use)
        for point in msgspec.json.decode(text, type=Facts).points or ()
    }


def reviewers(view: View) -> dict[StationPoint, str]:
    if not may(view.connection, "SELECT", schema.reviews):
        return {}
    columns = schema.reviews.c
    came_before = columns.recorded_at <= view.generation.published_at
    return {
        StationPoint(
            entry.cnpj, entry.candidate.latitude, entry.candidate.longitude
        ): entry.reviewer
        for entry in review_log.standing(review_log.log(view.connection, came_before))
        if entry.action == "accept"
    }
