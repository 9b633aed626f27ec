"""Municipal polygons: how far outside a town a point lies, and which towns hold it."""

from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from postos.locate.geometry import DEGREE_M, Point, distance_m


class Boundaries:
    def __init__(self, wkb_by_town: Mapping[str, bytes]) -> None:
        self._towns = sorted(wkb_by_town)
        self._rows = {town: row for row, town in enumerate(self._towns)}
        self._polygons = shapely.from_wkb([wkb_by_town[town] for town in self._towns])
        shapely.prepare(self._polygons)

    def __contains__(self, town: str) -> bool:
        return town in self._rows

    def outside_m(self, towns: Sequence[str], points: Sequence[Point]) -> list[float]:
        """The distance from each point to its town; 0 inside it, or if it has no boundary."""
        known = [row for row, town in enumerate(towns) if town in self._rows]
        polygons = self._polygons[[self._rows[towns[row]] for row in known]]
        inside = shapely.intersects_xy(polygons, _xy([points[row] for row in known]))
        distances_m = [0.0] * len(points)
        for row in np.flatnonzero(~inside).tolist():
            distances_m[known[row]] = _distance_m(polygons[row], points[known[row]])
        return distances_m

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
    longitude, latitude = shapely.get_coordinates(line)[0]
    return distance_m(point, Point(latitude, longitude))
