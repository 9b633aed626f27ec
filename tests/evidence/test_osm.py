import gzip
import random

import osmium
import pytest
from msgspec.structs import replace

from bench.generate.osm import with_spread_ids, write_osm
from postos.domain.errors import InputError, LimitError
from postos.domain.places.evidence import OsmSite
from postos.sources.osm.osm_json import read_osm_geojson
from postos.sources.osm.pbf import read_osm_pbf
from tests.evidence.samples import cnpj, fuel_feature, source, square, write_features
from tests.reference import real_data


def by_plain_passes(path):
    """pyosmium's reading of every element, which assumes nothing about order or blocks."""
    points, parts, fuel, count = {}, {}, {}, 0
    for element in osmium.FileProcessor(path):
        count += 1
        key = (element.type_str(), element.id)
        if element.is_node():
            points[key], parts[key] = (element.lat, element.lon), [key]
        elif element.is_way():
            parts[key] = [("n", node.ref) for node in element.nodes]
        else:
            parts[key] = [("w", member.ref) for member in element.members if member.type == "w"]
        if element.tags.get("amenity") == "fuel":
            fuel[key] = element.tags.get("name", "")
    sites = {}
    for key, name in fuel.items():
        nodes = {node for way in parts[key] for node in parts[way]} if key[0] == "r" else parts[key]
        found = [points[node] for node in set(nodes)]
        mean = [sum(axis) / len(found) for axis in zip(*found, strict=True)]
        sites[key] = (name, pytest.approx(mean, abs=1e-7))
    return sites, count


def summary(reading):
    sites = {
        (site.osm_type[0], site.osm_id): (site.name, [site.latitude, site.longitude])
        for site in reading.records
    }
    return sites, reading.rows_read


def planted_sites(count):
    rng = random.Random(5)
    sites = [
        OsmSite(
            ("node", "way", "relation")[serial % 3],
            serial,
            round(rng.uniform(-30, 0), 7),
            round(rng.uniform(-60, -40), 7),
            name=f"Posto Número {serial}",
            street="Rua das Acácias",
            cnpj=cnpj(serial + 1),
            extracted_at="2026-10-25T21:21:21Z",
        )
        for serial in range(count)
    ]
    return sorted(with_spread_ids(sites, seed=5), key=lambda site: (site.osm_type, site.osm_id))


def write_elements(path, elements, options="pbf"):
    with osmium.SimpleWriter(osmium.io.File(str(path), options)) as writer:
        for element in elements:
            writer.add(element)
    return path


def multipolygon():
    make = osmium.osm.mutable
    corners = square(-47.0, -22.0, 0.002)[:4]
    return [
        *(make.Node(id=13_000_000_000 + n, location=tuple(at)) for n, at in enumerate(corners)),
        make.Way(id=7, nodes=[13_000_000_000 + n for n in (0, 1, 2)]),
        make.Way(id=8, nodes=[13_000_000_000 + n for n in (2, 3, 0)]),
        make.Relation(
            id=9,
            members=[("w", 7, "outer"), ("w", 8, "outer")],
            tags={"type": "multipolygon", "amenity": "fuel"},
        ),
    ]


@pytest.mark.parametrize("name", ["rj/niteroi.osm.pbf", "sp/sao-paulo-centre.osm.pbf"])
def test_real_extracts_agree_with_pyosmium(name):
    reading = read_osm_pbf(source(real_data(name)))
    assert len(reading.records) == 5
    assert summary(reading) == by_plain_passes(real_data(name))


def test_planted_sites_are_found_among_skipped_blocks(tmp_path):
    sites = planted_sites(12)
    write_osm(tmp_path / "a.osm.pbf", sites, 110_000, seed=1)
    reading = read_osm_pbf(source(tmp_path / "a.osm.pbf"))
    assert reading.records == sites
    assert summary(reading) == by_plain_passes(tmp_path / "a.osm.pbf")


@pytest.mark.parametrize("options", ["pbf", "pbf,pbf_dense_nodes=false,pbf_compression=none"])
@pytest.mark.parametrize("order", [range(7), range(6, -1, -1), (2, 6, 5, 0, 4, 3, 1)])
def test_any_order_and_encoding_gives_the_same_site(tmp_path, options, order):
    path = write_elements(tmp_path / "a.pbf", [multipolygon()[at] for at in order], options)
    assert read_osm_pbf(source(path)).records == [OsmSite("relation", 9, -21.999, -46.999)]


@pytest.mark.parametrize("as_relation", [False, True])
def test_ways_that_carry_their_locations_need_no_nodes(tmp_path, as_relation):
    corners = "n1x-47y-22,n2x-46.998y-22,n3x-46.998y-21.998,n4x-47y-21.998,n5,n1x-47y-22"
    tagged = (
        f"w7 N{corners}\nr7 Tamenity=fuel Mw7@" if as_relation else f"w7 Tamenity=fuel N{corners}"
    )
    elements = osmium.FileProcessor(osmium.io.FileBuffer(tagged.encode(), "opl"))
    path = write_elements(tmp_path / "a.pbf", elements, "pbf,locations_on_ways=true")
    (site,) = read_osm_pbf(source(path)).records
    assert (site.osm_id, site.latitude, site.longitude) == (7, -21.999, -46.999)


def test_other_uses_of_the_word_fuel_are_not_sites(tmp_path):
    tags = [{"waterway": "fuel", "amenity": "bar"}, {"note": "amenity", "fuel": "yes"}]
    nodes = [
        osmium.osm.mutable.Node(id=n + 1, location=(-47, -22), tags=own)
        for n, own in enumerate(tags)
    ]
    assert read_osm_pbf(source(write_elements(tmp_path / "a.pbf", nodes))).records == []


def test_a_site_without_its_nodes_is_reported(tmp_path):
    reading = read_osm_pbf(source(write_elements(tmp_path / "a.pbf", multipolygon()[4:])))
    assert (reading.records, reading.note) == ([], "1 fuel sites have no position")


def test_a_gzipped_pbf_is_read(tmp_path):
    packed = tmp_path / "a.pbf.gz"
    packed.write_bytes(
        gzip.compress(write_elements(tmp_path / "a.pbf", multipolygon()).read_bytes())
    )
    assert [site.osm_id for site in read_osm_pbf(source(packed)).records] == [9]


def test_a_history_file_is_refused(tmp_path):
    path = write_elements(tmp_path / "a.osh.pbf", multipolygon(), "osh.pbf")
    with pytest.raises(InputError, match="HistoricalInformation"):
        read_osm_pbf(source(path))


def test_unknown_features_that_are_not_all_text_are_refused(tmp_path):
    path = write_elements(tmp_path / "a.pbf", multipolygon(), "pbf,pbf_compression=none")
    content = path.read_bytes().replace(b"OsmSchema", b"OsmSc\x98ema")
    path.write_bytes(content.replace(b"DenseNodes", b"DenseNdsoe"))
    with pytest.raises(InputError, match="needs the PBF feature"):
        read_osm_pbf(source(path))


def test_damage_anywhere_is_refused_or_harmless(tmp_path):
    path, sites, rng = tmp_path / "a.osm.pbf", planted_sites(6), random.Random(3)
    write_osm(path, sites, 300, seed=1)
    content = path.read_bytes()
    for _ in range(40):
        path.write_bytes(content[: rng.randrange(len(content))])
        with pytest.raises(InputError, match=r"a\.osm\.pbf is a cut or damaged"):
            read_osm_pbf(source(path))
    for at in [*range(120), *rng.sample(range(len(content)), 80)]:
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x10]) + content[at + 1 :])
        try:
            assert read_osm_pbf(source(path)).records == sites
        except InputError as error:
            assert "a.osm.pbf" in str(error)


def test_the_real_overpass_export():
    reading = read_osm_geojson(source(real_data("es/osm-fuel.geojson")))
    assert (reading.rows_read, len(reading.records)) == (649, 649)
    assert sum(site.osm_type == "way" for site in reading.records) == 288
    assert sum(bool(site.housenumber) for site in reading.records) == 220
    assert {site.extracted_at for site in reading.records} == {"2026-02-22T23:38:00Z"}


def test_an_area_stands_at_the_mean_of_its_distinct_corners(tmp_path):
    area = {"type": "Polygon", "coordinates": [square(-47.0, -22.0, 0.002)]}
    feature = fuel_feature("way/3", area, phone="+55 27 5555-0123", **{"addr:housenumber": 12})
    reading = read_osm_geojson(source(write_features(tmp_path / "a.json", [feature])))
    assert reading.records == [OsmSite("way", 3, -21.999, -46.999, housenumber="12")]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"ref:vatin": "BR11.222.333/0001-81;BR00"}, "11222333000181"),
        ({"ref:CNPJ": "12.ABC.345/01DE-35"}, "12ABC34501DE35"),
        ({"ref:vatin": "BR11222333000182"}, ""),
    ],
)
def test_cnpj_tags(tmp_path, tags, expected):
    path = write_features(tmp_path / "a.json", [fuel_feature("node/1", **tags)])
    assert read_osm_geojson(source(path)).records[0].cnpj == expected


def test_names_lose_odd_spaces_and_control_characters(tmp_path):
    path = write_features(
        tmp_path / "a.json", [fuel_feature("node/1", name="Posto\xa0So\u0301l\0")]
    )
    assert read_osm_geojson(source(path)).records[0].name == "Posto Sól"


def test_a_long_collection_is_cut_only_between_features(tmp_path):
    misleading = {"name": "},{" * 300, "@relations": [{"rel": 1}, {"rel": 2}]}
    features = [fuel_feature(f"node/{n}", **misleading) for n in range(1, 6001)]
    path = write_features(tmp_path / "a.json", features, timestamp="2026-01-01T00:00:00-03:00")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes())
    first = OsmSite("node", 1, -20.3, -40.3, "},{" * 300, extracted_at="2026-01-01T03:00:00Z")
    assert read_osm_geojson(source(path)).records == [
        replace(first, osm_id=n) for n in range(1, 6001)
    ]


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        ('{"features":[{"geometry":null,"properties":{}},', InputError, "is cut"),
        ('{"x":' + "[" * 200_000, LimitError, "nested too deeply"),
        ('{"features":{}}', InputError, "unexpected layout"),
        ('{"features":[{"geometry":null,"properties":{"amenity":"fuel"}}]}', InputError, "OSM id"),
        ('{"crs":{"properties":{"name":"EPSG:3857"}},"features":[]}', InputError, "EPSG:4674"),
    ],
    ids=["cut", "nested", "layout", "id", "projected"],
)
def test_bad_geojson_is_refused(tmp_path, content, error, message):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(error, match=rf"a\.json.*{message}"):
        read_osm_geojson(source(tmp_path / "a.json"))
