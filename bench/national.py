"""Generate a whole country in its publishers' layouts, and build it from nothing.

python -m bench.national [--scale 0.05] [--folder DIR] [--only generate build baselines]

Scale 1 is Brazil, and takes about 10 GB of disk. The baselines are the plain way to filter each
big source, timed on one file and scaled by bytes. A --folder is kept, and its files are reused
at the same scale.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import postos
from bench.evidence import NATIONAL_STATIONS, SOURCES, country_of
from bench.generate.country import Country
from bench.generate.files import with_changes, write_api_pages, write_boundaries, write_registry
from bench.steps import Cost, timed_build
from postos.domain.places.geo import haversine_m

CHANGED_SHARE = 0.001
PARTS = ("generate", "build", "baselines")


def generate(folder: Path, country: Country, scale: float) -> None:
    days = country.listings, with_changes(country.listings, CHANGED_SHARE)
    for day, listings in enumerate(days, 1):
        write_api_pages(folder / f"day-{day}/api", listings)
        write_registry(folder / f"day-{day}/registry.csv", listings)
    for name, source in SOURCES.items():
        (folder / "evidence" / name).mkdir(parents=True, exist_ok=True)
        source.write(folder / "evidence" / name, country, round(source.national_rows * scale), True)
    write_boundaries(folder / "evidence/boundaries.geojson", country)


def generate_once(folder: Path, country: Country, scale: float) -> None:
    """The stamp is written last, so files that were left unfinished are made again."""
    stamp = folder / "scale.txt"
    if not stamp.exists():
        generate(folder, country, scale)
        stamp.write_text(str(scale))
    elif float(stamp.read_text()) != scale:
        sys.exit(f"{folder} holds a country of scale {stamp.read_text()}; give another folder")


def print_steps(costs: dict[str, Cost]) -> Cost:
    steps = costs.values()
    whole = Cost(
        sum(c.wall_s for c in steps), sum(c.cpu_s for c in steps), max(c.peak_mb for c in steps)
    )
    print("| Step | Seconds | Cores busy | Peak MB |\n|---|--:|--:|--:|")
    for name, cost in (costs | {"All": whole}).items():
        busy = cost.cpu_s / cost.wall_s
        print(f"| {name} | {cost.wall_s:.1f} | {busy:.1f} | {cost.peak_mb:,.0f} |", flush=True)
    return whole


def print_baselines(folder: Path, country: Country) -> float:
    """Returns their seconds together."""
    total_s = 0.0
    print("\n| Baseline | Measured on | Seconds for all files |\n|---|---|--:|")
    for name, source in SOURCES.items():
        if source.baseline is None:
            continue
        paths = sorted((folder / "evidence" / name).iterdir(), key=lambda p: p.stat().st_size)
        # A large one, so that starting Python is not scaled up with it.
        chosen = paths[len(paths) * 7 // 8]
        share = chosen.stat().st_size / sum(path.stat().st_size for path in paths)
        with tempfile.TemporaryDirectory() as scratch:
            (link := Path(scratch, chosen.name)).symlink_to(chosen.resolve())
            run, _ = source.baseline(name, link, country)
        print(f"| {name} | {share:.0%} of the bytes | {run.wall_s / share:,.0f} |", flush=True)
        total_s += run.wall_s / share
    print(f"| **All** | | {total_s:,.0f} |")
    return total_s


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=0.05)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    if "baselines" in options.only and not shutil.which("osmium"):
        sys.exit("OSM's baseline needs osmium-tool; install it, or give --only build")
    country = country_of(round(NATIONAL_STATIONS * options.scale))
    with tempfile.TemporaryDirectory(prefix="postos-bench-") as scratch:
        folder, workspace = options.folder or Path(scratch), Path(scratch, "workspace")
        generate_once(folder, country, options.scale)
        whole = None
        if "build" in options.only:
            paths = folder / "day-1", folder / "evidence"
            whole = print_steps(timed_build(workspace, "2026-01-01", *paths))
            print_truth(workspace, country)
        if "baselines" in options.only:
            baselines_s = print_baselines(folder, country)
            if whole:
                print(f"\nThe build is {baselines_s / whole.wall_s:.1f} times as fast as those.")


if __name__ == "__main__":
    main()
