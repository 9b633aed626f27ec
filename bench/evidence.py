"""Time `postos extract` on generated sources, beside the plain way to do the same.

python -m bench.evidence [--only osm cnefe receita overture] [--scales 1 10] [--national]
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import osmium
from msgspec.structs import replace

from bench.generate.cnefe import write_cnefe
from bench.generate.country import Country, Plan, generate_country
from bench.generate.files import write_registry
from bench.generate.osm import with_spread_ids, write_osm
from bench.generate.overture import write_overture
from bench.generate.receita import write_receita
from bench.generate.words import unrepeated_streets
from bench.measure import Measurement, measure
from postos.directory.inputs import log
from postos.domain.places.evidence import Evidence, ReceitaEstablishment
from postos.pipeline.basis import evidence_of
from postos.pipeline.workspace import Workspace

POSTOS = Path(sys.executable).with_name("postos")
NATIONAL_STATIONS = 46_000
SEED = 1


def country_of(stations: int) -> Country:
    return generate_country(Plan(stations, SEED, whole_towns=True, real_street_names=True))


def cnefe_files(folder: Path, country: Country, rows: int, as_published: bool) -> list[Path]:
    """As published, there is a file for each state, here sized by its share of the stations."""

    def part(code: str) -> str:
        return code[:2] if as_published else "00"

    codes = sorted(listing.municipality_ibge for listing in country.listings)
    paths, names = [], unrepeated_streets(random.Random(SEED))
    for name, group in groupby(codes, part):
        towns = list(group)
        planted = [row for row in country.evidence.cnefe if part(row.municipality_ibge) == name]
        paths.append(folder / f"{name}_UF.zip")
        homes = [
            h for town in country.towns if part(town.ibge) == name for h in country.homes(town)
        ]
        filler_rows = max(rows * len(towns) // len(codes) - len(homes), 0)
        write_cnefe(
            paths[-1], planted, filler_rows, SEED + int(name), towns, homes, country.streets, names
        )
    return paths


def receita_files(folder: Path, country: Country, rows: int, as_published: bool) -> list[Path]:
    """As published, there are ten partitions. Each station has an establishment in one of them."""
    known = {entry.cnpj: entry for entry in country.evidence.receita}
    planted = [
        known.get(s.cnpj)
        or ReceitaEstablishment(
            s.cnpj, "", "ativa", "2001-05-30", s.address.street, s.address.number or "S/N",
            "", s.district, s.postal_code, s.uf, "0001",
        )
        for s in country.listings
    ]  # fmt: skip
    parts = 10 if as_published else 1
    paths = [folder / f"Estabelecimentos{part}.zip" for part in range(parts)]
    for part, path in enumerate(paths):
        write_receita(path, planted[part::parts], rows // parts, SEED + part, part)
    return paths


def osm_files(folder: Path, country: Country, elements: int, as_published: bool) -> list[Path]:
    sites = [
        replace(site, osm_type="relation") if position % 100 == 0 else site
        for position, site in enumerate(country.evidence.osm)
    ]
    write_osm(folder / "brazil.osm.pbf", with_spread_ids(sites, SEED), elements, SEED)
    return [folder / "brazil.osm.pbf"]


def overture_files(folder: Path, country: Country, rows: int, as_published: bool) -> list[Path]:
    write_overture(folder / "places.parquet", country.evidence.places["overture"], rows, SEED)
    return [folder / "places.parquet"]


def stdlib_baseline(source: str, path: Path, country: Country) -> tuple[Measurement, set[str]]:
    stations = path.with_name("stations.json")
    listed = [[s.cnpj, s.municipality_ibge, s.address.published] for s in country.listings]
    stations.write_text(json.dumps(listed))
    run = measure([sys.executable, "-m", "bench.evidence_baselines", source, path, stations])
    return run, set(run.stdout.split())


def osmium_baseline(source: str, path: Path, country: Country) -> tuple[Measurement, set[str]]:
    out = path.with_name("fuel.osm.pbf")
    run = measure(["osmium", "tags-filter", "--overwrite", "-o", out, path, "nwr/amenity=fuel"])
    fuel = osmium.FileProcessor(out).with_filter(osmium.filter.TagFilter(("amenity", "fuel")))
    return run, {f"{element.type_str()}{element.id}" for element in fuel}


@dataclass(frozen=True)
class Source:
    base_rows: int
    national_rows: int
    write: Callable[[Path, Country, int, bool], list[Path]]
    kept: Callable[[Evidence], set[str]]
    baseline: Callable[[str, Path, Country], tuple[Measurement, set[str]]] | None


SOURCES = {
    "osm": Source(
        20_000_000,
        360_000_000,
        osm_files,
        lambda found: {f"{site.osm_type[0]}{site.osm_id}" for site in found.osm},
        osmium_baseline,
    ),
    "cnefe": Source(
        3_000_000,
        111_000_000,
        cnefe_files,
        lambda found: {row.address_id for row in found.cnefe},
        stdlib_baseline,
    ),
    "receita": Source(
        3_000_000,
        74_000_000,
        receita_files,
        lambda found: {entry.cnpj for entry in found.receita},
        stdlib_baseline,
    ),
    # Brazil lies in two of a release's sixteen files.
    "overture": Source(
        300_000,
        9_000_000,
        overture_files,
        lambda found: {place.place_id for place in found.places["overture"]},
        None,
    ),
}


def compare(name: str, rows: int, stations: int, national: bool, repeats: int) -> str:
    """One line of the table. Each side runs `repeats` times, in turn, and its best time counts."""
    source, country = SOURCES[name], country_of(stations)
    ours, theirs = [], []
    with tempfile.TemporaryDirectory(prefix="postos-bench-") as scratch:
        folder = Path(scratch)
        workspace = _workspace_of(country, folder)
        paths = source.write(folder, country, rows, national)
        size_mb = sum(path.stat().st_size for path in paths) / 1e6
        for _ in range(repeats):
            shutil.rmtree(copy := folder / "copy", ignore_errors=True)
            shutil.copytree(workspace, copy)
            ours.append(measure([POSTOS, "extract", *paths, "--workspace", copy]))
            with Workspace(copy) as opened, opened.store.read() as connection:
                kept = source.kept(evidence_of(connection, log.all_inputs(connection)))
            if source.baseline and not national:
                run, expected = source.baseline(name, paths[0], country)
                theirs.append(run)
                if kept != expected:
                    sys.exit(
                        f"{name}: postos and its baseline differ in {len(kept ^ expected)} rows"
                    )
    figures = f"{name} | {rows:,} | {size_mb:,.0f} | {stations:,} | {len(kept):,}"
    ratio = f"{_best(theirs).wall_s / _best(ours).wall_s:.1f}" if theirs else ""
    return f"| {figures} | {_cost(ours)} | {_cost(theirs)} | {ratio} |"


def _workspace_of(country: Country, folder: Path) -> Path:
    registry = write_registry(folder / "registry.csv", country.listings)
    command = [POSTOS, "build", registry, "--workspace", folder / "workspace"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return folder / "workspace"


def _best(runs: Sequence[Measurement]) -> Measurement:
    return min(runs, key=lambda run: run.wall_s)


def _cost(runs: Sequence[Measurement]) -> str:
    if not runs:
        return ""
    peak_mb = max(run.peak_rss_mb for run in runs)
    return f"{_best(runs).wall_s:.2f} s, {_best(runs).cpu_s:.2f} CPU s, {peak_mb:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--scales", nargs="+", type=float, default=[1, 10])
    parser.add_argument("--national", action="store_true", help="all of Brazil, without baselines")
    parser.add_argument("--stations", type=int, help="by default, in proportion to the rows")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    print("| Source | Rows | MB | Stations | Kept | postos | Baseline | Times as fast |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name in options.only:
        source = SOURCES[name]
        sizes = [round(source.base_rows * scale) for scale in options.scales]
        for rows in [source.national_rows] if options.national else sizes:
            stations = options.stations or max(50, NATIONAL_STATIONS * rows // source.national_rows)
            print(compare(name, rows, stations, options.national, options.repeats), flush=True)


if __name__ == "__main__":
    main()
