"""The measured error of each rule and the coverage of each UF, as one report."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import msgspec

from postos.domain.fields import about, described
from postos.domain.location import MethodAccuracy, RuleAccuracy, count_pinned, tier_totals
from postos.domain.municipality import UF_CODES

_UFS_NAMED = 6
_REFERENCES = {
    "anp": "ANP points",
    "pmqc": "PMQC samples",
    "osm": "OpenStreetMap matches",
    "cnefe": "CNEFE matches",
    "review": "rejections in review",
}


class Coverage(msgspec.Struct, frozen=True):
    stations: Annotated[int, about("How many there are, without those that have a successor", 2052)]
    pinned: Annotated[int, about("How many of those have a pin", 1911)]
    tiers: Annotated[
        dict[str, int],
        about("The stations by tier", {"L1": 0, "L2": 0, "L3": 1911, "L4": 0, "L5": 141}),
    ]

    @property
    def pinned_share(self) -> float:
        return self.pinned / max(self.stations, 1)


class AccuracyReport(Coverage, frozen=True):
    generation: Annotated[int, about("The generation that was measured", 7)]
    published_at: Annotated[str, about("When it was published, in UTC", "2026-06-01T09:30:00Z")]
    coverage: Annotated[dict[str, Coverage], described("By UF")]
    rules: Annotated[list[RuleAccuracy], described("Strongest first")]
    approximate: Annotated[
        list[MethodAccuracy], described("The methods of approximate positions, finest first")
    ] = []


def accuracy_report(
    generation: int,
    published_at: str,
    tiers_by_uf: Mapping[str, Mapping[str, int]],
    rules: list[RuleAccuracy],
    approximate: Sequence[MethodAccuracy] = (),
) -> AccuracyReport:
    total = _coverage(*tiers_by_uf.values())
    return AccuracyReport(
        **msgspec.structs.asdict(total),
        generation=generation,
        published_at=published_at,
        coverage={uf: _coverage(tiers) for uf, tiers in sorted(tiers_by_uf.items())},
        rules=rules,
        approximate=list(approximate),
    )


def origin_of(rule: RuleAccuracy) -> str:
    """What a rule's figures rest on, since they say nothing of other states or references."""
    if not rule.overall.n:
        return "nothing to compare with"
    ufs = [stratum for stratum in rule.strata if stratum in UF_CODES]
    where = ", ".join(ufs) if len(ufs) <= _UFS_NAMED else f"{len(ufs)} UFs"
    against = ", ".join(f"{_REFERENCES[name]} ({n:,})" for name, n in rule.references.items())
    origin = f"n = {rule.overall.n:,} in {where}" + (f", against {against}" if against else "")
    return f"{origin}; {rule.confirmed.n:,} confirmed" if rule.confirmed else origin


def stated_error_of(rule: RuleAccuracy) -> str:
    """What the rule's pins say in `error_p95_m`."""
    stated = "not measured" if rule.error_p95_m is None else f"{rule.error_p95_m:,.0f} m"
    if rule.confirmed_error_p95_m is None:
        return stated
    return f"{stated}; {rule.confirmed_error_p95_m:,.0f} m if confirmed"


def _coverage(*areas: Mapping[str, int]) -> Coverage:
    tiers = tier_totals(areas)
    return Coverage(sum(tiers.values()), count_pinned(tiers), tiers)
