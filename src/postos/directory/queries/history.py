"""What changed between generations, for all stations or for one."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Connection, RowMapping, func, select

from postos.directory.generations.head import require_generation
from postos.directory.inputs.stations import read_transitions
from postos.directory.queries.conditions import in_generation
from postos.directory.queries.view import Explained, View
from postos.directory.stores import schema
from postos.domain.errors import InputError
from postos.domain.geo import haversine_m
from postos.domain.states import Transition
from postos.domain.station import FIELDS

KINDS = ("added", "changed", "absent", "succeeded", "moved")

_versions = schema.station_versions.c
_COMPARED = [name for name in schema.STORED_FIELDS if name != "last_seen"]
_POINT = {"latitude", "longitude"}
# A pin that comes or goes takes these with it.
_OF_THE_PIN = {*_POINT, "tier", "rule", "reason", "confirmed_by"} | {
    name for name in FIELDS if name.startswith("location_")
}


class GenerationSummary(msgspec.Struct, frozen=True):
    number: int
    published_at: str
    cause: str


class Change(msgspec.Struct, frozen=True, kw_only=True):
    station_id: str
    cnpj: str
    legal_name: str
    municipality: str
    uf: str
    succeeded_by: str | None
    moved_m: float | None
    """None unless the station had a pin before and after."""
    fields: dict[str, tuple[Any, Any]]
    """The old and the new value of each field that differs."""


class Changes(
    msgspec.Struct, frozen=True, rename={"from_generation": "from", "to_generation": "to"}
):
    """A station may be under several headings."""

    from_generation: int
    to_generation: int
    added: list[Change] = []
    changed: list[Change] = []
    absent: list[Change] = []
    succeeded: list[Change] = []
    moved: list[Change] = []


class Revision(msgspec.Struct, frozen=True, kw_only=True):
    generation: int
    published_at: str
    fields: dict[str, tuple[Any, Any]]
    """Empty in the generation that added the station."""


class LocationRevision(msgspec.Struct, frozen=True):
    generation: int
    latitude: float | None
    longitude: float | None
    location_quality: str
    tier: str
    rule: str | None
    location_source: str | None


class StationHistory(msgspec.Struct, frozen=True, kw_only=True):
    history: list[Revision]
    location_revisions: list[LocationRevision]
    transitions: list[Transition]
    conflict: str | None


def latest_generations(connection: Connection, count: int) -> list[GenerationSummary]:
    """Oldest first."""
    table = schema.generations.c
    latest = select(table.number, table.published_at, table.cause).order_by(table.number.desc())
    rows = connection.execute(latest.limit(count)).all()
    return [GenerationSummary(**row._asdict()) for row in reversed(rows)]


def changes(view: View, start: int | None = None, end: int | None = None) -> Changes:
    """By default the step that led to the view's generation. Generation 0 is the empty one."""
    end = view.generation.number if end is None else end
    start = end - 1 if start is None else start
    require_generation(view.connection, end)
    if not 0 <= start <= end:
        raise InputError(f"the generation to compare from must be between 0 and {end}")
    return changes_between(view.connection, start, end)


def changes_between(connection: Connection, start: int, end: int) -> Changes:
    replaced = _rows(connection, in_generation(start), _versions.to_generation <= end)
    before = {row["cnpj"]: row for row in replaced}
    result = Changes(start, end)
    for row in _rows(connection, in_generation(end), _versions.from_generation > start):
        old = before.get(row["cnpj"])
        change = _change(old, row)
        for kind in _kinds(change.fields) if old else ["added"]:
            getattr(result, kind).append(change)
    return result


def count_changes(connection: Connection, start: int, end: int) -> dict[str, int]:
    if start == 0:
        added = connection.scalar(select(func.count()).where(in_generation(end)))
        return dict.fromkeys(KINDS, 0) | {"added": added or 0}
    found = changes_between(connection, start, end)
    return {kind: len(getattr(found, kind)) for kind in KINDS}


def station_history(view: View, cnpj: str) -> StationHistory:
    connection, generations = view.connection, schema.generations.c
    is_past = _versions.from_generation <= view.generation.number
    rows = _rows(connection, _versions.cnpj == cnpj, is_past)
    numbers = [row["from_generation"] for row in rows]
    query = select(generations.number, generations.published_at)
    dates = dict(connection.execute(query.where(generations.number.in_(numbers))).all())
    revisions, locations = [], []
    for number, old, row in zip(numbers, [None, *rows], rows, strict=False):
        fields = _differences(old, row) if old else {}
        if fields or not old:
            revisions.append(Revision(generation=number, published_at=dates[number], fields=fields))
        names = LocationRevision.__struct_fields__[1:]
        if not old or fields.keys() & names:
            locations.append(LocationRevision(number, **{name: row[name] for name in names}))
    stations = schema.stations.c
    return StationHistory(
        history=revisions,
        location_revisions=locations,
        transitions=read_transitions(connection, cnpj),
        conflict=connection.scalar(select(stations.conflict).where(stations.cnpj == cnpj)),
    )


def dossier(explained: Explained, history: StationHistory) -> dict[str, Any]:
    """All that is known of one station, as one flat JSON object."""
    reasons = {"candidates": explained.candidates, "review_reasons": explained.review_reasons}
    return asdict(explained.station) | reasons | asdict(history)


def _rows(connection: Connection, *conditions: ColumnElement[bool]) -> list[RowMapping]:
    query = select(_versions.from_generation, *(_versions[name] for name in _COMPARED))
    query = query.where(*conditions).order_by(_versions.cnpj, _versions.from_generation)
    return list(connection.execute(query).mappings())


def _differences(old: RowMapping, new: RowMapping) -> dict[str, tuple[Any, Any]]:
    return {
        name: (msgspec.json.decode(old[name]), msgspec.json.decode(new[name]))
        if FIELDS[name].kind == "list"
        else (old[name], new[name])
        for name in _COMPARED
        if old[name] != new[name]
    }


def _change(old: RowMapping | None, new: RowMapping) -> Change:
    fields = _differences(old, new) if old else {}
    moved_m = None
    if old and fields.keys() & _POINT and None not in (old["latitude"], new["latitude"]):
        ends = (old["latitude"], old["longitude"], new["latitude"], new["longitude"])
        moved_m = round(haversine_m(*ends), 1)
    named = ("station_id", "cnpj", "legal_name", "municipality", "uf", "succeeded_by")
    return Change(**{name: new[name] for name in named}, moved_m=moved_m, fields=fields)


def _kinds(fields: Mapping[str, tuple[Any, Any]]) -> list[str]:
    rest = set(fields)
    kinds = []
    if fields.get("in_latest_snapshot") == (True, False):
        kinds.append("absent")
        rest.remove("in_latest_snapshot")
    if fields.get("succeeded_by", (None, None))[1]:
        kinds.append("succeeded")
        rest.remove("succeeded_by")
    if rest & _POINT:
        kinds.append("moved")
        rest -= _OF_THE_PIN
    return [*kinds, "changed"] if rest else kinds
