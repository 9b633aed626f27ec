"""How the registry's account of a station differs between two editions."""

from typing import Annotated, Any

import msgspec

from postos.directory.inputs.stations import StationRecord, Stations
from postos.domain.fields import about
from postos.domain.geo import haversine_m
from postos.domain.policy import MIN_MOVE_M
from postos.domain.station import station_id
from postos.domain.text import compact

Differences = dict[str, tuple[Any, Any]]
"""The old and the new value of each field that differs; an absent one is None."""

_FIELD_BY_COLUMN = {
    **{
        name: name
        for name in "legal_name brand address complement district postal_code municipality_ibge "
        "authorization_ref simp_ref".split()
    },
    "published_at": "authorized_on",
    "effective_at": "brand_since",
}


class RegistryRevision(msgspec.Struct, frozen=True):
    edition: Annotated[str | None, about("Absent if the file was undated", "2026-06-01")]
    fields: Annotated[
        Differences,
        about(
            "Old and new values; empty in the edition that first listed it",
            {"brand": ["ALE", "RAIZEN"]},
        ),
    ]


decode_revisions = msgspec.json.Decoder(list[RegistryRevision]).decode


def differences(stations: Stations, old: StationRecord, new: StationRecord) -> Differences:
    """Another spelling is no difference, nor is a fact that no earlier file had a column for."""
    rows, found = stations.rows, Differences()
    if old.assertion_id != new.assertion_id:
        before, after = rows.assertions[old.assertion_id], rows.assertions[new.assertion_id]
        for column, name in _FIELD_BY_COLUMN.items():
            ours, theirs = getattr(before, column), getattr(after, column)
            if ours != theirs and compact(ours) != compact(theirs):
                found[name] = ours or None, theirs or None
    for name, old_id, new_id in (
        ("trade_name", old.trade_name_id, new.trade_name_id),
        ("products", old.products_id, new.products_id),
    ):
        if old_id not in (None, new_id):
            ours, theirs = (getattr(rows.facts_at(id_), name) for id_ in (old_id, new_id))
            found |= {name: (ours or None, theirs or None)} if ours != theirs else {}
    if old.points_id not in (None, new.points_id):
        points = map(stations.anp_point, (old, new))
        here, there = (point.in_brazil if point else None for point in points)
        if haversine_m(*here, *there) >= MIN_MOVE_M if here and there else here != there:
            found["anp_point"] = here, there
    if old.in_latest_snapshot != new.in_latest_snapshot:
        found["in_latest_snapshot"] = old.in_latest_snapshot, new.in_latest_snapshot
    if old.successor_cnpj != new.successor_cnpj:
        ids = [cnpj and station_id(cnpj) for cnpj in (old.successor_cnpj, new.successor_cnpj)]
        found["succeeded_by"] = ids[0], ids[1]
    return found
