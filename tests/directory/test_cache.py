"""The cache of matches saves time and changes nothing else."""

import os
import random
import shutil
import sqlite3
import struct
from contextlib import closing

import pytest

from postos.locate import stages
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
    monkeypatch.delattr(stages.Locator, "update")
    town.run("review", "reject", t.BY_ADDRESS, *SIGNED, "--dry-run")
    town.run("review", "accept", t.BY_ADDRESS, *SIGNED)
    assert town.stations()[t.BY_ADDRESS]["location_quality"] == "reviewed"
    town.run("review", "undo", t.BY_ADDRESS, *SIGNED)
    assert town.stations()[t.BY_ADDRESS]["location_quality"] == "anp-reported"


def test_a_verdict_keeps_no_trace_of_a_quiet_day_that_is_retracted(town, tmp_path):
    before = town.stations()[t.BY_ADDRESS]["last_seen"]
    quiet = town.json("build", tmp_path / "town/api.json", "--edition", "2025-06-01")
    assert not quiet["changed"]
    town.run("review", "accept", t.BY_ADDRESS, *SIGNED)
    retracted = town.json("retract", quiet["inputs"][0]["id"], "--reason", "test")
    town.run("rollback", retracted["generation"])  # readers then get the stored date
    assert town.stations()[t.BY_ADDRESS]["last_seen"] == before


def delete(file):
    file.unlink()


def cut(file):
    file.write_bytes(file.read_bytes()[:40_000])


def move_a_point(file):
    site_latitude = t.osm_site(1, 20)["geometry"]["coordinates"][1]
    latitude, elsewhere = (struct.pack(">d", site_latitude + shift) for shift in (0, 0.01))
    assert latitude in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(latitude, elsewhere))


def lose_rows(file):
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("DELETE FROM stations_on_site")


def make_unwritable(file):
    """Permissions would not stop root."""
    shutil.rmtree(file.parent)
    file.parent.touch()


@pytest.mark.parametrize("harm", [delete, cut, move_a_point, lose_rows, make_unwritable, None])
def test_a_damaged_or_outdated_cache_changes_nothing(town, tmp_path, harm):
    outdated = shutil.copytree(town.root / "cache", tmp_path / "outdated")
    moved = t.stations()[0] | {"point": t.moved(t.place(1), 10)}
    town.run("build", write_api_page(tmp_path / "new.json", [moved]),
             "--partial", "--edition", "2025-06-01")  # fmt: skip
    sound = Site(shutil.copytree(town.root, tmp_path / "sound"))
    if harm:
        harm(*town.root.glob("cache/*.sqlite"))
    else:
        shutil.copytree(outdated, town.root / "cache", dirs_exist_ok=True)
    for site in (town, sound):
        site.run("review", "accept", t.BY_ADDRESS, *SIGNED, "--candidate", "osm:node/1")
        site.run("review", "undo", t.BY_ADDRESS, *SIGNED)
        site.run("build", tmp_path / "new.json", "--partial", "--edition", "2025-06-02")
    assert published(town) == published(sound)


def test_a_row_that_decayed_on_disk_is_made_again(town):
    (file,) = town.root.glob("cache/*.sqlite")
    status = file.stat()
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("INSERT INTO companies VALUES (?, x'c1')", [t.ANP_ONLY])
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    (town.root / "postos.toml").write_text("[locations]\nd1_anp_reported = false\n")
    town.run("publish")
    assert town.stations()[t.ANP_ONLY]["latitude"] is None


def test_a_verdict_is_published_from_a_cache_that_decayed_on_disk(town):
    (file,) = town.root.glob("cache/*.sqlite")
    status = file.stat()
    with closing(sqlite3.connect(file)) as database, database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE name != 'publication'")
        for (name,) in tables.fetchall():
            database.execute(f"UPDATE {name} SET value = x'c1'")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    town.run("review", "accept", t.BY_ADDRESS, *SIGNED)
    assert town.stations()[t.BY_ADDRESS]["location_quality"] == "reviewed"


def test_only_its_own_outdated_files_are_deleted_from_the_folder(site, tmp_path):
    (folder := site.root / "cache").mkdir(parents=True)
    for name in ("notes.sqlite", "postos-0.0.1-locate-rules-v1.sqlite"):
        (folder / name).touch()
    site.run("build", write_api_page(tmp_path / "1.json", [row(1)]))
    assert [path.name for path in folder.iterdir() if not path.stat().st_size] == ["notes.sqlite"]
