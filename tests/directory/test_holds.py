"""Well-formed files with wrong content: each is held, refused, or changes only what it states."""

import csv
import shutil
import zipfile

import pytest
from python_calamine import CalamineWorkbook

from postos.pipeline.build import build_within
from postos.pipeline.intake import BuildInput, Intake
from postos.pipeline.publishing import changing
from tests.reference import real_data
from tests.samples import cnpj, row, rows, write_api_page, write_registry
from tests.site import Site

GAS = "GÁS NATURAL VEICULAR"
LATER = ("--edition", "2025-04-01")
# Niterói, São Gonçalo and Duque de Caxias are enough to pass every threshold, and build quickly.
TOWNS = ("NITEROI", "SAO GONCALO", "DUQUE DE CAXIAS")


@pytest.fixture(scope="module")
def export_rows():
    workbook = CalamineWorkbook.from_path(real_data("rj/anp-export-2025-03.xlsx"))
    header, *lines = (line for line in workbook.get_sheet_by_index(0).to_python() if any(line[1:]))
    records = (dict(zip(header, line, strict=True)) for line in lines)
    return [record for record in records if record["MUNICÍPIO"] in TOWNS]


def write_export(path, records):
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, records[0], delimiter=";")
        writer.writeheader()
        writer.writerows(records)
    return path


@pytest.fixture(scope="module")
def built(export_rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rio")
    site = Site(folder / "workspace")
    site.run("build", write_export(folder / "sound.csv", export_rows), "--edition", "2025-03-01")
    return site, site.stations()


@pytest.fixture
def rio(built, tmp_path):
    return Site(shutil.copytree(built[0].root, tmp_path / "rio"))


def without_brand(records):
    return [r for r in records if r["Vinculação a Distribuidor"] != "RAIZEN"]


def overwritten(**cells):
    return lambda records: [record | cells for record in records]


def some_brands(filler):
    return lambda records: [
        r | {"Vinculação a Distribuidor": filler} if r["MUNICÍPIO"] == "NITEROI" else r
        for r in records
    ]


def sorted_alone(column, reverse=False):
    def damage(records):
        cells = sorted((record[column] for record in records), reverse=reverse)
        return [record | {column: cell} for record, cell in zip(records, cells, strict=True)]

    return damage


def without_gas(records):
    return [record for record in records if record["Produto"] != GAS]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (overwritten(LATITUDE="", LONGITUDE=""), "lose their point"),
        (overwritten(LATITUDE="#NOME?", LONGITUDE="#NOME?"), "lose their point"),
        (overwritten(LATITUDE="-22,9", LONGITUDE="-43,1"), "move over 200 m"),
        (overwritten(Produto=""), "lose their products"),
        (
            overwritten(Produto="GASOLINA C COMUM", **{"Qtde de Bico": 1, "Tancagem (m³)": 9}),
            "lose some of their products",
        ),
        (overwritten(Endereço=""), "lose their address"),
        (overwritten(Endereço="RUA UM"), "change their address"),
        (some_brands("#REF!"), "lose their brand"),
        (some_brands("NULL"), "lose their brand"),
        (overwritten(**{"Vinculação a Distribuidor": "RAIZEN"}), "change their brand, so"),
        (overwritten(**{"Qtde de Bico": ""}), "change their products"),
        (sorted_alone("Razão Social"), "change their legal_name, so"),
        (sorted_alone("MUNICÍPIO"), "change their municipality, so"),
        (sorted_alone("CEP"), "change their postal_code, so"),
        (sorted_alone("CNPJ", reverse=True), "the CNPJ column"),
        (without_gas, "filtered by product"),
        (without_brand, "with the brand RAIZEN"),
        (lambda records: [r for r in records if r["MUNICÍPIO"] == "NITEROI"], "--partial"),
    ],
)
def test_a_damaged_export_is_held(rio, built, export_rows, tmp_path, damage, cause):
    path = write_export(tmp_path / "damaged.csv", damage(export_rows))
    assert cause in rio.run("build", path, *LATER, code=3).err
    assert rio.stations() == built[1]


def test_a_second_file_of_one_edition_marks_nobody_absent(rio, built, export_rows, tmp_path):
    path = write_export(tmp_path / "filtered.csv", without_brand(export_rows))
    rio.run("build", path, "--edition", "2025-03-01")
    assert rio.stations() == built[1]


def test_giving_a_held_file_as_partial_ends_its_hold(rio, built, export_rows, tmp_path):
    path = write_export(tmp_path / "town.csv", [r for r in export_rows if "NITEROI" in r.values()])
    rio.run("build", path, *LATER, code=3)
    rio.run("build", path, *LATER, "--partial")
    assert [given["state"] for given in rio.json("inputs")] == ["applied", "replaced", "applied"]
    rio.run("publish", "--accept-held")
    assert len(rio.stations("--current")) == len(built[1])


def but_last_seen(stations):
    return {key: station | {"last_seen": None} for key, station in stations.items()}


def test_a_partial_file_of_one_fuel_removes_no_other(rio, built, export_rows, tmp_path):
    gas = [record for record in export_rows if record["Produto"] == GAS]
    rio.run("build", write_export(tmp_path / "gnv.csv", gas), *LATER, "--partial")
    assert but_last_seen(rio.stations()) == but_last_seen(built[1])


def test_a_layout_says_nothing_of_the_columns_that_it_lacks(rio, built, tmp_path):
    lines = (f"{key};NOVO NOME;{s['municipality_ibge']};RJ;\n" for key, s in built[1].items())
    (tmp_path / "five.csv").write_text("CNPJ;RAZAO_SOCIAL;COD_IBGE;UF;SITUACAO\n" + "".join(lines))
    rio.run("build", tmp_path / "five.csv", *LATER, "--accept-held")
    renamed = {key: station | {"legal_name": "NOVO NOME"} for key, station in built[1].items()}
    assert but_last_seen(rio.stations()) == but_last_seen(renamed)


@pytest.mark.parametrize(
    ("total", "gone", "edition", "code"),
    [
        (100, 9, "2025-01-02", 0),
        (400, 12, "2025-01-02", 0),
        (400, 13, "2025-01-02", 3),
        (400, 13, "2025-02-01", 0),
    ],
)
def test_how_many_may_go_absent_grows_with_the_gap(site, tmp_path, total, gone, edition, code):
    site.run("build", write_registry(tmp_path / "a.csv", rows(total)), "--edition", "2025-01-01")
    later = write_registry(tmp_path / "b.csv", rows(total - gone))
    site.run("build", later, "--edition", edition, code=code)


@pytest.mark.parametrize(
    ("total", "harmed", "district", "edition", "code"),
    [
        (50, 9, "", "2025-01-02", 0),
        (200, 10, "", "2025-01-02", 0),
        (200, 11, "", "2025-01-02", 3),
        (200, 11, "PORTO", "2025-01-02", 3),
        (100, 30, "PORTO", "2026-12-01", 0),
        (100, 30, "", "2026-12-01", 3),
        (100, 99, "PORTO", "2026-12-01", 3),
    ],
)
def test_how_many_may_lose_or_change_a_field(
    site, tmp_path, total, harmed, district, edition, code
):
    site.run("build", write_registry(tmp_path / "a.csv", rows(total)), "--edition", "2025-01-01")
    later = [*rows(harmed, BAIRRO=district), *rows(total - harmed, start=harmed + 1)]
    site.run("build", write_registry(tmp_path / "b.csv", later), "--edition", edition, code=code)


@pytest.mark.parametrize("edition", ["2025-02-20", "2025-03-01"], ids=["older", "of the same day"])
def test_a_damaged_file_that_would_not_stand_is_held_too(rio, export_rows, tmp_path, edition):
    path = write_export(tmp_path / "damaged.csv", sorted_alone("Razão Social")(export_rows))
    assert "their legal_name" in rio.run("build", path, "--edition", edition, code=3).err
    rio.run("retract", "sound.csv", "--reason", "the hold says that this may be the wrong one")
    assert [given["state"] for given in rio.json("inputs")] == ["retracted", "applied"]


def test_cnpjs_sorted_alone_are_held_without_an_earlier_edition(site, tmp_path):
    with real_data("other/registry-rj-2025-03.csv").open(encoding="utf-8-sig") as stream:
        stations = sorted(csv.DictReader(stream, delimiter=";"), key=lambda r: r["CODIGOISIMP"])
    path = write_registry(tmp_path / "r.csv", sorted_alone("CNPJ")(stations))
    assert "column of CNPJs" in site.run("build", path, code=3).err


def test_another_spelling_is_no_change(site, tmp_path):
    site.run("build", write_registry(tmp_path / "a.csv", rows(20, BAIRRO="JARDIM ITÁLIA")))
    spelled = {"BAIRRO": "Jd. Italia", "BANDEIRA": "Petrobras Distribuidora", "CEP": "78005-000"}
    later = [
        row(n, RAZAOSOCIAL=f"Posto Exemplo {n} - ME", ENDERECO=f"R. das Acacias, 0{n}0", **spelled)
        for n in range(1, 21)
    ]
    assert site.json("build", write_registry(tmp_path / "b.csv", later), *LATER)["changed"]


def test_time_counts_from_the_last_file_that_had_the_column(site, tmp_path):
    stations = [row(n, point=(-15.6, -56 - n / 99)) for n in range(1, 41)]
    site.run("build", write_api_page(tmp_path / "a.json", stations), "--edition", "2024-04-01")
    site.run("build", write_registry(tmp_path / "b.csv", stations), "--edition", "2026-10-01")
    moved = [station | {"point": (-15.7, station["point"][1])} for station in stations[:12]]
    path = write_api_page(tmp_path / "c.json", moved + stations[12:])
    assert site.json("build", path, "--edition", "2026-10-02")["changes"]["moved"] == 12


def test_a_product_that_vanishes_is_held_however_late(rio, export_rows, tmp_path):
    sellers = sorted({record["CNPJ"] for record in export_rows if record["Produto"] == GAS})[40:]
    fewer = [r for r in export_rows if r["Produto"] != GAS or r["CNPJ"] not in sellers]
    rio.run("build", write_export(tmp_path / "a.csv", fewer), *LATER, "--accept-held")
    path = write_export(tmp_path / "b.csv", without_gas(export_rows))
    assert "filtered by product" in rio.run("build", path, "--edition", "2026-12-01", code=3).err


def test_an_edition_before_the_files_own_dates_is_refused(site, tmp_path):
    path, batch = write_registry(tmp_path / "r.csv", rows(2)), tmp_path / "batch"
    for command in (("build",), ("prepare", "--out", batch)):
        assert "run to 2024-03-15" in site.error(*command, path, "--edition", "2024-03-14")
    site.run("prepare", path, "--out", batch, "--edition", "2024-03-15")
    manifest = batch / "manifest.json"
    manifest.write_text(manifest.read_text().replace("2024-03-15", "2004-03-15"))
    assert "run to 2024-03-15" in site.error("load", batch)
    assert site.json("inputs") == []


def test_a_renamed_product_is_no_cause(rio, export_rows, tmp_path):
    gas = overwritten(Produto="GNV")(r for r in export_rows if r["Produto"] == GAS)
    path = write_export(tmp_path / "later.csv", without_gas(export_rows) + gas)
    assert rio.json("build", path, *LATER)["changed"]


def test_of_one_day_the_sound_file_goes_through(site, tmp_path):
    pinned = [row(n, point=(-15.6, -56 - n / 99)) for n in range(1, 21)]
    site.run("build", write_api_page(tmp_path / "a.json", pinned), "--edition", "2025-01-01")
    files = write_registry(tmp_path / "b.csv", rows(21)), write_api_page(tmp_path / "b", rows(20))
    result = site.json("build", *files, *LATER, code=3)
    assert [report["outcome"] for report in result["inputs"]] == ["applied", "held"]
    assert (result["stations"], result["pinned"]) == (21, 20)


@pytest.mark.parametrize(
    ("dates", "is_refused"),
    [
        (["25/03/2024", "2024-10-02"], True),
        (["25/03/2024", "2/10/2024", "11/10/2024"], True),
        (["25/03/2024", "25/11/2024", "2/10/2024", "11/10/2024"], True),
        (["25/03/2024", "25/11/2024", "02/10/2024", "11/10/2024"], False),
        (["25/03/2024", "02/10/24"], True),
        (["25/03/2024", "02/10/2024 00:00"], True),
        (["25/03/2024", "02-out-2024"], False),
        (["25/3/2024", "2/10/2024"], False),
        (["25/11/2024", "2/10/2024"], False),
        (["25/03/2024", "02/10/2024", "2024-10-03"], False),
        (["25/03/2024", "2024-03-26", "2024-10-03"], False),
    ],
)
def test_dates_that_an_english_spreadsheet_half_converted(site, tmp_path, dates, is_refused):
    stations = [row(n, DATAVINCULACAO=day) for n, day in enumerate(dates, start=1)]
    outcome = site.run("build", write_registry(tmp_path / "r.csv", stations), code=int(is_refused))
    assert ("swapped day and month" in outcome.err) == is_refused


def test_swapped_dates_that_no_spelling_betrays_are_held(site, tmp_path):
    site.run("build", write_registry(tmp_path / "a.csv", rows(10, DATAVINCULACAO="10/02/2025")))
    swapped = write_registry(tmp_path / "b.csv", rows(10, DATAVINCULACAO="02/10/2025"))
    assert "swap day and month" in site.run("build", swapped, code=3).err


def test_a_download_is_not_refused_for_a_date_after_its_fetch(site, tmp_path):
    fetched = BuildInput(write_registry(tmp_path / "r.csv", rows(2)), "2024-03-14")
    with site.workspace() as workspace, changing(workspace) as job:
        assert build_within(job, Intake([fetched], from_sync=True), accept_held=False).stations == 2


def test_a_held_file_is_not_replaced_by_its_neighbour_in_an_archive(site, tmp_path):
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        archive.write(write_registry(tmp_path / "a.csv", [row(1), row(2, CNPJ="1")]), "a.csv")
        rio = rows(2, start=3, UF="RJ", MUNICIPIO="NITEROI")
        archive.write(write_registry(tmp_path / "b.csv", rio), "b.csv")
    result = site.json("build", tmp_path / "both.zip", code=3)
    assert [report["outcome"] for report in result["inputs"]] == ["held", "applied"]


def test_a_header_alone_is_no_snapshot(site, tmp_path):
    assert "no rows" in site.error("build", write_registry(tmp_path / "r.csv", []))
    site.run("build", write_registry(tmp_path / "r.csv", rows(1)))
    (tmp_path / "acts.csv").write_text("cnpj,kind,state,date,reference\n")
    assert "no rows" in site.error("record", tmp_path / "acts.csv")
    assert "holds no station" in site.run("build", write_api_page(tmp_path / "a.json", [])).err
    assert list(site.stations()) == [cnpj(1)]
