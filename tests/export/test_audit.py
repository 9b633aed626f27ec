import csv
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pytest

import postos
from postos.domain.errors import InputError
from postos.domain.purchases import day_bought, fuel_bought, price_paid
from tests.samples import cnpj, price, row, write_api_page, write_assays, write_survey
from tests.site import Site

HEADER = ("CNPJ", "Data", "Produto", "Valor")
OPTIONS = ("--date-column", "data", "--product-column", "produto", "--price-column", "valor")
FIGURES = ("surveyed_price", "surveyed_on", "reference_price", "reference_basis")
FIGURES += ("reference_stations", "price_ratio")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """1 to 4 are neighbours, 5 is across town, 6 is in Sinop, and only the survey knows 7."""
    folder = tmp_path_factory.mktemp("fleet")
    stations = [row(n, point=(-15.6 - n / 200, -56.1)) for n in (1, 2, 3, 4)]
    stations += [row(5, point=(-15.5, -56.0)), row(6, MUNICIPIO="SINOP", point=(-11.86, -55.5))]
    amounts = {1: "5,00", 2: "5,20", 3: "5,60", 5: "6,00", 7: "6,40"}
    lines = [price(n, amount) for n, amount in amounts.items()]
    lines += [price(6, "7,00").replace("CUIABA", "SINOP"), price(1, "5,10", "23/04/2024")]
    lines += [price(1, "3,50", product="ETANOL")]
    assays = [(1, "1", "2024-03-05", "pH", "3", "NAO"), (2, "2", "2024-03-05", "pH", "7", "SIM")]
    site = Site(folder / "workspace")
    site.run(
        "build",
        write_api_page(folder / "api.json", stations),
        write_survey(folder / "prices.csv", lines),
        write_assays(folder / "pmqc.csv", assays),
    )
    return site


def audited(site, folder, lines, *options, header=HEADER):
    with (folder / "in.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([header, *lines])
    site.run("enrich", folder / "in.csv", "--out", folder / "out.csv", *OPTIONS, *options)
    with (folder / "out.csv").open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def test_the_reference_is_the_nearest_that_has_enough_stations(fleet, tmp_path):
    cases = [
        (1, "14/04/2024", "5.00 2024-04-15 5.20 nearby 3 1.100"),
        (1, "19/04/2024", "5.00 2024-04-15 5.20 nearby 3 1.100"),
        (1, "20/04/2024", "5.10 2024-04-23 5.20 nearby 3 1.100"),
        (1, "21/04/2024", "5.10 2024-04-23 5.10 uf 1 1.122"),
        (2, "22/04/2024", "5.20 2024-04-15 5.10 uf 1 1.122"),
        (2, "23/04/2024", "- - 5.10 uf 1 1.122"),
        (2, "13/04/2024", "5.20 2024-04-15 - - - -"),
        (4, "15/04/2024", "- - 5.20 nearby 3 1.100"),
        (5, "15/04/2024", "6.00 2024-04-15 5.60 city 5 1.021"),
        (6, "15/04/2024", "7.00 2024-04-15 5.80 uf 6 0.986"),
        (7, "15/04/2024", "6.40 2024-04-15 5.60 city 5 1.021"),
        (8, "15/04/2024", "- - - - - -"),
    ]
    found = audited(fleet, tmp_path, [(cnpj(n), day, "DIESEL S-10", "5.72") for n, day, _ in cases])
    figures = [" ".join(line[name] or "-" for name in FIGURES) for line in found]
    assert figures == [case[2] for case in cases]
    assert all(bool(line["audit_note"]) != bool(line["price_ratio"]) for line in found)
    samples = [(line["failed_samples"], line["failed_samples_on"]) for line in found]
    assert (samples[0], samples[4], samples[7]) == (("1", "2024-03-05"), ("0", ""), ("", ""))


def test_a_value_that_cannot_be_read_is_said_so_in_its_row(fleet, tmp_path):
    cases = [
        ("31/02/2024", "ALCOOL", "3.5", "'31/02/2024' is not a date"),
        ("15/04/2024", "DIESEL", "5.5", "may be DIESEL S10 or"),
        ("15/04/2024", "ARLA 32", "3.5", "not a fuel of the survey"),
        ("15/04/2024", "ALCOOL", "n/d", "'n/d' is not a price"),
        ("15/04/2024", "ALCOOL", "140.00", "40.00 times the reference"),
        ("01/01/0001", "ALCOOL", "3.5", "no price of ETANOL in MT"),
        ("31/12/9999", "ALCOOL", "3.5", "no price of ETANOL in MT"),
        ("", "", "", "the date is empty; the fuel is empty; the price is empty"),
    ]
    found = audited(fleet, tmp_path, [(cnpj(1), *case[:3]) for case in cases])
    for case, line in zip(cases, found, strict=True):
        assert (line["price_ratio"], case[3] in line["audit_note"]) == ("", True), line
    assert audited(fleet, tmp_path, [(cnpj(1), "", "", "")])[0]["failed_samples"] == "1"


def test_a_column_that_is_month_first_is_not_read_day_first(fleet, tmp_path):
    lines = [(cnpj(1), day, "ETANOL", "3.5") for day in ("04/15/2024", "04/12/2024")]
    first, second = (line["audit_note"] for line in audited(fleet, tmp_path, lines))
    assert "is not a date" in first
    assert "may be month first" in second


def test_a_row_without_a_station_has_its_towns_reference_and_no_own_price(fleet, tmp_path):
    header, line = ("Posto", "Cidade", *HEADER[1:]), ("Seriema", "Cuiabá", "15/04/24", "S10", "5.6")
    by_name = ("--name-column", "posto", "--city-column", "cidade")
    (found,) = audited(fleet, tmp_path, [line], *by_name, header=header)
    assert [found[name] for name in FIGURES] == ["", "", "5.60", "city", "5", "1.000"]


def test_python_audits_a_workbook_of_typed_cells(fleet, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(HEADER)
    for number in (1, 5):
        book.active.append(
            [int(cnpj(number)), datetime.fromisoformat("2024-04-16 08:30"), "S10", 5.6]
        )
    book.save(tmp_path / "in.xlsx")
    files = tmp_path / "in.xlsx", tmp_path / "out.xlsx"
    with postos.open(fleet.root) as directory:
        columns = {"date_column": "Data", "product_column": 3, "price_column": 4}
        report = directory.enrich(*files, **columns, cnpj_column="", city_column="")
        with pytest.raises(postos.PostosError, match="--price-column together"):
            directory.enrich(*files, date_column="Data")
    names, *lines = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert [[line[names.index(name)] for name in (*FIGURES, "simp_ref")] for line in lines] == [
        [5, "2024-04-15", 5.2, "nearby", 3, 1.077, "1001"],
        [6, "2024-04-15", 5.6, "city", 5, 1, "1005"],
    ]
    assert (report.audit.price_ratio, report.audit.failed_samples_on) == (2, 1)


def test_price_files_alone_are_enough(site, tmp_path):
    site.run("build", write_survey(tmp_path / "prices.csv", [price(1, "5,00")]))
    (found,) = audited(site, tmp_path, [(cnpj(1), "15/04/2024", "S10", "5.5")])
    assert [found[name] for name in FIGURES] == ["5.00", "2024-04-15", "5.00", "uf", "1", "1.100"]


@pytest.mark.parametrize(
    ("read", "value", "texts"),
    [
        (fuel_bought, "GASOLINA COMUM", "GAS. COMUM|gasolina|Gasolina C|GASOL COM|GASOLINA TIPO C"),
        (
            fuel_bought,
            "GASOLINA ADITIVADA",
            "GAS.ADIT.|Gasolina V-Power|GASOLINA C COMUM ADITIVADA",
        ),
        (fuel_bought, "ETANOL", "ALCOOL|Álcool comum|ETANOL HIDR.|etanol hidratado combustível"),
        (fuel_bought, "DIESEL S10", "DIESEL S-10|s10|ÓLEO DIESEL B S10|DIESEL BS10|DIESELS10"),
        (fuel_bought, "DIESEL S500", "Diesel S 500|DIESEL COMUM|OLEO DIESEL COMUM"),
        (fuel_bought, "GNV", "gnv|Gás natural|GAS NATURAL VEICULAR"),
        (fuel_bought, None, "GAS|COMUM|OLEO|DIESEL|GASOLINA PODIUM|ETANOL ADITIVADO|DIESEL S100|-"),
        (price_paid, Decimal("5.799"), "5,799|5.799|R$ 5,799|R$\xa05.799/L|5,7990|5,799 R$"),
        (price_paid, None, "0|-5,79|(5,79)|5,7,9|R$ -|nan|inf|5,79%"),
        (day_bought, date(2024, 3, 5), "5/3/24|05.03.2024 14h30|2024-03-05T14:30:00|45356|45356,6"),
        (day_bought, date(2024, 3, 5), "terça-feira, 5 de março de 2024|05/03/2024 às 14:30"),
        (day_bought, None, "05/03|mar/24|2024|ontem|13/13/2024|5"),
    ],
)
def test_values_are_read_as_people_write_them_or_not_at_all(read, value, texts):
    for text in texts.split("|"):
        if value:
            assert read(text) == value, text
        else:
            with pytest.raises(InputError):
                read(text)
