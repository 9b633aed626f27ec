"""Gather the census's addresses around those of stations, and reduce them to anchors.

Most of these rows are homes. They are held as bare numbers and points while a file is read, and
none is stored: an anchor is one rounded point and a spread for an address that a station gave,
with the coarse course of its street.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from postos.domain.addresses.address import postal_code
from postos.domain.places.anchors import (
    DECIMALS,
    CensusStreet,
    SoughtAddress,
    house_number,
    is_town_wide,
    loose_district_key,
    streets_meant,
)
from postos.domain.places.evidence import ApproxMethod, CensusAnchor
from postos.domain.places.geo import DEGREE_M, EAST, NORTH, SOUTH, WEST
from postos.domain.policy import CACHED_TEXTS
from postos.sources.declaration import refuse_over
from postos.sources.ibge.cnefe import CnefeFilter, read_place
from postos.sources.ibge.cnefe_courses import trace_course
from postos.sources.ibge.cnefe_streets import Match, SoughtStreets

CELL_DEGREES = 0.001
"""About 100 m. Outlines are drawn from occupied cells, so a tower of flats counts once."""
DOORS_PER_SIDE = 8
MAX_NUMBERS_AWAY = 300
"""Beyond its last door, a street's course is a guess."""

_HALF_CELL_M = CELL_DEGREES * DEGREE_M / 2
_OUTLINED_SHARE = 0.95
# Most towns number by the metre and some by the plot; the slack is a corner or a wide avenue.
_MAX_M_PER_NUMBER, _SLACK_M = 3.0, 100.0
_USUAL_M_PER_NUMBER, _FRONTAGE_M = 1.5, 40.0
_WELL_ATTESTED_DOORS = 3

SEPARATOR = ";"
MAX_STREET_ROWS = 30_000_000

# The segment, the CEP and the district that want a row are numbered, and packed in one integer.
_ID_BITS = 21
_MAX_ID = 2**_ID_BITS - 1
_CELL_BITS = 17
_CELL_OFFSET = round(-WEST / CELL_DEGREES)
_COMPACT_ABOVE_CELLS = 500_000
_MAX_NUMBER = 10**6
_ELSEWHERE_M = 1000.0
_ROW = np.dtype([("segment", "i4"), ("number", "i4"), ("latitude", "f4"), ("longitude", "f4")])


class Position(NamedTuple):
    method: ApproxMethod
    latitude: float
    longitude: float
    spread_m: float
    course_wkb: bytes = b""


class Door(NamedTuple):
    number: int
    latitude: float
    longitude: float
    agreement: int
    """How far its district, CEP and kind of street are those of the address sought."""


class _Stretch(NamedTuple):
    position: Position
    doors: int
    agreement: int


def gap_m(one: Door | Position, other: Door | Position) -> float:
    east = (one.longitude - other.longitude) * math.cos(math.radians(one.latitude))
    return DEGREE_M * math.hypot(one.latitude - other.latitude, east)


def outline(method: ApproxMethod, rows: Any, columns: Any) -> Position:
    """The most central of these distinct cells, and the distance that holds nearly all."""
    east_scale = math.cos(math.radians(rows[0] * CELL_DEGREES))
    cells = rows + 1j * east_scale * columns
    half = len(cells) // 2
    median = complex(np.sort(cells.real)[half], np.sort(cells.imag)[half])
    centre = np.abs(cells - median).argmin()
    reach = np.sort(np.abs(cells - cells[centre]))[math.ceil(len(cells) * _OUTLINED_SHARE) - 1]
    latitude, longitude = float(rows[centre] * CELL_DEGREES), float(columns[centre] * CELL_DEGREES)
    spread_m = float(reach) * CELL_DEGREES * DEGREE_M + _HALF_CELL_M
    return Position(method, latitude, longitude, spread_m)


def by_number(number: int, doors: Sequence[Door]) -> Position | None:
    """`doors` are in the order of their numbers, and may lie on several streets of one name."""
    stretches = [
        _Stretch(position, len(run), max(door.agreement for door in run))
        for run in _runs(doors)
        if (position := _place_in_run(number, run))
    ]
    if not stretches:
        return None
    # A door or two that fit no others are more likely misnumbered than a street of their own.
    attested = min(max(stretch.doors for stretch in stretches), _WELL_ATTESTED_DOORS)
    stretches = [stretch for stretch in stretches if stretch.doors >= attested]
    agreement = max(stretch.agreement for stretch in stretches)
    rivals = [stretch.position for stretch in stretches if stretch.agreement == agreement]
    best = min(rivals, key=lambda position: position.spread_m)
    # No tie is settled by picking: the spread takes in every stretch that could hold the number.
    return best._replace(spread_m=max(gap_m(best, rival) + rival.spread_m for rival in rivals))


def _runs(doors: Sequence[Door]) -> list[list[Door]]:
    """Chains of doors, each about as far from the one before as their numbers suggest."""
    runs: list[list[Door]] = []
    for door in doors:
        fitting = [
            run
            for run in runs
            if gap_m(run[-1], door) <= _SLACK_M + _MAX_M_PER_NUMBER * (door.number - run[-1].number)
        ]
        if fitting:
            min(fitting, key=lambda run: gap_m(run[-1], door)).append(door)
        else:
            runs.append([door])
    return runs


def _place_in_run(number: int, run: Sequence[Door]) -> Position | None:
    """Odd and even numbers often run at different paces, so the number's own side comes first."""
    either_side = _between(number, run) or _beside(number, run)
    own = [door for door in run if door.number % 2 == number % 2]
    own_side = _between(number, own)
    if own_side and either_side and own_side.spread_m <= 2 * either_side.spread_m + _SLACK_M:
        return own_side._replace(spread_m=max(own_side.spread_m, gap_m(own_side, either_side)))
    return either_side


def _between(number: int, run: Sequence[Door]) -> Position | None:
    below = [door for door in run if door.number <= number]
    above = [door for door in run if door.number >= number]
    if not (below and above) or len(run) < 2:
        return None
    low, high = below[-1], above[0]
    share = (number - low.number) / (high.number - low.number) if high.number > low.number else 0.5
    latitude = low.latitude + share * (high.latitude - low.latitude)
    longitude = low.longitude + share * (high.longitude - low.longitude)
    # The doubt is greatest halfway, and is half the gap there.
    spread_m = gap_m(low, high) * math.sqrt(share * (1 - share))
    return Position("between_numbers", latitude, longitude, spread_m + _FRONTAGE_M)


def _beside(number: int, run: Sequence[Door]) -> Position | None:
    door = min(run, key=lambda door: abs(door.number - number))
    if (numbers_away := abs(door.number - number)) > MAX_NUMBERS_AWAY:
        return None
    spread_m = _FRONTAGE_M + _USUAL_M_PER_NUMBER * numbers_away
    return Position("near_number", door.latitude, door.longitude, spread_m)


class _Segment(NamedTuple):
    """The part of a census street that lies in one district and has one CEP."""

    street: CensusStreet
    district: str
    postal_code: str


class _Town:
    """The streets sought in one municipality, and the census's segments that could be them."""

    def __init__(self, addresses: list[SoughtAddress], other_names: Iterable[str]) -> None:
        self.addresses = addresses
        self.area_ids: dict[str, int] = {}
        """By CEP and by district."""
        self.segment_ids: dict[_Segment, int] = {}
        self.segments_of: dict[str, list[_Segment]] = defaultdict(list)
        """By the street, block or road sought."""
        names = {name for address in addresses for name in (address.street, address.road)}
        self.streets = SoughtStreets(names.union(other_names) - {""})


@lru_cache(maxsize=CACHED_TEXTS)
def _match(town: _Town, street: str) -> Match | None:
    return town.streets.match(" ".join(street.replace(SEPARATOR, " ").split()))


@lru_cache(maxsize=CACHED_TEXTS)
def _door_number(door: str) -> int:
    number, _, modifier = door.partition(SEPARATOR)
    return house_number(read_place("", number, modifier)[1]) % _MAX_NUMBER


_district_key = lru_cache(maxsize=CACHED_TEXTS)(loose_district_key)


def is_on_sought_street(uses: Any) -> Any:
    return uses & _MAX_ID > 0


class AnchorCollector:
    """Takes a file's rows in batches of columns. Their order does not affect the anchors."""

    def __init__(self, row_filter: CnefeFilter, file_name: str) -> None:
        self._row_filter, self._file_name = row_filter, file_name
        self._keys_by_town: dict[str, list[str]] = defaultdict(list)
        for key in row_filter.sought_keys:
            self._keys_by_town[SoughtAddress.town_of(key)].append(key)
        self._towns: dict[str, _Town] = {}
        self._areas: dict[int, SoughtAddress] = {}
        self._segments = self._row_count = self._fresh_cells = 0
        self._street_rows = [np.empty(0, _ROW)]
        self._cells = [np.empty(0, np.int64)]

    def uses(self, labels: Any) -> Any:
        """What wants each row, 0 if nothing, given its `municipality;CEP;district;street`."""
        coded = labels.dictionary_encode()
        distinct = np.fromiter(map(self._find_uses, coded.dictionary.to_pylist()), np.int64)
        return distinct[coded.indices.to_numpy()]

    def add(self, uses: Any, latitude: Any, longitude: Any, doors: Any, is_business: Any) -> None:
        """Columns of wanted rows. A door is its `number;modifier`."""
        inside = (latitude >= SOUTH) & (latitude <= NORTH) & (longitude >= WEST)
        inside &= longitude <= EAST
        segments = uses & _MAX_ID
        on_street = np.flatnonzero(inside & (segments > 0))
        coded = doors.take(on_street).dictionary_encode()
        numbers = np.fromiter(map(_door_number, coded.dictionary.to_pylist()), np.int32)
        rows = np.empty(len(on_street), _ROW)
        rows["segment"] = segments[on_street]
        rows["latitude"], rows["longitude"] = latitude[on_street], longitude[on_street]
        # The sign tells businesses from the rest, at no cost in memory.
        rows["number"] = numbers[coded.indices.to_numpy()] * np.where(is_business[on_street], -1, 1)
        self._street_rows.append(rows)
        self._row_count += len(rows)
        refuse_over(self._row_count, MAX_STREET_ROWS, "rows on stations' streets", self._file_name)
        self._add_cells(uses[inside], _cells(latitude[inside], longitude[inside]))

    def anchors(self) -> list[CensusAnchor]:
        return sorted(
            (
                CensusAnchor(
                    address.municipality_ibge,
                    address.key,
                    found.method,
                    round(found.latitude, DECIMALS),
                    round(found.longitude, DECIMALS),
                    float(round(found.spread_m)),
                    found.course_wkb,
                )
                for address, found in (*self._place_areas(), *self._place_addresses())
            ),
            key=lambda anchor: anchor.address_key,
        )

    def _find_uses(self, label: str) -> int:
        code, cep, district, street = label.split(SEPARATOR, 3)
        town = self._towns.get(code) or self._add_town(code)
        if town is None:
            return 0
        cep, district = postal_code(cep), _district_key(district)
        areas = town.area_ids.get(cep, 0) << _ID_BITS | town.area_ids.get(district, 0)
        if match := _match(town, street):
            return areas << _ID_BITS | self._segment_id(town, match, district, cep)
        return areas << _ID_BITS

    def _add_town(self, code: str) -> _Town | None:
        """At its first row, since a file holds one state and the keys are of the whole country."""
        if code not in self._keys_by_town and not self._row_filter.has_stations(code):
            return None
        sought = list(map(SoughtAddress.from_key, dict.fromkeys(self._keys_by_town[code])))
        on_streets = [address for address in sought if address.street or address.road]
        town = self._towns[code] = _Town(on_streets, self._row_filter.street_names(code))
        for address in sought:
            if not (address.street or address.road):
                town.area_ids[address.postal_code or address.district] = len(self._areas) + 1
                self._areas[len(self._areas) + 1] = address
        return town

    def _segment_id(self, town: _Town, match: Match, district: str, cep: str) -> int:
        segment = _Segment(match.street, district, cep)
        if segment not in town.segment_ids:
            self._segments = town.segment_ids[segment] = self._segments + 1
            refuse_over(self._segments, _MAX_ID, "parts of stations' streets", self._file_name)
            for name in match.names:
                town.segments_of[name].append(segment)
        return town.segment_ids[segment]

    def _add_cells(self, uses: Any, cells: Any) -> None:
        for areas in (uses >> _ID_BITS & _MAX_ID, uses >> 2 * _ID_BITS):
            self._cells.append(_distinct((areas << 2 * _CELL_BITS | cells)[areas > 0]))
            self._fresh_cells += len(self._cells[-1])
        if self._fresh_cells > _COMPACT_ABOVE_CELLS:
            self._cells, self._fresh_cells = [_distinct(np.concatenate(self._cells))], 0

    def _place_areas(self) -> Iterator[tuple[SoughtAddress, Position]]:
        cells = _distinct(np.concatenate(self._cells))
        edges = np.searchsorted(cells >> 2 * _CELL_BITS, np.arange(len(self._areas) + 2)).tolist()
        for area, address in self._areas.items():
            if len(own := cells[edges[area] : edges[area + 1]]):
                method: Any = "postal_code" if address.postal_code else "district"
                yield address, outline(method, *_rows_and_columns(own))

    def _place_addresses(self) -> Iterator[tuple[SoughtAddress, Position]]:
        rows = np.concatenate(self._street_rows)
        self._street_rows = [rows := rows[np.argsort(rows["segment"])]]
        edges = np.searchsorted(rows["segment"], np.arange(self._segments + 2)).tolist()
        for town in self._towns.values():
            rows_of = {
                segment: rows[edges[id_] : edges[id_ + 1]]
                for segment, id_ in town.segment_ids.items()
                if edges[id_] < edges[id_ + 1]
            }
            yield from _place_in_town(town, rows_of)


def _place_in_town(
    town: _Town, rows_of: Mapping[_Segment, Any]
) -> Iterator[tuple[SoughtAddress, Position]]:
    @cache
    def course_wkb(segments: frozenset[_Segment]) -> bytes:
        rows = np.concatenate([rows_of[segment] for segment in segments])
        return trace_course(rows["latitude"], rows["longitude"])

    for address in town.addresses:
        names = address.street, address.road
        alike = {s: None for n in names for s in town.segments_of.get(n, ()) if s in rows_of}
        meant = streets_meant(address, {segment.street for segment in alike})
        if parts := {segment: rows_of[segment] for segment in alike if segment.street in meant}:
            yield address, _place(address, parts)._replace(course_wkb=course_wkb(frozenset(parts)))


def _agreement(address: SoughtAddress, segment: _Segment) -> int:
    """A street's own CEP says more than a district, and that more than RUA against AVENIDA."""
    same_cep = "" != segment.postal_code == address.postal_code
    return (
        4 * (same_cep and not is_town_wide(address.postal_code))
        + 2 * ("" != segment.district == address.district)
        + (segment.street.kind == address.street_kind)
    )


def _place(address: SoughtAddress, parts: dict[_Segment, Any]) -> Position:
    rows = np.concatenate(list(parts.values()))
    scores = [_agreement(address, segment) for segment in parts]
    agreement = np.repeat(scores, sizes := list(map(len, parts.values())))
    best = rows[agreement == max(scores)]
    cells = _distinct(_cells(best["latitude"], best["longitude"]))
    street = outline("street", *_rows_and_columns(cells))
    number = house_number(address.number)
    # Between doors that agree alike, the very name goes before one like it.
    is_named = np.repeat([segment.street.is_named(address) for segment in parts], sizes)
    found = by_number(number, _doors(number, rows, 2 * agreement + is_named)) if number else None
    if found is None:
        return street
    # The number was found on a namesake, or the district is wrong; either could be.
    if (apart_m := gap_m(found, street)) > street.spread_m + _ELSEWHERE_M:
        return found._replace(spread_m=apart_m + street.spread_m)
    return found


def _doors(number: int, rows: Any, agreement: Any) -> list[Door]:
    """The doors next to the number: on the whole street, and where it best fits the address.

    A business at the very number is left out. It is a match for the rules to judge, and a station
    that needs an anchor has none, so anchors measured with it would look better than they are.
    """
    usable = (rows["number"] != 0) & (rows["number"] != -number)
    rows, fits = rows[usable], agreement[usable]
    numbers = np.abs(rows["number"])
    is_near = _nearest(number, numbers, numbers)
    if (is_best := fits == agreement.max()).any() and not is_best.all():
        is_near |= is_best & _nearest(number, numbers[is_best], numbers)
    columns = numbers, rows["latitude"], rows["longitude"], fits
    doors = sorted(set(map(Door, *(column[is_near].tolist() for column in columns))))
    # Flats repeat a door, each with a point of its own.
    return list(
        {(d.number, round(d.latitude, 3), round(d.longitude, 3)): d for d in doors}.values()
    )


def _nearest(number: int, among: Any, numbers: Any) -> Any:
    distinct = _distinct(among)
    place = distinct.searchsorted(number)
    span = distinct[max(place - DOORS_PER_SIDE, 0) : place + DOORS_PER_SIDE]
    return (numbers >= span[0]) & (numbers <= span[-1]) if len(span) else numbers < 0


def _distinct(values: Any) -> Any:
    """np.unique, without the hash table that makes it several times slower on integers."""
    ordered = np.sort(values)
    return np.concatenate((ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]))


def _cells(latitude: Any, longitude: Any) -> Any:
    rows, columns = (
        np.rint(degrees / CELL_DEGREES).astype(np.int64) + _CELL_OFFSET
        for degrees in (latitude, longitude)
    )
    return rows << _CELL_BITS | columns


def _rows_and_columns(cells: Any) -> tuple[Any, Any]:
    mask = 2**_CELL_BITS - 1
    return (cells >> _CELL_BITS & mask) - _CELL_OFFSET, (cells & mask) - _CELL_OFFSET
