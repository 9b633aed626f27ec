"""Checks on the points that ANP gives: its own, and those logged with PMQC samples."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from itertools import chain, combinations

import msgspec

from postos.domain.places.evidence import AnpPoint, PmqcPoint
from postos.domain.places.geo import point_fault
from postos.domain.places.location import Listing
from postos.domain.policy import SHARED_BY_STATIONS
from postos.domain.text import compact
from postos.locate.geometry import Point, distance_m, may_be_in_uf, outside_town_m

MAX_OUTSIDE_TOWN_M = 2000.0
MAX_FROM_TOWN_POINTS_M = 100_000.0
"""Few municipalities reach so far from every one of their stations."""
PMQC_CONFLICT_M = 1000.0
PMQC_STALE_DAYS = 1095

_SRIDS = frozenset({"", "4674", "4326", "EPSG:4674", "EPSG:4326"})
_CRS_NAMES = frozenset({"", "SIRGAS2000", "WGS84"})


class PmqcSample(msgspec.Struct, frozen=True, gc=False, array_like=True):
    key: str
    point: Point
    observed_at: str
    state: str
    """`current`, or how it is stale or in conflict."""
    is_exact: bool
    """Whether it has over two decimals, which would leave it up to 800 m off."""
    is_in_town: bool


def check_anp_points(
    listings: Sequence[Listing], on_placeholders: Collection[str], boundary_wkb: bytes
) -> dict[str, Point | str]:
    """By CNPJ, for one town, the usable point or the reason why it is set aside."""
    checked = {listing.cnpj: read_anp_point(listing.anp_point) for listing in listings}
    points = {cnpj: point for cnpj, point in checked.items() if isinstance(point, Point)}
    outside = _outside_town(list(points.values()), boundary_wkb)
    for cnpj, is_outside in zip(points, outside, strict=True):
        if is_outside:
            checked[cnpj] = "outside_municipality"
        elif cnpj in on_placeholders:
            checked[cnpj] = "shared_point"
    if not boundary_wkb:
        checked |= dict.fromkeys(_far_from_town(listings, checked), "far_from_town")
    return checked


def _far_from_town(listings: Sequence[Listing], checked: Mapping[str, Point | str]) -> list[str]:
    """Without a boundary, the state's extent and the town's other points stand in for it."""
    usable = [(s, point) for s in listings if isinstance(point := checked[s.cnpj], Point)]
    fellows = [(s, point) for s, point in usable if s.is_present and may_be_in_uf(s.uf, point)]

    def is_far(listing: Listing, point: Point) -> bool:
        gaps_m = (distance_m(point, other) for s, other in fellows if s is not listing)
        first_m = next(gaps_m, 0)
        return all(gap_m > MAX_FROM_TOWN_POINTS_M for gap_m in chain([first_m], gaps_m))

    return [s.cnpj for s, point in usable if not may_be_in_uf(s.uf, point) or is_far(s, point)]


def read_anp_point(given: AnpPoint | None) -> Point | str:
    """Or why it cannot be a station's anywhere, which is empty if there is none."""
    if given is None:
        return ""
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


def _outside_town(points: Sequence[Point], boundary_wkb: bytes) -> list[bool]:
    return [gap_m > MAX_OUTSIDE_TOWN_M for gap_m in outside_town_m(points, boundary_wkb)]


def check_pmqc_points(
    listings: Sequence[Listing], pmqc: Mapping[str, Sequence[PmqcPoint]], boundary_wkb: bytes
) -> dict[str, list[PmqcSample]]:
    """By CNPJ, for one town, newest first."""
    if not pmqc:
        return {}
    by_cnpj = {listing.cnpj: listing for listing in listings}
    rows = [row for own in pmqc.values() for row in own]
    rows.sort(key=lambda p: (p.observed_at, p.sample_ref, p.latitude, p.longitude), reverse=True)
    points = [Point(row.latitude, row.longitude) for row in rows]
    outside = _outside_town(points, boundary_wkb)
    samples: dict[str, list[PmqcSample]] = {cnpj: [] for cnpj in pmqc}
    for row, point, is_outside in zip(rows, points, outside, strict=True):
        own = samples[row.cnpj]
        state = _age(row.observed_at, (own[0] if own else row).observed_at, by_cnpj[row.cnpj])
        is_exact = all(round(degrees, 2) != degrees for degrees in (row.latitude, row.longitude))
        key = f"pmqc:{row.sample_ref}"
        own.append(PmqcSample(key, point, row.observed_at, state, is_exact, not is_outside))
    for own in samples.values():
        if _conflict([sample.point for sample in own]):
            own[:] = [msgspec.structs.replace(s, state="conflicting_point") for s in own]
    return samples


def _age(observed_at: str, newest_sample_at: str, listing: Listing) -> str:
    """Judged by the station's own dates, so that a wrong date elsewhere changes nothing."""
    if not observed_at:
        return "stale_observation"
    latest = max(newest_sample_at, listing.brand_since, listing.authorized_on)
    age = date.fromisoformat(latest[:10]) - date.fromisoformat(observed_at[:10])
    if age.days > PMQC_STALE_DAYS:
        return "stale_observation"
    return "predates_evidence" if observed_at < listing.authorized_on else "current"


def _conflict(points: list[Point]) -> bool:
    # Years of samples cluster at the forecourt, and then no pair needs measuring.
    if all(distance_m(points[0], point) <= PMQC_CONFLICT_M / 2 for point in points[1:]):
        return False
    return any(distance_m(*pair) > PMQC_CONFLICT_M for pair in combinations(points, 2))
