"""A user's route: the lines of GeoJSON, GPX, KML or a router's reply, told apart by content."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from xml.parsers import expat

import msgspec
import polyline

from postos.domain.errors import InputError, UnknownFormatError
from postos.domain.places.geo import haversine_m
from postos.domain.places.route import Line
from postos.domain.policy import MIB
from postos.sources.archives import only_file, unwrap
from postos.sources.geojson import Crs, require_degrees

# A recorded track spends some 300 bytes a point on time, height and sensors.
MAX_FILE_BYTES = 32 * MIB
_REMEDY = "save the route as GeoJSON, GPX or KML"
_BOX_MARGIN_DEG = 0.01
# What a whole line may lack of its stated length, by rounding and the router's shape of the Earth.
_SLACK_SHARE, _SLACK_M = 0.01, 100


class _Position(msgspec.Struct, array_like=True, gc=False):
    """Any height or time after these two is ignored."""

    longitude: float
    latitude: float


class _Object(msgspec.Struct):
    """Any GeoJSON object. Only a line's coordinates are decoded."""

    type: str
    crs: Crs | None = None
    features: list["_Object"] = []
    geometries: list["_Object"] = []
    geometry: "_Object | None" = None
    coordinates: msgspec.Raw = msgspec.Raw(b"[]")


class _Way(msgspec.Struct):
    """A route, a leg or a step of a router's reply, under each router's name for its line."""

    legs: list["_Way"] = []
    steps: list["_Way"] = []
    geometry: str | _Object | None = None  # OSRM, Mapbox, openrouteservice
    points: str | _Object | None = None  # GraphHopper, and within Google's polyline
    shape: str | None = None  # Valhalla
    polyline: "_Way | None" = None  # Google, as are the next three
    overview_polyline: "_Way | None" = None
    encoded: str | None = msgspec.field(default=None, name="encodedPolyline")
    decoded: _Object | None = msgspec.field(default=None, name="geoJsonLinestring")
    bbox: list[float] = []
    distance: float | dict[str, object] | None = None
    """In metres. Google's legs and steps have an object."""
    google_distance_m: float = msgspec.field(default=0, name="distanceMeters")


class _Reply(msgspec.Struct):
    type: str = ""
    """Which only GeoJSON has."""
    routes: list[_Way] = []
    paths: list[_Way] = []
    trips: list[_Way] = []
    matchings: list[_Way] = []
    trip: _Way | None = None


def read_lines(path: Path) -> list[Line]:
    # A KMZ holds its icons too.
    documents = [part for part in unwrap(path) if part.member.lower().endswith(".kml")]
    source = documents[0] if len(documents) == 1 else only_file(path, _REMEDY)
    return parse_lines(source.read(MAX_FILE_BYTES), source.name)


def parse_lines(content: bytes, name: str) -> list[Line]:
    """In the document's order. Points and areas beside them are no part of the route."""
    # Only markup and numbers are read, so a place name in another encoding does no harm.
    text = content.decode(json.detect_encoding(content), "replace").strip()
    try:
        if text.startswith("<"):
            return _Markup(name).lines(text)
        if text.startswith("{"):
            return _json_lines(text, name)
    except (msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{name} is not GeoJSON ({error!s:.120})", _REMEDY) from None
    except (msgspec.DecodeError, expat.ExpatError) as error:
        raise InputError(f"{name} is cut or damaged ({error})", "save it again") from None
    raise UnknownFormatError(f"{name} is {'in another format' if text else 'empty'}", _REMEDY)


def _json_lines(text: str, name: str) -> list[Line]:
    reply = msgspec.json.decode(text, type=_Reply)
    if reply.type:
        return list(_geojson_lines(msgspec.json.decode(text, type=_Object), name))
    # Any further route is an alternative to the first.
    offered = reply.routes or reply.paths or reply.trips or list(filter(None, [reply.trip]))
    if not (ways := offered[:1] or reply.matchings):
        raise InputError(f"{name} is not GeoJSON, nor a router's reply with a route", _REMEDY)
    return [_whole_line(way, name) for way in ways]


def _whole_line(way: _Way, name: str) -> Line:
    """From the finest parts that are all drawn, since a route's own line may be smoothed."""
    steps = [step for leg in way.legs for step in leg.steps]
    for parts in (steps, way.legs, [way]):
        lines = [_own_line(part, name) for part in parts]
        if lines and all(lines):
            whole = [point for line in lines for point in line]
            _refuse_overview(whole, way, name)
            return whole
    raise InputError(f"{name} has a route without its line", "ask the router for the geometry")


def _refuse_overview(line: Line, way: _Way, name: str) -> None:
    """By default OSRM draws any trip with a few dozen points, which pass far from the road."""
    stated_m = way.google_distance_m or (0 if isinstance(way.distance, dict) else way.distance)
    # A point off the globe has a refusal of its own.
    if not stated_m or not all(abs(x) <= 180 and abs(y) <= 90 for x, y in line):
        return
    drawn_m = sum(haversine_m(a[1], a[0], b[1], b[0]) for a, b in pairwise(line))
    if stated_m - drawn_m > _SLACK_SHARE * stated_m + _SLACK_M:
        raise InputError(
            f"{name} has a simplified line, {drawn_m / 1000:,.1f} km for a route of "
            f"{stated_m / 1000:,.1f} km, which would miss stations",
            "ask OSRM for overview=full, Google for HIGH_QUALITY, or any router for its steps",
        )


def _own_line(way: _Way, name: str) -> Line:
    if inner := way.polyline or way.overview_polyline:
        return _own_line(inner, name)
    drawn = way.geometry or way.points or way.shape or way.encoded or way.decoded or ""
    if isinstance(drawn, _Object):
        return [point for line in _geojson_lines(drawn, name) for point in line]
    unreadable = InputError(
        f"{name} has an encoded line that is damaged or holds heights",
        "ask the router for GeoJSON, or for no elevation",
    )
    try:
        line = polyline.decode(drawn, 5, geojson=True)
        # Replies do not state the precision. With one digit too few, Brazil is off the globe.
        if way.shape or (line and abs(line[0][0]) > 180):
            line = polyline.decode(drawn, 6, geojson=True)
    except (IndexError, OverflowError):
        raise unreadable from None
    # Heights would pass for steps east or north, and so lead out of the reply's own box.
    if way.bbox and not all(_is_within(way.bbox, *point) for point in line):
        raise unreadable
    return line


def _is_within(box: list[float], longitude: float, latitude: float) -> bool:
    if len(box) != 4:  # a box with heights
        return False
    west, south, east, north = box
    return (
        max(west - longitude, longitude - east, south - latitude, latitude - north)
        < _BOX_MARGIN_DEG
    )


def _geojson_lines(found: _Object, name: str) -> Iterator[Line]:
    require_degrees(found.crs, name)
    lines = []
    # Not strict, since programs that build JSON from a table often quote its numbers.
    if found.type.lower() == "linestring":
        lines = [msgspec.json.decode(found.coordinates, type=list[_Position], strict=False)]
    elif found.type.lower() == "multilinestring":
        lines = msgspec.json.decode(found.coordinates, type=list[list[_Position]], strict=False)
    yield from ([(point.longitude, point.latitude) for point in line] for line in lines)
    for member in filter(None, (*found.features, *found.geometries, found.geometry)):
        yield from _geojson_lines(member, name)


class _Markup:
    """Collects the lines of GPX or KML, under any namespace prefix."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._open: list[str] = []
        self._texts: list[str] = []
        self._tracks: list[list[tuple[float, float]]] = [[]]
        self._routes: list[list[tuple[float, float]]] = [[]]
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        self._parser.CharacterDataHandler = self._texts.append

    def lines(self, text: str) -> list[Line]:
        # Names are not read, so a bare & in one does no harm. Nor can any entity expand.
        self._parser.Parse(text.replace("&", " "), True)
        # Planners save the same trip twice: its stops as a route, and the road as a track.
        return list(self._tracks if any(self._tracks) else self._routes)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._open.append(element := tag.rpartition(":")[2].lower())
        self._texts.clear()
        if self._open[0] not in ("gpx", "kml"):
            raise UnknownFormatError(f"{self._name} is {element[:20].upper()}", _REMEDY)
        match element:
            case "trk" | "trkseg" | "linestring" | "track":
                self._tracks.append([])
            case "rte":
                self._routes.append([])
            case "trkpt":
                self._tracks[-1].append(self._point(attributes.get("lon"), attributes.get("lat")))
            # Garmin keeps the road between two stops as `rpt`.
            case "rtept" | "rpt":
                self._routes[-1].append(self._point(attributes.get("lon"), attributes.get("lat")))

    def _end(self, tag: str) -> None:
        match self._open[-2:]:
            case ["linestring", "coordinates"]:
                spaced = " ".join("".join(self._texts).split())
                positions = re.sub(" ?, ?", ",", spaced).split()
                self._tracks[-1] += (self._point(*text.split(",")) for text in positions)
            case ["track", "coord"] if numbers := "".join(self._texts).split():
                self._tracks[-1].append(self._point(*numbers))
        self._open.pop()

    def _point(self, *numbers: str | None) -> tuple[float, float]:
        """Longitude, latitude and perhaps a height."""
        with suppress(ValueError):
            # Some devices write the decimal comma of their locale.
            longitude, latitude, *rest = (float((n or "").replace(",", ".")) for n in numbers)
            if len(rest) <= 1:
                return longitude, latitude
        raise InputError(
            f"{self._name}, line {self._parser.CurrentLineNumber}: a point is unreadable",
            "give its longitude and latitude in decimal degrees",
        )
