"""Match each town from its own data. No verdict, setting or calibration reaches this stage."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from postos.domain.places.evidence import CensusAnchor
from postos.locate.geometry import SAME_PLACE_M, Grid, Point
from postos.locate.match.assignment import Assignment, Match, Tie
from postos.locate.match.rules import CNEFE_RULES, OSM_RULES
from postos.locate.match.town_index import TownIndex
from postos.locate.profile.points import PmqcSample
from postos.locate.profile.records import Site, StationProfile
from postos.locate.profile.towns import CheckedListing, Town

Group = tuple[str, ...]
"""The IBGE codes of towns that are matched as one."""


class StationMatches(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """All that deciding needs of one station."""

    checked: CheckedListing
    osm: Match | None
    cnefe: Match | None
    osm_tie: Tie | None
    cnefe_tie: Tie | None
    fuel_sites: list[Site] = []
    """Those within 50 m of any point that it may be pinned at."""

    @property
    def cnpj(self) -> str:
        return self.checked.listing.cnpj

    @property
    def offered_sites(self) -> list[Site]:
        """The sites that it is matched to, or that a verdict could match it to."""
        sites = [match.site for match in (self.osm, self.cnefe) if match]
        for tie in (self.osm_tie, self.cnefe_tie):
            sites += tie.sites if tie else ()
        return sites


class Observation(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """Where the rules put a station, beside the reference points that they never saw."""

    cnpj: str
    uf: str
    address_kind: str
    points_by_rule: dict[str, Point]
    anp: Point | None
    pmqc: Sequence[PmqcSample]
    keys_by_rule: dict[str, str] = {}
    families_beside: dict[str, list[str]] = {}
    """By rule, `anp_point` too, the sources with a fuel site within 50 m of its point."""
    anchor: CensusAnchor | None = None


class TownMatches(msgspec.Struct, frozen=True):
    stations: list[StationMatches]
    observations: list[Observation]
    claimed_osm: list[str]
    """The keys of the sites that its stations competed for."""


def site_keys(stations: Iterable[StationMatches]) -> dict[str, set[str]]:
    """By CNPJ, the sites through which its decision and another's can affect each other.

    Deciding some stations, with all that have a key in common, gives what the whole country would.
    """
    keys: dict[str, set[str]] = defaultdict(set)
    for station in stations:
        entry = station.checked
        sites = (
            *station.offered_sites,
            *station.fuel_sites,
            *entry.osm_tagged,
            *entry.osm_at_address,
        )
        keys[station.cnpj].update([site.key for site in sites])
        for tie in filter(None, (station.osm_tie, station.cnefe_tie)):
            for key, rivals in tie.rivals.items():
                for rival in rivals:
                    keys[rival].add(key)
    return keys


def rival_groups(codes: Iterable[str], claimed: Callable[[Group], Iterable[str]]) -> list[Group]:
    """Towns that claim the same border site are matched again as one, lest both should win it."""
    groups: list[Group] = [(code,) for code in sorted(codes)]
    while True:
        group_of = {code: group for group in groups for code in group}
        first_claimant: dict[str, str] = {}
        for group in groups:
            code = group[0]
            for key in claimed(group):
                if (rival := first_claimant.setdefault(key, code)) not in group_of[code]:
                    joined = tuple(sorted(group_of[rival] + group_of[code]))
                    group_of.update(dict.fromkeys(joined, joined))
        before, groups = groups, sorted(set(group_of.values()))
        if groups == before:
            return groups


def match_town(*towns: Town) -> TownMatches:
    """One town, or the few that contest a site on their border."""
    tagged = {key: cnpj for town in towns for key, cnpj in town.owners.items()}
    osm, cnefe = Assignment(tagged), Assignment(tagged)
    stations = _assign(towns, osm, cnefe, are_present=True)
    # An absent station keeps its site, but only one that no present station has any claim to.
    taken = dict.fromkeys(osm.claimed | cnefe.claimed, "") | osm.owners | cnefe.owners
    stations += _assign(towns, Assignment(taken), Assignment(taken), are_present=False)
    fuel_sites = Grid.of({site.key: site for town in towns for site in town.fuel_sites}.values())
    observations = []
    for station in stations:
        beside = _fuel_sites_beside(station, fuel_sites) if station.checked.profile else {}
        station.fuel_sites.extend({site for sites in beside.values() for site in sites})
        station.fuel_sites.sort(key=attrgetter("key"))
        if station.checked.listing.is_present and (seen := _observe(station, beside)):
            observations.append(seen)
    return TownMatches(stations, observations, sorted(osm.claimed))


def _assign(
    towns: Iterable[Town], osm: Assignment, cnefe: Assignment, *, are_present: bool
) -> list[StationMatches]:
    by_cnpj: dict[str, CheckedListing] = {}
    waiting_osm: dict[StationProfile, TownIndex] = {}
    waiting_cnefe: dict[StationProfile, TownIndex] = {}
    for town in towns:
        entries = [entry for entry in town.listings if entry.listing.is_present == are_present]
        by_cnpj |= {entry.listing.cnpj: entry for entry in entries}
        profiles = [entry.profile for entry in entries if entry.profile]
        for waiting, sites in ((waiting_osm, town.osm), (waiting_cnefe, town.cnefe)):
            if profiles and sites:
                waiting.update(dict.fromkeys(profiles, TownIndex(sites, profiles)))
    for cnpj, entry in by_cnpj.items():
        if entry.osm_tagged:
            osm.assign_tagged(cnpj, entry.osm_tagged)
    osm.run(OSM_RULES, waiting_osm)
    cnefe.run(CNEFE_RULES, waiting_cnefe)
    return [
        StationMatches(
            entry, osm.matches.get(c), cnefe.matches.get(c), osm.unsettled(c), cnefe.unsettled(c)
        )
        for c, entry in by_cnpj.items()
    ]


def _fuel_sites_beside(station: StationMatches, fuel_sites: Grid[Site]) -> dict[Point, list[Site]]:
    points = (station.checked.anp, *(site.point for site in station.offered_sites))
    return {point: fuel_sites.within(point, SAME_PLACE_M) for point in points if point}


def _observe(station: StationMatches, beside: Mapping[Point, list[Site]]) -> Observation | None:
    """A match without a reference is observed too, since a reviewer may reject it."""
    entry = station.checked
    sites = {found.rule: found.site for found in (station.osm, station.cnefe) if found}
    if not (entry.pmqc or sites or (entry.anp and entry.profile)):
        return None
    is_highway = entry.profile and entry.profile.registry_address.is_highway
    kind = "highway" if is_highway else "numbered" if entry.listing.address.number else "unnumbered"
    points = {rule: site.point for rule, site in sites.items()}
    keys = {rule: site.key for rule, site in sites.items()}
    measured = points | {"anp_point": entry.anp} if entry.anp and points else points
    families = {rule: sorted({s.family for s in beside[point]}) for rule, point in measured.items()}
    listing, anchor = entry.listing, entry.profile.anchor if entry.profile else None
    anchor = anchor and replace(anchor, course_wkb=b"")  # every build reads every observation
    return Observation(
        listing.cnpj, listing.uf, kind, points, entry.anp, entry.pmqc, keys, families, anchor
    )
