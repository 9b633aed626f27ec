"""What version 0.1.0 stored can be retracted, and its migration survives a kill."""

import gzip
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from postos.domain.addresses.municipality import bundled_table, table_file
from tests.compatibility.store_sample import SAMPLES, SUSPENDED
from tests.directory.test_crashes import in_child
from tests.samples import cnpj, rows, write_registry

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

# Made by 0.1.0 from `tests.samples`, in this order: february.csv (stations 1-4); january.csv (1-5),
# which it called stale; five-columns.csv, which erased station 4's address; pmqc-a.csv (1, 2) and
# pmqc-b.csv (3); acts.csv (1 suspended; 2 suspended, then authorized); future-acts.csv (1 revoked
# in 2052); and typo.csv (1-3, another brand) with the edition 2062-03-01.
MISTAKES = Path(__file__).parent / "stored/mistakes-0.1.0.sqlite.gz"


@pytest.fixture
def mistaken(site):
    site.root.mkdir()
    (site.root / "directory.sqlite").write_bytes(gzip.decompress(MISTAKES.read_bytes()))
    return site


@pytest.fixture
def released(any_site, request):
    sample = SAMPLES / "0.1.0"
    shutil.unpack_archive(sample / "workspace.zip", any_site.root)
    if any_site.database_url:
        (any_site.root / "directory.sqlite").unlink()
        psql = [request.getfixturevalue("postgres").binaries / "psql", "-Xq", any_site.database_url]
        dump = gzip.decompress((sample / "postgis.sql.gz").read_bytes())
        subprocess.run(psql, input=dump, check=True, stdout=subprocess.DEVNULL)
    return any_site


def retract(site, *names):
    return site.run("retract", *names, "--reason", "a mistake")


def column(site, name):
    return [station[name] for station in site.stations().values()]


def test_a_directory_frozen_by_a_future_edition_is_cured(mistaken, tmp_path):
    retracted = {g["file"]: g["note"] for g in mistaken.json("inputs") if g["state"] == "retracted"}
    assert retracted == dict.fromkeys(("typo.csv", "future-acts.csv"), "it is dated in the future")
    later = write_registry(tmp_path / "april.csv", rows(4, BANDEIRA="RAIZEN"))
    mistaken.run("build", later, "--edition", "2025-04-01")
    assert column(mistaken, "brand") == ["RAIZEN"] * 4 + ["VIBRA"]
    assert column(mistaken, "authorization")[:2] == ["suspended", "authorized"]
    mistaken.run("export", tmp_path / "out.csv", "--all")
    assert "2062-" not in (tmp_path / "out.csv").read_text()


def test_what_the_release_misread_is_mended_by_the_next_publish(mistaken):
    assert column(mistaken, "address")[3:] == [None]
    mistaken.run("publish")
    assert column(mistaken, "address")[3:] == [row["ENDERECO"] for row in rows(2, start=4)]
    assert column(mistaken, "authorization") == [
        *("suspended", "authorized", "unknown", "suspended", "unknown")
    ]
    assert column(mistaken, "first_seen") == ["2025-01-01"] * 5


def test_each_old_file_of_samples_goes_alone(mistaken):
    retract(mistaken, "pmqc-a.csv")
    shown = [mistaken.json("show", cnpj(number)) for number in (1, 2, 3)]
    assert [len(station["candidates"]) for station in shown] == [0, 0, 1]


def test_the_new_fields_are_filled_in_before_any_publish(released):
    new_fields = ("cnpj_root", "sign", "authorized_on", "brand_since", "predecessor")
    migrated = [column(released, name) for name in new_fields]
    assert all(any(values) for values in migrated[:4])
    released.run("publish")
    assert [column(released, name) for name in new_fields] == migrated
    retract(released, "acts.csv")
    assert released.json("show", SUSPENDED)["authorization"] == "unknown"


@pytest.mark.parametrize("step", ["_fill_new_fields", "_copy_runs", "import_files", "write"])
def test_a_kill_in_mid_migration_loses_nothing(released, step):
    def die_late(frame, event, _):
        if event == "return" and frame.f_code.co_name == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def killed():
        sys.setprofile(die_late)
        return released.run("list").code

    assert in_child(killed) == -signal.SIGKILL
    assert released.json("show", SUSPENDED)["transitions"][0]["reference"] == "act 1"
    kinds = [given["kind"] for given in released.json("inputs")]
    assert (kinds.count("acts"), kinds.count("osm-geojson")) == (1, 1)
    assert released.json("publish")["tiers"]["L2"]


def test_a_sample_file_that_was_kept_without_its_results_is_read_again(site):
    shutil.unpack_archive(SAMPLES / "0.2.0/workspace.zip", site.root)
    for outcome in ("applied", "unchanged"):
        (report,) = site.json("build", *site.root.glob("raw/*/pmqc.csv"))["inputs"]
        assert report["outcome"] == outcome
    assert [given["kind"] for given in site.json("inputs")].count("pmqc") == 1


def test_what_0_2_stored_of_prices_and_towns_is_all_there(site):
    shutil.unpack_archive(SAMPLES / "0.2.0/workspace.zip", site.root)
    with closing(sqlite3.connect(site.root / "directory.sqlite")) as database:
        prices = database.execute("SELECT * FROM prices ORDER BY id").fetchall()
    (site.root / "municipalities.json").write_bytes(table_file(bundled_table().by_code.values()))

    def listed():
        found = site.json("prices", "--since", "2020-01-01")
        return [(s["cnpj"], s["product"], s["price"], s["collected_on"]) for s in found]

    before = listed()
    for outcome in ("applied", "unchanged"):  # the first adds the sellers' towns and brands
        reports = site.json("build", *site.root.glob("raw/*/prices.csv"))["inputs"]
        assert {report["outcome"] for report in reports} == {outcome}
    assert listed() == before != []
    assert "localidades" in [given["kind"] for given in site.json("inputs")]
    with closing(sqlite3.connect(site.root / "directory.sqlite")) as database:
        assert database.execute("SELECT * FROM prices ORDER BY id").fetchall() == prices


@pytest.mark.parametrize("name", ["evidence/index.json", "municipalities.json"])
def test_a_damaged_file_of_an_old_workspace_is_named_and_nothing_is_upgraded(site, name):
    shutil.unpack_archive(SAMPLES / "0.2.0/workspace.zip", site.root)
    (site.root / name).write_text("{")
    assert f"{name} is damaged" in site.error("list")
    (site.root / name).unlink()
    assert site.stations()
