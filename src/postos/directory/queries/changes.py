"""What differs between two generations or two editions, and what a copy needs to follow.

`last_seen` and `error_p95_m` are looked up, and move without a change to the station. So a record
says how to look them up, and each page carries the two small tables.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, and_, func, or_, select, true

from postos.directory.head import newest_generation, require_generation
from postos.directory.queries.conditions import conditions, in_generation
from postos.directory.queries.map_points import NAME
from postos.directory.queries.view import EVERY_STATION, Generation, View, read_generation
from postos.directory.stations.records import Differences, RegistryRevision, decode_revisions
from postos.directory.stores import schema
from postos.domain.errors import InputError
from postos.domain.fields import about, described
from postos.domain.filters import StationFilter
from postos.domain.places.geo import haversine_m
from postos.domain.policy import MIN_MOVE_M
from postos.domain.station import FIELDS, Station, as_station_field

KINDS = ("added", "changed", "absent", "succeeded", "moved", "removed")

Version = Mapping[str, Any]
"""The stored fields of a row of `station_versions`."""
FieldChanges = Annotated[
    dict[str, tuple[Any, Any]],
    about("The old and the new value of each field that differs", {"brand": ["ALE", "RAIZEN"]}),
]

_versions = schema.station_versions.c
_COMPARED = [name for name in schema.STORED_FIELDS if name != "last_seen"]
_NAMED = "station_id cnpj legal_name municipality uf succeeded_by latitude longitude".split()
_POINT = {"latitude", "longitude", "anp_point"}
# A pin that comes or goes takes these with it.
_OF_THE_PIN = {*_POINT, "tier", "rule", "reason", "confirmed_by"} | {
    name for name in FIELDS if name.startswith(("location_", "approx_"))
}
_STATIONS_PER_STATEMENT = 2000

_stations = schema.stations.c
_SHOWN = ("cnpj", "municipality", "uf", "latitude", "longitude")
_JOINED = schema.station_versions.join(schema.stations, _stations.cnpj == _versions.cnpj)
_Station = Row[*tuple[Any, ...]]

CHECKPOINT_PATTERN = r"^(0|[0-9]{1,9}-[0-9a-f]{8})$"


class Change(msgspec.Struct, frozen=True, kw_only=True):
    """A station as it is afterwards, or as it last was if it is removed."""

    station_id: Annotated[str, as_station_field("station_id")]
    cnpj: Annotated[str, as_station_field("cnpj")]
    legal_name: Annotated[str, as_station_field("legal_name")]
    municipality: Annotated[str, as_station_field("municipality")]
    uf: Annotated[str, as_station_field("uf")]
    succeeded_by: Annotated[str | None, as_station_field("succeeded_by")]
    moved_m: Annotated[float | None, about("Absent unless it had a pin before and after", 35.2)]
    fields: FieldChanges
    latitude: Annotated[float | None, as_station_field("latitude")]
    longitude: Annotated[float | None, as_station_field("longitude")]
    selected: Annotated[
        bool, about("False if it is removed, or a list with these filters now lacks it", True)
    ]


class Changes(
    msgspec.Struct, frozen=True, rename={"from_generation": "from", "to_generation": "to"}
):
    """A station may be under several headings."""

    from_generation: int | str
    """A generation, or a day where two days are compared."""
    to_generation: int | str
    added: Annotated[list[Change], described("New to the directory")] = []
    changed: Annotated[list[Change], described("With a change that no other heading covers")] = []
    absent: Annotated[list[Change], described("No longer in their UF's latest snapshot")] = []
    succeeded: Annotated[list[Change], described("Whose site another station took over")] = []
    moved: Annotated[list[Change], described("Whose pin came, went or moved a metre or more")] = []
    removed: Annotated[
        list[Change], described("No longer in the directory, after a retraction or a rollback")
    ] = []


class Replacement(NamedTuple):
    """One station's row in the two generations; None where it is not in the directory."""

    cnpj: str
    old: Version | None
    new: Version | None

    @property
    def is_selected(self) -> bool:
        return bool(self.new and self.new["is_selected"])


class Comparison:
    """From one generation to another, earlier or later. Generation 0 is the empty directory.

    It covers the stations that the filter selects before or after, with a successor or not.
    """

    def __init__(
        self, connection: Connection, start: int, end: int, wanted: StationFilter = EVERY_STATION
    ) -> None:
        self._connection, self._start, self._end, self._wanted = connection, start, end, wanted

    def page(self, after: str, limit: int) -> tuple[list[Replacement], str | None]:
        """In CNPJ order, with the CNPJ to go on after if there are more."""
        earlier, later = sorted((self._start, self._end))
        is_selected = and_(true(), *self._selecting(self._end, self._wanted)).label("is_selected")
        if earlier == later:
            return [], None
        begun = self._cnpjs(later, "from_generation", after, limit + 1)
        ended = self._cnpjs(earlier, "to_generation", after, limit + 1) if earlier else []
        found = sorted({*begun, *ended})
        cnpjs = found[:limit]
        old, new = self._rows(self._start, cnpjs), self._rows(self._end, cnpjs, is_selected)
        replacements = [Replacement(cnpj, old.get(cnpj), new.get(cnpj)) for cnpj in cnpjs]
        return replacements, cnpjs[-1] if len(found) > limit else None

    def whole(self) -> Changes:
        return Changes(self._start, self._end, **by_kind(self._every_replacement()))

    def _every_replacement(self) -> Iterator[Replacement]:
        after: str | None = ""
        while after is not None:
            replacements, after = self.page(after, _STATIONS_PER_STATEMENT)
            yield from replacements

    def _cnpjs(self, number: int, bound: str, after: str, limit: int) -> list[str]:
        """Of that generation's rows, those whose `bound` lies between the two generations."""
        earlier, later = sorted((self._start, self._end))
        # Adding 0 keeps the planner from an index that it would read whole, and then sort.
        first, last = _versions.from_generation + 0, _versions.to_generation + 0
        where = [first <= number, or_(last.is_(None), last > number), _versions.cnpj > after]
        if narrowing := self._selecting(number, msgspec.structs.replace(self._wanted, all=True)):
            where += [(_versions[bound] + 0).between(earlier + 1, later), *narrowing]
        else:
            # Each generation's rows are indexed in CNPJ order, so only a page of each is read.
            numbers = schema.generations.c.number
            between = select(numbers).where(numbers.between(earlier + 1, later))
            where.append(_versions[bound].in_(between))
        query = select(_versions.cnpj).where(*where).order_by(_versions.cnpj).limit(limit)
        return list(self._connection.scalars(query))

    def _selecting(self, number: int, wanted: StationFilter) -> list[ColumnElement[bool]]:
        needs_names = wanted.product is not None or wanted.road
        names = read_generation(self._connection, number).product_names if needs_names else []
        return conditions(self._connection, wanted, names)

    def _rows(
        self, number: int, cnpjs: list[str], *extra: ColumnElement[Any]
    ) -> dict[str, Version]:
        if not (number and cnpjs):
            return {}
        query = select(*_versions[schema.STORED_FIELDS], *extra)
        query = query.where(in_generation(number), _versions.cnpj.in_(cnpjs))
        result = self._connection.execute(query)
        names = list(result.keys())
        return {row.cnpj: dict(zip(names, row, strict=True)) for row in result.all()}


def span(view: View, start: int | None, end: int | None) -> tuple[int, int]:
    """Checked generations to compare; by default the step that led to the view's."""
    end = view.generation.number if end is None else end
    start = end - 1 if start is None else start
    require_generation(view.connection, end)
    if not 0 <= start <= end:
        raise InputError(f"the generation to compare from must be between 0 and {end}")
    return start, end


def changes_in(
    view: View,
    start: int | None = None,
    end: int | None = None,
    wanted: StationFilter = EVERY_STATION,
) -> Changes:
    return Comparison(view.connection, *span(view, start, end), wanted).whole()


def count_changes(connection: Connection, start: int, end: int) -> dict[str, int]:
    if start == 0:
        added = connection.scalar(select(func.count()).where(in_generation(end)))
        return dict.fromkeys(KINDS, 0) | {"added": added or 0}
    found = Comparison(connection, start, end).whole()
    return {kind: len(getattr(found, kind)) for kind in KINDS}


def by_kind(replacements: Iterable[Replacement]) -> dict[str, list[Change]]:
    """A row that differs only in what no station field shows is under no heading."""
    found: dict[str, list[Change]] = {kind: [] for kind in KINDS}
    for replacement in replacements:
        change, (_, old, new) = _change(replacement), replacement
        for kind in kinds_of(change.fields, change.moved_m, bool(old), bool(new)):
            found[kind].append(change)
    return found


def differences(old: Version, new: Version) -> dict[str, tuple[Any, Any]]:
    return {
        name: (msgspec.json.decode(old[name]), msgspec.json.decode(new[name]))
        if FIELDS[name].kind == "list"
        else (old[name], new[name])
        for name in _COMPARED
        if old[name] != new[name]
    }


def _change(replacement: Replacement) -> Change:
    _, old, new = replacement
    fields, moved_m = differences(old, new) if old and new else {}, None
    if old and new and fields.keys() & _POINT and None not in (old["latitude"], new["latitude"]):
        ends = (old["latitude"], old["longitude"], new["latitude"], new["longitude"])
        moved_m = round(haversine_m(*ends), 1)
    last = new or old or {}
    named = {name: last[name] for name in _NAMED}
    return Change(**named, moved_m=moved_m, fields=fields, selected=replacement.is_selected)


def kinds_of(
    fields: Differences, moved_m: float | None, was_there: bool, is_there: bool = True
) -> list[str]:
    """The headings of a station's change, the weightiest first, for generations and editions."""
    if not is_there:
        return ["removed"]
    kinds, rest = [], set(fields)
    if fields.get("succeeded_by", (None, None))[1]:
        kinds.append("succeeded")
        rest.remove("succeeded_by")
    if fields.get("in_latest_snapshot") == (True, False):
        kinds.append("absent")
        rest.remove("in_latest_snapshot")
    if not was_there:
        return [*kinds, "added"]
    if rest & _POINT and (moved_m is None or moved_m >= MIN_MOVE_M):
        kinds.append("moved")
        rest -= _OF_THE_PIN
    return [*kinds, "changed"] if rest else kinds


class EditionChange(msgspec.Struct, gc=False):
    cnpj: str
    municipality: str
    uf: str
    latitude: float | None
    longitude: float | None
    name: str
    kind: str
    fields: Differences


class EditionChanges(msgspec.Struct):
    editions: list[str]
    """Those that listed or changed any of the stations, oldest first."""
    start: str
    end: str
    counts: dict[str, int]
    stations: list[EditionChange]
    """Each once, in the order of `KINDS`."""
    location_licenses: set[str | None]


def between_editions(
    view: View, wanted: StationFilter, start: str | None, end: str | None
) -> EditionChanges:
    """After `start` and up to `end`; by default, the last edition that changed anything."""
    query = select(*_versions[_SHOWN], NAME, _versions.location_license)
    query = query.add_columns(_stations.first_seen, _stations.registry_history)
    query = query.select_from(_JOINED).where(*view.where(msgspec.structs.replace(wanted, all=True)))
    rows = view.connection.execute(query.order_by(_versions.cnpj)).all()
    first = _first_editions(view)
    histories = [(row, history) for row in rows if (history := _history(row, first[row.uf]))]
    eventful = {step.edition or "" for _, history in histories for step in history}
    editions = sorted(eventful | {first[row.uf] for row in rows})
    end = end or max(eventful, default="")
    if start is None:
        start = max((edition for edition in editions if edition < end), default="")
    changes = []
    for row, history in histories:
        steps = [step for step in history if start < (step.edition or "") <= end]
        fields, is_new = _net(steps), bool(steps and not steps[0].fields)
        if kinds := kinds_of(fields, None, was_there=not is_new):
            shown = {name: getattr(row, name) for name in (*_SHOWN, "name")}
            changes.append(EditionChange(**shown, kind=kinds[0], fields=fields))
    changes.sort(key=lambda change: KINDS.index(change.kind))
    counts = Counter(change.kind for change in changes)
    licenses = {row.location_license for row, _ in histories}
    return EditionChanges(editions, start, end, counts, changes, licenses)


def _first_editions(view: View) -> dict[str, str]:
    query = select(_versions.uf, func.min(_stations.first_seen)).select_from(_JOINED)
    query = query.where(*view.where(EVERY_STATION)).group_by(_versions.uf)
    return {uf: edition or "" for uf, edition in view.connection.execute(query)}


def _history(station: _Station, first_edition: str) -> list[RegistryRevision]:
    """A station of its UF's first edition is no news: nothing says when it opened."""
    is_new = (station.first_seen or "") > first_edition
    listed = [RegistryRevision(station.first_seen, {})] if is_new else []
    return listed + decode_revisions(station.registry_history)


def _net(steps: list[RegistryRevision]) -> Differences:
    ends: Differences = {}
    for step in steps:
        for name, (old, new) in step.fields.items():
            ends[name] = ends[name][0] if name in ends else old, new
    return {name: (old, new) for name, (old, new) in ends.items() if old != new}


class Record(msgspec.Struct, frozen=True, gc=False):
    """A station for a follower to store, with what keeps its two looked-up fields current.

    `last_seen` and `error_p95_m` move without a change to the station. So a record says how to
    look them up, and each page carries the two small tables.
    """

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
    as_published = View(view.connection, view.head, generation, view.cache, is_live=False)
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
