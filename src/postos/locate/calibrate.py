"""Stage 3: measure each rule against points that it never saw, and let it earn publication."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

import msgspec

from postos.domain.location import ErrorSummary, LocationPolicy, RuleAccuracy
from postos.locate.geometry import Point, distance_m
from postos.locate.match.rules import CNEFE_RULES, OSM_RULES
from postos.locate.match.towns import Observation
from postos.locate.profile.points import in_microdegrees, placeholders
from postos.locate.reviews import UNREVIEWED, ReviewState

WITHIN_M = 150.0
CONFIDENCE = 0.95
MIN_SHARE = 0.90
MIN_OBSERVATIONS_FOR_P95 = 60
FEWEST_TO_PUBLISH = math.ceil(math.log(1 - CONFIDENCE) / math.log(MIN_SHARE))

_BISECTIONS = 70
"""Halvings that leave less than the last digit of a float."""
_PINS_ANP_POINT = ("l1_cnpj", "l1_address", "anp_point")
_FURTHER = tuple(rule.name for rule in (*OSM_RULES, *CNEFE_RULES) if not rule.is_base)
_BASE = ("l1_cnpj", "l1_address", "osm_cnpj", "osm_address", "anp_point", "cnefe_address")


class Calibration(msgspec.Struct, frozen=True):
    accuracy: list[RuleAccuracy]
    """Every rule, strongest first, with its `matches` not yet counted."""
    measured: frozenset[str]
    withheld: dict[str, str]
    """The rules that may not pin, each with its reason code."""


class _Error(msgspec.Struct, frozen=True, gc=False):
    rule: str
    observation: Observation
    distance_m: float


def calibrate(
    observations: Sequence[Observation], reviews: Mapping[str, ReviewState], policy: LocationPolicy
) -> Calibration:
    """The reviews serve only to strike out the reference points that were rejected."""
    errors: dict[str, list[_Error]] = defaultdict(list)
    for error in _errors(observations, reviews):
        errors[error.rule].append(error)
    accuracy, withheld = [], {}
    for rule in (*_BASE, *_FURTHER):
        # L1 matches are chosen for being near, so their pins get the figures of all ANP's points.
        entry = _accuracy(rule, errors.get("anp_point" if rule in _PINS_ANP_POINT else rule, []))
        if reason := _why_withheld(entry, policy):
            withheld[rule] = reason
            entry = msgspec.structs.replace(entry, published=False, note=_note(reason, entry))
        accuracy.append(entry)
    return Calibration(accuracy, frozenset(errors), withheld)


def _errors(
    observations: Sequence[Observation], reviews: Mapping[str, ReviewState]
) -> Iterator[_Error]:
    pmqc = _pmqc_references(observations, reviews)
    for seen in observations:
        anp = None if "anp" in reviews.get(seen.cnpj, UNREVIEWED).rejected else seen.anp
        reference = anp or pmqc.get(seen.cnpj)
        if reference is None:
            continue
        # Rejected matches count too: leaving out known mistakes would flatter the rule.
        for rule, point in seen.points_by_rule.items():
            error_m = distance_m(reference, point)
            yield _Error(rule, seen, error_m)
            if anp and rule in _BASE:
                yield _Error("anp_point", seen, error_m)
                anp = None  # a point is measured once


def _pmqc_references(
    observations: Sequence[Observation], reviews: Mapping[str, ReviewState]
) -> dict[str, Point]:
    """Each station's newest PMQC point, if it is sound enough to measure rules against."""
    newest = {}
    for seen in observations:
        rejected = reviews.get(seen.cnpj, UNREVIEWED).rejected
        samples = [sample for sample in seen.pmqc if sample.key not in rejected]
        if samples and samples[0].state != "conflicting_point":
            newest[seen.cnpj] = samples[0]
    shared = placeholders(sample.point for sample in newest.values())
    return {
        cnpj: sample.point
        for cnpj, sample in newest.items()
        if sample.is_sound and in_microdegrees(sample.point) not in shared
    }


def _accuracy(rule: str, errors: Sequence[_Error]) -> RuleAccuracy:
    overall = summarise([error.distance_m for error in errors])
    by_stratum: dict[str, list[float]] = defaultdict(list)
    for error in errors:
        by_stratum[error.observation.uf].append(error.distance_m)
        by_stratum[error.observation.address_kind].append(error.distance_m)
    return RuleAccuracy(
        rule=rule,
        overall=overall,
        strata={stratum: summarise(by_stratum[stratum]) for stratum in sorted(by_stratum)},
        share_lower_bound=clopper_pearson_lower(_within(overall), overall.n) if errors else None,
        error_p95_m=overall.p95_m if overall.n >= MIN_OBSERVATIONS_FOR_P95 else None,
        gated=rule in _FURTHER,
        published=True,
        matches=0,
    )


def _why_withheld(entry: RuleAccuracy, policy: LocationPolicy) -> str:
    if entry.rule == "anp_point" and not policy.d1_anp_reported:
        return "d1_off"
    if entry.rule.startswith("cnefe") and not policy.d2_address_point:
        return "d2_off"
    return "rule_withheld" if entry.gated and (entry.share_lower_bound or 0) < MIN_SHARE else ""


def summarise(errors_m: Sequence[float]) -> ErrorSummary:
    """Percentiles are by nearest rank, so each is a distance that was observed."""
    ordered, n = sorted(errors_m), len(errors_m)
    if not n:
        return ErrorSummary(n=0, p50_m=None, p95_m=None, max_m=None, share_within_150_m=None)
    return ErrorSummary(
        n=n,
        p50_m=round(ordered[math.ceil(n * 50 / 100) - 1], 1),
        p95_m=round(ordered[math.ceil(n * 95 / 100) - 1], 1),
        max_m=round(ordered[-1], 1),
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
    if overall.n < FEWEST_TO_PUBLISH:
        return (
            f"an ANP or PMQC point could check {overall.n} of its matches, and at least "
            f"{FEWEST_TO_PUBLISH} are needed; add such points, or review its matches"
        )
    return (
        f"{_within(overall)} of {overall.n} checked matches lie within {WITHIN_M:.0f} m, which "
        f"proves a share of {bound:.1%} where {MIN_SHARE:.0%} is needed; review its matches"
    )
