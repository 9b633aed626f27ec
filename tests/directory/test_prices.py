"""Price files as inputs, and the questions that they answer."""

import statistics
from datetime import date
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

import postos
from postos.directory.inputs.log import IdRanges
from tests.reference import real_data
from tests.samples import cnpj, price, row, rows, write_api_page, write_survey, write_week

HERE = ("--lat", "-15.6", "--lon", "-56.1")


def build_town(site, folder, count=5):
    """Station n lies n times 1.1 km south of HERE."""
    stations = [row(n, point=(-15.6 - n / 100, -56.1)) for n in range(1, count + 1)]
    site.run("build", write_api_page(folder / "api.json", stations), "--edition", "2024-04-20")


def listed(site, *arguments):
    found = site.json("prices", *arguments)
    return [(int(r["cnpj"][:8]), r["product"], r["price"]) for r in found]


def test_cheapest_first_with_filters_area_and_pages(any_site, tmp_path):
    build_town(any_site, tmp_path)
    lines = [
        *(price(1, "5,49", "01/02/2024"), price(1, "6,10"), price(2, "5,799"), price(3, "5,799")),
        *(price(5, "5,00", "02/01/2024"), price(2, "4,5", product="GNV")),
        price(3, "R$ 5.20", product="DIESEL"),
    ]
    result = any_site.json("build", write_survey(tmp_path / "april.csv", lines))
    assert (result["changed"], result["inputs"][0]["edition"]) == (True, "2024-04-15")
    s10 = [(n, "DIESEL S10", p) for n, p in ((5, 5.0), (2, 5.799), (3, 5.799), (1, 6.1))]
    # The registry lists only petrol at these stations; the price is the better witness.
    assert listed(any_site, "--product", "diesel s-10") == s10[1:]
    assert listed(any_site, "--product", "diesel s10", "--since", "01/01/2024") == s10
    assert listed(any_site, "--product", "s500,cng") == [(2, "GNV", 4.5), (3, "DIESEL S500", 5.2)]
    # A search of few stations is joined the other way round.
    assert listed(any_site, "--cnpj", f"{cnpj(1)},{cnpj(5)}") == [s10[3]]
    assert "choose among" in any_site.error("prices", "--product", "querosene")
    assert "both lat and lon" in any_site.error("prices", "--radius", "10", code=2)

    from_south = ("--lat", "-15.64", "--lon", "-56.1", "--radius", "2500", "--product", "s10")
    assert listed(any_site, *from_south) == [s10[2], s10[1]]
    assert "2 of the 4 stations searched have no" in any_site.run("prices", *from_south).out
    assert "may be cheaper" not in any_site.run("prices", "--cnpj", cnpj(1)).out
    for area in ((), HERE):
        everything, after = any_site.json("prices", *area), ()
        for expected in everything:
            assert any_site.json("prices", *area, "--limit", "1", *after) == [expected]
            after = "--after", f"{expected['cnpj']}:{expected['product']}"
        assert any_site.json("prices", *area, *after) == []

    with postos.open(any_site.root, database_url=any_site.database_url) as directory:
        (best,) = directory.prices(-15.6, -56.1, product="s10", since=date(2024, 4, 1), limit=1)
        assert (best.price, best.unit, round(best.distance_m)) == (
            *(Decimal("5.799"), "R$ / litro", 2224),
        )
        assert directory.price_coverage(product="gnv").without_price == 4
        assert [p.price for p in directory.observations(cnpj(1)).prices] == [Decimal("6.10")]
        medians = {m.product: (m.price, m.stations) for m in directory.summary()[0].median_prices}
    # January's price is too old to stand beside April's.
    assert medians["DIESEL S10"] == (Decimal("5.799"), 3)
    assert "5.799" in any_site.run("summary").out


def test_overlapping_files_count_once_and_are_retracted_apart(any_site, tmp_path):
    build_town(any_site, tmp_path)
    week = [price(1, "6,00", "22/04/2024"), price(2, "6,20", "22/04/2024")]
    month = [price(1, "5,90"), price(1, "5,90"), week[0], price(2, "6,30", "22/04/2024")]
    any_site.run("build", write_survey(tmp_path / "week.csv", week))
    (report,) = any_site.json("build", write_survey(tmp_path / "month.csv", month))["inputs"]
    assert (report["input"], report["accepted"], report["duplicates"]) == (4, 3, 1)
    assert "1 prices differ from an earlier" in report["note"]

    def recent(number):
        return [p["price"] for p in any_site.json("show", cnpj(number))["prices"]]

    assert (recent(1), recent(2)) == ([6.0, 5.9], [6.3])
    assert listed(any_site, "--as-of", "2024-04-21") == [(1, "DIESEL S10", 5.9)]
    any_site.run("retract", "month.csv", "--reason", "wrong", "--dry-run")
    assert recent(2) == [6.3]
    any_site.run("retract", "month.csv", "--reason", "wrong")
    assert (recent(1), recent(2)) == ([6.0], [6.2])
    assert [amount for *_, amount in listed(any_site)] == [6.0, 6.2]
    any_site.run("retract", "week.csv", "--reason", "wrong")
    assert any_site.json("build", tmp_path / "month.csv")["inputs"][0]["outcome"] == "retracted"
    assert (listed(any_site), recent(1)) == ([], [])
    any_site.run("reinstate", "month.csv")
    assert [amount for *_, amount in listed(any_site)] == [6.0, 6.3]


def test_prices_and_names_wait_for_their_station(site, tmp_path):
    monday = date(2024, 4, 15)
    sellers = [(1, " Posto  Sol", "ETANOL", 3.99, monday), (2, ".", "ETANOL", 4.1, monday)]
    week = write_week(tmp_path / "week.xlsx", [*sellers, (9, "GÁS BOM", "GLP", 110, monday)])
    site.run("build", week, "--dry-run")
    assert site.json("inputs") == []
    (report,) = site.json("build", week)["inputs"]
    assert (report["outcome"], report["accepted"]) == ("applied", 3)
    assert "2 of its 2 stations are not in the directory" in report["note"]
    assert "1 prices are of bottled gas" in report["note"]
    build_town(site, tmp_path, count=3)
    assert listed(site) == [(1, "ETANOL", 3.99), (2, "ETANOL", 4.1)]

    def names(*options):
        return [station["trade_name"] for station in site.json("list", *options)]

    assert names() == ["Posto Sol", None, None]
    renamed = [(1, "POSTO LUA", "ETANOL", 3.99, date(2024, 5, 6))]
    site.run("build", write_week(tmp_path / "later.xlsx", renamed))
    assert (names()[0], names("--as-of", "2024-04-30")[0]) == ("POSTO LUA", "Posto Sol")
    site.run("retract", "later.xlsx", "--reason", "wrong")
    assert names()[0] == "Posto Sol"
    registry = tmp_path / "named.csv"
    registry.write_text(
        "CNPJ;RAZAO_SOCIAL;COD_IBGE;UF;SITUACAO;NOME_FANTASIA\n"
        f"{cnpj(1)};POSTO EXEMPLO 1 LTDA;5103403;MT;;POSTO OFICIAL\n"
    )
    site.run("build", registry, "--partial", "--edition", "2024-04-21")
    assert names()[0] == "POSTO OFICIAL"


def test_bad_rows_are_quarantined_and_hold_their_file(site, tmp_path):
    build_town(site, tmp_path)
    faults = {
        "'599' is not between": price(2, "599"),
        "'0' is not between": price(2, "0"),
        "not a number": price(2, ""),
        "three decimals": price(2, "5,9912"),
        "in the future": price(2, day="15/04/2099"),
        "precedes the survey": price(2, day="15/04/1924"),
        "date is empty": price(2, day=""),
        "not a fuel": price(2, product="ARLA"),
        "is priced in": price(2, unit="R$ / galão"),
        "check digits": price(2).replace("/0001", "/0002"),
        "an earlier row gives 5.99": price(1, "6,09"),
    }
    lines = [price(1), *faults.values()]
    bad = write_survey(tmp_path / "bad.csv", lines)
    assert "11 of 12 rows are quarantined" in site.run("build", bad, code=3).err
    details = [rejected["detail"] for rejected in site.json("quarantine")]
    for words in faults:
        assert sum(words in detail for detail in details) == 1, words
    assert listed(site) == []
    site.run("build", write_api_page(tmp_path / "next.json", rows(5)), "--edition", "2024-04-21")
    assert [held["file"] for held in site.json("status")["held"]] == ["bad.csv"]
    site.run("publish", "--accept-held")
    assert listed(site) == [(1, "DIESEL S10", 5.99)]


@pytest.mark.parametrize(
    ("amount", "day", "words"),
    [
        ("2,99", "22/04/2024", "scaled or sorted alone"),
        ("6", "22/04/2024", "whole number of reais"),
    ],
)
def test_an_implausible_file_is_held_until_mended(site, tmp_path, amount, day, words):
    def give(name, amount, day, code=0):
        lines = [price(n, amount, day) for n in range(1, 21)]
        return site.run("build", write_survey(tmp_path / name, lines), code=code)

    give("good.csv", "5,99", "15/04/2024")
    assert words in give("bad.csv", amount, day, code=3).err
    give("next-week.csv", "6,49", "29/04/2024")
    assert site.json("inputs")[1]["state"] == "held"
    give("mended.csv", "6,49", day)
    assert site.json("inputs")[1]["state"] == "replaced"


def test_the_correct_file_stands_after_a_wrong_one_or_says_how(site, tmp_path):
    def week(name, amount):
        lines = [price(n, amount, f"{15 + n % 5}/04/2024") for n in range(1, 21)]
        (report,) = site.json("build", write_survey(tmp_path / name, lines))["inputs"]
        return report, {amount for *_, amount in listed(site)}

    build_town(site, tmp_path)
    week("halved.csv", "2,99")
    report, amounts = week("right.csv", "5,99")
    assert ("20 prices differ from an earlier" in report["note"], amounts) == (True, {5.99})
    wrong, _ = week("wrong.csv", "6,99")
    report, _ = week("right.csv", "5,99")
    assert "20 of its prices are overruled by wrong.csv" in report["note"]
    assert f"`postos retract {wrong['id']} --reason TEXT`" in report["note"]
    site.run("retract", wrong["id"], "--reason", "wrong")
    assert week("right.csv", "5,99")[1] == {5.99}


def write_averages(path):
    book = openpyxl.Workbook()
    for place in ("BRASIL", "ESTADO"):
        sheet = book.create_sheet(place)
        sheet.append(["DATA INICIAL", place, "PRODUTO", "UNIDADE DE MEDIDA", "PREÇO MÉDIO REVENDA"])
        sheet.append([date(2024, 4, 14), "MT", "ETANOL", "R$/l", 3.91])
    book.save(path)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda path: write_survey(path, []), "a header and no rows"),
        (
            lambda path: write_survey(path, [price(1, day=f"04/{d}/2024") for d in (12, 15)]),
            "are month first",
        ),
        (write_averages, "average prices, which name no station"),
        (lambda path: path.write_text("CNPJ;Produto;Bairro\n1;2;3\n"), "no known header"),
    ],
)
def test_refusals_change_nothing(site, tmp_path, write, words):
    write(tmp_path / "given")
    assert words in site.error("build", tmp_path / "given")
    assert site.json("inputs") == []


@given(st.lists(st.sets(st.integers(0, 30)), min_size=2, max_size=4))
def test_id_ranges_behave_as_sets(sets):
    ranges = list(map(IdRanges.of, sets))
    assert IdRanges.union(ranges).to_json() == IdRanges.of(set().union(*sets)).to_json()
    assert list(ranges[0] - ranges[1]) == sorted(sets[0] - sets[1])


def test_rio_with_the_weekly_workbook(site):
    week = real_data("other/price-week-2026-06-07.xlsx")
    site.run("build", real_data("other/registry-rj-2025-03.csv"), week)
    stations, found = site.stations(), site.json("prices")
    own = {}
    for cells in CalamineWorkbook.from_path(week).get_sheet_by_index(0).to_python()[10:]:
        if f"{cells[0]:014.0f}" in stations:
            own.setdefault(cells[11], []).append(cells[13])
    assert len({station["cnpj"] for station in found}) == 333
    assert {s["product"]: s["price"] for s in reversed(found)} == {p: min(own[p]) for p in own}
    medians = {m["product"]: m["price"] for m in site.json("summary")[0]["median_prices"]}
    assert medians == pytest.approx({p: statistics.median(own[p]) for p in own})
    assert sum(bool(station["trade_name"]) for station in stations.values()) >= 150
    again = site.json("build", week)
    assert (again["changed"], again["inputs"][0]["outcome"]) == (False, "unchanged")
    assert site.json("prices") == found
