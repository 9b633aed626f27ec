"""A dump holds all that cannot be downloaded again, and is restored whole or not at all."""

import json
import os
import shutil
import signal
import sqlite3
import zipfile
from contextlib import closing
from datetime import date

import pytest

from postos.directory.stores import copying
from postos.pipeline import backup, dump_format
from tests.compatibility.store_sample import REJECTED, SAMPLES, contents
from tests.directory.test_crashes import in_child
from tests.samples import (
    inspected,
    price,
    rows,
    write_assays,
    write_inspections,
    write_osm_sites,
    write_registry,
    write_survey,
)
from tests.site import Site

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

SETTINGS = """
proxy = "http://ops:hunter1@proxy.example.org:3128"  # was hunter2
[registry]
contract = "v2"
[states]
registry_authorizes = true
[mirrors]
"www.gov.br" = "https://ops:hunter3@mirror.example.org"
[receita]
share_url = "https://example.org/s/hunter4"
[review]
token = "hunter5"
"""


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    """With verdicts, an undo, an act, prices, a hold, old evidence, and a rollback."""
    folder = tmp_path_factory.mktemp("lived")
    site = Site(folder / "workspace")
    shutil.unpack_archive(SAMPLES / "0.1.0/workspace.zip", site.root)
    (site.root / "postos.toml").write_text(SETTINGS)
    (folder / "towns.json").write_text('[{"municipio-id":5103403,"municipio-nome":"Cuyabá"}]')
    later = write_osm_sites(folder / "osm-fuel.geojson", range(1, 21))
    survey = write_survey(folder / "prices.csv", [price(1), price(1, "5,799", "16/04/2024")])
    assays = write_assays(folder / "assays.csv", [(1, "7", "2024-04-15", "pH", "7,1", "SIM")])
    visits = write_inspections(folder / "visits.xlsx", [inspected(1, date(2024, 4, 15), 101)])
    registry = write_registry(folder / "more.csv", rows(1))
    site.run("build", registry, "--partial", "--edition", "2026-08-02")
    site.run("build", later, survey, assays, visits, folder / "towns.json")
    site.run("review", "undo", REJECTED, "--reviewer", "ops-team")
    site.run("retract", "cnefe.csv", "--reason", "old")
    site.run("extract", write_osm_sites(folder / "unpublished.geojson", [50]))
    site.run("rollback", 2)
    site.run("dump", folder / "dump")
    return site


@pytest.fixture
def dump(lived):
    return lived.root.with_name("dump")


def tables(site):
    with site.workspace() as workspace, workspace.store.read() as connection:
        found = copying.tables_in_order(connection)
        return {table.name: list(copying.read_rows(connection, table)) for table in found}


def exports(site, path):
    found = []
    for generation in range(1, site.json("status")["newest_generation"] + 1):
        site.run("export", path, "--generation", generation, "--all", "--candidates")
        found.append(path.read_bytes())
    return found


def leftovers(site):
    return [path.name for path in site.root.glob("*") if path.name != ".lock"]


def test_every_generation_survives_the_way_to_postgis_and_back(lived, dump, postgis_site, tmp_path):
    postgis_site.run("publish")  # as one does to grant the roles first
    postgis_site.run("restore", dump)
    postgis_site.run("dump", tmp_path / "second")
    back = Site(tmp_path / "back")
    assert back.json("restore", tmp_path / "second")["generation"] == 2

    expected = exports(lived, tmp_path / "out.csv")
    assert len(set(expected)) > 4
    assert exports(postgis_site, tmp_path / "out.csv") == expected
    assert exports(back, tmp_path / "out.csv") == expected
    assert tables(back) == tables(lived)
    # Readers are rolled back to a generation without prices.
    assert [name for name, content in tables(back).items() if not content] == ["latest_prices"]
    for report in (["inputs"], ["review", "log", REJECTED]):
        assert back.json(*report) == lived.json(*report)
    assert back.workspace().towns().name("5103403") == "Cuyabá"

    # Replaced and retracted evidence came along, and so did the index of points.
    assert back.json("reinstate", "cnefe.csv")["new_generations"]
    later = [given for given in back.json("inputs") if given["file"] == "osm-fuel.geojson"][-1]
    back.run("retract", later["id"], "--reason", "wrong")
    tiers = back.json("publish")["tiers"]
    assert tiers["L2"] and tiers["L4"]
    assert back.json("near", "--lat", "-15.6", "--lon", "-56.1", "--radius", "9000")


def test_no_stored_table_or_column_is_left_out(lived, dump):
    """A migration may add one that the schema's declaration, which a dump follows, lacks."""
    with zipfile.ZipFile(dump) as archive:
        dumped = json.loads(archive.read("manifest.json"))["tables"]
    with closing(sqlite3.connect(lived.root / "directory.sqlite")) as database:
        stored = database.execute(
            "SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c "
            "WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' AND t.name <> 'postos_version'"
        )
        assert set(stored) == {(t["name"], column) for t in dumped for column in t["columns"]}


def test_settings_come_back_without_their_secrets(dump, site):
    with zipfile.ZipFile(dump) as archive:
        assert not any(b"hunter" in archive.read(name) for name in archive.namelist())
    site.run("restore", dump)
    settings = site.workspace().settings
    assert (settings.registry.contract, settings.proxy) == ("v2", "http://proxy.example.org:3128")
    assert settings.states.registry_authorizes
    assert settings.mirrors == {"www.gov.br": "https://mirror.example.org"}


def test_a_cut_or_altered_dump_is_refused_whole(dump, site, tmp_path):
    whole, bad = dump.read_bytes(), tmp_path / "bad"
    places = (10, len(whole) // 2, len(whole) - 200, len(whole) - 1)
    flipped = (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places)
    for content in (b"", whole[:-1], whole[:5000], whole + b"\n", *flipped):
        bad.write_bytes(content)
        assert "cut, altered" in site.error("restore", bad)
    assert not site.root.exists()


def rewritten(dump, path, change):
    """A dump with another manifest and a sound seal."""
    with zipfile.ZipFile(dump) as old, dump_format.writing(path) as writer:
        manifest = json.loads(old.read("manifest.json"))
        change(manifest)
        for name in set(old.namelist()) - {"manifest.json"}:
            writer.add_file(name, old.open(name))
        writer.add_manifest(manifest)
    return path


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m["files"].append("../outside"), "'../outside'"),
        (lambda m: m["files"].append("evidence/objects/../../../x.y"), "it holds"),
        (lambda m: m["tables"][-1].update(rows=10**6), "of its 1,000,000 rows"),
        (lambda m: m.update(schema_revision="9999"), "upgrade postos"),
        (lambda m: m.update(format_version=2), "upgrade postos"),
    ],
)
def test_a_failed_restore_leaves_nothing(dump, site, tmp_path, change, cause):
    assert cause in site.error("restore", rewritten(dump, tmp_path / "bad", change))
    assert leftovers(site) == []


def test_only_an_empty_workspace_and_store_take_a_dump(lived, dump, postgis_site, tmp_path):
    assert "is not empty" in lived.error("restore", dump)
    postgis_site.run("build", write_registry(tmp_path / "r.csv", rows(2)))
    other = Site(tmp_path / "other", postgis_site.database_url)
    assert "already holds a directory" in other.error("restore", dump)
    assert (leftovers(other), len(other.stations())) == ([], 2)


def test_a_dump_overwrites_nothing_but_a_dump(lived, dump, site, tmp_path):
    assert "is no dump" in lived.error("dump", lived.root / "directory.sqlite")
    lived.run("dump", shutil.copy(dump, tmp_path))
    assert "nothing is published" in site.error("dump", tmp_path / "empty")


def test_build_sends_a_dump_to_restore(dump, site):
    assert "`postos restore`" in site.error("build", dump)


def test_a_dump_without_the_evidence_replaces_no_earlier_one(dump, site, tmp_path):
    shutil.unpack_archive(SAMPLES / "0.2.0/workspace.zip", site.root)
    shutil.rmtree(site.root / "evidence")
    earlier = shutil.copy(dump, tmp_path / "earlier")
    assert "is not replaced" in site.error("dump", earlier)
    assert earlier.read_bytes() == dump.read_bytes()
    assert "not whole" in site.run("dump", tmp_path / "new").err


@pytest.mark.parametrize("then", ["restore", "build"])
def test_a_restore_killed_before_its_commit_never_happened(dump, site, tmp_path, then):
    def killed_with_the_rows_written():
        backup._report = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        site.run("restore", dump)

    assert in_child(killed_with_the_rows_written) == -signal.SIGKILL
    assert "nothing is published" in site.error("list")
    if then == "restore":
        assert site.json("restore", dump)["generation"] == 2
    else:
        site.run("build", write_registry(tmp_path / "r.csv", rows(2)))
        assert [given["file"] for given in site.json("inputs")] == ["r.csv"]
        assert not (site.root / "postos.toml").exists()


def test_a_dump_is_of_one_moment_while_a_build_runs(any_site, tmp_path):
    export = write_osm_sites(tmp_path / "export.geojson", [1, 2])
    any_site.run("build", write_registry(tmp_path / "r.csv", rows(3)), export)
    before = tables(any_site)

    def build_after_the_first_table(_, done, __):
        if done == 1:
            later = write_registry(tmp_path / "r.csv", rows(4)), write_osm_sites(export, [2, 3])
            assert any_site.json("build", *later, "--edition", "2025-01-01")["changed"]

    with any_site.workspace() as workspace:
        backup.dump(workspace, tmp_path / "dump", build_after_the_first_table)
    restored = Site(tmp_path / "restored")
    restored.run("restore", tmp_path / "dump")
    assert tables(restored) == before
    assert not restored.json("publish")["changed"]


def test_a_dump_of_an_earlier_schema_is_restored_through_the_migrations(postgis_site, tmp_path):
    old = Site(tmp_path / "old")
    shutil.unpack_archive(SAMPLES / "0.1.0/workspace.zip", old.root)
    names = (
        "runs assertions supersessions facts pmqc_samples quarantine run_outcomes stations "
        "transitions reviews generations calibrations head station_versions"
    )
    with (
        closing(sqlite3.connect(old.root / "directory.sqlite")) as database,
        dump_format.writing(tmp_path / "dump") as writer,
    ):
        for name in names.split():
            cursor = database.execute(f"SELECT * FROM {name}")
            writer.add_table(name, [column[0] for column in cursor.description], cursor)
        versions = {"postos_version": "0.1.0", "schema_revision": "0001", "dumped_at": ""}
        writer.add_manifest(dump_format.Manifest(**versions, tables=writer.tables, files=[]))
    assert "the database lacks" in postgis_site.run("restore", tmp_path / "dump").err
    assert contents(postgis_site) == contents(old)
