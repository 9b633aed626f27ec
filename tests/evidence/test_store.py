import os
import shutil
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
import shapely

from bench.generate.cnefe import write_cnefe
from bench.generate.overture import write_overture
from bench.generate.receita import EMAIL, PHONE, write_receita
from bench.generate.receita import row as receita_row
from postos.domain.errors import InputError, StoreError
from postos.domain.places.evidence import Evidence, Place
from postos.evidence.store import EvidenceStore
from postos.sources.archives import sha256_of
from tests.evidence.samples import (
    OTHER_TOWN,
    TOWN,
    boundary_feature,
    census_point,
    establishment,
    fuel_feature,
    given,
    listing,
    square,
    write_features,
)

STATIONS = [listing(1), listing(2, town=OTHER_TOWN)]


@pytest.fixture
def store(tmp_path):
    return EvidenceStore(tmp_path / "evidence")


def not_needed():
    raise AssertionError("the stations were asked for")


def osm(path, ids, timestamp="2026-01-01T00:00:00Z", name=""):
    features = [fuel_feature(f"node/{n}", name=name) for n in ids]
    return given("osm-geojson", write_features(path, features, timestamp=timestamp))


def cnefe(path, *points):
    write_cnefe(path, points, 0, seed=1)
    return given("cnefe-csv", path)


def receita(path, partition, *entries):
    write_receita(path, entries, 0, seed=1, partition=partition)
    return given("receita", path)


def stored(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_an_empty_store_creates_nothing(store, tmp_path):
    assert store.extract([], not_needed) == store.manifests() == []
    assert (store.load(), store.prune(), list(tmp_path.iterdir())) == (Evidence(), 0, [])


def test_a_file_is_reported_and_then_neither_scanned_nor_hashed_again(store, tmp_path):
    path = tmp_path / "a.json"
    files = osm(path, [2, 1])
    [report] = store.extract(files, not_needed)
    assert (report.sha256, report.bytes) == (sha256_of(path), path.stat().st_size)
    assert (report.file, report.rows_read, report.rows_kept, report.cached) == (
        "a.json",
        2,
        2,
        False,
    )
    assert [(s.osm_id, s.source_sha256) for s in store.load().osm] == [
        (n, report.sha256) for n in (1, 2)
    ]
    before, status = stored(tmp_path / "evidence"), path.stat()
    path.write_bytes(b"?" * status.st_size)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert store.extract(files, not_needed)[0].cached
    assert (stored(tmp_path / "evidence"), store.manifests()) == (before, [report])


def test_one_bad_file_leaves_all_earlier_evidence_in_use(store, tmp_path):
    store.extract(osm(tmp_path / "a.json", [1]), not_needed)
    before = store.load(), store.fingerprint(), store.manifests()
    good = osm(tmp_path / "b.json", [2])
    (tmp_path / "bad.csv").write_text("COD_UNICO_ENDERECO\n")
    with pytest.raises(InputError, match=r"^bad\.csv"):
        store.extract(good + given("cnefe-csv", tmp_path / "bad.csv"), lambda: STATIONS)
    assert (store.load(), store.fingerprint(), store.manifests()) == before
    assert store.extract(good, not_needed)[0].cached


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
    assert len(store.manifests()) == 2


def test_the_fingerprint_follows_the_rows_and_not_the_order_given(store, tmp_path):
    first, second = osm(tmp_path / "a.json", [1]), osm(tmp_path / "b.json", [2])
    fingerprints = [store.fingerprint()]
    for files in (first, second, first, second + first + first):
        store.extract(files, not_needed)
        fingerprints.append(store.fingerprint())
    assert [fingerprints.index(each) for each in fingerprints] == [0, 1, 2, 2, 2]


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
    assert [report.file for report in store.manifests()] == ["a.csv"]


def test_receita_is_replaced_by_partition_and_keeps_no_contacts(store, tmp_path):
    files = receita(tmp_path / "a.zip", 0, establishment(1)) + receita(
        tmp_path / "b.zip", 1, establishment(2)
    )
    store.extract(files, lambda: STATIONS)
    store.extract(
        receita(tmp_path / "c.zip", 0, establishment(3)), lambda: STATIONS, accept_held=True
    )
    assert store.load().receita == [establishment(2)]
    everything = b"".join(stored(tmp_path / "evidence").values())
    assert not any(secret.encode() in everything for secret in (PHONE, EMAIL, str(tmp_path)))


def test_an_older_receita_month_does_not_replace_a_newer(store, tmp_path):
    def month(day, serial):
        path = tmp_path / f"K3241.K03200Y0.D{day}.ESTABELE"
        path.write_bytes(receita_row(establishment(serial)))
        return store.extract(given("receita", path), lambda: STATIONS)[0]

    month("91213", 1)
    month("00110", 2)
    assert month("91110", 3).note.startswith("not used")
    assert store.load().receita == [establishment(2)]


def test_a_few_new_stations_do_not_cost_a_scan(store, tmp_path):
    stations = [listing(n, f"RUA DAS FLORES, {n}") for n in range(1, 22)]
    elsewhere = [listing(n, town=OTHER_TOWN) for n in range(30, 40)]
    files = cnefe(tmp_path / "a.zip", census_point(1, "BAR", number="21"))
    store.extract(files, lambda: stations[:20])
    [report] = store.extract(files, lambda: stations + elsewhere, rescan_above_share=0.05)
    assert (report.cached, report.rows_kept) == (True, 0)
    assert report.note.startswith("1 of 21 stations are not covered")
    [report] = store.extract(files, lambda: stations)
    assert (report.cached, report.rows_kept, report.note) == (False, 1, "")
    assert store.extract(files, lambda: stations[5:] + elsewhere)[0].cached


def test_cnefe_is_searched_at_receitas_address_too(store, tmp_path):
    files = cnefe(tmp_path / "a.zip", census_point(1, "LOJA", "PRACA DA ESTACAO", "7"))
    reports = store.extract(
        files + receita(tmp_path / "b.zip", 0, establishment(1)), lambda: STATIONS
    )
    assert [report.rows_kept for report in reports] == [1, 1]


def test_overture_is_clipped_by_boundaries_and_kept_as_geoparquet(store, tmp_path):
    places = [Place("a", -21.5, -47.5), Place("b", -10.5, -47.5)]
    write_overture(tmp_path / "a.parquet", places, 10, seed=1)
    overture = given("overture", tmp_path / "a.parquet")
    mesh = write_features(tmp_path / "b.json", [boundary_feature(TOWN, square(-48, -22, 1))])
    assert store.extract(overture, not_needed)[0].rows_kept == 2
    assert store.extract(overture + given("boundaries", mesh), not_needed)[0].rows_kept == 1
    assert [place.place_id for place in store.load().places["overture"]] == ["a"]
    store.prune()
    [table] = (tmp_path / "evidence").rglob("overture-*.parquet")
    assert b"geo" in pq.read_schema(table).metadata
    assert (
        shapely.from_wkb(pq.read_table(table)["geometry"][0].as_py()).wkt == "POINT (-47.5 -21.5)"
    )


def test_a_hard_linked_copy_changes_alone_and_prunes_safely(store, tmp_path):
    store.extract(osm(tmp_path / "a.json", [1]), not_needed)
    before = stored(tmp_path / "evidence")
    copy = EvidenceStore(
        shutil.copytree(tmp_path / "evidence", tmp_path / "copy", copy_function=os.link)
    )
    files = osm(tmp_path / "a.json", [22])
    copy.extract(files, not_needed)
    size_bytes = sum(map(len, stored(tmp_path / "copy").values()))
    assert 0 < copy.prune() == size_bytes - sum(map(len, stored(tmp_path / "copy").values()))
    assert [site.osm_id for site in copy.load().osm] == [22]
    assert copy.extract(files, not_needed)[0].cached
    assert stored(tmp_path / "evidence") == before


def test_a_damaged_or_newer_store_says_what_to_do(store, tmp_path):
    store.extract(osm(tmp_path / "a.json", [1]), not_needed)
    next((tmp_path / "evidence").rglob("*.parquet")).write_bytes(b"PAR1")
    with pytest.raises(StoreError, match="damaged; delete"):
        store.load()
    index = tmp_path / "evidence" / "index.json"
    index.write_text(index.read_text().replace("osm-geojson", "later-kind"))
    with pytest.raises(StoreError, match="later-kind evidence; upgrade"):
        store.load()
    index.write_text('{"format_version": 99}')
    with pytest.raises(StoreError, match="format 99"):
        store.fingerprint()


def test_an_unchanged_rerun_imports_no_heavy_library(store, tmp_path):
    store.extract(osm(tmp_path / "a.json", [1]), not_needed)
    script = """
import sys
from pathlib import Path
from postos.evidence.store import EvidenceFile, EvidenceStore
from postos.sources.archives import SourceFile
store = EvidenceStore(Path("evidence"))
store.extract([EvidenceFile("osm-geojson", SourceFile(Path("a.json")))], list)
print(store.fingerprint(), *{"pyarrow", "shapely", "osmium", "numpy"} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == [store.fingerprint()]
