"""Points, distances and the rough extent of each state."""

import math

import msgspec

from postos.domain.places.geo import EARTH_RADIUS_M, haversine_m

DEGREE_M = math.radians(EARTH_RADIUS_M)
SAME_PLACE_M = 50.0
SAME_PLOT_M = 200.0
"""A truck stop's canopy and its gate can be this far apart; two points further off disagree."""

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
