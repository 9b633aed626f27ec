import csv
import json
import runpy
import zipfile
from datetime import date, datetime

import openpyxl
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

from bench.generate.receita import row as receita_row
from postos.pipeline.reading.answers import attributions
from tests.evidence.samples import establishment
from tests.export.conftest import HOSTILE_NAMES
from tests.reference import ROOT
from tests.review.town import ANP_ONLY, BY_ADDRESS, NAMED, NOWHERE, place
from tests.samples import cnpj, row, rows, write_registry

SUFFIXES = (".csv", ".geojson", ".xlsx", ".parquet")
FIELDS = (
    "station_id cnpj legal_name trade_name brand address street number complement district "
    "postal_code municipality municipality_ibge uf authorization_ref simp_ref authorization "
    "operation eligibility products first_seen last_seen in_latest_snapshot succeeded_by latitude "
    "longitude location_quality tier rule reason error_p95_m confirmed_by location_source "
    "location_license"
).split()
LATER = (
    "approx_latitude approx_longitude approx_radius_m approx_method location_doubt cnpj_root sign "
    "authorized_on brand_since predecessor street_distance_m"
).split()


def exported(site, path, *options):
    site.run("export", path, *options)
    return path


def csv_rows(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return {row["cnpj"]: row for row in csv.DictReader(stream)}


def test_csv_has_the_fields_in_order_sorted_by_cnpj(town, tmp_path):
    path = exported(town, tmp_path / "stations.csv")
    assert path.read_bytes().startswith(",".join(FIELDS + LATER).encode() + b"\r\n")
    stations = csv_rows(path)
    assert list(stations) == [cnpj(number) for number in range(1, 10)]
    pinned, unpinned = stations[BY_ADDRESS], stations[NOWHERE]
    assert (pinned["latitude"], pinned["longitude"]) == ("-15.5912", "-56.0971")
    assert (pinned["in_latest_snapshot"], pinned["confirmed_by"]) == ("true", "osm")
    product = {"name": "GASOLINA C COMUM", "tank_m3": 15, "nozzles": 4}
    assert json.loads(pinned["products"]) == [product]
    assert [unpinned[name] for name in ("latitude", "rule", "confirmed_by")] == ["", "", ""]
    assert "© OpenStreetMap" in (tmp_path / "stations.csv.attribution.txt").read_text("utf-8")


def test_geojson_is_the_list_with_geometry(town, tmp_path):
    document = json.loads(exported(town, tmp_path / "stations.geojson").read_bytes())
    assert [feature["properties"] for feature in document["features"]] == town.json("list")
    assert [entry["family"] for entry in document["attribution"]] == ["anp", "osm", "cnefe"]
    assert document["features"][6]["geometry"] is None


def test_gdal_opens_the_geojson(town, tmp_path):
    assert_gdal_reads_the_town(exported(town, tmp_path / "stations.geojson"))


def test_geoparquet_is_typed_and_declares_its_geometry(town, tmp_path):
    table = pq.read_table(exported(town, tmp_path / "stations.parquet"))
    assert table.column_names == [*FIELDS, *LATER, "geometry"]
    first = table.to_pylist()[0]
    assert (first["cnpj"], first["first_seen"]) == (BY_ADDRESS, date(2024, 3, 15))
    assert (first["products"][0]["nozzles"], first["confirmed_by"]) == (4, ["osm"])
    assert json.loads(table.schema.metadata[b"geo"])["primary_column"] == "geometry"
    assert b"ODbL-1.0" in table.schema.metadata[b"attribution"]


def test_gdal_takes_the_geoparquets_columns_and_points(town, tmp_path):
    """pyogrio's wheels lack GDAL's Parquet driver, so Arrow carries the table to it."""
    table = pq.read_table(exported(town, tmp_path / "stations.parquet"))
    geo = json.loads(table.schema.metadata[b"geo"])
    column = geo["columns"][geo["primary_column"]]
    pyogrio.write_arrow(
        table,
        tmp_path / "stations.gpkg",
        geometry_name=geo["primary_column"],
        geometry_type=column["geometry_types"][0],
        crs=column.get("crs", "EPSG:4326"),
    )
    assert_gdal_reads_the_town(tmp_path / "stations.gpkg")


def assert_gdal_reads_the_town(path):
    meta, _, points, (cnpjs,) = pyogrio.raw.read(path, columns=["cnpj"])
    by_cnpj = dict(zip(cnpjs, shapely.from_wkb(points), strict=True))
    assert (meta["crs"], len(by_cnpj), by_cnpj[NOWHERE]) == ("EPSG:4326", 9, None)
    assert (by_cnpj[ANP_ONLY].y, by_cnpj[ANP_ONLY].x) == place(4)


def test_trade_names_earn_receita_its_credit(site, tmp_path):
    site.run("build", write_registry(tmp_path / "r.csv", [row(1)]))
    assert "Receita" not in site.run("export", tmp_path / "a.csv").out
    (tmp_path / "receita.csv").write_bytes(receita_row(establishment(1, cnpj=cnpj(1))))
    site.run("build", tmp_path / "receita.csv")
    assert "Fonte: Receita Federal" in site.run("export", tmp_path / "a.csv").out


def test_workbook_keeps_codes_as_text_and_holds_its_credits(town, tmp_path):
    path = exported(town, tmp_path / "stations.xlsx")
    workbook = openpyxl.load_workbook(path)
    header, cells, *_ = workbook["stations"].values
    first = dict(zip(header, cells, strict=True))
    assert list(header) == FIELDS + LATER
    assert (first["cnpj"], first["postal_code"]) == ("00000001000136", "78005000")
    assert (first["latitude"], first["in_latest_snapshot"]) == (-15.5912, True)
    assert first["first_seen"] == datetime.fromisoformat("2024-03-15")
    assert "ODbL" in workbook["attribution"]["A3"].value
    assert workbook.properties.created.year == workbook.properties.modified.year == 2000
    with zipfile.ZipFile(path) as archive:
        assert {part.date_time[0] for part in archive.infolist()} == {1980}


def test_no_cell_can_run_as_a_formula(hostile, tmp_path):
    names = [row["legal_name"] for row in csv_rows(exported(hostile, tmp_path / "a.csv")).values()]
    assert names[:5] == ["'=1+1", "'@SUM(A1)", "'+55 POSTO", "'-2+3", "POSTO;'=1+1"]
    cells = openpyxl.load_workbook(exported(hostile, tmp_path / "a.xlsx"))["stations"]["C"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(n, "s") for n in HOSTILE_NAMES]


def test_candidates_fill_a_point_without_passing_for_a_pin(town, tmp_path):
    report = town.json("export", tmp_path / "all.csv", "--candidates")
    assert (report["stations"], report["pinned"], report["candidates"]) == (9, 7, 1)
    stations = csv_rows(tmp_path / "all.csv")
    assert list(stations[NAMED]) == [*FIELDS, "published", *LATER]
    expected = {
        "latitude": str(place(9)[0]),
        "published": "false",
        "tier": "L5",
        "location_quality": "unknown",
        "rule": "osm_name",
        "location_license": "ODbL-1.0",
    }
    assert stations[NAMED].items() >= expected.items()
    assert (stations[NOWHERE]["latitude"], stations[ANP_ONLY]["published"]) == ("", "true")


def test_both_stores_give_the_same_bytes(town, postgis_site, export_files, tmp_path):
    postgis_site.run("build", export_files)
    for suffix in SUFFIXES:
        sqlite = exported(town, tmp_path / f"sqlite{suffix}", "--candidates")
        postgis = exported(postgis_site, tmp_path / f"postgis{suffix}", "--candidates")
        assert sqlite.read_bytes() == postgis.read_bytes()


def test_a_quiet_day_makes_no_diff_and_old_generations_stay(site, tmp_path):
    def after(edition, count, *options):
        registry = write_registry(tmp_path / "registry.csv", rows(count))
        site.run("build", registry, "--edition", edition)
        return exported(site, tmp_path / "stations.geojson", *options).read_bytes()

    first = after("2025-01-01", 3)
    assert after("2025-01-02", 3) == first
    assert after("2025-01-03", 4, "--generation", 1) == first
    assert site.json("export", tmp_path / "stations.csv")["stations"] == 4


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_filters_apply_even_when_nothing_is_left(town, tmp_path, suffix):
    report = town.json("export", tmp_path / f"none{suffix}", "--search", "nobody")
    assert (report["stations"], len(report["attribution"])) == (0, 1)
    assert (tmp_path / f"none{suffix}").stat().st_size > 0


def test_a_failure_leaves_the_old_file(town, tmp_path):
    assert "end it in .csv" in town.error("export", tmp_path / "stations.shp")
    path = tmp_path / "stations.csv"
    path.write_text("old")
    assert "generation 9" in town.error("export", path, "--generation", 9)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_workspace_without_osm_owes_it_nothing(hostile, tmp_path):
    content = exported(hostile, tmp_path / "stations.geojson").read_text("utf-8")
    assert "Fonte: ANP" in content
    assert "ODbL" not in content


@pytest.mark.parametrize(
    ("licenses", "families", "credited"),
    [
        ([None, "ANP-open-data"], [], ["anp"]),
        (["ANP-open-data"], ["osm", "overture"], ["anp", "osm", "overture"]),
        (["IBGE-open-data", "ODbL-1.0"], ["osm"], ["anp", "osm", "cnefe"]),
        (["Apache-2.0 AND CDLA-Permissive-2.0"], [], ["anp", "overture"]),
        (["reviewer-supplied"], [], ["anp", "other"]),
    ],
)
def test_a_pin_or_a_witness_earns_a_credit(licenses, families, credited):
    assert [entry.family for entry in attributions(licenses, families)] == credited


def test_the_data_dictionary_lists_every_field_in_order():
    table = runpy.run_path(str(ROOT / "scripts" / "make_dictionary.py"))["table"]()
    page = (ROOT / "docs" / "fields.md").read_text("utf-8")
    assert table in page, "run scripts/make_dictionary.py"
