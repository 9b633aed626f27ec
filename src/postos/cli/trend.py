"""Prices over time: `trend`, and what `prices --history` shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from postos.cli import options as opt
from postos.cli.present import print_json, print_notes, print_table
from postos.domain.filters import Selection, StationFilter
from postos.domain.trends import Language, Period, TrendGrouping

if TYPE_CHECKING:
    from postos.directory.queries.view import View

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
    with _open_view(workspace) as view:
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


def show_history(
    workspace: Path | None,
    selection: Selection,
    limit: int | None,
    after: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    from postos.directory.queries import past_prices

    with _open_view(workspace) as view:
        rows = past_prices.history(view, selection, limit, after).rows
        window = past_prices.history_window(view, selection)
        notes = [] if rows else [past_prices.why_no_price(view, selection).message]
        if out:
            from postos.pipeline.reading.export import write_table
            from postos.pipeline.reading.trends import history_table

            files = write_table(history_table(view, selection, rows), out)
            notes.append(f"Wrote {len(rows):,} rows to {', '.join(files)}")
    if as_json:
        print_json(rows)
    elif rows and not out:
        shown = ("collected_on", "price", "unit", "product", "cnpj", "brand", "municipality", "uf")
        print_table(
            ("COLLECTED", "PRICE", "UNIT", "PRODUCT", "CNPJ", "BRAND", "CITY", "UF", "NAME"),
            ([getattr(row, name) for name in (*shown, "legal_name")] for row in rows),
        )
    print_notes(notes, window, as_json)


@contextmanager
def _open_view(root: Path | None) -> Iterator["View"]:
    """Always today's directory: here a past day only ends the window."""
    from postos.directory.queries.view import Reader

    with (
        opt.open_workspace(root) as opened,
        Reader(opened.store).view(needs_stations=False) as view,
    ):
        yield view
