"""The hand-off files that hold pins: all of them, those that are OSM's, and the reviewed ones."""

import hashlib
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

import msgspec
from msgspec import Meta

from postos.domain.identity.brands import brand_key
from postos.domain.places.evidence import OsmSite
from postos.domain.places.geo import in_brazil
from postos.domain.places.location import OSM_LICENSE, Candidate, LocationPolicy
from postos.domain.station import Station
from postos.export.handoff import contract
from postos.export.handoff.contract import (
    L1_TIERS,
    L2_TIERS,
    L4_RULES,
    Cnpj,
    FileLimit,
    Filled,
    Latitude,
    LoaderInput,
    LocatedStation,
    Longitude,
    PinSources,
    degrees,
    osm_identity,
    point_of,
    sha256,
)

ENVELOPE_FILE, ASSERTIONS_FILE = "map-envelope.json", "map-assertions-combined.json"
OSM_ATTRIBUTION = "© OpenStreetMap contributors, ODbL 1.0"
MAX_NAME_CHARS = 200

_PROFILE = "national-open-map-v1"
_RFC_3339 = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$"
_Instant = Annotated[str, Meta(pattern=_RFC_3339)]
_CAPABILITIES = {
    "price_known": False,
    "pin_eligible": True,
    "entrance_known": False,
    "live_status": False,
}

LOCATIONS_FILE, LOCATIONS_MANIFEST = "locations.ndjson", "locations-manifest.json"

_LOCATION_SCHEMA = "station-location-tier-v1"
_NAMED_RULES = {*L1_TIERS, *L2_TIERS, "anp_point", *L4_RULES}
_API_SOURCES = ("registry-api", "anp-revendedores-api")

REVIEWS_FILE, REVIEWS_MANIFEST = "reviews.ndjson", "manifest.json"
MAX_DISTANCE_M = 200

_REVIEW_SCHEMA = "station-location-review-v1"
_METHODS = {
    "l1_cnpj": ("ANP_REGISTRY_API+OSM_CNPJ", "ref-cnpj"),
    "l1_address": ("ANP_REGISTRY_API+OSM_ADDRESS_NAME", "addr"),
}


class _Rights(msgspec.Struct, kw_only=True):
    source: str = "OSM"
    license: str = "ADMITTED"
    attribution: str = OSM_ATTRIBUTION
    source_sha256: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$")]


class MapAssertion(msgspec.Struct, kw_only=True):
    """Its CNPJ and point are checked as those of the station's `LocationRow`."""

    id: str
    source: str = "OSM"
    kind: str = "FUEL_STATION"
    name: Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS)]
    identities: dict[str, object]
    location: dict[str, object]
    services: tuple[str, ...] = ("FUEL",)
    prices: tuple[()] = ()
    charging: None = None
    clocks: dict[str, _Instant]
    rights: _Rights
    capabilities: dict[str, bool]


def assertions(stations: Sequence[LocatedStation], evidence: PinSources, now: str) -> list[bytes]:
    """A site that the evidence no longer holds has none: its extract's hash is unknown."""
    rows = (
        _assertion(located.station, site, now)
        for located in stations
        if located.station.tier == "L2"
        and located.pin
        and (site := evidence.osm_site(located.pin))
        and site.osm_id >= 1
    )
    return contract.checked_lines(rows, key="id")


def overlay_parts(
    lines: Sequence[bytes], generation: str, inputs: Mapping[str, bytes], limit: FileLimit
) -> list[LoaderInput]:
    parts = []
    for number, run in enumerate(contract.split_to_fit(limit, lines), start=1):
        revision = generation if number == 1 else f"{generation}.{number}"
        corpus = {
            "format": "abastevo.map-assertions-v1",
            "version": 1,
            "generation": revision,
            "assertions": [msgspec.Raw(line) for line in run],
        }
        content = msgspec.json.encode(corpus) + b"\n"
        envelope = contract.document(_envelope(revision, content, len(run), inputs))
        parts.append(LoaderInput(len(run), {ENVELOPE_FILE: envelope, ASSERTIONS_FILE: content}))
    return parts


def _assertion(station: Station, site: OsmSite, now: str) -> MapAssertion:
    seed = f"abastevo:map-osm-fuel:v1|{site.osm_type}:{site.osm_id}:{station.cnpj}"
    names = (site.name, site.brand, site.operator, station.legal_name, station.cnpj)
    seen_at = site.extracted_at if re.match(_RFC_3339, site.extracted_at) else now
    return MapAssertion(
        id=str(uuid.UUID(bytes=hashlib.sha256(seed.encode()).digest()[:16], version=5)),
        name=next(filter(None, map(str.strip, names)))[:MAX_NAME_CHARS],
        identities={
            "station_uuid": None,
            "cnpj": station.cnpj,
            **dict.fromkeys(("place_id", "equipment_id", "connector_id")),
            "osm_type": site.osm_type,
            "osm_id": site.osm_id,
        },
        location={
            "latitude_deg": degrees(site.latitude),
            "longitude_deg": degrees(site.longitude),
            "quality": "osm-mapped",
            "display_point": "osm_node" if site.osm_type == "node" else "osm_centroid",
            **dict.fromkeys(("entrance_latitude_deg", "entrance_longitude_deg")),
        },
        clocks=dict.fromkeys(("observed_at", "published_at", "fetched_at"), seen_at),
        rights=_Rights(source_sha256=site.source_sha256),
        capabilities=_CAPABILITIES,
    )


def _envelope(
    revision: str, corpus: bytes, records: int, inputs: Mapping[str, bytes]
) -> dict[str, object]:
    envelope = {
        "format": "abastevo.map-prepared-v1",
        "version": 1,
        "product_class": "PUBLIC_OVERLAY",
        "visibility": "PUBLIC",
        "profile_id": _PROFILE,
        "profile_sha256": sha256(f"{_PROFILE}|{revision}".encode()),
        "rights_sha256": sha256(b"ODbL-1.0|ANP|OSM"),
        "source_revision": revision,
        "inputs": [
            {"file": name, **contract.fingerprint(content), "roots": content.count(b"\n")}
            for name, content in inputs.items()
            if content
        ],
        "artifacts": {"assertions": {**contract.fingerprint(corpus), "records": records}},
        "counts": {"input": records, "accepted": records, "duplicates": 0, "quarantined": 0},
    }
    return envelope | {"content_sha256": sha256(msgspec.json.encode(envelope, order="sorted"))}


class LocationRow(msgspec.Struct, kw_only=True, gc=False):
    schema_version: str = _LOCATION_SCHEMA
    cnpj: Cnpj
    tier: str
    quality: Annotated[str, Meta(pattern="^(reviewed|osm-mapped|anp-reported|address-point)$")]
    latitude_deg: str
    longitude_deg: str
    provider: Annotated[str, Meta(min_length=1, max_length=64)]
    source_reference: Annotated[str, Meta(min_length=1, max_length=2000)]

    def __post_init__(self) -> None:
        if not in_brazil(float(self.latitude_deg), float(self.longitude_deg)):
            raise ValueError("its point is outside Brazil")


def owner_decisions(policy: LocationPolicy) -> dict[str, bool]:
    return {"D1_anp_reported": policy.d1_anp_reported, "D2_address_point": policy.d2_address_point}


def location_rows(stations: Sequence[LocatedStation], policy: LocationPolicy) -> list[bytes]:
    """An L1 match that awaits its reviewer goes as ANP's own point, and so needs D1."""
    rows = (_location_row(located, pin) for located in stations if (pin := located.pin))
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
            "schema_version": _LOCATION_SCHEMA,
            "generation": generation,
            "owner_decisions": owner_decisions(policy),
            "files": {LOCATIONS_FILE: contract.fingerprint(content)},
        }
        files = {LOCATIONS_FILE: content, LOCATIONS_MANIFEST: contract.document(manifest)}
        parts.append(LoaderInput(len(run), files))
    return parts


def _location_row(located: LocatedStation, pin: Candidate) -> LocationRow:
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


class ReviewRow(msgspec.Struct, kw_only=True):
    schema_version: str = _REVIEW_SCHEMA
    cnpj: Cnpj
    station_name: str
    municipality: str
    state: str
    latitude: Latitude
    longitude: Longitude
    method: str
    match_distance_m: Annotated[float, msgspec.Meta(ge=0, le=MAX_DISTANCE_M)]
    brand_match: bool
    reviewer: Filled
    evidence: Filled
    anp: dict[str, object]
    osm: dict[str, object]


def review_parts(
    stations: Sequence[LocatedStation],
    evidence: PinSources,
    input_hashes: dict[str, str],
    limit: FileLimit,
) -> list[LoaderInput]:
    rows = [
        _review_row(located, located.pin, site, evidence.osm_site(site))
        for located in stations
        if located.reviewer and located.pin and (site := located.l1_site)
    ]
    reviewers = ", ".join(sorted({row.reviewer for row in rows}))
    parts = []
    for lines in contract.split_to_fit(limit, contract.checked_lines(rows)):
        content = contract.ndjson(lines)
        manifest = {
            "format": f"abastevo.{_REVIEW_SCHEMA}",
            "parser_version": _REVIEW_SCHEMA,
            "reviewer": reviewers,
            "max_distance_m": MAX_DISTANCE_M,
            **input_hashes,
            "counts": {"input": len(lines), "reviewed": len(lines), "rejected": 0, "duplicates": 0},
            "files": {REVIEWS_FILE: contract.fingerprint(content)},
        }
        files = {REVIEWS_FILE: content, REVIEWS_MANIFEST: contract.document(manifest)}
        parts.append(LoaderInput(len(lines), files))
    return parts


def _review_row(
    located: LocatedStation, pin: Candidate, match: Candidate, site: OsmSite | None
) -> ReviewRow:
    station, given, (latitude, longitude) = located.station, located.anp_details, point_of(pin)
    method, tie = _METHODS[match.rule]
    osm_type, osm_id = osm_identity(match)
    origin = "anp-web-export" if pin.source == "anp-web-export" else "anp-registry-api"
    obtained_on = "/".join(reversed(pin.observed_at.split("-")))
    return ReviewRow(
        cnpj=station.cnpj,
        station_name=station.legal_name,
        municipality=station.municipality,
        state=station.uf,
        latitude=latitude,
        longitude=longitude,
        method=method,
        match_distance_m=match.distance_m or 0.0,
        brand_match=bool(
            site and site.brand and brand_key(site.brand) == brand_key(station.brand or "")
        ),
        reviewer=located.reviewer,
        evidence=f"{origin}:{obtained_on};{osm_type}:{osm_id};{tie}",
        anp={
            "address": station.address or "",
            "latitude": latitude,
            "longitude": longitude,
            "observed_at": obtained_on,
            "origin": given.origin if given else "",
            "validation": given.validation if given else "",
        },
        osm=_osm_details(match, site),
    )


def _osm_details(match: Candidate, site: OsmSite | None) -> dict[str, object]:
    osm_type, osm_id = osm_identity(match)
    return {
        "osm_type": osm_type,
        "osm_id": osm_id,
        "name": (site and site.name) or None,
        "brand": (site and site.brand) or None,
        "street": site.street if site else "",
        "housenumber": site.housenumber if site else "",
        "latitude_deg": match.latitude,
        "longitude_deg": match.longitude,
        "license": OSM_LICENSE,
        "attribution": OSM_ATTRIBUTION,
    }
