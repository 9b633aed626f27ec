"""`station-location-tier-v1`: every pin, whatever found it."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import msgspec
from msgspec import Meta

from postos.domain.location import Candidate, LocationPolicy
from postos.export.handoff import contract
from postos.export.handoff.contract import Cnpj, FileLimit, LoaderInput, degrees
from postos.export.handoff.stations import L1_TIERS, L2_TIERS, L4_RULES, LocatedStation, point_of

LOCATIONS_FILE, MANIFEST_FILE = "locations.ndjson", "locations-manifest.json"

_SCHEMA = "station-location-tier-v1"
_NAMED_RULES = {*L1_TIERS, *L2_TIERS, "anp_point", *L4_RULES}
_API_SOURCES = ("registry-api", "anp-revendedores-api")


class LocationRow(msgspec.Struct, kw_only=True, gc=False):
    schema_version: str = _SCHEMA
    cnpj: Cnpj
    tier: str
    quality: Annotated[str, Meta(pattern="^(reviewed|osm-mapped|anp-reported|address-point)$")]
    latitude_deg: str
    longitude_deg: str
    provider: Annotated[str, Meta(min_length=1, max_length=64)]
    source_reference: Annotated[str, Meta(min_length=1, max_length=2000)]

    def __post_init__(self) -> None:
        contract.require_brazil(self.latitude_deg, self.longitude_deg)


def owner_decisions(policy: LocationPolicy) -> dict[str, bool]:
    return {"D1_anp_reported": policy.d1_anp_reported, "D2_address_point": policy.d2_address_point}


def location_rows(stations: Sequence[LocatedStation], policy: LocationPolicy) -> list[bytes]:
    """An L1 match that awaits its reviewer goes as ANP's own point, and so needs D1."""
    rows = (_row(located, pin) for located in stations if (pin := located.pin))
    return contract.checked_lines(
        row for row in rows if row.tier != "L3_ANP" or policy.d1_anp_reported
    )


def location_parts(
    lines: Sequence[bytes], generation: str, policy: LocationPolicy, limit: FileLimit
) -> list[LoaderInput]:
    parts = []
    for run in contract.split_to_fit(limit, lines):
        content = contract.ndjson(run)
        manifest = {
            "format": "abastevo.station-location-tiers-v1",
            "schema_version": _SCHEMA,
            "generation": generation,
            "owner_decisions": owner_decisions(policy),
            "files": {LOCATIONS_FILE: contract.fingerprint(content)},
        }
        files = {LOCATIONS_FILE: content, MANIFEST_FILE: contract.document(manifest)}
        parts.append(LoaderInput(len(run), files))
    return parts


def _row(located: LocatedStation, pin: Candidate) -> LocationRow:
    latitude, longitude = point_of(pin)
    tier, provider = _tier(located, pin), pin.source
    if provider in _API_SOURCES:
        provider = "registry-api" if located.is_reviewed else "anp-revendedores-api"
    return LocationRow(
        cnpj=located.station.cnpj,
        tier=tier,
        quality="reviewed" if located.is_reviewed else located.station.location_quality,
        latitude_deg=degrees(latitude),
        longitude_deg=degrees(longitude),
        provider=provider,
        source_reference="|".join(_references(located, pin)),
    )


def _tier(located: LocatedStation, pin: Candidate) -> str:
    """The format's tier of the same rank and quality; the reference gives the real rule."""
    if located.is_reviewed:
        return L1_TIERS[site.rule] if (site := located.l1_site) else "L1_ADDRESS"
    if pin.family == "osm":
        return L2_TIERS.get(pin.rule, "L2_ADDRESS")
    return "L3_ANP" if pin.family == "anp" else "L4_ADDRESS"


def _references(located: LocatedStation, pin: Candidate) -> Iterator[str]:
    if pin.key == "anp":
        yield "anp-api" if pin.source in _API_SOURCES else pin.source
        if located.anp_details and located.anp_details.srid:
            yield f"srid={located.anp_details.srid}"
    else:
        yield from (pin.key, pin.license)
    if site := located.l1_site:
        yield from (site.key, site.license)
    elif pin.rule not in _NAMED_RULES:
        yield f"rule={pin.rule}"
