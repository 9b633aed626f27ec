"""Approximate positions: which census anchor speaks for a station, and how far to trust it."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import get_args

from msgspec.structs import replace

from postos.domain.places.anchors import DECIMALS, SoughtAddress, is_town_wide, readings
from postos.domain.places.evidence import ApproxMethod, CensusAnchor, ReceitaEstablishment
from postos.domain.places.location import ApproximatePosition, Listing
from postos.locate.geometry import Point, distance_m, nearest_on_courses, stretch_near

METHODS: tuple[ApproxMethod, ...] = get_args(ApproxMethod)
MIN_SPREAD_M = 50.0
SHARE_INSIDE = 0.95
MAX_WINDOW_M = 150.0
"""A wider window could hold the next station on the avenue and miss this one."""

_MIN_HIGHWAY_SPREAD_M = 5000.0
"""The census knows a highway only where people live along it. On the bare spread, real points of
highways lay so far out that they tripled the scale, and with it every street's radius."""
_COURSE_ERROR_M = 25.0
"""A point this near a course is as likely to be on the street as the course is."""
_BESIDE_M = 120.0
"""A course ends at its last homes, which may be a block short of the corner."""
# Scales and radii move in steps, so that one more reference point does not change every station.
_SCALE_STEP = 1.2
_RADIUS_STEP_M = 10
# Measured on Porto Ferreira's census: 1 in 900 hidden addresses lay beyond twice the spread and
# this margin. An area's edge is less sure than a street's course, since registries misname areas.
_DOUBT_MARGIN_M = 500.0
_DOUBT_SPREADS = {"postal_code": 3.0, "district": 3.0}


def choose_anchors(
    listings: Iterable[Listing],
    companies: Mapping[str, ReceitaEstablishment],
    anchors: Iterable[CensusAnchor],
) -> dict[str, CensusAnchor]:
    """By CNPJ, the finest place that the address allows, with the course of its whole street."""
    by_key = {anchor.address_key: anchor for anchor in anchors}
    chosen = {
        listing.cnpj: anchor
        for listing in listings
        if by_key and (anchor := _finest(listing, companies.get(listing.cnpj), by_key))
    }
    return dict(zip(chosen, _on_their_courses(chosen.values()), strict=True))


def _finest(
    listing: Listing, company: ReceitaEstablishment | None, by_key: Mapping[str, CensusAnchor]
) -> CensusAnchor | None:
    def found(addresses: Iterable[SoughtAddress]) -> dict[SoughtAddress, CensusAnchor]:
        return {sought: anchor for sought in addresses if (anchor := by_key.get(sought.key))}

    streets, blocks, cross_streets, areas = map(found, readings(listing, company))
    street = _finest_on_first_street(streets)
    block = next(iter(blocks.values()), None)
    # Beside a block, a name without a type is mostly what is left of the block's own.
    if block and not any(sought.street_kind or sought.road for sought in streets):
        street, block = block, None
    narrow = [anchor for sought, anchor in areas.items() if not is_town_wide(sought.postal_code)]
    area = min(narrow, key=lambda anchor: anchor.spread_m, default=None)
    if street is None:
        return area or next(iter(areas.values()), None)
    if street.method != "street":
        return street
    stretches = [_beside(street, other) for other in (*cross_streets.values(), block) if other]
    if listing.address.is_highway:
        street = replace(street, spread_m=max(street.spread_m, _MIN_HIGHWAY_SPREAD_M))
    options = [street, *stretches, area and _in_area(street, area)]
    return min(filter(None, options), key=lambda anchor: anchor.spread_m)


def _finest_on_first_street(streets: Mapping[SoughtAddress, CensusAnchor]) -> CensusAnchor | None:
    """A later reading may add a number to the first one's street, but never overrules it."""
    first = next((sought.street for sought in streets), "")
    on_street = [a for sought, a in streets.items() if f"{first} ".startswith(f"{sought.street} ")]
    return min(on_street, key=lambda anchor: METHODS.index(anchor.method), default=None)


def _beside(street: CensusAnchor, other: CensusAnchor) -> CensusAnchor | None:
    """The stretch of a street that passes a block or meets another street."""
    has_courses = street.course_wkb and other.course_wkb
    stretch = has_courses and stretch_near(street.course_wkb, other.course_wkb, _BESIDE_M)
    return _moved(street, stretch[0], stretch[1] + MIN_SPREAD_M) if stretch else None


def _in_area(street: CensusAnchor, area: CensusAnchor) -> CensusAnchor | None:
    """An area narrows a long street down, but one that lies off the street is misnamed."""
    middle = centre(area)
    if area.spread_m >= street.spread_m or distance_m(centre(street), middle) > street.spread_m:
        return None
    (nearest,) = nearest_on_courses([street.course_wkb], [middle])
    is_off = distance_m(middle, nearest) > area.spread_m
    return None if is_off else replace(area, course_wkb=street.course_wkb)


def _on_their_courses(anchors: Collection[CensusAnchor]) -> Iterator[CensusAnchor]:
    """The middle of an area, or a point between two doors of a bend, may lie off the street.

    One further off than its spread is on a piece of the street too short to have been drawn.
    """
    on_courses = nearest_on_courses([a.course_wkb for a in anchors], [centre(a) for a in anchors])
    for anchor, nearest in zip(anchors, on_courses, strict=True):
        is_off = _COURSE_ERROR_M < distance_m(centre(anchor), nearest) <= spread_m(anchor)
        yield _moved(anchor, nearest, anchor.spread_m) if is_off else anchor


def _moved(anchor: CensusAnchor, to: Point, spread_m: float) -> CensusAnchor:
    latitude, longitude = (round(degrees, DECIMALS) for degrees in (to.latitude, to.longitude))
    return replace(anchor, latitude=latitude, longitude=longitude, spread_m=float(round(spread_m)))


def centre(anchor: CensusAnchor) -> Point:
    return Point(anchor.latitude, anchor.longitude)


def spread_m(anchor: CensusAnchor) -> float:
    return max(anchor.spread_m, MIN_SPREAD_M)


def is_far_outside(anchor: CensusAnchor, point: Point) -> bool:
    """By the unscaled spread: wrong points widen the scale, and must not excuse themselves."""
    reach_m = _DOUBT_SPREADS.get(anchor.method, 2.0) * spread_m(anchor) + _DOUBT_MARGIN_M
    return distance_m(centre(anchor), point) > reach_m


def radius_scale(misses_in_spreads: Sequence[float]) -> float:
    """The least step by which spreads must be multiplied to hold 95% of the references."""
    needed = sorted(misses_in_spreads)[math.ceil(len(misses_in_spreads) * SHARE_INSIDE) - 1]
    # No radius is smaller than a forecourt, however exact the references seem.
    return round(float(_SCALE_STEP ** math.ceil(math.log(max(needed, 0.5), _SCALE_STEP))), 4)


def position(anchor: CensusAnchor, scale: float | None) -> ApproximatePosition:
    radius_m = math.ceil(spread_m(anchor) * (scale or 1) / _RADIUS_STEP_M) * _RADIUS_STEP_M
    return ApproximatePosition(anchor.latitude, anchor.longitude, float(radius_m), anchor.method)
