"""The database is the whole directory, and a workspace does not start another by accident."""

import json
import re
import shutil

import msgspec
import pytest

from postos.directory.inputs import kept_rows
from postos.domain.addresses import municipality
from postos.domain.addresses.municipality import Municipality, MunicipalityTable
from postos.evidence.rows import digest
from postos.pipeline import basis
from tests.compatibility.store_sample import REVIEWED, SAMPLES
from tests.reference import ROOT
from tests.samples import cnpj, rows, write_registry
from tests.site import Site

EXAMPLES = ROOT / "examples"
SETTINGS = '[locations]\nd2_address_point = false\n[registry]\ncontract = "v2"\n'


def unpack(site, version="0.1.0"):
    shutil.unpack_archive(SAMPLES / version / "workspace.zip", site.root)


def only_the_database(site, folder):
    if not site.database_url:
        folder.mkdir()
        shutil.copy(site.root / "directory.sqlite", folder)
    return Site(folder, site.database_url)


def test_the_database_alone_does_all_that_its_workspace_does(any_site, tmp_path):
    whole, towns = Site(tmp_path / "whole"), tmp_path / "towns.json"
    towns.write_text('[{"municipio-id":5103403,"municipio-nome":"Cuyabá"}]')
    for site in (any_site, whole):
        site.root.mkdir()
        (site.root / "postos.toml").write_text(SETTINGS)
        site.run("build", EXAMPLES, towns)
    alone = only_the_database(any_site, tmp_path / "alone")
    later = write_registry(tmp_path / "r.csv", rows(2, DATAVINCULACAO="01/01/2020"))
    for command in (
        ("review", "accept", REVIEWED, "--reviewer", "ops-team"),
        ("build", later, "--partial", "--edition", "2026-08-01"),
        ("retract", "osm-fuel.geojson", "--reason", "wrong"),
        ("reinstate", "osm-fuel.geojson"),
    ):
        before = whole.stations()
        for site in (alone, whole):
            site.run(*command)
        assert alone.stations() == whole.stations() != before, command
    assert {s["municipality"] for s in alone.stations().values()} == {"Cuyabá", "Várzea Grande"}
    assert alone.json("dump", tmp_path / "dump")["warnings"] == []
    (restored := Site(tmp_path / "restored")).run("restore", tmp_path / "dump")
    assert restored.stations("--as-of", "2026-07-01") == whole.stations("--as-of", "2026-07-01")


def test_a_table_of_settings_stands_until_another_takes_its_place(site):
    pinned, toml = site.json("build", EXAMPLES)["pinned"], site.root / "postos.toml"
    toml.write_text(SETTINGS)
    assert site.json("build", EXAMPLES, "--dry-run")["pinned"] < pinned
    # A server may hold an old postos.toml, so a verdict changes no setting.
    site.run("review", "accept", REVIEWED, "--reviewer", "ops-team")
    assert site.json("status")["pinned"] == pinned
    fewer = site.json("publish")["pinned"]
    toml.write_text('proxy = "http://proxy.example.org"')
    assert site.json("publish")["pinned"] == fewer < pinned
    assert "d2_address_point = false" in site.run("status").out
    toml.write_text("[locations]")
    assert site.json("publish")["pinned"] == pinned


def test_a_new_name_of_a_town_is_published_and_can_be_retracted(site, tmp_path):
    site.run("build", write_registry(tmp_path / "r.csv", rows(1)))
    (tmp_path / "towns.json").write_text('[{"municipio-id":5103403,"municipio-nome":"Cuyabá"}]')
    site.run("build", tmp_path / "towns.json")
    assert site.stations()[cnpj(1)]["municipality"] == "Cuyabá"
    site.run("retract", "towns.json", "--reason", "wrong")
    assert site.stations()[cnpj(1)]["municipality"] == "Cuiabá"


def test_a_new_bundled_table_is_published(site, tmp_path, monkeypatch):
    site.run("build", write_registry(tmp_path / "r.csv", rows(1)))
    table = municipality.table_file([Municipality("MT", "5103403", ("Cuyabá", "Cuiabá"))])
    monkeypatch.setattr(basis, "bundled_sha256", lambda: "another")
    monkeypatch.setattr(kept_rows, "refreshed_table", lambda: MunicipalityTable(table, ""))
    assert site.json("publish")["changes"]["changed"] == 1


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_an_old_database_without_its_evidence_is_refused_and_each_remedy_works(
    site, tmp_path, version
):
    unpack(site, version)
    given_again, going_without, brought = (only_the_database(site, tmp_path / n) for n in "abc")
    expected = site.json("publish")["tiers"]
    assert only_the_database(site, tmp_path / "upgraded").json("locate")["tiers"]["L2"]

    for command in (("publish",), ("list", "--as-of", "2026-08-01")):
        assert "the database lacks" in given_again.error(*command)
    assert "osm" in given_again.error("build", EXAMPLES / "cnefe.csv")
    files = (EXAMPLES / "osm-fuel.geojson", EXAMPLES / "boundaries.geojson")
    assert given_again.json("build", *files)["tiers"] == expected

    brought.run("list")
    shutil.copytree(site.root / "evidence", brought.root / "evidence")
    assert brought.json("publish")["tiers"] == expected

    assert "The database lacks" in going_without.run("status").out
    assert "the database lacks" in going_without.run("doctor", code=1).out
    ids = re.search("postos retract (.*) --reason", going_without.error("publish"))[1].split()
    tiers = going_without.json("retract", *ids, "--reason", "lost")["tiers"]
    assert tiers["L2"] == tiers["L4"] == 0 < min(expected["L2"], expected["L4"])


def test_other_evidence_does_not_pass_for_what_0_1_published_with(site):
    unpack(site)
    index = json.loads((site.root / "evidence/index.json").read_text())
    (scan,) = (scan for scan in index["scans"] if scan["report"]["kind"] == "osm-geojson")
    objects = site.root / "evidence/objects"
    fewer = msgspec.msgpack.encode(
        msgspec.msgpack.decode((objects / scan["rows"]).read_bytes())[:9]
    )
    (objects / scan["rows"]).unlink()
    scan["rows"] = f"{digest(fewer)}.msgpack"
    (objects / scan["rows"]).write_bytes(fewer)
    (site.root / "evidence/index.json").write_text(json.dumps(index))
    assert "the osm files given to 0.1" in site.error("publish")


@pytest.mark.parametrize("is_of_0_1", [False, True])
@pytest.mark.parametrize("is_set", [False, True], ids=["unset", "set"])
def test_another_store_is_not_started_without_a_word(postgis_site, tmp_path, is_set, is_of_0_1):
    sites = [Site(postgis_site.root), postgis_site]
    before, after = sites if is_set else sites[::-1]
    registry = write_registry(tmp_path / "r.csv", rows(2))
    before.run("build", registry)
    if is_of_0_1:
        (before.root / "store.json").unlink()
        (before.root / "batches/any").mkdir(parents=True)
    acts = tmp_path / "acts.csv"
    acts.write_text(f"cnpj,kind,state,date,reference\n{cnpj(1)},act,suspended,2025-02-01,act 1\n")
    builds = ("build", registry), ("build", registry, "--dry-run")
    for command in (*builds, ("publish",), ("record", acts), ("dump", tmp_path / "dump")):
        assert "`postos dump` and `postos restore`" in after.error(*command)
    assert "POSTOS_DATABASE_URL" in after.run("status").out
    assert "`postos dump` and `postos restore`" in after.run("doctor", code=1).out
    after.run("publish", "--start-empty")
    assert after.json("build", registry)["new_generations"] == [1]


def test_doctor_upgrades_nothing(postgis_site):
    on_sqlite = Site(postgis_site.root)
    unpack(on_sqlite)
    stored = on_sqlite.root / "directory.sqlite"
    content = stored.read_bytes()
    on_sqlite.run("doctor")
    postgis_site.run("doctor", code=1)
    assert stored.read_bytes() == content


def test_a_first_build_that_fails_pairs_nothing(postgis_site, tmp_path):
    registry = write_registry(tmp_path / "r.csv", rows(2))
    (tmp_path / "cut.geojson").write_text('{"generator": "overpass", "features": [{')
    postgis_site.error("build", registry, tmp_path / "cut.geojson")
    assert Site(postgis_site.root).json("build", registry)["stations"] == 2
