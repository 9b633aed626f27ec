"""Measure each rule against points that it never saw, and let it publish if it earns that."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence

from postos.domain.location import ErrorSummary, LocationPolicy, RuleAccuracy
from postos.locate.cases import Case, distance_m
from postos.locate.points import Point
from postos.locate.profiles import Station
from postos.locate.rules import CNEFE_RULES, OSM_RULES
from postos.locate.search import Search

WITHIN_M = 150.0
CONFIDENCE = 0.95
MIN_SHARE = 0.90
MIN_OBSERVATIONS_FOR_P95 = 60
FEWEST_TO_PUBLISH = math.ceil(math.log(1 - CONFIDENCE) / math.log(MIN_SHARE))

_PINS_ANP_POINT = ("l1_cnpj", "l1_address", "anp_point")
_FURTHER = tuple(rule.name for rule in (*OSM_RULES, *CNEFE_RULES) if not rule.is_base)
_BASE = ("l1_cnpj", "l1_address", "osm_cnpj", "osm_address", "anp_point", "cnefe_address")


class Calibration:
    def __init__(
        self,
        cases: Sequence[Case],
        search: Search,
        pmqc_references: Mapping[str, Point],
        policy: LocationPolicy,
    ) -> None:
        self._policy = policy
        self._errors_m: dict[str, dict[tuple[str, str], list[float]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for case in cases:
            reference = case.anp or pmqc_references.get(case.listing.cnpj)
            if case.station and reference:
                self._observe(case, case.station, reference, search)
        self._overall = {
            rule: summarise([error_m for group in groups.values() for error_m in group])
            for rule, groups in self._errors_m.items()
        }
        self.withheld = {
            rule: reason for rule in (*_BASE, *_FURTHER) if (reason := self._why_withheld(rule))
        }
        """The rules that may not pin, each with its reason code."""

    def _observe(self, case: Case, station: Station, reference: Point, search: Search) -> None:
        cnpj, spot = case.listing.cnpj, station.registry_spot
        kind = "highway" if spot.is_highway else "numbered" if spot.number else "unnumbered"
        strata = case.listing.uf, kind
        anp_is_unmeasured = case.anp is not None
        # Rejected matches count too: leaving out known mistakes would flatter the rule.
        for match in (search.osm.matches.get(cnpj), search.cnefe.matches.get(cnpj)):
            if match:
                error_m = distance_m(reference, match.site)
                self._errors_m[match.rule][strata].append(error_m)
                if match.is_base and anp_is_unmeasured:
                    self._errors_m["anp_point"][strata].append(error_m)
                    anp_is_unmeasured = False

    def _why_withheld(self, rule: str) -> str:
        if rule == "anp_point" and not self._policy.d1_anp_reported:
            return "d1_off"
        if rule.startswith("cnefe") and not self._policy.d2_address_point:
            return "d2_off"
        if rule in _FURTHER and (_lower_bound(self._overall.get(rule)) or 0) < MIN_SHARE:
            return "rule_withheld"
        return ""

    def report(self, matches_by_rule: Mapping[str, int]) -> list[RuleAccuracy]:
        """The rules that matched or were measured, strongest first."""
        return [
            self._accuracy(rule, matches_by_rule.get(rule, 0))
            for rule in (*_BASE, *_FURTHER)
            if rule in self._overall or matches_by_rule.get(rule)
        ]

    def _accuracy(self, rule: str, matches: int) -> RuleAccuracy:
        # L1 matches are chosen for being near, so their pins get the figures of all ANP's points.
        measured = "anp_point" if rule in _PINS_ANP_POINT else rule
        overall = self._overall.get(measured) or summarise([])
        by_stratum: dict[str, list[float]] = defaultdict(list)
        for strata, errors_m in self._errors_m.get(measured, {}).items():
            for stratum in strata:
                by_stratum[stratum] += errors_m
        bound = _lower_bound(overall)
        return RuleAccuracy(
            rule=rule,
            overall=overall,
            strata={stratum: summarise(by_stratum[stratum]) for stratum in sorted(by_stratum)},
            share_lower_bound=bound,
            error_p95_m=overall.p95_m if overall.n >= MIN_OBSERVATIONS_FOR_P95 else None,
            gated=rule in _FURTHER,
            published=rule not in self.withheld,
            matches=matches,
            note=_note(self.withheld.get(rule, ""), overall, bound),
        )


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
    if not successes:
        return 0.0
    from scipy.special import betaincinv  # slow to import, and a plain registry never needs it

    return float(betaincinv(successes, trials - successes + 1, 1 - CONFIDENCE))


def _within(summary: ErrorSummary) -> int:
    return round((summary.share_within_150_m or 0) * summary.n)


def _lower_bound(summary: ErrorSummary | None) -> float | None:
    return clopper_pearson_lower(_within(summary), summary.n) if summary and summary.n else None


def _note(reason: str, overall: ErrorSummary, bound: float | None) -> str:
    if reason == "d1_off":
        return "D1 is off; set d1_anp_reported = true to pin ANP's own points"
    if reason == "d2_off":
        return "D2 is off; set d2_address_point = true to pin CNEFE's address points"
    if not reason:
        return ""
    if overall.n < FEWEST_TO_PUBLISH:
        return (
            f"an ANP or PMQC point could check {overall.n} of its matches, and at least "
            f"{FEWEST_TO_PUBLISH} are needed; add such points, or review its matches"
        )
    return (
        f"{_within(overall)} of {overall.n} checked matches lie within {WITHIN_M:.0f} m, which "
        f"proves a share of {bound:.1%} where {MIN_SHARE:.0%} is needed; review its matches"
    )
