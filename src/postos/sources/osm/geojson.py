"""OpenStreetMap features as Overpass Turbo exports them in GeoJSON."""

import re
from datetime import UTC, datetime
from typing import Any, cast

import msgspec

from postos.domain.errors import InputError
from postos.domain.evidence import OsmSite, OsmType
from postos.domain.policy import GIB
from postos.domain.progress import Progress, no_progress
from postos.sources.archives.files import SourceFile
from postos.sources.geojson import read_pieces
from postos.sources.osm.sites import Point, SiteCollector, is_fuel_site
from postos.sources.reading import Reading

MAX_BYTES = GIB
_ELEMENT = re.compile(r"(node|way|relation)/([0-9]{1,18})")
_LIST_DEPTH = {
    "Point": 0,
    "MultiPoint": 1,
    "LineString": 1,
    "MultiLineString": 2,
    "Polygon": 2,
    "MultiPolygon": 3,
}


class _Geometry(msgspec.Struct):
    type: str
    coordinates: list[Any] = []


class _Feature(msgspec.Struct):
    geometry: _Geometry | None
    properties: dict[str, Any] | None
    id: str | int | None = None


def read_osm_geojson(source: SourceFile, progress: Progress = no_progress) -> Reading[OsmSite]:
    sites = SiteCollector(source.name)
    features, timestamp = 0, ""
    for piece in read_pieces(source, _Feature, MAX_BYTES, progress):
        timestamp = piece.timestamp or timestamp
        for feature in piece.features:
            features += 1
            tags = _tags(feature)
            if tags.get("amenity") != "fuel":
                continue
            where = f"{source.name}: feature {features}"
            osm_type, osm_id = _element(feature, tags, where)
            if is_fuel_site(osm_type, tags):
                sites.add(osm_type, osm_id, tags, _vertices(feature.geometry, where))
    return sites.reading(features, _in_utc(timestamp, source.name))


def _tags(feature: _Feature) -> dict[str, str]:
    """GIS programs write an absent tag as null and a house number as a number."""
    properties = feature.properties or {}
    if isinstance(nested := properties.get("tags"), dict):
        properties = properties | nested
    return {key: str(value) for key, value in properties.items() if value not in (None, "")}


def _element(feature: _Feature, tags: dict[str, str], where: str) -> tuple[OsmType, int]:
    spellings = (tags.get("@id"), feature.id, tags.get("id"))
    for text in (*spellings, f"{tags.get('@type')}/{tags.get('@id')}"):
        if found := _ELEMENT.fullmatch(str(text)):
            return cast(OsmType, found[1]), int(found[2])
    raise InputError(f"{where} has no OSM id such as node/1; export it from Overpass Turbo")


def _vertices(geometry: _Geometry | None, where: str) -> set[Point]:
    if geometry is None or not geometry.coordinates or geometry.type not in _LIST_DEPTH:
        return set()
    try:
        positions = [geometry.coordinates]
        for _ in range(_LIST_DEPTH[geometry.type]):
            positions = [inner for outer in positions for inner in outer]
        points = {(float(latitude), float(longitude)) for longitude, latitude, *_ in positions}
    except (TypeError, ValueError, OverflowError):
        points = set()
    if not points or not all(abs(lat) <= 90 and abs(lon) <= 180 for lat, lon in points):
        raise InputError(f"{where} is not in degrees of longitude and latitude; export it again")
    return points


def _in_utc(timestamp: str, file_name: str) -> str:
    """One spelling, so that two extracts can be compared as text."""
    if not timestamp:
        return ""
    try:
        moment = datetime.fromisoformat(timestamp)
        return f"{moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    except (ValueError, OverflowError):
        raise InputError(
            f"{file_name}: its timestamp {timestamp[:40]!r} is not ISO 8601; export it again"
        ) from None
