"""`trend`: prices by week or month, as figures or as a chart."""

from pathlib import Path
from typing import Annotated

import typer

from postos.cli import options as opt
from postos.cli.present import print_json, print_notes, print_table
from postos.domain.filters import Selection, StationFilter
from postos.domain.trends import Language, Period, TrendGrouping

_FIGURES = ("stations", "mean", "median", "min", "max", "unit")


@opt.with_filters()
def trend(
    by: Annotated[
        TrendGrouping, typer.Option(case_sensitive=False, help="What to group by.")
    ] = "all",
    per: Annotated[
        Period, typer.Option(case_sensitive=False, help="Weeks run from Sunday to Saturday.")
    ] = "week",
    lat: opt.OptionalLatitude = None,
    lon: opt.OptionalLongitude = None,
    radius: opt.OptionalRadius = None,
    workspace: opt.WorkspaceOption = None,
    *,
    wanted: StationFilter,
    bbox: opt.Bbox = None,
    since: Annotated[str | None, opt.day_option("From this day on.")] = None,
    as_of: Annotated[str | None, opt.day_option("Up to this day.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An .svg chart, or .csv, .xlsx, .geojson or .parquet."),
    ] = None,
    language: Annotated[Language, typer.Option(case_sensitive=False, help="Of a chart.")] = "en",
    as_json: opt.JsonOption = False,
) -> None:
    """Give prices by week or month, with how many stations stand behind each figure."""
    from postos.directory.queries import past_prices

    selection = Selection(wanted, opt.place(lat, lon, radius, bbox), since=since, as_of=as_of)
    with opt.open_price_view(workspace) as view:
        found = past_prices.trend(view, selection, by, per)
        notes = [] if found.points else [past_prices.why_no_price(view, selection).message]
        if out:
            from postos.pipeline.reading.trends import write_trend

            notes.append(f"Wrote {', '.join(write_trend(view, found, out, language))}")
    if as_json:
        print_json(found.points)
    elif found.points and not out:
        header = (by.upper(), "PRODUCT", per.upper(), *map(str.upper, _FIGURES))
        rows = (
            (p.name or p.key or None, p.product, p.period_start, *(getattr(p, f) for f in _FIGURES))
            for p in found.points
        )
        print_table(header, rows)
    print_notes(notes, found.window, as_json)
