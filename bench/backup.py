"""Time `dump` and `restore` on the way from SQLite to PostGIS and back, beside each store's tools.

python -m bench.backup [--stations 46000]

The directory has the registry, the API, OSM and CNEFE, and a second day on which 1% changed.
PostGIS runs on a throwaway server with fsync on; its own time is in the wall time alone.
"""

import argparse
import filecmp
import os
import sys
import tempfile
from pathlib import Path

from bench.directory import cost
from bench.evidence import SOURCES
from bench.generate.country import Plan, generate_country
from bench.generate.files import with_changes, write_api_pages, write_registry
from bench.measure import POSTOS, Measurement, measure
from tests.postgres import find_binaries, running_server

_PLAIN_DUMP = """
import gzip, sqlite3, sys
with gzip.open(sys.argv[2], "wt", 1, encoding="utf-8") as out:
    out.writelines(line + "\\n" for line in sqlite3.connect(sys.argv[1]).iterdump())
"""


def run(workspace: Path, database_url: str, *arguments: str | Path) -> Measurement:
    os.environ["POSTOS_DATABASE_URL"] = database_url
    return measure([POSTOS, *arguments, "--workspace", workspace])


def show(label: str, taken: Measurement, file: Path | None = None) -> None:
    size = f"{file.stat().st_size / 1e6:,.0f} MB" if file else ""
    print(f"| {label} | {cost([taken])} | {taken.cpu_s:.1f} s | {size} |", flush=True)


def build_two_days(workspace: Path, folder: Path, stations: int) -> None:
    country = generate_country(Plan(stations=stations))
    for name in ("osm", "cnefe"):
        (folder / name).mkdir(parents=True)
        SOURCES[name].write(folder / name, country, 20 * stations, True)
    for day, listings in enumerate((country.listings, with_changes(country.listings, 0.01)), 1):
        write_api_pages(folder / "api", listings)
        write_registry(folder / "registry.csv", listings)
        taken = run(workspace, "", "build", folder, "--edition", f"2026-01-0{day}")
        if day == 1:
            show("Baseline: the first build", taken, workspace / "directory.sqlite")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=46_000)
    stations = parser.parse_args().stations
    binaries = find_binaries() or sys.exit("PostgreSQL with PostGIS is not installed")
    with (
        tempfile.TemporaryDirectory(prefix="postos-bench-") as scratch,
        running_server(binaries, durable=True) as server,
    ):
        folder, url = Path(scratch), server.url(server.new_database())
        first, moved, back = (folder / name for name in ("first", "moved", "back"))
        dump, plain = folder / "postos.dump", folder / "plain"
        print("| What | Time and memory | CPU | File |\n|---|---|--:|--:|")
        build_two_days(first, folder / "inputs", stations)
        as_sql = measure([sys.executable, "-c", _PLAIN_DUMP, first / "directory.sqlite", plain])
        show("Baseline: SQLite's dump as SQL, gzipped", as_sql, plain)
        show("`dump`, SQLite", run(first, "", "dump", dump), dump)
        show("`restore`, PostGIS", run(moved, url, "restore", dump))
        show("`dump`, PostGIS", run(moved, url, "dump", dump), dump)
        show("`restore`, SQLite", run(back, "", "restore", dump))
        pg_dump = [binaries / "pg_dump", "-Fc", "-Z1", "-n", "postos", "-f", plain, url]
        show("Baseline: `pg_dump`", measure(pg_dump), plain)
        empty = server.url(server.new_database())
        show("Baseline: `pg_restore`", measure([binaries / "pg_restore", "-d", empty, plain]))
        for generation in ("1", "2"):
            for place in (first, back):
                run(place, "", "export", f"{place}.csv", "--all", "--generation", generation)
            if not filecmp.cmp(f"{first}.csv", f"{back}.csv", shallow=False):
                sys.exit(f"Generation {generation} came back changed")
        print("Both generations export the same bytes after the way to PostGIS and back.")


if __name__ == "__main__":
    main()
