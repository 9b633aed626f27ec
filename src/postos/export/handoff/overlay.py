"""`abastevo.map-assertions-v1` for the pins that are OSM's, and its `map-prepared-v1` envelope."""

import hashlib
import re
import uuid
from collections.abc import Mapping, Sequence
from typing import Annotated

import msgspec
from msgspec import Meta

from postos.domain.evidence import OsmSite, OsmType
from postos.domain.station import Station
from postos.export.handoff import contract
from postos.export.handoff.contract import Cnpj, FileLimit, LoaderInput, Sha256, degrees, sha256
from postos.export.handoff.stations import LocatedStation, PinSources

ENVELOPE_FILE, ASSERTIONS_FILE = "map-envelope.json", "map-assertions-combined.json"
OSM_ATTRIBUTION = "© OpenStreetMap contributors, ODbL 1.0"
MAX_NAME_CHARS = 200

_PROFILE = "national-open-map-v1"
_RFC_3339 = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$"
_Instant = Annotated[str, Meta(pattern=_RFC_3339)]


class _Identities(msgspec.Struct, kw_only=True):
    station_uuid: None = None
    cnpj: Cnpj
    place_id: None = None
    equipment_id: None = None
    connector_id: None = None
    osm_type: OsmType
    osm_id: Annotated[int, Meta(ge=1)]


class _Location(msgspec.Struct, kw_only=True):
    latitude_deg: str
    longitude_deg: str
    quality: str = "osm-mapped"
    display_point: str
    entrance_latitude_deg: None = None
    entrance_longitude_deg: None = None

    def __post_init__(self) -> None:
        contract.require_brazil(self.latitude_deg, self.longitude_deg)


class _Clocks(msgspec.Struct):
    observed_at: _Instant
    published_at: _Instant
    fetched_at: _Instant


class _Rights(msgspec.Struct, kw_only=True):
    source: str = "OSM"
    license: str = "ADMITTED"
    attribution: str = OSM_ATTRIBUTION
    source_sha256: Sha256


class _Capabilities(msgspec.Struct, frozen=True):
    price_known: bool = False
    pin_eligible: bool = True
    entrance_known: bool = False
    live_status: bool = False


class MapAssertion(msgspec.Struct, kw_only=True):
    id: str
    source: str = "OSM"
    kind: str = "FUEL_STATION"
    name: Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS)]
    identities: _Identities
    location: _Location
    services: tuple[str, ...] = ("FUEL",)
    prices: tuple[()] = ()
    charging: None = None
    clocks: _Clocks
    rights: _Rights
    capabilities: _Capabilities = _Capabilities()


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
        identities=_Identities(cnpj=station.cnpj, osm_type=site.osm_type, osm_id=site.osm_id),
        location=_Location(
            latitude_deg=degrees(site.latitude),
            longitude_deg=degrees(site.longitude),
            display_point="osm_node" if site.osm_type == "node" else "osm_centroid",
        ),
        clocks=_Clocks(seen_at, seen_at, seen_at),
        rights=_Rights(source_sha256=site.source_sha256),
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
