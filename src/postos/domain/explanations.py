"""A station's location in words: where the pin came from, or why there is none and what to do."""

from collections.abc import Sequence

from postos.domain.location import Candidate
from postos.domain.station import Station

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
    "far_from_address": "the census puts its address far from there",
}
_ANP_FAULTS = {
    "missing_coordinates": "ANP's point is unreadable",
    "invalid_point": "ANP's point is not a position",
    "suspect_swap": "ANP's latitude and longitude look swapped",
    "out_of_brazil": "ANP's point lies outside Brazil",
    "srid_invalid": "ANP's point is in an unknown reference system",
    "outside_municipality": "ANP's point lies outside the municipality",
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
        "there is no OpenStreetMap or census evidence to search",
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
        "no OpenStreetMap site has its address or name",
        "Give `postos build` the town's CNEFE file, or place it with `postos review accept`",
    ),
}
_NO_OTHER_SOURCE = ("no other source offers a point", _MAP_IT)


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
