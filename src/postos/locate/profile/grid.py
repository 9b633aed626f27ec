"""Sites by position."""

import math
from collections.abc import Iterable

from postos.locate.geometry import DEGREE_M, Point
from postos.locate.profile.records import Site

_CELL_DEGREES = 0.0025
_CELLS_PER_ROW = 1_000_000


class SiteGrid:
    """Searches of tens of metres, at which a dictionary of cells beats a tree."""

    def __init__(self, sites: Iterable[Site]) -> None:
        self._cells: dict[int, list[Site]] = {}
        for site in sites:
            row, column = (
                site.point.latitude // _CELL_DEGREES,
                site.point.longitude // _CELL_DEGREES,
            )
            self._cells.setdefault(int(row * _CELLS_PER_ROW + column), []).append(site)

    def within(self, point: Point, radius_m: float) -> list[Site]:
        latitude, longitude, size = point.latitude, point.longitude, _CELL_DEGREES
        reach = radius_m / DEGREE_M / math.cos(math.radians(latitude))
        west, east = int((longitude - reach) // size), int((longitude + reach) // size)
        around: list[Site] = []
        for row in range(int((latitude - reach) // size), int((latitude + reach) // size) + 1):
            for cell in range(row * _CELLS_PER_ROW + west, row * _CELLS_PER_ROW + east + 1):
                around += self._cells.get(cell, ())
        return around and within(around, point, radius_m)


def within(sites: Iterable[Site], point: Point, radius_m: float) -> list[Site]:
    # Over so short a way the ground is flat to the millimetre.
    latitude, longitude, radius_degrees = point.latitude, point.longitude, radius_m / DEGREE_M
    east_scale = math.cos(math.radians(latitude))
    return [
        site
        for site in sites
        if radius_degrees
        >= math.hypot(
            site.point.latitude - latitude, (site.point.longitude - longitude) * east_scale
        )
    ]
