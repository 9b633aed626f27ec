"""A JSON reply of the Overpass API, with `out center`, `out geom`, `out bb` or the ways' nodes."""

from typing import Annotated, Literal

import msgspec

from postos.domain.evidence import OsmSite
from postos.domain.policy import MIB
from postos.domain.progress import Progress, no_progress
from postos.sources.archives.files import SourceFile
from postos.sources.osm.elements import Element, read_in_passes, refuse_unfinished
from postos.sources.reading import Reading

MAX_BYTES = 256 * MIB  # it is decoded whole; all of Brazil's fuel sites take about a tenth of this

_Degrees = Annotated[float, msgspec.Meta(ge=-180, le=180)]
_Id = Annotated[int, msgspec.Meta(ge=-(10**18), le=10**18)]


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
    reply = source.read_json(_Reply, MAX_BYTES)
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
