"""`list`, `near`, `along`, `prices`, `trend` and `summary`: each shows a selection's answer."""

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from postos.cli import options as opt
from postos.cli.present import name_and_city, print_json, print_notes, print_table, say, warn
from postos.domain.filters import Circle, Corridor, Selection, StationFilter
from postos.domain.fuels import FUELS, PER_LITRE, PriceCoverage, Unsearched
from postos.domain.groups import Group, Grouping
from postos.domain.station import Station, status_marks
from postos.domain.trends import Language, Period, TrendGrouping

if TYPE_CHECKING:
    from postos.export.text_formats import Table

_OF_A_PRICE = {"PRICE": "price", "UNIT": "unit", "PRODUCT": "product", "COLLECTED": "collected_on"}
_OF_A_PAST_PRICE = _OF_A_PRICE | {
    "CNPJ": "cnpj",
    "BRAND": "brand",
    "CITY": "municipality",
    "UF": "uf",
    "NAME": "legal_name",
}
_FIGURES = ("stations", "mean", "median", "min", "max", "unit")


@opt.with_filters()
def list_stations(
    workspace: opt.WorkspaceOption = None,
    *,
    wanted: StationFilter,
    bbox: opt.Bbox = None,
    limit: opt.Limit = None,
    after: opt.After = None,
    as_of: opt.AsOf = None,
    out: opt.Out = None,
    as_json: opt.JsonOption = False,
) -> None:
    """List stations in CNPJ order, or the best match of a search first."""
    if as_of and after:
        with opt.open_view(workspace) as today:
            after = today.cnpj_of(after)
    selection = Selection(wanted, opt.place(bbox=bbox), as_of=as_of)
    _answer(workspace, selection, limit, after, out, as_json)


@opt.with_filters()
def near(
    lat: opt.Latitude,
    lon: opt.Longitude,
    radius: Annotated[float, typer.Option(min=0, help="In metres.")] = 1000,
    workspace: opt.WorkspaceOption = None,
    *,
    wanted: StationFilter,
    approximate: Annotated[
        bool,
        typer.Option("--approximate", help="Add stations without a pin, by approximate position."),
    ] = False,
    limit: opt.Limit = None,
    after: opt.After = None,
    out: opt.Out = None,
    as_json: opt.JsonOption = False,
) -> None:
    """List the pinned stations around a point, nearest first."""
    selection = Selection(wanted, Circle(lat, lon, radius, approximate))
    _answer(workspace, selection, limit, after, out, as_json)


@opt.with_filters()
def along(
    route: Annotated[Path, typer.Argument(help="GeoJSON, GPX, KML or a router's reply.")],
    within: Annotated[
        float, typer.Option(min=0, metavar="METRES", help="How far from the line.")
    ] = 1000,
    workspace: opt.WorkspaceOption = None,
    *,
    wanted: StationFilter,
    limit: opt.Limit = None,
    after: opt.After = None,
    out: opt.Out = None,
    as_json: opt.JsonOption = False,
) -> None:
    """List the pinned stations beside a route, in travel order."""
    _answer(workspace, Selection(wanted, _corridor(route, within)), limit, after, out, as_json)


def _corridor(route: Path, within_m: float) -> Corridor:
    from postos.pipeline.reading.answers import load_route

    segments = load_route(route)
    for warning in segments.warnings:
        warn(warning)
    return Corridor(segments, within_m)


@opt.with_filters()
def prices(
    lat: opt.OptionalLatitude = None,
    lon: opt.OptionalLongitude = None,
    radius: opt.OptionalRadius = None,
    workspace: opt.WorkspaceOption = None,
    *,
    wanted: StationFilter,
    bbox: opt.Bbox = None,
    route: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only beside this route, as for `along`.")
    ] = None,
    within: Annotated[
        float | None, typer.Option(min=0, metavar="METRES", help="Of the route; else 1000.")
    ] = None,
    since: opt.Since = None,
    history: Annotated[
        bool, typer.Option("--history", help="Every price instead, oldest first.")
    ] = False,
    limit: opt.Limit = None,
    after: Annotated[
        str | None, typer.Option(metavar="[DAY:]CNPJ:PRODUCT", help="Go on after this price.")
    ] = None,
    as_of: opt.AsOf = None,
    out: opt.Out = None,
    as_json: opt.JsonOption = False,
) -> None:
    """List each station's current price of each fuel, cheapest first."""
    place = opt.place(lat, lon, radius, bbox)
    if route and place:
        raise typer.BadParameter("--route and a point or box each say where to search; give one")
    if route:
        place = _corridor(route, 1000 if within is None else within)
    elif within is not None:
        raise typer.BadParameter("--within needs --route; around a point, give --radius")
    selection = Selection(wanted, place, "price", since, as_of=as_of)
    answer = _history if history else _answer
    answer(workspace, selection, limit, after, out, as_json)


@opt.with_filters()
def summary(
    by: Annotated[Grouping, typer.Option(case_sensitive=False, help="What to group by.")] = "uf",
    workspace: opt.WorkspaceOption = None,
    *,
    wanted: StationFilter,
    since: opt.Since = None,
    limit: opt.Limit = None,
    as_of: opt.AsOf = None,
    out: opt.Out = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Give counts and median prices by state, city, brand or company, the largest first."""
    from postos.directory.queries.groups import summarise
    from postos.directory.queries.selecting import why_empty

    selection = Selection(wanted, since=since, as_of=as_of)
    with opt.open_view(workspace, selection) as view:
        groups, window = summarise(view, by, selection, limit), view.price_window(since)
        notes = [] if groups else [str(why_empty(view, selection))]
        if out:
            from postos.pipeline.reading.export import summary_table

            notes.append(_write(summary_table(view, selection, groups), out))
    if as_json:
        print_json(groups)
    elif groups and not out:
        _print_groups(by.upper(), groups)
    print_notes(notes, window, as_json)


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
        notes = [] if found.points else [str(past_prices.why_no_price(view, selection))]
        if out:
            from postos.pipeline.reading.export import write_trend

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


def _answer(
    workspace: Path | None,
    selection: Selection,
    limit: int | None,
    after: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    from postos.directory.queries import selecting
    from postos.pipeline.reading.answers import table_of

    with opt.open_view(workspace, selection) as view:
        rows, window, notes = selecting.answer(view, selection, limit, after).rows, None, []
        if selection.order == "price":
            window = view.price_window(selection.since)
        if not rows:
            notes.append(str(selecting.why_empty(view, selection)))
        elif window:
            notes.append(_coverage_line(selecting.coverage(view, selection)))
        elif unknown := selecting.without_fuel_data(view, selection):
            notes.append(f"{unknown:,} more have no fuels listed, and may sell it too.")
        if window and isinstance(selection.place, Corridor):
            from postos.pipeline.reading.unsearched import unsearched

            notes += _unsearched_lines(unsearched(view, selection))
        if out:
            notes.append(_write(table_of(view, selection, rows), out))
    if as_json:
        print_json(rows)
    elif rows and not out:
        _print_rows(rows)
    print_notes(notes, window, as_json)


def _history(
    workspace: Path | None,
    selection: Selection,
    limit: int | None,
    after: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    from postos.directory.queries.past_prices import history, history_window, why_no_price
    from postos.pipeline.reading.export import history_table

    with opt.open_price_view(workspace) as view:
        rows, window = history(view, selection, limit, after).rows, history_window(view, selection)
        notes = [] if rows else [str(why_no_price(view, selection))]
        if out:
            notes.append(_write(history_table(view, selection, rows), out))
    if as_json:
        print_json(rows)
    elif rows and not out:
        shown = attrgetter(*_OF_A_PAST_PRICE.values())
        print_table(list(_OF_A_PAST_PRICE), map(shown, rows))
    print_notes(notes, window, as_json)


def _write(table: "Table", out: Path) -> str:
    from postos.pipeline.reading.export import write_table

    return f"Wrote {len(table.rows):,} rows to {', '.join(write_table(table, out))}"


def _coverage_line(coverage: PriceCoverage) -> str:
    if not coverage.without_price:
        return "Every station searched has such a price."
    return (
        f"{coverage.without_price:,} of the {coverage.stations:,} stations searched have no "
        "such price, and may be cheaper."
    )


def _unsearched_lines(found: Unsearched) -> list[str]:
    lines = [f"Not fully searched: {stretch}." for stretch in found.stretches]
    if found.unplaced:
        lines.append(
            f"Not searched: {found.unplaced:,} with such a price and no pin, in towns that cannot "
            "be placed; `postos sync` brings their boundaries."
        )
    return lines


def _print_rows(rows: Sequence[Station]) -> None:
    """With the columns that any row has a value for."""
    cells = [_cells(row) for row in rows]
    header = [name for name in cells[0] if any(row[name] is not None for row in cells)]
    print_table(header, ([row[name] for name in header] for row in cells))


def _cells(row: Any) -> dict[str, object]:
    name, city = name_and_city(row)
    distance_m, route_km = getattr(row, "distance_m", None), getattr(row, "route_km", None)
    location = f"approximate, {m:,.0f} m" if (m := row.approx_radius_m) else row.location_quality
    return {
        **{title: getattr(row, field, None) for title, field in _OF_A_PRICE.items()},
        "KM": None if route_km is None else round(route_km, 1),
        "METRES" if route_km is None else "METRES OFF": distance_m and round(distance_m),
        "CNPJ": row.cnpj,
        "NAME": name,
        "BRAND": row.brand,
        "CITY": city,
        "LOCATION": f"{location}, in doubt" if row.location_doubt else location,
        "STATUS": ", ".join(status_marks(row)) or None,
        "ADDRESS": row.address,
    }


def _print_groups(key_title: str, groups: Sequence[Group]) -> None:
    """With a column for each fuel that has a median in any group."""
    priced = {median.product for group in groups for median in group.median_prices}
    fuels = [fuel for fuel in FUELS if fuel in priced]
    rows = []
    for group in groups:
        by_fuel = {m.product: f"{m.price} ({m.stations:,})" for m in group.median_prices}
        counts = group.key or None, group.name, group.stations, group.pinned
        market = _percent(group.unbranded_share), round(group.company_hhi)
        ratio = [_percent(group.ethanol_petrol_ratio)] * bool(fuels)
        rows.append((*counts, *market, *map(by_fuel.get, fuels), *ratio))
    titles = key_title, "NAME", "STATIONS", "PINNED", "UNBRANDED", "HHI", *fuels
    print_table([*titles, *["ETHANOL/PETROL"] * bool(fuels)], rows)
    say("HHI is concentration by companies' stations, not sales: 10,000 is a single company.")
    if fuels:
        others = "".join(f", {f} in {FUELS[f].unit}" for f in fuels if FUELS[f].unit != PER_LITRE)
        say(f"Medians in {PER_LITRE}{others}, with the number of stations behind each.")


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"
