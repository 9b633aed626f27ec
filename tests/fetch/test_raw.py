"""The raw store's index, and what pruning may take."""

import gzip
import hashlib
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from postos.domain.errors import StoreError
from postos.fetch.raw_store import IndexEntry, RawFile, RawStore
from postos.sources.archives import sha256_of
from tests.reference import real_data
from tests.samples import rows, write_registry
from tests.site import Site


def day(number):
    return datetime(2026, 10, number, tzinfo=UTC)


@pytest.fixture
def raw(tmp_path):
    return RawStore(tmp_path / "raw")


def keep(raw, content, on, key="", role="whole"):
    downloaded = raw.raw_dir.parent / "downloaded"
    downloaded.write_bytes(content)
    file = RawFile(hashlib.sha256(content).hexdigest(), "file.csv", len(content), day(on))
    raw.record(IndexEntry("api", key, f"{day(on):%F}", (file,), role), downloaded)
    return raw.path(file)


def test_prune_spares_recent_files_and_every_last_good_copy(raw):
    paths = [
        keep(raw, b"old", on=1, key="SP"),
        keep(raw, b"last good of SP", on=2, key="SP"),
        keep(raw, b"unfinished", on=3, key="SP", role="part"),
        keep(raw, b"last good of RJ", on=1, key="RJ"),
        keep(raw, b"recent", on=20, key="SP", role="part"),
    ]
    assert raw.prune(day(10)) == len(b"old" + b"unfinished")
    assert [path.exists() for path in paths] == [False, True, False, True, True]
    assert (len(raw.entries()), raw.prune(day(10))) == (3, 0)


def test_prune_takes_abandoned_partial_downloads(raw):
    assert raw.prune(day(1)) == 0
    (raw.partial_dir / "osm-").mkdir(parents=True)
    (raw.partial_dir / "osm-" / "brazil.osm.pbf").write_bytes(b"12345")
    assert raw.prune(datetime(2001, 1, 1, tzinfo=UTC)) == 0
    assert raw.prune(datetime(2999, 1, 1, tzinfo=UTC)) == 5


def test_rejecting_a_file_makes_the_one_before_the_last_good(raw):
    good, bad = keep(raw, b"good", on=1), keep(raw, b"bad", on=2)
    raw.reject([bad])
    raw.prune(day(10))
    assert (raw.last_good_edition("api", ""), good.exists(), bad.exists()) == (
        "2026-10-01",
        True,
        False,
    )


def test_a_local_file_is_copied_in_once(raw, tmp_path):
    own = tmp_path / "São Paulo.csv"
    own.write_bytes(b"mine")
    sha256 = hashlib.sha256(b"mine").hexdigest()
    kept = raw.keep_local(own, sha256, day(1))
    assert kept == raw.keep_local(own, sha256, day(2)) == raw.raw_dir / sha256 / own.name
    assert (kept.read_bytes(), len(raw.entries())) == (b"mine", 1)
    assert (raw.prune(day(3)), own.exists()) == (4, True)


def test_superseded_files_are_compressed_and_still_serve(raw):
    editions = [f"edition {n};".encode() * 2000 for n in (1, 2)]
    old, new = (keep(raw, content, on=n) for n, content in enumerate(editions, start=1))
    assert raw.prune(day(1)) > 19_000
    assert (old.exists(), new.read_bytes(), raw.compress_superseded()) == (False, editions[1], 0)

    raw.reject([new])
    (file,) = raw.last_good("api", "").files
    assert raw.read(file) == gzip.decompress(raw.path(file).read_bytes()) == editions[0]
    raw.path(file).write_bytes(raw.path(file).read_bytes()[:-9])
    assert raw.last_good("api", "") is None
    assert list(keep(raw, editions[0], on=3).parent.iterdir()) == [old]


@pytest.mark.parametrize("name", ["rj/anp-export-2025-03.xlsx", "rj/niteroi.osm.pbf", "own.csv.gz"])
def test_a_compressed_file_is_left_alone_and_keeps_its_own_hash(raw, tmp_path, name):
    (tmp_path / "own.csv.gz").write_bytes(gzip.compress(b"x" * 20_000, compresslevel=0))
    own = real_data(name) if "/" in name else tmp_path / name
    sha256 = hashlib.sha256(own.read_bytes()).hexdigest()
    kept = raw.keep_local(own, sha256, day(1))
    assert (kept.name, kept.read_bytes(), sha256_of(kept)) == (own.name, own.read_bytes(), sha256)


def test_a_compressed_copy_is_the_same_input_as_the_published_file(tmp_path):
    published, first = real_data("es/registry.csv"), Site(tmp_path / "first")
    first.run("build", published, "--edition", "2026-01-01")
    (kept,) = first.root.glob("raw/*/*")
    assert kept.name == "registry.csv.gz" and kept.stat().st_size < published.stat().st_size / 2

    second = Site(tmp_path / "second")
    second.run("build", kept, "--edition", "2026-01-01")
    assert [given["id"] for given in second.json("inputs")] == [first.json("inputs")[0]["id"]]


def test_the_store_can_be_moved(raw, tmp_path):
    keep(raw, b"content", on=1)
    moved = RawStore(raw.raw_dir.rename(tmp_path / "elsewhere"))
    assert moved.path(moved.last_good("api", "").files[0]).read_bytes() == b"content"


def test_version_1_of_the_index_stays_readable_and_a_torn_line_is_skipped(raw):
    raw.raw_dir.mkdir()
    (raw.raw_dir / ".index.jsonl").write_text(
        '{"source":"osm","key":"","edition":"2026-10-25","files":[{"sha256":"ab","name":"b.pbf",'
        '"size_bytes":7,"fetched_at":"2026-10-26T03:00:00-03:00"}],"role":"whole","version":1}\n'
        '{"source":"osm","ke'
    )
    keep(raw, b"after the crash", on=27)
    assert [entry.edition for entry in raw.entries()] == ["2026-10-25", "2026-10-27"]


def test_an_index_from_a_later_release_is_not_pruned(raw):
    raw.raw_dir.mkdir()
    (raw.raw_dir / ".index.jsonl").write_text('{"version":2}\n')
    with pytest.raises(StoreError, match="upgrade postos"):
        raw.prune(day(1))


def test_the_offline_side_does_not_load_the_http_library():
    modules = "postos.fetch.raw_store, postos.fetch.transport.throttle"
    code = f"import sys, {modules}; print('requests' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_an_age_beyond_the_calendar_prunes_nothing(postos, tmp_path):
    assert postos("build", str(write_registry(tmp_path / "r.csv", rows(2))))[0] == 0
    assert postos("prune", "--older-than", "999999w") == (0, "Freed 0.0 MB.\n", [])
