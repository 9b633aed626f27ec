"""The answers that people get without any option, on real data and on invented cases."""

import csv
import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import openpyxl
import pyarrow.parquet as pq
import pytest

import postos
from postos.directory.queries.search import SEARCHED, SearchIndex
from postos.domain.identity.cnpj import without_cpf
from tests.directory.test_prices import HERE, build_town
from tests.reference import real_data
from tests.samples import (
    cnpj,
    format_cnpj,
    price,
    row,
    write_api_page,
    write_survey,
)
from tests.site import Site
from tests.web.serving import hosting

REAL_FILES = (
    *(
        "rj/anp-export-2025-03.xlsx",
        "rj/pmqc.csv",
        "rio-osm",
        "es-towns",
        "pb/anp-export-2025-06.xlsx",
    ),
    *("other/price-survey-2023-12.csv", "other/price-week-2026-06-07.xlsx"),
)
JUNE = {"since": "2026-05-07", "until": "2026-06-11"}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """Read only."""
    site = Site(tmp_path_factory.mktemp("real"))
    site.run("build", *map(real_data, REAL_FILES))
    return site


@pytest.fixture(scope="module")
def directory(real):
    with postos.open(real.root) as opened:
        yield opened


def test_prices_of_2023_do_not_pass_for_the_cheapest(real, directory):
    asked = "prices", "--lat=-22.90", "--lon=-43.10", "--product", "diesel s10", "--limit", 5
    found = real.json(*asked)
    assert [s["price"] for s in found[:2]] == [6.79, 6.79]
    assert {s["collected_on"][:7] for s in found} == {"2026-06"}
    assert "from 2026-05-07 to 2026-06-11" in real.run(*asked).out
    assert real.json(*asked, "--since", "2023-01-01")[0]["collected_on"].startswith("2023-12")
    with hosting(postos.asgi(real.root)) as server:
        page = server.json("/v1/prices?lat=-22.90&lon=-43.10&product=diesel s10")
    assert page["stations"][:5] == found
    assert page["coverage"]["with_price"] == len(page["stations"])
    assert page["price_window"].items() >= JUNE.items()
    only_old = {s.cnpj for s in directory.prices(since="2023-01-01")} - {
        s.cnpj for s in directory.prices()
    }
    assert directory.observations(min(only_old)).prices == []


def test_medians_are_of_one_period_and_say_of_how_many(real, directory):
    medians = [m for group in directory.summary("city", uf="RJ") for m in group.median_prices]
    assert min(median.collected_from for median in medians) >= JUNE["since"]
    assert "4.79 (65)" in real.run("summary", "--by", "city", "--uf", "RJ").out


def test_a_station_sells_what_the_survey_priced_there(directory):
    for place, fuel in (({"city": "Vitória/ES"}, "etanol"), ({"uf": "RJ"}, "gnv")):
        priced = {s.cnpj for s in directory.prices(product=fuel, **place)}
        assert priced
        assert priced <= {s.cnpj for s in directory.list(product=fuel, **place)}


def test_an_address_is_found_as_the_page_prints_it_and_spelled_out(directory):
    for station in directory.list()[::12]:
        parts = station.address, station.district, f"{station.municipality}/{station.uf}"
        assert station in directory.list(search=" · ".join(filter(None, parts)))
    short = [s for s in directory.list() if s.address.startswith(("AV ", "AV.", "ROD ", "ROD."))]
    assert short
    for station in short:
        kind = "Avenida" if station.address.startswith("AV") else "Rodovia"
        assert station in directory.list(search=f"{kind} {station.address[3:].lstrip('. ')}")


def test_a_name_of_initials_comes_first(directory):
    assert directory.list(search="M M COMBUSTIVEIS LTDA")[0].legal_name == "M M COMBUSTIVEIS LTDA"


def test_each_unique_name_of_the_country_comes_first():
    with real_data("national/registry.csv").open(encoding="utf-8-sig") as stream:
        rows = list(csv.DictReader(stream, delimiter=";"))
    columns = {"cnpj": "CNPJ", "legal_name": "RAZAOSOCIAL", "address": "ENDERECO"}
    columns |= {"municipality": "MUNICIPIO", "uf": "UF", "district": "BAIRRO"}
    holders = {}
    for line in rows:
        line["CNPJ"] = "".join(filter(str.isalnum, line["CNPJ"]))
        line["RAZAOSOCIAL"] = without_cpf(line["RAZAOSOCIAL"])
        holders.setdefault(" ".join(line["RAZAOSOCIAL"].split()), []).append(line["CNPJ"])
    index = SearchIndex([line.get(columns.get(name)) for name in SEARCHED] for line in rows)
    unique = {name: cnpjs[0] for name, cnpjs in holders.items() if len(cnpjs) == 1}
    assert len(unique) > 9000
    assert [name for name in unique if next(index.best_first(name)) != unique[name]] == []


def test_a_whole_name_comes_before_its_start_and_its_words(site, tmp_path):
    names = (
        "M DE MOURA COMBUSTIVEIS",
        "J M M COMBUSTIVEIS",
        "M M COMBUSTIVEIS II",
        "M.M. COMBUSTIVEIS",
    )
    stations = [row(n, RAZAOSOCIAL=name) for n, name in enumerate(names, 1)]
    stations[0]["ENDERECO"] = "AVENIDA PRESIDENTE VARGAS, 10"
    site.run("build", write_api_page(tmp_path / "api.json", stations))
    assert list(site.stations("--search", "m m combustíveis")) == [*map(cnpj, (4, 3, 2, 1))]
    assert list(site.stations("--search", "Av. Pres. Vargas 10")) == [cnpj(1)]
    site.run("export", tmp_path / "out.csv", "--search", "m m combustíveis")
    written = csv.DictReader((tmp_path / "out.csv").read_text("utf-8").splitlines())
    assert [line["cnpj"] for line in written] == [*map(cnpj, (1, 2, 3, 4))]


def test_a_table_marks_a_pin_in_doubt(real, directory):
    pin = directory.list(in_doubt=True)[0]
    table = real.run("near", "--lat", pin.latitude, "--lon", pin.longitude, "--limit", 1).out
    assert "anp-reported, in doubt" in table


def test_a_table_marks_what_is_absent_or_taken_over(site, tmp_path):
    stations = [row(n, point=(-15.6 - n / 1000, -56.1)) for n in range(1, 12)]
    stations[-1]["MUNICIPIO"] = "SINOP"  # a reply for one town would mark none absent
    site.run("build", write_api_page(tmp_path / "a.json", stations), "--edition", "2024-04-01")
    heir = row(12, point=stations[0]["point"], ENDERECO=stations[0]["ENDERECO"])
    later = write_api_page(tmp_path / "b.json", [*stations[2:], heir])
    site.run("build", later, "--edition", "2024-05-01")
    lines = {
        line.split()[1]: line for line in site.run("near", *HERE, "--radius", 9000).out.splitlines()
    }
    assert "absent" in lines[cnpj(2)]
    assert cnpj(1) not in lines
    assert "taken over" in site.run("list", "--search", format_cnpj(cnpj(1))).out


def test_closed_and_revoked_stations_show_only_with_all(site, tmp_path):
    build_town(site, tmp_path, count=4)
    site.run("build", write_survey(tmp_path / "p.csv", [price(n, f"5,{n}9") for n in (1, 2, 3)]))
    states = {1: "closed", 2: "revoked", 3: "suspended"}
    acts = "".join(f"{cnpj(n)},act,{state},2024-05-01,Despacho 1\n" for n, state in states.items())
    (tmp_path / "acts.csv").write_text(f"cnpj,kind,new_state,date,reference\n{acts}")
    site.run("record", tmp_path / "acts.csv")
    for command in (("prices",), ("list",), ("near", *HERE, "--radius", 9000)):
        assert site.json(*command)[0]["cnpj"] == cnpj(3)
        assert "suspended" in site.run(*command).out
        assert "revoked" in site.run(*command, "--all").out
    (group,) = site.json("summary")
    assert (group["stations"], group["median_prices"][0]["price"]) == (2, 5.39)
    assert "--all shows them" in site.run("prices", "--cnpj", cnpj(1)).out


def test_an_empty_answer_gives_its_real_cause(real, site, tmp_path):
    causes = {
        "holds only ES, PB, RJ": ("prices", "--uf", "SP"),
        "No pinned station matches in that area": ("prices", "--lat", "-10", "--lon", "-50"),
        "have no fuels listed": ("list", "--uf", "ES", "--product", "querosene"),
        "have no such price": ("prices", "--city", "Varre-Sai"),
        "Their latest is of 2026-06": ("prices", "--since", "2026-07-01"),
        "No station matches.": ("list", "--search", "nenhures"),
    }
    for cause, command in causes.items():
        assert cause in real.run(*command).out
    build_town(site, tmp_path, count=1)
    assert "has no prices" in site.run("prices").out


def test_only_stations_that_are_near_are_said_to_lack_fuel_data(real):
    with hosting(postos.asgi(real.root)) as server:
        anywhere = server.json("/map/list?product=gnv")["without_fuel_data"]
        nearby = server.json("/map/list?product=gnv&near=-22.9,-43.1")["without_fuel_data"]
    assert (anywhere > 300, nearby) == (True, 0)


def test_an_answer_says_when_even_the_newest_price_is_old(site, tmp_path):
    build_town(site, tmp_path, count=1)
    for age_days, is_old in ((37, True), (33, False)):
        day = f"{datetime.now(UTC) - timedelta(age_days):%d/%m/%Y}"
        site.run("build", write_survey(tmp_path / f"{age_days}.csv", [price(1, day=day)]))
        for command in (("prices",), ("summary", "--json"), ("show", cnpj(1))):
            assert ("even the newest price" in site.run(*command).err) == is_old
    assert site.json("prices", "--as-of", "2025-01-01") == []


def test_any_rows_are_written_in_any_format(real, tmp_path):
    for command in (
        ("prices", "--city", "niteroi"),
        ("summary",),
        ("changes", "--from", "0", "--city", "niteroi"),
    ):
        for suffix in ("csv", "xlsx", "geojson", "parquet"):
            real.run(*command, "--out", tmp_path / f"{command[0]}.{suffix}")
        name = tmp_path / command[0]
        lines = list(csv.reader(name.with_suffix(".csv").read_text("utf-8").splitlines()))
        sheet = openpyxl.load_workbook(name.with_suffix(".xlsx"), read_only=True).worksheets[0]
        features = json.loads(name.with_suffix(".geojson").read_text("utf-8"))["features"]
        counts = sheet.max_row - 1, len(features), pq.read_table(f"{name}.parquet").num_rows
        assert counts == (len(lines) - 1,) * 3
        assert len({feature["id"] for feature in features}) == len(features) > 0
    cheapest = real.json("prices", "--city", "niteroi")[0]["price"]
    assert pq.read_table(tmp_path / "prices.parquet")["price"][0].as_py() == Decimal(str(cheapest))
    assert "from 2026-05-07" in (tmp_path / "prices.csv.attribution.txt").read_text("utf-8")


def test_show_claims_no_search_of_a_town_that_no_data_covers(real, directory):
    unpinned = directory.list(uf="PB", unpinned=True)
    assert {station.reason for station in unpinned} == {"no_api_point", "far_from_town"}
    station = next(station for station in unpinned if station.reason == "no_api_point")
    assert "No OpenStreetMap data covers this town" in real.run("show", station.cnpj).out


def test_a_pin_that_osm_confirms_does_not_miss_osm(real, directory):
    assert "missing_osm" not in real.run("show", "28543684000197").out
    confirmed = [station for station in directory.list() if "osm" in station.confirmed_by]
    assert "missing_osm" not in {station.reason for station in confirmed}


def test_without_boundaries_a_point_far_from_its_town_is_set_aside(directory):
    sousa = directory.list(city="Sousa/PB")
    assert [station.reason for station in sousa].count("far_from_town") == 1
    assert max(s.longitude for s in sousa if s.longitude) < -38


def test_a_search_pages_alike_under_a_filter_that_passes_few(directory):
    asked = {"search": "posto", "city": "Niterói/RJ"}
    pages = [directory.list(**asked, limit=7)]
    while pages[-1]:
        pages.append(directory.list(**asked, limit=7, after=pages[-1][-1].cnpj))
    assert len(pages) > 3
    assert [station for page in pages for station in page] == directory.list(**asked)
