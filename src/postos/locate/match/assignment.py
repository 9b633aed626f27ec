"""Run rules in order, giving a site to a station only when each is the other's clear best."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import msgspec

from postos.locate.match import compare
from postos.locate.match.rules import Rule
from postos.locate.match.town_index import TownIndex
from postos.locate.profile.records import Site, StationProfile

CLEAR_LEAD = 2
"""In points of `compare.support`: more than any one weak sign can give."""

CNEFE_BUSINESS = "cnefe_business"
"""What `cnefe_address` is called, and measured as, where the census names no fuel station."""

_TownOf = Mapping[StationProfile, TownIndex]
_SitesOf = Mapping[StationProfile, Sequence[Site]]


class Match(msgspec.Struct, frozen=True, gc=False, array_like=True):
    rule: str
    site: Site
    is_base: bool
    losers: Sequence[Site] = ()


class Tie(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """A rule was convinced, but by several sites, or by one that another station claims."""

    rule: str
    sites: Sequence[Site]
    is_taken: bool = False
    is_base: bool = False
    rivals: dict[str, list[str]] = {}
    """For each free site that convinced the rule, by key, the CNPJs with as good a claim."""

    def settled(
        self, station: StationProfile, rejected: Callable[[str], Collection[str]]
    ) -> Match | None:
        """The match that the rule gives without the sites that each CNPJ's reviewer rejected."""
        left = [site for site in self.sites if site.key not in rejected(station.cnpj)]
        # Two sites with the same tag are never told apart by score.
        best = None if self.rule == "osm_cnpj" and len(left) > 1 else _clear_best(station, left)
        if best is None or best.key not in self.rivals:
            return None
        if any(best.key not in rejected(rival) for rival in self.rivals[best.key]):
            return None
        return _match(self.rule, self.is_base, best, self.sites)


class Assignment:
    """One source's sites, shared out among the stations. Keys are CNPJs and site keys."""

    def __init__(self, owners: Mapping[str, str]) -> None:
        self.matches: dict[str, Match] = {}
        self.ties: dict[str, Tie] = {}
        self.owners = dict(owners)
        self.claimed: set[str] = set()
        """Every site that a rule found for some station."""
        self._contenders: dict[str, list[StationProfile]] = {}

    def assign_tagged(self, cnpj: str, tagged: Sequence[Site]) -> None:
        sites = [site for site in tagged if self.owners.setdefault(site.key, cnpj) == cnpj]
        if len(sites) == 1:
            self.matches[cnpj] = Match("osm_cnpj", sites[0], is_base=True)
        elif sites:
            self.ties[cnpj] = Tie("osm_cnpj", sites, False, True, {site.key: [] for site in sites})

    def run(self, rules: Iterable[Rule], waiting: _TownOf) -> None:
        waiting = self._unmatched(waiting)
        for rule in rules:
            if not waiting:
                return
            if found := {s: sites for s, town in waiting.items() if (sites := rule.find(s, town))}:
                contested = {s: rule.contests(s, waiting[s]) for s in waiting if rule.contests}
                self._share_out(rule, found, contested)
                waiting = self._unmatched(waiting)

    def unsettled(self, cnpj: str) -> Tie | None:
        return None if cnpj in self.matches else self.ties.get(cnpj)

    def _unmatched(self, stations: _TownOf) -> _TownOf:
        return {s: town for s, town in stations.items() if s.cnpj not in self.matches}

    def _share_out(self, rule: Rule, found: _SitesOf, contested: _SitesOf) -> None:
        # Everything is judged on the state before the rule, so the order of stations is moot.
        options = {station: self._open_to(station, sites) for station, sites in found.items()}
        claimants: dict[str, list[StationProfile]] = {}
        for station, sites in {**options, **contested}.items():
            for site in sites:
                claimants.setdefault(site.key, []).append(station)
        self.claimed.update(site.key for sites in found.values() for site in sites)
        for station, free in options.items():
            cnpj, sites = station.cnpj, free or found[station]
            best = _clear_best(station, free)
            if best and rule.convinces(station, best) and not _rivals(station, best, claimants):
                self.matches[cnpj] = _match(rule.name, rule.is_base, best, free)
                self.owners[best.key] = cnpj
            elif cnpj not in self.ties and any(rule.convinces(station, s) for s in sites):
                convincing = [site for site in free if rule.convinces(station, site)]
                rivals = {site.key: _rivals(station, site, claimants) for site in convincing}
                tied = list(dict.fromkeys(sites))
                self.ties[cnpj] = Tie(rule.name, tied, not free, rule.is_base, rivals)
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


def _match(rule: str, is_base: bool, best: Site, sites: Sequence[Site]) -> Match:
    losers = [site for site in sites if site is not best] if len(sites) > 1 else ()
    name = CNEFE_BUSINESS if rule == "cnefe_address" and not best.is_fuel else rule
    return Match(name, best, is_base, losers)


def _clear_best(station: StationProfile, sites: Sequence[Site]) -> Site | None:
    if len(sites) < 2:
        return sites[0] if sites else None
    scores = [compare.support(station, site) for site in sites]
    runner_up, best = sorted(scores)[-2:]
    return sites[scores.index(best)] if best - runner_up >= CLEAR_LEAD else None


def _rivals(
    station: StationProfile, site: Site, claimants: Mapping[str, list[StationProfile]]
) -> list[str]:
    """The CNPJs of the site's other claimants over which the station has no clear lead."""
    others = claimants[site.key]
    if len(others) == 1:
        return []
    to_beat = compare.support(station, site) - CLEAR_LEAD
    return [o.cnpj for o in others if o is not station and compare.support(o, site) > to_beat]
