"""A change of owner shows as a new CNPJ on the site of one that left the registry."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from postos.domain.places.evidence import AnpPoint
from postos.domain.places.geo import haversine_m
from postos.domain.places.location import Listing
from postos.domain.policy import SHARED_BY_STATIONS, SUCCESSION_OVERLAP_DAYS, SUCCESSION_RADIUS_M


class Tenure(NamedTuple):
    listing: Listing
    first_seen: str
    last_seen: str


def shared_points(points: Iterable[AnpPoint | None]) -> set[tuple[float, float]]:
    """Of a town's points, those that say nothing of where a station is."""
    counts = Counter(point.in_brazil for point in points if point)
    return {point for point, count in counts.items() if point and count >= SHARED_BY_STATIONS}


def successors(
    departed: Iterable[Tenure], present: Sequence[Tenure], shared: Collection[tuple[float, float]]
) -> dict[str, str]:
    """Within one town, the successor's CNPJ for each departed station that has exactly one."""
    found = {}
    for old in departed:
        earliest = _days_before(old.last_seen, SUCCESSION_OVERLAP_DAYS)
        arrivals = [
            new.listing
            for new in present
            if new.first_seen > old.first_seen and new.first_seen >= earliest
        ]
        heirs = [new for new in arrivals if _same_address(old.listing, new)]
        if len(heirs) != 1:
            heirs = [new for new in heirs or arrivals if _same_site(old.listing, new, shared)]
        if len(heirs) == 1:
            found[old.listing.cnpj] = heirs[0].cnpj
    return found


def _days_before(edition: str, days: int) -> str:
    return (date.fromisoformat(edition) - timedelta(days)).isoformat() if edition else ""


def _same_address(one: Listing, other: Listing) -> bool:
    return one.address.site_key != "" and one.address.site_key == other.address.site_key


def _same_site(one: Listing, other: Listing, shared: Collection[tuple[float, float]]) -> bool:
    here, there = (each.anp_point.in_brazil if each.anp_point else None for each in (one, other))
    if here is None or there is None or here in shared or there in shared:
        return False
    return haversine_m(*here, *there) <= SUCCESSION_RADIUS_M
