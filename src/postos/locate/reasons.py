"""Why a station got no better tier, and why a person should look at it."""

from collections.abc import Iterator

from postos.locate.cases import SAME_PLACE_M, SAME_PLOT_M, Case, distance_m
from postos.locate.matching import Tie
from postos.locate.search import Search
from postos.locate.tiers import Offer, sources_disagree


def unsettled_ties(case: Case, search: Search) -> dict[str, Tie]:
    """The ties that no later rule settled, by reason."""
    cnpj = case.listing.cnpj
    ties: dict[str, Tie] = {}
    for reason, matching in (("ambiguous_osm", search.osm), ("ambiguous_cnefe", search.cnefe)):
        if cnpj in matching.ties and cnpj not in matching.matches:
            tie = matching.ties[cnpj]
            ties.setdefault("site_taken" if tie.is_taken else reason, tie)
    return ties


def why_unconfirmed(case: Case, search: Search) -> str:
    """What kept ANP's point at L3: the alphabetically first obstacle, as the hand-off wants it."""
    osm, cnpj = case.osm, case.listing.cnpj
    if cnpj in search.osm.ties and cnpj not in search.osm.matches:
        return "ambiguous_osm"
    if osm and osm.is_base and case.anp and distance_m(case.anp, osm.site) > SAME_PLACE_M:
        return "distance_exceeded"
    if not case.listing.address.number:
        return "missing_number"
    if osm:
        return "name_mismatch" if osm.rule == "osm_address_only" else "missing_osm"
    return (case.station and search.osm_outside_town(case.station)) or "missing_osm"


def why_unpinned(case: Case, search: Search) -> str:
    """The obstacle that came nearest to a pin, for a station with nothing on offer."""
    if case.standing.rejected and not case.matches:
        return "rejected_by_reviewer"
    if case.anp_fault:
        return case.anp_fault
    station = case.station
    has_cnefe = case.listing.municipality_ibge in search.cnefe_towns
    if station is None or not (has_cnefe or search.has_osm):
        return "no_api_point"
    if case.matches:
        return "sources_disagree"
    if case.barred:
        return "site_taken"
    if obstacle := next(iter(unsettled_ties(case, search)), "") or search.osm_outside_town(station):
        return obstacle
    if not any(spot.street for spot in station.spots):
        return "missing_address"
    if not any(spot.number for spot in station.spots):
        return "missing_number"
    return "missing_cnefe" if has_cnefe else "missing_osm"


def review_reasons(case: Case, pin: Offer | None, is_registration_closed: bool) -> Iterator[str]:
    if case.standing.reopened:
        yield "review_reopened"
    if is_registration_closed:
        yield "registration_closed"
    if case.standing.accepted:
        return
    if pin and pin.tier == "L1":
        yield "l1_match"
    if case.anp is None:
        if sources_disagree(case):
            yield "sources_disagree"
    elif any(m.is_base and distance_m(case.anp, m.site) > SAME_PLOT_M for m in case.matches):
        yield "exact_match_far_from_anp"
    if case.pmqc and case.pmqc[0][1] == "conflicting_point":
        yield "conflicting_pmqc"
