"""The points offered for a station's pin, best first, and why one may still be wrong."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from postos.domain.identity.cnpj import without_cpf
from postos.domain.places.location import ANP_LICENSE, Candidate, Decision, Doubt, Outcome, Tier
from postos.locate.approximate import is_far_outside
from postos.locate.calibrate import FUEL_AT_ADDRESS_RULES, WITHIN_M, Calibration
from postos.locate.decide.state import StationState, has_registry_address
from postos.locate.geometry import SAME_PLACE_M, SAME_PLOT_M, Point, distance_m
from postos.locate.match.assignment import CNEFE_BUSINESS, Match, Tie
from postos.locate.match.rules import is_compatible
from postos.locate.profile.points import PMQC_CONFLICT_M, in_microdegrees
from postos.locate.profile.records import Site
from postos.locate.reviews import accepted_point

FAR_FROM_STREET_M = 500.0
"""Nine in ten real points lie within 150 m of their street, and few of the rest within this."""

_PROVIDERS = {"osm": "openstreetmap", "cnefe": "ibge-cnefe-2022"}
_REASONS = {
    "l1_cnpj": "cnpj_tag",
    "l1_address": "address_50m",
    "osm_cnpj": "cnpj_tag",
    "osm_address": "address_municipality",
    "cnefe_address": "cnefe_establishment",
    CNEFE_BUSINESS: "cnefe_establishment",
}


class Offer(msgspec.Struct, frozen=True, gc=False):
    """A point that becomes the pin if its rule is published and no earlier offer is."""

    tier: Tier
    quality: str
    point: Point
    candidate: Candidate


def offers(station: StationState, owners: Mapping[str, str]) -> list[Offer]:
    if verdict := station.review.accepted:
        chosen = replace(
            verdict.candidate,
            rule="review",
            outcome="pin",
            reason="accepted_by_reviewer",
            distance_m=0.0,
        )
        return [Offer("L1", "reviewed", accepted_point(verdict), chosen)]
    if station.anp:
        return list(_beside_anp_point(station, station.anp, owners))
    matches = sorted(station.matches, key=lambda match: not match.is_base)
    return [_from_site(m) for m in matches if m.is_base or not _sources_disagree(station)]


def _sources_disagree(station: StationState) -> bool:
    osm, cnefe = station.osm, station.cnefe
    return bool(osm and cnefe and distance_m(osm.site.point, cnefe.site.point) > SAME_PLOT_M)


def _beside_anp_point(
    station: StationState, point: Point, owners: Mapping[str, str]
) -> Iterator[Offer]:
    """Only OSM's base rules outrank ANP's point, whether or not that may be published."""
    if l1 := station.l1:
        candidate = anp_candidate(station, l1.rule, "pin", _REASONS[l1.rule], 0.0)
        if candidate.source == "anp-revendedores-api":
            candidate = replace(candidate, source="registry-api")
        yield Offer("L1", "anp-reported", point, candidate)
        return
    osm = station.osm
    if osm and osm.rule == "osm_cnpj":
        yield _from_site(osm, "distance_exceeded")
        return
    if (
        osm
        and osm.rule == "osm_address"
        and has_registry_address(station, osm.site)
        and distance_m(point, osm.site.point) <= SAME_PLACE_M
    ):
        yield _from_site(osm)
    reason = _why_unconfirmed(station, point, owners)
    candidate = anp_candidate(station, "anp_point", "pin", reason, 0.0)
    yield Offer("L3", "anp-reported", point, candidate)


def _from_site(match: Match, reason: str = "") -> Offer:
    reason = reason or _REASONS.get(match.rule, "calibrated_rule")
    candidate = site_candidate(match.site, match.rule, "pin", reason, 0.0)
    if match.site.family == "osm":
        return Offer("L2", "osm-mapped", match.site.point, candidate)
    return Offer("L4", "address-point", match.site.point, candidate)


def anp_candidate(
    station: StationState, rule: str, outcome: Outcome, reason: str, from_pin_m: float | None
) -> Candidate:
    given = station.listing.anp_point
    assert given is not None
    return Candidate(
        key="anp",
        family="anp",
        source=given.source,
        license=ANP_LICENSE,
        latitude=given.latitude,
        longitude=given.longitude,
        rule=rule,
        outcome=outcome,
        reason=reason,
        observed_at=given.observed_at,
        distance_m=from_pin_m,
    )


def site_candidate(
    site: Site, rule: str, outcome: Outcome, reason: str, from_pin_m: float | None
) -> Candidate:
    return Candidate(
        key=site.key,
        family=site.family,
        source=_PROVIDERS.get(site.family) or f"{site.family}-places",
        license=site.license,
        latitude=site.point.latitude,
        longitude=site.point.longitude,
        rule=rule,
        outcome=outcome,
        reason=reason,
        label=without_cpf(site.label),
        distance_m=from_pin_m,
    )


def unsettled_ties(station: StationState) -> dict[str, Tie]:
    """The ties that no later rule settled, by reason."""
    ties: dict[str, Tie] = {}
    for family, tie in station.ties.items():
        ties.setdefault("site_taken" if tie.is_taken else f"ambiguous_{family}", tie)
    return ties


def _why_unconfirmed(station: StationState, anp: Point, owners: Mapping[str, str]) -> str:
    """What kept ANP's point at L3: the alphabetically first obstacle, as the hand-off wants it."""
    osm = station.osm
    if "osm" in station.ties:
        return "ambiguous_osm"
    if osm and osm.is_base and distance_m(anp, osm.site.point) > SAME_PLACE_M:
        return "distance_exceeded"
    if not station.listing.address.number:
        return "missing_number"
    if osm:
        return "name_mismatch" if osm.rule == "osm_address_only" else "missing_osm"
    return _osm_outside_town(station, owners) or "missing_osm"


def why_unpinned(station: StationState, owners: Mapping[str, str]) -> str:
    """The obstacle that came nearest to a pin, for a station with nothing on offer."""
    entry = station.matched.checked
    if station.review.rejected and not (station.matches or _has_open_tie(station)):
        return "rejected_by_reviewer"
    if entry.anp_fault:
        return entry.anp_fault
    if entry.profile is None or not (entry.has_cnefe or entry.has_osm):
        return "no_api_point"
    if station.matches:
        return "sources_disagree"
    if station.barred:
        return "site_taken"
    if obstacle := next(iter(unsettled_ties(station)), "") or _osm_outside_town(station, owners):
        return obstacle
    if not (entry.has_cnefe or entry.osm_may_cover_town):
        return "no_api_point"
    if not any(address.street for address in entry.profile.addresses):
        return "missing_address"
    if not any(address.number for address in entry.profile.addresses):
        return "missing_number"
    return "missing_cnefe" if entry.has_cnefe else "missing_osm"


def _has_open_tie(station: StationState) -> bool:
    rejected = station.review.rejected
    return any(site.key not in rejected for tie in station.ties.values() for site in tie.sites)


def _osm_outside_town(station: StationState, owners: Mapping[str, str]) -> str:
    """Why a site with the station's tag or address was never tried, if there is one."""
    if station.matched.checked.osm_tagged_elsewhere:
        return "municipality_mismatch"
    have_town = [
        site.has_town
        for site in station.matched.checked.osm_at_address
        if site.key not in owners and station.profile and is_compatible(station.profile, site)
    ]
    if not have_town:
        return ""
    return "municipality_mismatch" if all(have_town) else "missing_municipality"


def _disagreements(station: StationState) -> Iterator[str]:
    if anp := station.anp:
        if any(m.is_base and distance_m(anp, m.site.point) > SAME_PLOT_M for m in station.matches):
            yield "exact_match_far_from_anp"
        return
    if station.listing.anp_point and "anp" not in station.review.rejected:
        yield "anp_point_set_aside"
    if _sources_disagree(station):
        yield "sources_disagree"


def review_reasons(
    station: StationState, pin: Offer | None, candidates: Sequence[Candidate]
) -> Iterator[str]:
    """Why a person should look at the station."""
    entry = station.matched.checked
    if station.review.reopened:
        yield "review_reopened"
    if entry.is_registration_closed:
        yield "registration_closed"
    if station.review.accepted:
        return
    if station.review.is_pin_rejected and any(map(_may_be_accepted, candidates)):
        yield "pin_rejected"
    if pin and pin.tier == "L1":
        yield "l1_match"
    yield from _disagreements(station)
    if any(site.key not in station.review.rejected for site in entry.osm_tagged_elsewhere):
        yield "cnpj_tag_elsewhere"
    if entry.pmqc and entry.pmqc[0].state == "conflicting_point":
        yield "conflicting_pmqc"


def _may_be_accepted(candidate: Candidate) -> bool:
    if candidate.outcome == "set_aside":
        is_anothers = candidate.reason in ("site_taken", "outside_municipality")
        return candidate.key != "anp" and not is_anothers
    return candidate.outcome != "rejected"


def doubt_about(
    station: StationState, pin: Offer, decision: Decision, calibration: Calibration
) -> Doubt | None:
    """The first that applies. A reviewer's acceptance ends all doubt."""
    if station.review.accepted:
        return None
    is_confirmed = bool(decision.confirmed_by)
    if _is_far_from_match(station, pin, is_confirmed, calibration):
        return "far_from_match"
    if _is_far_from_samples(station, pin, calibration):
        return "far_from_samples"
    return None if is_confirmed else _doubt_by_census(station, pin, decision.street_distance_m)


def _is_far_from_match(
    station: StationState, pin: Offer, is_confirmed: bool, calibration: Calibration
) -> bool:
    """A match that could itself be the pin lies elsewhere, and no other match sides with this."""
    others = [match for match in station.matches if match.site.key != pin.candidate.key]
    far = [m.rule for m in others if distance_m(pin.point, m.site.point) > SAME_PLOT_M]
    if not far or len(far) < len(others) or station.l1:
        return False
    trusted = [rule for rule in far if rule not in calibration.withheld]
    # A witness may be some other station's forecourt, but it outweighs a bakery or a name.
    return any(rule in FUEL_AT_ADDRESS_RULES or not is_confirmed for rule in trusted)


def _is_far_from_samples(station: StationState, pin: Offer, calibration: Calibration) -> bool:
    """Inspectors logged the station, and never near the pin."""
    is_far = [
        distance_m(pin.point, sample.point) > (WITHIN_M if sample.is_exact else PMQC_CONFLICT_M)
        for sample in station.matched.checked.pmqc
        if sample.key not in station.review.rejected
        and in_microdegrees(sample.point) not in calibration.pmqc_placeholders
    ]
    return bool(is_far) and all(is_far)


def _doubt_by_census(
    station: StationState, pin: Offer, from_street_m: float | None
) -> Doubt | None:
    """Only about ANP's point, and only if no match sides with it."""
    profile = station.profile
    if not (profile and profile.anchor) or pin.candidate.key != "anp":
        return None
    if any(distance_m(pin.point, match.site.point) <= SAME_PLOT_M for match in station.matches):
        return None
    # Few live along a highway, so the census knows it only in pieces.
    is_highway = profile.registry_address.is_highway
    if not is_highway and (from_street_m or 0) > FAR_FROM_STREET_M:
        return "far_from_street"
    if profile.anchor.method == "street" and (is_highway or profile.course_wkb):
        return None  # its circle says no more than its course
    return "far_from_address" if is_far_outside(profile.anchor, pin.point) else None
