"""Where the directory and OpenStreetMap differ. What is in doubt goes on no list."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import shapely

from postos.domain.places.evidence import Evidence, OsmSite
from postos.domain.places.geo import haversine_m
from postos.domain.places.location import ANP_LICENSE, IBGE_LICENSE, OSM_LICENSE, Candidate
from postos.domain.places.review import REVIEWER_LICENSE
from postos.domain.station import Station

NEAR_M = 150.0
"""A station and a site this close may be one place, even if no rule could pair them."""
# NEAR_M in degrees of longitude at the far south of Brazil, where a degree is shortest.
_NEAR_DEG = NEAR_M / 90_000
# A reviewer can also accept a point from a directory of places, which has its own licence.
_USABLE_LICENSES = (ANP_LICENSE, IBGE_LICENSE, OSM_LICENSE, REVIEWER_LICENSE)

_StationCandidates = tuple[Station, Sequence[Candidate]]


class SiteMatch(NamedTuple):
    station: Station
    site: OsmSite
    candidate: Candidate


class UnmatchedSite(NamedTuple):
    site: OsmSite
    municipality_ibge: str


class Gaps(NamedTuple):
    missing: list[Station]
    unmatched_sites: list[UnmatchedSite]
    pairs: list[SiteMatch]
    not_judged: dict[str, int]
    """Stations that are neither paired nor missing, by reason."""
    sites_not_judged: int = 0
    """Sites with no pin near, in a town where some station has no pin or a doubtful one."""


def find_gaps(
    located: Iterable[_StationCandidates],
    evidence: Evidence,
    whole_ufs: Collection[str],
    towns: Collection[str],
    off_road: Collection[str] = (),
) -> Gaps:
    """The gaps in `towns`, by IBGE code. The extracts are known to hold all of `whole_ufs`.

    Every open station takes part, so that a site near a border is not cut off from its own.
    Those `off_road`, by CNPJ, sell only aviation or marine fuel, which is no `amenity=fuel`.
    """
    located = [(station, _osm_candidates(found)) for station, found in located]
    pairs = _pairs(located, evidence.osm)
    paired = {pair.station.cnpj for pair in pairs}
    extent = _ExtractExtent(evidence.osm, pairs)
    sites = _PointIndex(evidence.osm)
    missing, not_judged = [], Counter[str]()
    for station, candidates in located:
        if station.cnpj in paired or station.municipality_ibge not in towns:
            continue
        bounds = None if station.uf in whole_ufs else extent
        if station.cnpj in off_road:
            not_judged["not_road_fuel"] += 1
        elif reason := _why_not_missing(station, candidates, sites, bounds):
            not_judged[reason] += 1
        else:
            missing.append(station)
    unmatched = [s for s in _unmatched_sites(located, evidence) if s.municipality_ibge in towns]
    unsure = {s.municipality_ibge for s, _ in located if s.latitude is None or s.location_doubt}
    without_station = [site for site in unmatched if site.municipality_ibge not in unsure]
    return Gaps(
        missing=missing,
        unmatched_sites=without_station,
        pairs=[pair for pair in pairs if pair.station.municipality_ibge in towns],
        not_judged=dict(sorted(not_judged.items())),
        sites_not_judged=len(unmatched) - len(without_station),
    )


class _PointIndex:
    def __init__(self, places: Iterable[Station | OsmSite]) -> None:
        self._points = [
            (place.latitude, place.longitude)
            for place in places
            if place.latitude is not None and place.longitude is not None
        ]
        self._tree = shapely.STRtree([shapely.Point(point) for point in self._points])

    def any_near(self, latitude: float, longitude: float) -> bool:
        rows = self._tree.query(shapely.Point(latitude, longitude), "dwithin", _NEAR_DEG)
        return any(haversine_m(latitude, longitude, *self._points[row]) <= NEAR_M for row in rows)


class _ExtractExtent:
    """An extract states no outline, so its extent is what its own fuel sites prove.

    That is the hull around them, in the municipalities where one of them is a known station.
    The hull alone would take in the neighbours of any state that is not convex.
    """

    def __init__(self, sites: Sequence[OsmSite], pairs: Iterable[SiteMatch]) -> None:
        self._hulls = _hulls((site.source_sha256, site) for site in sites)
        self._extracts_by_town: dict[str, set[str]] = defaultdict(set)
        for station, site, _ in pairs:
            self._extracts_by_town[station.municipality_ibge].add(site.source_sha256)

    def covers(self, town: str, latitude: float, longitude: float) -> bool:
        return any(
            shapely.intersects_xy(self._hulls[extract], longitude, latitude)
            for extract in self._extracts_by_town.get(town, ())
        )


def _osm_candidates(candidates: Sequence[Candidate]) -> list[Candidate]:
    return [c for c in candidates if c.family == "osm" and c.outcome != "rejected"]


def _pairs(located: Sequence[_StationCandidates], sites: Sequence[OsmSite]) -> list[SiteMatch]:
    by_key = {site.candidate_key: site for site in sites}
    pairs = []
    for station, candidates in located:
        chosen = (c for c in candidates if c.outcome in ("pin", "witness", "withheld"))
        if (best := next(chosen, None)) and best.key in by_key:
            pairs.append(SiteMatch(station, by_key[best.key], best))
    claims = Counter(pair.site for pair in pairs)
    return [pair for pair in pairs if claims[pair.site] == 1]


def _why_not_missing(
    station: Station,
    candidates: Sequence[Candidate],
    sites: _PointIndex,
    extent: _ExtractExtent | None,
) -> str:
    """Why an unpaired station cannot be called missing, if it cannot."""
    latitude, longitude = station.latitude, station.longitude
    if latitude is None or longitude is None or station.location_license not in _USABLE_LICENSES:
        return "no_usable_pin"
    if candidates or sites.any_near(latitude, longitude):
        return "perhaps_mapped"
    if extent and not extent.covers(station.municipality_ibge, latitude, longitude):
        return "outside_extracts"
    return ""


def _unmatched_sites(
    located: Sequence[_StationCandidates], evidence: Evidence
) -> list[UnmatchedSite]:
    stations = [station for station, _ in located]
    considered = {candidate.key for _, candidates in located for candidate in candidates}
    cnpjs, pins = {station.cnpj for station in stations}, _PointIndex(stations)
    unmatched = [
        site
        for site in evidence.osm
        if site.candidate_key not in considered
        and site.cnpj not in cnpjs
        and not pins.any_near(site.latitude, site.longitude)
    ]
    towns = _towns_of_sites(unmatched, stations, evidence.boundaries_wkb)
    return [UnmatchedSite(site, towns[site]) for site in unmatched if site in towns]


def _towns_of_sites(
    sites: Sequence[OsmSite], stations: Sequence[Station], boundaries_wkb: Mapping[str, bytes]
) -> dict[OsmSite, str]:
    """The IBGE code for each site in a municipality that has stations in the directory.

    Without its boundary, a municipality is the hull around its pins.
    """
    areas = _hulls((station.municipality_ibge, station) for station in stations)
    for town in {station.municipality_ibge for station in stations} & boundaries_wkb.keys():
        areas[town] = shapely.from_wkb(boundaries_wkb[town])
    if not (areas and sites):
        return {}
    towns = sorted(areas)
    tree = shapely.STRtree([shapely.Point(site.longitude, site.latitude) for site in sites])
    pairs = tree.query([areas[town] for town in towns], "intersects")
    return {sites[site_row]: towns[town_row] for town_row, site_row in pairs.T.tolist()}


def _hulls(places: Iterable[tuple[str, Station | OsmSite]]) -> dict[str, shapely.Geometry]:
    points = defaultdict(list)
    for key, place in places:
        if place.latitude is not None and place.longitude is not None:
            points[key].append((place.longitude, place.latitude))
    return {key: shapely.MultiPoint(group).convex_hull for key, group in points.items()}
