"""The cache of matches saves time and changes nothing else."""

import random
import shutil

import pytest

from postos.locate import incremental
from tests.directory.test_function_of_inputs import Extract, Prices, Samples, Snapshot
from tests.review import town as t
from tests.samples import row, write_api_page
from tests.site import Site

SIGNED = ("--reviewer", "ops-team", "--evidence", "seen from the street")


def published(site):
    status, accuracy = site.json("status"), site.json("accuracy")
    with site.workspace() as workspace, workspace.store.read() as connection:
        schema = "postos." if site.database_url else ""
        query = f"SELECT coverage, product_names FROM {schema}generations ORDER BY number DESC"
        totals = tuple(connection.exec_driver_sql(query).first())
    return site.stations(), status["editions"], totals, accuracy | {"published_at": None}


def test_any_sequence_publishes_the_same_without_the_cache(any_site, tmp_path):
    rng, uncached = random.Random(bool(any_site.database_url)), Site(tmp_path / "uncached")
    kinds = [*[Snapshot] * 4, Extract, Samples, Prices, "reject", "accept"]
    for number, kind in enumerate([Snapshot, Extract, *rng.sample(kinds, len(kinds))]):
        if isinstance(kind, type):
            step = kind(rng, tmp_path / f"{number}.txt").give
        else:
            pinned = [cnpj for cnpj, s in any_site.stations().items() if s["latitude"]]
            point = ("--lat", "-15.7", "--lon", "-56.2") * (kind == "accept")
            verdict = ("review", kind, rng.choice(pinned), *SIGNED, *point)

            def step(site, verdict=verdict):
                site.run(*verdict)
                site.run("publish")

        shutil.rmtree(uncached.root / "cache", ignore_errors=True)
        for site in (any_site, uncached):
            step(site)
        assert published(any_site) == published(uncached), (number, kind)


def test_totals_follow_the_stations_that_changed(site, tmp_path):
    stations = [row(1, products=["GNV"], point=(-15.6, -56.1)), row(2, MUNICIPIO="SINOP")]
    site.run("build", write_api_page(tmp_path / "1.json", stations), "--edition", "2025-01-01")
    stations[0] = row(1, products=["gnv"])
    site.run("build", write_api_page(tmp_path / "2.json", stations), "--edition", "2025-01-02")
    assert published(site)[2] == ('{"MT":{"L5":2}}', '["GASOLINA C COMUM","gnv"]')


@pytest.fixture
def town(site, tmp_path):
    site.run("build", t.write_town(tmp_path / "town"))
    return site


def test_verdicts_and_their_previews_match_nothing_again(town, monkeypatch):
    monkeypatch.delattr(incremental.Locator, "update")
    town.run("review", "reject", t.BY_ADDRESS, *SIGNED, "--dry-run")
    town.run("review", "accept", t.BY_ADDRESS, *SIGNED)
    assert town.stations()[t.BY_ADDRESS]["location_quality"] == "reviewed"
    town.run("review", "undo", t.BY_ADDRESS, *SIGNED)
    assert town.stations()[t.BY_ADDRESS]["location_quality"] == "anp-reported"


@pytest.mark.parametrize("harm", ["deleted", "cut", "garbled", "of an earlier publication"])
def test_a_cache_that_is_no_good_is_made_again(town, tmp_path, harm):
    (cache,) = (town.root / "cache").iterdir()
    earlier = cache.read_bytes()
    moved = t.stations()[0] | {"point": t.moved(t.place(1), 10)}
    town.run("build", write_api_page(tmp_path / "new.json", [moved]),
             "--partial", "--edition", "2025-06-01")  # fmt: skip
    sound = Site(shutil.copytree(town.root, tmp_path / "sound"))
    cache.unlink()
    if harm != "deleted":
        cache.write_bytes({"cut": earlier[:40_000], "garbled": b"?" * 999}.get(harm, earlier))
    for site in (town, sound):
        site.run("review", "accept", t.BY_ADDRESS, *SIGNED, "--candidate", "osm:node/1")
        site.run("review", "undo", t.BY_ADDRESS, *SIGNED)
        site.run("publish")
    assert published(town) == published(sound)
