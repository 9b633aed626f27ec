"""A price file is judged by itself, with no directory and no history."""

import csv

import pytest

from postos.domain.errors import InputError
from postos.sources.anp.surveys import read_survey
from postos.sources.archives import SourceFile
from tests.reference import real_data
from tests.samples import price, write_survey


@pytest.fixture
def read(tmp_path):
    def run(lines, today="2026-12-31"):
        return read_survey(SourceFile(write_survey(tmp_path / "p.csv", lines)), None, today)

    return run


def week(amount, day="15/04/2024", product="GASOLINA", numbers=range(1, 21)):
    return [price(n, f"{amount:.3f}".replace(".", ","), day, product) for n in numbers]


@pytest.mark.parametrize("factor", [0.01, 0.1, 0.5, 2, 10])
@pytest.mark.parametrize("wrong", [1, 6])
def test_a_row_or_a_town_that_is_off_by_a_factor_is_quarantined(read, factor, wrong):
    slipped = week(6.39 * factor, "16/04/2024", numbers=range(21, 21 + wrong))
    survey = read([*week(6.39), *slipped, *week(4.2, product="ETANOL")])
    assert [r.row_locator for r in survey.rejected] == [f"p.csv:{22 + n}" for n in range(wrong)]
    assert (survey.accepted, list(survey.prices)) == (40, ["2024-04-15"])


def test_each_week_has_its_own_median(read):
    assert not read([*week(2.1, "15/06/2004"), *week(6.39, numbers=range(1, 6))]).rejected


@pytest.mark.parametrize(
    ("product", "year", "amounts"),
    [
        ("GASOLINA", 2004, (1.6, 2.9)),
        ("ETANOL", 2004, (0.59, 2.1)),
        ("GASOLINA", 2019, (3.5, 6.0)),
        ("DIESEL S10", 2022, (4.9, 9.0)),
        ("GNV", 2026, (3.5, 6.9)),
    ],
)
def test_a_whole_file_of_any_year_cannot_be_off_by_ten(read, product, year, amounts):
    for amount in amounts:
        files = (week(amount * factor, f"15/06/{year}", product) for factor in (1, 0.1, 10))
        assert [read(lines).accepted for lines in files] == [20, 0, 0]


def test_units_and_decimals_of_old_files(read):
    survey = read(
        [
            price(1, "3,099", "16/04/2019", "GNV", "R$ / litro"),
            price(1, "4,099", "16/04/2019", "GASOLINA", "R$ / 13 kg"),
            price(2, "4,0985", "16/04/2019", "GASOLINA"),
            price(3, "4,09851", "16/04/2019", "GASOLINA"),
        ]
    )
    amounts = {fuel: [*by_cnpj.values()] for fuel, by_cnpj in survey.prices["2019-04-16"].items()}
    assert amounts == {"GNV": [3099], "GASOLINA COMUM": [4099]}
    assert survey.note == "1 prices were rounded to three decimals"


@pytest.mark.parametrize(
    ("days", "today"),
    [
        (["06/08/2026", "06/09/2026", "06/10/2026", "06/11/2026"], "2026-12-31"),
        (["2026-08-06", "2026-09-06"], "2026-12-31"),
        (["6/9/2026"], "2026-12-31"),
        (["06/10/2026"], "2026-06-15"),
        (["06/15/2026", "06/16/2026"], "2026-12-31"),
    ],
)
def test_eight_month_first_rows_are_refused(read, days, today):
    with pytest.raises(InputError, match="month first"):
        read([price(n, day=days[n % len(days)]) for n in range(1, 9)], today)


@pytest.mark.parametrize(
    "days",
    [
        ["08/06/2026", "09/06/2026", "10/06/2026"],
        ["10/01/2024", "10/02/2024", "10/03/2024"],
        ["09/06/2026"],
        ["2026-09-06"],
    ],
)
def test_a_right_week_and_a_monthly_history_are_read(read, days):
    survey = read([price(n, day=day) for n in range(1, 9) for day in days])
    assert survey.accepted == 8 * len(days)


def test_cnpjs_sorted_alone_are_refused_and_renamed_stations_are_not(read):
    rows = [line.split(";") for fuel in ("GASOLINA", "DIESEL") for line in week(6, product=fuel)]
    for cells, key in zip(rows, sorted(cells[4] for cells in rows), strict=True):
        cells[4] = key
    with pytest.raises(InputError, match="column of CNPJs"):
        read(map(";".join, rows))
    renamed = [line.replace("EXEMPLO", "NOVO") for line in week(6, "15/05/2024")]
    assert read([*week(6), *renamed]).accepted == 40


def test_cnpjs_sorted_alone_are_refused_with_one_row_a_station(read):
    with real_data("other/price-survey-2023-12.csv").open(encoding="utf-8-sig") as stream:
        _, *rows = {cells[4]: cells for cells in csv.reader(stream, delimiter=";")}.values()
    rows = [cells for cells in rows if ";" not in "".join(cells)]
    assert read(map(";".join, rows)).accepted
    for cells, key in zip(rows, sorted(cells[4] for cells in rows), strict=True):
        cells[4] = key
    with pytest.raises(InputError, match="column of CNPJs"):
        read(map(";".join, rows))
