"""What differs between two generations or two editions, and what a copy needs to follow."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Annotated, Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, and_, func, or_, select, true

from postos.directory.head import newest_generation, require_generation
from postos.directory.queries.conditions import conditions, in_generation, sellers_by_price_alone
from postos.directory.queries.findings import with_findings
from postos.directory.queries.map_points import NAME
from postos.directory.queries.view import EVERY_STATION, Generation, View, view_within
from postos.directory.stations.records import Differences, RegistryRevision, decode_revisions
from postos.directory.stores import schema
from postos.domain.errors import InputError
from postos.domain.fields import about, described
from postos.domain.filters import StationFilter
from postos.domain.places.geo import haversine_m
from postos.domain.policy import MIN_MOVE_M
from postos.domain.reports import CHANGE_KINDS
from postos.domain.station import FIELDS, Station, as_station_field

Version = Mapping[str, Any]
"""The stored fields of a row of `station_versions`."""
FieldChanges = Annotated[
    dict[str, tuple[Any, Any]],
    about("The old and the new value of each field that differs", {"brand": ["ALE", "RAIZEN"]}),
]

_versions = schema.station_versions.c
_COMPARED = [name for name in schema.STORED_FIELDS if name != "last_seen"]
_NAMED = "station_id cnpj legal_name municipality uf succeeded_by latitude longitude".split()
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
    """Each station is under one heading, and its `fields` hold all that differs."""

    from_generation: int | str
    """A generation, or a day where two days are compared."""
    to_generation: int | str
    added: Annotated[list[Change], described("New to the directory")] = []
    changed: Annotated[list[Change], described("With a change that no other heading covers")] = []
    absent: Annotated[list[Change], described("No longer in their UF's snapshot, and no heir")] = []
    succeeded: Annotated[list[Change], described("Whose site another station took over")] = []
    moved: Annotated[list[Change], described("Whose pin moved a metre or more")] = []
    located: Annotated[list[Change], described("Given a point, having had no pin")] = []
    unlocated: Annotated[list[Change], described("That lost their pin")] = []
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
        self, view: View, start: int, end: int, wanted: StationFilter = EVERY_STATION
    ) -> None:
        self._view, self._start, self._end, self._wanted = view, start, end, wanted
        self._connection, self._selecting = view.connection, cache(self._conditions)

    def page(self, after: str, limit: int) -> tuple[list[Replacement], str | None]:
        """In CNPJ order, with the CNPJ to go on after if there are more."""
        earlier, later = sorted((self._start, self._end))
        is_selected = and_(true(), *self._selecting(self._end, self._wanted)).label("is_selected")
        if earlier == later:
            return [], None
        begun = self._cnpjs(later, "from_generation", after, limit + 1)
        ended = self._cnpjs(earlier, "to_generation", after, limit + 1) if earlier else []
        found = sorted({*begun, *ended, *(cnpj for cnpj in self._observed if cnpj > after)})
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

    @cached_property
    def _observed(self) -> set[str]:
        """An observation can bring a station under a filter, or out of it, with no change."""
        if not self._start:
            return set()
        before, after = (
            [sellers_by_price_alone(view, self._wanted), *with_findings(view, self._wanted)]
            for view in map(self._view.at, (self._start, self._end))
        )
        return {cnpj for old, new in zip(before, after, strict=True) for cnpj in {*old} ^ {*new}}

    def _conditions(self, number: int, wanted: StationFilter) -> list[ColumnElement[bool]]:
        return [] if wanted == EVERY_STATION else conditions(self._view.at(number), wanted)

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
    return Comparison(view, *span(view, start, end), wanted).whole()


def pin_licenses(view: View) -> list[str | None]:
    """Of every generation, since a change shows the pin before it too."""
    return list(view.connection.scalars(select(_versions.location_license).distinct()))


def count_changes(connection: Connection, start: int, end: int) -> dict[str, int]:
    if start == 0:
        added = connection.scalar(select(func.count()).where(in_generation(end)))
        return dict.fromkeys(CHANGE_KINDS, 0) | {"added": added or 0}
    found = Comparison(view_within(connection), start, end).whole()
    return {kind: len(getattr(found, kind)) for kind in CHANGE_KINDS}


def by_kind(replacements: Iterable[Replacement]) -> dict[str, list[Change]]:
    """A row that differs only in what no station field shows is under no heading."""
    found: dict[str, list[Change]] = {kind: [] for kind in CHANGE_KINDS}
    for replacement in replacements:
        _, old, new = replacement
        fields, before, after = differences(old, new) if old and new else {}, _pin(old), _pin(new)
        pin = {"pin": (before, after)} if before != after else {}
        if kind := kind_of(fields | pin, bool(old), bool(new)):
            moved_m = round(haversine_m(*before, *after), 1) if pin and before and after else None
            named = {name: (new or old or {})[name] for name in _NAMED}
            found[kind].append(
                Change(**named, moved_m=moved_m, fields=fields, selected=replacement.is_selected)
            )
    return found


def _pin(row: Version | None) -> tuple[float, float] | None:
    return (row["latitude"], row["longitude"]) if row and row["latitude"] is not None else None


def differences(old: Version, new: Version) -> dict[str, tuple[Any, Any]]:
    return {
        name: (msgspec.json.decode(old[name]), msgspec.json.decode(new[name]))
        if FIELDS[name].kind == "list"
        else (old[name], new[name])
        for name in _COMPARED
        if old[name] != new[name]
    }


def kind_of(fields: Differences, was_there: bool = True, is_there: bool = True) -> str | None:
    """A station's one heading, between generations and between editions: the weightiest."""
    if not is_there:
        return "removed"
    if fields.get("succeeded_by", (None, None))[1]:
        return "succeeded"
    if fields.get("in_latest_snapshot") == (True, False):
        return "absent"
    if not was_there:
        return "added"
    before, after = fields.get("anp_point") or fields.get("pin") or (None, None)
    if bool(before) != bool(after):
        return "located" if after else "unlocated"
    if before and after and haversine_m(*before, *after) >= MIN_MOVE_M:
        return "moved"
    return "changed" if fields else None


class EditionChange(msgspec.Struct, gc=False):
    cnpj: str
    municipality: str
    uf: str
    latitude: float | None
    longitude: float | None
    name: str
    kind: str
    fields: Differences

    def as_change(self, station: Station) -> Change:
        """Here `moved_m` is of ANP's point."""
        before, after = self.fields.get("anp_point", (None, None))
        moved_m = round(haversine_m(*before, *after), 1) if before and after else None
        named = {name: getattr(station, name) for name in _NAMED}
        return Change(**named, moved_m=moved_m, fields=self.fields, selected=True)


class EditionChanges(msgspec.Struct):
    ufs: list[str]
    """Those in which any edition changed any of the stations."""
    editions: list[str]
    """Those that listed or changed the stations of these UFs, oldest first."""
    start: str
    end: str
    counts: dict[str, int]
    stations: list[EditionChange]
    """Each once, in the order of `CHANGE_KINDS`."""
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
    ufs = sorted({row.uf for row, _ in histories})
    editions = sorted(eventful | {first[uf] for uf in ufs})
    end = end or max(eventful, default="")
    if start is None:
        start = max((edition for edition in editions if edition < end), default="")
    changes = []
    for row, history in histories:
        steps = [step for step in history if start < (step.edition or "") <= end]
        fields, is_new = _net(steps), bool(steps and not steps[0].fields)
        if kind := kind_of(fields, was_there=not is_new):
            shown = {name: getattr(row, name) for name in (*_SHOWN, "name")}
            changes.append(EditionChange(**shown, kind=kind, fields=fields))
    changes.sort(key=lambda change: list(CHANGE_KINDS).index(change.kind))
    counts = Counter(change.kind for change in changes)
    licenses = {row.location_license for row, _ in histories}
    return EditionChanges(ufs, editions, start, end, counts, changes, licenses)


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


def checkpoint(view: View, wanted: StationFilter, with_prices: bool) -> str:
    """Names a copy's content. A restored or rebuilt directory reuses numbers, hence the digest."""
    generation = view.generation
    made = generation.published_at, generation.cause, generation.editions, generation.coverage
    content = msgspec.json.encode([made, wanted, list(FIELDS), with_prices])
    return f"{generation.number}-{zlib.crc32(content):08x}"


def generation_held(view: View, held: str, wanted: StationFilter, with_prices: bool) -> int:
    """That of a copy with this checkpoint, or 0 if it is of no use and must start again."""
    number = int(held.partition("-")[0])
    if not 1 <= number <= newest_generation(view.connection):
        return 0
    return number if checkpoint(view.at(number), wanted, with_prices) == held else 0


def records(view: View, replacements: Sequence[Replacement]) -> list[Record]:
    floors = {r.cnpj: r.new["last_seen"] for r in replacements if r.new and r.is_selected}
    stations = view.by_cnpj(list(floors))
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
