"""The manual's follower, which reads only the feed, against the export."""

import json
import shutil

import pytest

import postos
from tests.samples import (
    cnpj,
    format_cnpj,
    price,
    row,
    write_api_page,
    write_assays,
    write_registry,
    write_survey,
)
from tests.test_manual import blocks
from tests.web.serving import hosting

IPE = "EXEMP001000101"
SELECTIONS = {"all": {"all": "true"}, "default": {}, "ale": {"brand": "ale"}}
FLAGS = {"all": ["--all"], "default": [], "ale": ["--brand", "ale"]}


def follower(server, **filters):
    names = {}
    exec(blocks("docs/http-api.md", "python")[0], names)
    copy = names["Follower"](server.url, limit=3, **filters)
    copy.session = server.session
    return copy


def exported(site, *flags):
    path = site.root / "export.geojson"
    site.run("export", path, *flags)
    stations = (feature["properties"] for feature in json.loads(path.read_text())["features"])
    return {station["cnpj"]: station for station in stations}


def station(number, **changes):
    return row(number, **{"point": (-15.5 - number / 100, -56.0), "BANDEIRA": "ALE"} | changes)


def test_a_follower_stays_equal_to_the_export(any_site, tmp_path):
    site, stations = any_site, [station(number) for number in range(1, 11)]

    def build(edition, listed, *flags):
        page = write_api_page(tmp_path / f"{edition}.json", listed)
        registry = write_registry(tmp_path / f"{edition}.csv", listed)
        built = site.json("build", registry, page, "--edition", edition, *flags)
        return [given["id"] for given in built["inputs"]]

    def check():
        for name, copy in followers.items():
            copy.catch_up()
            assert copy.stations() == exported(site, *FLAGS[name]), name
        return followers["all"].stations()

    with hosting(postos.asgi(site.root, database_url=site.database_url)) as server:
        followers = {name: follower(server, **given) for name, given in SELECTIONS.items()}
        build("2026-01-01", stations)
        check()
        # One leaves the brand, one is taken over, one goes absent and one is new.
        heir = station(20, ENDERECO=stations[1]["ENDERECO"], point=stations[1]["point"])
        stations = [station(1, BANDEIRA="VIBRA"), *stations[3:], heir, station(21)]
        build("2026-02-01", stations)
        assert check()[cnpj(2)]["succeeded_by"]
        assert cnpj(1) not in followers["ale"].stations()
        build("2026-02-10", [station(4, BAIRRO="PORTO")], "--partial")
        site.run("review", "accept", cnpj(5), "--reviewer", "tests", "--evidence", "a visit")
        assert check()[cnpj(5)]["location_quality"] == "reviewed"
        march = build("2026-03-01", [*stations, station(22)])
        assert check()[cnpj(6)]["last_seen"] == "2026-03-01"
        site.run("rollback", 1)
        assert len(check()) == 10
        assert "start again" in server.error("/v1/changes?from=5")[2]
        site.run("publish")
        assert len(check()) == 13
        site.run("retract", *march, "--reason", "a test")
        held = check()
        assert [held[cnpj(n)]["last_seen"] for n in (4, 6)] == ["2026-02-10", "2026-02-01"]
        (removed,) = server.json("/v1/changes")["removed"]
        assert (removed["cnpj"], removed["latitude"]) == (cnpj(22), pytest.approx(-15.72))
        assert not removed["selected"]


def test_a_follower_stays_equal_to_prices(any_site, tmp_path):
    site, names = any_site, ("cnpj", "product", "price", "unit", "collected_on")
    questions = [{}, {"brand": "ale"}, {"product": "gnv"}, {"failed_since": "2024-01-01"}]
    stations = [station(number) for number in range(1, 11)]

    def week(name, numbers, amount, day, product="ETANOL"):
        lines = [price(number, amount, day, product) for number in numbers]
        site.run("build", write_survey(tmp_path / f"{name}.csv", lines))

    def check():
        for copy, asked in zip(followers, questions, strict=True):
            copy.catch_up()
            flags = [f"--{name.replace('_', '-')}={value}" for name, value in asked.items()]
            held, listed = copy.current_prices(), site.json("prices", *flags)
            assert sorted([p[n] for n in names] for p in held) == sorted(
                [p[n] for n in names] for p in listed
            ), asked
        return followers[0].current_prices()

    with hosting(postos.asgi(site.root, database_url=site.database_url)) as server:
        followers = [follower(server, **asked) for asked in questions]
        site.run("build", write_registry(tmp_path / "a.csv", stations), "--edition", "2024-04-01")
        week("first", range(1, 13), "4,10", "15/04/2024")
        assert len(check()) == 10
        week("gas", (2, 9), "4,50", "23/04/2024", "GNV")
        page = server.json(f"/v1/changes?full=true&prices=true&since={followers[0].checkpoint}")
        assert (list(page["prices"]), page["records"]) == ([cnpj(2), cnpj(9)], [])
        week("correction", range(3, 10), "4,01", "15/04/2024")
        stations = [*stations[:7], station(8, BANDEIRA="VIBRA"), *map(station, (9, 10, 11))]
        site.run("build", write_registry(tmp_path / "b.csv", stations), "--edition", "2024-05-01")
        assays = [(4, "7", "2024-04-02", "Cor", "Azul", "Não")]
        site.run("build", write_assays(tmp_path / "pmqc.csv", assays))
        assert len(check()) == 13
        week("late", (1,), "4,30", "15/07/2024")
        assert len(check()) == 1
        site.run("retract", "late.csv", "correction.csv", "--reason", "wrong")
        assert {each["price"] for each in check()} == {4.10, 4.50}
        site.run("rollback", 2)
        assert len(check()) == 10


def test_a_follower_takes_a_new_error_estimate_without_a_generation(town, site):
    shutil.copytree(town.root, site.root)
    with hosting(postos.asgi(site.root)) as server:
        (copy := follower(server)).catch_up()
        errors = {"anp_point": 48.0, "anp_point_confirmed": 20.0, "osm_address": 30.0}
        with site.workspace() as place, place.store.write() as connection:
            estimate = "INSERT INTO calibrations VALUES (99, 2, ?, '[]', '[]')"
            connection.exec_driver_sql(estimate, (json.dumps(errors),))
        copy.catch_up()
    assert copy.stations() == exported(site)
    assert {48.0, 20.0, None} <= {s["error_p95_m"] for s in copy.stations().values()}


def test_a_follower_of_another_directory_starts_again(server, site, tmp_path):
    site.run("build", write_api_page(tmp_path / "page.json", [station(50)]))
    with hosting(postos.asgi(site.root)) as other:
        (copy := follower(other)).catch_up()
    copy.url = server.url
    copy.catch_up()
    assert len(copy.stations()) == 31
    assert cnpj(50) not in copy.stations()
    again = f"/v1/changes?since={copy.checkpoint}&full=true"
    assert server.json(f"{again}&prices=true")["reset"] is False
    assert server.json(f"{again}&prices=true&uf=MT")["reset"] is server.json(again)["reset"] is True


@pytest.mark.parametrize(
    "query", ["since=2", "since=0&from=0", "from=2&to=1", "uf=XX", "prices=true"]
)
def test_a_bad_start_is_refused(server, query):
    assert server.error(f"/v1/changes?{query}")[0] == 400


def test_generations_are_listed_newest_first(server):
    first = server.json("/v1/generations?limit=1")
    second = server.json(f"/v1/generations?limit=1&after={first['next']}")
    (newest,), (oldest,) = first["generations"], second["generations"]
    assert (newest["number"], newest["cause"]) == (2, "page.json")
    assert (oldest["number"], oldest["editions"], second["next"]) == (1, {"MT": "2026-06-27"}, None)


def test_a_lookup_accounts_for_every_key(server, town):
    stations, unknown_id = town.stations(), "5b0c7d0e-3f7a-5c1d-9a55-0d3f6f1f7a10"
    keys = [format_cnpj(IPE), cnpj(999), stations[cnpj(1)]["station_id"].upper(), IPE, "\x00x"]
    found = server.json("/v1/stations/lookup", {"keys": [*keys, unknown_id]})
    assert found["stations"] == [stations[IPE], stations[cnpj(1)]]
    assert (found["missing"], list(found["invalid"])) == ([cnpj(999), unknown_id], ["\x00x"])
    earlier = server.json("/v1/stations/lookup", {"keys": [cnpj(1)], "generation": 1})
    assert earlier["missing"] == [cnpj(1)]
    assert server.json("/v1/stations/lookup", {"keys": [unknown_id] * 1000})["stations"] == []
    assert "1000" in server.error("/v1/stations/lookup", {"keys": [IPE] * 1001})[2]
