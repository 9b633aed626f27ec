"""Time the registry's path and the queries on generated stations, each beside a baseline.

python -m bench.directory [--only build prepare queries startup]

PostGIS is measured too where its server is installed, on a throwaway one with fsync on.
"""

import argparse
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

import postos
from bench.generate.country import Plan, generate_country
from bench.generate.files import write_api_pages, write_registry
from bench.measure import POSTOS, Measurement, measure
from postos.domain.identity.cnpj import with_check_digits
from postos.domain.places.geo import haversine_m
from postos.domain.places.location import Listing
from tests.postgres import Server, find_binaries, running_server

STATIONS, QUERY_STATIONS = 46_000, 100_000
REPEATS, QUERIES, PAGE_SIZE, RADIUS_M = 3, 1000, 50, 2000

_PLAIN_COPY = """
import csv, sqlite3, sys
with sqlite3.connect(sys.argv[2]) as db, open(sys.argv[1], encoding="utf-8") as text:
    db.execute("CREATE TABLE t (a, b, c, d, cnpj PRIMARY KEY, f, g, h, i, j, k, l, m)")
    db.executemany(f"INSERT INTO t VALUES ({', '.join('?' * 13)})", csv.reader(text, delimiter=";"))
"""
_PLAIN_SORT = """
import csv, json, sys
with open(sys.argv[1], encoding="utf-8") as text, open(sys.argv[2], "w") as out:
    rows = sorted(csv.DictReader(text, delimiter=";"), key=lambda row: row["CNPJ"])
    out.writelines(json.dumps(row) + "\\n" for row in rows)
"""

Line = tuple[str, str, str]


@cache
def listings(count: int) -> list[Listing]:
    plan = Plan(stations=count, osm_per_station=0, cnefe_per_station=0, overture_per_station=0)
    return generate_country(plan).listings


def stores(server: Server | None) -> dict[str, Callable[[], str]]:
    """For each store, what makes the URL of an empty database."""
    if server is None:
        return {"SQLite": lambda: ""}
    return {"SQLite": lambda: "", "PostGIS": lambda: server.url(server.new_database())}


def cost(runs: list[Measurement]) -> str:
    peak_mb = max(run.peak_rss_mb for run in runs)
    return f"{statistics.median(run.wall_s for run in runs):.2f} s, {peak_mb:,.0f} MB"


def build(folder: Path, server: Server | None) -> Iterator[Line]:
    registry = write_registry(folder / "registry.csv", listings(STATIONS))
    copy = [sys.executable, "-c", _PLAIN_COPY, registry]
    plain = cost([measure([*copy, folder / f"{n}.db"]) for n in range(REPEATS)])
    for store, new_url in stores(server).items():
        first, again = [], []
        for attempt in range(REPEATS):
            os.environ["POSTOS_DATABASE_URL"] = new_url()
            command = [POSTOS, "build", registry, "--workspace", folder / f"{store}-{attempt}"]
            first.append(measure(command))
            again.append(measure(command))
        yield f"`build`, {STATIONS:,} stations, {store}", cost(first), f"unchecked copy: {plain}"
        yield f"the same again, {store}", cost(again), ""


def prepare(folder: Path, _: Server | None) -> Iterator[Line]:
    for copies in (1, 10):
        rows = (
            replace(
                station, cnpj=with_check_digits(f"{station.cnpj[:8]}{copy}{station.cnpj[9:12]}")
            )
            for copy in range(copies)
            for station in listings(STATIONS)
        )
        registry, runs = write_registry(folder / "registry.csv", rows), []
        for _attempt in range(REPEATS):
            runs.append(measure([POSTOS, "prepare", registry, "--out", folder / "batch"]))
            shutil.rmtree(folder / "batch")
        plain = cost([measure([sys.executable, "-c", _PLAIN_SORT, registry, folder / "sorted"])])
        yield f"`prepare`, {copies * STATIONS:,} rows", cost(runs), f"sort in memory: {plain}"


def queries(folder: Path, server: Server | None) -> Iterator[Line]:
    pages, rng = write_api_pages(folder / "api", listings(QUERY_STATIONS)), random.Random(1)
    ((city, size),) = Counter(s.municipality_ibge for s in listings(QUERY_STATIONS)).most_common(1)
    for store, new_url in stores(server).items():
        os.environ["POSTOS_DATABASE_URL"] = new_url()
        measure([POSTOS, "build", pages, "--workspace", folder / store])
        with postos.open(folder / store) as directory:
            pinned = directory.list(min_quality="address-point")
            starts = rng.choices([s for s in pinned if s.municipality_ibge == city], k=QUERIES)
            page = [
                partial(directory.list, city=city, limit=PAGE_SIZE, after=s.cnpj) for s in starts
            ]
            near = [partial(directory.near, s.latitude, s.longitude, RADIUS_M) for s in starts]
            scan = [partial(_scan, pinned, s) for s in starts[:40]]
            yield f"page of {PAGE_SIZE} in a city of {size:,}, {store}", _latency(page), ""
            yield f"2 km there, {store}", _latency(near), f"scan in memory: {_latency(scan)}"


def startup(folder: Path, _: Server | None) -> Iterator[Line]:
    os.environ["POSTOS_DATABASE_URL"] = ""
    pages = write_api_pages(folder / "api", listings(STATIONS))
    measure([POSTOS, "build", pages, "--workspace", folder / "workspace"])
    point = next(s.anp_point for s in listings(STATIONS) if s.anp_point)
    place = ["--lat", f"{point.latitude:.5f}", "--lon", f"{point.longitude:.5f}"]
    for name, arguments, baseline in (
        ("--help", [], "pass"),
        ("near", [*place, "--workspace", folder / "workspace"], "import sqlalchemy"),
    ):
        ours = cost([measure([POSTOS, name, *arguments]) for _ in range(9)])
        python = cost([measure([sys.executable, "-c", baseline]) for _ in range(9)])
        yield f"`postos {name}`", ours, f"`python -c '{baseline}'`: {python}"


def _scan(stations: list[postos.Station], centre: postos.Station) -> list[postos.Station]:
    here = centre.latitude, centre.longitude
    return [s for s in stations if haversine_m(*here, s.latitude, s.longitude) <= RADIUS_M]


def _latency(calls: list[Callable[[], list]]) -> str:
    times_ms, rows = [], 0
    for call in calls:
        started = time.perf_counter()
        rows += len(call())
        times_ms.append((time.perf_counter() - started) * 1000)
    p95_ms = statistics.quantiles(times_ms, n=20)[-1]
    return (
        f"p50 {statistics.median(times_ms):.1f} ms, p95 {p95_ms:.1f} ms, {rows // len(calls)} rows"
    )


def main() -> None:
    parts = {part.__name__: part for part in (build, prepare, queries, startup)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    chosen, binaries = parser.parse_args().only, find_binaries()
    print("| What | postos | Baseline |\n|---|---|---|")
    with ExitStack() as stack:
        server = stack.enter_context(running_server(binaries, durable=True)) if binaries else None
        for name in chosen:
            with tempfile.TemporaryDirectory(prefix="postos-bench-") as folder:
                for line in parts[name](Path(folder), server):
                    print(f"| {' | '.join(line)} |", flush=True)


if __name__ == "__main__":
    main()
