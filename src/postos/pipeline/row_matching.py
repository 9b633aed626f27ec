"""Which station each row of a user's table names: by its CNPJ, or by name, address and city."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Literal, NamedTuple

from postos.domain.address import join_address, parse_address
from postos.domain.cnpj import parse_cnpj
from postos.domain.errors import InputError
from postos.domain.location import Listing
from postos.domain.municipality import UF_CODES, UF_NAMES, MunicipalityTable
from postos.domain.station import Station
from postos.domain.text import compact
from postos.locate.lookup import StationFinder

_COMPANY_CHARACTERS = 8
_MAX_CELL_CHARACTERS = 300
"""No name or address is longer, and a cell of notes would be slow to compare."""
_NAMED_EQUALS = 5
_CITY_AND_UF = re.compile(r"(.+?) ?[/,( -] ?([A-Za-z]{2})\)?")
_UFS = {uf: uf for uf in UF_CODES} | {
    compact(text): uf for texts in (UF_CODES, UF_NAMES) for uf, text in texts.items()
}

Status = Literal[
    "matched", "not_in_directory", "invalid_cnpj", "missing_cnpj", "ambiguous", "no_match"
]


class RowMatch(NamedTuple):
    status: Status
    reason: str | None = None
    station: Station | None = None


class RowKey(NamedTuple):
    """What a row says of its station. A column that was not asked for is empty."""

    cnpj: str = ""
    name: str = ""
    address: str = ""
    number: str = ""
    city: str = ""
    uf: str = ""


class RowMatcher:
    def __init__(
        self, stations: Sequence[Station], towns: Callable[[], MunicipalityTable], by_address: bool
    ) -> None:
        self._stations = {station.cnpj: station for station in stations}
        self._companies = {station.cnpj[:_COMPANY_CHARACTERS] for station in stations}
        self._town_names = {station.municipality_ibge: station.municipality for station in stations}
        self._towns, self._by_address = cache(towns), by_address
        ufs = sorted({station.uf for station in stations})
        self._extent = ", ".join(ufs) if len(ufs) <= 5 else f"{len(ufs)} UFs"

    def match(self, rows: Iterable[RowKey]) -> Mapping[RowKey, RowMatch]:
        return {
            row: self._by_cnpj(row.cnpj)
            if row.cnpj or not self._by_address
            else self._by_place(row)
            for row in set(rows)
        }

    def _by_cnpj(self, text: str) -> RowMatch:
        if not text:
            return RowMatch("missing_cnpj", "the CNPJ cell is empty")
        try:
            cnpj = parse_cnpj(text)
        except InputError as error:
            return RowMatch("invalid_cnpj", str(error))
        if station := self._stations.get(cnpj):
            return RowMatch("matched", None, station)
        if cnpj[:_COMPANY_CHARACTERS] in self._companies:
            return RowMatch("not_in_directory", "only other branches of this company are listed")
        return RowMatch("not_in_directory", f"not in the directory, which holds {self._extent}")

    def _by_place(self, row: RowKey) -> RowMatch:
        if max(map(len, row)) > _MAX_CELL_CHARACTERS:
            return RowMatch("no_match", f"a cell has over {_MAX_CELL_CHARACTERS} characters")
        if not (row.name or row.address):
            return RowMatch("no_match", "the row has no name and no address")
        try:
            codes = self._town_codes(row.city, row.uf)
        except InputError as error:
            return RowMatch("no_match", str(error))
        address = (
            join_address(row.address, row.number) if row.number else parse_address(row.address)
        )
        cnpjs, reason = self._finder.find(row.name, address, self._town_names[min(codes)], codes)
        if len(cnpjs) > 1:
            named = ", ".join(cnpjs[:_NAMED_EQUALS])
            return RowMatch("ambiguous", f"{len(cnpjs)} stations fit ({reason}): {named}")
        if cnpjs:
            return RowMatch("matched", reason, self._stations[cnpjs[0]])
        return RowMatch("no_match", reason)

    def _town_codes(self, city: str, state: str) -> set[str]:
        """Without a UF, every town of that name that has stations."""
        if not city:
            raise InputError("the city cell is empty")
        if state and compact(state) not in _UFS:
            raise InputError(f"{state[:40]!r} is not a UF")
        ufs = [_UFS[compact(state)]] if state else list(UF_CODES)
        codes = self._codes_named(city, ufs)
        if not codes and (both := _CITY_AND_UF.fullmatch(city)) and both[2].upper() in ufs:
            codes = self._codes_named(both[1], [both[2].upper()])
        if not codes:
            raise InputError(f"no municipality in {ufs[0] if state else 'Brazil'} is {city[:60]!r}")
        if not (with_stations := codes & self._town_names.keys()):
            raise InputError(f"the directory, which holds {self._extent}, has no station there")
        return with_stations

    def _codes_named(self, city: str, ufs: Iterable[str]) -> set[str]:
        if city.isdigit():  # IBGE's code, with or without its check digit
            return {city, *(f"{city}{digit}" for digit in range(10))} & self._towns().by_code.keys()
        return {code for uf in ufs for code in self._towns().codes(city, uf)}

    @cached_property
    def _finder(self) -> StationFinder:
        return StationFinder(list(map(_listing, self._stations.values())))


def _listing(station: Station) -> Listing:
    return Listing(
        cnpj=station.cnpj,
        legal_name=station.legal_name,
        trade_name=station.trade_name or "",
        address=parse_address(station.address or "", station.complement or ""),
        municipality=station.municipality,
        municipality_ibge=station.municipality_ibge,
        uf=station.uf,
    )
