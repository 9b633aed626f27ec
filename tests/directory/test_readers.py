"""Readers who may not write, and readers under whom the directory is replaced."""

import gzip
import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

import postos
from postos.web.app import create_app
from tests.compatibility.store_sample import SAMPLES
from tests.directory.test_crashes import in_child
from tests.samples import rows, write_registry
from tests.site import Site
from tests.web.serving import hosting

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
NOBODY = 65534


@pytest.fixture
def public_folder():
    """Outside pytest's own folder, which only its owner may enter."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.mark.parametrize(
    ("is_of_0_1", "file_mode", "folder_mode"),
    [(False, 0o444, 0o777), (False, 0o666, 0o555), (True, 0o444, 0o555)],
)
def test_a_read_only_directory_can_be_queried(public_folder, is_of_0_1, file_mode, folder_mode):
    site, twin = Site(public_folder / "a b?c#d%20"), Site(public_folder / "twin")
    shutil.unpack_archive(SAMPLES / "0.1.0/workspace.zip", twin.root)
    if not is_of_0_1:
        twin.run("publish")
    shutil.copytree(twin.root, site.root)
    commands = (("list",), ("near", "--lat", "-15.6", "--lon", "-56.1", "--radius", "9000"))
    expected = [twin.json(*command) for command in (*commands, ("inputs",))]
    twin.run("status"), twin.run("rollback", 1)  # imports all that the child will need
    (site.root / "directory.sqlite").chmod(file_mode)
    site.root.chmod(folder_mode)
    before = sorted(site.root.iterdir()), (site.root / "directory.sqlite").read_bytes()

    def read():
        if os.geteuid() == 0:
            os.setgid(NOBODY)
            os.setuid(NOBODY)
        assert [site.json(*command) for command in (*commands, ("inputs",))] == expected
        site.run("status")
        return 0 if "is read-only" in site.error("rollback", 1) else 1

    assert in_child(read) == 0
    assert before == (sorted(site.root.iterdir()), (site.root / "directory.sqlite").read_bytes())


def test_a_reader_role_is_told_who_must_upgrade_the_database(postgis_site, postgres, tmp_path):
    user = f"user_{uuid.uuid4().hex}"
    script = gzip.decompress((SAMPLES / "0.1.0/postgis.sql.gz").read_bytes()).decode() + (
        f"CREATE ROLE {user} LOGIN; GRANT USAGE ON SCHEMA postos TO {user};"
        f"GRANT SELECT ON ALL TABLES IN SCHEMA postos TO {user};"
    )
    psql = [postgres.binaries / "psql", "--no-psqlrc", postgis_site.database_url]
    subprocess.run(psql, input=script.encode(), check=True, stdout=subprocess.DEVNULL)
    reader = Site(tmp_path / "reader", postgis_site.database_url.replace("postgres@", f"{user}@"))
    assert "have its owner run `postos status`" in reader.error("list")
    postgis_site.run("status")
    assert reader.json("list") and reader.json("status") and reader.json("inputs")


def swap_folder(old, new):
    old.rename(old.with_name("aside"))
    new.rename(old)


def swap_file(old, new):
    (new / "directory.sqlite").replace(old / "directory.sqlite")


def overwrite_file(old, new):
    shutil.copyfile(new / "directory.sqlite", old / "directory.sqlite")


@pytest.mark.parametrize("swap", [swap_folder, swap_file, overwrite_file])
def test_an_open_directory_notices_a_swap(site, tmp_path, swap):
    def build(place, count, brand, edition):
        registry = write_registry(tmp_path / "r.csv", rows(count, BANDEIRA=brand))
        place.run("build", registry, "--edition", edition)

    other = Site(tmp_path / "other")
    for place in (site, other):
        build(place, 2, "VIBRA", "2025-01-01")
    build(other, 90, "RAIZEN", "2025-02-01")
    with postos.open(site.root) as directory:
        assert len(directory.list()) == 2
        # While it is open, so that the old file's log would be left beside the new one.
        build(site, 3, "ALE", "2025-02-01")
        assert len(directory.list()) == 3
        swap(site.root, other.root)
        assert len(directory.list(brand="RAIZEN")) == 90


def test_a_server_notices_a_swap_and_its_tags_do_too(site, tmp_path):
    other = Site(tmp_path / "other")
    for place, brand in ((site, "VIBRA"), (other, "ALE")):
        place.run("build", write_registry(tmp_path / "r.csv", rows(2, BANDEIRA=brand)))
    with hosting(create_app(site.workspace())) as server:
        held = {"If-None-Match": server.request("/v1/stations").headers["ETag"]}
        assert server.request("/v1/stations", headers=held).status_code == 304
        swap_folder(site.root, other.root)
        assert "ALE" in server.request("/v1/stations", headers=held).text
        shutil.rmtree(site.root)
        assert "nothing is published" in server.request("/v1/stations", headers=held).text
