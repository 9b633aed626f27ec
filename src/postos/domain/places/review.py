"""The two 150 m rules: what a reviewer may call a pin, and whether a device was at it."""

import hashlib
import math
import re
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Annotated, Literal, get_args

import msgspec

from postos.domain.errors import InputError, RefusedError, StaleError
from postos.domain.fields import about, described
from postos.domain.identity.cnpj import without_valid_cpf
from postos.domain.places.evidence import AnpPoint
from postos.domain.places.geo import SIRGAS_2000, WGS_84, geodesic_m, point_fault, to_wgs84
from postos.domain.places.location import Candidate, Doubt, Listing
from postos.domain.station import Station, as_station_field

WITNESS_RADIUS_M = 150.0
COPIED_WITHIN_M = 1.0
"""A point this near a source's is that point, rounded."""
FEWEST_COPIED_DECIMALS = 4
MAX_REVIEWER_CHARS = 120
MAX_EVIDENCE_CHARS = 2000
REVIEWER_LICENSE = "reviewer-supplied"
WITHHELD = "withheld"
"""What a release has in the place of private words."""

Action = Literal["accept", "reject", "suggest", "undo"]

RULE_WITHHELD, SUGGESTION, L1_MATCH = "rule_withheld", "suggestion", "l1_match"
DOUBTS = get_args(Doubt)
_ABOUT_THE_REGISTRY = ("conflicting_evidence", "registration_closed")
REASONS = (
    *DOUBTS,
    *("exact_match_far_from_anp", "cnpj_tag_elsewhere", "review_reopened", "pin_rejected"),
    *("sources_disagree", "anp_point_set_aside", SUGGESTION, RULE_WITHHELD, "conflicting_pmqc"),
    *_ABOUT_THE_REGISTRY,
    L1_MATCH,
)
"""Why a station waits, worst first: a wrong pin does more harm than a missing one."""

_PAST_TENSE = {
    "accept": "accepted",
    "reject": "rejected",
    "suggest": "suggested",
    "undo": "undid the verdict on",
}

_REVISION = re.compile(r"(\d{1,10})-[0-9a-f]{8}", re.ASCII)
_DISCARDED = ("set_aside", "rejected")
_SURVEYS = {"anp", "osm", "cnefe"}
_POINT_FAULTS = {
    "invalid_point": (
        "not_a_place",
        "is not a place",
        "give its latitude and longitude in degrees",
    ),
    "suspect_swap": ("swapped", "is outside Brazil", "its latitude and longitude look swapped"),
    "out_of_brazil": (
        "outside_brazil",
        "is outside Brazil",
        "check the signs of its latitude and longitude",
    ),
}

CAPTURE_RADIUS_M = 150.0
MAX_FIX_ACCURACY_M = 50.0
MAX_FIX_AGE_S = 120.0
MAX_CLOCK_LEAD_S = 30.0
"""A device's clock may run this far ahead of ours."""

Reason = Literal[
    "within_radius",
    "not_reviewed",
    "invalid_fix",
    "mocked_fix",
    "stale_fix",
    "future_fix",
    "inaccurate_fix",
    "too_far",
]


class Signature(msgspec.Struct, frozen=True):
    """Who speaks, on what written grounds, and when. `sign` makes one."""

    reviewer: str
    evidence: str
    recorded_at: str


class Review(msgspec.Struct, frozen=True, kw_only=True):
    """One entry of the append-only review log."""

    cnpj: Annotated[str, as_station_field("cnpj")]
    action: Annotated[Action, about("What the reviewer did", "accept")]
    candidate: Annotated[Candidate, described("The point concerned; on WGS 84 if accepted")]
    address_key: Annotated[str, about("Stands for the address that it holds for", "5e1f09ab")]
    confirmed_by: Annotated[tuple[str, ...], about("The families that backed it", ["osm"])] = ()
    reviewer: Annotated[str, about("Who decided", "reviewer-1")]
    evidence: Annotated[str, about("How they knew", "site visit 88")]
    crs_operation: Annotated[
        str, about("What brought an accepted point to WGS 84", "EPSG:4326: no transformation")
    ] = ""
    checksum: Annotated[
        str,
        about("SHA-256 of `review-v1|` and the stored entry as compact JSON, this field empty", ""),
    ] = ""
    recorded_at: Annotated[str, about("When, in UTC", "2026-06-01T09:30:00Z")]
    answered: Annotated[
        tuple[str, ...] | msgspec.UnsetType,
        about("The registry's faults that an acceptance was made in sight of", []),
    ] = msgspec.UNSET


class LogEntry(Review, frozen=True, kw_only=True):
    """A review as the log shows it. An undo repeats the candidate of the verdict it takes back."""

    id: Annotated[int, about("Its place in the log", 12)]
    undone_by: Annotated[int | None, about("The `id` of the entry that took it back", 13)] = None

    def __str__(self) -> str:
        deed = f"{_PAST_TENSE[self.action]} {self.candidate.key}"
        return f"{self.reviewer} {deed} at {self.recorded_at}"

    def is_by(self, reviewer: str) -> bool:
        return self.reviewer.casefold() == without_valid_cpf(reviewer).casefold()

    @property
    def needs_witness(self) -> bool:
        """What is written for all L1 matches at once says nothing about any one of them."""
        return not self.evidence or self.candidate.reason == L1_MATCH


def sign(reviewer: str, evidence: str, now: str) -> Signature:
    reviewer = _plain_text(reviewer, "reviewer's name", MAX_REVIEWER_CHARS)
    if not reviewer:
        raise RefusedError(
            "a review needs a named reviewer", "say who is answerable for it", code="needs_name"
        )
    return Signature(reviewer, _plain_text(evidence, "evidence", MAX_EVIDENCE_CHARS), now)


def own_point(point: tuple[float, float], kind: Literal["review", "suggestion"]) -> Candidate:
    """A point that a person gives. It names nobody, because it is public once accepted."""
    latitude, longitude = map(float, point)
    digest = hashlib.sha256(repr((latitude, longitude)).encode()).hexdigest()
    return Candidate(
        key=f"{kind}:{digest[:8]}",
        family="review",
        source="review",
        license=REVIEWER_LICENSE,
        latitude=latitude,
        longitude=longitude,
        rule=kind,
        outcome="reference",
        reason="awaiting_review",
    )


def original_of(given: Candidate, candidates: Sequence[Candidate]) -> Candidate:
    """The source's point that a person has copied, which keeps its licence; else `given`."""
    if given.family != "review":
        return given
    typed, copied = usable_point(given), {}
    for each in candidates:
        if each.family == "review" or _is_set_aside(each) or not (point := position(each)):
            continue
        gap_m = geodesic_m(*typed, *point)
        rounded = tuple(round(degrees, FEWEST_COPIED_DECIMALS) for degrees in point)
        if gap_m <= COPIED_WITHIN_M or rounded == typed:
            copied[each] = gap_m
    return min(copied, key=copied.__getitem__, default=given)


def choose(candidates: Sequence[Candidate], key: str | None) -> Candidate:
    """The candidate with this key; else the pin; else the best, unless that would break a tie."""
    keys = ", ".join(dict.fromkeys(candidate.key for candidate in candidates))
    if not candidates:
        raise RefusedError("this station has no candidate point", "give or suggest one")
    if key is not None:
        # `anp` occurs twice once ANP has moved a reviewed point, and then names the new one.
        if named := [candidate for candidate in candidates if candidate.key == key.strip()]:
            return named[-1]
        raise RefusedError(f"this station has no candidate {key[:40]!r}", f"it has {keys}")
    standing = [candidate for candidate in candidates if candidate.outcome not in _DISCARDED]
    matched = [candidate for candidate in standing if candidate.outcome != "reference"]
    suggested = [candidate for candidate in standing if candidate.family == "review"]
    sampled = [candidate for candidate in standing if candidate.reason != "conflicting_point"]
    best = matched[:1] or suggested or sampled[:1]
    if len(best) != 1:
        raise RefusedError("no candidate of this station is the best", f"name one of {keys}")
    return best[0]


def pin_among(candidates: Sequence[Candidate]) -> Candidate | None:
    return next((each for each in candidates if each.outcome == "pin"), None)


def position(placed: Candidate | Station | AnpPoint) -> tuple[float, float] | None:
    if placed.latitude is None or placed.longitude is None:
        return None
    return placed.latitude, placed.longitude


def usable_point(candidate: Candidate) -> tuple[float, float]:
    if _is_set_aside(candidate):
        raise RefusedError(
            f"ANP's point is set aside ({candidate.reason})", "give another point", code="set_aside"
        )
    if candidate.latitude is None or candidate.longitude is None:
        raise RefusedError(
            f"candidate {candidate.key} has no coordinates",
            "give another point",
            code="not_a_place",
        )
    if fault := point_fault(candidate.latitude, candidate.longitude):
        code, cause, remedy = _POINT_FAULTS[fault]
        raise RefusedError(f"the point {cause}", remedy, code=code)
    return candidate.latitude, candidate.longitude


def witnesses(chosen: Candidate, candidates: Sequence[Candidate]) -> list[Candidate]:
    """The other families' points within 150 m."""
    point = position(chosen)
    return [
        other
        for other in candidates
        if other.family not in (chosen.family, "review") and other.outcome not in _DISCARDED
        if point and (theirs := position(other)) and geodesic_m(*point, *theirs) <= WITNESS_RADIUS_M
    ]


def is_corroborated(families: Collection[str]) -> bool:
    """A directory of places may add its word to two others, but cannot be one of the two."""
    return len(_SURVEYS.intersection(families)) >= 2


def acceptance(
    listing: Listing,
    chosen: Candidate,
    candidates: Sequence[Candidate],
    signature: Signature,
    reasons: Sequence[str] = (),
) -> Review:
    """The gate. It raises RefusedError unless another family or written evidence backs `chosen`."""
    if chosen.family == "review" and not signature.evidence:
        raise RefusedError(
            "a point that a person gave needs written evidence",
            "say how you know it",
            code="needs_evidence",
        )
    latitude, longitude, operation = to_wgs84(*usable_point(chosen), _crs(chosen, listing))
    families = {witness.family for witness in witnesses(chosen, candidates)}
    if not (is_corroborated({chosen.family, *families}) or signature.evidence):
        lack = "no independent source backs"
        if families:
            lack = f"{min({chosen.family, *families} - _SURVEYS).title()} is never sole proof of"
        raise RefusedError(
            f"{lack} {chosen.key} within {WITNESS_RADIUS_M:.0f} m",
            "give written evidence, or choose another candidate",
            code="needs_witness",
        )
    return _sealed(
        entry("accept", listing, chosen, signature),
        candidate=msgspec.structs.replace(chosen, latitude=latitude, longitude=longitude),
        confirmed_by=tuple(sorted(families)),
        crs_operation=operation,
        answered=tuple(r for r in reasons if r in _ABOUT_THE_REGISTRY) or msgspec.UNSET,
    )


def entry(action: Action, listing: Listing, candidate: Candidate, signature: Signature) -> Review:
    return _sealed(
        Review(
            cnpj=listing.cnpj,
            action=action,
            candidate=candidate,
            address_key=listing.address_key,
            **msgspec.structs.asdict(signature),
        )
    )


def anonymous(said: Review) -> Review:
    """That there was evidence decides whether an acceptance stands; what it said does not."""
    bare = Review(**{name: getattr(said, name) for name in Review.__struct_fields__})
    return _sealed(bare, reviewer=WITHHELD, evidence=said.evidence and WITHHELD)


def revision(station: Station, candidates: Sequence[Candidate], log: Sequence[LogEntry]) -> str:
    """Names what a reviewer sees: the station's last log entry, its address and its points."""
    points = [(c.key, c.latitude, c.longitude, c.outcome == "pin") for c in candidates]
    seen = msgspec.json.encode((station.municipality_ibge, station.address, points))
    return f"{log[-1].id if log else 0}-{hashlib.sha256(seen).hexdigest()[:8]}"


def require_revision(given: str | None, current: str, log: Sequence[LogEntry]) -> None:
    """Raise StaleError, saying what happened meanwhile, unless `given` is absent or current."""
    if given is None or given.strip() == current:
        return
    found = _REVISION.fullmatch(given.strip())
    if not found:
        raise InputError(f"{given[:40]!r} is not a revision", "`postos review log CNPJ` shows it")
    news = [str(each) for each in log if each.id > int(found[1])]
    change = ", then ".join(news[-3:]) or "its address or its candidate points are different"
    raise StaleError(
        f"the station changed since you opened it: {change}", f"look again (revision {current})"
    )


def overturned_by(
    verdict: Review, station: Station, standing: Sequence[LogEntry]
) -> LogEntry | None:
    """The standing verdict on the station that this one would contradict, if any."""
    chosen, pin = verdict.candidate, position(station)
    said = [each for each in standing if each.address_key == verdict.address_key]
    accepted = [each for each in said if each.action == "accept"]
    if accepted and pin and station.location_quality == "reviewed":
        point = position(chosen)
        gap_m = geodesic_m(*pin, *point) if point else math.inf
        if verdict.action == "accept" and gap_m > COPIED_WITHIN_M:
            return accepted[-1]
        # It may fall with its witness.
        if verdict.action == "reject" and (chosen.outcome == "pin" or chosen.family != "review"):
            return accepted[-1] if gap_m <= WITNESS_RADIUS_M else None
    if verdict.action == "accept" and chosen.outcome == "rejected":
        return next((each for each in reversed(said) if each.candidate.key == chosen.key), None)
    return None


def _sealed(review: Review, **changes: object) -> Review:
    review = msgspec.structs.replace(review, checksum="", **changes)
    checksum = hashlib.sha256(b"review-v1|" + msgspec.json.encode(review)).hexdigest()
    return msgspec.structs.replace(review, checksum=checksum)


def _is_set_aside(candidate: Candidate) -> bool:
    return candidate.key == "anp" and candidate.outcome == "set_aside"


def _crs(candidate: Candidate, listing: Listing) -> str:
    given = listing.anp_point
    if candidate.key == "anp" and given and (given.srid.endswith("4326") or "84" in given.crs_name):
        return WGS_84
    return SIRGAS_2000 if candidate.family in ("anp", "cnefe") else WGS_84


def _plain_text(text: str, name: str, max_chars: int) -> str:
    text = " ".join(text.split())
    if len(text) > max_chars or not text.isprintable():
        raise RefusedError(
            f"the {name} must be printable text of at most {max_chars:,} characters",
            code="unprintable",
        )
    return text


class Fix(msgspec.Struct, frozen=True):
    """Where a device says that it was, in WGS 84."""

    latitude: Annotated[float, about("Degrees north", -22.8942)]
    longitude: Annotated[float, about("Degrees east", -43.1221)]
    accuracy_m: Annotated[float, about("The radius that the device reports, in metres", 12.0)]
    taken_at: Annotated[datetime, about("When, with its UTC offset", "2026-03-01T09:30:00-03:00")]
    mocked: Annotated[bool, about("Whether the device says that the fix is simulated", False)] = (
        False
    )


class CaptureResult(msgspec.Struct, frozen=True):
    passed: Annotated[bool, about("Whether the device was at the station", True)]
    reason: Annotated[Reason, about("Why, or the first check that failed", "within_radius")]
    distance_m: Annotated[
        float | None, about("Metres from the pin; absent without one, or for an invalid fix", 31.5)
    ]


def check_capture(station: Station, fix: Fix, now: datetime) -> CaptureResult:
    """Only distance counts: a fix across a municipal border is as good as any."""
    if fix.taken_at.utcoffset() is None:
        raise InputError(
            "the fix's time has no UTC offset", "write it as 2026-03-01T09:30:00-03:00"
        )
    distance_m = None
    if station.latitude is not None and station.longitude is not None and _is_valid(fix):
        distance_m = geodesic_m(station.latitude, station.longitude, fix.latitude, fix.longitude)
    if station.location_quality != "reviewed":
        return CaptureResult(False, "not_reviewed", distance_m)
    if distance_m is None:
        return CaptureResult(False, "invalid_fix", None)
    if fault := _fault(fix, now):
        return CaptureResult(False, fault, distance_m)
    is_near = distance_m <= CAPTURE_RADIUS_M
    return CaptureResult(is_near, "within_radius" if is_near else "too_far", distance_m)


def _is_valid(fix: Fix) -> bool:
    # Devices report an accuracy of 0 when they have none. NaN fails every comparison.
    return abs(fix.latitude) <= 90 and abs(fix.longitude) <= 180 and fix.accuracy_m > 0


def _fault(fix: Fix, now: datetime) -> Reason | None:
    age_s = (now - fix.taken_at).total_seconds()
    if fix.mocked:
        return "mocked_fix"
    if age_s > MAX_FIX_AGE_S:
        return "stale_fix"
    if age_s < -MAX_CLOCK_LEAD_S:
        return "future_fix"
    return "inaccurate_fix" if fix.accuracy_m > MAX_FIX_ACCURACY_M else None
