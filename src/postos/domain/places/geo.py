"""Points: Brazil's bounds, distances, reference systems, and their form in GeoParquet."""

import math
import struct
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Literal

EARTH_RADIUS_M = 6_371_000.0
DEGREE_M = math.radians(EARTH_RADIUS_M)
# The bounds take in the oceanic islands, as far east as Trindade.
SOUTH, NORTH, WEST, EAST = -34.0, 6.0, -74.0, -28.0
# Farther from a route than this, a station is no longer on the way.
MAX_WITHIN_M = 50_000

PointFault = Literal["invalid_point", "suspect_swap", "out_of_brazil"]

if TYPE_CHECKING:
    from pyproj import Transformer

SIRGAS_2000 = "EPSG:4674"
WGS_84 = "EPSG:4326"

_POINT = struct.Struct("<BIdd")
_LITTLE_ENDIAN, _WKB_POINT = 1, 1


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


def to_wgs84(latitude: float, longitude: float, crs: str) -> tuple[float, float, str]:
    """The point, and what was done to it in words fit for an audit."""
    if crs == WGS_84:
        return latitude, longitude, f"{WGS_84}: no transformation"
    transformer = _transformer(crs)
    operation = (
        f"{crs} to {WGS_84}: {transformer.description}; "
        f"stated accuracy {transformer.accuracy:g} m; {transformer.definition}"
    )
    return *transformer.transform(latitude, longitude), operation


def geodesic_m(lat_a: float, lon_a: float, lat_b: float, lon_b: float) -> float:
    """On the WGS 84 ellipsoid, to 0.1 m, so that a limit is applied to the figure shown."""
    from pyproj import Geod  # slow to import, and a build never needs it

    return round(float(Geod(ellps="WGS84").inv(lon_a, lat_a, lon_b, lat_b)[2]), 1)


@cache
def _transformer(crs: str) -> "Transformer":
    from pyproj import Transformer

    return Transformer.from_crs(crs, WGS_84)


def wkb_point(latitude: float, longitude: float) -> bytes:
    return _POINT.pack(_LITTLE_ENDIAN, _WKB_POINT, longitude, latitude)


def geo_metadata(column: str, geometry_types: Sequence[str]) -> dict[str, object]:
    """With no `crs`, coordinates are longitude and latitude on WGS 84."""
    described = {column: {"encoding": "WKB", "geometry_types": geometry_types}}
    return {"version": "1.1.0", "primary_column": column, "columns": described}
