"""Coordinate reference systems, and distance on the ellipsoid."""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pyproj import Transformer

SIRGAS_2000 = "EPSG:4674"
WGS_84 = "EPSG:4326"


class Transformed(NamedTuple):
    latitude: float
    longitude: float
    operation: str
    """What was done to the point, in words fit for an audit."""


def to_wgs84(latitude: float, longitude: float, crs: str) -> Transformed:
    if crs == WGS_84:
        return Transformed(latitude, longitude, f"{WGS_84}: no transformation")
    transformer, operation = _transformation(crs)
    return Transformed(*transformer.transform(latitude, longitude), operation)


def geodesic_m(lat_a: float, lon_a: float, lat_b: float, lon_b: float) -> float:
    """On the WGS 84 ellipsoid, to 0.1 m, so that a limit is applied to the figure shown."""
    from pyproj import Geod  # slow to import, and a build never needs it

    return round(float(Geod(ellps="WGS84").inv(lon_a, lat_a, lon_b, lat_b)[2]), 1)


@cache
def _transformation(crs: str) -> tuple["Transformer", str]:
    from pyproj import Transformer

    transformer = Transformer.from_crs(crs, WGS_84)
    return transformer, (
        f"{crs} to {WGS_84}: {transformer.description}; "
        f"stated accuracy {transformer.accuracy:g} m; {transformer.definition}"
    )
