"""`list`, `near`, `along`, `prices`, `summary`, `show` and `changes`."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict

from postos.cli import options as opt
from postos.cli.present import name_and_city, print_json, print_table, say, text_of, warn
from postos.domain.filters import StationFilter
from postos.domain.fuels import (
    CURRENT_DAYS,
    FUELS,
    MONITORING_NOTE,
    PER_LITRE,
    PriceCoverage,
    PricedStation,
    Sample,
)
from postos.domain.groups import Group, Grouping

if TYPE_CHECKING:
    from postos.directory.queries.changes import Change, Changes
    from postos.directory.queries.history import StationHistory
    from postos.directory.queries.prices import Observations
    from postos.directory.queries.view import Explained
    from postos.domain.station import Product, Station

_HEADER = ("CNPJ", "NAME", "BRAND", "CITY", "LOCATION", "ADDRESS")

# A longer number is a date without its separators.
_MAX_GENERATION_DIGITS = 7
_CONFORMING_SAMPLES_SHOWN = 10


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
    route: Annotated[Path, typer.Argument(help="GeoJSON, GPX, KML or a router's reply.")],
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
    from postos.pipeline.reading.answers import load_route

    segments = load_route(route)
    for warning in segments.warnings:
        warn(warning)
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


@opt.with_filters()
def prices(
    lat: opt.OptionalLatitude = None,
    lon: opt.OptionalLongitude = None,
    radius: Annotated[
        float | None, typer.Option(min=0, help="In metres around --lat and --lon; else 5000.")
    ] = None,
    workspace: opt.WorkspaceOption = None,
    *,
    wanted: StationFilter,
    since: opt.Since = None,
    limit: opt.Limit = None,
    after: Annotated[
        str | None, typer.Option(metavar="CNPJ:PRODUCT", help="Go on after this price.")
    ] = None,
    as_of: opt.AsOf = None,
    as_json: opt.JsonOption = False,
) -> None:
    """List each station's latest price of each fuel, cheapest first."""
    from postos.directory.queries import prices as query

    area = opt.parsed("", lambda _: query.area_of(lat, lon, radius))
    search = query.PriceSearch(wanted, area, since)
    with opt.open_view(workspace, as_of) as view:
        found, coverage = query.cheapest(view, search, limit, after), query.coverage(view, search)
    if as_json:
        print_json(found)
        warn(_coverage_line(coverage), "note")
    else:
        _print_prices(found, is_nearby=area is not None)
        say(f"{_coverage_line(coverage)}.")
    days = sorted(date.fromisoformat(row.collected_on) for row in found)
    if days and not since and (days[-1] - days[0]).days > CURRENT_DAYS:
        warn(f"these prices date from {days[0]} to {days[-1]}; --since leaves out the old ones")


def _print_prices(found: Sequence[PricedStation], is_nearby: bool) -> None:
    header = ("PRICE", "UNIT", "PRODUCT", "COLLECTED", "METRES", "CNPJ", "NAME", "CITY", "ADDRESS")
    rows = [
        (
            *(s.price, s.unit, s.product, s.collected_on),
            *([round(s.distance_m or 0)] if is_nearby else []),
            *(s.cnpj, *name_and_city(s), s.address),
        )
        for s in found
    ]
    if rows:
        print_table([name for name in header if is_nearby or name != "METRES"], rows)
    else:
        say("No price matches. `postos sync --with prices` brings ANP's latest survey.")


def _coverage_line(coverage: PriceCoverage) -> str:
    if not coverage.without_price:
        return f"None of the {coverage.stations:,} stations searched lacks a surveyed price"
    return (
        f"{coverage.without_price:,} of the {coverage.stations:,} stations searched have no "
        "surveyed price, and may be cheaper"
    )


def print_observations(seen: "Observations") -> None:
    if seen.prices:
        say()
        rows = ((p.collected_on, p.product, p.price, p.unit) for p in seen.prices)
        print_table(("COLLECTED", "PRODUCT", "PRICE", "UNIT"), rows)
    if seen.samples:
        say()
        _print_samples(seen.samples)


def _print_samples(samples: Sequence[Sample]) -> None:
    recent = samples[:_CONFORMING_SAMPLES_SHOWN]
    shown = [sample for sample in samples if sample in recent or sample.failed_assays]
    rows = ((s.collected_on, s.product, s.sample_ref, _outcome(s)) for s in shown)
    print_table(("SAMPLED", "PRODUCT", "SAMPLE", "RESULT"), rows)
    if earlier := len(samples) - len(shown):
        say(f"{earlier:,} earlier samples failed no assay; --json lists them.")
    say(MONITORING_NOTE)


def _outcome(sample: Sample) -> str:
    if not sample.failed_assays:
        return "conforming" if sample.conforming else "not stated"
    assays = (
        f"{failed.assay or 'an assay'} ({f'{failed.result} {failed.unit}'.strip() or 'no value'})"
        for failed in sample.failed_assays
    )
    return f"nonconforming: {'; '.join(assays)}"


def print_groups(key_title: str, groups: Sequence[Group]) -> None:
    """With a column for each fuel that has a median in any group."""
    medians = [median for group in groups for median in group.median_prices]
    fuels = [fuel for fuel in FUELS if any(median.product == fuel for median in medians)]
    rows = []
    for group in groups:
        by_fuel = {median.product: median.price for median in group.median_prices}
        counts = group.key or None, group.name, group.stations, group.pinned
        rows.append((*counts, *map(by_fuel.get, fuels)))
    print_table((key_title, "NAME", "STATIONS", "PINNED", *fuels), rows)
    if medians:
        first, last = min(m.collected_from for m in medians), max(m.collected_to for m in medians)
        others = "".join(f", {f} in {FUELS[f].unit}" for f in fuels if FUELS[f].unit != PER_LITRE)
        say(f"Median prices in {PER_LITRE}{others}, collected from {first} to {last}.")
