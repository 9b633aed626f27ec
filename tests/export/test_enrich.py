import csv
import gzip
import io
import zipfile
from datetime import date

import openpyxl
import pytest
import xlsxwriter

from postos.domain.identity.cnpj import with_check_digits
from tests.reference import real_data
from tests.samples import cnpj, format_cnpj

ONE, TWO = cnpj(1), cnpj(2)


@pytest.fixture
def enrich(town, tmp_path):
    """From the bytes of a CSV file to the bytes of its enriched copy."""

    def run(content, *options):
        (tmp_path / "in.csv").write_bytes(content)
        town.run("enrich", tmp_path / "in.csv", "--out", tmp_path / "out.csv", *options)
        return (tmp_path / "out.csv").read_bytes()

    return run


def records(content, delimiter=","):
    return list(csv.DictReader(io.StringIO(content.decode(), newline=""), delimiter=delimiter))


def test_every_row_stays_and_each_miss_has_a_reason(enrich):
    keys = (format_cnpj(TWO), ONE.lstrip("0"), "", "1,23457E+13", "11222333000180", cnpj(77))
    keys += (with_check_digits("000000010002"), TWO)
    lines = "".join(f"{index};{key}\n" for index, key in enumerate(keys))
    found = records(enrich(f"id;CNPJ do posto\n{lines}".encode()), ";")
    assert [row["CNPJ do posto"] for row in found] == list(keys)
    assert [row["simp_ref"] for row in found] == ["1002", "1001", "", "", "", "", "", "1002"]
    assert [(row["match_status"], row["match_reason"][-26:]) for row in found[1:7]] == [
        ("matched", ""),
        ("missing_cnpj", "the CNPJ cell is empty"),
        ("invalid_cnpj", "umn as text and save again"),
        ("invalid_cnpj", "80' fails its check digits"),
        ("not_in_directory", " directory, which holds MT"),
        ("not_in_directory", "of this company are listed"),
    ]


@pytest.mark.parametrize(
    ("delimiter", "line_end", "codec", "bom", "price", "latitude"),
    [
        (";", "\r\n", "utf-8", "\ufeff", "5,799", "-15,5912"),
        (";", "\r\n", "cp1252", "", "1.234,50", "-15,5912"),
        (";", "\n", "utf-8", "", "5.79", "-15.5912"),
        (",", "\n", "utf-8", "", '"5,79"', '"-15,5912"'),
        (",", "\r", "utf-8", "", '"1,234"', "-15.5912"),
        ("\t", "\r\n", "utf-16-be", "\ufeff", "5,79", "-15,5912"),
        ("|", "\n", "utf-8", "", "5", "-15.5912"),
    ],
)
def test_the_dialect_and_the_users_cells_are_kept(
    enrich, delimiter, line_end, codec, bom, price, latitude
):
    title, letterhead = f"{bom}Preços por CNPJ", f"CNPJ:{delimiter}11.222.333/0001-81"
    header = delimiter.join(['"Nota"', "CNPJ", "Preço"])
    row = delimiter.join(["=A1 ", f' "{ONE}"', price])
    content = line_end.join([title, letterhead, "", header, row]).encode(codec)
    written = enrich(content, "--encoding", codec.removesuffix("-be"))
    lines = written.decode(codec).split(line_end)
    assert lines[:3] == [title, letterhead, ""]
    assert lines[3].startswith(f"{header}{delimiter}match_status{delimiter}")
    (last,) = lines[4:]
    assert last.startswith(f"{row}{delimiter}matched{delimiter}")
    assert f"{delimiter}Cuiabá{delimiter}" in last
    assert f"{delimiter}{latitude}{delimiter}" in last


def test_ragged_rows_and_notes_do_not_shift_the_new_columns(enrich):
    note = "Rua A, 12, fundos\nligar antes"
    content = f'cnpj,note\n{ONE}\n\n{TWO},"{note}",stray\n,\nTotal,2\n'
    found = records(enrich(content.encode()))
    assert [row["simp_ref"] for row in found] == ["1001", "1002", "", ""]
    assert [row["match_status"] for row in found[2:]] == ["", "invalid_cnpj"]
    assert (found[1]["note"], found[1][""]) == (note, "stray")


@pytest.mark.parametrize("ending", [",,", ",5,", ",5,10/03/24"])
def test_a_last_row_with_empty_cells_and_no_line_break_is_whole(enrich, ending):
    found = records(enrich(f"CNPJ,litros,dia\n{ONE},40,10/03/2024\n{TWO}{ending}".encode()))
    assert [row["simp_ref"] for row in found] == ["1001", "1002"]


def test_a_users_column_is_never_repeated(enrich):
    once = enrich(f"Documento,UF,Latitude\n{ONE},xx,1\n".encode())
    (row,) = records(once)
    assert (row["UF"], row["postos_uf"], row["postos_latitude"]) == ("xx", "MT", "-15.5912")
    assert records(enrich(once))[0]["postos_postos_uf"] == "MT"


@pytest.mark.parametrize("name", ["cnpj POSTO", "2"])
def test_the_option_chooses_between_columns(enrich, name):
    content = f"CNPJ cliente,CNPJ posto\n{ONE},{TWO}\n".encode()
    assert records(enrich(content, "--cnpj-column", name))[0]["simp_ref"] == "1002"


def test_a_packed_list_of_cnpjs_is_a_table(enrich):
    assert records(enrich(gzip.compress(f"CNPJ\n{ONE}\n".encode())))[0]["simp_ref"] == "1001"


@pytest.mark.parametrize(
    ("content", "out", "message"),
    [
        (f"CNPJ,Cliente\n{ONE},{TWO}\n", "out.csv", "--cnpj-column with the name or number"),
        ("nome,valor\na,1\n", "out.csv", "no columns of CNPJs"),
        (f"{ONE}\n{TWO}\n", "out.csv", "has no header"),
        ("", "out.csv", "has no header"),
        (
            f"CNPJ,nome\n{ONE},São\n",
            "out.csv",
            "line 2, is not UTF-8 text; pass --encoding cp1252",
        ),
        (f"CNPJ,a,b\n{ONE},1,2\n{TWO},1", "out.csv", "is cut"),
        (f'CNPJ,a,b\n{ONE},"x,2\n{TWO},y",2\n', "out.csv", "quote opened on line 2"),
        (f"CNPJ\n{ONE}\n", "in.csv", "would overwrite the input"),
        (f"CNPJ\n{ONE}\n", "out.xlsx", "give --out a .csv file"),
    ],
)
def test_a_doubtful_table_is_refused_and_nothing_is_written(town, tmp_path, content, out, message):
    path = tmp_path / "in.csv"
    path.write_bytes(content.encode("cp1252"))
    assert message in town.error("enrich", path, "--out", tmp_path / out)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], content.encode("cp1252"))


def write_prices(path, *sheet_names):
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet("Notas").write("A1", "Leia antes")
        money, day = (workbook.add_format({"num_format": code}) for code in ("0.00", "dd/mm/yy"))
        for name in sheet_names:
            sheet = workbook.add_worksheet(name)
            sheet.write("B2", "Preços de maio")
            sheet.write_row("B4", ["CNPJ", "Dia", "Preço"], workbook.add_format({"bold": True}))
            sheet.write("B5", int(TWO))
            sheet.write_datetime("C5", date(2024, 5, 2), day)
            sheet.write("D5", 5.79, money)
            sheet.write_formula("E5", "=D5*2", None, 11.58)
            sheet.write_blank("G5", None, money)
            sheet.write_row("B7", [ONE, True, "007"])
    return path


def test_a_workbook_keeps_its_types_formats_formulas_and_other_sheets(hostile, tmp_path):
    path, out = write_prices(tmp_path / "in.xlsx", "Maio"), tmp_path / "out.xlsx"
    assert hostile.json("enrich", path, "--out", out)["rows_by_status"] == {"matched": 2}
    before, after = (openpyxl.load_workbook(file)["Maio"] for file in (path, out))
    for cell in (cell for row in before["A1:E7"] for cell in row):
        kept = after[cell.coordinate]
        assert (kept.value, kept.number_format) == (cell.value, cell.number_format)
    column = {cell.value: cell.column for cell in after[4]}
    assert (column["match_status"], after["F4"].font.b) == (6, True)
    assert [after.cell(row, column["latitude"]).value for row in (5, 6, 7)] == [
        -15.62,
        None,
        -15.61,
    ]
    name = after.cell(7, column["legal_name"])
    assert (name.value, name.data_type) == ("=1+1", "s")
    streamed = openpyxl.load_workbook(out, data_only=True, read_only=True)["Maio"]
    assert list(streamed.values)[4][4:6] == (11.58, "matched")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(out) as new:
        changed = [part for part in old.namelist() if old.read(part) != new.read(part)]
    assert changed == ["xl/worksheets/sheet2.xml"]


def test_several_sheets_of_cnpjs_need_a_choice(town, tmp_path):
    path, out = write_prices(tmp_path / "in.xlsx", "Maio", "Junho"), tmp_path / "out.xlsx"
    assert "--sheet with one of 'Maio', 'Junho'" in town.error("enrich", path, "--out", out)
    town.run("enrich", path, "--out", out, "--sheet", "Junho")
    workbook = openpyxl.load_workbook(out)
    assert (workbook["Maio"]["F5"].value, workbook["Junho"]["F5"].value) == (None, "matched")


def test_the_price_survey_against_rio(site, tmp_path):
    survey, out = real_data("other/price-survey-2023-12.csv"), tmp_path / "survey.csv"
    site.run("build", real_data("other/registry-rj-2025-03.csv"))
    report = site.json("enrich", survey, "--out", out)
    assert (report["rows"], report["stations"]) == (23_659, 401)
    lines = zip(survey.read_bytes().splitlines(), out.read_bytes().splitlines(), strict=True)
    assert all(new.startswith(old + b";") for old, new in lines)
    in_rio = [row for row in records(out.read_bytes(), ";") if row["Estado - Sigla"] == "RJ"]
    statuses = list({row["CNPJ da Revenda"]: row["match_status"] for row in in_rio}.values())
    assert (len(statuses), statuses.count("matched")) == (417, 401)
