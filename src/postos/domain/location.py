"""The vocabulary of locating: what goes in, and the decision that comes out for each station."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal, get_args

import msgspec

from postos.domain.address import Address, review_key
from postos.domain.evidence import AnpPoint, ApproxMethod

Tier = Literal["L1", "L2", "L3", "L4", "L5"]
Outcome = Literal["pin", "witness", "withheld", "outranked", "set_aside", "rejected", "reference"]
Doubt = Literal["far_from_match", "far_from_samples", "far_from_address"]

QUALITIES = ("reviewed", "osm-mapped", "anp-reported", "address-point", "unknown")
"""Best first."""

ANP_LICENSE = "ANP-open-data"
OSM_LICENSE = "ODbL-1.0"
IBGE_LICENSE = "IBGE-open-data"


class LocationPolicy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    d1_anp_reported: bool = True
    """ANP's own point is a pin."""
    d2_address_point: bool = True
    """A CNEFE address point is a pin."""


class Listing(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """A station as the registry describes it, ready to be located. Absent text is empty."""

    cnpj: str
    legal_name: str
    address: Address
    municipality: str
    municipality_ibge: str
    uf: str
    trade_name: str = ""
    brand: str = ""
    complement: str = ""
    district: str = ""
    postal_code: str = ""
    published_at: str = ""
    effective_at: str = ""
    anp_point: AnpPoint | None = None
    in_latest_snapshot: bool = True
    succeeded: bool = False
    """A station that has a successor gets no site."""

    @property
    def is_present(self) -> bool:
        """Only such a station has a say in where another one is."""
        return self.in_latest_snapshot and not self.succeeded

    @property
    def address_key(self) -> str:
        """What a review vouched for. A new spelling keeps it; a new address does not."""
        return f"{self.municipality_ibge}|{review_key(self.address.published, self.complement)}"


class Candidate(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """A point that some source offers for a station, and what became of it."""

    key: str
    """Stable and short enough to type: `anp`, `osm:node/1`, `cnefe:123`, `pmqc:463`."""
    family: str
    """`anp`, `osm`, `cnefe`, `review`, or a key of `Evidence.places`."""
    source: str
    license: str
    latitude: float | None
    longitude: float | None
    rule: str
    outcome: Outcome
    """`withheld` would be the pin but for a setting or its rule's calibration."""
    reason: str
    label: str = ""
    """The name and address that the source gives."""
    observed_at: str = ""
    distance_m: float | None = None
    """From the pin."""


class Verdict(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """A reviewer's standing word on one point of one station."""

    cnpj: str
    accepted: bool
    candidate: Candidate
    address_key: str
    """`Listing.address_key` at the time; the verdict lapses when the two differ."""
    confirmed_by: tuple[str, ...] = ()


class ApproximatePosition(msgspec.Struct, frozen=True, gc=False):
    """About where the census puts a station's address. It is never a pin."""

    latitude: float
    longitude: float
    radius_m: float
    method: ApproxMethod


class Decision(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    tier: Tier
    quality: str
    reason: str
    rule: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    source: str | None = None
    license: str | None = None
    confirmed_by: tuple[str, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    """Best first."""
    review_reasons: tuple[str, ...] = ()
    """Why a person should look at this station."""
    location_doubt: Doubt | None = None
    """Why the pin may be wrong although it passed its checks."""
    approximate: ApproximatePosition | None = None
    """Only without a pin."""


class ErrorSummary(msgspec.Struct, frozen=True, kw_only=True):
    """Distances from a rule's points to the reference; a figure is None where it is unknown."""

    n: int
    p50_m: float | None
    p95_m: float | None
    max_m: float | None
    share_within_150_m: float | None


class RuleAccuracy(msgspec.Struct, frozen=True, kw_only=True):
    rule: str
    overall: ErrorSummary
    strata: dict[str, ErrorSummary]
    share_lower_bound: float | None
    """One-sided 95% Clopper-Pearson bound of the share within 150 m."""
    error_p95_m: float | None
    """What this rule's unconfirmed pins report; None below 60 observations."""
    gated: bool
    """Whether the rule must earn publication."""
    published: bool
    matches: int
    """Stations that the rule pins, or would pin if it were published."""
    note: str = ""
    """Why the rule is withheld, and what would change that."""
    references: dict[str, int] = {}
    """The observations by origin: `anp`, `pmqc`, `osm`, `cnefe`, or `review` for a rejection."""
    confirmed: ErrorSummary | None = None
    """Of the points that a third source confirms."""
    confirmed_error_p95_m: float | None = None
    """What this rule's confirmed pins report in place of `error_p95_m`, if it is known."""


class MethodAccuracy(msgspec.Struct, frozen=True, kw_only=True):
    """How well one method of approximate positions fits ANP's and PMQC's points."""

    method: ApproxMethod
    positions: int
    """Stations without a pin or a successor that have their position from this method."""
    overall: ErrorSummary
    radius_scale: float | None
    """What the anchors' spread is multiplied by; None below 60 observations."""
    share_within_radius: float | None


class Located(msgspec.Struct, frozen=True, kw_only=True):
    decisions: dict[str, Decision]
    """One for every listing, by CNPJ."""
    accuracy: list[RuleAccuracy]
    points_without_boundary: int
    """ANP points that could not be checked against their municipality."""
    approximate: list[MethodAccuracy] = []


def stated_errors(rules: Iterable[RuleAccuracy]) -> dict[str, float]:
    """The figures that pins look up, here and in the `current_stations` views."""
    figures = {}
    for entry in rules:
        figures[entry.rule] = entry.error_p95_m
        figures[f"{entry.rule}_confirmed"] = entry.confirmed_error_p95_m
    return {key: error_m for key, error_m in figures.items() if error_m is not None}


def stated_error_m(
    errors: Mapping[str, float], rule: str | None, *, is_confirmed: bool, is_in_doubt: bool
) -> float | None:
    """A rule's figure says nothing about a pin that other evidence contradicts."""
    if rule is None or is_in_doubt:
        return None
    return errors.get(f"{rule}_confirmed", errors.get(rule)) if is_confirmed else errors.get(rule)


def tier_totals(counts: Collection[Mapping[str, int]]) -> dict[str, int]:
    """The stations of several areas by tier, with every tier present and in order."""
    return {tier: sum(area.get(tier, 0) for area in counts) for tier in get_args(Tier)}


def count_pinned(tiers: Mapping[str, int]) -> int:
    return sum(count for tier, count in tiers.items() if tier != "L5")
