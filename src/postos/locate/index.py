"""Sites by what a rule asks for, town by town, and by position."""

import math
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from postos.domain.geo import EARTH_RADIUS_M
from postos.locate.profiles import Site

T = TypeVar("T")

_CELL_DEGREES = 0.0025
_DEGREE_M = math.radians(EARTH_RADIUS_M)
_CELLS_PER_ROW = 1_000_000


class TownIndex:
    """One source's sites in one municipality. Only fuel sites are found by more than address."""

    def __init__(self, sites: Iterable[Site]) -> None:
        self.by_address: dict[tuple[str, str], list[Site]] = {}
        self.by_number: dict[str, list[Site]] = {}
        self.by_km: dict[int, list[Site]] = {}
        self.by_street: dict[str, list[Site]] = {}
        """By loose street key, and by road code."""
        self.by_name: dict[str, list[Site]] = {}
        """By whole name key, and by each rare word."""
        for site in sites:
            spot = site.spot
            if spot.street and spot.number:
                self.by_address.setdefault((spot.street, spot.number), []).append(site)
            if site.is_fuel:
                self._add_fuel_site(site)

    def _add_fuel_site(self, site: Site) -> None:
        spot = site.spot
        if spot.street:
            self.by_street.setdefault(spot.loose_street, []).append(site)
            if spot.number:
                self.by_number.setdefault(spot.number, []).append(site)
        if spot.road and spot.road != spot.loose_street:
            self.by_street.setdefault(spot.road, []).append(site)
        if spot.km is not None:
            self.by_km.setdefault(int(spot.km), []).append(site)
        for name in site.names:
            for word in (name.key, *name.rare_words):
                holders = self.by_name.setdefault(word, [])
                if not holders or holders[-1] is not site:
                    holders.append(site)


class Grid(Generic[T]):
    """Radius searches of tens of metres, at which a dictionary of cells beats a tree."""

    def __init__(self, entries: Iterable[tuple[float, float, T]]) -> None:
        self._cells: dict[int, list[tuple[float, float, T]]] = {}
        for entry in entries:
            row, column = int(entry[0] // _CELL_DEGREES), int(entry[1] // _CELL_DEGREES)
            self._cells.setdefault(row * _CELLS_PER_ROW + column, []).append(entry)

    def within(self, latitude: float, longitude: float, radius_m: float) -> Sequence[T]:
        if not self._cells:
            return ()
        # Over so short a way the ground is flat to the millimetre.
        radius_degrees, east_scale = radius_m / _DEGREE_M, math.cos(math.radians(latitude))
        reach = radius_degrees / east_scale
        west = int((longitude - reach) // _CELL_DEGREES)
        east = int((longitude + reach) // _CELL_DEGREES)
        south = int((latitude - reach) // _CELL_DEGREES)
        north = int((latitude + reach) // _CELL_DEGREES)
        return [
            item
            for row in range(south * _CELLS_PER_ROW, north * _CELLS_PER_ROW + 1, _CELLS_PER_ROW)
            for cell in range(row + west, row + east + 1)
            for lat, lon, item in self._cells.get(cell, ())
            if math.hypot(lat - latitude, (lon - longitude) * east_scale) <= radius_degrees
        ]
