"""Match each town from its own data. No verdict, setting or calibration reaches this stage."""

from collections.abc import Mapping, Sequence

import msgspec

from postos.locate.geometry import Point
from postos.locate.match.assignment import Assignment, Match, Tie
from postos.locate.match.rules import CNEFE_RULES, OSM_RULES, TownIndex
from postos.locate.profile.points import PmqcSample
from postos.locate.profile.records import Site, StationProfile
from postos.locate.profile.towns import CheckedListing, Town


class StationMatches(msgspec.Struct, frozen=True, gc=False):
    checked: CheckedListing
    osm: Match | None
    cnefe: Match | None
    osm_tie: Tie | None
    cnefe_tie: Tie | None


class Observation(msgspec.Struct, frozen=True, gc=False):
    """Where the rules put a station, beside the reference points that they never saw."""

    cnpj: str
    uf: str
    address_kind: str
    points_by_rule: dict[str, Point]
    anp: Point | None
    pmqc: Sequence[PmqcSample]


class TownMatches(msgspec.Struct, frozen=True):
    """All that calibrating and deciding need of a town, or of towns that were matched as one."""

    stations: list[StationMatches]
    observations: list[Observation]
    fuel_sites: list[Site]
    owners: dict[str, str]
    """By site key, the CNPJ that it is matched to or tagged with."""
    claimed_osm: list[str]
    """The keys of the sites that its stations competed for."""


def match(towns: Mapping[str, Town]) -> list[TownMatches]:
    """Towns that claim the same border site are matched again as one, lest both should win it."""
    matched: dict[tuple[str, ...], TownMatches] = {}
    groups: list[tuple[str, ...]] = [(code,) for code in towns]
    while set(groups) != matched.keys():
        matched = {g: matched.get(g) or match_town(*(towns[code] for code in g)) for g in groups}
        groups = _join_rivals(matched)
    return list(matched.values())


def _join_rivals(matched: Mapping[tuple[str, ...], TownMatches]) -> list[tuple[str, ...]]:
    group_of = {code: group for group in matched for code in group}
    first_claimant: dict[str, str] = {}
    for (code, *_), matches in matched.items():
        for key in matches.claimed_osm:
            if (rival := first_claimant.setdefault(key, code)) not in group_of[code]:
                joined = tuple(sorted(group_of[rival] + group_of[code]))
                group_of.update(dict.fromkeys(joined, joined))
    return list(dict.fromkeys(group_of.values()))


def match_town(*towns: Town) -> TownMatches:
    """One town, or the few that contest a site on their border."""
    osm, cnefe = Assignment(), Assignment()
    in_osm: dict[StationProfile, TownIndex] = {}
    in_cnefe: dict[StationProfile, TownIndex] = {}
    for town in towns:
        profiles = [entry.profile for entry in town.listings if entry.profile]
        in_osm |= dict.fromkeys(profiles, TownIndex(town.osm)) if town.osm else {}
        in_cnefe |= dict.fromkeys(profiles, TownIndex(town.cnefe)) if town.cnefe else {}
        osm.owners |= town.owners
    listings = {entry.listing.cnpj: entry for town in towns for entry in town.listings}
    for cnpj, entry in listings.items():
        if len(entry.osm_tagged) == 1:
            osm.matches[cnpj] = Match("osm_cnpj", entry.osm_tagged[0], is_base=True)
        elif entry.osm_tagged:
            osm.ties[cnpj] = Tie("osm_cnpj", entry.osm_tagged)
    osm.run(OSM_RULES, in_osm)
    cnefe.run(CNEFE_RULES, in_cnefe)
    stations = [
        StationMatches(
            entry, osm.matches.get(c), cnefe.matches.get(c), osm.unsettled(c), cnefe.unsettled(c)
        )
        for c, entry in listings.items()
    ]
    return TownMatches(
        stations=stations,
        observations=[seen for station in stations if (seen := _observe(station))],
        fuel_sites=[site for town in towns for site in town.fuel_sites],
        owners=osm.owners | cnefe.owners,
        claimed_osm=sorted(osm.claimed),
    )


def _observe(station: StationMatches) -> Observation | None:
    entry = station.checked
    if entry.profile is None or not (entry.anp or entry.pmqc):
        return None
    address = entry.profile.registry_address
    kind = "highway" if address.is_highway else "numbered" if address.number else "unnumbered"
    points = {found.rule: found.site.point for found in (station.osm, station.cnefe) if found}
    return Observation(entry.listing.cnpj, entry.listing.uf, kind, points, entry.anp, entry.pmqc)
