"""`list`, `near`, `along`, `summary`, `show` and `changes`."""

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

if TYPE_CHECKING:
    from postos.directory.queries.changes import Change, Changes

# A longer number is a date without its separators.
_MAX_GENERATION_DIGITS = 7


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
    from postos.pipeline.reading.routes import load_route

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
    from postos.directory.queries.prices import observations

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
    from postos.domain.places.location import explain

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


@opt.with_filters(but=("all",))
def changes(
    workspace: opt.WorkspaceOption = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="N|DATE", help="Else the one before --to.")
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", metavar="N|DATE", help="Else the current generation.")
    ] = None,
    *,
    wanted: StationFilter,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write them to a .csv or .json file.")
    ] = None,
    as_json: opt.JsonOption = False,
) -> None:
    """List the stations added, changed, absent, succeeded, moved and removed."""
    from postos.pipeline.reading import export as step

    moments = _moment(start, "--from"), _moment(end, "--to")
    with opt.open_workspace(workspace) as opened:
        found = step.changes(opened, *moments, wanted, out)
    if as_json:
        print_json(found)
    else:
        _print_changes(found, out)


def _moment(text: str | None, option: str) -> int | str | None:
    from postos.domain.dates import iso_date

    if text is None:
        return None
    digits = text.strip().removeprefix("-")
    if digits.isascii() and digits.isdigit() and len(digits) <= _MAX_GENERATION_DIGITS:
        return int(text)
    return opt.parsed(text, iso_date, option) or None


def _print_changes(found: "Changes", out: Path | None) -> None:
    from postos.directory.queries.changes import KINDS

    groups = {kind: getattr(found, kind) for kind in KINDS}
    counts = ", ".join(f"{len(group):,} {kind}" for kind, group in groups.items())
    which = "Generation" if isinstance(found.from_generation, int) else "From"
    say(f"{which} {found.from_generation} to {found.to_generation}: {counts}.")
    rows = [
        (kind, c.cnpj, c.legal_name, f"{c.municipality}/{c.uf}", _detail(kind, c))
        for kind, group in groups.items()
        for c in group
    ]
    if out:
        say(f"Wrote {out}")
    elif rows:
        print_table(("CHANGE", "CNPJ", "NAME", "CITY", "DETAIL"), rows)


def _detail(kind: str, change: "Change") -> str:
    if kind == "changed":
        return ", ".join(change.fields)
    if kind == "moved" and change.moved_m is not None:
        return f"{change.moved_m:,.0f} m"
    if kind == "moved":
        return "pin lost" if change.fields["latitude"][1] is None else "pin gained"
    return f"succeeded by {change.succeeded_by}" if change.succeeded_by else ""
