"""The measured error of each rule and the coverage of each UF, as one report."""

from collections import Counter
from collections.abc import Mapping
from typing import get_args

import msgspec

from postos.domain.location import RuleAccuracy, Tier


class Coverage(msgspec.Struct, frozen=True):
    stations: int
    pinned: int
    tiers: dict[str, int]

    @property
    def pinned_share(self) -> float:
        return self.pinned / max(self.stations, 1)


class AccuracyReport(Coverage, frozen=True):
    generation: int
    published_at: str
    coverage: dict[str, Coverage]
    """By UF."""
    rules: list[RuleAccuracy]
    """Strongest first."""


def accuracy_report(
    generation: int,
    published_at: str,
    tiers_by_uf: Mapping[str, Mapping[str, int]],
    rules: list[RuleAccuracy],
) -> AccuracyReport:
    total = _coverage(sum(map(Counter, tiers_by_uf.values()), Counter[str]()))
    return AccuracyReport(
        **msgspec.structs.asdict(total),
        generation=generation,
        published_at=published_at,
        coverage={uf: _coverage(tiers) for uf, tiers in sorted(tiers_by_uf.items())},
        rules=rules,
    )


def _coverage(counts: Mapping[str, int]) -> Coverage:
    tiers = {tier: counts.get(tier, 0) for tier in get_args(Tier)}
    return Coverage(sum(tiers.values()), sum(tiers.values()) - tiers["L5"], tiers)
