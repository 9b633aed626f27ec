"""Which census addresses matter to stations, in either edition of IBGE's CNEFE."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from postos.domain.address import parse_address, parse_number, postal_code
from postos.domain.evidence import CnefePoint, ReceitaEstablishment
from postos.domain.fuel_words import is_fuel_name
from postos.domain.geo import in_brazil
from postos.domain.location import Listing
from postos.domain.street import parse_street
from postos.sources.declaration import TermsByScope
from postos.sources.reading import Reading, join_notes, refuse_over, skipped_note, tidy

OTHER_ESTABLISHMENT = 6
ADDRESS_LEVELS = (1, 2, 3)
"""Levels 4 to 6 are the centroids of a block face, a locality or a sector."""
MAX_POINTS = 5_000_000

_KM_MODIFIER = re.compile(r"KM\b[\s.]*(\d{1,4}(?:[.,]\d{1,3})?)?", re.IGNORECASE)
_KM_IN_STREET = re.compile(r"\bKM", re.IGNORECASE)
_NO_NUMBER = ("SN", "S/N")
_TERM_SEPARATOR = "|"


class CnefeRow(NamedTuple):
    """An establishment located at address level, with its values as published."""

    address_id: str
    municipality_ibge: str
    street: str
    number: str
    modifier: str
    latitude: str | float
    longitude: str | float
    level: str | int
    name: str
    district: str
    postal_code: str
    complement: str = ""


def search_terms(
    listings: Sequence[Listing], receita: Sequence[ReceitaEstablishment]
) -> TermsByScope:
    """Each station's municipality and numbered addresses: the registry's and Receita's."""
    at_receita = {
        entry.cnpj: f"{entry.street}, {entry.number}"
        for entry in receita
        if parse_number(entry.number)[0]
    }
    terms: TermsByScope = {}
    for listing in listings:
        address, code = listing.address, listing.municipality_ibge
        at_registry = address.published if address.number or address.weak_number else ""
        lines = ("", at_registry, at_receita.get(listing.cnpj, ""))
        terms.setdefault(code, []).append(tuple(code + _TERM_SEPARATOR + line for line in lines))
    return terms


def addresses_of(terms: Sequence[str]) -> list[tuple[str, str]]:
    return [term.partition(_TERM_SEPARATOR)[::2] for term in terms]


class CnefeFilter:
    """Keeps, in the stations' municipalities, fuel stations and whatever is at their addresses."""

    def __init__(self, addresses: Iterable[tuple[str, str]], file_name: str) -> None:
        """`addresses` are pairs of a municipality code and an address line, which may be empty."""
        self._file_name = file_name
        self._lines: dict[str, list[str]] = defaultdict(list)
        for municipality, line in addresses:
            self._lines[municipality].append(line)
        self._streets: dict[str, dict[str, set[str]]] = {}
        self._points: list[CnefePoint] = []
        self._unreadable = 0

    def has_stations(self, municipality: str) -> bool:
        return municipality in self._lines

    def streets_by_number(self, municipality: str) -> dict[str, set[str]]:
        """The street keys at which a station has each house number."""
        if municipality not in self._streets:
            streets = self._streets[municipality] = defaultdict(set)
            for address in map(parse_address, self._lines.get(municipality, ())):
                if address.number:
                    streets[address.number] |= {address.street_key, address.road} - {""}
                if address.weak_number:
                    streets[address.weak_number].add(address.weak_street_key)
        return self._streets[municipality]

    def offer(self, row: CnefeRow) -> None:
        if not self.has_stations(row.municipality_ibge):
            return
        street, number, km = _place(row)
        is_fuel = is_fuel_name(row.name)
        if not (is_fuel or self._is_station_address(row.municipality_ibge, street, number)):
            return
        point = _position(row)
        if point is None:
            self._unreadable += 1
            return
        plot = parse_address("", row.complement)
        self._points.append(
            CnefePoint(
                row.address_id,
                row.municipality_ibge,
                street,
                number,
                *point,
                level=int(row.level),
                name=tidy(row.name),
                is_fuel=is_fuel,
                km=km,
                district=tidy(row.district),
                postal_code=postal_code(row.postal_code),
                block=plot.block,
                lot=plot.lot,
            )
        )
        refuse_over(len(self._points), MAX_POINTS, "matching addresses", self._file_name)

    def reading(self, rows: int, municipalities: set[str], note: str = "") -> Reading[CnefePoint]:
        matching = len(self._points) + self._unreadable
        fault = "match a station but have no point in Brazil"
        unplaced = skipped_note(self._unreadable, matching, fault, self._file_name)
        return Reading(self._points, rows, sorted(municipalities), join_notes(note, unplaced))

    def _is_station_address(self, municipality: str, street: str, number: str) -> bool:
        keys = self.streets_by_number(municipality).get(number)
        if not keys:
            return False
        parsed = parse_street(street)
        return parsed.key in keys or parsed.road in keys


def _place(row: CnefeRow) -> tuple[str, str, float | None]:
    """Street, house number and kilometre. The modifier says which of them the number is."""
    street, km = " ".join(row.street.split()), None
    if _KM_IN_STREET.search(street):
        address = parse_address(f"{street}, S/N")
        street, km = address.street, address.km
    modifier = row.modifier.strip()
    if not modifier:
        return street, parse_number(row.number)[0], km
    if found := _KM_MODIFIER.match(modifier):
        number = parse_number(row.number)[0].partition("-")[0]
        stated = found[1] or number
        return street, "", float(stated.replace(",", ".")) if stated else km
    if modifier.upper() in _NO_NUMBER:
        return street, "", km
    return street, parse_number(f"{row.number} {modifier}")[0], km


def _position(row: CnefeRow) -> tuple[float, float] | None:
    try:
        latitude, longitude = (
            round(float(str(degrees).replace(",", ".")), 7)
            for degrees in (row.latitude, row.longitude)
        )
    except ValueError:
        return None
    return (latitude, longitude) if in_brazil(latitude, longitude) else None
