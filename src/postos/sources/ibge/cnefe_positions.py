"""From the census's addresses on a street, or in an area, to one point and its spread."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from postos.domain.evidence import ApproxMethod
from postos.domain.geo import EARTH_RADIUS_M

CELL_DEGREES = 0.001
"""About 100 m. Outlines are drawn from occupied cells, so a tower of flats counts once."""
DOORS_PER_SIDE = 8
MAX_NUMBERS_AWAY = 300
"""Beyond its last door, a street's course is a guess."""

_DEGREE_M = math.radians(EARTH_RADIUS_M)
_HALF_CELL_M = CELL_DEGREES * _DEGREE_M / 2
_OUTLINED_SHARE = 0.95
# Most towns number by the metre and some by the plot; the slack is a corner or a wide avenue.
_MAX_M_PER_NUMBER, _SLACK_M = 3.0, 100.0
_USUAL_M_PER_NUMBER, _FRONTAGE_M = 1.5, 40.0
_WELL_ATTESTED_DOORS = 3


class Position(NamedTuple):
    method: ApproxMethod
    latitude: float
    longitude: float
    spread_m: float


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
    return _DEGREE_M * math.hypot(one.latitude - other.latitude, east)


def outline(method: ApproxMethod, rows: Any, columns: Any) -> Position:
    """The most central of these distinct cells, and the distance that holds nearly all."""
    east_scale = math.cos(math.radians(rows[0] * CELL_DEGREES))
    cells = rows + 1j * east_scale * columns
    half = len(cells) // 2
    median = complex(np.sort(cells.real)[half], np.sort(cells.imag)[half])
    centre = np.abs(cells - median).argmin()
    reach = np.sort(np.abs(cells - cells[centre]))[math.ceil(len(cells) * _OUTLINED_SHARE) - 1]
    latitude, longitude = float(rows[centre] * CELL_DEGREES), float(columns[centre] * CELL_DEGREES)
    spread_m = float(reach) * CELL_DEGREES * _DEGREE_M + _HALF_CELL_M
    return Position(method, latitude, longitude, spread_m)


def by_number(number: int, doors: Sequence[Door]) -> Position | None:
    """`doors` are in the order of their numbers, and may lie on several streets of one name."""
    stretches = [
        _Stretch(position, len(run), max(door.agreement for door in run))
        for run in _runs(doors)
        if (position := _place(number, run))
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


def _place(number: int, run: Sequence[Door]) -> Position | None:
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
