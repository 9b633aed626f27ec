"""Sites by position."""

import math
from collections.abc import Iterable

from postos.locate.geometry import DEGREE_M, Point
from postos.locate.profile.records import Site

_CELLS_PER_ROW = 1_000_000
_ADJOINING = [row * _CELLS_PER_ROW + column for row in (-1, 0, 1) for column in (-1, 0, 1)]


class SiteGrid:
    """Searches of tens of metres, at which a dictionary of cells beats a tree."""

    def __init__(self, sites: Iterable[Site], cell_degrees: float = 0.0025) -> None:
        self._size = cell_degrees
        self._cells: dict[int, list[Site]] = {}
        for site in sites:
            self._cells.setdefault(self._cell(site.point), []).append(site)

    def _cell(self, point: Point) -> int:
        return int(point.latitude // self._size * _CELLS_PER_ROW + point.longitude // self._size)

    def around(self, points: Iterable[Point]) -> list[Site]:
        """The sites in the cells of these points, and in the cells that adjoin them."""
        cells = {cell + step for cell in set(map(self._cell, points)) for step in _ADJOINING}
        return [site for cell in sorted(self._cells.keys() & cells) for site in self._cells[cell]]

    def within(self, point: Point, radius_m: float) -> list[Site]:
        # Over so short a way the ground is flat to the millimetre.
        latitude, longitude, size = point.latitude, point.longitude, self._size
        radius_degrees, east_scale = radius_m / DEGREE_M, math.cos(math.radians(latitude))
        reach = radius_degrees / east_scale
        west, east = int((longitude - reach) // size), int((longitude + reach) // size)
        return [
            site
            for row in range(int((latitude - reach) // size), int((latitude + reach) // size) + 1)
            for cell in range(row * _CELLS_PER_ROW + west, row * _CELLS_PER_ROW + east + 1)
            for site in self._cells.get(cell, ())
            if radius_degrees
            >= math.hypot(
                site.point.latitude - latitude, (site.point.longitude - longitude) * east_scale
            )
        ]
