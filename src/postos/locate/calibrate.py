"""Stage 3: measure each rule against points that it never saw, and let it earn publication."""

import math
import statistics
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

import msgspec
from msgspec.structs import replace

from postos.domain.location import ErrorSummary, LocationPolicy, RuleAccuracy
from postos.locate.geometry import SAME_PLACE_M, Point, distance_m
from postos.locate.match.assignment import CNEFE_BUSINESS
from postos.locate.match.rules import CNEFE_RULES, OSM_RULES
from postos.locate.match.towns import Observation
from postos.locate.profile.points import in_microdegrees, placeholders
from postos.locate.reviews import UNREVIEWED, ReviewState

WITHIN_M = 150.0
CONFIDENCE = 0.95
MIN_SHARE = 0.90
MIN_OBSERVATIONS_FOR_P95 = 60
FEWEST_TO_PUBLISH = math.ceil(math.log(1 - CONFIDENCE) / math.log(MIN_SHARE))

FUEL_AT_ADDRESS_RULES = ("osm_cnpj", "osm_address", "cnefe_address")
"""A fuel site with the station's tag or address: the only matches sure enough to judge ANP by."""

_BISECTIONS = 70
"""Halvings that leave less than the last digit of a float."""
_PINS_ANP_POINT = ("l1_cnpj", "l1_address", "anp_point")
_BASE_ADDRESS = ("osm_address", "cnefe_address", CNEFE_BUSINESS)
_FURTHER = tuple(rule.name for rule in (*OSM_RULES, *CNEFE_RULES) if not rule.is_base)
_BASE = ("l1_cnpj", "l1_address", "osm_cnpj", "osm_address", "anp_point", *_BASE_ADDRESS[1:])


class Calibration(msgspec.Struct, frozen=True):
    accuracy: list[RuleAccuracy]
    """Every rule, strongest first, with its `matches` not yet counted."""
    measured: frozenset[str]
    withheld: dict[str, str]
    """The rules that may not pin, each with its reason code."""
    pmqc_placeholders: frozenset[Point]
    """In microdegrees, the points logged for too many stations to be any one's."""


class _Error(msgspec.Struct, frozen=True, gc=False):
    rule: str
    observation: Observation
    distance_m: float
    """Infinite for a miss of unknown size: a rejection that no reference bears out."""
    reference: str
    is_confirmed: bool
    """By a source that is neither the rule's nor the reference."""


def calibrate(
    observations: Sequence[Observation], reviews: Mapping[str, ReviewState], policy: LocationPolicy
) -> Calibration:
    """A rejected point is no reference, and is a miss for the rule that gave it."""
    shared = frozenset(placeholders(seen.pmqc[0].point for seen in observations if seen.pmqc))
    errors: dict[str, list[_Error]] = defaultdict(list)
    matches = Counter(rule for seen in observations for rule in seen.points_by_rule)
    for seen in observations:
        if seen.points_by_rule:
            rejected = reviews.get(seen.cnpj, UNREVIEWED).rejected
            for error in (*_match_errors(seen, rejected, shared), *_anp_error(seen, rejected)):
                errors[error.rule].append(error)
    # L1 matches are chosen for being near, so their pins get the figures of all ANP's points.
    anp = _accuracy("anp_point", errors.get("anp_point", []), _anp_variance_m2(observations))
    accuracy, withheld = [], {}
    for rule in (*_BASE, *_FURTHER):
        own = errors.get(rule, [])
        entry = replace(anp, rule=rule) if rule in _PINS_ANP_POINT else _accuracy(rule, own)
        if reason := _why_withheld(entry, matches[rule], policy):
            withheld[rule] = reason
            entry = replace(entry, published=False, note=_note(reason, entry))
        accuracy.append(entry)
    return Calibration(accuracy, frozenset(errors), withheld, shared)


def _match_errors(
    seen: Observation, rejected: frozenset[str], shared: frozenset[Point]
) -> Iterator[_Error]:
    origin, reference = "anp", None if "anp" in rejected else seen.anp
    if reference is None:
        origin, reference = "pmqc", _pmqc_reference(seen, rejected, shared)
    points = seen.points_by_rule
    is_confirmed = len(points) == 2 and distance_m(*points.values()) <= SAME_PLACE_M
    for rule, point in points.items():
        error_m = distance_m(reference, point) if reference else None
        if rejected and seen.keys_by_rule.get(rule) in rejected:
            yield _Error(rule, seen, _as_miss(error_m), "review", is_confirmed)
        elif error_m is not None:
            yield _Error(rule, seen, error_m, origin, is_confirmed)


def _anp_error(seen: Observation, rejected: frozenset[str]) -> Iterator[_Error]:
    """ANP's point is measured once: against OSM's match if that will do, else the census's."""
    points = {r: p for r, p in seen.points_by_rule.items() if seen.keys_by_rule[r] not in rejected}
    rule = next((rule for rule in FUEL_AT_ADDRESS_RULES if rule in points), None)
    if seen.anp is None or rule is None:
        return
    error_m = distance_m(seen.anp, points.pop(rule))
    is_confirmed = any(distance_m(seen.anp, other) <= SAME_PLACE_M for other in points.values())
    if "anp" in rejected:
        yield _Error("anp_point", seen, _as_miss(error_m), "review", is_confirmed)
    else:
        yield _Error("anp_point", seen, error_m, rule.partition("_")[0], is_confirmed)


def _as_miss(error_m: float | None) -> float:
    return error_m if error_m is not None and error_m > WITHIN_M else math.inf


def _pmqc_reference(
    seen: Observation, rejected: frozenset[str], shared: frozenset[Point]
) -> Point | None:
    """The station's newest PMQC point, if it is sound enough to measure rules against."""
    newest = next((sample for sample in seen.pmqc if sample.key not in rejected), None)
    if newest is None or newest.state == "conflicting_point":
        return None
    is_sound = newest.is_exact and newest.is_in_town
    return newest.point if is_sound and in_microdegrees(newest.point) not in shared else None


def _anp_variance_m2(observations: Sequence[Observation]) -> float:
    """An upper bound on the mean square of ANP's own scatter; infinite if it cannot be told.

    Two sources' disagreement holds the errors of both. With three independent ones the squared
    sides of their triangle part them (the three-cornered hat): a² = (AO² + AC² - OC²) / 2.
    """
    estimates = []
    for seen in observations:
        if seen.anp and len(seen.points_by_rule) == 2:
            osm, cnefe = seen.points_by_rule.values()
            sides = distance_m(seen.anp, osm), distance_m(seen.anp, cnefe), distance_m(osm, cnefe)
            if max(sides) <= WITHIN_M:  # beyond it lie mistakes, which are never scaled down
                estimates.append((sides[0] ** 2 + sides[1] ** 2 - sides[2] ** 2) / 2)
    if len(estimates) < MIN_OBSERVATIONS_FOR_P95:
        return math.inf
    # `fsum` is exact, so the order of the towns cannot change the last digit.
    mean = math.fsum(estimates) / len(estimates)
    standard_error = math.sqrt(math.fsum((e - mean) ** 2 for e in estimates)) / len(estimates)
    return max(mean, 0.0) + statistics.NormalDist().inv_cdf(CONFIDENCE) * standard_error


def _accuracy(rule: str, errors: Sequence[_Error], own_m2: float = math.inf) -> RuleAccuracy:
    all_m = [error.distance_m for error in errors]
    confirmed_m = [error.distance_m for error in errors if error.is_confirmed]
    overall, confirmed = summarise(all_m), summarise(confirmed_m)
    by_stratum: dict[str, list[float]] = defaultdict(list)
    for error in errors:
        by_stratum[error.observation.uf].append(error.distance_m)
        by_stratum[error.observation.address_kind].append(error.distance_m)
    return RuleAccuracy(
        rule=rule,
        overall=overall,
        strata={stratum: summarise(by_stratum[stratum]) for stratum in sorted(by_stratum)},
        share_lower_bound=clopper_pearson_lower(_within(overall), overall.n) if errors else None,
        error_p95_m=_stated_p95_m(overall, all_m, own_m2),
        gated=rule in _FURTHER,
        published=True,
        matches=0,
        references=dict(sorted(Counter(error.reference for error in errors).items())),
        confirmed=confirmed if confirmed.n else None,
        confirmed_error_p95_m=_stated_p95_m(confirmed, confirmed_m, own_m2),
    )


def _stated_p95_m(summary: ErrorSummary, errors_m: Sequence[float], own_m2: float) -> float | None:
    """The p95 disagreement, less the reference's part where the point's own scatter is known."""
    if summary.n < MIN_OBSERVATIONS_FOR_P95 or summary.p95_m is None:
        return None
    if summary.p95_m > WITHIN_M:
        return summary.p95_m
    both_m2 = statistics.fmean([error_m**2 for error_m in errors_m if error_m <= WITHIN_M] or [0])
    return round(summary.p95_m * math.sqrt(own_m2 / both_m2 if own_m2 < both_m2 else 1), 1)


def _why_withheld(entry: RuleAccuracy, matches: int, policy: LocationPolicy) -> str:
    if entry.rule == "anp_point" and not policy.d1_anp_reported:
        return "d1_off"
    if entry.rule.startswith("cnefe") and not policy.d2_address_point:
        return "d2_off"
    is_unproven = entry.gated and (entry.share_lower_bound or 0) < MIN_SHARE
    is_shown_bad = entry.rule in _BASE_ADDRESS and _is_shown_bad(entry, matches)
    return "rule_withheld" if is_unproven or is_shown_bad else ""


def _is_shown_bad(entry: RuleAccuracy, matches: int) -> bool:
    """By its references, or by its rejections too if every unchecked match is taken as right.

    Reviewers seek out mistakes, so two rejections alone must not unpin a thousand stations.
    """
    n, rejections = entry.overall.n, entry.references.get("review", 0)
    misses = n - _within(entry.overall)
    by_references = _misses_too_often(misses - rejections, n - rejections)
    return by_references or _misses_too_often(misses, matches)


def _misses_too_often(misses: int, trials: int) -> bool:
    """Whether the upper bound of the share within 150 m is under what publishing needs."""
    return misses > 0 and 1 - clopper_pearson_lower(misses, trials) < MIN_SHARE


def summarise(errors_m: Sequence[float]) -> ErrorSummary:
    """Percentiles are by nearest rank, so each is a distance that was observed, or unknown."""
    ordered, n = sorted(errors_m), len(errors_m)
    if not n:
        return ErrorSummary(n=0, p50_m=None, p95_m=None, max_m=None, share_within_150_m=None)

    def percentile_m(rank: int) -> float | None:
        error_m = ordered[math.ceil(n * rank / 100) - 1]
        return round(error_m, 1) if math.isfinite(error_m) else None

    return ErrorSummary(
        n=n,
        p50_m=percentile_m(50),
        p95_m=percentile_m(95),
        max_m=percentile_m(100),
        share_within_150_m=bisect_right(ordered, WITHIN_M) / n,
    )


def clopper_pearson_lower(successes: int, trials: int) -> float:
    """The lowest true share that could give this many successes, one-sided at 95%."""
    # Decimals hold any binomial coefficient, and make the float right to its last digit.
    low, high = Decimal(0), Decimal(successes) / trials
    ways = +Decimal(math.comb(trials, successes))
    for _ in range(_BISECTIONS if successes else 0):
        share = (low + high) / 2
        odds, chance = share / (1 - share), Decimal(0)
        term = ways * share**successes * (1 - share) ** (trials - successes)
        for count in range(successes, trials + 1):
            chance += term
            term *= odds * (trials - count) / (count + 1)
            if chance + term == chance:  # below the observed share, the terms only shrink
                break
        low, high = (share, high) if chance < 1 - CONFIDENCE else (low, share)
    return float(high)


def _within(summary: ErrorSummary) -> int:
    return round((summary.share_within_150_m or 0) * summary.n)


def _note(reason: str, entry: RuleAccuracy) -> str:
    overall, bound = entry.overall, entry.share_lower_bound
    if reason == "d1_off":
        return "D1 is off; set d1_anp_reported = true to pin ANP's own points"
    if reason == "d2_off":
        return "D2 is off; set d2_address_point = true to pin CNEFE's address points"
    if not entry.gated:
        return (
            f"only {_within(overall)} of {overall.n} checked matches lie within {WITHIN_M:.0f} m "
            f"and were not rejected, which rules out a share of {MIN_SHARE:.0%}; review its matches"
        )
    if overall.n < FEWEST_TO_PUBLISH:
        return (
            f"an ANP or PMQC point could check {overall.n} of its matches, and at least "
            f"{FEWEST_TO_PUBLISH} are needed; add such points, or review its matches"
        )
    return (
        f"{_within(overall)} of {overall.n} checked matches lie within {WITHIN_M:.0f} m, which "
        f"proves a share of {bound:.1%} where {MIN_SHARE:.0%} is needed; review its matches"
    )
