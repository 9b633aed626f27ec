"""Stage 3: measure each rule against points that it never saw, and let it earn publication."""

import math
import statistics
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from postos.domain.places.location import ErrorSummary, LocationPolicy, MethodAccuracy, RuleAccuracy
from postos.domain.places.review import RULE_WITHHELD
from postos.locate.approximate import METHODS, centre, radius_scale, spread_m
from postos.locate.geometry import SAME_PLACE_M, SAME_PLOT_M, Point, distance_m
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
"""A fuel site with the station's tag or address: the surest matches to judge ANP by."""

_BISECTIONS = 70
"""Halvings that leave less than the last digit of a float."""
_PINS_ANP_POINT = ("l1_cnpj", "l1_address", "anp_point")
_BASE_ADDRESS = ("osm_address", "cnefe_address", CNEFE_BUSINESS)
_FURTHER = tuple(rule.name for rule in (*OSM_RULES, *CNEFE_RULES) if not rule.is_base)
_BASE = ("l1_cnpj", "l1_address", "osm_cnpj", "osm_address", "anp_point", *_BASE_ADDRESS[1:])
_RULES = (*_BASE, *_FURTHER)


class Calibration(msgspec.Struct, frozen=True):
    accuracy: list[RuleAccuracy]
    """Every rule, strongest first, with its `matches` not yet counted."""
    measured: frozenset[str]
    withheld: dict[str, str]
    """The rules that may not pin, each with its reason code."""
    pmqc_placeholders: frozenset[Point]
    """In microdegrees, the points logged for too many stations to be any one's."""
    methods: dict[str, MethodAccuracy]
    """Every method of approximate positions, with its `positions` not yet counted."""

    @property
    def gates(self) -> tuple[object, ...]:
        """The part that decisions depend on. Error figures are looked up when a pin is read."""
        scales = [entry.radius_scale for entry in self.methods.values()]
        return self.withheld, self.pmqc_placeholders, scales


class _Error(msgspec.Struct, frozen=True, gc=False):
    rule: str
    observation: Observation
    distance_m: float
    """Infinite for a miss of unknown size: a rejection that no reference bears out."""
    reference: str
    is_confirmed: bool
    """By a source that is neither the rule's nor the reference."""
    is_contradicted: bool = False
    """By the other source's match. Such a pin would be in doubt, and state no error."""


class _Triangle(NamedTuple):
    """The distances between three sources' points for one station."""

    anp_osm_m: float
    anp_cnefe_m: float
    osm_cnefe_m: float


class _AnpErrors(msgspec.Struct, frozen=True):
    """How ANP errs, as far as stations with both an OSM and a census match can tell."""

    scatter_m2: float = math.inf
    """An upper bound on the mean square of its error, mistakes apart."""
    mistaken_share: float = 0.0
    """Of its points, those over 150 m from two matches that agree."""


def calibrate(
    observations: Sequence[Observation], reviews: Mapping[str, ReviewState], policy: LocationPolicy
) -> Calibration:
    """A rejected point is no reference, and is a miss for the rule that gave it."""
    shared = frozenset(placeholders(seen.pmqc[0].point for seen in observations if seen.pmqc))
    matched = [
        (seen, reviews.get(seen.cnpj, UNREVIEWED).rejected)
        for seen in observations
        if seen.points_by_rule
    ]
    errors: dict[str, list[_Error]] = defaultdict(list)
    for seen, rejected in matched:
        for error in _match_errors(seen, rejected, shared):
            errors[error.rule].append(error)
    triangles = _triangles(observations)
    anp_errors = _AnpErrors(_anp_scatter_m2(triangles), _anp_mistaken_share(triangles))
    entries = {rule: _accuracy(rule, errors.get(rule, []), anp_errors) for rule in _RULES}
    if of_anp := _errors_of_anp(matched, [rule for rule in _FURTHER if _is_proven(entries[rule])]):
        errors["anp_point"] = of_anp
    # L1 matches are chosen for being near, so their pins get the figures of all ANP's points.
    anp = _accuracy("anp_point", of_anp, anp_errors)
    entries |= {rule: replace(anp, rule=rule) for rule in _PINS_ANP_POINT}
    matches = Counter(rule for seen in observations for rule in seen.points_by_rule)
    accuracy, withheld = [], {}
    for rule, entry in entries.items():
        if why := _why_withheld(entry, matches[rule], policy):
            withheld[rule], note = why
            entry = replace(entry, published=False, note=note)
        accuracy.append(entry)
    methods = _measure_methods(observations, reviews, shared)
    return Calibration(accuracy, frozenset(errors), withheld, shared, methods)


def _measure_methods(
    observations: Sequence[Observation],
    reviews: Mapping[str, ReviewState],
    shared: frozenset[Point],
) -> dict[str, MethodAccuracy]:
    """A reference far from its anchor counts in full, though the reference may be what is wrong."""
    misses_m: dict[str, list[float]] = defaultdict(list)
    misses_in_spreads: dict[str, list[float]] = defaultdict(list)
    for seen in observations:
        anchor, rejected = seen.anchor, reviews.get(seen.cnpj, UNREVIEWED).rejected
        if anchor and (reference := _reference(seen, rejected, shared)[1]):
            misses_m[anchor.method].append(miss_m := distance_m(centre(anchor), reference))
            misses_in_spreads[anchor.method].append(miss_m / spread_m(anchor))
    methods: dict[str, MethodAccuracy] = {}
    for method in METHODS:
        own = misses_in_spreads[method]
        scale = radius_scale(own) if len(own) >= MIN_OBSERVATIONS_FOR_P95 else None
        inside = sum(spreads <= (scale or 1) for spreads in own)
        methods[method] = MethodAccuracy(
            method=method,
            positions=0,
            overall=summarise(misses_m[method]),
            radius_scale=scale,
            share_within_radius=inside / len(own) if own else None,
        )
    return methods


def _reference(
    seen: Observation, rejected: frozenset[str], shared: frozenset[Point]
) -> tuple[str, Point | None]:
    """With its origin, ANP's point; else the newest PMQC point, if that is sound enough."""
    if seen.anp and "anp" not in rejected:
        return "anp", seen.anp
    newest = next((sample for sample in seen.pmqc if sample.key not in rejected), None)
    if newest is None or newest.state == "conflicting_point":
        return "pmqc", None
    is_sound = newest.is_exact and newest.is_in_town and in_microdegrees(newest.point) not in shared
    return "pmqc", newest.point if is_sound else None


def _match_errors(
    seen: Observation, rejected: frozenset[str], shared: frozenset[Point]
) -> Iterator[_Error]:
    origin, reference = _reference(seen, rejected, shared)
    points = seen.points_by_rule
    is_contradicted = len(points) == 2 and distance_m(*points.values()) > SAME_PLOT_M
    for rule, point in points.items():
        is_confirmed = _has_third_source(seen, rule, _family(rule))
        error_m = distance_m(reference, point) if reference else None
        if rejected and seen.keys_by_rule.get(rule) in rejected:
            yield _Error(rule, seen, _as_miss(error_m), "review", is_confirmed, is_contradicted)
        elif error_m is not None:
            yield _Error(rule, seen, error_m, origin, is_confirmed, is_contradicted)


def _errors_of_anp(
    matched: Sequence[tuple[Observation, frozenset[str]]], proven_rules: Sequence[str]
) -> list[_Error]:
    """A further rule's own misses would count against ANP, so it judges only if it is needed."""

    def against(rules: Sequence[str]) -> list[_Error]:
        return [error for seen, rejected in matched for error in _anp_error(seen, rejected, rules)]

    surest = against(FUEL_AT_ADDRESS_RULES)
    is_enough = len(surest) >= MIN_OBSERVATIONS_FOR_P95
    return surest if is_enough else against((*FUEL_AT_ADDRESS_RULES, *proven_rules))


def _anp_error(
    seen: Observation, rejected: frozenset[str], rules: Sequence[str]
) -> Iterator[_Error]:
    """ANP's point is measured once, against the first of the rules that matched the station."""
    points = {r: p for r, p in seen.points_by_rule.items() if seen.keys_by_rule[r] not in rejected}
    rule = next((rule for rule in rules if rule in points), None)
    if seen.anp is None or rule is None:
        return
    error_m = distance_m(seen.anp, points[rule])
    is_confirmed = _has_third_source(seen, "anp_point", _family(rule))
    if "anp" in rejected:
        yield _Error("anp_point", seen, _as_miss(error_m), "review", is_confirmed)
    else:
        yield _Error("anp_point", seen, error_m, _family(rule), is_confirmed)


def _family(rule: str) -> str:
    return rule.partition("_")[0]


def _has_third_source(seen: Observation, rule: str, compared_family: str) -> bool:
    """A witness that is also the reference would have been chosen for being near."""
    return any(family != compared_family for family in seen.families_beside.get(rule, ()))


def _as_miss(error_m: float | None) -> float:
    return error_m if error_m is not None and error_m > WITHIN_M else math.inf


def _triangles(observations: Sequence[Observation]) -> list[_Triangle]:
    triangles = []
    for seen in observations:
        if seen.anp and len(seen.points_by_rule) == 2:
            osm, cnefe = seen.points_by_rule.values()
            sides_m = distance_m(seen.anp, osm), distance_m(seen.anp, cnefe), distance_m(osm, cnefe)
            triangles.append(_Triangle(*sides_m))
    return triangles


def _anp_mistaken_share(triangles: Sequence[_Triangle]) -> float:
    is_mistaken = [
        min(sides.anp_osm_m, sides.anp_cnefe_m) > WITHIN_M
        for sides in triangles
        if sides.osm_cnefe_m <= SAME_PLACE_M
    ]
    return statistics.fmean(is_mistaken) if len(is_mistaken) >= MIN_OBSERVATIONS_FOR_P95 else 0.0


def _anp_scatter_m2(triangles: Sequence[_Triangle]) -> float:
    """Two sources' disagreement holds the errors of both; a third parts them.

    This is the three-cornered hat. It takes the three to err independently.
    """
    estimates = [
        (sides.anp_osm_m**2 + sides.anp_cnefe_m**2 - sides.osm_cnefe_m**2) / 2
        for sides in triangles
        if max(sides) <= WITHIN_M
    ]
    if len(estimates) < MIN_OBSERVATIONS_FOR_P95:
        return math.inf
    # `fsum` is exact, so the order of the towns cannot change the last digit.
    mean = math.fsum(estimates) / len(estimates)
    standard_error = math.sqrt(math.fsum((e - mean) ** 2 for e in estimates)) / len(estimates)
    return max(mean, 0.0) + statistics.NormalDist().inv_cdf(CONFIDENCE) * standard_error


def _accuracy(rule: str, errors: Sequence[_Error], anp: _AnpErrors) -> RuleAccuracy:
    overall = summarise([error.distance_m for error in errors])
    stating = [error for error in errors if not error.is_contradicted]
    confirmed = [error for error in stating if error.is_confirmed]
    unconfirmed = [error for error in stating if not error.is_confirmed]
    # Mistakes gather among the unconfirmed. ANP's do too, but those that are seen are in doubt.
    is_apart = (
        rule != "anp_point" and min(len(confirmed), len(unconfirmed)) >= MIN_OBSERVATIONS_FOR_P95
    )
    by_stratum: dict[str, list[float]] = defaultdict(list)
    for error in errors:
        by_stratum[error.observation.uf].append(error.distance_m)
        by_stratum[error.observation.address_kind].append(error.distance_m)
    return RuleAccuracy(
        rule=rule,
        overall=overall,
        strata={stratum: summarise(by_stratum[stratum]) for stratum in sorted(by_stratum)},
        share_lower_bound=clopper_pearson_lower(_within(overall), overall.n) if errors else None,
        error_p95_m=_stated_p95_m(unconfirmed if is_apart else stating, anp),
        gated=rule in _FURTHER,
        published=True,
        matches=0,
        references=dict(sorted(Counter(error.reference for error in errors).items())),
        confirmed=summarise([error.distance_m for error in confirmed]) if confirmed else None,
        confirmed_error_p95_m=_stated_p95_m(confirmed, anp),
    )


def _stated_p95_m(errors: Sequence[_Error], anp: _AnpErrors) -> float | None:
    """The 95th percentile of one rule's disagreements, less what is known to be the reference's."""
    if len(errors) < MIN_OBSERVATIONS_FOR_P95:
        return None
    ordered = sorted(error.distance_m for error in errors)
    near = ordered[: bisect_right(ordered, WITHIN_M)]
    anps_mistakes = int(anp.mistaken_share * sum(error.reference == "anp" for error in errors))
    n = max(len(ordered) - anps_mistakes, len(near), 1)
    p95_m = ordered[math.ceil(n * 95 / 100) - 1]
    if errors[0].rule == "anp_point" and p95_m <= WITHIN_M:  # a mistake is never scaled down
        both_m2 = statistics.fmean(error_m**2 for error_m in near)
        p95_m *= math.sqrt(anp.scatter_m2 / both_m2) if anp.scatter_m2 < both_m2 else 1
    return round(p95_m, 1) if math.isfinite(p95_m) else None


def _why_withheld(
    entry: RuleAccuracy, matches: int, policy: LocationPolicy
) -> tuple[str, str] | None:
    """The reason's code, and a note that says what would change it."""
    if entry.rule == "anp_point" and not policy.d1_anp_reported:
        return "d1_off", "D1 is off; set d1_anp_reported = true to pin ANP's own points"
    if entry.rule.startswith("cnefe") and not policy.d2_address_point:
        return "d2_off", "D2 is off; set d2_address_point = true to pin CNEFE's address points"
    n, bound = entry.overall.n, entry.share_lower_bound
    checked = f"{_within(entry.overall)} of {n} checked matches lie within {WITHIN_M:.0f} m"
    if entry.rule in _BASE_ADDRESS and _is_shown_bad(entry, matches):
        return RULE_WITHHELD, (
            f"only {checked} and were not rejected, which rules out a share of {MIN_SHARE:.0%}; "
            "review its matches"
        )
    if not entry.gated or _is_proven(entry):
        return None
    if n < FEWEST_TO_PUBLISH:
        return RULE_WITHHELD, (
            f"an ANP or PMQC point could check {n} of its matches, and at least "
            f"{FEWEST_TO_PUBLISH} are needed; add such points, or review its matches"
        )
    return RULE_WITHHELD, (
        f"{checked}, which proves a share of {bound:.1%} where {MIN_SHARE:.0%} is needed; "
        "review its matches"
    )


def _is_proven(entry: RuleAccuracy) -> bool:
    return (entry.share_lower_bound or 0) >= MIN_SHARE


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


@lru_cache(maxsize=256)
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
