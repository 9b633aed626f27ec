"""A change of owner shows as a new CNPJ on the site of one that left the registry."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from typing import NamedTuple

from postos.domain.geo import haversine_m, point_fault
from postos.domain.location import Listing
from postos.domain.policy import SUCCESSION_OVERLAP_DAYS, SUCCESSION_RADIUS_M


class Tenure(NamedTuple):
    listing: Listing
    first_seen: str
    last_seen: str


def successors(departed: Iterable[Tenure], present: Iterable[Tenure]) -> dict[str, str]:
    """The successor's CNPJ for each departed station that has exactly one."""
    by_town: dict[str, list[Tenure]] = defaultdict(list)
    for tenure in present:
        by_town[tenure.listing.municipality_ibge].append(tenure)
    found = {}
    for old in departed:
        earliest = _days_before(old.last_seen, SUCCESSION_OVERLAP_DAYS)
        arrivals = [
            new.listing
            for new in by_town[old.listing.municipality_ibge]
            if new.first_seen > old.first_seen and new.first_seen >= earliest
        ]
        heirs = [new for new in arrivals if _same_address(old.listing, new)]
        if len(heirs) != 1:
            heirs = [new for new in heirs or arrivals if _same_spot(old.listing, new)]
        if len(heirs) == 1:
            found[old.listing.cnpj] = heirs[0].cnpj
    return found


def _days_before(edition: str, days: int) -> str:
    return (date.fromisoformat(edition) - timedelta(days)).isoformat() if edition else ""


def _same_address(one: Listing, other: Listing) -> bool:
    return one.address.site_key != "" and one.address.site_key == other.address.site_key


def _same_spot(one: Listing, other: Listing) -> bool:
    here, there = _point(one), _point(other)
    return bool(here and there and haversine_m(*here, *there) <= SUCCESSION_RADIUS_M)


def _point(listing: Listing) -> tuple[float, float] | None:
    point = listing.anp_point
    if point is None or point.latitude is None or point.longitude is None:
        return None
    return (
        None if point_fault(point.latitude, point.longitude) else (point.latitude, point.longitude)
    )
