"""The vocabulary of locating: what goes in, the decision that comes out, and that in words."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Annotated, Literal, get_args

import msgspec

from postos.domain.addresses.address import Address, review_key
from postos.domain.fields import about, described
from postos.domain.places.evidence import AnpPoint, ApproxMethod
from postos.domain.station import Station

Tier = Literal["L1", "L2", "L3", "L4", "L5"]
Outcome = Literal["pin", "witness", "withheld", "outranked", "set_aside", "rejected", "reference"]
Doubt = Literal["far_from_match", "far_from_samples", "far_from_street", "far_from_address"]

QUALITIES = ("reviewed", "osm-mapped", "anp-reported", "address-point", "unknown")
"""Best first."""

ANP_LICENSE = "ANP-open-data"
OSM_LICENSE = "ODbL-1.0"
IBGE_LICENSE = "IBGE-open-data"

_FAMILIES = {"anp": "ANP", "osm": "OpenStreetMap", "cnefe": "the census", "overture": "Overture"}
_PINS = {
    "review": "the point that a reviewer accepted",
    "anp_point": "ANP's own point",
    "l1_cnpj": "ANP's own point, beside the OpenStreetMap site tagged with its CNPJ",
    "l1_address": "ANP's own point, beside the OpenStreetMap site at its address",
    "osm_cnpj": "the OpenStreetMap site tagged with its CNPJ",
    "osm_address": "the OpenStreetMap site at its address",
    "cnefe_address": "the fuel station that the census lists at its address",
    "cnefe_business": "a business that the census lists at its address",
}
_DOUBTS = {
    "far_from_match": "another source places it over 200 m away",
    "far_from_samples": "every PMQC sample was logged over 150 m away",
    "far_from_street": "its street, as the census has it, runs over 500 m away",
    "far_from_address": "the census puts its address far from there",
}
_ANP_FAULTS = {
    "missing_coordinates": "ANP's point is unreadable",
    "invalid_point": "ANP's point is not a position",
    "suspect_swap": "ANP's latitude and longitude look swapped",
    "out_of_brazil": "ANP's point lies outside Brazil",
    "srid_invalid": "ANP's point is in an unknown reference system",
    "outside_municipality": "ANP's point lies outside the municipality",
    "far_from_town": "ANP's point lies outside the state or far from the town's other stations",
    "shared_point": "ANP gives five or more stations this same point",
    "rejected_by_reviewer": "a reviewer rejected ANP's point",
}

_PLACE_IT = "Place it with `postos review accept --lat --lon`"
_MAP_IT = f"{_PLACE_IT}, or tag its OpenStreetMap site with its CNPJ"
_CHOOSE = "Accept the right candidate or reject the wrong one with `postos review`"
_OBSTACLES = {
    "d1_off": ("ANP's points are switched off", "Set d1_anp_reported = true"),
    "d2_off": ("census points are switched off", "Set d2_address_point = true"),
    "rule_withheld": (
        "its match comes from a rule that is not shown to be accurate",
        "Check the candidate, and accept it with `postos review accept`",
    ),
    "rejected_by_reviewer": ("no point is left that a reviewer has not rejected", _PLACE_IT),
    "no_api_point": (
        "no other source was searched. No OpenStreetMap data covers this town, nor any census file",
        "Give `postos build` an OpenStreetMap extract or the town's CNEFE file",
    ),
    "sources_disagree": ("OpenStreetMap and the census place it over 200 m apart", _CHOOSE),
    "site_taken": ("the site that fits it belongs to another station", _PLACE_IT),
    "ambiguous_osm": ("OpenStreetMap has several sites or stations that fit alike", _CHOOSE),
    "ambiguous_cnefe": ("the census has several places or stations that fit alike", _CHOOSE),
    "missing_municipality": (
        "the OpenStreetMap site at its street and number names no town",
        "Give `postos build` the municipal boundaries",
    ),
    "municipality_mismatch": ("the OpenStreetMap site that fits lies in another town", _MAP_IT),
    "missing_address": ("its address has no street to search for", _MAP_IT),
    "missing_number": ("its address has no number, and no site has its name", _MAP_IT),
    "missing_cnefe": ("no site in the evidence has its address or name", _MAP_IT),
    "missing_osm": (
        "no site in the OpenStreetMap data given has its address or name",
        "Give `postos build` the town's CNEFE file, or place it with `postos review accept`",
    ),
}
_NO_OTHER_SOURCE = ("no other source offers a point", _MAP_IT)


class LocationPolicy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    d1_anp_reported: bool = True
    """ANP's own point is a pin."""
    d2_address_point: bool = True
    """A CNEFE address point is a pin."""


class Listing(msgspec.Struct, frozen=True, gc=False, kw_only=True, array_like=True):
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
    authorized_on: str = ""
    brand_since: str = ""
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

    key: Annotated[
        str, about("Stable and short enough to type: `anp`, `osm:node/1`, `pmqc:463`", "cnefe:123")
    ]
    family: Annotated[str, about("Its source's family, such as `anp`, `osm` or `review`", "cnefe")]
    source: Annotated[str, about("Where the point came from", "cnefe")]
    license: Annotated[str, about("The licence of that point", "IBGE-open-data")]
    latitude: Annotated[float | None, about("Degrees north; absent if unreadable", -22.8943)]
    longitude: Annotated[float | None, about("Degrees east", -43.1223)]
    rule: Annotated[str, about("The rule that matched it to the station", "cnefe_address")]
    outcome: Annotated[
        Outcome,
        about("`withheld` would be the pin but for a setting or its rule's calibration", "witness"),
    ]
    reason: Annotated[str, about("Why it has that outcome", "same_address")]
    label: Annotated[
        str, about("The name and address that the source gives", "POSTO SOL, RUA DAS FLORES 120")
    ] = ""
    observed_at: Annotated[str, about("When the source saw it, if it says", "2024-06-15")] = ""
    distance_m: Annotated[float | None, about("Metres from the pin", 23.4)] = None


class Verdict(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """A reviewer's standing word on one point of one station."""

    cnpj: str
    accepted: bool
    candidate: Candidate
    address_key: str
    """`Listing.address_key` at the time; the verdict lapses when the two differ."""
    confirmed_by: tuple[str, ...] = ()
    needs_witness: bool = False
    """An acceptance that no written evidence of its own supports."""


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
    street_distance_m: float | None = None
    """From the pin to the course of the station's street."""
    approximate: ApproximatePosition | None = None
    """Only without a pin."""


class ErrorSummary(msgspec.Struct, frozen=True, kw_only=True):
    """Distances from a rule's points to the reference; a figure is None where it is unknown."""

    n: Annotated[int, about("How many distances were measured", 412)]
    p50_m: Annotated[float | None, about("Their median, in metres", 14.0)]
    p95_m: Annotated[float | None, about("Their 95th percentile", 48.0)]
    max_m: Annotated[float | None, about("The largest", 930.0)]
    share_within_150_m: Annotated[float | None, about("From 0 to 1", 0.98)]


class RuleAccuracy(msgspec.Struct, frozen=True, kw_only=True):
    rule: Annotated[str, about("The locating rule", "osm_address")]
    overall: Annotated[ErrorSummary, described("Of all its observations")]
    strata: Annotated[dict[str, ErrorSummary], described("By UF, and by kind of address")]
    share_lower_bound: Annotated[
        float | None, about("One-sided 95% Clopper-Pearson bound of the share within 150 m", 0.96)
    ]
    error_p95_m: Annotated[
        float | None, about("What this rule's pins report; absent below 60 observations", 48.0)
    ]
    gated: Annotated[bool, about("Whether the rule must earn publication", True)]
    published: Annotated[bool, about("Whether its matches become pins", True)]
    matches: Annotated[
        int, about("Stations that the rule pins, or would pin if it were published", 1250)
    ]
    note: Annotated[str, about("Why the rule is withheld, and what would change that", "")] = ""
    references: Annotated[
        dict[str, int],
        about(
            "The observations by origin: `anp`, `pmqc`, `osm`, `cnefe`, or "
            "`review` for a rejection",
            {"anp": 412},
        ),
    ] = {}
    confirmed: Annotated[
        ErrorSummary | None, described("Of the points that a third source confirms")
    ] = None
    confirmed_error_p95_m: Annotated[
        float | None,
        about("What its confirmed pins report in place of `error_p95_m`, if known", 31.0),
    ] = None


class MethodAccuracy(msgspec.Struct, frozen=True, kw_only=True):
    """How well one method of approximate positions fits ANP's and PMQC's points."""

    method: Annotated[ApproxMethod, about("As in `approx_method`", "between_numbers")]
    positions: Annotated[
        int, about("Stations without a pin or a successor that have their position from it", 310)
    ]
    overall: Annotated[ErrorSummary, described("Of all its observations")]
    radius_scale: Annotated[
        float | None,
        about("What the anchors' spread is multiplied by; absent below 60 observations", 1.4),
    ]
    share_within_radius: Annotated[
        float | None, about("Of the observations, those within their stated radius", 0.95)
    ]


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


def explain(station: Station, candidates: Sequence[Candidate]) -> str:
    """In English. The codes in `reason` and `location_doubt` are for programs."""
    if station.rule is None:
        return _why_unpinned(station, candidates)
    source = "OpenStreetMap" if station.tier == "L2" else "census"
    pin = _PINS.get(station.rule, f"the {source} site that the rule {station.rule} found")
    witnesses = " and ".join(_FAMILIES.get(family, family) for family in station.confirmed_by)
    support = f"confirmed by {witnesses}" if witnesses else "which no other source confirms"
    return f"The pin is {pin}, {support}. {_how_wrong(station)}"


def _how_wrong(station: Station) -> str:
    if doubt := station.location_doubt:
        return f"It is in doubt: {_DOUBTS.get(doubt, doubt)}. {_CHOOSE}."
    if station.error_p95_m is None:
        return "Its error is not measured."
    return f"95% of such pins are within {station.error_p95_m:,.0f} m."


def _why_unpinned(station: Station, candidates: Sequence[Candidate]) -> str:
    obstacle, remedy = _OBSTACLES.get(station.reason, _NO_OTHER_SOURCE)
    if station.succeeded_by:
        obstacle, remedy = "another station has taken over its site", "See its successor"
    anp = next((candidate for candidate in candidates if candidate.key == "anp"), None)
    fault = _ANP_FAULTS.get(anp.reason) if anp else "ANP gives no point for it"
    return f"It has no pin: {f'{fault}, and ' if fault else ''}{obstacle}. {remedy}."
