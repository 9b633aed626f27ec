import json

import pyogrio
import pytest
from msgspec.structs import replace

from postos.directory.queries.view import Reader
from postos.evidence.store import EvidenceStore
from postos.export.osm_gaps import find_gaps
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
    ]
    sites = [
        fuel(1, -15.6001, -56.10),
        fuel(2, -15.6001, -56.00, brand="Petrobras", **{"ref:vatin": f"BR{TAGGED}"}),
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
    assert report["not_judged"] == {"no_usable_pin": 1, "outside_extracts": 2, "perhaps_mapped": 1}


def test_the_user_can_vouch_for_whole_states(city, tmp_path):
    city.run("osm-gaps", tmp_path, "--covers", "mt")
    missing = [station["cnpj"] for station in listed(tmp_path, "missing-from-osm")]
    assert missing == [UNMAPPED, BEYOND, NEXT_TOWN]
    assert "no station in 'RJ'" in city.error("osm-gaps", tmp_path, "--covers", "MT,RJ")


def test_a_site_lacks_a_station_only_where_the_directory_reaches(city, tmp_path):
    city.run("osm-gaps", tmp_path)
    (lone,) = listed(tmp_path, "osm-without-station")
    assert lone["osm_url"] == "https://www.openstreetmap.org/node/20"
    assert (lone["municipality_ibge"], lone["unpinned_in_municipality"]) == ("5103403", 1)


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
        evidence, station = EvidenceStore(place.evidence_dir).load(), view.get(UNMAPPED).station
    reviewed = replace(station, location_license="CDLA-Permissive-2.0")
    assert find_gaps([(station, ())], evidence, ["MT"]).missing == [station]
    assert find_gaps([(reviewed, ())], evidence, ["MT"]).missing == []


def test_without_osm_data_there_is_nothing_to_compare(hostile, tmp_path):
    assert "no OSM data" in hostile.error("osm-gaps", tmp_path / "gaps")
    assert not (tmp_path / "gaps").exists()
