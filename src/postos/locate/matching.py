"""Run rules in order, giving a site to a station only when each is the other's clear best."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from postos.locate import compare
from postos.locate.index import TownIndex
from postos.locate.profiles import Site, Station
from postos.locate.rules import Rule

CLEAR_LEAD = 2
"""In points of `compare.support`: more than any one weak sign can give."""


class Match(msgspec.Struct, frozen=True, gc=False):
    rule: str
    site: Site
    is_base: bool
    losers: Sequence[Site] = ()


class Tie(msgspec.Struct, frozen=True, gc=False):
    """A rule was convinced, but by several sites, or by one that another station claims."""

    rule: str
    sites: Sequence[Site]
    is_taken: bool = False


class Matching:
    """One source's sites, shared out among the stations. Keys are CNPJs and site keys."""

    def __init__(self) -> None:
        self.matches: dict[str, Match] = {}
        self.ties: dict[str, Tie] = {}
        self.owners: dict[str, str] = {}
        self._contenders: dict[str, list[Station]] = {}

    def match_tags(self, rule: str, stations: Iterable[Station], sites: Iterable[Site]) -> None:
        """A site tagged with a listed CNPJ is that station's or nobody's."""
        tagged: dict[str, list[Site]] = {}
        for site in sites:
            if site.cnpj:
                tagged.setdefault(site.cnpj, []).append(site)
        for station in stations:
            cnpj = station.listing.cnpj
            if own := tagged.get(cnpj):
                self.owners.update((site.key, cnpj) for site in own)
                if len(own) == 1:
                    self.matches[cnpj] = Match(rule, own[0], is_base=True)
                else:
                    self.ties[cnpj] = Tie(rule, own)

    def match_rules(
        self, rules: Iterable[Rule], stations: Iterable[Station], towns: Mapping[str, TownIndex]
    ) -> None:
        waiting = [
            (station.listing.cnpj, station, town)
            for station in stations
            if (town := towns.get(station.listing.municipality_ibge))
        ]
        for rule in rules:
            waiting = [entry for entry in waiting if entry[0] not in self.matches]
            found = [(s, sites) for _, s, town in waiting if (sites := rule.find(s, town))]
            self._share_out(rule, found)

    def _share_out(self, rule: Rule, found: list[tuple[Station, Sequence[Site]]]) -> None:
        # Everything is judged on the state before the rule, so the order of stations is moot.
        options = [(station, sites, self._open_to(station, sites)) for station, sites in found]
        claimants: dict[str, list[Station]] = {}
        for station, _, free in options:
            for site in free:
                claimants.setdefault(site.key, []).append(station)
        for station, sites, free in options:
            cnpj = station.listing.cnpj
            best = _clear_best(station, free)
            if best and _convinces(rule, station, best) and _leads(station, best, claimants):
                losers = [site for site in free if site is not best] if len(free) > 1 else ()
                self.matches[cnpj] = Match(rule.name, best, rule.is_base, losers)
                self.owners[best.key] = cnpj
            elif cnpj not in self.ties and any(_convinces(rule, station, s) for s in free or sites):
                self._note_tie(rule, station, free, sites)

    def _note_tie(
        self, rule: Rule, station: Station, free: Sequence[Site], sites: Sequence[Site]
    ) -> None:
        tied = free or list(dict.fromkeys(sites))
        self.ties[station.listing.cnpj] = Tie(rule.name, tied, is_taken=not free)
        for site in free:
            self._contenders.setdefault(site.key, []).append(station)

    def _open_to(self, station: Station, sites: Sequence[Site]) -> Sequence[Site]:
        """A weaker rule may settle an earlier tie, but only among those who were in it."""
        tie = self.ties.get(station.listing.cnpj)
        return [
            site
            for site in (dict.fromkeys(sites) if len(sites) > 1 else sites)
            if site.key not in self.owners
            and (tie is None or site in tie.sites)
            and (site.key not in self._contenders or station in self._contenders[site.key])
        ]


def _convinces(rule: Rule, station: Station, site: Site) -> bool:
    return rule.convinces is None or rule.convinces(station, site)


def _clear_best(station: Station, sites: Sequence[Site]) -> Site | None:
    if len(sites) < 2:
        return sites[0] if sites else None
    scores = [compare.support(station, site) for site in sites]
    runner_up, best = sorted(scores)[-2:]
    return sites[scores.index(best)] if best - runner_up >= CLEAR_LEAD else None


def _leads(station: Station, site: Site, claimants: Mapping[str, list[Station]]) -> bool:
    rivals = claimants[site.key]
    if len(rivals) == 1:
        return True
    to_beat = compare.support(station, site) - CLEAR_LEAD
    return all(rival is station or compare.support(rival, site) <= to_beat for rival in rivals)
