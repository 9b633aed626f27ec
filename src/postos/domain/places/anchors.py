"""Census anchors: about where the census puts an address for which it has no row."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

from postos.domain.addresses.address import Address, cross_street, join_address, postal_code
from postos.domain.addresses.street import Street, district_key, parse_street, split_blocks
from postos.domain.identity.names import is_abridged_street, loose_street_key, nearly_same_street
from postos.domain.places.evidence import ReceitaEstablishment
from postos.domain.places.location import Listing

# JARDIM AURORA and VILA AURORA are mostly one place, and the sources write either.
_KINDS_OF_DISTRICT = frozenset(
    "BAIRRO CONJUNTO DISTRITO HABITACIONAL JARDIM LOTEAMENTO PARQUE RESIDENCIAL SETOR VILA "
    "DA DAS DE DO DOS".split()
)
_NUMBERS_PER_BLOCK = 100
_MAX_BLOCKS = 3
DECIMALS = 4
"""About 11 m: finer than any spread, and too coarse to tell one house from the next."""
BLOCK = "QUADRA"
"""The kind of street under which a block, such as QNN 28, is sought."""


class SoughtAddress(NamedTuple):
    """What the census is asked to place: an address, or only a district or a CEP.

    The parts are keys, so that a new spelling finds the same anchor. An absent part is empty.
    """

    municipality_ibge: str
    street: str = ""
    street_kind: str = ""
    road: str = ""
    number: str = ""
    district: str = ""
    postal_code: str = ""

    @property
    def key(self) -> str:
        return "/".join(self)

    @classmethod
    def from_key(cls, key: str) -> Self:
        return cls(*key.split("/"))

    @staticmethod
    def town_of(key: str) -> str:
        return key.partition("/")[0]


class Readings(NamedTuple):
    """All that the census is asked for one station. In each list the first found counts."""

    streets: list[SoughtAddress]
    """The registry's reading first."""
    blocks: list[SoughtAddress]
    cross_streets: list[SoughtAddress]
    areas: list[SoughtAddress]
    """Its CEP and its district."""


def readings(listing: Listing, company: ReceitaEstablishment | None) -> Readings:
    town, address = listing.municipality_ibge, listing.address
    district, cep = loose_district_key(listing.district), postal_code(listing.postal_code)

    def sought(street: Street, number: str = "") -> SoughtAddress:
        key = loose_street_key(street.key)
        return SoughtAddress(town, key, street.kind, street.road, number, district, cep)

    written = _street(address)
    streets = [sought(written, address.number)]
    if address.weak_number:
        streets.append(sought(written._replace(key=address.weak_street_key), address.weak_number))
    # The parser has taken a plain QUADRA out of the street, and joined QI, 5 into one.
    line, name, complement = map(
        split_blocks, (address.published, address.street, listing.complement)
    )
    bare = parse_street((line if line.blocks else name).street)
    blocks = _telling_blocks([*(line.blocks or name.blocks), *complement.blocks], bare)
    if bare.key and bare.key != written.key:
        streets.insert(0, sought(bare._replace(road=address.road), address.number))
    if company and company.uf == listing.uf:
        other = join_address(company.street, company.number)
        streets.append(sought(_street(other), other.number))
    corner = parse_street(cross_street(address.published, listing.complement))
    areas = [SoughtAddress(town, postal_code=cep)] if cep else []
    return Readings(
        streets=[each for each in dict.fromkeys(streets) if each.street or each.road],
        blocks=[sought(Street(BLOCK, block, "")) for block in blocks],
        cross_streets=[sought(corner)] if corner.key else [],
        areas=areas + ([SoughtAddress(town, district=district)] if district else []),
    )


def sought_addresses(listing: Listing, company: ReceitaEstablishment | None) -> list[SoughtAddress]:
    return [sought for kind in readings(listing, company) for sought in kind]


def _street(address: Address) -> Street:
    return Street(address.street_kind, address.street_key, address.road)


def _telling_blocks(blocks: Sequence[str], street: Street) -> list[str]:
    """SHIS QI 13 is not any QI 13. Every subdivision has a QUADRA 5, so that is a last resort."""
    whole = [block for block in blocks if not any(b.endswith(f" {block}") for b in blocks)]
    named = [block for block in whole if not block.startswith(("QUADRA", "TRECHO"))]
    return list(dict.fromkeys(named if named or street.kind else whole))[:_MAX_BLOCKS]


class CensusStreet(NamedTuple):
    """The keys by which a street of the census can be sought."""

    kind: str
    name: str
    """Without any block."""
    whole_name: str
    road: str
    blocks: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        street, blocks = split_blocks(text)
        whole, bare = parse_street(text), parse_street(street)
        name, whole_name = loose_street_key(bare.key), loose_street_key(whole.key)
        return cls(bare.kind, name, whole_name, whole.road, tuple(map(loose_street_key, blocks)))

    def is_named(self, address: SoughtAddress) -> bool:
        has_name = address.street != "" and address.street in (self.name, self.whole_name)
        return has_name or "" != address.road == self.road


def streets_meant(address: SoughtAddress, known: Collection[CensusStreet]) -> set[CensusStreet]:
    """Those of the very name and those like it, since one avenue often has several spellings.

    Where none has the very name, only one name may be nearest to it.
    """
    if address.street_kind == BLOCK:
        return {street for street in known if address.street in street.blocks}
    same = {street for street in known if street.is_named(address)}
    # What is written without a type is mostly a farm or a plot, and may resemble anything.
    if not (address.street and address.street_kind):
        return same
    alike = {street for street in known if is_like_street(address.street, street.name)}
    nearest = {s for s in alike if nearly_same_street(address.street, s.name)} or alike
    names = {street.name.rstrip(" 0123456789") for street in nearest}  # stretches are numbered
    return same | alike if same or len(names) == 1 else set()


def is_like_street(one: str, other: str) -> bool:
    return nearly_same_street(one, other) or is_abridged_street(one, other)


def loose_district_key(text: str) -> str:
    words = district_key(text).split()
    return loose_street_key(" ".join([w for w in words if w not in _KINDS_OF_DISTRICT] or words))


def house_number(number: str) -> int:
    """As a quantity, 0 if there is none. The 70th metre of block 7, written 7-70, gives 770."""
    block, hyphen, metres = number.partition("-")
    if hyphen and int(metres) < _NUMBERS_PER_BLOCK:
        return int(block) * _NUMBERS_PER_BLOCK + int(metres)
    return int(block or 0)


def is_town_wide(cep: str) -> bool:
    """Such a CEP may cover a whole town, and registries keep it long after streets get theirs."""
    return cep.endswith("000")
