"""`export`, `release`, `enrich`, `osm-gaps` and `handoff`: commands that write files for others."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from postos.cli import options as opt
from postos.cli.present import counted, print_json, print_table, progress_bars, say, warn
from postos.domain.filters import FILTERS, Selection, StationFilter
from postos.domain.fuels import MONITORING_NOTE

if TYPE_CHECKING:
    from postos.domain.fields import Attribution


@opt.with_filters()
def export(
    file: Annotated[Path, typer.Argument(help="Ends in .csv, .geojson, .xlsx or .parquet.")],
    workspace: opt.WorkspaceOption = None,
    *,
    wanted: StationFilter,
    bbox: opt.Bbox = None,
    generation: Annotated[
        int | None, typer.Option(metavar="N", help="Else the one that readers see.")
    ] = None,
    candidates: Annotated[
        bool, typer.Option("--candidates", help="Give the unpinned their best unpublished point.")
    ] = False,
    as_of: opt.AsOf = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Write the stations to a CSV, GeoJSON, Excel or GeoParquet file."""
    from postos.pipeline.reading.export import export_stations

    selection = Selection(wanted, opt.place(bbox=bbox), "cnpj", generation=generation, as_of=as_of)
    with opt.open_workspace(workspace) as opened:
        report = export_stations(opened, file, selection, candidates)
    if as_json:
        print_json(report)
        return
    unpublished = f", {report.candidates:,} with an unpublished point" if candidates else ""
    which = f"As of {as_of}" if as_of else f"Generation {report.generation}"
    say(f"{which}: {report.stations:,} stations, {report.pinned:,} pinned{unpublished}.")
    _print_written(report.files, report.attribution)


def release(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A new or empty folder, or an earlier release.")
    ],
    tiles: Annotated[
        str, typer.Option(metavar="URL|none", help="A base map, which visitors' browsers fetch.")
    ] = "none",
    tiles_credit: opt.TilesCredit = opt.OSM_TILES_CREDIT,
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Write files to publish: a data package, a dump without private data, and a static site."""
    from postos.pipeline.reading.release import write_release
    from postos.web.middleware import parse_tiles

    with opt.open_workspace(workspace) as opened, progress_bars() as progress:
        report = write_release(opened, folder, parse_tiles(tiles, tiles_credit), progress)
    if as_json:
        print_json(report)
        return
    size = f"{report.files:,} files, {report.size_bytes / 1e6:,.1f} MB"
    say(f"Generation {report.generation}: {report.stations:,} stations in {size}.")
    _print_written([report.folder], report.attribution)


def _name(text: str) -> object:
    return typer.Option(metavar="NAME", help=text)


def enrich(
    file: Annotated[Path, typer.Argument(help="Your CSV, .xlsx or .ods table.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write it, in its format.")],
    cnpj_column: Annotated[str | None, _name("Or its number; needed if several fit.")] = None,
    name_column: Annotated[str | None, _name("Without a CNPJ: the legal or trade name.")] = None,
    address_column: Annotated[str | None, _name("The street, or the whole address.")] = None,
    number_column: Annotated[str | None, _name("The house number, if it is apart.")] = None,
    city_column: Annotated[str | None, _name("The city; needed without a CNPJ.")] = None,
    uf_column: Annotated[str | None, _name("The state, as letters or by name.")] = None,
    date_column: Annotated[str | None, _name("For an audit: the day of the purchase.")] = None,
    product_column: Annotated[str | None, _name("For an audit: the fuel.")] = None,
    price_column: Annotated[str | None, _name("For an audit: the price of a litre.")] = None,
    sheet: Annotated[str | None, _name("Needed if several sheets fit.")] = None,
    encoding: opt.Encoding = None,
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Add station columns to your own table, by CNPJ or by name, and audit its prices."""
    from postos.pipeline.reading.enrich import columns_by_role, enrich_table

    place = name_column, address_column, number_column, city_column, uf_column
    with opt.as_wrong_usage():
        columns = columns_by_role(cnpj_column, *place, date_column, product_column, price_column)
    with opt.open_workspace(workspace) as opened:
        report = enrich_table(opened, file, out, columns, encoding=encoding, sheet=sheet)
    if report.rows and not report.stations:
        warn("no row matched a station; the match_reason column says why")
    if report.audit and report.audit.audit_note:
        warn(f"{report.audit.audit_note:,} rows have no ratio; the audit_note column says why")
    if as_json:
        print_json(report)
        return
    used = ", ".join(map(repr, report.columns.values()))
    say(f"{report.rows:,} rows by {used}: {counted(report.rows_by_status) or '-'}.")
    say(f"{report.stations:,} stations of generation {report.generation} matched.")
    if audit := report.audit:
        own = f"{audit.surveyed_price:,} their station's own surveyed price"
        say(f"{audit.price_ratio:,} rows have a ratio to a reference, and {own}.")
        if audit.failed_samples_on:
            say(f"{audit.failed_samples_on:,} are of stations that failed a sample.")
            say(MONITORING_NOTE)
    if report.renamed:
        say(f"Renamed so as not to repeat your columns: {', '.join(report.renamed.values())}.")
    _print_written(report.files, report.attribution)


@opt.with_filters(but=tuple(FILTERS.keys() - {"uf", "city"}))
def osm_gaps(
    directory: Annotated[Path, typer.Argument(help="Where to write the lists.")],
    covers: Annotated[
        str, typer.Option(metavar="UF,UF|BR", help="What your OSM extracts hold whole.")
    ] = "",
    workspace: opt.WorkspaceOption = None,
    *,
    wanted: StationFilter,
    as_json: opt.JsonOption = False,
) -> None:
    """List where the directory and OpenStreetMap differ, for mappers to survey."""
    from postos.pipeline.reading.osm_gaps import write_osm_gaps

    with opt.open_workspace(workspace) as opened:
        report = write_osm_gaps(opened, directory, covers, wanted)
    if as_json:
        print_json(report)
        return
    counts = ", ".join(f"{count:,} {name}" for name, count in report.features.items())
    say(f"To check on the ground, not to import: {counts}.")
    if report.why_none_missing:
        say(f"No station is called missing: {report.why_none_missing}.")
    if report.not_judged:
        say(f"Stations not judged: {counted(report.not_judged)}.")
    if report.sites_not_judged:
        say(f"Sites that may be a station without a pin: {report.sites_not_judged:,}.")
    if "outside_extracts" in report.not_judged:
        say("If your extracts hold whole states, name them with --covers, as RJ,ES or BR.")
        say("If they hold one whole city, give --city, and its state as --covers.")
    _print_written(report.files, report.attribution)


def _print_written(files: Iterable[str], credits: Iterable["Attribution"]) -> None:
    say(f"Wrote {', '.join(files)}")
    say("Credit: " + "; ".join(f"{entry.credit} ({entry.license})" for entry in credits))


def handoff(
    directory: Annotated[Path, typer.Argument(help="New, empty, or an earlier hand-off.")],
    reviewer: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Vouches, in these files, for the queued L1 matches."),
    ] = None,
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Write the files that Abastevo's loaders take, and a plan to apply them."""
    from postos.pipeline.reading.handoff import hand_off

    with opt.open_workspace(workspace) as opened:
        written = hand_off(opened, directory, reviewer)
    for note in written.notes:
        warn(note)
    if as_json:
        summary = {"generation": written.generation, "files": sorted(written.files)}
        print_json(summary | {"steps": written.steps, "notes": written.notes})
        return
    say(f"Wrote {written.generation} to {directory}: {len(written.files)} files.")
    rows = (
        (name, step.ready, step.count, step.command or step.reason)
        for name, step in written.steps.items()
    )
    print_table(("STEP", "READY", "ROWS", "COMMAND"), rows)
