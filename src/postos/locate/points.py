"""Checks on the points that ANP gives: its own, and those logged with PMQC samples."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from itertools import combinations
from typing import TYPE_CHECKING

from postos.domain.evidence import AnpPoint, PmqcPoint
from postos.domain.geo import haversine_m, point_fault
from postos.domain.location import Listing
from postos.domain.text import compact

if TYPE_CHECKING:
    from postos.locate.boundaries import Boundaries

Point = tuple[float, float]
"""Latitude and longitude."""

MAX_OUTSIDE_TOWN_M = 2000.0
SHARED_BY_STATIONS = 5
PMQC_CONFLICT_M = 1000.0
PMQC_STALE_DAYS = 1095

_SRIDS = frozenset({"", "4674", "4326", "EPSG:4674", "EPSG:4326"})
_CRS_NAMES = frozenset({"", "SIRGAS2000", "WGS84"})


def check_anp_points(
    listings: Sequence[Listing], boundaries: "Boundaries | None"
) -> tuple[dict[str, Point], dict[str, str]]:
    """By CNPJ, the usable points, and why each of the others is set aside."""
    points: dict[str, Point] = {}
    faults: dict[str, str] = {}
    for listing in listings:
        point = listing.anp_point
        if point is None:
            continue
        if point.latitude is None or point.longitude is None:
            faults[listing.cnpj] = "missing_coordinates"
        elif fault := point_fault(point.latitude, point.longitude):
            faults[listing.cnpj] = fault
        elif not _has_usable_crs(point):
            faults[listing.cnpj] = "srid_invalid"
        else:
            points[listing.cnpj] = (point.latitude, point.longitude)
    faults |= _misplaced(points, listings, boundaries)
    return {cnpj: point for cnpj, point in points.items() if cnpj not in faults}, faults


def _has_usable_crs(point: AnpPoint) -> bool:
    if point.srid == "4674" and point.crs_name == "SIRGAS2000":
        return True
    if not (point.srid or point.crs_name):
        return point.source == "anp-web-export"  # the export has no such column
    return point.srid in _SRIDS and compact(point.crs_name) in _CRS_NAMES


def _misplaced(
    points: Mapping[str, Point], listings: Sequence[Listing], boundaries: "Boundaries | None"
) -> dict[str, str]:
    placed = [listing for listing in listings if listing.cnpj in points]
    spots = {cnpj: (round(lat * 1e6), round(lon * 1e6)) for cnpj, (lat, lon) in points.items()}
    # A plot's former owners do not make its point a placeholder.
    sharing = Counter(spots[listing.cnpj] for listing in placed if not listing.succeeded)
    shared = {spot for spot, stations in sharing.items() if stations >= SHARED_BY_STATIONS}
    faults = {cnpj: "shared_point" for cnpj, spot in spots.items() if spot in shared}
    if boundaries is not None:
        bounded = [listing for listing in placed if listing.municipality_ibge in boundaries]
        distances_m = boundaries.outside_m(
            [(s.municipality_ibge, *points[s.cnpj]) for s in bounded]
        )
        for listing, distance_m in zip(bounded, distances_m, strict=True):
            if distance_m > MAX_OUTSIDE_TOWN_M:
                faults[listing.cnpj] = "outside_municipality"
    return faults


def judge_pmqc(
    listings: Sequence[Listing], pmqc: Sequence[PmqcPoint]
) -> dict[str, list[tuple[PmqcPoint, str]]]:
    """Each station's PMQC points, newest first, with their staleness or conflict."""
    by_cnpj: dict[str, list[PmqcPoint]] = defaultdict(list)
    for point in sorted(
        pmqc, key=lambda p: (p.observed_at, p.sample_ref, p.latitude, p.longitude), reverse=True
    ):
        by_cnpj[point.cnpj].append(point)
    latest = max((listing.effective_at for listing in listings), default="")
    stale_before = ""
    if latest > "1900":
        stale_before = (date.fromisoformat(latest[:10]) - timedelta(PMQC_STALE_DAYS)).isoformat()
    return {
        listing.cnpj: _with_states(by_cnpj[listing.cnpj], listing, stale_before)
        for listing in listings
        if listing.cnpj in by_cnpj
    }


def _with_states(
    points: list[PmqcPoint], listing: Listing, stale_before: str
) -> list[tuple[PmqcPoint, str]]:
    conflicting = _spread_exceeds([(p.latitude, p.longitude) for p in points], PMQC_CONFLICT_M)

    def state(point: PmqcPoint) -> str:
        if conflicting:
            return "conflicting_point"
        if point.observed_at < stale_before:
            return "stale_observation"
        return "predates_evidence" if point.observed_at < listing.published_at else "current"

    return [(point, state(point)) for point in points]


def _spread_exceeds(points: list[Point], limit_m: float) -> bool:
    # Years of samples cluster at the forecourt, and then no pair needs measuring.
    if all(haversine_m(*points[0], *point) <= limit_m / 2 for point in points[1:]):
        return False
    return any(haversine_m(*one, *other) > limit_m for one, other in combinations(points, 2))


def pmqc_references(
    judged: Mapping[str, list[tuple[PmqcPoint, str]]],
    listings: Sequence[Listing],
    boundaries: "Boundaries | None",
) -> dict[str, Point]:
    """Each station's newest PMQC point, if it is sound enough to measure rules against."""
    newest = {
        cnpj: (points[0][0].latitude, points[0][0].longitude)
        for cnpj, points in judged.items()
        if points and points[0][1] != "conflicting_point"
    }
    faults = _misplaced(newest, listings, boundaries)
    return {
        cnpj: point
        for cnpj, point in newest.items()
        if cnpj not in faults and all(round(degrees, 2) != degrees for degrees in point)
    }
