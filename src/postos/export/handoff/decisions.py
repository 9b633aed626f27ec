"""The match and geocode decisions, and the CNEFE candidates.

These formats know the base rules only. A station pinned in any other way appears as the base
rules leave it, with the reason `outside_format`.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal

import msgspec

from postos.domain.addresses.address import parse_address, parse_number
from postos.domain.identity.cnpj import without_cpf
from postos.domain.places.evidence import CnefePoint, OsmSite
from postos.domain.places.geo import haversine_m
from postos.domain.places.location import Candidate
from postos.export.handoff.contract import (
    L1_TIERS,
    L2_TIERS,
    L4_RULES,
    Cnpj,
    Filled,
    Latitude,
    LocatedStation,
    Longitude,
    PinSources,
    checked_lines,
    ndjson,
    osm_identity,
)

MATCH_FILE = "decisions.ndjson"
GEOCODE_FILE = "geocode-decisions.ndjson"
CANDIDATES_FILE = "candidates.ndjson"

_OUTSIDE_FORMAT = "outside_format"
_POINT_FAILURES = {
    "suspect_swap": "out_of_brazil",
    "invalid_point": "out_of_brazil",
    "far_from_town": "outside_municipality",
}


class MatchDecision(msgspec.Struct, kw_only=True, gc=False):
    schema_version: str = "abastevo.national-match-decision-v1"
    cnpj: Cnpj
    uf: Filled
    municipality: Filled
    tier: str
    reason: Filled
    publish: bool
    candidate_count: int
    osm_type: str | None
    osm_id: int | None
    distance_m: float | None
    api_point: bool
    api_srid: str
    api_crs: str
    api_latitude_deg: str | None
    api_longitude_deg: str | None
    registry_address: str
    osm_address: str


class _Geocoded(msgspec.Struct, kw_only=True, gc=False):
    schema_version: str
    cnpj: Cnpj
    uf: Filled
    municipality: Filled
    municipality_ibge: Filled
    tier: str
    reason: Filled
    publish: bool


class GeocodeDecision(_Geocoded, kw_only=True, gc=False):
    address_source: Literal["rfb", "registry"]
    address: str
    osm_type: str | None = None
    osm_id: int | None = None
    cnefe_latitude_deg: Latitude | None = None
    cnefe_longitude_deg: Longitude | None = None
    cnefe_cep: str | None = None
    cnefe_establishment: str | None = None
    candidate_count: int
    spread_m: float | None = None


class CnefeCandidate(_Geocoded, kw_only=True, gc=False):
    latitude_deg: Latitude
    longitude_deg: Longitude
    address_source: str
    address: str
    cep: str | None
    establishment_name: str | None
    candidate_count: int
    spread_m: float
    source: str = "IBGE-CNEFE-2022"
    source_sha256: Filled


def decision_files(stations: Sequence[LocatedStation], evidence: PinSources) -> dict[str, bytes]:
    """One match decision for each station, and a geocode decision for each that it left at L5."""
    matches, geocodes, candidates = [], [], []
    for located in stations:
        matches.append(_match(located, evidence))
        if matches[-1].tier != "L5":
            continue
        geocodes.append(_geocode(located, evidence))
        offered = located.offered_by(*L4_RULES)
        if offered and (row := evidence.cnefe_row(offered)):
            candidates.append(
                _with_census_details(geocodes[-1], row, evidence.at_same_address(row))
            )
    return {
        MATCH_FILE: ndjson(checked_lines(matches)),
        GEOCODE_FILE: ndjson(checked_lines(geocodes)),
        CANDIDATES_FILE: ndjson(checked_lines(candidates)),
    }


def _match(located: LocatedStation, evidence: PinSources) -> MatchDecision:
    station, anp, given = located.station, located.anp, located.anp_details
    tier, reason, matched = _match_outcome(located, evidence)
    osm_type, osm_id = osm_identity(matched) if matched else (None, None)
    site = evidence.osm_site(matched) if matched else None
    # One of ANP's point and the site is the pin, and the other knows its distance from it.
    beside_pin = matched if tier.startswith("L1") else anp
    return MatchDecision(
        cnpj=station.cnpj,
        uf=station.uf,
        municipality=station.municipality,
        tier=tier,
        reason=reason,
        publish=matched is not None,
        candidate_count=_count(located, "osm"),
        osm_type=osm_type,
        osm_id=osm_id,
        distance_m=beside_pin.distance_m if matched and beside_pin else None,
        api_point=located.has_valid_anp_point,
        api_srid=given.srid if given else "",
        api_crs=given.crs_name if given else "",
        api_latitude_deg=_text(anp and anp.latitude),
        api_longitude_deg=_text(anp and anp.longitude),
        registry_address=_line(station.street, station.number),
        osm_address=_line(site.street, site.housenumber) if site else "",
    )


def _match_outcome(
    located: LocatedStation, evidence: PinSources
) -> tuple[str, str, Candidate | None]:
    station, pin, anp = located.station, located.pin, located.anp
    if site := located.l1_site:
        return L1_TIERS[site.rule], "cnpj_tag" if site.rule == "l1_cnpj" else "address_50m", site
    if pin and pin.rule in L2_TIERS and not _is_by_receita(located, pin, evidence.osm_site(pin)):
        return L2_TIERS[pin.rule], station.reason, pin
    if located.has_valid_anp_point:
        reason = "missing_osm" if station.reason == "osm_without_address" else station.reason
        return "L3_ANP", _OUTSIDE_FORMAT if station.rule == "review" else reason, None
    return "L5", _POINT_FAILURES.get(anp.reason, anp.reason) if anp else "no_api_point", None


def _is_by_receita(located: LocatedStation, pin: Candidate, site: OsmSite | None) -> bool:
    if pin.rule != "osm_address" or site is None or located.has_valid_anp_point:
        return False
    ours = parse_address(located.station.address or "", located.station.complement or "")
    theirs = parse_address(_line(site.street, site.housenumber), "")
    return (ours.street_key, ours.number) != (theirs.street_key, theirs.number)


def _geocode(located: LocatedStation, evidence: PinSources) -> GeocodeDecision:
    station, receita = located.station, evidence.receita.get(located.station.cnpj)
    decision = GeocodeDecision(
        schema_version="abastevo.open-geocode-decision-v1",
        cnpj=station.cnpj,
        uf=station.uf,
        municipality=station.municipality,
        municipality_ibge=station.municipality_ibge,
        tier="L5",
        reason=_OUTSIDE_FORMAT if located.pin else station.reason,
        publish=False,
        address_source="registry",
        address=_line(station.street, station.number),
        candidate_count=_count(located, "osm") + _count(located, "cnefe"),
    )
    if receita and parse_number(receita.number)[0]:
        decision.address_source, decision.address = "rfb", _line(receita.street, receita.number)
    if site := located.offered_by("osm_address"):
        decision.tier, decision.reason, decision.publish = "L2_ADDRESS", station.reason, True
        decision.osm_type, decision.osm_id = osm_identity(site)
    elif row := located.offered_by(*L4_RULES):
        decision.tier, decision.reason = "L4_ADDRESS", "cnefe_establishment"
        decision.cnefe_latitude_deg, decision.cnefe_longitude_deg = row.latitude, row.longitude
    return decision


def _with_census_details(
    decision: GeocodeDecision, row: CnefePoint, hits: Sequence[CnefePoint]
) -> CnefeCandidate:
    """Add the census's own details to an L4 decision, and give it as a candidate too."""
    gaps_m = (
        haversine_m(one.latitude, one.longitude, other.latitude, other.longitude)
        for one, other in combinations(hits, 2)
    )
    decision.cnefe_cep = row.postal_code or None
    decision.cnefe_establishment = without_cpf(row.name) or None
    decision.candidate_count, decision.spread_m = len(hits), round(max(gaps_m, default=0.0), 1)
    shared = {name: getattr(decision, name) for name in _Geocoded.__struct_fields__}
    shared["schema_version"] = "abastevo.open-geocode-candidate-v1"
    return CnefeCandidate(
        **shared,
        latitude_deg=row.latitude,
        longitude_deg=row.longitude,
        address_source=decision.address_source,
        address=decision.address,
        cep=decision.cnefe_cep,
        establishment_name=decision.cnefe_establishment,
        candidate_count=decision.candidate_count,
        spread_m=decision.spread_m,
        source_sha256=row.source_sha256,
    )


def _count(located: LocatedStation, family: str) -> int:
    return sum(each.family == family and each.rule != "neighbour" for each in located.candidates)


def _line(street: str | None, number: str | None) -> str:
    return without_cpf(f"{street}, {number or 'SN'}").upper() if street else ""


def _text(value: object) -> str | None:
    return None if value is None else str(value)
