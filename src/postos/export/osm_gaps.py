"""Where the directory and OpenStreetMap differ. What is in doubt goes on no list."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from scipy.spatial import cKDTree

from postos.domain.attribution import attributions
from postos.domain.evidence import Evidence, OsmSite
from postos.domain.geo import EARTH_RADIUS_M, unit_vector
from postos.domain.location import Candidate
from postos.domain.station import Station
from postos.export.osm_extent import ExtractExtent, towns_of_sites

NEAR_M = 150.0
"""A station and a site this close may be one place, even if no rule could pair them."""

Located = tuple[Station, Sequence[Candidate]]


class Pair(NamedTuple):
    station: Station
    site: OsmSite
    candidate: Candidate


class LoneSite(NamedTuple):
    site: OsmSite
    municipality_ibge: str
    unpinned_in_municipality: int


class Gaps(NamedTuple):
    missing: list[Station]
    lone_sites: list[LoneSite]
    pairs: list[Pair]
    not_judged: dict[str, int]
    """Stations that are neither paired nor missing, by reason."""


def find_gaps(located: Iterable[Located], evidence: Evidence, whole_ufs: Collection[str]) -> Gaps:
    """`whole_ufs` are those that the extracts are known to cover entirely."""
    located = [(station, _osm_candidates(found)) for station, found in located if _is_open(station)]
    pairs = _pairs(located, evidence.osm)
    paired = {pair.station.cnpj for pair in pairs}
    extent = ExtractExtent(evidence.osm, ((pair.station, pair.site) for pair in pairs))
    sites = _Points(evidence.osm)
    doubts = [
        (station, _doubt(station, candidates, sites, None if station.uf in whole_ufs else extent))
        for station, candidates in located
        if station.cnpj not in paired
    ]
    return Gaps(
        missing=[station for station, doubt in doubts if not doubt],
        lone_sites=_lone_sites(located, evidence),
        pairs=pairs,
        not_judged=dict(sorted(Counter(doubt for _, doubt in doubts if doubt).items())),
    )


class _Points:
    def __init__(self, places: Iterable[Station | OsmSite]) -> None:
        vectors = [
            unit_vector(place.latitude, place.longitude)
            for place in places
            if place.latitude is not None and place.longitude is not None
        ]
        self._tree = cKDTree(vectors) if vectors else None

    def any_near(self, latitude: float, longitude: float) -> bool:
        centre, chord = unit_vector(latitude, longitude), NEAR_M / EARTH_RADIUS_M
        return self._tree is not None and bool(self._tree.query_ball_point(centre, chord))


def _is_open(station: Station) -> bool:
    is_gone = station.operation == "closed" or station.authorization == "revoked"
    return station.in_latest_snapshot and not is_gone


def _osm_candidates(candidates: Sequence[Candidate]) -> list[Candidate]:
    return [c for c in candidates if c.family == "osm" and c.outcome != "rejected"]


def _pairs(located: Sequence[Located], sites: Sequence[OsmSite]) -> list[Pair]:
    by_key = {site.candidate_key: site for site in sites}
    pairs = []
    for station, candidates in located:
        chosen = (c for c in candidates if c.outcome in ("pin", "witness", "withheld"))
        if (best := next(chosen, None)) and best.key in by_key:
            pairs.append(Pair(station, by_key[best.key], best))
    claims = Counter(pair.site for pair in pairs)
    return [pair for pair in pairs if claims[pair.site] == 1]


def _doubt(
    station: Station, candidates: Sequence[Candidate], sites: _Points, extent: ExtractExtent | None
) -> str:
    """Why an unpaired station cannot be called missing, if it cannot."""
    latitude, longitude = station.latitude, station.longitude
    if latitude is None or longitude is None or _has_overture_pin(station):
        return "no_usable_pin"
    if candidates or sites.any_near(latitude, longitude):
        return "perhaps_mapped"
    if extent and not extent.covers(station.municipality_ibge, latitude, longitude):
        return "outside_extracts"
    return ""


def _has_overture_pin(station: Station) -> bool:
    """A reviewer can accept one."""
    return any(entry.family == "overture" for entry in attributions([station.location_license], ()))


def _lone_sites(located: Sequence[Located], evidence: Evidence) -> list[LoneSite]:
    stations = [station for station, _ in located]
    considered = {candidate.key for _, candidates in located for candidate in candidates}
    cnpjs, pins = {station.cnpj for station in stations}, _Points(stations)
    lone = [
        site
        for site in evidence.osm
        if site.candidate_key not in considered
        and site.cnpj not in cnpjs
        and not pins.any_near(site.latitude, site.longitude)
    ]
    towns = towns_of_sites(lone, stations, evidence.boundaries_wkb)
    unpinned = Counter(s.municipality_ibge for s in stations if s.latitude is None)
    return [LoneSite(site, towns[site], unpinned[towns[site]]) for site in lone if site in towns]
