"""Find the station that a row of someone's list names, by the rules that locate stations.

The row stands where a station does in locating, and the town's stations stand as its sites. Each
row is judged alone, since a list may name one station many times.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from postos.domain.addresses.address import Address
from postos.domain.identity.names import Name
from postos.domain.places.location import Listing
from postos.domain.text import compact, fold
from postos.locate.geometry import Point
from postos.locate.match import compare
from postos.locate.match.assignment import Assignment
from postos.locate.match.rules import Rule, further_rules
from postos.locate.match.town_index import TownIndex
from postos.locate.profile.records import (
    Site,
    StationProfile,
    in_chains,
    profile_stations,
    station_profile,
)

_LEGAL_FORM = re.compile(r"(?: (?:LTDA?|LIMITADA|EIRELI|ME|EPP|S A|SA))+$")
_NO_POINT = Point(math.nan, math.nan)


class Finding(NamedTuple):
    cnpjs: Sequence[str]
    """One for a match, several for equals, none for no match."""
    reason: str


class StationFinder:
    def __init__(self, listings: Sequence[Listing]) -> None:
        profiles = profile_stations(listings, {}, in_chains([s.cnpj for s in listings]))
        self._sites: dict[str, list[Site]] = defaultdict(list)
        self._own_names: set[tuple[str, str]] = set()
        """Each name that tells a station from the others, after its town's code."""
        for listing in listings:
            profile, town = profiles[listing.cnpj], listing.municipality_ibge
            self._sites[town].append(_site(listing, profile))
            self._own_names.update((town, name.key) for name in profile.own_names)
        self._indexes: dict[frozenset[str], TownIndex] = {}

    def find(self, name: str, address: Address, town_name: str, codes: Collection[str]) -> Finding:
        """`codes` are those of every town that the row may mean."""
        row, town = self._profile(name, address, town_name, codes), self._index(frozenset(codes))
        assignment = Assignment({})
        assignment.run(_RULES, {row: town})
        if match := assignment.matches.get(row.cnpj):
            return Finding([match.site.key], _REASONS[match.rule])
        if tie := assignment.ties.get(row.cnpj):
            return Finding(sorted(site.key for site in tie.sites), _REASONS[tie.rule])
        if others := _FURTHER["address_only"].find(row, town):
            return Finding((), f"the station at this address has another name ({others[0].key})")
        if _FURTHER["name"].find(row, town):
            return Finding((), "the name is not enough, and the address does not confirm it")
        return Finding((), f"no station in {town_name} has this name or address")

    def _profile(
        self, name: str, address: Address, town_name: str, codes: Collection[str]
    ) -> StationProfile:
        listing = Listing(
            cnpj="",
            legal_name=name,
            address=address,
            municipality=town_name,
            municipality_ibge="",
            uf="",
        )
        row = station_profile(listing, None)
        row.own_names = tuple(
            name for name in row.names if any((code, name.key) in self._own_names for code in codes)
        )
        row.names += _company_name(name) if _LEGAL_FORM.search(fold(name)) else ()
        return row

    def _index(self, codes: frozenset[str]) -> TownIndex:
        if codes not in self._indexes:
            sites = (site for code in sorted(codes) for site in self._sites[code])
            self._indexes[codes] = TownIndex(sites)
        return self._indexes[codes]


def _site(listing: Listing, profile: StationProfile) -> Site:
    # The second reading of RUA DO SOL 15, S/N is the one that a list's number column gives.
    address = profile.addresses[1 if listing.address.weak_number else 0]
    names = profile.names + _company_name(listing.legal_name)
    return Site(listing.cnpj, "anp", "", _NO_POINT, "", address, "", "", names=names)


def _company_name(legal_name: str) -> tuple[Name, ...]:
    """The whole name, generic words too: POSTO CENTRAL LTDA is not AUTO POSTO CENTRAL LTDA."""
    key = f"={compact(_LEGAL_FORM.sub('', fold(legal_name)))}"
    return (Name(key, rare_words=(), words=(), is_distinctive=False, is_network=False),)


def _company_keys(names: Iterable[Name]) -> set[str]:
    return {name.key for name in names if not name.words}


def _same_company(row: StationProfile, site: Site) -> bool:
    return not _company_keys(row.names).isdisjoint(_company_keys(site.names))


def _is_no_other_company(row: StationProfile, site: Site) -> bool:
    """A sign says little about the owner, but another company at the address is a successor.

    Part of a name is not enough: a chain often hands a station to a company named after itself.
    """
    return not _company_keys(row.names) or compare.name(row, site) == compare.SAME_NAME


def _company_at_address(row: StationProfile, town: TownIndex) -> Sequence[Site]:
    return [site for site in _FURTHER["address_only"].find(row, town) if _same_company(row, site)]


def _not_placed_elsewhere(row: StationProfile, town: TownIndex) -> Sequence[Site]:
    """The stations with the row's very name, unless street or number say it is another branch."""
    keys = _company_keys(row.names) or {name.key for name in row.names if name.is_distinctive}
    return [
        site
        for key in sorted(keys)
        for site in town.by_name.get(key, ())
        if compare.street(row, site) >= 0 and compare.position(row, site) >= 0
    ]


def _for_lists(rule: Rule) -> Rule:
    def convinces(row: StationProfile, site: Site) -> bool:
        return rule.convinces(row, site) and _is_no_other_company(row, site)

    return rule._replace(convinces=convinces)


_FURTHER = {rule.name.removeprefix("list_"): rule for rule in further_rules("list")}
_REASONS = {
    "list_company": "same name and address",
    "list_address_only": "same address",
    "list_spelling": "same number, street spelled otherwise",
    "list_name_street": "same name and street",
    "list_name": "same distinctive name",
    "list_corner": "same name and number, on another street",
    "list_kilometre": "same kilometre",
    "list_whole_name": "same name, and no address against it",
}
# The `street` rule is left out: it rests on brand and district, which a list does not give.
_RULES = (
    Rule("list_company", _company_at_address),
    *(_for_lists(rule) for rule in _FURTHER.values() if rule.name in _REASONS),
    Rule("list_whole_name", _not_placed_elsewhere),
)
