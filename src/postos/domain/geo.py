"""Points, Brazil's bounds and distances."""

import math
from typing import Literal

EARTH_RADIUS_M = 6_371_000.0
# The bounds take in the oceanic islands, as far east as Trindade.
SOUTH, NORTH, WEST, EAST = -34.0, 6.0, -74.0, -28.0
# Farther from a route than this, a station is no longer on the way.
MAX_WITHIN_M = 50_000

PointFault = Literal["invalid_point", "suspect_swap", "out_of_brazil"]


def in_brazil(latitude: float, longitude: float) -> bool:
    return SOUTH <= latitude <= NORTH and WEST <= longitude <= EAST


def point_fault(latitude: float, longitude: float) -> PointFault | None:
    """Why a point cannot be a station's. A swapped pair is reported, never corrected."""
    if not (math.isfinite(latitude) and math.isfinite(longitude)) or latitude == longitude == 0:
        return "invalid_point"
    if in_brazil(latitude, longitude):
        return None
    return "suspect_swap" if in_brazil(longitude, latitude) else "out_of_brazil"


def haversine_m(lat_a: float, lon_a: float, lat_b: float, lon_b: float) -> float:
    """Great-circle distance on a sphere."""
    north = math.sin(math.radians(lat_b - lat_a) / 2)
    east = math.sin(math.radians(lon_b - lon_a) / 2)
    share = north**2 + math.cos(math.radians(lat_a)) * math.cos(math.radians(lat_b)) * east**2
    return 2 * EARTH_RADIUS_M * math.asin(min(1.0, math.sqrt(share)))


def unit_vector(latitude: float, longitude: float) -> tuple[float, float, float]:
    north, east = math.radians(latitude), math.radians(longitude)
    return math.cos(north) * math.cos(east), math.cos(north) * math.sin(east), math.sin(north)
