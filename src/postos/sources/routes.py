"""A user's route: the lines of a GeoJSON or GPX document, told apart by content."""

import json
from collections.abc import Iterator
from pathlib import Path
from xml.parsers import expat

import msgspec

from postos.domain.errors import InputError, UnknownFormatError
from postos.domain.places.route import Line
from postos.domain.policy import MIB
from postos.sources.archives import only_file
from postos.sources.geojson import Crs, require_degrees

# A recorded track spends some 300 bytes a point on time, height and sensors.
MAX_FILE_BYTES = 32 * MIB
_REMEDY = "save the route as GeoJSON or GPX"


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


def read_lines(path: Path) -> list[Line]:
    source = only_file(path, _REMEDY)
    return parse_lines(source.read(MAX_FILE_BYTES), source.name)


def parse_lines(content: bytes, name: str) -> list[Line]:
    """In the document's order. Points and areas beside them are no part of the route."""
    # Only markup and numbers are read, so a place name in another encoding does no harm.
    text = content.decode(json.detect_encoding(content), "replace").strip()
    try:
        if text.startswith("<"):
            return _Gpx(name).lines(text)
        if text.startswith("{"):
            return list(_geojson_lines(msgspec.json.decode(text, type=_Object), name))
    except (msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{name} is not GeoJSON ({error!s:.120})", _REMEDY) from None
    except (msgspec.DecodeError, expat.ExpatError) as error:
        raise InputError(f"{name} is cut or damaged ({error})", "save it again") from None
    raise UnknownFormatError(f"{name} is {'in another format' if text else 'empty'}", _REMEDY)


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


class _Gpx:
    """Collects the tracks and routes of GPX 1.0 or 1.1, under any namespace prefix."""

    def __init__(self, name: str) -> None:
        self._name, self._root = name, ""
        self._tracks: list[list[tuple[float, float]]] = [[]]
        self._routes: list[list[tuple[float, float]]] = [[]]
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start
        self._parser.EntityDeclHandler = self._refuse_entity

    def lines(self, text: str) -> list[Line]:
        self._parser.Parse(text, True)
        # Planners save the same trip twice: its stops as a route, and the road as a track.
        return list(self._tracks if any(self._tracks) else self._routes)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        element = tag.rpartition(":")[2].lower()
        self._root = self._root or element
        if self._root != "gpx":
            raise UnknownFormatError(f"{self._name} is {element[:20].upper()}", _REMEDY)
        match element:
            case "trk" | "trkseg":
                self._tracks.append([])
            case "rte":
                self._routes.append([])
            case "trkpt":
                self._tracks[-1].append(self._point(attributes))
            # Garmin keeps the road between two stops as `rpt`.
            case "rtept" | "rpt":
                self._routes[-1].append(self._point(attributes))

    def _point(self, attributes: dict[str, str]) -> tuple[float, float]:
        try:
            # Some devices write the decimal comma of their locale.
            longitude, latitude = (float(attributes[a].replace(",", ".")) for a in ("lon", "lat"))
        except (KeyError, ValueError):
            raise InputError(
                f"{self._name}, line {self._parser.CurrentLineNumber}: a point is unreadable",
                "give it `lat` and `lon` in decimal degrees",
            ) from None
        return longitude, latitude

    def _refuse_entity(self, *_: object) -> None:
        """GPX has no use for entities, and nested ones can expand without bound."""
        raise InputError(f"{self._name} declares XML entities", f"{_REMEDY} without them")
