"""Evidence is an input like any other: listed, held when implausible, and taken back."""

import os
import shutil
import signal

import pytest

from postos.directory.inputs import log
from postos.pipeline.cache import Cache
from tests.compatibility.store_sample import SAMPLES
from tests.directory.test_crashes import in_child
from tests.reference import ROOT
from tests.samples import rows, write_osm_sites, write_registry

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def give(site, name, numbers, *flags, command="build", code=0, **options):
    path = write_osm_sites(site.root.parent / name, numbers, **options)
    result = site.json(command, path, *flags, code=code)
    return (result["evidence"] if command == "build" else result)[0]


def start(site):
    site.run("build", write_registry(site.root.with_name("registry.csv"), rows(8)))
    return give(site, "export.geojson", range(1, 7), day="2025-01-01")


def pins(site, *flags):
    return {key for key, station in site.stations(*flags).items() if station["latitude"]}


def states(site):
    return [given["state"] for given in site.json("inputs") if given["kind"] == "osm-geojson"]


def retract(site, *names):
    return site.json("retract", *names, "--reason", "a mistake")


def test_retracting_a_file_brings_back_the_one_it_replaced_even_after_prune(any_site):
    site = any_site
    first = start(site)
    before = site.stations()
    second = give(site, "export.geojson", range(3, 9), day="2025-02-01")
    after = site.stations()
    listed = [(g["id"], g["file"], g["edition"], g["state"]) for g in site.json("inputs")[1:]]
    assert listed == [
        (first["id"], "export.geojson", "2025-01-01", "replaced"),
        (second["id"], "export.geojson", "2025-02-01", "applied"),
    ]
    site.run("prune", "--older-than", "0d")

    previewed = retract(site, second["id"], "--dry-run")
    assert (site.stations(), states(site)) == (after, ["replaced", "applied"])
    assert retract(site, second["id"])["changes"] == previewed["changes"]
    assert (site.stations(), states(site)) == (before, ["applied", "retracted"])

    for command in ("build", "extract"):
        said = site.run(command, site.root.with_name("export.geojson"), "--accept-held").out
        assert f"retracted (a mistake) and stays so; `postos reinstate {second['id']}`" in said
    site.run("prune", "--older-than", "0d")
    assert not site.json("publish")["changed"]
    site.run("reinstate", second["id"])
    assert site.stations() == after != before


def test_retracting_an_edition_in_the_middle_revives_no_older_one(site):
    start(site)
    middle = give(site, "export.geojson", range(2, 8))
    give(site, "export.geojson", range(3, 9))
    assert not retract(site, middle["id"])["changed"]
    assert states(site) == ["replaced", "retracted", "applied"]


@pytest.mark.parametrize(
    ("command", "name", "numbers", "left_if_accepted"),
    [
        ("build", "export.geojson", [], 0),
        ("build", "export (1).geojson", [1, 2], 2),
        ("extract", "postos-mt.geojson", [], 6),
    ],
)
def test_a_file_with_under_half_the_sites_is_held(site, command, name, numbers, left_if_accepted):
    start(site)
    for _ in range(2):
        report = give(site, name, numbers, command=command, code=3)
        assert f"{len(numbers)} sites where export.geojson has 6" in report["note"]
    assert site.json("publish")["pinned"] == 6
    assert states(site) == ["applied", "held"]
    assert f"{name} is held" in site.run("status").out

    give(site, name, numbers, "--accept-held", command=command)
    assert site.json("publish")["pinned"] == left_if_accepted
    assert site.json("status")["held"] == []


def test_a_hold_ends_by_a_sound_file_or_by_publishing_it(site):
    start(site)
    give(site, "other.geojson", [], code=3)
    give(site, "export.geojson", [1, 2, 3])
    assert site.json("publish", "--accept-held")["pinned"] == 3
    assert states(site) == ["replaced", "replaced", "applied"]
    give(site, "export.geojson", [1], code=3)
    assert site.json("publish", "--accept-held")["pinned"] == 1


def test_census_rows_are_compared_within_the_towns_that_both_files_hold(site, tmp_path):
    site.run("build", ROOT / "examples")
    before, cut = site.stations(), tmp_path / "cut.csv"
    cut.write_bytes(b"".join((ROOT / "examples/cnefe.csv").read_bytes().splitlines(True)[:3]))
    assert "2 sites where cnefe.csv has 7" in site.run("build", cut, code=3).err
    assert site.stations() == before


def test_the_same_files_again_add_nothing_to_the_log(site):
    for _ in range(2):
        site.run("build", ROOT / "examples")
    with site.workspace() as workspace, workspace.store.read() as connection:
        assert len(log.all_inputs(connection)) == len(list((ROOT / "examples").iterdir()))


def test_one_bad_file_stages_none_of_the_others(site, tmp_path):
    start(site)
    before, good = site.json("inputs"), write_osm_sites(tmp_path / "other.geojson", [8])
    (tmp_path / "bad.csv").write_text("COD_UNICO_ENDERECO\n")
    registry = write_registry(tmp_path / "later.csv", rows(9))
    assert "bad.csv" in site.error("build", registry, good, tmp_path / "bad.csv")
    assert site.json("inputs") == before


def test_damaged_evidence_says_what_to_do(site):
    start(site)
    with site.workspace() as workspace, workspace.store.write() as connection:
        connection.exec_driver_sql("DROP TRIGGER kept_rows_no_update")
        connection.exec_driver_sql("UPDATE kept_rows SET content = x'00'")
    assert "restore a backup" in site.run("doctor", code=1).out


def test_a_retraction_killed_before_its_commit_has_no_effect(site):
    given = start(site)

    def killed_once_the_cache_is_written():
        Cache.__exit__ = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        retract(site, given["id"])

    assert in_child(killed_once_the_cache_is_written) == -signal.SIGKILL
    assert (states(site), len(pins(site, "--as-of", "2025-01-01"))) == (["applied"], 6)
    assert not site.json("publish")["changed"]


def test_evidence_can_be_retracted_before_there_is_a_directory(site, tmp_path):
    retract(site, give(site, "export.geojson", [1], command="extract")["id"])
    assert site.json("build", write_registry(tmp_path / "r.csv", rows(2)))["pinned"] == 0


def test_evidence_stored_by_0_1_is_listed_and_can_be_retracted(site):
    shutil.unpack_archive(SAMPLES / "0.1.0/workspace.zip", site.root)
    assert states(site) == ["applied"]
    assert retract(site, "osm-fuel.geojson")["tiers"]["L2"] == 0
    (report,) = site.json("build", ROOT / "examples/osm-fuel.geojson")["evidence"]
    assert report["state"] == "retracted"
    assert site.json("reinstate", report["id"])["tiers"]["L2"] > 0
