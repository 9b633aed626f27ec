"""What a release stored opens whole, and can be built upon."""

import gzip
import json
import shutil
import subprocess

import pytest

from tests.compatibility.store_sample import REVIEWED, SAMPLES, contents
from tests.site import Site

each_sample = pytest.mark.parametrize("sample", sorted(SAMPLES.iterdir()), ids=lambda p: p.name)


def assert_holds(found, expected):
    """A later release may add fields."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == expected


@each_sample
def test_a_stored_directory(any_site, sample, request):
    shutil.unpack_archive(sample / "workspace.zip", any_site.root)
    if any_site.database_url:
        (any_site.root / "directory.sqlite").unlink()
        psql = request.getfixturevalue("postgres").binaries / "psql"
        dump = gzip.decompress((sample / "postgis.sql.gz").read_bytes())
        restore = [psql, "--no-psqlrc", "--set=ON_ERROR_STOP=1", any_site.database_url]
        subprocess.run(restore, input=dump, check=True, stdout=subprocess.DEVNULL)
    expected = json.loads(gzip.decompress((sample / "contents.json.gz").read_bytes()))
    assert_holds(contents(any_site), expected)

    (registry,) = any_site.root.glob("raw/*/registry.csv*")
    assert any_site.json("build", registry, "--edition", "2026-10-01")["changed"]
    stations = any_site.stations("--current")
    assert [s["station_id"] for s in stations.values()] == [
        s["station_id"] for s in expected["shown"]
    ]
    assert stations[REVIEWED]["location_quality"] == "reviewed"
    assert {"L2", "L3", "L4"} <= {station["tier"] for station in stations.values()}
    assert any_site.json("prune", "--older-than", "0d")["freed_bytes"] > 0


@each_sample
def test_stored_batches(sample, tmp_path):
    shutil.unpack_archive(sample / "workspace.zip", tmp_path / "old")
    batches = sorted((tmp_path / "old/batches").iterdir())
    assert batches
    for batch in batches:
        fresh = Site(tmp_path / batch.name)
        assert fresh.json("load", batch, "--accept-held")["inputs"][0]["accepted"] > 0


@pytest.mark.parametrize("dump", sorted(SAMPLES.glob("*/dump.zip")), ids=lambda p: p.parent.name)
def test_a_stored_dump(any_site, dump):
    any_site.run("restore", dump)
    expected = json.loads(gzip.decompress(dump.with_name("contents.json.gz").read_bytes()))
    assert_holds(contents(any_site), expected)
