"""Prices over time: the history, its trend and the chart, from every surface."""

import csv
import json
import statistics
import xml.etree.ElementTree as ET
from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal
from random import Random

import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook

import postos
from postos.directory.inputs import observations
from postos.domain.addresses.municipality import UF_NAMES
from postos.domain.text import compact
from postos.export import workbook
from postos.web.app import create_app
from tests.directory.test_prices import build_town
from tests.reference import real_data
from tests.samples import cnpj, price, write_survey, write_week
from tests.site import Site
from tests.web.serving import hosting

SVG = "{http://www.w3.org/2000/svg}"


def sold(number, amount, day, brand="BRANCA", town="MT;CUIABA", product="ETANOL"):
    line = price(number, amount, day, product).replace("MT;CUIABA", town)
    return line.removesuffix("BRANCA") + brand


# 6 April is a Saturday, and no price is of the week of the 14th.
SPRING = [
    sold(1, "4,00", "06/04/2024", "RAIZEN"),
    sold(2, "4,25", "06/04/2024"),
    sold(1, "4,10", "07/04/2024", "IPIRANGA"),
    sold(1, "4,30", "22/04/2024", "IPIRANGA"),
    sold(90, "3,99", "22/04/2024", town="RJ;NITEROI"),
    sold(90, "4,59", "22/04/2024", town="RJ;NITEROI", product="GNV"),
]


@pytest.fixture(scope="module")
def spring(tmp_path_factory):
    """Prices, and no station."""
    folder = tmp_path_factory.mktemp("spring")
    site = Site(folder / "workspace")
    site.run("build", write_survey(folder / "spring.csv", SPRING))
    return site


def amounts(site, *options):
    return [row["price"] for row in site.json("prices", "--history", *options)]


def test_price_files_alone_answer_about_past_prices_and_about_no_station(spring):
    first, *_, last = spring.json("prices", "--history")
    assert (first["brand"], first["municipality"], first["station_id"]) == (
        "RAIZEN",
        "Cuiabá",
        None,
    )
    assert (last["collected_on"], last["uf"]) == ("2024-04-22", "RJ")
    assert "RAIZEN    Cuiabá" in spring.run("prices", "--history").out
    assert amounts(spring, "--brand", "shell") == [4.00]
    assert amounts(spring, "--city", "niteroi", "--product", "gnv") == [4.59]
    assert amounts(spring, "--since", "07/04/2024", "--as-of", "2024-04-21") == [4.10]
    assert "2024-04-06 to 2024-04-22 only" in spring.run("trend", "--since", "2025-01-01").out
    assert "no station yet" in spring.run("trend", "--search", "exemplo").out
    assert "is after" in spring.error("trend", "--since", "2024-05-01", "--as-of", "2024-04-01")
    for command in ("list", "prices", "summary"):
        assert "there is no station yet" in spring.error(command)


def test_weeks_begin_on_sunday_and_a_station_counts_once(spring):
    def figures(*options):
        names = "period_start", "stations", "prices", "mean", "median", "min", "max"
        return [tuple(map(p.get, names)) for p in spring.json("trend", "--uf", "mt", *options)]

    assert figures() == [
        ("2024-03-31", 2, 2, 4.125, 4.125, 4.00, 4.25),
        ("2024-04-07", 1, 1, 4.10, 4.10, 4.10, 4.10),
        ("2024-04-21", 1, 1, 4.30, 4.30, 4.30, 4.30),
    ]
    assert figures("--per", "month") == [("2024-04-01", 2, 4, 4.163, 4.175, 4.00, 4.30)]


def test_towns_of_one_name_are_not_mixed_unasked(site, tmp_path):
    lines = [
        sold(1, "4,00", "22/04/2024", town="BA;VALENCA"),
        sold(2, "5,00", "22/04/2024", town="RJ;VALENCA"),
        sold(3, "4,20", "22/04/2024", town="TO;PALMAS"),
    ]
    site.run("build", write_survey(tmp_path / "namesakes.csv", lines))

    def means(*options):
        return [point["mean"] for point in site.json("trend", "--city", *options)]

    assert "Valença/BA and Valença/RJ" in site.error("trend", "--city", "palmas,valenca")
    assert means("valenca", "--by", "city") == [4.00, 5.00]
    assert means("valenca", "--uf", "RJ") == [5.00]
    assert means("valenca/ba,valenca/rj") == [4.50]
    assert means("palmas") == [4.20]  # the survey does not visit Paraná's


def test_a_trend_is_the_figures_of_the_history_through_corrections(any_site, tmp_path):
    rng, lines = Random(1), []
    for number in range(1, 41):
        town = "MT;CUIABA" if number % 10 else "RJ;NITEROI"
        for days in rng.sample(range(70), 6):
            day, brand = date(2024, 3, 1) + timedelta(days), rng.choice(["ALE", "RAIZEN"])
            lines.append(sold(number, f"4,{rng.randrange(100):02}", f"{day}", brand, town))
    any_site.run("build", write_survey(tmp_path / "first.csv", lines))
    before = any_site.json("prices", "--history")
    corrected = [line.replace(";4,", ";3,").replace(";ALE", ";VIBRA") for line in lines[::7]]
    any_site.run("build", write_survey(tmp_path / "corrected.csv", corrected))

    rows, cells = any_site.json("prices", "--history"), defaultdict(list)
    assert len(rows) == len(lines) and sum(row["price"] < 4 for row in rows) == len(corrected)
    for row in rows:
        key = {"VIBRA": "PETROBRAS", "RAIZEN": "SHELL", "ALE": "ALE"}[row["brand"]]
        cells[key, f"{row['collected_on'][:8]}01"].append(row)
    points = any_site.json("trend", "--by", "brand", "--per", "month")
    assert [(p["key"], p["period_start"]) for p in points] == sorted(cells)
    for point in points:
        own = cells[point["key"], point["period_start"]]
        prices = [row["price"] for row in own]
        assert point["stations"] == len({row["cnpj"] for row in own})
        assert point["median"] == pytest.approx(statistics.median(prices))
        assert point["mean"] == pytest.approx(statistics.mean(prices), abs=0.00051)
    # So few are looked up by CNPJ.
    in_rio = [row for row in rows if row["uf"] == "RJ"]
    assert any_site.json("prices", "--history", "--city", "niteroi") == in_rio
    april = "--city", "niteroi", "--since", "2024-04-01", "--as-of", "2024-04-30"
    assert amounts(any_site, *april) == [r["price"] for r in in_rio if "-04-" in r["collected_on"]]

    any_site.run("retract", "corrected.csv", "--reason", "wrong")
    assert any_site.json("prices", "--history") == before
    any_site.run("rollback")
    assert any_site.json("prices", "--history") == rows


def test_the_registry_stands_in_until_the_file_is_given_again(site, tmp_path, monkeypatch):
    build_town(site, tmp_path)
    survey = write_survey(
        tmp_path / "old.csv", [sold(1, "4,00", "06/04/2024", "CHARRUA"), SPRING[4]]
    )
    with monkeypatch.context() as as_in_0_2:
        as_in_0_2.setattr(observations, "store_visits", lambda *_: {})
        site.run("build", survey)
    correction = [(1, "", "ETANOL", 4.05, date(2024, 4, 6))]
    site.run("build", write_week(tmp_path / "week.xlsx", correction))

    def seen():
        return [(r["price"], r["brand"], r["uf"]) for r in site.json("prices", "--history")]

    listed = site.stations()[cnpj(1)]["brand"]
    assert seen() == [(4.05, listed, "MT"), (3.99, None, None)]
    site.run("retract", "week.xlsx", "--reason", "wrong")
    site.run(
        "build", write_survey(tmp_path / "new.csv", [sold(1, "4,07", "06/04/2024", "CHARRUA")])
    )
    assert "were added" in site.run("build", survey).out
    assert seen() == [(4.07, "CHARRUA", "MT"), (3.99, "BRANCA", "RJ")]
    assert not site.json("build", survey)["changed"]
    assert amounts(site, "--lat", "-15.6", "--lon", "-56.1") == [4.07]
    site.run("retract", "old.csv", "--reason", "wrong")
    assert amounts(site) == [4.07]


def test_a_sellers_cpf_is_not_stored(site, tmp_path):
    line = price(1).replace("POSTO EXEMPLO 1 LTDA", "FULANO DE TAL 52998224725")
    site.run("build", write_survey(tmp_path / "survey.csv", [line]))
    assert site.json("prices", "--history")[0]["legal_name"] == "FULANO DE TAL ***.***.***-**"
    assert b"52998224725" not in (site.root / "directory.sqlite").read_bytes()


def test_every_surface_and_format_gives_the_same(spring, tmp_path, monkeypatch):
    rows, points = spring.json("prices", "--history"), spring.json("trend", "--by", "city")
    with spring.workspace() as workspace, hosting(create_app(workspace)) as server:

        def pages(path, member):
            found, page = [], {"next": "", "truncated": True}
            while page["truncated"]:
                page = server.json(f"{path}&limit=2&after={page['next']}")
                found += page[member]
            return found

        assert pages("/v1/prices/history?all=true", "prices") == rows
        assert pages("/v1/trend?by=city", "points") == points
        served = server.request("/v1/trend?format=svg&language=pt").text
        for query in ("prices/history?after=1", "trend?per=day", "trend?format=svg&uf=AC"):
            assert server.error(f"/v1/{query}")[0] == 400
    with postos.open(spring.root) as directory:
        assert directory.trend_chart(language="pt") == served
        assert [float(p.mean) for p in directory.trend("city")] == [p["mean"] for p in points]
        assert directory.price_history(as_of=date(2024, 4, 6))[1].price == Decimal("4.25")
        arrow = directory.price_history_to_arrow()
    for command, expected in (("prices --history", rows), ("trend --by city", points)):
        for suffix in ("csv", "xlsx", "geojson", "parquet"):
            spring.run(*command.split(), "--out", tmp_path / f"{command[:5]}.{suffix}")
        with (tmp_path / f"{command[:5]}.csv").open(encoding="utf-8") as stream:
            assert [row["product"] for row in csv.DictReader(stream)] == [
                row["product"] for row in expected
            ]
        features = json.loads((tmp_path / f"{command[:5]}.geojson").read_bytes())["features"]
        assert [feature["properties"] for feature in features] == expected
        assert len({feature["id"] for feature in features}) == len(expected)
    assert pq.read_table(tmp_path / "price.parquet").to_pylist() == arrow.to_pylist()
    monkeypatch.setattr(workbook, "MAX_ROWS", 5)
    assert "a sheet holds 5" in spring.error("prices", "--history", "--out", tmp_path / "a.xlsx")


def test_the_chart_has_its_words_and_breaks_its_line_at_a_gap(spring, tmp_path):
    def drawn(*options):
        spring.run("trend", *options, "--out", tmp_path / "trend.svg")
        return (tmp_path / "trend.svg").read_bytes()

    content = drawn("--city", "cuiaba", "--language", "pt")
    root = ET.fromstring(content)
    words = " ".join(root.itertext())
    for expected in (
        "por semana: Cuiabá/MT",
        "R$ / litro",
        "06/04/2024 a 22/04/2024",
        "Fonte: ANP",
    ):
        assert expected in words
    assert "Etanol (1\u20132 postos)" in words and "4,20" in words
    assert [path.get("d").count("L") for path in root.iter(f"{SVG}path")] == [1, 0]
    assert len(list(root.iter(f"{SVG}circle"))) == 3
    assert content == drawn("--city", "cuiaba", "--language", "pt") and content.count(b"http") == 1
    by_state = " ".join(ET.fromstring(drawn("--by", "uf")).itertext())
    assert "Ethanol, R$ / litre" in by_state and "(GNV), R$ / m³" in by_state
    assert "nothing to draw" in spring.error("trend", "--uf", "AC", "--out", tmp_path / "no.svg")


def test_a_real_week_by_town_equals_anps_own_table(site):
    site.run("build", real_data("other/price-week-2026-06-07.xlsx"))
    book = CalamineWorkbook.from_path(real_data("prices/averages-2026-06-07.xlsx"))
    ufs = {compact(name): uf for uf, name in UF_NAMES.items()}
    fuels = {"ETANOL HIDRATADO": "ETANOL", "OLEO DIESEL": "DIESEL S500"}
    theirs = {
        (compact(town) + ufs[compact(state)], fuels.get(fuel, fuel.removeprefix("OLEO "))): figures
        for _, _, state, town, fuel, *figures in book.get_sheet_by_name("MUNICIPIOS").to_python()[
            10:
        ]
        if fuel != "GLP"
    }
    ours = {(compact(p["name"]), p["product"]): p for p in site.json("trend", "--by", "city")}
    assert len(theirs) == 1971 and ours.keys() == theirs.keys()
    for key, (count, _, mean, _, lowest, highest, _) in theirs.items():
        point = ours[key]
        assert (point["stations"], point["min"], point["max"]) == (count, lowest, highest), key
        assert abs(point["mean"] - mean) < 0.01, key
