"""A workspace and its store belong together, and neither is used with half of the other."""

import re
import shutil

import pytest

from tests.compatibility.store_sample import SAMPLES
from tests.reference import ROOT
from tests.samples import cnpj, rows, write_osm_sites, write_registry
from tests.site import Site

EXAMPLES = ROOT / "examples"


def unpack_0_1(site):
    shutil.unpack_archive(SAMPLES / "0.1.0/workspace.zip", site.root)


def only_the_database(site, folder):
    folder.mkdir()
    shutil.copy(site.root / "directory.sqlite", folder)
    return Site(folder)


@pytest.mark.parametrize("is_of_0_1", [False, True])
def test_a_database_without_its_evidence_is_refused_and_each_remedy_works(
    site, tmp_path, is_of_0_1
):
    unpack_0_1(site) if is_of_0_1 else site.run("build", EXAMPLES)
    given_again, going_without = (only_the_database(site, tmp_path / name) for name in "ab")
    expected = site.json("publish")["tiers"]

    # Some evidence, and even some of the right kind, is not the evidence.
    stray = write_osm_sites(tmp_path / "stray.geojson", [900])
    for command in (("publish",), ("list", "--as-of", "2026-08-01"), ("build", stray)):
        assert "this workspace lacks" in given_again.error(*command)
    assert "osm" in given_again.error("build", EXAMPLES / "cnefe.csv")
    files = (EXAMPLES / "osm-fuel.geojson", EXAMPLES / "boundaries.geojson")
    assert given_again.json("build", *files)["tiers"] == expected

    assert "this workspace lacks" in going_without.run("status").out
    assert "this workspace lacks" in going_without.run("doctor", code=1).out
    ids = re.search("postos retract (.*) --reason", going_without.error("publish"))[1].split()
    tiers = going_without.json("retract", *ids, "--reason", "lost")["tiers"]
    assert tiers["L2"] == tiers["L4"] == 0 < min(expected["L2"], expected["L4"])


def test_evidence_that_0_1_extracted_and_never_published_is_no_loss(site, tmp_path):
    unpack_0_1(site)
    later = write_osm_sites(tmp_path / "later.geojson", [900])
    site.run("extract", later)
    assert site.json("publish")["tiers"]["L2"] > 0


def test_two_workspaces_do_not_flap_by_their_evidence(postgis_site, tmp_path):
    one, other = postgis_site, Site(tmp_path / "other", postgis_site.database_url)
    export = write_osm_sites(tmp_path / "export.geojson", range(1, 5))
    one.run("build", write_registry(tmp_path / "r.csv", rows(8)), export)
    assert "export.geojson" in other.error("publish")
    assert not other.json("build", export)["changed"]

    later = other.json("build", write_osm_sites(export, range(1, 8)))
    assert "this workspace lacks" in one.error("publish")
    assert one.json("status")["pinned"] == later["pinned"] == 7
    other.run("retract", later["evidence"][0]["id"], "--reason", "wrong")
    assert [site.json("publish")["changed"] for site in (one, other)] == [False, False]


def test_two_workspaces_do_not_flap_by_their_settings(postgis_site, tmp_path):
    one = postgis_site
    pinned = one.json("build", EXAMPLES)["pinned"]
    other = Site(shutil.copytree(one.root, tmp_path / "other"), one.database_url)
    strict = "[locations]\nd1_anp_reported = false\n"
    (other.root / "postos.toml").write_text(strict)
    assert other.json("build", EXAMPLES, "--dry-run")["pinned"] < pinned
    assert other.json("publish")["pinned"] < pinned
    assert "d1_anp_reported = false" in one.error("build", EXAMPLES)

    (one.root / "postos.toml").write_text(strict)
    assert not one.json("publish")["changed"]
    (one.root / "postos.toml").unlink()
    assert one.json("publish")["pinned"] == pinned
    assert "d1_anp_reported = true" in other.error("publish")


@pytest.mark.parametrize("is_of_0_1", [False, True])
@pytest.mark.parametrize("is_set", [False, True], ids=["unset", "set"])
def test_another_store_is_not_started_without_a_word(postgis_site, tmp_path, is_set, is_of_0_1):
    sites = [Site(postgis_site.root), postgis_site]
    before, after = sites if is_set else sites[::-1]
    registry = write_registry(tmp_path / "r.csv", rows(2))
    before.run("build", registry)
    if is_of_0_1:
        (before.root / "store.json").unlink()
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
    unpack_0_1(on_sqlite)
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
