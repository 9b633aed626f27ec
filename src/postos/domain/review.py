"""The review gate: what a reviewer may call a station's place, and the record of it."""

import hashlib
from collections.abc import Sequence
from typing import Literal

import msgspec

from postos.domain.crs import SIRGAS_2000, WGS_84, geodesic_m, to_wgs84
from postos.domain.errors import RefusedError
from postos.domain.geo import point_fault
from postos.domain.location import Candidate, Listing

WITNESS_RADIUS_M = 150.0
MAX_REVIEWER_CHARS = 120
MAX_EVIDENCE_CHARS = 2000
REVIEWER_LICENSE = "reviewer-supplied"

Action = Literal["accept", "reject", "suggest"]

_DISCARDED = ("set_aside", "rejected")
_POINT_FAULTS = {
    "invalid_point": "is not a place; give its latitude and longitude in degrees",
    "suspect_swap": "is outside Brazil; its latitude and longitude look swapped",
    "out_of_brazil": "is outside Brazil; check the signs of its latitude and longitude",
}


class Signature(msgspec.Struct, frozen=True):
    """Who speaks, on what written grounds, and when. `sign` makes one."""

    reviewer: str
    evidence: str
    recorded_at: str


class Review(msgspec.Struct, frozen=True, kw_only=True):
    """One entry in the append-only log."""

    cnpj: str
    action: Action
    candidate: Candidate
    address_key: str
    confirmed_by: tuple[str, ...] = ()
    reviewer: str
    evidence: str
    crs_operation: str = ""
    checksum: str = ""
    """SHA-256 of `review-v1|` and this entry as compact JSON, with this field empty."""
    recorded_at: str


def sign(reviewer: str, evidence: str, now: str) -> Signature:
    reviewer = _plain_text(reviewer, "reviewer's name", MAX_REVIEWER_CHARS)
    if not reviewer:
        raise RefusedError("a review needs a named reviewer; say who is answerable for it")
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


def choose(candidates: Sequence[Candidate], key: str | None) -> Candidate:
    """The candidate with this key; else the pin; else the best, unless that would break a tie."""
    keys = ", ".join(dict.fromkeys(candidate.key for candidate in candidates))
    if not candidates:
        raise RefusedError("this station has no candidate point; give or suggest one")
    if key is not None:
        # `anp` occurs twice once ANP has moved a reviewed point, and then names the new one.
        if named := [candidate for candidate in candidates if candidate.key == key.strip()]:
            return named[-1]
        raise RefusedError(f"this station has no candidate {key[:40]!r}; it has {keys}")
    standing = [candidate for candidate in candidates if candidate.outcome not in _DISCARDED]
    matched = [candidate for candidate in standing if candidate.outcome != "reference"]
    suggested = [candidate for candidate in standing if candidate.family == "review"]
    sampled = [candidate for candidate in standing if candidate.reason != "conflicting_point"]
    best = matched[:1] or suggested or sampled[:1]
    if len(best) != 1:
        raise RefusedError(f"no candidate of this station is the best; name one of {keys}")
    return best[0]


def usable_point(candidate: Candidate) -> tuple[float, float]:
    if candidate.key == "anp" and candidate.outcome == "set_aside":
        raise RefusedError(f"ANP's point is set aside ({candidate.reason}); give another point")
    if candidate.latitude is None or candidate.longitude is None:
        raise RefusedError(f"candidate {candidate.key} has no coordinates; give another point")
    if fault := point_fault(candidate.latitude, candidate.longitude):
        raise RefusedError(f"the point {_POINT_FAULTS[fault]}")
    return candidate.latitude, candidate.longitude


def acceptance(
    listing: Listing, chosen: Candidate, candidates: Sequence[Candidate], signature: Signature
) -> Review:
    """The gate. It raises RefusedError unless another family or written evidence backs `chosen`."""
    latitude, longitude, operation = to_wgs84(*usable_point(chosen), _crs(chosen, listing))
    families = {other.family for other in candidates if _is_witness(other, latitude, longitude)} - {
        chosen.family
    }
    # A directory of places may add its word to two others, but cannot be one of the two.
    places = {chosen.family, *families} - {"anp", "osm", "cnefe", "review"}
    is_corroborated = len({chosen.family, *families} - places) >= 2
    if not (is_corroborated or signature.evidence):
        lack = "no independent source backs"
        if families:
            lack = f"{min(places).title()} is never sole proof of"
        raise RefusedError(
            f"{lack} {chosen.key} within {WITNESS_RADIUS_M:.0f} m; "
            "give written evidence, or choose another candidate"
        )
    return _sealed(
        entry("accept", listing, chosen, signature),
        candidate=msgspec.structs.replace(chosen, latitude=latitude, longitude=longitude),
        confirmed_by=tuple(sorted(families)),
        crs_operation=operation,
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


def _sealed(review: Review, **changes: object) -> Review:
    review = msgspec.structs.replace(review, checksum="", **changes)
    checksum = hashlib.sha256(b"review-v1|" + msgspec.json.encode(review)).hexdigest()
    return msgspec.structs.replace(review, checksum=checksum)


def _is_witness(candidate: Candidate, latitude: float, longitude: float) -> bool:
    if candidate.family == "review" or candidate.outcome in _DISCARDED:
        return False
    if candidate.latitude is None or candidate.longitude is None:
        return False
    gap_m = geodesic_m(latitude, longitude, candidate.latitude, candidate.longitude)
    return gap_m <= WITNESS_RADIUS_M


def _crs(candidate: Candidate, listing: Listing) -> str:
    given = listing.anp_point
    if candidate.key == "anp" and given and (given.srid.endswith("4326") or "84" in given.crs_name):
        return WGS_84
    return SIRGAS_2000 if candidate.family in ("anp", "cnefe") else WGS_84


def _plain_text(text: str, name: str, max_chars: int) -> str:
    text = " ".join(text.split())
    if len(text) > max_chars or not text.isprintable():
        raise RefusedError(f"the {name} must be printable text of at most {max_chars:,} characters")
    return text
