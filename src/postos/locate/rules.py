"""The address and name rules, strongest first. None of them sees ANP's point."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from postos.domain.brands import KNOWN_BRANDS, UNBRANDED
from postos.domain.geo import haversine_m
from postos.locate import compare
from postos.locate.index import TownIndex
from postos.locate.profiles import Site, Spot, Station

CNEFE_SPREAD_M = 100.0
MAX_NAMESAKES = 12
"""A word or street that more of a town's sites share singles none of them out."""

_WIDE_DISTRICTS = frozenset({"CENTRO", "SEDE", "ZONA RURAL", "AREA RURAL", "RURAL", "ZONA URBANA"})


class Rule(NamedTuple):
    name: str
    find: Callable[[Station, TownIndex], Sequence[Site]]
    """Every site that could be the station. They are each other's rivals."""
    convinces: Callable[[Station, Site], bool] | None = None
    """What the winner must show besides."""
    is_base: bool = False
    """A base rule publishes without having to earn it."""


def at_address(spot: Spot | None, town: TownIndex) -> Sequence[Site]:
    return town.by_address.get((spot.street, spot.number), ()) if spot else ()


def is_compatible(station: Station, site: Site) -> bool:
    """The brands agree, or failing brands, the names."""
    if brand := compare.brand(station, site):
        return brand > 0
    return compare.name(station, site) > 0 or compare.shares_name_word(station, site)


def _osm_address(station: Station, town: TownIndex) -> Sequence[Site]:
    sites = at_address(station.registry_spot, town) or at_address(station.receita_spot, town)
    return sites and [site for site in sites if is_compatible(station, site)]


def _cnefe_address(station: Station, town: TownIndex) -> Sequence[Site]:
    registry, receita = station.registry_spot, station.receita_spot
    sites = at_address(receita, town)
    # Receita's address replaces the registry's, unless it is unnumbered or the same door.
    if not sites and (receita is None or receita.number in ("", registry.number)):
        sites = at_address(registry, town)
    return _one_per_place(sites) if len(sites) > 1 else sites


def _one_per_place(sites: Sequence[Site]) -> list[Site]:
    """The census lists each business at an address; rows within 100 m are one place."""
    places: list[list[Site]] = []
    for site in sorted(
        sites, key=lambda s: (not s.is_fuel, s.latitude, s.longitude, s.key, s.label)
    ):
        for place in places:
            if all(_apart_m(site, member) <= CNEFE_SPREAD_M for member in place):
                place.append(site)
                break
        else:
            places.append([site])
    return [place[0] for place in places]


def _apart_m(one: Site, other: Site) -> float:
    return haversine_m(one.latitude, one.longitude, other.latitude, other.longitude)


def _not_a_namesake_street(station: Station, site: Site) -> bool:
    """A bakery at the same street and number, in another district and CEP, proves nothing."""
    if site.is_fuel or compare.area(station, site) > -2:
        return True
    return all(code.endswith("000") for code in station.postal_codes)


def _address_only(station: Station, town: TownIndex) -> Sequence[Site]:
    sites = at_address(station.registry_spot, town) or at_address(station.receita_spot, town)
    return sites and [site for site in sites if site.is_fuel]


def _spelling(station: Station, town: TownIndex) -> Sequence[Site]:
    return [
        site
        for spot in station.spots
        for site in town.by_number.get(spot.number, ())
        if site.spot.loose_street[0] == spot.loose_street[:1] and compare.street(station, site) > 0
    ]


def _not_elsewhere(station: Station, site: Site) -> bool:
    return compare.area(station, site) > -2 or is_compatible(station, site)


def _namesakes(station: Station, town: TownIndex) -> Sequence[Site]:
    sites: list[Site] = []
    for name in station.names:
        for word in (name.key, *name.rare_words):
            holders = town.by_name.get(word, ())
            if len(holders) <= MAX_NAMESAKES:
                sites += holders
    return sites and [site for site in dict.fromkeys(sites) if compare.name(station, site)]


def _name_and_street(station: Station, town: TownIndex) -> Sequence[Site]:
    sites = _namesakes(station, town)
    return sites and [site for site in sites if compare.street(station, site) > 0]


def _has_own_name(station: Station, site: Site) -> bool:
    return any(
        ours.key == theirs.key and theirs.is_distinctive
        for ours in station.own_names
        for theirs in site.names
    )


def _same_stretch(station: Station, site: Site) -> bool:
    """A chain may have two stations on one avenue, so its name needs the stretch to fit too."""
    position = compare.position(station, site)
    if position > 0 or _has_own_name(station, site):
        return True
    if position < 0 or compare.brand(station, site) < 0:
        return False
    if compare.same_neighbourhood(station, site) or compare.near_number(station, site):
        return True
    return not site.spot.is_highway and compare.area(station, site) >= 0


def _distinctive_name(station: Station, site: Site) -> bool:
    """Another brand is no objection: stations change distributor more often than name."""
    if not _has_own_name(station, site):
        return False
    position = compare.position(station, site)
    if compare.street(station, site) < 0:  # a corner plot has two streets
        return position > 0 or compare.same_neighbourhood(station, site)
    return position >= 0 and compare.area(station, site) > -2


def _same_number(station: Station, town: TownIndex) -> Sequence[Site]:
    return [
        site
        for spot in station.spots
        if (sites := town.by_number.get(spot.number)) and len(sites) <= MAX_NAMESAKES
        for site in sites
    ]


def _same_corner(station: Station, site: Site) -> bool:
    """A corner plot or a renamed street keeps its number. Alone, a number is a coincidence."""
    if compare.name(station, site) == compare.SAME_NAME:
        return True
    is_small_district = site.district not in _WIDE_DISTRICTS and compare.district(station, site) > 0
    return is_small_district and compare.brand(station, site) >= 0


def _kilometre(station: Station, town: TownIndex) -> Sequence[Site]:
    return [
        site
        for spot in station.spots
        if spot.km is not None
        for km in range(int(spot.km) - 1, int(spot.km) + 2)
        for site in town.by_km.get(km, ())
        if compare.street(station, site) >= 0 and compare.brand(station, site) >= 0
    ]


def _same_kilometre(station: Station, site: Site) -> bool:
    signs = compare.street(station, site) + compare.brand(station, site)
    return compare.position(station, site) > 0 and signs + compare.name(station, site) >= 2


def _same_street(station: Station, town: TownIndex) -> Sequence[Site]:
    return [
        site
        for spot in station.spots
        for street in (spot.loose_street, spot.road)
        if (sites := town.by_street.get(street)) and len(sites) <= MAX_NAMESAKES
        for site in sites
        if compare.position(station, site) >= 0 and compare.brand(station, site) >= 0
    ]


def _fits_on_street(station: Station, site: Site) -> bool:
    """A street is long and a highway longer: brand and neighbourhood must narrow it down."""
    if station.brand == UNBRANDED and site.brand in KNOWN_BRANDS:
        return False
    nearby, same_brand = compare.same_neighbourhood(station, site), compare.brand(station, site) > 0
    if nearby and compare.same_frontage(station, site):
        return True
    other_name = bool(site.names) and not compare.name(station, site)
    if site.spot.is_highway or other_name:
        return nearby and same_brand
    return nearby or (same_brand and compare.area(station, site) >= 0)


def _further_rules(family: str) -> tuple[Rule, ...]:
    return (
        Rule(f"{family}_address_only", _address_only, _not_elsewhere),
        Rule(f"{family}_spelling", _spelling, _not_elsewhere),
        Rule(f"{family}_name_street", _name_and_street, _same_stretch),
        Rule(f"{family}_name", _namesakes, _distinctive_name),
        Rule(f"{family}_corner", _same_number, _same_corner),
        Rule(f"{family}_kilometre", _kilometre, _same_kilometre),
        Rule(f"{family}_street", _same_street, _fits_on_street),
    )


OSM_RULES = (Rule("osm_address", _osm_address, is_base=True), *_further_rules("osm"))
CNEFE_RULES = (
    Rule("cnefe_address", _cnefe_address, _not_a_namesake_street, is_base=True),
    *_further_rules("cnefe"),
)
