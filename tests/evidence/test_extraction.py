import json
import os
import subprocess
import sys

import msgspec
import pytest
import shapely.geometry

from bench.generate.cnefe import write_cnefe
from bench.generate.overture import write_overture
from bench.generate.receita import EMAIL, PHONE, write_receita
from bench.generate.receita import row as receita_row
from postos.domain.errors import InputError, StoreError
from postos.domain.places.evidence import Place
from postos.evidence.replacement import replaced_ids, with_scan
from postos.sources.archives import sha256_of
from tests.evidence.samples import (
    OTHER_TOWN,
    TOWN,
    KeptEvidence,
    boundary_feature,
    census_point,
    establishment,
    fuel_feature,
    given,
    listing,
    square,
    write_features,
)
from tests.reference import ROOT, real_data

STATIONS = [listing(1), listing(2, town=OTHER_TOWN)]


@pytest.fixture
def store():
    return KeptEvidence()


def not_needed():
    raise AssertionError("the stations were asked for")


def osm(path, ids, timestamp="2026-01-01T00:00:00Z", name=""):
    points = {n: {"type": "Point", "coordinates": [-40.3, -20 - n / 100]} for n in ids}
    features = [fuel_feature(f"node/{n}", points[n], name=name) for n in ids]
    return given("osm-geojson", write_features(path, features, timestamp=timestamp))


def cnefe(path, *points):
    write_cnefe(path, points, 0, seed=1)
    return given("cnefe-csv", path)


def receita(path, partition, *entries):
    write_receita(path, entries, 0, seed=1, partition=partition)
    return given("receita", path)


def test_a_file_is_logged_and_then_neither_scanned_nor_hashed_again(store, tmp_path):
    path = tmp_path / "a.json"
    store.extract(files := osm(path, [2, 1]), not_needed)
    (logged,), sha256, status = store.inputs, sha256_of(path), path.stat()
    assert (logged.file, logged.sha256, logged.accepted) == ("a.json", sha256, 2)
    assert [(s.osm_id, s.source_sha256) for s in store.load().osm] == [(1, sha256), (2, sha256)]

    path.write_bytes(b"?" * status.st_size)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    store.extract(files, not_needed)
    assert store.inputs == [logged]


def test_a_search_needs_stations(store, tmp_path):
    with pytest.raises(InputError, match=r"a\.csv .* registry"):
        store.extract(cnefe(tmp_path / "a.zip", census_point(1, "POSTO")), list)


def test_an_id_in_two_extracts_keeps_the_newer(store, tmp_path):
    store.extract(osm(tmp_path / "es.json", [1, 2], "2026-02-01T00:00:00Z", "new"), not_needed)
    store.extract(osm(tmp_path / "rj.json", [2, 3], "2026-01-01T00:00:00Z", "old"), not_needed)
    assert [site.name for site in store.load().osm] == ["new", "new", "old"]


def test_a_later_edition_replaces_its_extract_but_not_a_namesake(store, tmp_path):
    store.extract(osm(tmp_path / "es" / "export-260101.json", [1, 2]), not_needed)
    store.extract(osm(tmp_path / "rj" / "export-260101.json", [8, 9]), not_needed)
    store.extract(osm(tmp_path / "export-latest.json", [1, 3], "2026-02-01T00:00:00Z"), not_needed)
    assert [site.osm_id for site in store.load().osm] == [1, 3, 8, 9]
    assert len(store.files_in_use()) == 2


@pytest.fixture
def export(store, tmp_path):
    """Gives the sites of ES for which `keep(number, longitude, latitude)` holds, at one path."""
    features = json.loads(real_data("es/osm-fuel.geojson").read_bytes())["features"]
    points = [shapely.geometry.shape(feature["geometry"]).centroid for feature in features]

    def give(keep, name="export.geojson"):
        numbers = {n for n, point in enumerate(points) if keep(n, point.x, point.y)}
        part = [features[n] for n in sorted(numbers)]
        store.extract(given("osm-geojson", write_features(tmp_path / name, part)), not_needed)
        return {features[n]["properties"]["@id"] for n in numbers}

    return give


def elements(store):
    return {site.element for site in store.load().osm}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda n, x, y: y < -20.2, lambda n, x, y: y > -20.4),
        (lambda n, x, y: y > -20.9, lambda n, x, y: y > -20.7),
        (lambda n, x, y: x < -40.28, lambda n, x, y: x > -40.35 and y < -20),
        (lambda n, x, y: y < -20.3, lambda n, x, y: y >= -20.3),
    ],
    ids=["halves", "nearly all", "corner", "apart"],
)
def test_two_parts_of_one_name_give_both_areas(store, export, first, second):
    assert export(first) | export(second) == elements(store)
    assert {each.state for each in store.inputs} == {"staged"}


def test_a_hollow_area_does_not_cover_what_it_surrounds(store, export):
    everything = export(lambda n, x, y: True)
    around = export(lambda n, x, y: abs(y + 20.3) > 0.1 or x < -40.5)
    # Only a site on the rim can be taken for one that has gone.
    assert len(everything - elements(store)) < len(everything - around) / 10


@pytest.mark.parametrize("every", [3, 10, 400])
@pytest.mark.parametrize("name", ["export.geojson", "es.geojson"])
def test_a_site_that_is_gone_from_the_same_area_goes(store, export, every, name):
    export(lambda n, x, y: True)
    assert export(lambda n, x, y: n % every != 1, name) == elements(store)


def test_a_site_that_is_gone_from_a_part_goes_and_the_rest_stays(store, export):
    def is_gone(n, x, y):
        return n % 20 == 0 and -20.4 < y < -20.2 and -40.4 < x < -40.29

    everything = export(lambda n, x, y: True)
    export(lambda n, x, y: y < -20 and not is_gone(n, x, y))
    left = elements(store)
    assert left == export(lambda *site: not is_gone(*site)) < everything


@pytest.mark.parametrize("keep", [lambda n: n < 3, lambda n: n < 60, lambda n: n % 3 == 0])
def test_a_thinned_export_is_held(store, export, keep):
    everything = export(lambda n, x, y: True)
    export(lambda n, x, y: keep(n))
    assert (store.inputs[-1].state, elements(store)) == ("held", everything)


@pytest.mark.parametrize("is_together", [True, False])
def test_an_older_edition_given_later_brings_back_no_site(store, tmp_path, is_together):
    newer = osm(tmp_path / "es-260201.json", [1, 2, 3], "2026-02-01T00:00:00Z")
    older = osm(tmp_path / "es-260101.json", [1, 2, 3, 4])
    for files in [newer + older] if is_together else [newer, older]:
        store.extract(files, not_needed)
    assert [site.osm_id for site in store.load().osm] == [1, 2, 3]
    store.inputs[0] = msgspec.structs.replace(store.inputs[0], state="retracted")
    assert [site.osm_id for site in store.load().osm] == [1, 2, 3, 4]


def test_the_same_files_in_any_order_add_nothing(store, tmp_path):
    first, second = osm(tmp_path / "a.json", [1]), osm(tmp_path / "b.json", [2])
    for files in (first, second, first, second + first + first):
        store.extract(files, not_needed)
    assert [logged.file for logged in store.inputs] == ["a.json", "b.json"]


def test_cnefe_is_replaced_by_municipality(store, tmp_path):
    state = cnefe(
        tmp_path / "a.zip", census_point(1, "POSTO"), census_point(2, "POSTO", town=OTHER_TOWN)
    )
    store.extract(state, lambda: STATIONS)
    store.extract(
        cnefe(tmp_path / "b.zip", census_point(3, "BAR")), lambda: STATIONS, accept_held=True
    )
    assert [point.address_id for point in store.load().cnefe] == ["2"]
    store.extract(state, lambda: STATIONS)
    assert [point.address_id for point in store.load().cnefe] == ["2", "1"]
    assert store.files_in_use() == ["a.csv"]


def test_receita_is_replaced_by_partition_and_keeps_no_contacts(store, tmp_path):
    files = receita(tmp_path / "a.zip", 0, establishment(1)) + receita(
        tmp_path / "b.zip", 1, establishment(2)
    )
    store.extract(files, lambda: STATIONS)
    store.extract(
        receita(tmp_path / "c.zip", 0, establishment(3)), lambda: STATIONS, accept_held=True
    )
    assert store.load().receita == [establishment(2)]
    everything = b"".join([*store.rows.values(), msgspec.json.encode(store.inputs)])
    assert not any(secret.encode() in everything for secret in (PHONE, EMAIL, str(tmp_path)))


def test_an_older_receita_month_does_not_replace_a_newer(store, tmp_path):
    def month(day, serial):
        path = tmp_path / f"K3241.K03200Y0.D{day}.ESTABELE"
        path.write_bytes(receita_row(establishment(serial)))
        return store.extract(given("receita", path), lambda: STATIONS).keys()

    month("91213", 1)
    month("00110", 2)
    assert month("91110", 3) <= replaced_ids(store.inputs)
    assert store.load().receita == [establishment(2)]


def test_a_few_new_stations_do_not_cost_a_scan(store, tmp_path):
    stations = [listing(n, f"RUA DAS FLORES, {n}") for n in range(1, 22)]
    elsewhere = [listing(n, town=OTHER_TOWN) for n in range(30, 40)]
    files = cnefe(tmp_path / "a.zip", census_point(1, "BAR", number="21"))
    store.extract(files, lambda: stations[:20])
    advice = store.extract(files, lambda: stations + elsewhere, rescan_above_share=0.05)
    assert advice.popitem()[1].startswith("1 of 21 stations are not covered")
    assert [logged.accepted for logged in store.inputs] == [0]
    assert store.extract(files, lambda: stations).popitem()[1] == ""
    store.extract(files, lambda: stations[5:] + elsewhere)
    assert [logged.accepted for logged in store.inputs] == [0, 1]


def test_cnefe_is_searched_at_receitas_address_too(store, tmp_path):
    files = cnefe(tmp_path / "a.zip", census_point(1, "LOJA", "PRACA DA ESTACAO", "7"))
    store.extract(files + receita(tmp_path / "b.zip", 0, establishment(1)), lambda: STATIONS)
    assert [logged.accepted for logged in store.inputs] == [1, 1]


def test_overture_is_clipped_by_boundaries(store, tmp_path):
    places = [Place("a", -21.5, -47.5), Place("b", -10.5, -47.5)]
    write_overture(tmp_path / "a.parquet", places, 10, seed=1)
    overture = given("overture", tmp_path / "a.parquet")
    mesh = write_features(tmp_path / "b.json", [boundary_feature(TOWN, square(-48, -22, 1))])
    store.extract(overture, not_needed)
    assert len(store.load().places["overture"]) == 2
    store.extract(overture + given("boundaries", mesh), not_needed)
    assert [place.place_id for place in store.load().places["overture"]] == ["a"]


def test_evidence_of_a_later_version_says_what_to_do(store, tmp_path):
    store.extract(osm(tmp_path / "a.json", [1]), not_needed)
    store.inputs = [with_scan(store.inputs[0], dataset="later-kind")]
    with pytest.raises(StoreError, match="later-kind evidence; upgrade"):
        store.load()


def test_an_unchanged_rerun_imports_no_heavy_library(site):
    site.run("build", ROOT / "examples")
    script = (
        "import sys, postos; print(postos.build(sys.argv[1], workspace=sys.argv[2]).changed, "
        "*{'pyarrow', 'shapely', 'osmium', 'numpy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, ROOT / "examples", site.root]
    assert subprocess.check_output(command, text=True).split() == ["False"]
