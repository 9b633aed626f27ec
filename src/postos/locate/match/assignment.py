"""Run rules in order, giving a site to a station only when each is the other's clear best."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from postos.locate.match import compare
from postos.locate.match.rules import Rule, TownIndex
from postos.locate.profile.records import Site, StationProfile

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


class Assignment:
    """One source's sites, shared out among the stations. Keys are CNPJs and site keys."""

    def __init__(self) -> None:
        self.matches: dict[str, Match] = {}
        self.ties: dict[str, Tie] = {}
        self.owners: dict[str, str] = {}
        self.claimed: set[str] = set()
        """Every site that a rule found for some station."""
        self._contenders: dict[str, list[StationProfile]] = {}

    def run(self, rules: Iterable[Rule], waiting: Mapping[StationProfile, TownIndex]) -> None:
        for rule in rules:
            found = {
                station: sites
                for station, town in waiting.items()
                if station.cnpj not in self.matches and (sites := rule.find(station, town))
            }
            if found:
                self._share_out(rule, found)

    def unsettled(self, cnpj: str) -> Tie | None:
        return None if cnpj in self.matches else self.ties.get(cnpj)

    def _share_out(self, rule: Rule, found: Mapping[StationProfile, Sequence[Site]]) -> None:
        # Everything is judged on the state before the rule, so the order of stations is moot.
        options = {station: self._open_to(station, sites) for station, sites in found.items()}
        claimants: dict[str, list[StationProfile]] = {}
        for station, free in options.items():
            for site in free:
                claimants.setdefault(site.key, []).append(station)
        self.claimed.update(site.key for sites in found.values() for site in sites)
        for station, free in options.items():
            cnpj, sites = station.cnpj, free or found[station]
            best = _clear_best(station, free)
            if best and rule.convinces(station, best) and _leads(station, best, claimants):
                losers = [site for site in free if site is not best] if len(free) > 1 else ()
                self.matches[cnpj] = Match(rule.name, best, rule.is_base, losers)
                self.owners[best.key] = cnpj
            elif cnpj not in self.ties and any(rule.convinces(station, s) for s in sites):
                self.ties[cnpj] = Tie(rule.name, list(dict.fromkeys(sites)), is_taken=not free)
                for site in free:
                    self._contenders.setdefault(site.key, []).append(station)

    def _open_to(self, station: StationProfile, sites: Sequence[Site]) -> Sequence[Site]:
        """A weaker rule may settle an earlier tie, but only among those who were in it."""
        tie = self.ties.get(station.cnpj)
        return [
            site
            for site in (dict.fromkeys(sites) if len(sites) > 1 else sites)
            if site.key not in self.owners
            and (tie is None or site in tie.sites)
            and (site.key not in self._contenders or station in self._contenders[site.key])
        ]


def _clear_best(station: StationProfile, sites: Sequence[Site]) -> Site | None:
    if len(sites) < 2:
        return sites[0] if sites else None
    scores = [compare.support(station, site) for site in sites]
    runner_up, best = sorted(scores)[-2:]
    return sites[scores.index(best)] if best - runner_up >= CLEAR_LEAD else None


def _leads(
    station: StationProfile, site: Site, claimants: Mapping[str, list[StationProfile]]
) -> bool:
    rivals = claimants[site.key]
    if len(rivals) == 1:
        return True
    to_beat = compare.support(station, site) - CLEAR_LEAD
    return all(rival is station or compare.support(rival, site) <= to_beat for rival in rivals)
