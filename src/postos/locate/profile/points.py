"""Checks on the points that ANP gives: its own, and those logged with PMQC samples."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from itertools import combinations
from typing import TYPE_CHECKING

import msgspec

from postos.domain.evidence import AnpPoint, PmqcPoint
from postos.domain.geo import point_fault
from postos.domain.location import Listing
from postos.domain.policy import SHARED_BY_STATIONS
from postos.domain.text import compact
from postos.locate.geometry import Point, distance_m

if TYPE_CHECKING:
    from postos.locate.boundaries import Boundaries

MAX_OUTSIDE_TOWN_M = 2000.0
PMQC_CONFLICT_M = 1000.0
PMQC_STALE_DAYS = 1095

_SRIDS = frozenset({"", "4674", "4326", "EPSG:4674", "EPSG:4326"})
_CRS_NAMES = frozenset({"", "SIRGAS2000", "WGS84"})


class PmqcSample(msgspec.Struct, frozen=True, gc=False):
    key: str
    point: Point
    observed_at: str
    state: str
    """`current`, or how it is stale or in conflict."""
    is_sound: bool
    """Whether it lies in its town, and is exact enough to measure rules against."""


def check_anp_points(
    listings: Sequence[Listing], boundaries: "Boundaries | None"
) -> dict[str, Point | str]:
    """By CNPJ, the usable point, or the reason why it is set aside."""
    checked = {s.cnpj: _read(s.anp_point) for s in listings if s.anp_point}
    points = {cnpj: point for cnpj, point in checked.items() if isinstance(point, Point)}
    placed = [listing for listing in listings if listing.cnpj in points]
    # A plot's former owners do not make its point a placeholder.
    shared = placeholders(points[listing.cnpj] for listing in placed if not listing.succeeded)
    outside = _outside_town(placed, [points[listing.cnpj] for listing in placed], boundaries)
    for listing, is_outside in zip(placed, outside, strict=True):
        if is_outside:
            checked[listing.cnpj] = "outside_municipality"
        elif shared and in_microdegrees(points[listing.cnpj]) in shared:
            checked[listing.cnpj] = "shared_point"
    return checked


def _read(given: AnpPoint) -> Point | str:
    if given.latitude is None or given.longitude is None:
        return "missing_coordinates"
    if fault := point_fault(given.latitude, given.longitude):
        return fault
    return Point(given.latitude, given.longitude) if _has_usable_crs(given) else "srid_invalid"


def _has_usable_crs(point: AnpPoint) -> bool:
    if point.srid == "4674" and point.crs_name == "SIRGAS2000":
        return True
    if not (point.srid or point.crs_name):
        return point.source == "anp-web-export"  # the export has no such column
    return point.srid in _SRIDS and compact(point.crs_name) in _CRS_NAMES


def in_microdegrees(point: Point) -> Point:
    return Point(round(point.latitude * 1e6), round(point.longitude * 1e6))


def placeholders(points: Iterable[Point]) -> set[Point]:
    """The points, in microdegrees, that too many stations share to be any one's."""
    sharing = Counter(map(in_microdegrees, points))
    return {point for point, stations in sharing.items() if stations >= SHARED_BY_STATIONS}


def _outside_town(
    listings: Sequence[Listing], points: Sequence[Point], boundaries: "Boundaries | None"
) -> list[bool]:
    if boundaries is None:
        return [False] * len(points)
    towns = [listing.municipality_ibge for listing in listings]
    return [gap_m > MAX_OUTSIDE_TOWN_M for gap_m in boundaries.outside_m(towns, points)]


def check_pmqc_points(
    listings: Sequence[Listing], pmqc: Sequence[PmqcPoint], boundaries: "Boundaries | None"
) -> dict[str, list[PmqcSample]]:
    """By CNPJ, newest first."""
    by_cnpj = {listing.cnpj: listing for listing in listings}
    rows = [row for row in pmqc if row.cnpj in by_cnpj]
    rows.sort(key=lambda p: (p.observed_at, p.sample_ref, p.latitude, p.longitude), reverse=True)
    points = [Point(row.latitude, row.longitude) for row in rows]
    outside = _outside_town([by_cnpj[row.cnpj] for row in rows], points, boundaries)
    stale_before = ""
    if (latest := max((listing.effective_at for listing in listings), default="")) > "1900":
        stale_before = (date.fromisoformat(latest[:10]) - timedelta(PMQC_STALE_DAYS)).isoformat()
    samples: dict[str, list[PmqcSample]] = defaultdict(list)
    for row, point, is_outside in zip(rows, points, outside, strict=True):
        state = "stale_observation" if row.observed_at < stale_before else "current"
        if stale_before <= row.observed_at < by_cnpj[row.cnpj].published_at:
            state = "predates_evidence"
        is_exact = all(round(degrees, 2) != degrees for degrees in (row.latitude, row.longitude))
        key, is_sound = f"pmqc:{row.sample_ref}", is_exact and not is_outside
        samples[row.cnpj].append(PmqcSample(key, point, row.observed_at, state, is_sound))
    for own in samples.values():
        if _conflict([sample.point for sample in own]):
            own[:] = [msgspec.structs.replace(s, state="conflicting_point") for s in own]
    return samples


def _conflict(points: list[Point]) -> bool:
    # Years of samples cluster at the forecourt, and then no pair needs measuring.
    if all(distance_m(points[0], point) <= PMQC_CONFLICT_M / 2 for point in points[1:]):
        return False
    return any(distance_m(*pair) > PMQC_CONFLICT_M for pair in combinations(points, 2))
