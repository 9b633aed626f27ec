"""The measured error of each rule and the coverage of each UF, as one report."""

from collections.abc import Mapping

import msgspec

from postos.domain.location import RuleAccuracy, count_pinned, tier_totals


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
    total = _coverage(*tiers_by_uf.values())
    return AccuracyReport(
        **msgspec.structs.asdict(total),
        generation=generation,
        published_at=published_at,
        coverage={uf: _coverage(tiers) for uf, tiers in sorted(tiers_by_uf.items())},
        rules=rules,
    )


def _coverage(*areas: Mapping[str, int]) -> Coverage:
    tiers = tier_totals(areas)
    return Coverage(sum(tiers.values()), count_pinned(tiers), tiers)
