"""Approximate positions: which census anchor speaks for a station, and how far to trust it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

from postos.domain.places.anchors import is_town_wide, sought_addresses
from postos.domain.places.evidence import ApproxMethod, CensusAnchor, ReceitaEstablishment
from postos.domain.places.location import ApproximatePosition, Listing
from postos.locate.geometry import Point, distance_m

METHODS: tuple[ApproxMethod, ...] = get_args(ApproxMethod)
MIN_SPREAD_M = 50.0
SHARE_INSIDE = 0.95
MAX_WINDOW_M = 150.0
"""A wider window could hold the next station on the avenue and miss this one."""

# Scales and radii move in steps, so that one more reference point does not change every station.
_SCALE_STEP = 1.2
_RADIUS_STEP_M = 10
# Measured on Porto Ferreira's census: 1 in 900 hidden addresses lay beyond twice the spread and
# this margin. An area's edge is less sure than a street's course, since registries misname areas.
_DOUBT_MARGIN_M = 500.0
_DOUBT_SPREADS = {"postal_code": 3.0, "district": 3.0}


class Miss(NamedTuple):
    """How far a reference point, which the census never saw, lay from an anchor."""

    distance_m: float
    spreads: float


def choose_anchor(
    listing: Listing, company: ReceitaEstablishment | None, anchors: Mapping[str, CensusAnchor]
) -> CensusAnchor | None:
    """`anchors` are by their `address_key`."""
    found = {s: anchors[s.key] for s in sought_addresses(listing, company) if s.key in anchors}
    streets = [sought for sought in found if sought.street or sought.road]
    # A later reading may add a number to the first one's street, but never overrules that street.
    on_street = [found[sought] for sought in streets if sought.street == streets[0].street]
    best = min(on_street, key=lambda anchor: METHODS.index(anchor.method), default=None)
    areas = [s for s in found if s not in streets and not is_town_wide(s.postal_code)]
    area = min((found[sought] for sought in areas), key=lambda a: a.spread_m, default=None)
    if best and area and best.method == "street" and area.spread_m < best.spread_m:
        # An area narrows a long street down, but one that lies off the street is misnamed.
        return area if distance_m(centre(best), centre(area)) <= best.spread_m else best
    return best or area or next(iter(found.values()), None)


def centre(anchor: CensusAnchor) -> Point:
    return Point(anchor.latitude, anchor.longitude)


def spread_m(anchor: CensusAnchor) -> float:
    return max(anchor.spread_m, MIN_SPREAD_M)


def is_far_outside(anchor: CensusAnchor, point: Point) -> bool:
    """By the unscaled spread: wrong points widen the scale, and must not excuse themselves."""
    reach_m = _DOUBT_SPREADS.get(anchor.method, 2.0) * spread_m(anchor) + _DOUBT_MARGIN_M
    return distance_m(centre(anchor), point) > reach_m


def miss(anchor: CensusAnchor, reference: Point) -> Miss:
    gap_m = distance_m(centre(anchor), reference)
    return Miss(gap_m, gap_m / spread_m(anchor))


def radius_scale(misses: Sequence[Miss]) -> float:
    """The least step by which spreads must be multiplied to hold 95% of the references."""
    needed = sorted(each.spreads for each in misses)[math.ceil(len(misses) * SHARE_INSIDE) - 1]
    # No radius is smaller than a forecourt, however exact the references seem.
    return round(float(_SCALE_STEP ** math.ceil(math.log(max(needed, 0.5), _SCALE_STEP))), 4)


def position(anchor: CensusAnchor, scale: float | None) -> ApproximatePosition:
    radius_m = math.ceil(spread_m(anchor) * (scale or 1) / _RADIUS_STEP_M) * _RADIUS_STEP_M
    return ApproximatePosition(anchor.latitude, anchor.longitude, float(radius_m), anchor.method)
