import json
from xml.etree import ElementTree

import osmium
import pyogrio
import pytest
from msgspec.structs import replace

from postos.directory.queries.view import Reader
from postos.domain.filters import StationFilter
from postos.domain.places.evidence import OsmSite
from postos.export.osm_gaps import Gaps, SiteMatch, find_gaps
from postos.export.osm_lists import josm_layer, places_by_list
from postos.pipeline.basis import evidence_of
from tests.review.town import write_osm
from tests.samples import cnpj, row, write_api_page
from tests.site import Site

UNTAGGED, TAGGED, REBRANDED, UNMAPPED, BEYOND, BESIDE, NEXT_TOWN, UNPINNED = map(cnpj, range(1, 9))


def fuel(number, latitude, longitude, **tags):
    return {
        "type": "Feature",
        "properties": {"@id": f"node/{number}", "amenity": "fuel", **tags},
        "geometry": {"type": "Point", "coordinates": [longitude, latitude]},
    }


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    """Three mapped stations at the corners of a triangle, and the others in and around it."""
    folder = tmp_path_factory.mktemp("gaps")
    stations = [
        row(1, point=(-15.60, -56.10), BANDEIRA="RAIZEN"),
        row(2, point=(-15.60, -56.00)),
        row(3, point=(-15.50, -56.10)),
        row(4, point=(-15.58, -56.08), BANDEIRA="BANDEIRA BRANCA"),
        row(5, point=(-15.50, -56.00)),
        row(6, point=(-15.56, -56.08)),
        row(7, point=(-15.58, -56.05), MUNICIPIO="VARZEA GRANDE"),
        row(8),
        row(9, point=(-15.59, -56.09), products=["QUEROSENE DE AVIAÇÃO"]),
    ]
    complete = {"ref:vatin": f"BR{TAGGED}", "brand:wikidata": "Q4836468"}
    sites = [
        fuel(1, -15.6001, -56.10),
        fuel(2, -15.6001, -56.00, brand="Petrobras", **complete),
        fuel(3, -15.5001, -56.10, brand="Shell", **{"ref:vatin": f"BR{REBRANDED}"}),
        fuel(6, -15.5610, -56.08),
        fuel(20, -15.59, -56.06, name="Posto Fechado"),
        fuel(21, -16.50, -56.10, name="Posto Distante"),
    ]
    built = Site(folder / "workspace")
    registry = write_api_page(folder / "api.json", stations)
    built.run("build", registry, write_osm(folder / "osm.geojson", sites))
    return built


def listed(folder, name):
    features = json.loads((folder / f"{name}.geojson").read_bytes())["features"]
    return [feature["properties"] for feature in features]


def test_a_station_is_missing_only_where_an_extract_reaches(city, tmp_path):
    report = city.json("osm-gaps", tmp_path)
    (missing,) = listed(tmp_path, "missing-from-osm")
    assert missing["suggested_tags"] == {"amenity": "fuel", "ref:vatin": f"BR{UNMAPPED}"}
    assert report["not_judged"] == {
        "no_usable_pin": 1,
        "not_road_fuel": 1,
        "outside_extracts": 2,
        "perhaps_mapped": 1,
    }


def test_the_user_can_vouch_for_whole_states(city, tmp_path):
    city.run("osm-gaps", tmp_path, "--covers", "mt")
    missing = [station["cnpj"] for station in listed(tmp_path, "missing-from-osm")]
    assert missing == [UNMAPPED, BEYOND, NEXT_TOWN]
    assert "no station in 'RJ'" in city.error("osm-gaps", tmp_path, "--covers", "MT,RJ")


def test_a_site_lacks_a_station_only_where_every_station_has_a_pin(city, tmp_path):
    assert city.json("osm-gaps", tmp_path)["sites_not_judged"] == 1
    assert listed(tmp_path, "osm-without-station") == []
    with city.workspace() as place, Reader(place.store).view() as view:
        evidence = evidence_of(view.connection)
        pinned = [found[:2] for found in view.explained(StationFilter(min_quality="address-point"))]
    (lone,) = places_by_list(find_gaps(pinned, evidence, [], ["5103403"]))["osm-without-station"]
    assert (lone.id, lone.properties["municipality_ibge"]) == ("node/20", "5103403")


def test_a_guess_is_not_listed_as_a_match(city):
    with city.workspace() as place, Reader(place.store).view() as view:
        station, candidates, _ = view.get(UNTAGGED)
    guess = replace(candidates[0], outcome="withheld")
    pair = SiteMatch(station, OsmSite("node", 1, -15.6, -56.1), guess)
    lists = places_by_list(Gaps([], [], [pair], {}))
    assert (len(lists["possible-matches"]), lists["probable-matches"]) == (1, [])


def test_matches_suggest_absent_tags_and_never_replace_one(city, tmp_path):
    city.run("osm-gaps", tmp_path)
    found = listed(tmp_path, "probable-matches")
    shell = {"ref:vatin": f"BR{UNTAGGED}", "brand": "Shell", "brand:wikidata": "Q110716465"}
    assert [(match["cnpj"], match["suggested_tags"], match["conflicts"]) for match in found] == [
        (UNTAGGED, shell, []),
        (REBRANDED, {}, ["brand"]),
    ]


def test_the_lists_open_in_gdal_and_carry_their_warning(city, tmp_path):
    report = city.json("osm-gaps", tmp_path)
    for name, count in report["features"].items():
        path = tmp_path / f"{name}.geojson"
        assert pyogrio.read_info(path)["features"] == count
        document = json.loads(path.read_bytes())
        assert "Do not import" in document["note"]
        assert [entry["family"] for entry in document["attribution"]] == ["anp", "osm"]


def test_a_pin_taken_from_overture_is_left_out(city):
    with city.workspace() as place, Reader(place.store).view() as view:
        evidence, station = evidence_of(view.connection), view.get(UNMAPPED).station
    reviewed = replace(station, location_license="CDLA-Permissive-2.0")
    assert find_gaps([(station, ())], evidence, ["MT"], ["5103403"]).missing == [station]
    assert find_gaps([(reviewed, ())], evidence, ["MT"], ["5103403"]).missing == []


def test_without_osm_data_there_is_nothing_to_compare(hostile, tmp_path):
    assert "no OSM data" in hostile.error("osm-gaps", tmp_path / "gaps")
    assert not (tmp_path / "gaps").exists()


@pytest.mark.parametrize(
    ("anp", "brand", "wikidata", "suggested", "conflicts"),
    [
        ("RAIZEN", "Shell", "", {"brand:wikidata": "Q110716465"}, []),
        ("RAIZEN", "Shell", "Q110716465", {}, []),
        ("RAIZEN", "Shell", "Q154950", {}, ["brand:wikidata"]),
        ("RAIZEN", "", "Q110716465", {"brand": "Shell"}, []),
        ("RAIZEN", "", "Q2081136", {}, ["brand:wikidata"]),
        ("RAIZEN", "Ipiranga", "", {}, ["brand"]),
        ("ATEM' S", "", "", {"brand": "Atem", "brand:wikidata": "Q67086035"}, []),
        ("SIM DISTRIBUIDOR", "Sim", "", {"brand:wikidata": "Q117156814"}, []),
    ],
)
def test_a_brands_id_is_suggested_only_where_it_is_lacking_and_agreed(
    city, anp, brand, wikidata, suggested, conflicts
):
    with city.workspace() as place, Reader(place.store).view() as view:
        station, candidates, _ = view.get(UNTAGGED)
    site = OsmSite("node", 1, -15.6, -56.1, brand=brand, brand_wikidata=wikidata)
    pair = SiteMatch(replace(station, brand=anp), site, candidates[0])
    (match,) = places_by_list(Gaps([], [], [pair], {}))["probable-matches"]
    tags = {"ref:vatin": f"BR{UNTAGGED}"} | suggested
    assert (match.properties["suggested_tags"], match.properties["conflicts"]) == (tags, conflicts)
    assert {key: match.properties[f"suggested:{key}"] for key in tags} == tags


def test_a_city_limits_every_list_and_an_empty_one_is_explained(city, tmp_path):
    out = city.run("osm-gaps", tmp_path, "--city", "varzea grande").out
    assert "0 missing-from-osm, 0 osm-without-station, 0 probable-matches" in out
    assert "No station is called missing: 1 stations" in out and "their 6 fuel sites" in out
    report = city.json("osm-gaps", tmp_path, "--city", "Várzea Grande", "--covers", "MT")
    assert [station["cnpj"] for station in listed(tmp_path, "missing-from-osm")] == [NEXT_TOWN]
    assert (report["why_none_missing"], report["not_judged"]) == (None, {})
    assert "no station there" in city.error("osm-gaps", tmp_path, "--city", "niteroi")


def test_the_josm_layer_holds_new_nodes_and_cannot_be_uploaded(city, tmp_path):
    path = city.json("osm-gaps", tmp_path)["files"][4]
    assert ElementTree.parse(path).getroot().get("upload") == "never"
    ((number, latitude, tags),) = ((n.id, n.lat, dict(n.tags)) for n in osmium.FileProcessor(path))
    assert (number, latitude) == (-1, -15.58)
    assert (tags["amenity"], tags["ref:vatin"]) == ("fuel", f"BR{UNMAPPED}")

    with city.workspace() as place, Reader(place.store).view() as view:
        odd = replace(view.get(UNMAPPED).station, legal_name='<A & "B">\x0b' + "c" * 300)
    tag = ElementTree.fromstring(josm_layer([odd], [])).find(".//tag[@k='postos:legal_name']")
    assert tag.get("v") == ('<A & "B"> ' + "c" * 300)[:255]


def test_maproulette_gets_one_record_of_plain_text_for_each_place(city, tmp_path):
    report = city.json("osm-gaps", tmp_path)
    before, *records = (tmp_path / "maproulette-tasks.geojsons").read_bytes().split(b"\x1e")
    assert before == b"" and all(record.count(b"\n") == 1 for record in records)
    tasks = [task for record in records for task in json.loads(record)["features"]]
    assert len(tasks) == len(records) == sum(report["features"].values())
    assert [task["id"] for task in tasks[1:]] == ["node/1", "node/3"]
    assert {type(value) for task in tasks for value in task["properties"].values()} == {str}
    assert tasks[1]["properties"]["suggested:brand"] == "Shell"
