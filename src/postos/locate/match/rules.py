"""The address and name rules, strongest first. None of them sees ANP's point."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import product
from typing import NamedTuple

from postos.domain.identity.brands import KNOWN_BRANDS, UNBRANDED
from postos.domain.places.anchors import is_town_wide
from postos.locate.approximate import MAX_WINDOW_M, centre, is_far_outside, spread_m
from postos.locate.geometry import SAME_PLACE_M, distance_m
from postos.locate.match import compare
from postos.locate.match.town_index import TownIndex
from postos.locate.profile.records import AddressKey, Site, StationProfile

CNEFE_SPREAD_M = 100.0
MAX_NAMESAKES = 12
"""A word or street that more of a town's sites share singles none of them out."""

_WIDE_DISTRICTS = frozenset({"CENTRO", "SEDE", "SONA URBANA"})
"""By sound."""


class Rule(NamedTuple):
    name: str
    find: Callable[[StationProfile, TownIndex], Sequence[Site]]
    """Every site that could be the station. They are each other's rivals."""
    convinces: Callable[[StationProfile, Site], bool] = lambda _station, _site: True
    """What the winner must show besides."""
    is_base: bool = False
    """A base rule publishes without having to earn it."""
    contests: Callable[[StationProfile, TownIndex], Sequence[Site]] | None = None
    """Those found, and the others for which an unmatched station is a rival but cannot win."""


def at_address(address: AddressKey | None, town: TownIndex) -> Sequence[Site]:
    if address is None:
        return ()
    doors = product(address.streets, address.numbers)
    sites = [site for door in doors for site in town.by_address.get(door, ())]
    return [site for site in dict.fromkeys(sites) if _not_on_the_square(address, site, town)]


def _not_on_the_square(address: AddressKey, site: Site, town: TownIndex) -> bool:
    """Sources mix up street types, but where the avenue exists, the square's bar is not on it."""
    if site.is_fuel or not compare.other_kind(address.kind, site.address.kind):
        return True
    return address.kind not in town.kinds.get(address.street, ())


def _at_either_address(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    return at_address(station.registry_address, town) or at_address(station.receita_address, town)


def is_compatible(station: StationProfile, site: Site) -> bool:
    """The brands agree, or failing brands, the names."""
    if brand := compare.brand(station, site):
        return brand > 0
    return compare.name(station, site) > 0 or compare.shares_name_word(station, site)


def _osm_address(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    sites = _at_either_address(station, town)
    return [site for site in sites if is_compatible(station, site)]


def _cnefe_address(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    registry, receita = station.registry_address, station.receita_address
    sites = at_address(receita, town)
    # Receita's address replaces the registry's, unless it is unnumbered or the same door.
    if not sites and (receita is None or receita.number in ("", registry.number)):
        sites = at_address(registry, town)
    return _one_per_place(sites) if len(sites) > 1 else sites


def _one_per_place(sites: Sequence[Site]) -> list[Site]:
    """The census lists each business at an address; rows within 100 m are one place."""
    places: list[list[Site]] = []
    for site in sorted(
        sites, key=lambda s: (not s.is_fuel, s.point.latitude, s.point.longitude, s.key, s.label)
    ):
        for place in places:
            if all(distance_m(site.point, member.point) <= CNEFE_SPREAD_M for member in place):
                place.append(site)
                break
        else:
            places.append([site])
    return [place[0] for place in places]


def _not_a_namesake_street(station: StationProfile, site: Site) -> bool:
    """A bakery at the same street and number, in another district and CEP, proves nothing."""
    if site.is_fuel or compare.district(station, site) >= 0:
        return True
    if not site.postal_code or site.postal_code in station.postal_codes:
        return True
    if is_town_wide(site.postal_code) and compare.postal_code(station, site) == 0:
        return True
    return all(map(is_town_wide, station.postal_codes))


def _not_off_the_stations_street(station: StationProfile, site: Site) -> bool:
    """The census's homes show a street on which no business was kept, and where it runs."""
    if site.is_fuel or (anchor := station.anchor) is None:
        return True
    if compare.on_other_kind_of_street(station, site):
        # The square may open off the avenue, so the margin is narrow.
        return distance_m(centre(anchor), site.point) <= spread_m(anchor) + CNEFE_SPREAD_M
    return compare.same_neighbourhood(station, site) or not is_far_outside(anchor, site.point)


def _is_the_stations_door(station: StationProfile, site: Site) -> bool:
    return _not_a_namesake_street(station, site) and _not_off_the_stations_street(station, site)


def _address_only(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    sites = _at_either_address(station, town)
    return [site for site in sites if site.is_fuel] or [
        site
        for address in station.addresses
        for site in town.by_street.get(address.loose_street, ())
        if compare.same_plot(address, site.address)
    ]


def _spelling(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    return [
        site
        for address in station.addresses
        for number in address.numbers
        for site in town.by_number.get(number, ())
        if compare.street(station, site) > 0
    ]


def _not_elsewhere(station: StationProfile, site: Site) -> bool:
    return compare.area(station, site) > -2 or is_compatible(station, site)


def _sites_named(words: Iterable[str], town: TownIndex) -> Iterable[Site]:
    sites: list[Site] = []
    for word in words:
        holders = town.by_name.get(word, ())
        if len(holders) <= MAX_NAMESAKES:
            sites += holders
    return dict.fromkeys(sites)


def _namesakes(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    words = [word for name in station.names for word in (name.key, *name.rare_words)]
    return [site for site in _sites_named(words, town) if compare.name(station, site)]


def _name_and_street(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    sites = _namesakes(station, town)
    return [site for site in sites if compare.street(station, site) > 0]


def _has_own_name(station: StationProfile, site: Site) -> bool:
    return any(
        ours.key == theirs.key and theirs.is_distinctive
        for ours in station.own_names
        for theirs in site.names
    )


def _same_stretch(station: StationProfile, site: Site) -> bool:
    """A chain may have two stations on one avenue, so its name needs the stretch to fit too."""
    position = compare.position(station, site)
    if position > 0 or _has_own_name(station, site):
        return True
    if position < 0 or compare.brand(station, site) < 0:
        return False
    if compare.same_neighbourhood(station, site) or compare.near_number(station, site):
        return True
    return not site.address.is_highway and compare.area(station, site) >= 0


def _is_outside_its_names_district(station: StationProfile, site: Site) -> bool:
    """A name taken from the station's district is only as good as the site's being there."""
    return compare.district(station, site) < 0 and compare.named_for_district(station, site)


def _distinctive_name(station: StationProfile, site: Site) -> bool:
    """Another brand is no objection: stations change distributor more often than name."""
    if not _has_own_name(station, site) or _is_outside_its_names_district(station, site):
        return False
    position = compare.position(station, site)
    if compare.street(station, site) < 0:  # a corner plot has two streets
        return position > 0 or compare.same_neighbourhood(station, site)
    return position >= 0 and compare.area(station, site) > -2


def _same_number(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    return [
        site
        for address in station.addresses
        if (sites := town.by_number.get(address.number)) and len(sites) <= MAX_NAMESAKES
        for site in sites
    ]


def _same_corner(station: StationProfile, site: Site) -> bool:
    """A corner plot or a renamed street keeps its number. Alone, a number is a coincidence."""
    if compare.name(station, site) == compare.SAME_NAME:
        return True
    return _in_small_district(station, site) and compare.brand(station, site) >= 0


def _in_small_district(station: StationProfile, site: Site) -> bool:
    return compare.district(station, site) > 0 and site.district not in _WIDE_DISTRICTS


def _kilometre(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    return [
        site
        for address in station.addresses
        if address.km is not None
        for km in range(int(address.km) - 1, int(address.km) + 2)
        for site in town.by_km.get(km, ())
        if compare.street(station, site) >= 0 and compare.brand(station, site) >= 0
    ]


def _same_kilometre(station: StationProfile, site: Site) -> bool:
    signs = compare.street(station, site) + compare.brand(station, site)
    return compare.position(station, site) > 0 and signs + compare.name(station, site) >= 2


def _same_street(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    return [
        site
        for address in station.addresses
        for street in (address.loose_street, address.road)
        if (sites := town.by_street.get(street)) and len(sites) <= MAX_NAMESAKES
        for site in sites
        if compare.position(station, site) >= 0 and compare.brand(station, site) >= 0
    ]


def _fits_on_street(station: StationProfile, site: Site) -> bool:
    """A street is long and a highway longer: brand and neighbourhood must narrow it down."""
    if station.brand == UNBRANDED and site.brand in KNOWN_BRANDS:
        return False
    nearby, same_brand = compare.same_neighbourhood(station, site), compare.brand(station, site) > 0
    if nearby and compare.same_frontage(station, site):
        return True
    other_name = bool(site.names) and not compare.name(station, site)
    if site.address.is_highway or other_name:
        return nearby and same_brand
    return nearby or (same_brand and compare.area(station, site) >= 0)


def _with_whole_name(keys: Collection[str], town: TownIndex) -> Sequence[Site]:
    return [site for site in _sites_named(keys, town) if any(n.key in keys for n in site.names)]


def _whole_name(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    """Failing the very name, one that differs by a letter. Part of the name is no rival."""
    if station.brand not in KNOWN_BRANDS:
        return ()
    keys = [name.key for name in station.names]
    if sites := _with_whole_name(keys, town):
        return sites
    return _with_whole_name([near for key in keys for near in town.names_near(key)], town)


def _is_far_from_anchor(station: StationProfile, site: Site) -> bool:
    return station.anchor is not None and is_far_outside(station.anchor, site.point)


def _nothing_against(station: StationProfile, site: Site) -> bool:
    """On the station's own street, another district and CEP may be the mapper's guess."""
    street = compare.street(station, site)
    if street < 0 or compare.position(station, site) < 0 or compare.brand(station, site) < 0:
        return False
    if _is_far_from_anchor(station, site) or _is_outside_its_names_district(station, site):
        return False
    return compare.area(station, site) > -2 or (street > 0 and not site.address.is_highway)


def _same_brand(station: StationProfile, site: Site) -> bool:
    return compare.brand(station, site) > 0 and _nothing_against(station, site)


def _in_district(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    """Sites that state the district or are named for it, with the station's name or street.

    Unlike the `street` rule, this one takes a sign that is not the company's name.
    """
    named = _with_whole_name([name.key for name in station.names], town)
    on_street = [
        site
        for address in station.addresses
        for site in town.by_street.get(address.loose_street, ())
        if not site.address.is_highway
    ]
    return [
        site
        for site in (*named, *on_street)
        if _in_small_district(station, site)
        or (not site.district and compare.named_for_district(station, site))
    ]


def _fits_in_district(station: StationProfile, site: Site) -> bool:
    """Another brand is an old one only where street and name agree too."""
    is_on_street = compare.street(station, site) > 0
    if _is_far_from_anchor(station, site) or (is_on_street and compare.position(station, site) < 0):
        return False
    return compare.brand(station, site) >= 0 or (is_on_street and compare.name(station, site) > 0)


def _lone_name(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    keys = [name.key for name in station.names if name.key in station.lone_words]
    return _with_whole_name(keys, town) or [
        site for site in _sites_named(station.lone_words, town) if compare.name(station, site)
    ]


def _alone_in_window(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    """Sites that other stations won count too: being the one left over proves nothing."""
    anchor = station.anchor
    if anchor is None or anchor.method in ("postal_code", "district"):
        return ()
    if spread_m(anchor) > MAX_WINDOW_M:
        return ()
    # The census stands at the gate, and a mapper draws the canopy.
    sites = town.by_position.within(centre(anchor), spread_m(anchor) + SAME_PLACE_M)
    return sites if len(sites) == 1 else ()


def _says_nothing_else(station: StationProfile, site: Site) -> bool:
    """A site with a name or a street has been judged by them, and another brand speaks against."""
    return not (site.names or site.address.street) and compare.brand(station, site) >= 0


def _on_street(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    return town.on_street_of.get(station, ())


def _street_mates(station: StationProfile, site: Site, town: TownIndex) -> list[StationProfile]:
    """The other stations of its street. Matched ones count: being left over proves nothing."""
    street = station.registry_address.loose_street
    return [
        other
        for other in town.passing[site]
        if other is not station
        if other.course_wkb == station.course_wkb or other.registry_address.loose_street == street
    ]


def _alone_on_street(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    sites = _on_street(station, town)
    return sites if len(sites) == 1 and not _street_mates(station, sites[0], town) else ()


def _has_its_sign(station: StationProfile, site: Site) -> bool:
    return compare.name(station, site) > 0 or compare.brand(station, site) > 0


def _signs_on_street(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    return [site for site in _on_street(station, town) if _has_its_sign(station, site)]


def _signs_of_its_street(station: StationProfile, town: TownIndex) -> Sequence[Site]:
    """A neighbour's brand on the map may be one that this station has since dropped."""
    return [
        site
        for site in _on_street(station, town)
        if any(_has_its_sign(each, site) for each in (station, *_street_mates(station, site, town)))
    ]


def _fits_the_stretch(station: StationProfile, site: Site) -> bool:
    """A course takes in every street of the name, and the number or the district says which."""
    is_misnumbered = compare.street(station, site) > 0 and compare.position(station, site) < 0
    return not (is_misnumbered or _is_far_from_anchor(station, site))


def further_rules(family: str) -> tuple[Rule, ...]:
    return (
        Rule(f"{family}_address_only", _address_only, _not_elsewhere),
        Rule(f"{family}_spelling", _spelling, _not_elsewhere),
        Rule(f"{family}_name_street", _name_and_street, _same_stretch),
        Rule(f"{family}_name", _namesakes, _distinctive_name),
        Rule(f"{family}_corner", _same_number, _same_corner),
        Rule(f"{family}_kilometre", _kilometre, _same_kilometre),
        Rule(f"{family}_street", _same_street, _fits_on_street),
        Rule(f"{family}_name_brand", _whole_name, _same_brand),
        Rule(f"{family}_district", _in_district, _fits_in_district),
        Rule(f"{family}_lone_name", _lone_name, _nothing_against),
    )


OSM_RULES = (
    Rule("osm_address", _osm_address, is_base=True),
    *further_rules("osm"),
    Rule("osm_window", _alone_in_window, _says_nothing_else),
    Rule("osm_on_street", _alone_on_street, _fits_the_stretch, contests=_on_street),
    Rule("osm_on_street_sign", _signs_on_street, _fits_the_stretch, contests=_signs_of_its_street),
)
CNEFE_RULES = (
    Rule("cnefe_address", _cnefe_address, _is_the_stations_door, is_base=True),
    *further_rules("cnefe"),
)
