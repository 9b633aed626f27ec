"""How a station and a site compare, one aspect at a time: positive for, negative against."""

import re

from postos.domain.identity.brands import KNOWN_BRANDS, UNBRANDED
from postos.domain.identity.names import (
    nearly_same_street,
    one_contains_other,
    parse_name,
    share_rare_word,
)
from postos.domain.places.anchors import is_town_wide
from postos.locate.profile.records import AddressKey, Site, StationProfile

SAME_NAME = 2
PARTIAL_NAME = 1

NEAR_NUMBERS = 100
"""Most towns number by the metre."""
FRONTAGE_NUMBERS = 20
"""One forecourt spans several numbers, all odd or all even."""
SAME_KM = 0.5
NEAR_KM = 2.0

_CEP_SECTOR_DIGITS = 5
_OTHER_KIND_COST = 2
"""Enough to decide between two sites that are otherwise alike."""
_ROAD_KINDS = frozenset({"RODOVIA", "ESTRADA", "VIA"})
_COUNTRYSIDE = re.compile(r"(SONA |AREA )?RURAL\b")
"""By sound. The post office writes AREA RURAL DE and the town's name."""
_FARMS = ("FASENDA ", "SITIO ")


def name(station: StationProfile, site: Site) -> int:
    """Never negative: a sign seldom shows the company's legal name."""
    best = 0
    for ours in station.names:
        for theirs in site.names:
            if ours.key == theirs.key:
                return SAME_NAME
            if one_contains_other(ours, theirs):
                best = PARTIAL_NAME
    return best


def shares_name_word(station: StationProfile, site: Site) -> bool:
    return any(share_rare_word(a, b) for a in station.names for b in site.names)


def brand(station: StationProfile, site: Site) -> int:
    if site.brand not in KNOWN_BRANDS or station.brand in ("", UNBRANDED):
        return int(site.brand == station.brand not in ("", UNBRANDED))
    return 1 if site.brand == station.brand else -1


def district(station: StationProfile, site: Site) -> int:
    if not (site.district and station.districts):
        return 0
    # The countryside is no district: sharing it proves nothing, nor does a site's naming a hamlet.
    if site.is_fuel and all(map(_COUNTRYSIDE.match, station.districts)):
        return 0
    return 1 if site.district in station.districts else -1


def named_for_district(station: StationProfile, site: Site) -> bool:
    districts = {name.key for name in map(parse_name, station.districts) if name}
    return any(name.key in districts for name in site.names)


def postal_code(station: StationProfile, site: Site) -> int:
    if not (site.postal_code and station.postal_codes):
        return 0
    if site.postal_code in station.postal_codes:
        return 1
    sector = site.postal_code[:_CEP_SECTOR_DIGITS]
    return 0 if any(code.startswith(sector) for code in station.postal_codes) else -1


def area(station: StationProfile, site: Site) -> int:
    """District and CEP together, from -2 to 2."""
    return district(station, site) + postal_code(station, site)


def same_neighbourhood(station: StationProfile, site: Site) -> bool:
    """Agreement that narrows a town down."""
    return district(station, site) > 0 or (
        postal_code(station, site) > 0 and not is_town_wide(site.postal_code)
    )


def street(station: StationProfile, site: Site) -> int:
    return max([_street(address, site.address) for address in station.addresses])


def _street(ours: AddressKey, theirs: AddressKey) -> int:
    if not (ours.street and theirs.street):
        return 0
    if ours.loose_street == theirs.loose_street or (ours.road and ours.road == theirs.road):
        return 1
    if nearly_same_street(ours.loose_street, theirs.loose_street):
        return 1
    if ours.loose_street.startswith(_FARMS) and theirs.loose_street.startswith(_FARMS):
        return 0  # either names the nearest farm that it knows
    # A highway has a code and a name, and the two sources may each give one.
    return 0 if ours.is_highway and theirs.is_highway and not (ours.road and theirs.road) else -1


def other_kind(ours: str, theirs: str) -> bool:
    """Whether two street types differ, as AVENIDA and PRACA. A highway has several."""
    return "" != ours != theirs != "" and not _ROAD_KINDS.issuperset((ours, theirs))


def on_other_kind_of_street(station: StationProfile, site: Site) -> bool:
    theirs = site.address
    kinds = [ours.kind for ours in station.addresses if ours.street == theirs.street != theirs.road]
    return bool(kinds) and all(other_kind(kind, theirs.kind) for kind in kinds)


def position(station: StationProfile, site: Site) -> int:
    """The house number, the kilometre or the block and lot, whatever the street."""
    known = [
        gap
        for address in station.addresses
        if (gap := _position(address, site.address)) is not None
    ]
    return max(known, default=0)


def _position(ours: AddressKey, theirs: AddressKey) -> int | None:
    if not set(ours.numbers).isdisjoint(theirs.numbers) or same_plot(ours, theirs):
        return 1
    if ours.km is not None and theirs.km is not None:
        gap_km = abs(ours.km - theirs.km)
        return 1 if gap_km <= SAME_KM else 0 if gap_km <= NEAR_KM else -1
    if ours.number.isdigit() and theirs.number.isdigit():
        return 0 if abs(int(ours.number) - int(theirs.number)) <= NEAR_NUMBERS else -1
    if ours.block and theirs.block:
        return 0 if ours.block == theirs.block else -1
    return -1 if ours.number and theirs.number else None


def same_plot(ours: AddressKey, theirs: AddressKey) -> bool:
    return "" != ours.block == theirs.block and "" != ours.lot == theirs.lot


def near_number(station: StationProfile, site: Site) -> bool:
    is_known = site.address.number and any(address.number for address in station.addresses)
    return bool(is_known) and position(station, site) >= 0


def same_frontage(station: StationProfile, site: Site) -> bool:
    theirs = site.address.number
    return theirs.isdigit() and any(
        abs(int(address.number) - int(theirs)) in range(0, FRONTAGE_NUMBERS + 1, 2)
        for address in station.addresses
        if address.number.isdigit()
    )


def same_address(station: StationProfile, site: Site) -> bool:
    return position(station, site) > 0 and street(station, site) > 0


def support(station: StationProfile, site: Site) -> int:
    """All the evidence that is not distance, to rank rivals."""
    signs = name(station, site) + brand(station, site) + area(station, site)
    return (
        signs + position(station, site) - _OTHER_KIND_COST * on_other_kind_of_street(station, site)
    )
