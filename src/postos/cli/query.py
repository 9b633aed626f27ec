"""`list`, `near`, `along`, `summary` and `show`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict

from postos.cli import options as opt
from postos.cli.present import name_and_city, print_json, print_table, say, text_of
from postos.cli.prices import print_groups, print_observations
from postos.domain.filters import StationFilter
from postos.domain.groups import Grouping

if TYPE_CHECKING:
    from postos.directory.queries.history import StationHistory
    from postos.directory.queries.view import Explained
    from postos.domain.station import Product, Station

_HEADER = ("CNPJ", "NAME", "BRAND", "CITY", "LOCATION", "ADDRESS")


@opt.with_filters()
def list_stations(
    workspace: opt.WorkspaceOption = None,
    *,
    wanted: StationFilter,
    limit: opt.Limit = None,
    after: opt.After = None,
    as_of: opt.AsOf = None,
    as_json: opt.JsonOption = False,
) -> None:
    """List stations in CNPJ order."""
    if as_of and after:
        with opt.open_view(workspace) as today:
            after = today.cnpj_of(after)
    with opt.open_view(workspace, as_of) as view:
        stations = view.page(wanted, limit, after)
    if as_json:
        print_json(stations)
    else:
        _print_stations(_HEADER, [_cells(station) for station in stations])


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
    as_json: opt.JsonOption = False,
) -> None:
    """List the pinned stations around a point, nearest first."""

    with opt.open_view(workspace) as view:
        stations = view.near(lat, lon, radius, wanted, limit, after, approximate)
    if as_json:
        print_json(stations)
    else:
        _print_stations(("METRES", *_HEADER), [(round(s.distance_m), *_cells(s)) for s in stations])


@opt.with_filters()
def along(
    route: Annotated[Path, typer.Argument(help="A GeoJSON or GPX file with a line.")],
    within: Annotated[
        float, typer.Option(min=0, metavar="METRES", help="How far from the line.")
    ] = 1000,
    workspace: opt.WorkspaceOption = None,
    *,
    wanted: StationFilter,
    limit: opt.Limit = None,
    after: opt.After = None,
    as_json: opt.JsonOption = False,
) -> None:
    """List the pinned stations beside a route, in travel order."""
    from postos.directory.queries.along import stations_along
    from postos.pipeline.routes import load_route

    segments = load_route(route)
    with opt.open_view(workspace) as view:
        stations = stations_along(view, segments, within, wanted, limit, after)
    if as_json:
        print_json(stations)
    else:
        rows = [(round(s.route_km, 1), round(s.distance_m), *_cells(s)) for s in stations]
        _print_stations(("KM", "METRES OFF", *_HEADER), rows)


@opt.with_filters()
def summary(
    by: Annotated[Grouping, typer.Option(case_sensitive=False, help="What to group by.")] = "uf",
    workspace: opt.WorkspaceOption = None,
    *,
    wanted: StationFilter,
    limit: opt.Limit = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Give counts and median prices by state, city, brand or company, the largest first."""
    from postos.directory.queries.groups import summarise

    with opt.open_view(workspace) as view:
        groups = summarise(view, by, wanted, limit)
    if as_json:
        print_json(groups)
    elif groups:
        print_groups(by.upper(), groups)
    else:
        say("No station matches.")


def show(
    key: opt.StationKey, workspace: opt.WorkspaceOption = None, as_json: opt.JsonOption = False
) -> None:
    """Show one station: its facts, prices, fuel samples, history and every candidate point."""
    from postos.directory.queries.history import dossier, station_history
    from postos.directory.queries.observations import observations

    with opt.open_view(workspace) as view:
        explained = view.get(key)
        history = station_history(view, explained.station.cnpj)
        seen = observations(view, explained.station.cnpj)
    if as_json:
        print_json(dossier(explained, history) | asdict(seen))
    else:
        _print_facts(explained)
        print_observations(seen)
        _print_history(history)


def _cells(station: "Station") -> tuple[object, ...]:
    name, city = name_and_city(station)
    radius_m = station.approx_radius_m
    location = f"approximate, {radius_m:,.0f} m" if radius_m else station.location_quality
    return station.cnpj, name, station.brand, city, location, station.address


def _print_stations(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        print_table(header, rows)
    else:
        say("No station matches.")


def _print_facts(explained: "Explained") -> None:
    from postos.domain.explanations import explain

    station = explained.station
    for name in station.__struct_fields__:
        value = getattr(station, name)
        if name == "products":
            value = "; ".join(map(_product, value))
        say(f"{name:<19} {text_of(', '.join(value) if isinstance(value, tuple) else value) or '-'}")
    if explained.review_reasons:
        say(f"{'to review':<19} {', '.join(explained.review_reasons)}")
    say()
    say(explain(station, explained.candidates))
    if explained.candidates:
        say()
        header = (
            "CANDIDATE",
            "OUTCOME",
            "RULE",
            "WHY",
            "LATITUDE",
            "LONGITUDE",
            "FROM PIN (M)",
            "LABEL",
        )
        rows = (
            (c.key, c.outcome, c.rule, c.reason, c.latitude, c.longitude, c.distance_m, c.label)
            for c in explained.candidates
        )
        print_table(header, rows)


def _product(product: "Product") -> str:
    if product.tank_m3 is None or product.nozzles is None:
        return product.name
    return f"{product.name} ({product.tank_m3:g} m³, {product.nozzles} nozzles)"


def _print_history(history: "StationHistory") -> None:
    say()
    for listed in history.registry_history:
        say(f"Edition {listed.edition or 'undated'}: {_differences(listed.fields) or 'listed'}")
    for revision in history.history:
        say(
            f"Generation {revision.generation}, edition {revision.edition or 'undated'}: "
            f"{_differences(revision.fields) or 'added'}"
        )
    for step in history.transitions:
        say(f"{step.effective_on}: {step.machine} {step.state}, by {step.source} {step.reference}")
    if history.conflict:
        say(f"Conflict: {history.conflict}")


def _differences(fields: dict[str, tuple[object, object]]) -> str:
    return "; ".join(
        name if name == "products" else f"{name} {text_of(old)} -> {text_of(new)}"
        for name, (old, new) in fields.items()
    )
