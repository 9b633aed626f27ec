"""Load a year of generated prices beside 46,000 stations, then time the cheapest-nearby search.

python -m bench.prices [--rows 1000000] [--stores SQLite PostGIS]
"""

import argparse
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from datetime import date, timedelta
from functools import partial
from itertools import count, islice
from pathlib import Path

import postos
from bench.directory import STATIONS, Line, listings, stores
from bench.generate.files import write_api_pages
from bench.measure import POSTOS, Measurement, measure
from postos.domain.places.location import Listing
from tests.postgres import find_binaries, running_server
from tests.samples import SURVEY_HEADER, format_cnpj

QUERIES, RADIUS_M, PAGE_SIZE = 500, 5000, 50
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
import csv, sqlite3, sys
with sqlite3.connect(sys.argv[2]) as db, open(sys.argv[1], encoding="utf-8") as text:
    db.execute("CREATE TABLE t (cnpj, product, day, price)")
    rows = ((r[4], r[10], r[11], r[12]) for r in csv.reader(text, delimiter=";"))
    db.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
    db.execute("CREATE INDEX by_station ON t (cnpj)")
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


def run(folder: Path, rows: int, makers: dict[str, Callable[[], str]]) -> Iterator[Line]:
    stations, year = surveyed(listings(STATIONS)), folder / "year.csv"
    with year.open("w", encoding="utf-8-sig", newline="") as stream:
        stream.write(f"{SURVEY_HEADER}\r\n")
        stream.writelines(islice(survey_lines(stations), rows))
    pages = write_api_pages(folder / "api", listings(STATIONS))
    plain = _cost(measure([sys.executable, "-c", _PLAIN_COPY, year, folder / "plain.sqlite"]))
    points = [s.anp_point for s in stations if s.anp_point and s.anp_point.latitude]
    centres = [(p.latitude, p.longitude) for p in random.Random(2).sample(points, QUERIES)]
    for store, new_database in makers.items():
        os.environ["POSTOS_DATABASE_URL"], workspace = new_database(), folder / store
        measure([POSTOS, "build", pages, "--workspace", workspace])
        load = measure([POSTOS, "build", year, "--workspace", workspace])
        assert f"{rows:,} accepted" in load.stdout, load.stdout
        yield f"{store}: {rows:,} prices", _cost(load), f"An unchecked copy into SQLite: {plain}"
        with postos.open(workspace) as directory:
            cheapest = partial(directory.prices, product="diesel s10", limit=PAGE_SIZE)
            near = _latency(partial(directory.near, limit=PAGE_SIZE), centres)
            yield f"{store}: cheapest nearby", _latency(cheapest, centres), f"`near`: {near}"
        shutil.rmtree(workspace)


def _cost(run: Measurement) -> str:
    return f"{run.wall_s:.1f} s ({run.cpu_s:.1f} of CPU), {run.peak_rss_mb:,.0f} MB"


def _latency(search: Callable[..., list], centres: list[tuple[float, float]]) -> str:
    wall_ms, cpu_ms, rows = [], [], 0
    for centre in centres:
        wall, cpu = time.perf_counter(), time.process_time()
        rows += len(search(*centre, RADIUS_M))
        wall_ms.append((time.perf_counter() - wall) * 1000)
        cpu_ms.append((time.process_time() - cpu) * 1000)
    wall_p95, cpu_p95 = (statistics.quantiles(times, n=20)[-1] for times in (wall_ms, cpu_ms))
    return (
        f"p50 {statistics.median(wall_ms):.1f} ms, p95 {wall_p95:.1f} ms ({cpu_p95:.1f} of CPU), "
        f"{rows // len(centres)} rows"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--stores", nargs="+", default=["SQLite", "PostGIS"])
    chosen = parser.parse_args()
    binaries = "PostGIS" in chosen.stores and find_binaries()
    print("| What | postos | Baseline |\n|---|---|---|")
    with ExitStack() as stack:
        server = stack.enter_context(running_server(binaries, durable=True)) if binaries else None
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="postos-bench-")))
        makers = {name: make for name, make in stores(server).items() if name in chosen.stores}
        for line in run(folder, chosen.rows, makers):
            print(f"| {' | '.join(line)} |", flush=True)


if __name__ == "__main__":
    main()
