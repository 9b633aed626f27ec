"""Files that people who do this work really hold, and their near misses."""

import csv
import json
import shutil
import zipfile

import openpyxl
import polyline
import pytest

from postos.domain.errors import InputError
from postos.sources.anp.registry import read_registry
from postos.sources.archives import SourceFile
from postos.sources.routes import parse_lines
from tests.reference import hard_file
from tests.samples import SURVEY_HEADER, cnpj, price, row, write_registry
from tests.site import Site

THE_SIX = {
    "AZULAO": 1.1,
    "BEM TE VI": 3.2,
    "CANARIO": 5.4,
    "DOURADO": 7.5,
    "EMA": 9.6,
    "FRAGATA": 11.8,
}
LINE = [(-56.11, -15.6), (-56.05, -15.61), (-55.99, -15.6)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("hard") / "workspace")
    site.run("build", hard_file("stations.json"))
    return site


@pytest.fixture
def town(site, built):
    shutil.copytree(built.root, site.root)
    return site


def test_the_newer_web_export_pins_its_stations(town):
    town.run("build", hard_file("export-27-columns.xlsx"), "--partial")
    stations = town.stations()
    new = [stations[key] for key in ("09887711000102", "09887722000184")]
    assert [(s["latitude"], s["longitude"], len(s["products"])) for s in new] == [
        (-15.6, -56.1, 2),
        (pytest.approx(-15.616667), -56.1, 2),
    ]


@pytest.mark.parametrize(
    ("cells", "latitudes", "crs"),
    [
        ({"Q": None, "R": None}, [-15.6], ("4674", "SIRGAS2000")),
        ({"W": None, "X": None, "Y": None}, [-15.6], ("4674", "")),
        ({"W": "-15,6001", "X": "-56,1"}, [-15.6], ("4674", "SIRGAS2000")),
        ({"W": -15.7}, [-15.6, -15.7], ("4674", "SIRGAS2000")),
        ({"Y": "SAD69"}, [-15.6], ("", "SAD69")),
    ],
)
def test_the_newer_exports_two_points_and_its_datum(tmp_path, cells, latitudes, crs):
    book = openpyxl.load_workbook(hard_file("export-27-columns.xlsx"))
    for column, value in cells.items():
        book.active[f"{column}2"] = book.active[f"{column}3"] = value
    book.save(tmp_path / "export.xlsx")
    points = next(read_registry(SourceFile(tmp_path / "export.xlsx"), None)).facts.points
    assert [point.latitude for point in points] == latitudes
    assert (points[0].srid, points[0].crs_name) == crs


@pytest.mark.parametrize(
    ("name", "accepted"),
    [("gnv-per-litre.csv", 57), ("four-decimals.csv", 12), ("workbook-at-a-csv-address.csv", 11)],
)
def test_anps_own_odd_price_files(town, name, accepted):
    (report,) = town.json("build", hard_file(name))["inputs"]
    assert (report["accepted"], report["quarantined"]) == (accepted, 0)


@pytest.mark.parametrize(
    ("name", "tried"),
    [
        *(("utf16.csv", tried) for tried in ("utf-8", "cp1252", "cp850")),
        *(("dos-code-page.csv", tried) for tried in ("utf-8", "cp1252", "utf-16")),
    ],
)
def test_undecodable_text_names_the_other_encodings(built, tmp_path, name, tried):
    for command in (["build"], ["enrich", "--out", tmp_path / "out.csv"]):
        message = built.error(*command, hard_file(name), "--encoding", tried)
        named = {each for each in ("cp1252", "cp850", "utf-16") if f"--encoding {each}" in message}
        assert named == {"cp1252", "cp850", "utf-16"} - {tried}
        assert "leave out" not in message


@pytest.mark.parametrize(
    ("command", "header", "line"),
    [
        ("build", SURVEY_HEADER, price(1)),
        ("build", "AmostraId;CnpjPosto;DataColeta;Latitude;Longitude", f"1;{cnpj(1)};2024-04-15;;"),
        ("record", "cnpj;kind;state;date;reference", "09887700000114;act;authorized;2024-07-15;D1"),
    ],
    ids=["prices", "samples", "acts"],
)
def test_a_column_of_remarks_is_passed_over_and_named(town, tmp_path, command, header, line):
    (path := tmp_path / "table.csv").write_text(f"{header};Remarks\n{line};ligar antes\n")
    outcome = town.run(command, path)
    assert "passed over the column 'Remarks'" in outcome.out + outcome.err


def test_pmqc_as_json_asks_for_the_csv(built):
    assert "the same month's CSV" in built.error("build", hard_file("pmqc-json.json"))


def test_a_dos_table_is_enriched_as_declared(built, tmp_path):
    options = ("--out", tmp_path / "out.csv", "--encoding", "cp850")
    report = built.json("enrich", hard_file("dos-code-page.csv"), *options)
    assert report["rows_by_status"] == {"matched": 6}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_web_page_is_no_workbook(built, tmp_path, encoding):
    (path := tmp_path / "page.xls").write_text(hard_file("web-page.xls").read_text(), encoding)
    message = built.error("enrich", path, "--out", tmp_path / "out.xlsx")
    assert "is a web page" in message
    assert "save it as .xlsx" in message


def test_enrich_adds_no_formula_and_reads_a_number_as_build_does(site, tmp_path):
    stations = [row(1, RAZAOSOCIAL="A,=2+2,B", ENDERECO="RUA DO SOL, 1200")]
    stations += [row(2, ENDERECO="RUA DO SOL, 1"), row(3, ENDERECO="RUA DO SOL, 2")]
    site.run("build", write_registry(tmp_path / "r.csv", stations))
    path, out = tmp_path / "in.csv", tmp_path / "out.csv"
    path.write_text("rua;n;cidade\nRua do Sol;1,200000E+03;5103403.0\nRua do Sol;1.2E+03;Cuiabá\n")
    columns = ("--address-column", "rua", "--number-column", "n", "--city-column", "cidade")
    site.run("enrich", path, "--out", out, *columns)
    found, rounded = csv.DictReader(out.read_text().splitlines(), delimiter=";")
    assert (found["matched_cnpj"], found["legal_name"]) == (cnpj(1), "A,'=2+2,B")
    assert rounded["matched_cnpj"] == ""


def passed(site, route):
    outcome = site.run("along", route, "--json")
    names = {
        s["legal_name"].removeprefix("POSTO FICTICIO ").removesuffix(" LTDA"): s["route_km"]
        for s in json.loads(outcome.out)
    }
    assert list(names) == list(THE_SIX)
    assert names == pytest.approx(THE_SIX, abs=0.05)
    return outcome.err


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("starts-at-0-0.gpx", "3 points without a fix"),
        ("no-fix.gpx", "1 points without a fix"),
        ("pieces-out-of-order.gpx", "joined end to end"),
        ("google-earth.kml", ""),
        ("router-reply.json", ""),
        ("bare-ampersand.gpx", ""),
    ],
)
def test_routes_pass_the_six(built, name, warning):
    said = passed(built, hard_file(name))
    assert warning in said if warning else not said


def test_a_kmz_with_icons(built, tmp_path):
    with zipfile.ZipFile(tmp_path / "trip.kmz", "w") as archive:
        archive.write(hard_file("google-earth.kml"), "doc.kml")
        archive.writestr("files/icon.png", b"\x89PNG")
    passed(built, tmp_path / "trip.kmz")


def encoded(line=LINE, precision=5):
    return polyline.encode(line, precision, geojson=True)


STEPS = [
    {"polyline": {"points": encoded(part)}, "distance": {"text": "7 km", "value": 6500}}
    for part in (LINE[:1], LINE[1:])
]
COORDS = "".join(f"<gx:coord>{x} {y} 170</gx:coord>" for x, y in LINE)
AREA = "<Polygon><LinearRing><coordinates>1,2 3,4 5,6</coordinates></LinearRing></Polygon>"
SPACED = "\n".join(f"{x}, {y}, 0" for x, y in LINE)


@pytest.mark.parametrize(
    "document",
    [
        {"routes": [{"geometry": encoded()}, {"geometry": encoded(LINE[::2])}]},
        {"routes": [{"geometry": encoded(), "distance": 13_100}]},
        {"routes": [{"geometry": encoded(precision=6), "legs": [{"steps": []}]}]},
        {"paths": [{"points": encoded(), "bbox": [-56.11, -15.61, -55.99, -15.6], "legs": []}]},
        {"paths": [{"points": {"type": "LineString", "coordinates": LINE}}]},
        {"routes": [{"overview_polyline": {"points": encoded()}}]},
        {"routes": [{"overview_polyline": {"points": "??"}, "legs": [{"steps": STEPS}]}]},
        {"routes": [{"polyline": {"encodedPolyline": encoded()}}]},
        {"trip": {"legs": [{"shape": encoded(precision=6)}]}},
        f"<kml>{AREA}<gx:Track>{COORDS}</gx:Track></kml>",
        f"<kml><LineString><coordinates>{SPACED}</coordinates></LineString></kml>",
    ],
    ids=lambda _: "",
)
def test_other_routers_and_other_kml(document):
    text = document if isinstance(document, str) else json.dumps(document)
    assert [line for line in parse_lines(text.encode(), "trip") if line] == [LINE]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ({"routes": [{"geometry": encoded()[:-1]}]}, "damaged"),
        ({"paths": [{"points": encoded(), "bbox": [-56.11, -15.61, -56.03, -15.6]}]}, "heights"),
        ({"routes": [{"legs": []}]}, "without its line"),
        ({"routes": [{"geometry": encoded(), "distance": 13_500}]}, "13.0 km for a route of 13.5"),
        (
            {"routes": [{"polyline": {"encodedPolyline": encoded()}, "distanceMeters": 13_500}]},
            "simplified",
        ),
    ],
)
def test_a_reply_without_a_sound_line_is_refused(reply, words):
    with pytest.raises(InputError, match=words):
        parse_lines(json.dumps(reply).encode(), "trip")
