"""All that a copy of the directory needs in order to stay equal to the export.

`last_seen` and `error_p95_m` are looked up, and move without a change to the station. So a record
says how to look them up, and each page carries the two small tables.
"""

import zlib
from collections.abc import Sequence
from typing import Annotated

import msgspec

from postos.directory.head import newest_generation
from postos.directory.queries.changes import Replacement
from postos.directory.queries.view import Generation, View, read_generation
from postos.domain.fields import about, described
from postos.domain.filters import StationFilter
from postos.domain.station import FIELDS, Station

CHECKPOINT_PATTERN = r"^(0|[0-9]{1,9}-[0-9a-f]{8})$"


class Record(msgspec.Struct, frozen=True, gc=False):
    """A station for a follower to store, with what keeps its two looked-up fields current."""

    station: Annotated[Station, described("As the export has it")]
    last_seen_floor: Annotated[
        str | None,
        about(
            "While `in_latest_snapshot`, `last_seen` is the later of this and its UF's edition",
            "2026-05-02",
        ),
    ]
    error_key: Annotated[
        str | None, about("Its entry in `errors_p95_m`, if that has one", "anp_point_confirmed")
    ]


def checkpoint(generation: Generation, wanted: StationFilter) -> str:
    """Names a copy's content. A restored or rebuilt directory reuses numbers, hence the digest."""
    made = generation.published_at, generation.cause, generation.editions, generation.coverage
    content = msgspec.json.encode([made, wanted, list(FIELDS)])
    return f"{generation.number}-{zlib.crc32(content):08x}"


def generation_held(view: View, held: str, wanted: StationFilter) -> int:
    """That of a copy with this checkpoint, or 0 if it is of no use and must start again."""
    number = int(held.partition("-")[0])
    if not 1 <= number <= newest_generation(view.connection):
        return 0
    return number if checkpoint(read_generation(view.connection, number), wanted) == held else 0


def records(
    view: View, generation: Generation, replacements: Sequence[Replacement]
) -> list[Record]:
    floors = {r.cnpj: r.new["last_seen"] for r in replacements if r.new and r.is_selected}
    as_published = View(view.connection, view.head, generation, {}, is_live=False)
    stations = as_published.by_cnpj(list(floors))
    return [Record(stations[c], floor, _error_key(stations[c])) for c, floor in floors.items()]


def errors_by_key(generation: Generation) -> dict[str, float]:
    """`stated_error_m` as a plain table, in which confirmed pins fall back on their rule."""
    errors = generation.errors_p95_m
    rules = (key for key in errors if not key.endswith("_confirmed"))
    return {f"{rule}_confirmed": errors[rule] for rule in rules} | errors


def _error_key(station: Station) -> str | None:
    if station.rule is None or station.location_doubt:
        return None
    return f"{station.rule}_confirmed" if station.confirmed_by else station.rule
