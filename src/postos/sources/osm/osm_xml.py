"""An .osm file, as Overpass, JOSM, osmium or openstreetmap.org writes it.

It is parsed with expat: pyosmium skips the centres and outlines that Overpass adds to ways.
"""

from collections.abc import Iterator
from typing import cast
from xml.parsers import expat

from postos.domain.errors import InputError
from postos.domain.places.evidence import OsmSite, OsmType
from postos.domain.policy import GIB
from postos.domain.reports import Progress, no_progress
from postos.sources.archives import SourceFile, unpacked_blocks
from postos.sources.declaration import Reading
from postos.sources.osm.elements import Element, Point, read_in_passes, refuse_unfinished

MAX_BYTES = GIB
_MAX_DEPTH = 8  # osm, relation, member, nd, and room for what a writer adds
_MAX_REMARK_CHARACTERS = 1000
_TYPES = ("node", "way", "relation")

_Attributes = dict[str, str]


def read_osm_xml(source: SourceFile, progress: Progress = no_progress) -> Reading[OsmSite]:
    document = _Document(source, progress)
    try:
        return read_in_passes(source.name, document.elements, lambda: document.timestamp)
    except (expat.ExpatError, ValueError, LookupError) as error:
        cause = f"no {error} attribute" if isinstance(error, KeyError) else str(error)[:80]
        raise InputError(
            f"{source.name} is cut or is not OSM XML ({cause})", "download it again"
        ) from error


class _Document:
    """Yields the file's elements a block at a time, as often as it is asked."""

    def __init__(self, source: SourceFile, progress: Progress) -> None:
        self.timestamp = ""
        self._source, self._progress = source, progress
        self._open: list[str] = []
        self._finished: list[Element] = []
        self._remark = ""
        self._begin({})

    def elements(self) -> Iterator[Element]:
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.EntityDeclHandler = self._text, _refuse_entity
        parser.buffer_text = True
        for block in unpacked_blocks(self._source, MAX_BYTES, self._progress):
            parser.Parse(block)
            yield from self._finished
            self._finished.clear()
        parser.Parse(b"", True)
        yield from self._finished
        self._finished.clear()
        refuse_unfinished(self._remark, self._source.name)

    def _begin(self, attributes: _Attributes) -> None:
        self._attributes = attributes
        self._tags: dict[str, str] = {}
        self._parts: list[int] = []
        self._points = [_point(attributes)] if "lat" in attributes else []
        self._centre: Point | None = None

    def _start(self, name: str, attributes: _Attributes) -> None:
        self._open.append(name)
        if len(self._open) > _MAX_DEPTH:
            raise ValueError("it is nested too deeply")
        if name in _TYPES:
            self._begin(attributes)
        elif name in ("osm", "meta"):
            self.timestamp = attributes.get("osm_base") or attributes.get("timestamp", "")
        elif name == "action":
            raise InputError(f"{self._source.name} lists changes", "use a plain extract")
        else:
            self._add_detail(name, attributes)

    def _add_detail(self, name: str, attributes: _Attributes) -> None:
        if name == "tag":
            self._tags[attributes["k"]] = attributes["v"]
        elif name == "nd":
            if "lat" in attributes:
                self._points.append(_point(attributes))
            elif "ref" in attributes:
                self._parts.append(_id(attributes["ref"]))
        elif name == "member" and attributes["type"] == "way":
            self._parts.append(_id(attributes["ref"]))
        elif name == "center":
            self._centre = _point(attributes)
        elif name == "bounds" and self._open[-2] in _TYPES:
            (south, west), (north, east) = _point(attributes, "min"), _point(attributes, "max")
            self._centre = (south + north) / 2, (west + east) / 2

    def _end(self, name: str) -> None:
        self._open.pop()
        own = self._attributes
        if name in _TYPES and own.get("action") != "delete" and own.get("visible") != "false":
            points = self._points[:1] if name == "node" else self._points
            element = (_id(own["id"]), self._tags, self._parts, points, self._centre)
            self._finished.append(Element(cast(OsmType, name), *element))
        if len(self._open) == 1:
            self._begin({})

    def _text(self, text: str) -> None:
        if self._open[-1:] == ["remark"]:
            self._remark = (self._remark + text)[:_MAX_REMARK_CHARACTERS]


def _point(attributes: _Attributes, prefix: str = "") -> Point:
    latitude, longitude = float(attributes[f"{prefix}lat"]), float(attributes[f"{prefix}lon"])
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise ValueError("a point is off the globe")
    return latitude, longitude


def _id(text: str) -> int:
    if len(text) > 18:
        raise ValueError("an id is too long")
    return int(text)


def _refuse_entity(*_: object) -> None:
    raise ValueError("it declares entities")
