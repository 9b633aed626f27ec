"""`station-location-review-v1`: the L1 matches for which a named reviewer vouches."""

from collections.abc import Sequence
from typing import Annotated

import msgspec

from postos.domain.brands import brand_key
from postos.domain.evidence import OsmSite
from postos.domain.location import OSM_LICENSE, Candidate
from postos.export.handoff import contract
from postos.export.handoff.contract import Cnpj, FileLimit, Filled, Latitude, LoaderInput, Longitude
from postos.export.handoff.overlay import OSM_ATTRIBUTION
from postos.export.handoff.stations import LocatedStation, PinSources, osm_identity, point_of

REVIEWS_FILE, MANIFEST_FILE = "reviews.ndjson", "manifest.json"
MAX_DISTANCE_M = 200

_SCHEMA = "station-location-review-v1"
_METHODS = {
    "l1_cnpj": ("ANP_REGISTRY_API+OSM_CNPJ", "ref-cnpj"),
    "l1_address": ("ANP_REGISTRY_API+OSM_ADDRESS_NAME", "addr"),
}


class ReviewRow(msgspec.Struct, kw_only=True):
    schema_version: str = _SCHEMA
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
        _row(located, located.pin, site, evidence.osm_site(site))
        for located in stations
        if located.reviewer and located.pin and (site := located.l1_site)
    ]
    reviewers = ", ".join(sorted({row.reviewer for row in rows}))
    parts = []
    for lines in contract.split_to_fit(limit, contract.checked_lines(rows)):
        content = contract.ndjson(lines)
        manifest = {
            "format": f"abastevo.{_SCHEMA}",
            "parser_version": _SCHEMA,
            "reviewer": reviewers,
            "max_distance_m": MAX_DISTANCE_M,
            **input_hashes,
            "counts": {"input": len(lines), "reviewed": len(lines), "rejected": 0, "duplicates": 0},
            "files": {REVIEWS_FILE: contract.fingerprint(content)},
        }
        files = {REVIEWS_FILE: content, MANIFEST_FILE: contract.document(manifest)}
        parts.append(LoaderInput(len(lines), files))
    return parts


def _row(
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
