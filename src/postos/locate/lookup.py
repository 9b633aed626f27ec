"""Find the station that a row of someone's list names, by the rules that locate stations.

The row stands where a station does in locating, and the town's stations stand as its sites. Each
row is judged alone, since a list may name one station many times. A name is also read as a card
statement would print it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from rapidfuzz import fuzz, process

from postos.domain.addresses.address import Address
from postos.domain.identity.names import Name, company_key, parse_name
from postos.domain.identity.statement_names import (
    USUAL_WIDTHS,
    Fit,
    Printed,
    best_fit,
    readings,
    spelling,
)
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

_NO_POINT = Point(math.nan, math.nan)
_NOT_ENOUGH = "the name is not enough, and the address does not confirm it"
_ONLY_BRANCH = "; the only branch of its company that fits"
_NEAREST = 3
_LEAST_LIKENESS = 40
"""Out of 100. Below it two names share no more than a few letters."""


class Finding(NamedTuple):
    cnpjs: Sequence[str]
    """One for a match, several for equals, none for no match."""
    reason: str

    @property
    def is_match(self) -> bool:
        return len(self.cnpjs) == 1


class StationFinder:
    def __init__(self, listings: Sequence[Listing]) -> None:
        self._chains = in_chains([listing.cnpj for listing in listings])
        self._by_area: dict[str, list[Listing]] = defaultdict(list)
        for listing in listings:
            self._by_area[listing.municipality_ibge].append(listing)
            self._by_area[listing.uf].append(listing)
        self._town, self._holders = cache(self._town_of), cache(self._holders_in)

    def find(self, name: str, address: Address, town_name: str, codes: Collection[str]) -> Finding:
        """`codes` are those of every town that the row may mean."""
        town = self._town(frozenset(codes))
        row = town.profile(name, address, town_name)
        found = town.by_rules(row) if address.street or address.number else None
        if not (found and found.is_match):
            by_name = self._by_printed_name(name, row, town, town_name)
            tried = [each for each in (found, by_name) if each] or [self._by_sound(name, row, town)]
            found = max(
                tried, key=lambda each: (each.is_match, bool(each.cnpjs), bool(each.reason))
            )
        if found.cnpjs:
            return found
        reason = found.reason or f"no station in {town_name} has this name or address"
        nearest = town.nearest(name, address, town_name)
        return Finding((), f"{reason}; nearest: {nearest}" if nearest else reason)

    def _by_printed_name(
        self, name: str, row: StationProfile, town: "_Town", town_name: str
    ) -> Finding | None:
        for printed in readings(name, town_name):
            fits = town.fits(printed, row)
            if not (printed.letters and fits):
                continue
            best = min(fits, key=lambda found: (found.fit, found.is_trade_name))
            cnpjs = sorted(
                {found.listing.cnpj for found in fits if found.fit.rank == best.fit.rank}
            )
            if not best.fit.says_enough(printed):
                return Finding((), "too little of the name is left to tell stations apart")
            is_there = compare.same_address(row, town.sites[cnpjs[0]])
            if len(cnpjs) == 1 and not (is_there or self._vouches(best, printed)):
                return Finding((), _NOT_ENOUGH)
            is_a_branch = len(cnpjs) == 1 and cnpjs[0] in self._chains
            return Finding(cnpjs, _how_printed(best.fit) + _ONLY_BRANCH * is_a_branch)
        return None

    def _vouches(self, found: "_Fitting", printed: Printed) -> bool:
        """A sign is often a chain's or a common one. The less it fits, the rarer it must be."""
        fit, listing = found.fit, found.listing
        name = parse_name(found.name, listing.municipality)
        if fit.changed_words:
            return self._is_alone_in(listing.uf, name)
        if found.is_trade_name:
            return self._is_alone_in(listing.municipality_ibge, name)
        return not fit.lacks_legal_form or printed.may_be_cut or bool(name and name.is_distinctive)

    def _by_sound(self, text: str, row: StationProfile, town: "_Town") -> Finding:
        """For another spelling or order of the words. A cut name could seem whole here."""
        found = town.by_rules(row)
        if not found.is_match:
            return found
        listing = town.listings[found.cnpjs[0]]
        name = parse_name(text, listing.municipality)
        is_same = compare.name(row, town.sites[listing.cnpj]) == compare.SAME_NAME
        is_whole = len(text) not in USUAL_WIDTHS or _company_keys(row.names)
        if is_same and is_whole and self._is_alone_in(listing.uf, name):
            return found
        return Finding((), _NOT_ENOUGH)

    def _is_alone_in(self, area: str, name: Name | None) -> bool:
        return bool(name and name.is_distinctive and self._holders(area)[name.key] == 1)

    def _holders_in(self, area: str) -> Counter[str]:
        """By name key, the stations of a UF or of a town's code."""
        holders: Counter[str] = Counter()
        for listing in self._by_area[area]:
            names = (parse_name(text, listing.municipality) for text in _names_of(listing))
            holders.update({name.key for name in names if name})
        return holders

    def _town_of(self, codes: frozenset[str]) -> "_Town":
        return _Town([self._by_area[code] for code in sorted(codes)], self._chains)


class _Fitting(NamedTuple):
    fit: Fit
    listing: Listing
    name: str

    @property
    def is_trade_name(self) -> bool:
        return self.name != self.listing.legal_name


class _Town:
    """The stations of one town, or of several with one name."""

    def __init__(self, towns: Sequence[Sequence[Listing]], chains: Collection[str]) -> None:
        listings = [listing for town in towns for listing in town]
        profiles = {c: p for town in towns for c, p in profile_stations(town, {}, chains).items()}
        self.listings = {listing.cnpj: listing for listing in listings}
        self.sites = {s.cnpj: _site(s, profiles[s.cnpj]) for s in listings}
        self._index = TownIndex(self.sites.values())
        self._own_names = {name.key for profile in profiles.values() for name in profile.own_names}
        self._spellings = [(spelling(name), s, name) for s in listings for name in _names_of(s)]

    def profile(self, name: str, address: Address, town_name: str) -> StationProfile:
        listing = Listing(
            cnpj="",
            legal_name=name,
            address=address,
            municipality=town_name,
            municipality_ibge="",
            uf="",
        )
        row = station_profile(listing, None)
        row.own_names = tuple(name for name in row.names if name.key in self._own_names)
        row.names += _company_name(name) if company_key(name) != compact(name) else ()
        return row

    def by_rules(self, row: StationProfile) -> Finding:
        """The reason is empty where no rule finds anything."""
        assignment = Assignment({})
        assignment.run(_RULES, {row: self._index})
        if match := assignment.matches.get(row.cnpj):
            return Finding([match.site.key], _REASONS[match.rule])
        if tie := assignment.ties.get(row.cnpj):
            return Finding(sorted(site.key for site in tie.sites), _REASONS[tie.rule])
        if others := _FURTHER["address_only"].find(row, self._index):
            return Finding((), f"the station at this address has another name ({others[0].key})")
        return Finding((), _NOT_ENOUGH if _FURTHER["name"].find(row, self._index) else "")

    def fits(self, printed: Printed, row: StationProfile) -> list[_Fitting]:
        return [
            _Fitting(fit, listing, name)
            for words, listing, name in self._spellings
            if words.stem in printed.letters and (fit := best_fit(printed, words))
            if _is_not_elsewhere(row, self.sites[listing.cnpj])
        ]

    def nearest(self, name: str, address: Address, town_name: str) -> str:
        """Those most alike in name, or without one in address."""
        if name:
            text = name.partition("*")[2] or name
            parsed = parse_name(text, town_name)
            key, keys = (parsed.key, self._keys) if parsed else (compact(text), self._whole_names)
            alike = process.extract(key, keys, scorer=fuzz.ratio, limit=2 * _NEAREST)
            found = [(*self._spellings[at][1:], score) for _, score, at in alike]
        else:
            alike = process.extract(_line(address), self._lines, scorer=fuzz.ratio, limit=_NEAREST)
            listings = list(self.listings.values())
            found = [(listings[at], line, score) for line, score, at in alike]
        labels: dict[str, str] = {}
        for listing, label, score in found:
            if score >= _LEAST_LIKENESS:
                labels.setdefault(listing.cnpj, f"{label} ({listing.cnpj})")
        return ", ".join(list(labels.values())[:_NEAREST])

    @cached_property
    def _keys(self) -> list[str]:
        names = (parse_name(name, listing.municipality) for _, listing, name in self._spellings)
        return [name.key if name else "" for name in names]

    @cached_property
    def _whole_names(self) -> list[str]:
        return [compact(name) for _, _, name in self._spellings]

    @cached_property
    def _lines(self) -> list[str]:
        return [_line(listing.address) for listing in self.listings.values()]


def _names_of(listing: Listing) -> list[str]:
    return [name for name in (listing.legal_name, listing.trade_name) if name]


def _line(address: Address) -> str:
    return fold(f"{address.street} {address.number}")


def _how_printed(fit: Fit) -> str:
    if fit.changed_words:
        return "same distinctive name"
    return "same start of the name" if fit.lost_words else _REASONS["list_whole_name"]


def _site(listing: Listing, profile: StationProfile) -> Site:
    # The second reading of RUA DO SOL 15, S/N is the one that a list's number column gives.
    address = profile.addresses[1 if listing.address.weak_number else 0]
    names = profile.names + _company_name(listing.legal_name)
    return Site(listing.cnpj, "anp", "", _NO_POINT, "", address, "", "", names=names)


def _company_name(legal_name: str) -> tuple[Name, ...]:
    """The whole name, generic words too: POSTO CENTRAL LTDA is not AUTO POSTO CENTRAL LTDA."""
    key = f"={company_key(legal_name)}"
    return (Name(key, rare_words=(), words=(), is_distinctive=False, is_network=False),)


def _company_keys(names: Iterable[Name]) -> set[str]:
    return {name.key for name in names if not name.words}


def _is_no_other_company(row: StationProfile, site: Site) -> bool:
    """A sign says little about the owner, but another company at the address is a successor.

    Part of a name is not enough: a chain often hands a station to a company named after itself.
    """
    return not _company_keys(row.names) or compare.name(row, site) == compare.SAME_NAME


def _company_at_address(row: StationProfile, town: TownIndex) -> Sequence[Site]:
    keys, sites = _company_keys(row.names), _FURTHER["address_only"].find(row, town)
    return [site for site in sites if keys & _company_keys(site.names)]


def _not_placed_elsewhere(row: StationProfile, town: TownIndex) -> Sequence[Site]:
    """The stations with the row's very name, unless street or number say it is another branch."""
    keys = _company_keys(row.names) or {name.key for name in row.names if name.is_distinctive}
    sites = (site for key in sorted(keys) for site in town.by_name.get(key, ()))
    return [site for site in sites if _is_not_elsewhere(row, site)]


def _is_not_elsewhere(row: StationProfile, site: Site) -> bool:
    return compare.street(row, site) >= 0 and compare.position(row, site) >= 0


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
