"""One fuel site, as each program that hands out OpenStreetMap data writes it."""

import bz2
import json

import pytest

from postos.domain.errors import InputError
from postos.domain.places.evidence import OsmSite
from postos.sources.osm.osm_json import read_osm_geojson, read_overpass_json
from postos.sources.osm.osm_xml import read_osm_xml
from postos.sources.publishers import recognise
from tests.evidence.samples import source, square, write_features

READERS = {
    "osm-xml": read_osm_xml,
    "osm-overpass": read_overpass_json,
    "osm-geojson": read_osm_geojson,
}
RING = square(-47.0, -22.0, 0.002)
IDS = [1, 2, 3, 4, 1]
TAGS = {"amenity": "fuel", "addr:housenumber": "350"}

OUTLINE = [{"lat": lat, "lon": lon} for lon, lat in RING]
NODES = [{"type": "node", "id": n + 1, **at} for n, at in enumerate(OUTLINE[:4])]
BOX = {"minlat": -22.0, "minlon": -47.0, "maxlat": -21.998, "maxlon": -46.998}
CENTRE = {"lat": -21.999, "lon": -46.999}
WAY = {"type": "way", "id": 7, "nodes": IDS}
RELATION = {"type": "relation", "id": 7, "tags": TAGS}
MEMBER = {"type": "way", "ref": 7}


def xml(name, attributes, content=""):
    written = " ".join(f'{key}="{value}"' for key, value in attributes.items())
    return f"<{name} {written}>{content}</{name}>"


def as_xml(element):
    outline = "".join(xml("nd", at or {}) for at in element.get("geometry", ()))
    content = [
        outline or "".join(xml("nd", {"ref": node}) for node in element.get("nodes", ())),
        *(xml("tag", {"k": key, "v": value}) for key, value in element.get("tags", {}).items()),
        *(xml(name, element[name]) for name in ("center", "bounds") if name in element),
        *(as_xml(member) for member in element.get("members", ())),
    ]
    own = {key: value for key, value in element.items() if not isinstance(value, list | dict)}
    return xml("member" if "ref" in element else element["type"], own, "".join(content))


def xml_reply(elements, remark=""):
    head = xml("meta", {"osm_base": "2026-03-02T12:00:00Z"}) + xml("bounds", BOX)
    body = "".join(map(as_xml, elements))
    return f"<?xml version='1.0'?>\n<osm>{head}{body}<remark>{remark}</remark></osm>"


def json_reply(elements, remark=""):
    database = {"timestamp_osm_base": "2026-03-02T12:00:00Z"}
    reply = {"generator": "Overpass API", "osm3s": database, "elements": elements, "remark": remark}
    return json.dumps(reply)


def read(path, content=None):
    if content is not None:
        path.write_text(content)
    return READERS[recognise(source(path)).kind](source(path))


def expected(osm_type, extracted_at=""):
    return [OsmSite(osm_type, 7, -21.999, -46.999, housenumber="350", extracted_at=extracted_at)]


@pytest.mark.parametrize("reply", [xml_reply, json_reply])
@pytest.mark.parametrize(
    ("osm_type", "elements"),
    [
        ("node", [{"type": "node", "id": 7, **CENTRE, "tags": TAGS}, {"type": "count", "id": 0}]),
        ("way", [WAY | {"tags": TAGS, "center": CENTRE}, NODES[0]]),
        ("way", [WAY | {"tags": TAGS, "bounds": BOX}]),
        ("way", [WAY | {"tags": TAGS, "geometry": [*OUTLINE, None]}]),
        ("way", [*NODES, WAY | {"tags": TAGS}]),
        ("way", [WAY | {"tags": TAGS}, WAY, *NODES]),
        ("relation", [RELATION | {"center": CENTRE, "members": [MEMBER]}]),
        ("relation", [RELATION | {"members": [MEMBER | {"geometry": OUTLINE}]}]),
        ("relation", [*NODES, WAY, RELATION | {"members": [MEMBER]}]),
    ],
)
def test_however_a_reply_places_a_site(tmp_path, reply, osm_type, elements):
    reading = read(tmp_path / "export", reply(elements))
    assert (reading.records, reading.note) == (expected(osm_type, "2026-03-02T12:00:00Z"), "")


@pytest.mark.parametrize("reply", [xml_reply, json_reply])
def test_a_reply_that_is_not_whole_is_refused(tmp_path, reply):
    placed = [WAY | {"tags": TAGS, "center": CENTRE}]
    for content, message in [
        (reply(placed, "runtime error: Query timed out"), "unfinished"),
        (reply([WAY | {"tags": TAGS}]), "out center"),
        (reply(placed)[:-3], "cut"),
    ]:
        with pytest.raises(InputError, match=message):
            read(tmp_path / "export", content)


def test_an_editors_deletions_and_drafts_are_not_sites(tmp_path):
    node = {"type": "node", "id": 7, **CENTRE, "tags": TAGS}
    edited = [node, node | {"id": 8, "action": "delete"}, node | {"id": -1}]
    (tmp_path / "a.osm.bz2").write_bytes(bz2.compress(xml_reply(edited).encode()))
    reading = read(tmp_path / "a.osm.bz2")
    assert [site.osm_id for site in reading.records] == [7]
    assert "1 fuel sites are an editor's drafts" in reading.note


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<!DOCTYPE osm [<!ENTITY a "b">]><osm/>', "entities"),
        ('<osm><node id="1" lat="nan" lon="0"/></osm>', "off the globe"),
        ('<osm><node lat="0" lon="0"/></osm>', "no 'id' attribute"),
        ("<osm>" + "<a>" * 20, "nested"),
        ('<osm><action type="delete"/></osm>', "lists changes"),
    ],
)
def test_bad_xml_is_refused(tmp_path, content, message):
    (tmp_path / "a.osm").write_text(content)
    with pytest.raises(InputError, match=message):
        read_osm_xml(source(tmp_path / "a.osm"))


HSTORE = '"amenity"=>"fuel","addr:housenumber"=>"350"'


@pytest.mark.parametrize(
    ("osm_type", "feature_id", "columns"),
    [
        ("way", None, {"element": "way", "id": 7, "name": None, **TAGS}),
        ("way", None, {"element_type": "way", "osmid": 7.0, **TAGS, "addr:housenumber": 350.0}),
        ("way", "('way', 7)", {**TAGS, "name": "nan"}),
        ("way", 1, {"full_id": "w7", "osm_id": "7", "osm_type": "way", **TAGS}),
        ("way", 1, {"osm_id": 7, "osm_type": "ways_poly", **TAGS}),
        ("way", None, {"@type": "way", "@id": 7, **TAGS}),
        ("way", "a14", TAGS),
        ("relation", "a15", TAGS),
        ("relation", None, {"type": "relation", "id": 7, "tags": TAGS}),
        ("way", None, {"osm_type": "way", "id": 7, "tags": json.dumps(TAGS)}),
        ("way", None, {"osm_id": None, "osm_way_id": "7", "other_tags": HSTORE}),
        ("relation", None, {"osm_id": "7", "osm_way_id": None, "other_tags": HSTORE}),
        ("way", "way/7", {"amenity": "fuel", "addr_housenumber": "350"}),
    ],
)
def test_geojson_of_other_programs(tmp_path, osm_type, feature_id, columns):
    area = {"type": "Polygon", "coordinates": [RING]}
    feature = {"id": feature_id, "properties": columns, "geometry": area}
    assert read(write_features(tmp_path / "a.json", [feature])).records == expected(osm_type)


def test_an_id_without_its_type_is_not_guessed(tmp_path):
    point = {"type": "Point", "coordinates": RING[0]}
    feature = {"properties": {"osm_id": 7, **TAGS}, "geometry": point}
    with pytest.raises(InputError, match="type and id"):
        read(write_features(tmp_path / "a.json", [feature]))
