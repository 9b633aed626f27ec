"""Points and distances, a grid to search them, boundaries, and the courses of streets.

shapely is slow to import, and only a workspace with boundaries or courses needs it. It measures in
degrees, which anywhere in Brazil finds a nearest point to within 2% of the distance.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from postos.domain.places.geo import DEGREE_M, SOUTH, haversine_m

SAME_PLACE_M = 50.0
SAME_PLOT_M = 200.0
"""A truck stop's canopy and its gate can be this far apart; two points further off disagree."""

_LEAST_DEGREE_M = DEGREE_M * math.cos(math.radians(SOUTH))
"""A degree of longitude where Brazil is furthest from the equator."""
_CELL_DEGREES = 0.02
_CELLS_PER_ROW = 100_000

UF_BOXES = {
    "AC": (-11.2, -7.1, -74.0, -66.6), "AL": (-10.6, -8.8, -38.3, -35.1),
    "AM": (-9.9, 2.3, -73.9, -56.0), "AP": (-1.3, 4.5, -54.9, -49.8),
    "BA": (-18.4, -8.5, -46.7, -37.3), "CE": (-7.9, -2.7, -41.5, -37.2),
    "DF": (-16.1, -15.4, -48.3, -47.3), "ES": (-21.4, -17.8, -41.9, -39.6),
    "GO": (-19.5, -12.3, -53.3, -45.9), "MA": (-10.3, -1.0, -48.8, -41.7),
    "MG": (-23.0, -14.2, -51.1, -39.8), "MS": (-24.1, -17.1, -58.2, -50.9),
    "MT": (-18.1, -7.3, -61.7, -50.2), "PA": (-9.9, 2.6, -58.9, -46.0),
    "PB": (-8.4, -6.0, -38.8, -34.7), "PE": (-9.5, -3.8, -41.4, -32.3),
    "PI": (-11.0, -2.7, -46.0, -40.3), "PR": (-26.8, -22.5, -54.7, -48.0),
    "RJ": (-23.4, -20.7, -44.9, -40.9), "RN": (-7.0, -4.8, -38.6, -34.9),
    "RO": (-13.7, -7.9, -66.9, -59.7), "RR": (-1.6, 5.3, -64.9, -58.8),
    "RS": (-33.8, -27.0, -57.7, -49.6), "SC": (-29.4, -25.9, -53.9, -48.3),
    "SE": (-11.6, -9.5, -38.3, -36.3), "SP": (-25.4, -19.7, -53.2, -44.1),
    "TO": (-13.5, -5.1, -50.8, -45.6),
}  # fmt: skip
"""South, north, west and east: enough to tell Viana/ES from Viana/MA without boundaries."""


class Point(msgspec.Struct, frozen=True, gc=False, array_like=True):
    latitude: float
    longitude: float


def distance_m(one: Point, other: Point) -> float:
    return haversine_m(one.latitude, one.longitude, other.latitude, other.longitude)


def may_be_in_uf(uf: str, point: Point) -> bool:
    if uf not in UF_BOXES:
        return False
    south, north, west, east = UF_BOXES[uf]
    return south <= point.latitude <= north and west <= point.longitude <= east


class _HasPoint(Protocol):
    @property
    def point(self) -> Point: ...


_Item = TypeVar("_Item", bound=_HasPoint)


def within(items: Iterable[_Item], point: Point, radius_m: float) -> list[_Item]:
    # Over so short a way the ground is flat to the millimetre.
    latitude, longitude, radius_degrees = point.latitude, point.longitude, radius_m / DEGREE_M
    east_scale = math.cos(math.radians(latitude))
    return [
        item
        for item in items
        if radius_degrees
        >= math.hypot(
            item.point.latitude - latitude, (item.point.longitude - longitude) * east_scale
        )
    ]


class Grid(Generic[_Item]):
    """For searches of tens of metres. Unlike a tree, it can be stored and read a cell at a time."""

    def __init__(self, cells: Mapping[int, list[_Item]]) -> None:
        self.cells = cells

    @classmethod
    def of(cls, items: Iterable[_Item]) -> "Grid[_Item]":
        cells: dict[int, list[_Item]] = {}
        for item in items:
            row, column = _row_and_column(item.point.latitude, item.point.longitude)
            cells.setdefault(row * _CELLS_PER_ROW + column, []).append(item)
        return cls(cells)

    def around(self, points: Iterable[Point], radius_m: float) -> list[_Item]:
        """All that is in the cells which come within the radius of any of the points."""
        cells: set[int] = set()
        for point in points:
            reach = radius_m / DEGREE_M / math.cos(math.radians(point.latitude))
            south, west = _row_and_column(point.latitude - reach, point.longitude - reach)
            north, east = _row_and_column(point.latitude + reach, point.longitude + reach)
            for row in range(south, north + 1):
                cells.update(range(row * _CELLS_PER_ROW + west, row * _CELLS_PER_ROW + east + 1))
        return [item for cell in sorted(cells) for item in self.cells.get(cell, ())]

    def within(self, point: Point, radius_m: float) -> list[_Item]:
        return within(self.around([point], radius_m), point, radius_m)


def _row_and_column(latitude: float, longitude: float) -> tuple[int, int]:
    return int(latitude // _CELL_DEGREES), int(longitude // _CELL_DEGREES)


def outside_town_m(points: Sequence[Point], boundary_wkb: bytes) -> list[float]:
    """The distance from each point to the town; 0 inside it, or if it has no boundary."""
    if not (points and boundary_wkb):
        return [0.0] * len(points)
    import shapely

    polygon = shapely.from_wkb(boundary_wkb)
    inside = shapely.intersects_xy(polygon, _xy(points)).tolist()
    return [
        0.0 if is_inside else distance_m(point, *_nearest(polygon, [point]))
        for point, is_inside in zip(points, inside, strict=True)
    ]


def _nearest(geometries: Any, points: Sequence[Point]) -> list[Point]:
    """For many points at once, since a call of shapely costs far more than a point does."""
    import shapely

    lines = shapely.shortest_line(geometries, shapely.points(_xy(points)))
    ends, rows = shapely.get_coordinates(lines, return_index=True)
    nearest = list(points)  # an empty or absent geometry gives no line, and rules nothing out
    for row, (longitude, latitude) in zip(rows[::2].tolist(), ends[::2].tolist(), strict=True):
        nearest[row] = Point(latitude, longitude)
    return nearest


def nearest_on_courses(courses_wkb: Sequence[bytes], points: Sequence[Point]) -> list[Point]:
    """For each point, the nearest of its own course; without a course, itself."""
    if not any(courses_wkb):
        return list(points)
    import shapely

    return _nearest(shapely.from_wkb([wkb or None for wkb in courses_wkb]), points)


def beside_courses(
    courses_wkb: Sequence[bytes], items: Sequence[_Item], reach_m: float
) -> list[list[_Item]]:
    """For each course, the items within reach of it, in their order."""
    import shapely

    beside: list[list[_Item]] = [[] for _ in courses_wkb]
    tree = shapely.STRtree(shapely.points(_xy([item.point for item in items])))
    found = tree.query(shapely.from_wkb(courses_wkb), "dwithin", distance=reach_m / _LEAST_DEGREE_M)
    pairs = [(course_row, items[item_row]) for course_row, item_row in sorted(found.T.tolist())]
    points = [item.point for _, item in pairs]
    nearest = nearest_on_courses([courses_wkb[course_row] for course_row, _ in pairs], points)
    for (course_row, item), on_course in zip(pairs, nearest, strict=True):
        if distance_m(item.point, on_course) <= reach_m:
            beside[course_row].append(item)
    return beside


def stretch_near(course_wkb: bytes, other_wkb: bytes, reach_m: float) -> tuple[Point, float] | None:
    """The middle of the part of a course that is within reach of another, and its radius."""
    import shapely

    course, other = shapely.from_wkb([course_wkb, other_wkb])
    part = course.intersection(other.buffer(reach_m / DEGREE_M))
    if part.is_empty:
        return None
    box = part.envelope.centroid
    (middle,) = _nearest(part, [Point(box.y, box.x)])
    ends = shapely.get_coordinates(part).tolist()
    return middle, max(distance_m(middle, Point(y, x)) for x, y in ends)


def towns_near(
    points: Sequence[Point], wkb_by_town: Mapping[str, bytes], margin_m: float
) -> list[list[str]]:
    """For each point, the towns that hold it or come within the margin."""
    towns: list[list[str]] = [[] for _ in points]
    if not (points and wkb_by_town):
        return towns
    import shapely

    codes = sorted(wkb_by_town)
    polygons = shapely.from_wkb([wkb_by_town[code] for code in codes])
    tree = shapely.STRtree(shapely.points(_xy(points)))
    pairs = tree.query(polygons, "dwithin", distance=margin_m / DEGREE_M)
    for town_row, point_row in pairs.T.tolist():
        towns[point_row].append(codes[town_row])
    return towns


def _xy(points: Sequence[Point]) -> list[tuple[float, float]]:
    return [(point.longitude, point.latitude) for point in points]
