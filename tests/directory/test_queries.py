import random

import msgspec
import pytest
from sqlalchemy import text

import postos
from postos.domain.places.geo import haversine_m
from tests.reference import ROOT
from tests.samples import cnpj, row, write_api_page


@pytest.fixture
def directory(any_site, tmp_path):
    rng = random.Random(3)
    stations = [
        row(number, point=(round(rng.gauss(-15.6, 0.05), 6), round(rng.gauss(-56.1, 0.05), 6)))
        for number in range(1, 301)
    ]
    stations += [
        row(301, MUNICIPIO="SINOP", BANDEIRA="RAIZEN MIME", products=["GÁS NATURAL VEICULAR"]),
        row(302, RAZAOSOCIAL="POSTO 100% D'ÁGUA \x1b[2J", products=["ÓLEO DIESEL B S500", "S10 X"]),
    ]
    where = {"workspace": any_site.root, "database_url": any_site.database_url}
    assert postos.build(write_api_page(tmp_path / "page.json", stations), **where).stations == 302
    with postos.open(**where) as opened:
        yield opened


def test_near_equals_brute_force(directory):
    rng = random.Random(4)
    pinned = directory.list(min_quality="address-point")
    assert len(pinned) == 300
    for _ in range(40):
        centre = rng.gauss(-15.6, 0.05), rng.gauss(-56.1, 0.05)
        by_distance = sorted(
            (haversine_m(*centre, s.latitude, s.longitude), s.cnpj) for s in pinned
        )
        count = rng.randrange(300)
        for margin_m, expected in ((0.001, count + 1), (-0.001, count)):
            found = directory.near(*centre, by_distance[count][0] + margin_m)
            assert [(s.distance_m, s.cnpj) for s in found] == [
                (round(distance_m, 1), key) for distance_m, key in by_distance[:expected]
            ]


def test_pages_join_up(directory):
    for fetch in (directory.list, lambda **paging: directory.near(-15.6, -56.1, 9000, **paging)):
        pages = [fetch(limit=70)]
        while pages[-1]:
            pages.append(fetch(limit=70, after=pages[-1][-1].station_id))
        assert len(pages) > 3
        assert [station for page in pages for station in page] == fetch()


def test_filters_and_mistakes(directory, any_site):
    def found(**filters):
        return [station.cnpj for station in directory.list(**filters)]

    for filters in ({"brand": "shell"}, {"product": "gnv"}, {"city": "sinop"}, {"city": "5107909"}):
        assert found(**filters) == [cnpj(301)]
    assert found(search="d'agua 100%") == found(product="diesel s500") == [cnpj(302)]
    assert found(search="%") == found(product="diesel s10") == found(uf="sp") == []
    assert "\x1b" not in any_site.run("list", "--search", "agua").out
    assert "Cuiabaa" in any_site.error("list", "--city", "Cuiabaa")
    assert "--lat" in any_site.error("near", "--lon", "-56", code=2)
    assert "latitude" in any_site.error("near", "--lat", "95", "--lon", "-56")
    with pytest.raises(postos.PostosError, match="no station"):
        directory.show(cnpj(999))


def test_the_sql_view_shows_what_the_commands_show(any_site):
    any_site.run("build", ROOT / "examples")
    with any_site.workspace() as workspace, workspace.store.read() as connection:
        view = connection.execute(text("SELECT * FROM current_stations ORDER BY cnpj")).mappings()
        for sql_row, station in zip(view, any_site.stations().values(), strict=True):
            for name, value in station.items():
                cell = sql_row[name]
                if isinstance(value, list) and isinstance(cell, str):
                    cell = msgspec.json.decode(cell)
                assert msgspec.to_builtins(cell) == value, name


def test_both_stores_export_the_same_bytes(site, postgis_site, tmp_path):
    for name, each in (("sqlite", site), ("postgis", postgis_site)):
        each.run("build", ROOT / "examples")
        each.run("export", tmp_path / f"{name}.csv", "--candidates")
    assert (tmp_path / "sqlite.csv").read_bytes() == (tmp_path / "postgis.csv").read_bytes()


def test_queries_before_any_build_point_to_it(any_site):
    assert "postos build" in any_site.error("list")
    assert not any_site.root.exists()
