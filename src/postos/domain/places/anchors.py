"""Census anchors: about where the census puts an address for which it has no row."""

from typing import NamedTuple, Self

from postos.domain.addresses.address import Address, join_address, postal_code
from postos.domain.addresses.street import district_key
from postos.domain.identity.names import loose_street_key
from postos.domain.places.evidence import ReceitaEstablishment
from postos.domain.places.location import Listing

# JARDIM AURORA and VILA AURORA are mostly one place, and the sources write either.
_KINDS_OF_DISTRICT = frozenset(
    "BAIRRO CONJUNTO DISTRITO HABITACIONAL JARDIM LOTEAMENTO PARQUE RESIDENCIAL SETOR VILA "
    "DA DAS DE DO DOS".split()
)
_NUMBERS_PER_BLOCK = 100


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


def sought_addresses(listing: Listing, company: ReceitaEstablishment | None) -> list[SoughtAddress]:
    """Each reading of a station's address, the registry's first, then its CEP and its district."""
    town, address = listing.municipality_ibge, listing.address
    district, cep = loose_district_key(listing.district), postal_code(listing.postal_code)
    readings = [_reading(town, address, district, cep)]
    if address.weak_number:
        street = loose_street_key(address.weak_street_key)
        readings.append(readings[0]._replace(street=street, number=address.weak_number))
    if company and company.uf == listing.uf:
        other = join_address(company.street, company.number)
        readings.append(_reading(town, other, district, cep))
    sought = [reading for reading in dict.fromkeys(readings) if reading.street or reading.road]
    sought += [SoughtAddress(town, postal_code=cep)] if cep else []
    return sought + ([SoughtAddress(town, district=district)] if district else [])


def _reading(town: str, address: Address, district: str, cep: str) -> SoughtAddress:
    street = loose_street_key(address.street_key)
    return SoughtAddress(
        town, street, address.street_kind, address.road, address.number, district, cep
    )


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
