"""Stations and the sources' sites, each described in the same comparable terms."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from postos.domain.addresses.address import Address, join_address, parse_address, postal_code
from postos.domain.addresses.street import HIGHWAY_KINDS, district_key, parse_street
from postos.domain.identity.brands import KNOWN_BRANDS, UNBRANDED, brand_in_name, brand_key
from postos.domain.identity.names import Name, loose_street_key, parse_name
from postos.domain.places.evidence import (
    CensusAnchor,
    CnefePoint,
    OsmSite,
    Place,
    ReceitaEstablishment,
)
from postos.domain.places.location import IBGE_LICENSE, OSM_LICENSE, Listing
from postos.locate.geometry import Point

_HEAD_OFFICE = "0001"
_HOLDS_A_NUMBER = re.compile(r"[,º°].*\d|\d\d")
"""In a street's tag. One bare digit, as in Avenida Marginal 2, belongs to the name."""
_BLOCK_AND_DOOR = re.compile(r"\d\d?-\d\d?")


class AddressKey(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """One reading of an address, reduced to the parts that are compared."""

    street: str
    loose_street: str
    road: str
    number: str
    km: float | None
    is_highway: bool
    kind: str = ""
    other_numbers: tuple[str, ...] = ()
    block: str = ""
    lot: str = ""

    @property
    def numbers(self) -> tuple[str, ...]:
        return (self.number, *self.other_numbers) if self.number else ()

    @property
    def streets(self) -> tuple[str, ...]:
        """A highway goes by its name and by its code."""
        return _distinct(self.street, self.road)


class StationProfile(msgspec.Struct, gc=False, eq=False, array_like=True):
    """All that a rule may know of a station. ANP's point is left out, to measure the rules."""

    cnpj: str
    registry_address: AddressKey
    receita_address: AddressKey | None
    """Receita's address for the same CNPJ, when it adds to the registry's."""
    addresses: tuple[AddressKey, ...]
    """Every reading, the weak one too."""
    districts: tuple[str, ...]
    postal_codes: tuple[str, ...]
    brand: str
    names: tuple[Name, ...]
    own_names: tuple[Name, ...] = ()
    """Distinctive, and repeated by no chain and no neighbour."""
    lone_words: tuple[str, ...] = ()
    """Whole name keys and rare words that no other station, street or district of the town has."""
    anchor: CensusAnchor | None = None
    """About where the census puts its address."""

    @property
    def course_wkb(self) -> bytes:
        return self.anchor.course_wkb if self.anchor else b""


class Site(msgspec.Struct, gc=False, eq=False, array_like=True):
    """A place that a source knows: a fuel station, or any business at a census address."""

    key: str
    family: str
    license: str
    point: Point
    label: str
    address: AddressKey
    district: str
    postal_code: str
    brand: str = ""
    names: tuple[Name, ...] = ()
    cnpj: str = ""
    is_fuel: bool = True
    has_town: bool = True
    """Whether the source names its town, or a boundary holds it."""


def in_chains(cnpjs: Collection[str]) -> set[str]:
    """The branches among them, and the head offices of those."""
    branches = Counter(cnpj[:8] for cnpj in cnpjs)
    return {cnpj for cnpj in cnpjs if cnpj[8:12] != _HEAD_OFFICE or branches[cnpj[:8]] > 1}


def profile_stations(
    listings: Sequence[Listing],
    receita: Mapping[str, ReceitaEstablishment],
    chains: Collection[str],
) -> dict[str, StationProfile]:
    """By CNPJ, the stations of one town, with what tells each from the others."""
    stations = {s.cnpj: station_profile(s, receita.get(s.cnpj)) for s in listings}
    town = stations.values()
    keys = Counter([name.key for station in town for name in station.names])
    words = Counter([w for s in town for w in {w for n in s.names for w in n.rare_words}])
    # Any station of a district or a street may be named for it, so such a word is nobody's.
    places = {p for s in town for p in (s.registry_address.loose_street, *s.districts)}
    place_words = set(" ".join(places).split())
    for listing in listings:
        station, is_chain = stations[listing.cnpj], listing.cnpj in chains
        chain = parse_name(listing.legal_name, listing.municipality) if is_chain else None
        unshared = [name for name in station.names if keys[name.key] == 1]
        station.own_names = tuple(
            name
            for name in unshared
            if name.is_distinctive and not (chain and chain.key == name.key)
        )
        lone = []
        for name in unshared:
            if telling := [word for word in name.rare_words if word not in place_words]:
                lone += [name.key, *(word for word in telling if words[word] == 1)]
        station.lone_words = tuple(dict.fromkeys(lone))
    return stations


def station_profile(listing: Listing, company: ReceitaEstablishment | None) -> StationProfile:
    address = listing.address
    registry_address = _key(address)
    if _BLOCK_AND_DOOR.fullmatch(address.number):
        # In the registry 28-30 is one door, as Bauru numbers them, far more often than a range.
        registry_address = replace(registry_address, other_numbers=())
    addresses = [registry_address, *_weak_readings(listing, registry_address)]
    district, cep = _district(listing.district), postal_code(listing.postal_code)
    other_district = other_cep = trade_name = ""
    receita_address = None
    if company and company.uf == listing.uf:
        trade_name = company.trade_name
        other_district, other_cep = _district(company.district), postal_code(company.postal_code)
        if receita_address := _receita_key(company, listing, registry_address):
            addresses.append(receita_address)
    return StationProfile(
        listing.cnpj,
        registry_address,
        receita_address,
        tuple(addresses),
        _distinct(district, other_district),
        _distinct(cep, other_cep),
        brand_key(listing.brand),
        _names((listing.legal_name, listing.trade_name, trade_name), listing.municipality),
    )


def _weak_readings(listing: Listing, key: AddressKey) -> Iterator[AddressKey]:
    """A street's name may have swallowed the house number, the district or the town."""
    address = listing.address
    if address.weak_number:
        yield _weak_key(address)
    if key.is_highway:  # a road is often named for the places that it joins
        return
    for place in (listing.district, listing.municipality):
        street = key.street.removesuffix(f" {parse_street(place).key}")
        if street != key.street:
            yield replace(key, street=street, loose_street=loose_street_key(street))


def _weak_key(address: Address) -> AddressKey:
    street, number = address.weak_street_key, address.weak_number
    return AddressKey(
        street, loose_street_key(street), "", number, None, False, address.street_kind
    )


def _receita_key(
    company: ReceitaEstablishment, listing: Listing, registry: AddressKey
) -> AddressKey | None:
    address = listing.address
    written = company.street, company.number, company.complement
    if written == (address.street, address.number or "S/N", listing.complement):
        return None
    key = _key(join_address(*written))
    return key if key.street and key != registry else None


def _district(text: str) -> str:
    """By sound, as streets are."""
    return loose_street_key(district_key(text))


def _distinct(one: str, other: str) -> tuple[str, ...]:
    if one and other and one != other:
        return one, other
    return (one or other,) if one or other else ()


def osm_site(row: OsmSite, town_name: str, has_town: bool) -> Site:
    operator_brand = brand_key(row.operator) if row.operator else ""
    brand = brand_key(row.brand)
    if not brand:
        brand = operator_brand if operator_brand in KNOWN_BRANDS else brand_in_name(row.name)
    operator = parse_name(row.operator, town_name) if row.operator else None
    names = row.name.split(" - ")
    if operator and not operator.is_network:
        names.append(row.operator)
    return Site(
        row.candidate_key,
        "osm",
        OSM_LICENSE,
        Point(row.latitude, row.longitude),
        _label(row.name or row.brand or row.operator, row.street, row.housenumber),
        osm_address(row),
        _district(row.district),
        postal_code(row.postal_code) if row.postal_code else "",
        "" if brand == UNBRANDED else brand,
        _names(names, town_name),
        row.cnpj,
        has_town=has_town,
    )


def osm_address(row: OsmSite) -> AddressKey:
    """Some mappers write the whole address in one tag."""
    if row.street and (row.housenumber or not _HOLDS_A_NUMBER.search(row.street)):
        key = _key(join_address(row.street, row.housenumber))
    elif whole := row.street or ("," in row.housenumber and row.housenumber):
        address = parse_address(whole)
        key = _weak_key(address) if address.weak_number and "," in whole else _key(address)
    else:
        key = _NOWHERE
    return key if row.km is None else replace(key, km=row.km, is_highway=True)


def cnefe_site(row: CnefePoint, town_name: str) -> Site:
    kind, street, road = parse_street(row.street)
    is_highway = bool(road) or kind in HIGHWAY_KINDS
    return Site(
        f"cnefe:{row.address_id}",
        "cnefe",
        IBGE_LICENSE,
        Point(row.latitude, row.longitude),
        _label(row.name, row.street, row.number),
        AddressKey(
            street,
            loose_street_key(street),
            road,
            row.number,
            row.km,
            is_highway,
            kind,
            block=row.block,
            lot=row.lot,
        ),
        _district(row.district),
        row.postal_code,
        brand_in_name(row.name) if row.is_fuel else "",
        _names([row.name], town_name) if row.is_fuel else (),
        is_fuel=row.is_fuel,
    )


def place_site(family: str, row: Place) -> Site:
    street, _, number = row.address.partition(",")
    return Site(
        f"{family}:{row.place_id}",
        family,
        row.license,
        Point(row.latitude, row.longitude),
        _label(row.name or row.brand, row.address, ""),
        _key(join_address(street, number.strip())) if street else _NOWHERE,
        "",
        "",
        brand_key(row.brand) or brand_in_name(row.name),
        _names(row.name.split(" - "), ""),
    )


_NOWHERE = AddressKey("", "", "", "", None, False)


def _key(address: Address) -> AddressKey:
    street, road = address.street_key, address.road
    return AddressKey(
        street,
        loose_street_key(street),
        road,
        address.number,
        address.km,
        address.is_highway,
        address.street_kind,
        address.other_numbers,
        address.block,
        address.lot,
    )


def _names(texts: Iterable[str], town_name: str) -> tuple[Name, ...]:
    names: dict[str, Name] = {}
    for text in texts:
        name = parse_name(text, town_name) if text else None
        # `Posto Atlântica` is a distributor's sign, not a name.
        if name and name.key not in KNOWN_BRANDS:
            names.setdefault(name.key, name)
    return tuple(names.values())


def _label(name: str, street: str, number: str) -> str:
    address = f"{street}, {number}" if street and number else street
    return f"{name}; {address}" if name and address else name or address
