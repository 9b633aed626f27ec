"""A build may die anywhere: readers see a whole generation, and a rerun finishes the job."""

import os
import resource
import shutil
import signal
import sqlite3
import sys
from contextlib import closing
from functools import cache
from pathlib import Path

import psycopg
import pytest

import postos
from postos.pipeline import backup, dump_format
from tests.reference import ROOT
from tests.samples import row, rows, write_api_page, write_registry
from tests.site import Site

KILL_POINTS = 24
PACKAGE = str(Path(postos.__file__).parent)
STEPS = {"sources", "batch", "evidence", "directory", "locate", "pipeline"}

# The children only run a build and exit, so the test runner's own threads cannot harm them.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def inputs(tmp_path):
    """Two editions and some evidence, so that one build takes every step and publishes twice."""
    february = rows(3) + rows(9, start=4, DATAVINCULACAO="01/02/2025", BANDEIRA="ALE")
    march = [row(n, point=(-15.6, -56 - n / 99)) for n in range(2, 14)]
    march[-1]["DATAVINCULACAO"] = "01/03/2025"
    return [
        write_registry(tmp_path / "february.csv", february),
        write_api_page(tmp_path / "march.json", [*march, row(14, MUNICIPIO="SINOP")]),
        *(ROOT / "examples" / name for name in ("osm-fuel.geojson", "pmqc.csv")),
    ]


@pytest.fixture
def fresh_site(any_site, request, tmp_path):
    """Makes copies of one workspace and store that already hold a generation."""
    any_site.run("build", write_registry(tmp_path / "january.csv", rows(10)))

    def copy(name):
        url = None
        if any_site.database_url:
            postgres = request.getfixturevalue("postgres")
            template = any_site.database_url.partition("@/")[2].partition("?")[0]
            url = postgres.url(postgres.new_database(template))
        return Site(shutil.copytree(any_site.root, tmp_path / name), url)

    return copy


def in_child(action):
    """The exit code of a forked child, negative if a signal ended it."""
    if (child := os.fork()) == 0:
        code = 70
        try:
            code = action()
        finally:
            os._exit(code)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def traced_build(site, inputs, on_call):
    """Build, calling `on_call` as each of the package's functions is entered or left."""

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(PACKAGE):
            return None
        frame.f_trace_lines = False
        if event != "exception":
            on_call(frame.f_code, event)
        return trace

    sys.settrace(trace)
    try:
        postos.build(inputs, workspace=site.root, database_url=site.database_url)
    finally:
        sys.settrace(None)
    return 0


@cache
def step_of(file_name):
    return Path(file_name).relative_to(PACKAGE).parts[0]


def spread_over_steps(calls, turn):
    """Each function's first and last visit are landmarks; the kills fall evenly among them,
    and in the middle of each step. The stores take turns at the even ones, except the last.
    """
    visits, numbered = {}, []
    for code, event in calls:
        place = (code.co_filename, code.co_qualname, event)
        if step_of(code.co_filename) in STEPS:
            visits[place] = visits.get(place, 0) + 1
            numbered.append((place, visits[place]))
    landmarks = [(place, n) for place, n in numbered if n in (1, visits[place])]
    by_step = [
        [mark for mark in landmarks if step_of(mark[0][0]) == step] for step in sorted(STEPS)
    ]
    last, count = len(landmarks) - 1, KILL_POINTS - len(STEPS)
    evenly = [landmarks[last * i // (count - 1)] for i in range(count)]
    return [*evenly[turn:-1:2], evenly[-1], *(marks[len(marks) // 2] for marks in by_step)]


def state(site):
    status = site.json("status")
    causes = [generation["cause"] for generation in status["generations"]]
    return site.stations(), causes, status["editions"], status["staged"], status["held"]


def test_sigkill_anywhere(fresh_site, inputs):
    # A first build fills the caches, so that the traced one and its children take one path.
    fresh_site("warm-up").run("build", *inputs)
    undisturbed, calls = fresh_site("undisturbed"), []
    traced_build(undisturbed, inputs, lambda *call: calls.append(call))
    final = state(undisturbed)
    whole = []
    for generation in (1, 2, 3):
        undisturbed.run("rollback", generation)
        whole.append(undisturbed.stations())

    generations_seen = set()
    points = spread_over_steps(calls, turn=int(bool(undisturbed.database_url)))
    assert {step_of(place[0]) for place, _ in points} == STEPS
    for index, (place, visit) in enumerate(points):
        site, countdown = fresh_site(f"killed-{index}"), iter(range(visit - 1, -1, -1))

        def kill_there(code, event, place=place, countdown=countdown):
            if (code.co_filename, code.co_qualname, event) == place and next(countdown) == 0:
                os.kill(os.getpid(), signal.SIGKILL)

        code = in_child(lambda site=site, kill=kill_there: traced_build(site, inputs, kill))
        assert code == -signal.SIGKILL, place
        generations_seen.add(whole.index(site.stations()))
        site.run("build", *inputs)
        assert state(site) == final, place
    assert generations_seen == {0, 1, 2}


def test_a_full_server_disk_at_the_last_write(postgis_site, inputs, tmp_path):
    """The server is made to raise its disk_full error as the head row moves."""
    postgis_site.run("build", write_registry(tmp_path / "january.csv", rows(10)))
    before = postgis_site.stations()
    with psycopg.connect(postgis_site.database_url, autocommit=True) as owner:
        owner.execute(
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS "
            "'BEGIN RAISE disk_full; END'; "
            "CREATE TRIGGER no_room BEFORE UPDATE ON postos.head EXECUTE FUNCTION no_room()"
        )
        assert "disk space" in postgis_site.error("build", *inputs)
        assert postgis_site.stations() == before
        owner.execute("DROP FUNCTION no_room CASCADE")
    assert postgis_site.json("build", *inputs)["new_generations"] == [2, 3]


def test_a_failed_write_is_not_taken_for_damage_to_the_cache(site, tmp_path):
    """SQLite may end the transaction on a full disk, so a second try would write outside one."""
    site.run("build", write_registry(tmp_path / "january.csv", rows(10)))
    before, february = site.stations(), write_registry(tmp_path / "february.csv", rows(11))
    with closing(sqlite3.connect(site.root / "directory.sqlite")) as database:
        database.execute(
            "CREATE TRIGGER no_room BEFORE INSERT ON stations "
            "WHEN NOT EXISTS (SELECT 1 FROM inputs WHERE state = 'staged') "
            "BEGIN SELECT RAISE(ROLLBACK, 'no room'); END"
        )
    assert "no room" in site.error("build", february, "--edition", "2025-02-01")
    assert site.stations() == before


@pytest.mark.parametrize("room_bytes", [2_000, 40_000, 100_000])
def test_no_room_to_write(site, inputs, tmp_path, room_bytes):
    """A file size limit fails writes as a full disk does, in raw files and in SQLite's log."""
    site.run("build", write_registry(tmp_path / "january.csv", rows(10)))
    undisturbed = Site(shutil.copytree(site.root, tmp_path / "undisturbed"))
    undisturbed.run("build", *inputs)

    def cramped_build():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, room_bytes))
        return 0 if "disk space" in site.error("build", *inputs) else 1

    assert in_child(cramped_build) == 0
    assert len(site.stations()) in (10, 12)
    site.run("build", *inputs)
    assert state(site) == state(undisturbed)


def test_with_no_byte_free_it_is_read_dumped_and_pruned(site, tmp_path):
    """A limit on the size of files stands for the full disk; it is lifted to write the dump."""
    site.run("build", write_registry(tmp_path / "r.csv", rows(3)))

    def limit(size_bytes):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, resource.RLIM_INFINITY))

    def on_another_disk(path, writing=dump_format.writing):
        limit(resource.RLIM_INFINITY)
        return writing(path)

    def without_room():
        limit(0)
        assert len(site.stations()) == 3
        assert site.json("prune", "--older-than", "0d")["freed_bytes"]
        assert "free some disk space" in site.error("rollback", 1)
        dump_format.writing = on_another_disk
        with site.workspace() as workspace:
            assert backup.dump(workspace, tmp_path / "dump").rows["stations"] == 3
            with workspace.store.write():
                return 0

    assert in_child(without_room) == 0
