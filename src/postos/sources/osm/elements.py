"""What OpenStreetMap's nodes, ways and relations say about a fuel station, and where it stands."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from statistics import fmean
from typing import NamedTuple

import msgspec

from postos.domain.addresses.address import parse_address, postal_code
from postos.domain.errors import InputError
from postos.domain.identity.cnpj import is_valid
from postos.domain.places.evidence import OsmSite, OsmType
from postos.domain.places.geo import in_brazil
from postos.domain.text import compact
from postos.sources.declaration import Reading, join_notes, refuse_over, tidy

MAX_SITES = 200_000
_CNPJ_TAGS = ("ref:vatin", "ref:CNPJ", "ref:cnpj", "cnpj", "CNPJ")

Tags = Mapping[str, str]
Point = tuple[float, float]
"""Latitude, then longitude."""

_PLACE_WAYS = "end the Overpass query with `out center;` or `out geom;`"


class Element(NamedTuple):
    osm_type: OsmType
    osm_id: int
    tags: Tags
    parts: Sequence[int] = ()
    """A way's nodes, or a relation's ways."""
    points: Collection[Point] = ()
    """A node's position, or the outline if the file writes that on the element itself."""
    centre: Point | None = None
    """Of its bounding box, which is all that some Overpass replies give."""


def is_fuel_site(osm_type: OsmType, tags: Tags) -> bool:
    """Other relations only group features that are already sites of their own."""
    is_place = osm_type != "relation" or tags.get("type", "multipolygon") == "multipolygon"
    return is_place and tags.get("amenity") == "fuel"


def _mean(points: Collection[Point]) -> Point:
    latitudes, longitudes = zip(*points, strict=True)
    return round(fmean(latitudes), 7), round(fmean(longitudes), 7)


def _site(element: Element, point: Point, extracted_at: str) -> OsmSite:
    def first(*keys: str) -> str:
        return next((tidy(element.tags[key]) for key in keys if key in element.tags), "")

    street, number = first("addr:street", "addr:place"), first("addr:housenumber")
    if not number and (whole := first("addr:full")):
        street = whole if not street or parse_address(whole).site_key else street
    return OsmSite(
        element.osm_type,
        element.osm_id,
        *point,
        name=first("name", "name:pt", "official_name"),
        brand=first("brand"),
        brand_wikidata=first("brand:wikidata"),
        operator=first("operator"),
        street=street,
        housenumber=number,
        district=first("addr:suburb", "addr:district", "addr:neighbourhood"),
        city=first("addr:city"),
        postal_code=postal_code(first("addr:postcode")),
        cnpj=_cnpj(element.tags),
        km=_km(first("addr:milestone", "addr:km")),
        extracted_at=extracted_at,
    )


def _km(milestone: str) -> float | None:
    """Mappers write 48, 48.5, km 48 and 48+500."""
    return parse_address("", f"KM {milestone}").km if milestone else None


def _cnpj(tags: Tags) -> str:
    for key in _CNPJ_TAGS:
        if key in tags:
            text = compact(tags[key].partition(";")[0])
            # An alphanumeric CNPJ may itself start with BR, so the length decides.
            cnpj = text.removeprefix("BR") if len(text) == 16 else text
            if is_valid(cnpj):
                return cnpj
    return ""


class SiteSearch:
    """The fuel elements found so far, and the ways and nodes that they are made of."""

    def __init__(self, file_name: str) -> None:
        self.found: dict[tuple[OsmType, int], Element] = {}
        self.missing_ways: set[int] = set()
        self.missing_nodes: set[int] = set()
        self._file_name = file_name
        self._ways: dict[int, Element] = {}
        self._points: dict[int, Point] = {}

    def take_if_fuel(self, element: Element) -> None:
        if not is_fuel_site(element.osm_type, element.tags):
            return
        self.found[element.osm_type, element.osm_id] = element
        refuse_over(len(self.found), MAX_SITES, "fuel sites", self._file_name)
        if element.osm_type == "way":
            self._want_nodes(element)
        elif not element.points:
            self.missing_ways.update(element.parts)

    def take_way(self, way: Element) -> None:
        self._ways[way.osm_id] = way
        self.missing_ways.discard(way.osm_id)
        self._want_nodes(way)

    def take_node(self, node_id: int, point: Point) -> None:
        self._points[node_id] = point
        self.missing_nodes.discard(node_id)

    def points_of(self, element: Element) -> Collection[Point]:
        ways = [element]
        if element.osm_type == "relation" and not element.points:
            ways = [self._ways[way] for way in element.parts if way in self._ways]
        nodes = {node for way in ways if not way.points for node in way.parts}
        points = [self._points[node] for node in nodes if node in self._points]
        if element.centre and len(points) < len(nodes):
            return [element.centre]
        points += {point for way in ways for point in way.points}
        return points or ([element.centre] if element.centre else [])

    def reading(self, elements: int, extracted_at: str) -> Reading[OsmSite]:
        """The sites, and a count of those that cannot be placed in Brazil."""
        sites = []
        unplaced = abroad = 0
        for _, element in sorted(self.found.items()):
            if not (points := self.points_of(element)):
                unplaced += 1
            elif in_brazil(*(point := _mean(points))):
                sites.append(_site(element, point, extracted_at))
            else:
                abroad += 1
        note = join_notes(
            f"{unplaced:,} fuel sites have no position" if unplaced else "",
            f"{abroad:,} fuel sites lie outside Brazil" if abroad else "",
        )
        return Reading(sites, elements, note=note)

    def _want_nodes(self, way: Element) -> None:
        if not way.points:
            self.missing_nodes.update(node for node in way.parts if node not in self._points)


def read_in_passes(
    file_name: str, elements: Callable[[], Iterable[Element]], timestamp: Callable[[], str]
) -> Reading[OsmSite]:
    """For a file in any order: the sites, then their ways, then their nodes, a pass each."""
    search = SiteSearch(file_name)
    count = drafts = 0
    for element in elements():
        count += 1
        # An editor numbers from -1 down what is not in OpenStreetMap, such as a proposed station.
        if element.osm_id > 0:
            search.take_if_fuel(element)
        else:
            drafts += is_fuel_site(element.osm_type, element.tags)
    for way in elements() if search.missing_ways else ():
        if (
            way.osm_type == "way"
            and way.osm_id in search.missing_ways
            and (way.parts or way.points)
        ):
            search.take_way(way)
    for node in elements() if search.missing_nodes else ():
        if node.osm_type == "node" and node.osm_id in search.missing_nodes and node.points:
            search.take_node(node.osm_id, *node.points)
    placed = [bool(search.points_of(element)) for element in search.found.values()]
    if placed and not any(placed):
        raise InputError(f"{file_name} gives no fuel site a position", _PLACE_WAYS)
    reading = search.reading(count, in_utc(timestamp(), file_name))
    note = join_notes(
        reading.note,
        "" if all(placed) else f"to place them all, {_PLACE_WAYS}",
        f"{drafts:,} fuel sites are an editor's drafts and were left out" if drafts else "",
    )
    return msgspec.structs.replace(reading, note=note)


def refuse_unfinished(remark: str, file_name: str) -> None:
    """Overpass answers a query that ran out of time or memory with what it had, and a remark."""
    if "error" in remark.lower():
        raise InputError(
            f"{file_name} is an unfinished Overpass reply ({remark.strip()[:80]!r})",
            "run the query again with a longer timeout",
        )


def in_utc(timestamp: str, file_name: str) -> str:
    """One spelling, so that two extracts can be compared as text."""
    if not timestamp:
        return ""
    try:
        moment = datetime.fromisoformat(timestamp)
        return f"{moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    except (ValueError, OverflowError):
        raise InputError(
            f"{file_name}: its timestamp {timestamp[:40]!r} is not ISO 8601", "export it again"
        ) from None
