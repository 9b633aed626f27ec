"""Write stations, prices, groups, trends or changes in the format that a file's name asks for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import asdict

from postos.directory.inputs import log
from postos.directory.queries.changes import Change, Changes, changes_in, pin_licenses
from postos.directory.queries.selecting import answer, selected
from postos.directory.queries.view import EVERY_STATION, Reader, View
from postos.domain.dates import last_possible_day
from postos.domain.errors import InputError
from postos.domain.fields import Attribution, about, fields_of
from postos.domain.filters import Selection, StationFilter
from postos.domain.groups import Group, GroupPrice, group_prices
from postos.domain.reports import CHANGE_KINDS
from postos.domain.trends import Language, PastPrice, Trend, TrendPoint
from postos.export.text_formats import (
    FlaggedStation,
    Table,
    credits_path,
    flagged_fields,
    with_candidate,
    write_csv,
    write_geojson,
)
from postos.pipeline.reading.answers import attributions, attributions_of, open_view, table_of
from postos.pipeline.workspace import Workspace, utc_today
from postos.runtime.atomic import replacing


class ChangeRow(Change, frozen=True, kw_only=True):
    """A change as one flat row of a file."""

    change: Annotated[str, about("Its heading", "moved")]
    fields: Annotated[str | None, about("As JSON", '{"brand":["ALE","RAIZEN"]}')]  # type: ignore[assignment]


class ExportReport(msgspec.Struct, frozen=True, kw_only=True):
    files: list[str]
    generation: int
    stations: int
    pinned: int
    candidates: int
    """Unpinned stations that were given an unpublished point."""
    attribution: list[Attribution]


def export_stations(
    workspace: Workspace, path: Path, selection: Selection, candidates: bool = False
) -> ExportReport:
    writer_for(path)  # a wrong name is refused before the work
    with open_view(workspace, selection, as_published=True) as view:
        if candidates:
            errors = view.generation.errors_p95_m
            found = view.explained(EVERY_STATION, *selected(view, selection))
            rows = [with_candidate(each.station, each.candidates, errors) for each in found]
            table = table_of(view, selection, rows)._replace(fields=flagged_fields())
        else:
            table = table_of(view, selection, answer(view, selection).rows)
    points = [station for station in table.rows if station.latitude is not None]
    unpublished = sum(isinstance(s, FlaggedStation) and not s.published for s in points)
    return ExportReport(
        files=write_table(table, path),
        generation=table.generation,
        stations=len(table.rows),
        pinned=len(points) - unpublished,
        candidates=unpublished,
        attribution=table.attribution,
    )


def write_table(table: Table, path: Path) -> list[str]:
    """Gives the files written, since a CSV has its credits beside it."""
    write = writer_for(path)
    write(table, path)
    return [str(path), str(credits_path(path))] if write is write_csv else [str(path)]


def summary_table(view: View, selection: Selection, groups: Iterable[Group]) -> Table:
    rows = [row for group in groups for row in group_prices(group)]
    credits, window = attributions((), ()), view.price_window(selection.since)
    return Table(view.generation.number, rows, credits, fields_of(GroupPrice), window, "groups")


def writer_for(path: Path) -> Callable[[Table, Path], None]:
    """The binary formats' libraries are slow to import, so only the one in use is."""
    if path.is_dir():
        raise InputError(f"{path} is a folder", "name a file, such as stations.csv")
    match path.suffix.lower():
        case ".csv":
            return write_csv
        case ".geojson":
            return write_geojson
        case ".xlsx":
            from postos.export.workbook import write_workbook

            return write_workbook
        case ".parquet":
            from postos.export.geoparquet import write_geoparquet

            return write_geoparquet
    raise InputError(f"{path.name} names no format", "end it in .csv, .geojson, .xlsx or .parquet")


def changes(
    workspace: Workspace,
    start: int | str | None,
    end: int | str | None,
    wanted: StationFilter,
    out: Path | None = None,
) -> Changes:
    """A number is a generation, and text an ISO date."""
    if out and (out.is_dir() or out.suffix.lower() != ".json"):
        writer_for(out)
    if not isinstance(start, str) and not isinstance(end, str):
        with Reader(workspace.store).view() as view:
            found = changes_in(view, start, end, wanted)
    elif isinstance(start, int) or isinstance(end, int):
        raise InputError("--from and --to must be two generations or two dates, not one of each")
    else:
        found = _between_days(workspace, start, end or last_possible_day(utc_today()), wanted)
    if out:
        with Reader(workspace.store).view() as view:
            credits = attributions(pin_licenses(view), ())
            _write(found, end if isinstance(end, int) else view.generation.number, credits, out)
    return found


def _between_days(
    workspace: Workspace, start: str | None, end: str, wanted: StationFilter
) -> Changes:
    from postos.pipeline.reading.past import view_as_of  # slow to import

    start = start or _day_before_edition(workspace, end)
    if start > end:
        raise InputError(f"--from {start} is after --to {end}", "give the earlier day first")
    with view_as_of(workspace, end, since=start) as view:
        found = changes_in(view, wanted=wanted)
    return msgspec.structs.replace(found, from_generation=start, to_generation=end)


def _day_before_edition(workspace: Workspace, day: str) -> str:
    """The eve of the edition that stood on that day, so that the last step is compared."""
    with workspace.store.read() as connection:
        editions = [g.edition for g in log.applied_inputs(connection) if g.is_snapshot]
    standing = max((edition for edition in editions if "" < edition <= day), default=day)
    return (date.fromisoformat(standing) - timedelta(days=1)).isoformat()


def _write(found: Changes, generation: int, credits: list[Attribution], path: Path) -> None:
    if path.suffix.lower() == ".json":
        with replacing(path) as scratch:
            scratch.write_bytes(msgspec.json.format(msgspec.json.encode(found)))
        return
    listed = [(kind, change) for kind in CHANGE_KINDS for change in getattr(found, kind)]
    write_table(changes_table(listed, generation, credits), path)


def changes_table(
    listed: Iterable[tuple[str, Change]], generation: int, credits: list[Attribution]
) -> Table:
    """`listed` has each change after its heading."""
    declared = fields_of(ChangeRow)
    columns = {name: declared[name] for name in ("change", *declared) if name != "selected"}
    rows = [
        msgspec.structs.replace(
            ChangeRow(**asdict(change), change=kind), fields=_as_json(change.fields)
        )
        for kind, change in listed
    ]
    return Table(generation, rows, credits, columns, name="changes")


def _as_json(fields: Mapping[str, object]) -> str | None:
    return msgspec.json.encode(fields).decode() if fields else None


def history_table(view: View, selection: Selection, rows: Sequence[PastPrice]) -> Table:
    from postos.directory.queries.past_prices import history_window  # slow to import

    pinned = view.by_cnpj({row.cnpj for row in rows if row.latitude is not None})
    credits, window = attributions_of(view, pinned.values()), history_window(view, selection)
    return Table(view.generation.number, rows, credits, fields_of(PastPrice), window, "prices")


def write_trend(view: View, trend: Trend, path: Path, language: Language) -> list[str]:
    """Gives the files written."""
    if path.suffix.lower() == ".svg":
        from postos.export.chart import trend_chart  # slow to import

        content = trend_chart(trend, language).encode()
        with replacing(path) as scratch:
            scratch.write_bytes(content)
        return [str(path)]
    rows, fields = trend.points, fields_of(TrendPoint)
    table = Table(view.generation.number, rows, attributions((), ()), fields, trend.window, "trend")
    return write_table(table, path)
