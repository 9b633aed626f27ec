"""Match each town from its own data. No verdict, setting or calibration reaches this stage."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from postos.domain.evidence import CensusAnchor
from postos.locate.geometry import SAME_PLACE_M, Point
from postos.locate.match.assignment import Assignment, Match, Tie
from postos.locate.match.rules import CNEFE_RULES, OSM_RULES, TownIndex
from postos.locate.profile.grid import SiteGrid
from postos.locate.profile.points import PmqcSample
from postos.locate.profile.records import Site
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
    keys_by_rule: dict[str, str] = {}
    families_beside: dict[str, list[str]] = {}
    """By rule, `anp_point` too, the sources with a fuel site within 50 m of its point."""
    anchor: CensusAnchor | None = None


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
    listings = [entry for town in towns for entry in town.listings]
    indexes: dict[str, _Indexes] = {}
    for town in towns:
        osm, cnefe = (TownIndex(sites) if sites else None for sites in (town.osm, town.cnefe))
        indexes |= dict.fromkeys((e.listing.cnpj for e in town.listings), _Indexes(osm, cnefe))
    tagged = {key: cnpj for town in towns for key, cnpj in town.owners.items()}
    present = _assign([entry for entry in listings if entry.listing.is_present], indexes, tagged)
    # An absent station keeps its site, but only one that no present station has any claim to.
    spoken_for = dict.fromkeys(present.claimed, "") | present.owners
    absent = _assign([e for e in listings if not e.listing.is_present], indexes, spoken_for)
    fuel_sites = [site for town in towns for site in town.fuel_sites]
    grid = SiteGrid(fuel_sites)
    return TownMatches(
        stations=present.stations + absent.stations,
        observations=[seen for station in present.stations if (seen := _observe(station, grid))],
        fuel_sites=fuel_sites,
        owners=present.owners,
        claimed_osm=sorted(key for key in present.claimed if key.startswith("osm:")),
    )


class _Indexes(NamedTuple):
    osm: TownIndex | None
    cnefe: TownIndex | None


class _Assigned(NamedTuple):
    stations: list[StationMatches]
    owners: dict[str, str]
    claimed: set[str]


def _assign(
    listings: Sequence[CheckedListing], indexes: Mapping[str, _Indexes], owners: Mapping[str, str]
) -> _Assigned:
    if not listings:
        return _Assigned([], dict(owners), set())
    osm, cnefe = Assignment(owners), Assignment(owners)
    by_cnpj = {entry.listing.cnpj: entry for entry in listings}
    for cnpj, entry in by_cnpj.items():
        if entry.osm_tagged:
            osm.assign_tagged(cnpj, entry.osm_tagged)
    waiting = {entry.profile: indexes[cnpj] for cnpj, entry in by_cnpj.items() if entry.profile}
    osm.run(OSM_RULES, {station: index.osm for station, index in waiting.items() if index.osm})
    cnefe.run(CNEFE_RULES, {s: index.cnefe for s, index in waiting.items() if index.cnefe})
    stations = [
        StationMatches(
            entry, osm.matches.get(c), cnefe.matches.get(c), osm.unsettled(c), cnefe.unsettled(c)
        )
        for c, entry in by_cnpj.items()
    ]
    return _Assigned(stations, osm.owners | cnefe.owners, osm.claimed | cnefe.claimed)


def _observe(station: StationMatches, fuel_sites: SiteGrid) -> Observation | None:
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
    beside = {
        rule: sorted({site.family for site in fuel_sites.within(point, SAME_PLACE_M)})
        for rule, point in measured.items()
    }
    listing, anchor = entry.listing, entry.profile.anchor if entry.profile else None
    return Observation(
        listing.cnpj, listing.uf, kind, points, entry.anp, entry.pmqc, keys, beside, anchor
    )
