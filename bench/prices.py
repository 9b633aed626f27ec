"""Load real price files beside their stations, then time trends and the cheapest-nearby search.

python -m bench.prices [--stores SQLite PostGIS]

It reads 2024 from the folder that POSTOS_TEST_DATA names.
"""

import argparse
import os
import random
import shutil
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import date, timedelta
from functools import partial
from itertools import count
from pathlib import Path

import postos
from bench.directory import Line, stores
from bench.measure import POSTOS, Measurement, measure
from postos.domain.places.location import Listing
from tests.postgres import find_binaries, running_server
from tests.reference import SHARED
from tests.samples import format_cnpj

DATA = SHARED / "data"
YEAR = sorted((DATA / "prices").glob("ca-2024-*"))
# The export gives the stations of RJ their pins.
STATIONS = DATA / "national/registry.csv", DATA / "rj/anp-export-2025-03.xlsx"
TOWNS, SEARCHES, RADIUS_M, PAGE_SIZE = 40, 200, 5000, 50

# For the benchmarks that need prices beside generated stations.
# As in the real survey, about one station in eight is visited in a week, in few municipalities.
_SURVEYED, _VISITED_SHARE = 7400, 0.8
_FUELS = (
    ("GASOLINA", 6.2, 1.0),
    ("GASOLINA ADITIVADA", 6.4, 0.7),
    ("ETANOL", 4.3, 0.7),
    ("DIESEL S10", 6.1, 0.6),
    ("DIESEL", 6.0, 0.3),
)
"""Name, usual price, and the share of visits that find it."""

_PLAIN_COPY = """
import csv, gzip, sqlite3, sys
with sqlite3.connect(sys.argv[1]) as db:
    db.execute("CREATE TABLE t (uf, town, cnpj, product, day, price, brand)")
    for path in sys.argv[2:]:
        with gzip.open(path, "rt", encoding="utf-8") as text:
            lines = csv.reader(text, delimiter=";")
            rows = ((r[1], r[2], r[4], r[10], r[11], r[12], r[15]) for r in lines)
            db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    db.execute("CREATE INDEX by_station ON t (cnpj)")
"""
# By month and without a median, which SQLite lacks.
_PLAIN_TREND = """
SELECT count(DISTINCT cnpj), avg(replace(price, ',', '.')), min(price), max(price) FROM t
WHERE ? IN (town, '') GROUP BY product, substr(day, 4)
"""


def surveyed(stations: Sequence[Listing]) -> list[Listing]:
    """Half the stations of the largest municipalities, so that a search there finds many."""
    by_town: dict[str, list[Listing]] = {}
    for station in stations:
        by_town.setdefault(station.municipality_ibge, []).append(station)
    largest_first = sorted(by_town.values(), key=len, reverse=True)
    return [station for town in largest_first for station in town[::2]][:_SURVEYED]


def survey_lines(stations: Sequence[Listing]) -> Iterator[str]:
    rng = random.Random(1)
    for week in count():
        for s in rng.sample(stations, int(_VISITED_SHARE * len(stations))):
            day = date(2025, 1, 6) + timedelta(days=7 * week + rng.randrange(5))
            place = (
                f"SE;{s.uf};{s.municipality};{s.legal_name}; {format_cnpj(s.cnpj)};"
                f"{s.address.street};{s.address.number};;{s.district};{s.postal_code}"
            )
            for fuel, usual, share in _FUELS:
                if rng.random() < share:
                    price = f"{usual + rng.uniform(-0.5, 0.5):.2f}".replace(".", ",")
                    yield f"{place};{fuel};{day:%d/%m/%Y};{price};;R$ / litro;{s.brand}\r\n"


def run(folder: Path, makers: dict[str, Callable[[], str]]) -> Iterator[Line]:
    for store, new_database in makers.items():
        os.environ["POSTOS_DATABASE_URL"], workspace = new_database(), folder / store
        copy = folder / f"{store}.sqlite"
        measure([POSTOS, "build", STATIONS[0], "--edition", "2025-01-01", "--workspace", workspace])
        measure([POSTOS, "build", STATIONS[1], "--partial", "--workspace", workspace])
        plain = measure([sys.executable, "-c", _PLAIN_COPY, copy, *YEAR])
        load = measure([POSTOS, "build", *YEAR, "--workspace", workspace])
        yield f"{store}: loading", _cost(load), f"An unchecked copy into SQLite: {_cost(plain)}"
        with postos.open(workspace) as directory, closing(sqlite3.connect(copy)) as database:
            yield from (
                (f"{store}: {what}", *rest) for what, *rest in _answers(directory, database)
            )
        shutil.rmtree(workspace)


def _answers(directory: postos.Directory, copy: sqlite3.Connection) -> Iterator[Line]:
    def plain(town: str) -> str:
        return (
            f"SQL on the copy: {_latency([lambda: copy.execute(_PLAIN_TREND, [town]).fetchall()])}"
        )

    rng, towns = random.Random(1), [group.key for group in directory.summary("city")]
    first, *others = (partial(directory.trend, city=town) for town in rng.sample(towns, TOWNS + 1))
    yield "a process's first trend", _latency([first]), ""
    yield f"the trends of {TOWNS} towns", _latency(others), plain("NITEROI")
    largest = partial(directory.trend, city=towns[0])
    yield "the largest town's trend", _latency([largest] * 3), plain("SAO PAULO")
    yield "the country's trend", _latency([directory.trend] * 3), plain("")
    pins = [(s.latitude, s.longitude) for s in directory.list(uf="RJ") if s.latitude]
    centres = rng.sample(pins, SEARCHES)
    cheapest, near = (
        _latency(partial(search, *centre, RADIUS_M, limit=PAGE_SIZE) for centre in centres)
        for search in (partial(directory.prices, product="diesel s10"), directory.near)
    )
    yield "cheapest nearby", cheapest, f"`near`: {near}"


def _cost(run: Measurement) -> str:
    return f"{run.wall_s:.1f} s ({run.cpu_s:.1f} of CPU), {run.peak_rss_mb:,.0f} MB"


def _latency(calls: Iterable[Callable[[], object]]) -> str:
    wall_ms, cpu_ms = [], []
    for call in calls:
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        wall_ms.append((time.perf_counter() - wall) * 1000)
        cpu_ms.append((time.process_time() - cpu) * 1000)
    wall, cpu = map(statistics.median, (wall_ms, cpu_ms))
    return f"median {wall:,.1f} ms ({cpu:,.1f} of CPU), at most {max(cpu_ms):,.1f} of CPU"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stores", nargs="+", default=["SQLite", "PostGIS"])
    chosen = parser.parse_args()
    binaries = "PostGIS" in chosen.stores and find_binaries()
    print("| What | postos | Baseline |\n|---|---|---|")
    with ExitStack() as stack:
        server = stack.enter_context(running_server(binaries, durable=True)) if binaries else None
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="postos-bench-")))
        makers = {name: make for name, make in stores(server).items() if name in chosen.stores}
        for line in run(folder, makers):
            print(f"| {' | '.join(line)} |", flush=True)


if __name__ == "__main__":
    main()
