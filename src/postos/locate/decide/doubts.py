"""Why a pin may be wrong although it passed its checks. The pin stays, and is queued."""

from collections.abc import Sequence

from postos.domain.location import Candidate, Doubt
from postos.locate.approximate import is_far_outside
from postos.locate.calibrate import FUEL_AT_ADDRESS_RULES, WITHIN_M, Calibration
from postos.locate.decide.pins import Offer
from postos.locate.decide.state import StationState
from postos.locate.geometry import SAME_PLOT_M, distance_m
from postos.locate.profile.points import PMQC_CONFLICT_M, in_microdegrees


def doubt_about(
    station: StationState, pin: Offer, candidates: Sequence[Candidate], calibration: Calibration
) -> Doubt | None:
    """The first that applies. A reviewer's acceptance ends all doubt."""
    if station.review.accepted:
        return None
    is_confirmed = any(candidate.outcome == "witness" for candidate in candidates)
    if _is_far_from_match(station, pin, is_confirmed, calibration):
        return "far_from_match"
    if _is_far_from_samples(station, pin, calibration):
        return "far_from_samples"
    if not is_confirmed and _is_far_from_address(station, pin):
        return "far_from_address"
    return None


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


def _is_far_from_address(station: StationState, pin: Offer) -> bool:
    """ANP's point lies far outside the census's window, and no match sides with the point."""
    anchor = station.profile and station.profile.anchor
    if not anchor or pin.candidate.key != "anp":
        return False
    return is_far_outside(anchor, pin.point) and all(
        distance_m(pin.point, match.site.point) > SAME_PLOT_M for match in station.matches
    )
