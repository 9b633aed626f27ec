"""Which census addresses matter to stations, in either edition of IBGE's CNEFE."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from postos.domain.addresses.address import parse_address, parse_number, postal_code
from postos.domain.addresses.street import parse_street
from postos.domain.identity.names import is_fuel_name, loose_street_key
from postos.domain.places.anchors import sought_addresses
from postos.domain.places.evidence import CensusAnchor, CnefePoint, ReceitaEstablishment
from postos.domain.places.geo import in_brazil
from postos.domain.places.location import Listing
from postos.sources.declaration import (
    Reading,
    TermsByScope,
    join_notes,
    refuse_over,
    skipped_note,
    tidy,
)

OTHER_ESTABLISHMENT = 6
ADDRESS_LEVELS = (1, 2, 3)
"""Levels 4 to 6 are the centroids of a block face, a locality or a sector."""
MAX_POINTS = 5_000_000

_KM_MODIFIER = re.compile(r"KM\b[\s.]*(\d{1,4}(?:[.,]\d{1,3})?)?", re.IGNORECASE)
_KM_IN_STREET = re.compile(r"\bKM", re.IGNORECASE)
_NO_NUMBER = ("SN", "S/N")
_TERM_SEPARATOR = "|"

Wanted = Iterable[tuple[str, str] | str]
"""A pair of a municipality code and an address line, which may be empty, asks for rows; the key
of a SoughtAddress asks for an anchor."""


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
    """Each station's municipality and numbered addresses, and those that it wants anchors for."""
    companies = {entry.cnpj: entry for entry in receita}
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
        own = [code + _TERM_SEPARATOR + line for line in lines]
        own += [sought.key for sought in sought_addresses(listing, companies.get(listing.cnpj))]
        terms.setdefault(code, []).append(tuple(own))
    return terms


def addresses_of(terms: Sequence[str]) -> Wanted:
    return (t.partition(_TERM_SEPARATOR)[::2] if _TERM_SEPARATOR in t else t for t in terms)


class CnefeFilter:
    """Keeps, in the stations' municipalities, fuel stations and whatever is at their addresses."""

    def __init__(self, wanted: Wanted, file_name: str) -> None:
        self._file_name = file_name
        self._lines: dict[str, list[str]] = defaultdict(list)
        self.sought_keys: list[str] = []
        for item in wanted:
            if isinstance(item, str):
                self.sought_keys.append(item)
            else:
                municipality, line = item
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
                if address.weak_number and address.weak_street_key:
                    streets[address.weak_number].add(address.weak_street_key)
        return self._streets[municipality]

    def street_names(self, municipality: str) -> set[str]:
        """The loose keys and road codes of all those streets."""
        keys = set().union(*self.streets_by_number(municipality).values())
        return {*map(loose_street_key, keys), *(key for key in keys if "-" in key)}

    def offer(self, row: CnefeRow) -> None:
        if not self.has_stations(row.municipality_ibge):
            return
        street, number, km = read_place(row.street, row.number, row.modifier)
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

    def reading(
        self,
        rows: int,
        municipalities: set[str],
        note: str = "",
        anchors: Sequence[CensusAnchor] = (),
    ) -> Reading[CnefePoint]:
        matching = len(self._points) + self._unreadable
        fault = "match a station but have no point in Brazil"
        unplaced = skipped_note(self._unreadable, matching, fault, self._file_name)
        garbled = sum("\ufffd" in point.name + point.street for point in self._points)
        lost_letters = f"{garbled:,} addresses lost a letter that is not UTF-8" if garbled else ""
        note = join_notes(note, unplaced, lost_letters)
        return Reading(self._points, rows, sorted(municipalities), note, list(anchors))

    def _is_station_address(self, municipality: str, street: str, number: str) -> bool:
        keys = self.streets_by_number(municipality).get(number)
        if not keys:
            return False
        parsed = parse_street(street)
        return parsed.key in keys or parsed.road in keys


def read_place(street: str, number: str, modifier: str) -> tuple[str, str, float | None]:
    """Street, house number and kilometre. The modifier says which of them the number is."""
    street, km = " ".join(street.split()), None
    if _KM_IN_STREET.search(street):
        address = parse_address(f"{street}, S/N")
        street, km = address.street, address.km
    modifier = modifier.strip()
    if not modifier:
        return street, parse_number(number)[0], km
    if found := _KM_MODIFIER.match(modifier):
        stated = found[1] or parse_number(number)[0].partition("-")[0]
        return street, "", float(stated.replace(",", ".")) if stated else km
    if modifier.upper() in _NO_NUMBER:
        return street, "", km
    return street, parse_number(f"{number} {modifier}")[0], km


def read_degrees(written: str | float) -> float:
    """NaN, which lies nowhere, if it is no number."""
    try:
        return round(float(str(written).replace(",", ".")), 7)
    except ValueError:
        return math.nan


def _position(row: CnefeRow) -> tuple[float, float] | None:
    latitude, longitude = read_degrees(row.latitude), read_degrees(row.longitude)
    return (latitude, longitude) if in_brazil(latitude, longitude) else None
