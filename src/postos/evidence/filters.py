"""What a scan looks for, and whether an earlier scan already looked for enough of it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from postos.domain.address import parse_number
from postos.domain.evidence import ReceitaEstablishment
from postos.domain.location import Listing
from postos.evidence.catalog import Catalog, Scan

_SEPARATOR = "|"


class Coverage(NamedTuple):
    """Of the stations that a scan concerns, how many it did not look for."""

    uncovered: int
    concerned: int

    @property
    def note(self) -> str:
        if not self.uncovered:
            return ""
        return (
            f"{self.uncovered:,} of {self.concerned:,} stations are not covered by this scan; "
            "run `postos extract` on the file to include them"
        )


class SearchTerms:
    """The search terms of every station, grouped by the scope in which they can be found."""

    def __init__(self, catalog: Catalog, terms: dict[str, list[tuple[str, ...]]]) -> None:
        self._catalog, self._terms = catalog, terms
        self._earlier: dict[str, set[str]] = {}

    @cached_property
    def name(self) -> str:
        """The object from which workers read the terms."""
        terms = {term for group in self._terms.values() for station in group for term in station}
        return self._catalog.put_object(sorted(terms))

    def coverage(self, scan: Scan) -> Coverage:
        scopes = scan.scopes if scan.family == "cnefe" else self._terms
        stations = [station for scope in scopes for station in self._terms.get(scope, ())]
        if scan.filter == self.name:
            return Coverage(0, len(stations))
        if scan.filter not in self._earlier:
            self._earlier[scan.filter] = self._catalog.get_object(scan.filter, set[str])
        covered = sum(map(self._earlier[scan.filter].issuperset, stations))
        return Coverage(len(stations) - covered, len(stations))


def receita_filter(catalog: Catalog, listings: Sequence[Listing]) -> SearchTerms:
    """Any partition may hold any CNPJ."""
    return SearchTerms(catalog, {"": [(listing.cnpj,) for listing in listings]})


def cnefe_filter(
    catalog: Catalog, listings: Sequence[Listing], receita: Sequence[ReceitaEstablishment]
) -> SearchTerms:
    """Each station's municipality and numbered addresses: the registry's and Receita's."""
    at_receita = {
        entry.cnpj: f"{entry.street}, {entry.number}"
        for entry in receita
        if parse_number(entry.number)[0]
    }
    terms: dict[str, list[tuple[str, ...]]] = {}
    for listing in listings:
        address, code = listing.address, listing.municipality_ibge
        at_registry = address.published if address.number or address.weak_number else ""
        lines = ("", at_registry, at_receita.get(listing.cnpj, ""))
        terms.setdefault(code, []).append(tuple(code + _SEPARATOR + line for line in lines))
    return SearchTerms(catalog, terms)


def cnefe_addresses(terms: Sequence[str]) -> list[tuple[str, str]]:
    return [term.partition(_SEPARATOR)[::2] for term in terms]
