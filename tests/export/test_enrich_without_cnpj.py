import csv
from datetime import date

import openpyxl
import pytest

from bench.enrich import real_listings, statement_outcomes
from postos.sources import user_table
from tests.reference import real_data
from tests.samples import cnpj, row, write_ods, write_registry, write_week
from tests.site import Site

STATIONS = [
    ("AUTO POSTO JACUTINGA LTDA", "AVENIDA COMANDANTE LIMA, 350"),
    ("POSTO CENTRAL LTDA", "RUA DO SOL, S/N"),
    ("REDE SABIA LTDA", "RODOVIA BR 163 KM 10, S/N"),
    ("REDE SABIA LTDA", "RODOVIA BR 163 KM 40, S/N"),
    ("POSTO TUIUIU LTDA", "RUA DAS ACACIAS, 20"),
    ("POSTO TUIUIU DO PORTO LTDA", "RUA DAS ACACIAS, 20"),
    ("POSTO CARCARA LTDA", "RUA DOS IPES 15, S/N"),
    ("POSTO DE GASOLINA SANTA MARIANA LTDA", "RUA UM, 1"),
    ("ARARA AZUL COMERCIO DE COMBUSTIVEIS LTDA", "RUA DOIS, 2"),
    ("POSTO DE ABASTECIMENTO CURIO LTDA", "RUA TRES, 3"),
    ("POSTO IRMAOS TUCANO LTDA", "RUA QUATRO, 4"),
]
COLUMNS = ("--name-column", "nome", "--address-column", "rua", "--city-column", "cidade")
ROWS = [
    ("Auto Posto Jacutinga Ltda.", "Av. Cmte Lima, 350", "Cuiabá", "matched", 1),
    ("Posto do Zé", "Av. Comandante Lima 350", "CUIABA/MT", "matched", 1),
    ("", "Av. Comandante Lyma, 350", "5103403", "matched", 1),
    ("Jacutinga", "", "Cuiabá - MT", "matched", 1),
    ("Posto Central Ltda", "", "510340", "matched", 2),
    ("Rede Sabiá Ltda", "BR-163, km 40", "Cuiabá", "matched", 4),
    ("Posto Tuiuiú Ltda", "R. das Acácias, 20", "Cuiabá", "matched", 5),
    ("", "Rua dos Ipês, 15", "Cuiabá", "matched", 7),
    ("Rede Sabiá Ltda", "BR-163", "Cuiabá", "ambiguous", f"{cnpj(3)}, {cnpj(4)}"),
    ("", "R. das Acácias, 20", "Cuiabá", "ambiguous", "2 stations fit (same address)"),
    ("Rede Sabiá Ltda", "BR-163, km 90", "Cuiabá", "no_match", "does not confirm"),
    ("Posto Seriema Ltda", "Av. Cmte Lima, 350", "Cuiabá", "no_match", f"name ({cnpj(1)})"),
    ("Jacutinga Norte Ltda", "Av. Cmte Lima, 350", "Cuiabá", "no_match", "another name"),
    ("Posto Central Ltda", "Rua da Lua, 5", "Cuiabá", "no_match", "does not confirm"),
    ("Posto Central", "", "Cuiabá", "no_match", "not enough"),
    ("Posto Seriema", "Rua da Lua, 5", "Cuiabá", "no_match", "no station in Cuiabá"),
    ("POSTO DE GASOLINA SANT", "", "Cuiabá", "matched", 8),
    ("PTO GAS STA MARIANA", "", "Cuiabá", "matched", 8),
    ("A P JACUTINGA", "", "Cuiabá", "matched", 1),
    ("A P JACUTINGA LTDA", "Av. Cmte Lima, 350", "Cuiabá", "matched", 1),
    ("ARARA AZUL COM DE COMB", "", "Cuiabá", "matched", 9),
    ("PAG*PostoAraraAzul", "", "Cuiabá", "matched", 9),
    ("MP *AUTOPOSTOJACUTIN", "", "Cuiabá", "matched", 1),
    ("POSTO CARCARA*LOJA", "", "Cuiabá", "matched", 7),
    ("PTO CARCARA     CUIABA BR", "", "Cuiabá", "matched", 7),
    ("Posto Karcará", "", "Cuiabá", "matched", 7),
    ("PAG*REDESABIA", "", "Cuiabá", "ambiguous", f"{cnpj(3)}, {cnpj(4)}"),
    ("PAG*REDESABIA", "BR-163, km 40", "Cuiabá", "matched", 4),
    ("A P JACUTINGA", "Rua da Lua, 5", "Cuiabá", "no_match", f"JACUTINGA LTDA ({cnpj(1)})"),
    ("POSTO DE ABASTECIMENTO", "", "Cuiabá", "no_match", f"CURIO LTDA ({cnpj(10)})"),
    ("AUTO POSTO JACU", "", "Cuiabá", "no_match", "too little of the name"),
    ("Posto Tucano", "", "Cuiabá", "no_match", f"nearest: POSTO IRMAOS TUCANO LTDA ({cnpj(11)})"),
    ("Posto Jacutingo Sul", "", "Cuiabá", "no_match", "nearest: AUTO POSTO JACUTINGA"),
    ("", "Rua dos Ipês, 900", "Cuiabá", "no_match", f"({cnpj(7)})"),
    ("Posto Curió", "", "Cuiabá", "no_match", "not enough"),
    ("Jacutinga", "", "Sinop", "no_match", "has no station there"),
    ("Jacutinga", "", "Cuiabá/SP", "no_match", "no municipality"),
    ("Jacutinga", "", "", "no_match", "city cell is empty"),
    ("", "", "Cuiabá", "no_match", "no name and no address"),
    ("Jacutinga", "x" * 301, "Cuiabá", "no_match", "over 300 characters"),
]


@pytest.fixture(scope="module")
def cuiaba(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuiaba")
    rows = [row(n, RAZAOSOCIAL=name, ENDERECO=line) for n, (name, line) in enumerate(STATIONS, 1)]
    rows.append(row(20, RAZAOSOCIAL="CURIO COMBUSTIVEIS LTDA", MUNICIPIO="CACERES"))
    site = Site(folder / "workspace")
    site.run("build", write_registry(folder / "registry.csv", rows))
    return site


def enriched(site, folder, table, *options):
    with (folder / "in.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, delimiter=";").writerows(table)
    site.run("enrich", folder / "in.csv", "--out", folder / "out.csv", *options)
    with (folder / "out.csv").open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, delimiter=";"))


def test_each_row_is_matched_or_says_why_not(cuiaba, tmp_path):
    table = [("Nome", "Rua", "Cidade"), *(case[:3] for case in ROWS)]
    for case, found in zip(ROWS, enriched(cuiaba, tmp_path, table, *COLUMNS), strict=True):
        status, detail = case[3:]
        assert found["match_status"] == status, (case, found["match_reason"])
        if status == "matched":
            assert (found["matched_cnpj"], found["simp_ref"]) == (
                cnpj(detail),
                str(1000 + detail),
            ), case
        else:
            assert (found["matched_cnpj"], found["legal_name"]) == ("", "")
            assert detail in found["match_reason"], case


def test_a_sign_that_two_stations_of_a_town_bear_is_not_enough(site, tmp_path):
    names = ("ALFA LTDA", "BETA LTDA", "JAGUAR COMBUSTIVEIS LTDA")
    rows = [row(n, RAZAOSOCIAL=name) for n, name in enumerate(names, 1)]
    signs = [(1, "POSTO PUMA"), (2, "POSTO JAGUAR")]
    write_week(tmp_path / "week.xlsx", [(*s, "ETANOL", 4.0, date(2024, 4, 15)) for s in signs])
    site.run("build", write_registry(tmp_path / "registry.csv", rows), tmp_path / "week.xlsx")
    table = [("nome", "rua", "cidade"), *((f"PAG*{sign}", "", "Cuiabá") for _, sign in signs)]
    assert [r["matched_cnpj"] for r in enriched(site, tmp_path, table, *COLUMNS)] == [cnpj(1), ""]


def test_a_row_with_a_cnpj_goes_by_it(cuiaba, tmp_path):
    table = [("nome", "rua", "cidade", "doc")]
    table += [("Jacutinga", "", "Cuiabá", key) for key in (cnpj(2), "")]
    found = enriched(cuiaba, tmp_path, table, *COLUMNS, "--cnpj-column", "doc")
    assert [line["matched_cnpj"] for line in found] == [cnpj(2), cnpj(1)]


def test_a_workbook_with_a_title_a_number_column_and_states_by_name(cuiaba, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Leia antes"])
    sheet = book.create_sheet("Postos")
    sheet.append(["Postos da frota"])
    sheet.append(["Rua", "Nº", "Cidade", "Estado"])
    for state in ("Mato Grosso", "Pará", "Prata"):
        sheet.append(["Av. Cmte. Lima", 350, "Cuiabá", state])
    book.save(tmp_path / "in.xlsx")
    options = "--address-column rua --number-column 2 --city-column cidade --uf-column estado"
    cuiaba.run("enrich", tmp_path / "in.xlsx", "--out", tmp_path / "out.xlsx", *options.split())
    assert [line[4:7] for line in openpyxl.load_workbook(tmp_path / "out.xlsx")["Postos"].values][
        1:
    ] == [
        ("match_status", "match_reason", "matched_cnpj"),
        ("matched", "same address", cnpj(1)),
        ("no_match", "no municipality in PA is 'Cuiabá'", None),
        ("no_match", "'Prata' is not a UF", None),
    ]


def test_an_ods_table_comes_back_as_an_xlsx_of_its_values(cuiaba, tmp_path):
    table = [("nome", "rua", "cidade", "litros"), ("=1+1", "Rua dos Ipês, 15", "Cuiabá", 40)]
    path = write_ods(tmp_path / "in.ods", table)
    assert "a .xlsx file" in cuiaba.error("enrich", path, "--out", tmp_path / "out.ods", *COLUMNS)
    cuiaba.run("enrich", path, "--out", tmp_path / "out.xlsx", *COLUMNS)
    header, gap, line = openpyxl.load_workbook(tmp_path / "out.xlsx", data_only=True).active.values
    assert (header[:5], any(gap)) == ((*table[0], "match_status"), False)
    assert line[:7] == (*table[1], "matched", "same address", cnpj(7))


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ((), 1, "or --city-column to match without one"),
        (COLUMNS, 1, "no columns named 'cidade'; pass --city-column"),
        (COLUMNS[:4], 2, "give --city-column"),
        (COLUMNS[4:], 2, "--name-column or --address-column"),
    ],
)
def test_missing_columns_are_named(cuiaba, tmp_path, options, code, message):
    path = tmp_path / "in.csv"
    path.write_text("nome,rua,lugar\nJacutinga,,Cuiaba\n")
    assert message in cuiaba.error("enrich", path, "--out", tmp_path / "o.csv", *options, code=code)


@pytest.mark.parametrize("line_end", ["\n", "\r", "\r\n"])
def test_a_flood_of_empty_lines_is_refused(cuiaba, tmp_path, line_end):
    path = tmp_path / "in.csv"
    path.write_text(f"CNPJ\n{cnpj(1)}" + line_end * user_table.MAX_LINES, newline="")
    assert "over 2,000,000 lines" in cuiaba.error("enrich", path, "--out", tmp_path / "out.csv")


def test_the_price_survey_finds_rio_without_its_cnpjs(site, tmp_path):
    site.run("build", real_data("other/registry-rj-2025-03.csv"))
    with real_data("other/price-survey-2023-12.csv").open(encoding="utf-8-sig") as stream:
        in_rio = [r for r in csv.DictReader(stream, delimiter=";") if r["Estado - Sigla"] == "RJ"]
    survey = {"".join(filter(str.isdigit, r["CNPJ da Revenda"])): r for r in in_rio}
    names = ("Revenda", "Nome da Rua", "Municipio", "Numero Rua")
    table = [
        ("nome", "rua", "cidade", "n"),
        *([r[name] for name in names] for r in survey.values()),
    ]
    found = enriched(site, tmp_path, table, *COLUMNS, "--number-column", "n")
    pairs = zip(survey, (line["matched_cnpj"] for line in found), strict=True)
    is_right = [true == ours for true, ours in pairs if ours]
    assert sum(is_right) >= 0.9 * len(survey.keys() & site.stations().keys())
    assert sum(is_right) >= 0.99 * len(is_right)


@pytest.mark.parametrize("registry", ["sp/registry-2018-08.csv", "es-towns/registry.csv"])
def test_real_names_are_found_as_statements_print_them(registry):
    listings = [s for s in real_listings(registry) if s.municipality != "SAO PAULO"]
    for style, count in statement_outcomes(listings, sample=200).items():
        # No name tells one company's branches in a town apart.
        assert count["right"] >= 0.8 * (count["names"] - count["among branches"]), style
        assert count["other branch"] + count["other company"] <= 0.01 * count["right"], style
        assert count["absent other company"] <= 0.02 * count["names"], style
