"""The order in which a station's points are offered for its pin."""

from collections.abc import Iterator

import msgspec

from postos.domain.location import ANP_LICENSE, Family, Tier, Verdict
from postos.locate.cases import (
    SAME_PLACE_M,
    SAME_PLOT_M,
    Case,
    distance_m,
    has_registry_address,
)
from postos.locate.matching import Match
from postos.locate.points import Point

PROVIDERS = {"osm": "openstreetmap", "cnefe": "ibge-cnefe-2022", "overture": "overture-places"}

_REASONS = {
    "l1_cnpj": "cnpj_tag",
    "l1_address": "address_50m",
    "osm_cnpj": "cnpj_tag",
    "osm_address": "address_municipality",
    "cnefe_address": "cnefe_establishment",
}


class Offer(msgspec.Struct, frozen=True, gc=False):
    """A point that becomes the pin if its rule is published and no earlier offer is."""

    rule: str
    tier: Tier
    quality: str
    reason: str
    """Empty for ANP's unconfirmed point, whose reason is what OSM lacked."""
    point: Point
    key: str
    family: Family
    source: str
    license: str
    label: str = ""
    observed_at: str = ""


def offers(case: Case) -> list[Offer]:
    """Best first."""
    if verdict := case.standing.accepted:
        return [_reviewed(verdict)]
    if case.anp:
        return [_beside_anp_point(case, case.anp)]
    return [_from_site(match) for match in _geocodes(case)]


def sources_disagree(case: Case) -> bool:
    if not (case.osm and case.cnefe):
        return False
    osm = case.osm.site
    return distance_m((osm.latitude, osm.longitude), case.cnefe.site) > SAME_PLOT_M


def _geocodes(case: Case) -> Iterator[Match]:
    matches = case.matches
    yield from (match for match in matches if match.is_base)
    if not sources_disagree(case):
        yield from (match for match in matches if not match.is_base)


def _beside_anp_point(case: Case, point: Point) -> Offer:
    """Only OSM's base rules outrank ANP's point, whether or not that may be published."""
    osm = case.osm
    if case.l1:
        return _from_anp(case, point, case.l1.rule, "L1", _REASONS[case.l1.rule])
    if osm and osm.rule == "osm_cnpj":
        return msgspec.structs.replace(_from_site(osm), reason="distance_exceeded")
    if (
        osm
        and osm.rule == "osm_address"
        and has_registry_address(case, osm.site)
        and distance_m(point, osm.site) <= SAME_PLACE_M
    ):
        return _from_site(osm)
    return _from_anp(case, point, "anp_point", "L3", "")


def _from_anp(case: Case, point: Point, rule: str, tier: Tier, reason: str) -> Offer:
    given = case.listing.anp_point
    assert given is not None
    is_confirmed_api_point = tier == "L1" and given.source == "anp-revendedores-api"
    return Offer(
        rule=rule,
        tier=tier,
        quality="anp-reported",
        reason=reason,
        point=point,
        key="anp",
        family="anp",
        source="registry-api" if is_confirmed_api_point else given.source,
        license=ANP_LICENSE,
        observed_at=given.observed_at,
    )


def _from_site(match: Match) -> Offer:
    site = match.site
    return Offer(
        rule=match.rule,
        tier="L2" if site.family == "osm" else "L4",
        quality="osm-mapped" if site.family == "osm" else "address-point",
        reason=_REASONS.get(match.rule, "calibrated_rule"),
        point=(site.latitude, site.longitude),
        key=site.key,
        family=site.family,
        source=PROVIDERS[site.family],
        license=site.license,
        label=site.label,
    )


def _reviewed(verdict: Verdict) -> Offer:
    candidate = verdict.candidate
    if candidate.latitude is None or candidate.longitude is None:
        raise ValueError(f"the accepted candidate {candidate.key} of {verdict.cnpj} has no point")
    return Offer(
        rule="review",
        tier="L1",
        quality="reviewed",
        reason="accepted_by_reviewer",
        point=(candidate.latitude, candidate.longitude),
        key=candidate.key,
        family=candidate.family,
        source=candidate.source,
        license=candidate.license,
        label=candidate.label,
        observed_at=candidate.observed_at,
    )
