"""Time a verdict, a day's changes and a quiet day, beside a first build in the same run.

python -m bench.changes [--stations N] [--folder DIR]

The country has all its evidence, and a tenth of it is built too, to show how a verdict scales.
A --folder is kept, and its files are reused.
"""

import argparse
import json
import os
import shutil
import statistics
import tempfile
import time
from collections import Counter
from http.client import HTTPConnection
from pathlib import Path

import postos
from bench.generate.country import Plan, generate_country
from bench.measure import POSTOS, measure
from bench.national import generate
from bench.serve import port_of
from bench.steps import timed_build

REPEATS, VERDICTS = 3, 15
# Filler rows only lengthen the scans, which are not timed here.
_FILLER_SCALE = 0.003
_TOKEN = "a-token-for-the-benchmark"


def generated(folder: Path, stations: int) -> Path:
    files = folder / str(stations)
    if not (files / "evidence/boundaries.geojson").exists():
        generate(files, generate_country(Plan(stations)), _FILLER_SCALE)
    return files


def build_s(workspace: Path | None, scratch: Path, edition: str, files: Path) -> float:
    """The median of building on copies of the workspace, of which the last is left in `scratch`."""
    times_s = []
    for _ in range(REPEATS):
        shutil.rmtree(scratch, ignore_errors=True)
        if workspace:
            shutil.copytree(workspace, scratch)
        os.sync()
        command = [POSTOS, "build", files, "--edition", edition, "--workspace", scratch]
        times_s.append(measure(command).wall_s)
    return statistics.median(times_s)


def pinned_cnpjs(workspace: Path) -> tuple[list[str], list[str], int]:
    """Some from all over, some of the largest city, and that city's size."""
    with postos.open(workspace) as directory:
        pinned = [s for s in directory.list() if s.latitude is not None]
    ((city, size),) = Counter(s.municipality_ibge for s in pinned).most_common(1)
    in_city = [s.cnpj for s in pinned if s.municipality_ibge == city]
    elsewhere = [s.cnpj for s in pinned if s.municipality_ibge != city]
    return elsewhere[:: len(elsewhere) // (2 * VERDICTS)], in_city[:VERDICTS], size


def http_verdict_s(workspace: Path, cnpjs: list[str]) -> float:
    """A rejection, since it makes the station's pin and its neighbours' be decided again."""
    os.environ["POSTOS_REVIEW_TOKEN"] = _TOKEN
    headers = {"Authorization": f"Bearer {_TOKEN}", "Content-Type": "application/json"}
    times_s = []
    with port_of(POSTOS, "serve", "--port", "0", "--workspace", workspace) as port:
        server = HTTPConnection("127.0.0.1", port)
        for cnpj in cnpjs:
            started_s = time.perf_counter()
            body = json.dumps({"station": cnpj, "reviewer": "bench"})
            server.request("POST", "/v1/review/reject", body, headers)
            reply = server.getresponse()
            if (answer := reply.read()) and reply.status != 200:
                raise SystemExit(answer.decode())
            times_s.append(time.perf_counter() - started_s)
    return statistics.median(times_s)


def command_verdict_s(workspace: Path, cnpjs: list[str]) -> float:
    command = [POSTOS, "review", "reject", "--reviewer", "bench", "--workspace", workspace]
    return statistics.median(measure([*command, cnpj]).wall_s for cnpj in cnpjs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=46_000)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="postos-bench-") as name:
        first, small, day_2, copy = (Path(name, part) for part in ("first", "small", "2", "copy"))
        files = generated(options.folder or Path(name), options.stations)
        tenth = generated(options.folder or Path(name), options.stations // 10)
        timed_build(small, "2026-01-01", tenth / "day-1", tenth / "evidence")
        steps = timed_build(first, "2026-01-01", files / "day-1", files / "evidence")
        baseline_s = steps["Locating"].wall_s + steps["Publishing"].wall_s

        def report(job: str, seconds: float) -> None:
            print(f"| {job} | {seconds:.3f} | {seconds / baseline_s:.3f} |", flush=True)

        print("| Generated data | Seconds | Share of the first row |\n|---|--:|--:|")
        report("A first build's locating and publishing", baseline_s)
        report("Its locating alone", steps["Locating"].wall_s)
        second, registry = files / "day-2", files / "day-2/registry.csv"
        report("A day's changes, registry and API", build_s(first, day_2, "2026-01-02", second))
        report("The same, registry alone", build_s(first, copy, "2026-01-02", registry))
        report("A first build of that file", build_s(None, copy, "2026-01-02", registry))
        report("A quiet day", build_s(day_2, copy, "2026-01-03", second))
        anywhere, in_city, size = pinned_cnpjs(first)
        report("A verdict over HTTP", http_verdict_s(first, anywhere[:VERDICTS]))
        report(f"The same in a city of {size:,} pins", http_verdict_s(first, in_city))
        few = pinned_cnpjs(small)[0][:VERDICTS]
        report("The same with a tenth of the stations", http_verdict_s(small, few))
        report("A verdict as a command", command_verdict_s(first, anywhere[-5:]))


if __name__ == "__main__":
    main()
