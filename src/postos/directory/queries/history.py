"""What changed between generations, for all stations or for one."""

from typing import Any

import msgspec
from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Connection, RowMapping, func, select

from postos.directory.generations.head import require_generation
from postos.directory.inputs import inferred_states
from postos.directory.inputs.differences import RegistryRevision, decode_revisions
from postos.directory.inputs.stations import decode_transitions
from postos.directory.queries.conditions import conditions, in_generation
from postos.directory.queries.view import EVERY_STATION, Explained, View, read_generation
from postos.directory.stores import schema
from postos.domain.errors import InputError
from postos.domain.explanations import explain
from postos.domain.filters import StationFilter
from postos.domain.geo import haversine_m
from postos.domain.policy import MIN_MOVE_M
from postos.domain.states import Transition
from postos.domain.station import FIELDS

KINDS = ("added", "changed", "absent", "succeeded", "moved", "removed")

_versions = schema.station_versions.c
_COMPARED = [name for name in schema.STORED_FIELDS if name != "last_seen"]
_POINT = {"latitude", "longitude"}
# A pin that comes or goes takes these with it.
_OF_THE_PIN = {*_POINT, "tier", "rule", "reason", "confirmed_by"} | {
    name for name in FIELDS if name.startswith(("location_", "approx_"))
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

    from_generation: int | str
    """A generation, or a day where two days are compared."""
    to_generation: int | str
    added: list[Change] = []
    changed: list[Change] = []
    absent: list[Change] = []
    succeeded: list[Change] = []
    moved: list[Change] = []
    removed: list[Change] = []
    """No longer in the directory, since every file that listed them was retracted."""


class Revision(msgspec.Struct, frozen=True, kw_only=True):
    generation: int
    published_at: str
    fields: dict[str, tuple[Any, Any]]
    """Empty in the generation that added the station."""
    edition: str | None
    """Of the registry, when the generation was published."""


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
    registry_history: list[RegistryRevision]
    """What ANP said of the station, edition by edition, in whatever order they were given."""


def latest_generations(connection: Connection, count: int) -> list[GenerationSummary]:
    """Oldest first."""
    table = schema.generations.c
    latest = select(table.number, table.published_at, table.cause).order_by(table.number.desc())
    rows = connection.execute(latest.limit(count)).all()
    return [GenerationSummary(**row._asdict()) for row in reversed(rows)]


def changes(
    view: View,
    start: int | None = None,
    end: int | None = None,
    wanted: StationFilter | None = None,
) -> Changes:
    """By default the step that led to the view's generation. Generation 0 is the empty one."""
    end = view.generation.number if end is None else end
    start = end - 1 if start is None else start
    require_generation(view.connection, end)
    if not 0 <= start <= end:
        raise InputError(f"the generation to compare from must be between 0 and {end}")
    found = changes_between(view.connection, start, end)
    return _of_stations(view.connection, found, (start, end), wanted) if wanted else found


def _of_stations(
    connection: Connection, found: Changes, generations: tuple[int, int], wanted: StationFilter
) -> Changes:
    """Those that the filter selects before or after, successor or not."""
    every = msgspec.structs.replace(wanted, all=True)
    if every == EVERY_STATION:
        return found
    cnpjs: set[str] = set()
    for number in filter(None, generations):
        selected = conditions(connection, every, read_generation(connection, number).product_names)
        cnpjs.update(
            connection.scalars(select(_versions.cnpj).where(in_generation(number), *selected))
        )
    lists = {kind: [c for c in getattr(found, kind) if c.cnpj in cnpjs] for kind in KINDS}
    return msgspec.structs.replace(found, **lists)


def changes_between(connection: Connection, start: int, end: int) -> Changes:
    replaced = _rows(connection, in_generation(start), _versions.to_generation <= end)
    before = {row["cnpj"]: row for row in replaced}
    result = Changes(start, end)
    for row in _rows(connection, in_generation(end), _versions.from_generation > start):
        old = before.pop(row["cnpj"], None)
        change = _change(old, row)
        for kind in _kinds(change) if old else ["added"]:
            getattr(result, kind).append(change)
    result.removed.extend(_change(None, row) for row in before.values())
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
    query = select(generations.number, generations.published_at, generations.editions)
    made = {g.number: g for g in connection.execute(query.where(generations.number.in_(numbers)))}
    revisions, locations = [], []
    for number, old, row in zip(numbers, [None, *rows], rows, strict=False):
        fields = _differences(old, row) if old else {}
        if fields or not old:
            of_uf = msgspec.json.decode(made[number].editions).get(row["uf"], "")
            revisions.append(
                Revision(
                    generation=number,
                    published_at=made[number].published_at,
                    fields=fields,
                    edition=max(of_uf, row["last_seen"] or "") or None,
                )
            )
        names = LocationRevision.__struct_fields__[1:]
        if not old or fields.keys() & names:
            locations.append(LocationRevision(number, **{name: row[name] for name in names}))
    station = connection.execute(select(schema.stations).filter_by(cnpj=cnpj)).one()
    steps = decode_transitions(station.transitions) + inferred_states.of_station(connection, cnpj)
    return StationHistory(
        history=revisions,
        location_revisions=locations,
        transitions=sorted(steps, key=lambda step: step.effective_on),
        conflict=station.conflict,
        registry_history=[
            RegistryRevision(station.first_seen or None, {}),
            *decode_revisions(station.registry_history),
        ],
    )


def dossier(explained: Explained, history: StationHistory) -> dict[str, Any]:
    """All that is known of one station, as one flat JSON object."""
    reasons = {"candidates": explained.candidates, "review_reasons": explained.review_reasons}
    explanation = {"explanation": explain(explained.station, explained.candidates)}
    return asdict(explained.station) | reasons | asdict(history) | explanation


def _rows(connection: Connection, *wanted: ColumnElement[bool]) -> list[RowMapping]:
    query = select(
        _versions.from_generation, _versions.last_seen, *(_versions[name] for name in _COMPARED)
    )
    query = query.where(*wanted).order_by(_versions.cnpj, _versions.from_generation)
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


def _kinds(change: Change) -> list[str]:
    fields, rest = change.fields, set(change.fields)
    kinds = []
    if fields.get("in_latest_snapshot") == (True, False):
        kinds.append("absent")
        rest.remove("in_latest_snapshot")
    if fields.get("succeeded_by", (None, None))[1]:
        kinds.append("succeeded")
        rest.remove("succeeded_by")
    if rest & _POINT and (change.moved_m is None or change.moved_m >= MIN_MOVE_M):
        kinds.append("moved")
        rest -= _OF_THE_PIN
    return [*kinds, "changed"] if rest else kinds
