"""OpenStreetMap as JSON: an Overpass reply, or GeoJSON from Overpass Turbo, OSMnx or GDAL."""

import re
from typing import Annotated, Any, Literal

import msgspec

from postos.domain.errors import InputError
from postos.domain.places.evidence import OsmSite, OsmType
from postos.domain.policy import GIB, MIB
from postos.domain.reports import Progress, no_progress
from postos.sources.archives import SourceFile
from postos.sources.declaration import Reading
from postos.sources.geojson import read_pieces
from postos.sources.osm.elements import (
    Element,
    Point,
    SiteSearch,
    in_utc,
    read_in_passes,
    refuse_unfinished,
)

MAX_GEOJSON_BYTES = GIB
# node/1, n1, a link to it, or pandas's ('node', 1). The letter a is osmium's area.
_ELEMENT = re.compile(
    r"(?:\W*|https?://\S+/)(node|way|relation|[nwra])(?:s[a-z_]*)?[\s/',]*([1-9][0-9]{0,17})\W*",
    re.IGNORECASE,
)
_TYPES: dict[str, OsmType] = {"n": "node", "w": "way", "r": "relation"}
_TYPE_COLUMNS = ("@type", "osm_type", "element", "element_type", "type")
_ID_COLUMNS = ("@id", "full_id", "osm_id", "osmid", "id")
_HSTORE_PAIR = re.compile(r'(?:^|,)\s*"([^"]*)"=>"((?:[^"\\]|\\.)*)"')
_RENAMED_COLON = re.compile(r"^(addr|ref|name)[._]")
_LIST_DEPTH = {
    "Point": 0,
    "MultiPoint": 1,
    "LineString": 1,
    "MultiLineString": 2,
    "Polygon": 2,
    "MultiPolygon": 3,
}

# It is decoded whole; all of Brazil's fuel sites take about a tenth of this.
MAX_OVERPASS_BYTES = 256 * MIB

_Degrees = Annotated[float, msgspec.Meta(ge=-180, le=180)]
_Id = Annotated[int, msgspec.Meta(ge=-(10**18), le=10**18)]


class _Geometry(msgspec.Struct):
    type: str
    coordinates: list[Any] = []


class _Feature(msgspec.Struct):
    geometry: _Geometry | None
    properties: dict[str, Any] | None
    id: str | int | None = None


def read_osm_geojson(source: SourceFile, progress: Progress = no_progress) -> Reading[OsmSite]:
    search = SiteSearch(source.name)
    features, timestamp = 0, ""
    for piece in read_pieces(source, _Feature, MAX_GEOJSON_BYTES, progress):
        timestamp = piece.timestamp or timestamp
        for feature in piece.features:
            features += 1
            tags = _tags(feature)
            if tags.get("amenity") != "fuel":
                continue
            where = f"{source.name}: feature {features}"
            osm_type, osm_id = _element_id(feature, where)
            points = _vertices(feature.geometry, where)
            search.take_if_fuel(Element(osm_type, osm_id, tags, points=points))
    return search.reading(features, in_utc(timestamp, source.name))


def _tags(feature: _Feature) -> dict[str, str]:
    """The columns, with the tags that some programs gather in a single one."""
    properties = feature.properties or {}
    tags = {_RENAMED_COLON.sub(r"\1:", key): value for key, value in properties.items()}
    if tags.get("type") in _TYPES.values():
        del tags["type"]  # the element's, which would pass for a relation's `type` tag
    for column in ("tags", "other_tags", "all_tags"):
        tags |= _gathered_tags(properties.get(column))
    return _as_text(tags)


def _gathered_tags(value: object) -> dict[str, Any]:
    """From an object, from JSON text, or from GDAL's "key"=>"value" text."""
    if not isinstance(value, str):
        return value if isinstance(value, dict) else {}
    try:
        return msgspec.json.decode(value, type=dict[str, Any])
    except (ValueError, RecursionError):
        return {key: re.sub(r"\\(.)", r"\1", text) for key, text in _HSTORE_PAIR.findall(value)}


def _as_text(columns: dict[str, Any]) -> dict[str, str]:
    """GIS programs write an absent tag as null or nan, and a house number as 350 or 350.0."""
    return {
        key: str(value).removesuffix(".0") if isinstance(value, float) else str(value)
        for key, value in columns.items()
        if value not in (None, "", "nan")
    }


def _element_id(feature: _Feature, where: str) -> tuple[OsmType, int]:
    columns = _as_text(feature.properties or {})
    ids = [columns[name] for name in _ID_COLUMNS if name in columns] + [str(feature.id)]
    types = [columns[name] for name in _TYPE_COLUMNS if name in columns]
    pairs = [f"{osm_type}/{osm_id}" for osm_type in types for osm_id in ids]
    for text in (*ids, *pairs, _gdal_element(feature, columns)):
        if found := _ELEMENT.fullmatch(text):
            letter, number = found[1][0].lower(), int(found[2])
            if letter == "a":
                return "relation" if number % 2 else "way", number // 2
            return _TYPES[letter], number
    raise InputError(
        f"{where} has no OSM id such as node/1", "export it again with each element's type and id"
    )


def _gdal_element(feature: _Feature, columns: dict[str, str]) -> str:
    """In GDAL's layers the geometry tells the type. Elsewhere a point may be a way's centre."""
    if "osm_way_id" in columns:
        return f"way/{columns['osm_way_id']}"
    if not feature.geometry or not {"other_tags", "all_tags"} & set(feature.properties or ()):
        return ""
    osm_type = {"Point": "node", "LineString": "way"}.get(feature.geometry.type, "relation")
    return f"{osm_type}/{columns.get('osm_id')}"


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
        raise InputError(f"{where} is not in degrees of longitude and latitude", "export it again")
    return points


class _Position(msgspec.Struct, gc=False):
    lat: _Degrees
    lon: _Degrees


class _Bounds(msgspec.Struct, gc=False):
    minlat: _Degrees
    minlon: _Degrees
    maxlat: _Degrees
    maxlon: _Degrees


class _Member(msgspec.Struct, gc=False):
    type: str
    ref: _Id
    geometry: list[_Position | None] = []


class _Element(msgspec.Struct, gc=False):
    type: Literal["node", "way", "relation", "area", "count"]
    id: _Id
    tags: dict[str, str | int | None] = {}
    lat: _Degrees | None = None
    lon: _Degrees | None = None
    nodes: list[_Id] = []
    members: list[_Member] = []
    geometry: list[_Position | None] = []
    """A vertex outside the query's box is null."""
    center: _Position | None = None
    bounds: _Bounds | None = None


class _Database(msgspec.Struct):
    timestamp_osm_base: str = ""


class _Reply(msgspec.Struct):
    elements: list[_Element]
    osm3s: _Database = msgspec.field(default_factory=_Database)
    remark: str = ""


def read_overpass_json(source: SourceFile, progress: Progress = no_progress) -> Reading[OsmSite]:
    reply = source.read_json(_Reply, MAX_OVERPASS_BYTES)
    refuse_unfinished(reply.remark, source.name)
    return read_in_passes(
        source.name,
        lambda: filter(None, map(_element, reply.elements)),
        lambda: reply.osm3s.timestamp_osm_base,
    )


def _element(given: _Element) -> Element | None:
    """None for what Overpass adds of its own, such as areas and counts."""
    tags = {key: str(value) for key, value in given.tags.items() if value is not None}
    if given.type == "node":
        points = [] if given.lat is None or given.lon is None else [(given.lat, given.lon)]
        return Element("node", given.id, tags, points=points)
    ways = [member for member in given.members if member.type == "way"]
    vertices = given.geometry + [vertex for way in ways for vertex in way.geometry]
    points = [(vertex.lat, vertex.lon) for vertex in vertices if vertex]
    centre = (given.center.lat, given.center.lon) if given.center else None
    if box := given.bounds:
        centre = (box.minlat + box.maxlat) / 2, (box.minlon + box.maxlon) / 2
    if given.type == "way":
        return Element("way", given.id, tags, given.nodes, points, centre)
    if given.type == "relation":
        return Element("relation", given.id, tags, [way.ref for way in ways], points, centre)
    return None
