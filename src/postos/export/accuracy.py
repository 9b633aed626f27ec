"""The measured error of each rule and the coverage of each UF, as a report and as a page."""

import math
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import msgspec
from jinja2 import Environment, StrictUndefined

from postos.domain.addresses.municipality import UF_CODES
from postos.domain.fields import about, described
from postos.domain.places.location import MethodAccuracy, RuleAccuracy, count_pinned, tier_totals
from postos.runtime.atomic import replacing

_UFS_NAMED = 6
_REFERENCES = {
    "anp": "ANP points",
    "pmqc": "PMQC samples",
    "osm": "OpenStreetMap matches",
    "cnefe": "CNEFE matches",
    "review": "rejections in review",
}

_DECADES = 5
"""The distance axis runs from 1 m to 100 km."""


class Coverage(msgspec.Struct, frozen=True):
    stations: Annotated[int, about("How many there are, without those that have a successor", 2052)]
    pinned: Annotated[int, about("How many of those have a pin", 1911)]
    tiers: Annotated[
        dict[str, int],
        about("The stations by tier", {"L1": 0, "L2": 0, "L3": 1911, "L4": 0, "L5": 141}),
    ]

    @staticmethod
    def of(*areas: Mapping[str, int]) -> "Coverage":
        """Each area is its stations by tier."""
        tiers = tier_totals(areas)
        return Coverage(sum(tiers.values()), count_pinned(tiers), tiers)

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


def write_page(report: AccuracyReport, path: Path) -> None:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"metres": _metres, "percent": _percent, "thousands": "{:,}".format}
    environment.filters |= {
        "along_axis": _along_axis,
        "origin": origin_of,
        "stated": stated_error_of,
    }
    template = files("postos.export").joinpath("accuracy.html.jinja").read_text("utf-8")
    with replacing(path) as scratch:
        scratch.write_text(environment.from_string(template).render(report=report), "utf-8")


def _metres(distance_m: float | None) -> str:
    return "-" if distance_m is None else f"{distance_m:,.0f}"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _along_axis(distance_m: float | None) -> str:
    """As a share of a chart's width. The axis is logarithmic, and holds what lies past its ends."""
    if distance_m is None:  # a miss of unknown size
        return "100%"
    return f"{min(math.log10(max(distance_m, 1)) / _DECADES, 1):.2%}"
