"""Municipal polygons: how far outside a town a point lies, and which towns hold it."""

from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from postos.locate.geometry import DEGREE_M, Point, distance_m


def outside_m(boundary_wkb: bytes, points: Sequence[Point]) -> list[float]:
    """The distance from each point to the town; 0 inside it."""
    polygon = shapely.from_wkb(boundary_wkb)
    inside = shapely.intersects_xy(polygon, _xy(points)).tolist()
    return [
        0.0 if is_inside else _distance_m(polygon, point)
        for point, is_inside in zip(points, inside, strict=True)
    ]


class Boundaries:
    def __init__(self, wkb_by_town: Mapping[str, bytes]) -> None:
        self._towns = sorted(wkb_by_town)
        self._polygons = shapely.from_wkb([wkb_by_town[town] for town in self._towns])
        shapely.prepare(self._polygons)

    def towns_near(self, points: Sequence[Point], margin_m: float) -> list[list[str]]:
        """For each point, the towns that hold it or come within the margin."""
        towns: list[list[str]] = [[] for _ in points]
        tree = shapely.STRtree(np.asarray(shapely.points(_xy(points))))
        pairs = tree.query(self._polygons, "dwithin", distance=margin_m / DEGREE_M)
        for town_row, point_row in pairs.T.tolist():
            towns[point_row].append(self._towns[town_row])
        return towns


def _xy(points: Sequence[Point]) -> "np.typing.NDArray[np.float64]":
    return np.array([(point.longitude, point.latitude) for point in points]).reshape(-1, 2)


def _distance_m(polygon: shapely.Geometry, point: Point) -> float:
    line = shapely.shortest_line(polygon, shapely.Point(point.longitude, point.latitude))
    if line is None:  # an empty polygon rules nothing out
        return 0.0
    longitude, latitude = shapely.get_coordinates(line)[0].tolist()
    return distance_m(point, Point(latitude, longitude))
