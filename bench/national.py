"""Generate a whole country in its publishers' layouts, build it, then build the next day.

python -m bench.national [--scale 0.05] [--folder DIR]

Scale 1 is Brazil, and takes about 10 GB of disk. The baselines are the plain way to filter each
big source, timed on one file and scaled by bytes. A --folder is kept, and its files are reused.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

import postos
from bench.evidence import NATIONAL_STATIONS, SOURCES
from bench.generate.country import Country, Plan, generate_country
from bench.generate.files import with_changes, write_api_pages, write_boundaries, write_registry
from postos.domain.geo import haversine_m

_SAMPLE_EVERY_S = 0.1
_STEPS = ("Reading", "Staging", "Reconciling", "Locating", "Publishing")

# What `postos build` runs, but telling which task is under way.
_BUILD = """
import sys
from pathlib import Path
from postos.pipeline.build import BuildInput, BuildOptions, build
from postos.pipeline.workspace import Workspace
root, edition, *paths = sys.argv[1:]
inputs = [BuildInput(Path(path), edition) for path in paths]
with Workspace(root) as workspace:
    build(workspace, inputs, BuildOptions(), lambda label, *_: print(label, flush=True))
"""


def generate(folder: Path, country: Country, scale: float) -> None:
    for day, listings in enumerate((country.listings, with_changes(country.listings, 0.001)), 1):
        write_api_pages(folder / f"day-{day}/api", listings)
        write_registry(folder / f"day-{day}/registry.csv", listings)
    for name, source in SOURCES.items():
        (folder / "evidence" / name).mkdir(parents=True)
        source.write(folder / "evidence" / name, country, round(source.national_rows * scale), True)
    write_boundaries(folder / "evidence/boundaries.geojson", country)


def timed_build(title: str, workspace: Path, edition: str, *paths: Path) -> None:
    """Print each step's wall time, and the peak memory of all processes together."""
    command = [sys.executable, "-c", _BUILD, workspace, edition, *paths]
    seconds: dict[str, float] = defaultdict(float)
    peak_mb: dict[str, float] = defaultdict(float)
    step, since = "Starting", time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as child:

        def sample() -> None:
            with suppress(psutil.NoSuchProcess):
                while child.is_running():
                    peak_mb[step] = max(peak_mb[step], _family_mb(child))
                    time.sleep(_SAMPLE_EVERY_S)

        sampler = threading.Thread(target=sample)
        sampler.start()
        for label in child.stdout:
            seconds[step] += time.perf_counter() - since
            first_word, since = label.split()[0], time.perf_counter()
            step = first_word if first_word in _STEPS else "Extracting"
    seconds[step] += time.perf_counter() - since
    sampler.join()
    if child.returncode:
        sys.exit(f"{title}: the build failed")
    print(f"\n{title}\n\n| Step | Seconds | Peak MB |\n|---|--:|--:|")
    for name, taken_s in seconds.items():
        print(f"| {name} | {taken_s:.1f} | {peak_mb[name]:,.0f} |")
    print(f"| All | {sum(seconds.values()):.1f} | {max(peak_mb.values()):,.0f} |", flush=True)


def print_baselines(folder: Path, country: Country) -> None:
    print("\n| Baseline | Measured on | Seconds for all files |\n|---|---|--:|")
    for name, source in SOURCES.items():
        if source.baseline is None or (name == "osm" and not shutil.which("osmium")):
            continue
        paths = sorted((folder / "evidence" / name).iterdir(), key=lambda p: p.stat().st_size)
        chosen = paths[len(paths) // 2]
        share = chosen.stat().st_size / sum(path.stat().st_size for path in paths)
        with tempfile.TemporaryDirectory() as scratch:
            (link := Path(scratch, chosen.name)).symlink_to(chosen.resolve())
            run, _ = source.baseline(name, link, country)
        print(f"| {name} | {share:.0%} of the bytes | {run.wall_s / share:,.0f} |", flush=True)


def print_truth(workspace: Path, country: Country) -> None:
    with postos.open(workspace) as directory:
        pinned = directory.list(min_quality="address-point")
    errors_m = defaultdict(list)
    for station in pinned:
        truth = country.truth[station.cnpj]
        errors_m[station.tier].append(haversine_m(station.latitude, station.longitude, *truth))
    shares = {
        tier: f"{sum(error <= 150 for error in errors) / len(errors):.1%} of {len(errors):,}"
        for tier, errors in sorted(errors_m.items())
    }
    print(f"\nPinned: {len(pinned):,} of {len(country.truth):,}.")
    print(f"Within 150 m of the planted truth: {json.dumps(shares)}")


def _family_mb(parent: psutil.Process) -> float:
    total_bytes = 0
    for process in (parent, *parent.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total_bytes += process.memory_info().rss
    return total_bytes / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=0.05)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--no-baselines", action="store_true")
    options = parser.parse_args()
    country = generate_country(Plan(stations=round(NATIONAL_STATIONS * options.scale)))
    with tempfile.TemporaryDirectory(prefix="postos-bench-") as scratch:
        folder, workspace = options.folder or Path(scratch), Path(scratch, "workspace")
        evidence, second_day = folder / "evidence", folder / "day-2"
        if not (evidence / "boundaries.geojson").exists():
            generate(folder, country, options.scale)
        timed_build("Everything, from nothing", workspace, "2026-01-01", folder / "day-1", evidence)
        print_truth(workspace, country)
        twin = Path(shutil.copytree(workspace, Path(scratch, "twin")))
        timed_build("Next day: registry", twin, "2026-01-02", second_day / "registry.csv")
        timed_build("Next day: registry and API", workspace, "2026-01-02", second_day)
        timed_build("A quiet day: registry and API", workspace, "2026-01-03", second_day)
        if not options.no_baselines:
            print_baselines(folder, country)


if __name__ == "__main__":
    main()
