"""Municipal polygons: how far outside a town a point lies, and which towns hold it."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from postos.domain.geo import EARTH_RADIUS_M, haversine_m

_DEGREE_M = math.radians(EARTH_RADIUS_M)


class Boundaries:
    def __init__(self, wkb_by_town: Mapping[str, bytes]) -> None:
        self._towns = sorted(wkb_by_town)
        self._rows = {town: row for row, town in enumerate(self._towns)}
        self._polygons = shapely.from_wkb([wkb_by_town[town] for town in self._towns])
        shapely.prepare(self._polygons)

    def __contains__(self, town: str) -> bool:
        return town in self._rows

    def outside_m(self, points: Sequence[tuple[str, float, float]]) -> list[float]:
        """For each (town, latitude, longitude), the distance to that town; 0 inside it."""
        polygons = self._polygons[[self._rows[town] for town, _, _ in points]]
        inside = shapely.intersects_xy(polygons, [p[2] for p in points], [p[1] for p in points])
        distances_m = [0.0] * len(points)
        for row in np.flatnonzero(~inside).tolist():
            distances_m[row] = _distance_m(polygons[row], *points[row][1:])
        return distances_m

    def towns_near(self, points: Sequence[tuple[float, float]], margin_m: float) -> list[list[str]]:
        """For each (latitude, longitude), the towns that hold it or come within the margin."""
        towns: list[list[str]] = [[] for _ in points]
        if points:
            tree = shapely.STRtree(np.asarray(shapely.points(np.array(points)[:, ::-1])))
            pairs = tree.query(self._polygons, "dwithin", distance=margin_m / _DEGREE_M)
            for town_row, point_row in pairs.T.tolist():
                towns[point_row].append(self._towns[town_row])
        return towns


def _distance_m(polygon: shapely.Geometry, latitude: float, longitude: float) -> float:
    line = shapely.shortest_line(polygon, shapely.Point(longitude, latitude))
    if line is None:  # an empty polygon rules nothing out
        return 0.0
    edge_longitude, edge_latitude = shapely.get_coordinates(line)[0]
    return haversine_m(latitude, longitude, edge_latitude, edge_longitude)
