"""`export`, `enrich` and `osm-gaps`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from postos.cli import options as opt
from postos.cli.present import print_json, say

if TYPE_CHECKING:
    from postos.domain.attribution import Attribution


def export(
    file: Annotated[Path, typer.Argument(help="Ends in .csv, .geojson, .xlsx or .parquet.")],
    workspace: opt.WorkspaceOption = None,
    uf: opt.Uf = None,
    city: opt.City = None,
    brand: opt.Brand = None,
    product: opt.ProductOption = None,
    search: opt.Search = None,
    min_quality: opt.MinQuality = None,
    current: opt.Current = False,
    everything: opt.All = False,
    generation: Annotated[
        int | None, typer.Option(metavar="N", help="Else the one that readers see.")
    ] = None,
    candidates: Annotated[
        bool, typer.Option("--candidates", help="Give the unpinned their best unpublished point.")
    ] = False,
    as_json: opt.JsonOption = False,
) -> None:
    """Write the stations to a CSV, GeoJSON, Excel or GeoParquet file."""
    from postos.domain.filters import StationFilter
    from postos.pipeline.export import export_stations

    wanted = StationFilter(uf, city, brand, product, search, min_quality, current, everything)
    with opt.open_workspace(workspace) as place:
        report = export_stations(place, file, wanted, generation, candidates)
    if as_json:
        print_json(report)
        return
    unpublished = f", {report.candidates:,} with an unpublished point" if candidates else ""
    say(
        f"Generation {report.generation}: {report.stations:,} stations, "
        f"{report.pinned:,} pinned{unpublished}."
    )
    _print_written(report.files, report.attribution)


def _print_written(files: Iterable[str], credits: Iterable["Attribution"]) -> None:
    say(f"Wrote {', '.join(files)}")
    say("Credit: " + "; ".join(f"{entry.credit} ({entry.license})" for entry in credits))
