"""Brazil's states and municipalities, by IBGE code and by name. No name is matched loosely."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from importlib import resources

import msgspec

from postos.domain.errors import InputError
from postos.domain.text import compact, fold

UF_CODES = {
    "RO": "11", "AC": "12", "AM": "13", "RR": "14", "PA": "15", "AP": "16", "TO": "17",
    "MA": "21", "PI": "22", "CE": "23", "RN": "24", "PB": "25", "PE": "26", "AL": "27",
    "SE": "28", "BA": "29", "MG": "31", "ES": "32", "RJ": "33", "SP": "35", "PR": "41",
    "SC": "42", "RS": "43", "MS": "50", "MT": "51", "GO": "52", "DF": "53",
}  # fmt: skip
UF_NAMES = {
    "RO": "Rondônia", "AC": "Acre", "AM": "Amazonas", "RR": "Roraima", "PA": "Pará", "AP": "Amapá",
    "TO": "Tocantins", "MA": "Maranhão", "PI": "Piauí", "CE": "Ceará", "RN": "Rio Grande do Norte",
    "PB": "Paraíba", "PE": "Pernambuco", "AL": "Alagoas", "SE": "Sergipe", "BA": "Bahia",
    "MG": "Minas Gerais", "ES": "Espírito Santo", "RJ": "Rio de Janeiro", "SP": "São Paulo",
    "PR": "Paraná", "SC": "Santa Catarina", "RS": "Rio Grande do Sul", "MS": "Mato Grosso do Sul",
    "MT": "Mato Grosso", "GO": "Goiás", "DF": "Distrito Federal",
}  # fmt: skip
_CITY_AND_UF = re.compile(rf"(.+)[\s/,(\-\u2013]({'|'.join(UF_CODES)})\)?", re.IGNORECASE)
_REFERENCE = "ibge-localidades"
_CONNECTIVE = re.compile(r"\bD(?:E|[AO]S?)\b")


class Municipality(msgspec.Struct, frozen=True):
    uf: str
    ibge: str
    aliases: tuple[str, ...]
    """The official name first, then former names and spellings."""


class _TableFile(msgspec.Struct):
    entries: list[Municipality]


class _AliasFile(msgspec.Struct):
    version: int
    aliases: dict[str, list[str]]


class MunicipalityTable:
    """A table file, which is also the alias file of the batch contract."""

    def __init__(self, content: bytes, reference: str) -> None:
        self.reference = reference
        self.sha256 = hashlib.sha256(content).hexdigest()
        try:
            entries = msgspec.json.decode(content.decode("utf-8-sig"), type=_TableFile).entries
        except (ValueError, RecursionError) as error:
            raise InputError(f"{reference} is not a municipality table: {error}") from error
        self.by_code = {entry.ibge: entry for entry in entries if entry.aliases}
        self._codes: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._entries = entries
        for entry in entries:
            for alias in entry.aliases:
                self._codes[entry.uf.upper(), compact(alias)].add(entry.ibge)

    def codes(self, name: str, uf: str) -> set[str]:
        """The codes that claim a name in a UF: none, one, or several if it is ambiguous."""
        exact = self._codes.get((uf, compact(name)))
        return exact or self._codes_by_any_connective.get((uf, _any_connective(name)), set())

    def codes_as_typed(self, city: str, ufs: Iterable[str]) -> set[str]:
        """Of a name in any of these UFs, or of IBGE's code with or without its check digit."""
        name = compact(city)
        if name.isdigit():
            return {name, *(f"{name}{digit}" for digit in range(10))} & self.by_code.keys()
        return {code for uf in ufs for code in self.codes(city, uf)}

    @cached_property
    def _codes_by_any_connective(self) -> dict[tuple[str, str], set[str]]:
        codes = defaultdict(set)
        for entry in self._entries:
            for alias in entry.aliases:
                codes[entry.uf.upper(), _any_connective(alias)].add(entry.ibge)
        return codes

    def name(self, ibge: str) -> str | None:
        entry = self.by_code.get(ibge)
        return entry.aliases[0] if entry else None


def _any_connective(name: str) -> str:
    """D', DE, DO, DA, DOS and DAS as one word: registries, and laws too, swap them."""
    return compact(_CONNECTIVE.sub("D", fold(name)))


def split_city_and_uf(text: str) -> tuple[str, str] | None:
    """Of `Niterói/RJ`, `Niterói - RJ`, `Niterói (RJ)` and the like."""
    found = _CITY_AND_UF.fullmatch(text)
    return (found[1].rstrip(" /,(-\u2013"), found[2].upper()) if found else None


def parse_uf(text: str) -> str:
    uf = text.strip().upper()
    if uf not in UF_CODES:
        raise InputError(f"{text[:40]!r} is not a UF", "use its two letters, such as SP")
    return uf


def table_file(official: Iterable[Municipality]) -> bytes:
    """IBGE's municipalities with the bundled former names, one entry a line."""
    former = msgspec.json.decode(_bundled("aliases.json"), type=_AliasFile)
    entries = (
        (town, dict.fromkeys((*town.aliases, *former.aliases.get(town.ibge, ()))))
        for town in sorted(official, key=lambda town: town.ibge)
    )
    lines = b",\n".join(
        msgspec.json.encode(Municipality(town.uf, town.ibge, tuple(names)))
        for town, names in entries
    )
    return b'{"aliases_version":%d,"entries":[\n%s\n]}\n' % (former.version, lines)


@cache
def bundled_table() -> MunicipalityTable:
    return MunicipalityTable(_bundled("municipalities.json"), _REFERENCE)


def _bundled(name: str) -> bytes:
    return (resources.files("postos.domain") / "data" / name).read_bytes()


@lru_cache(maxsize=2)  # a build asks for its table at several steps
def refreshed_table(*replies: bytes) -> MunicipalityTable:
    """The bundled table with these table files laid over it in turn. No name is forgotten."""
    if not replies:
        return bundled_table()
    merged = dict(bundled_table().by_code)
    for reply in replies:
        for town in msgspec.json.decode(reply, type=_TableFile).entries:
            known = merged.get(town.ibge, town).aliases
            merged[town.ibge] = Municipality(town.uf, town.ibge, town.aliases + known)
    return MunicipalityTable(table_file(merged.values()), _REFERENCE)


@cache
def bundled_sha256() -> str:
    """Without parsing the table, which a verdict does not need."""
    return hashlib.sha256(_bundled("municipalities.json")).hexdigest()
