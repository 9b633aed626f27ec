"""Write a generation, or what changed between two, in the format that a file's name asks for."""

from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

import msgspec

from postos.directory.inputs import log
from postos.directory.queries.changes import KINDS, Changes, changes_in
from postos.directory.queries.view import Reader, View
from postos.domain.dates import last_possible_day
from postos.domain.errors import InputError
from postos.domain.fields import Attribution
from postos.domain.filters import StationFilter
from postos.export.text_formats import (
    FlaggedStation,
    Selection,
    credits_path,
    flagged_fields,
    with_candidate,
    write_csv,
    write_geojson,
    write_rows,
)
from postos.pipeline.reading.answers import attributions_of, open_view
from postos.pipeline.workspace import Workspace, utc_now
from postos.runtime.atomic import replacing

_NAMED = ("station_id", "cnpj", "legal_name", "municipality", "uf", "succeeded_by", "moved_m")


class ExportReport(msgspec.Struct, frozen=True, kw_only=True):
    files: list[str]
    generation: int
    stations: int
    pinned: int
    candidates: int
    """Unpinned stations that were given an unpublished point."""
    attribution: list[Attribution]


def export_stations(
    workspace: Workspace,
    path: Path,
    wanted: StationFilter,
    generation: int | None = None,
    candidates: bool = False,
    as_of: str | None = None,
) -> ExportReport:
    write = writer_for(path)
    with open_view(workspace, generation, as_of, as_published=True) as view:
        selection = _selection(view, wanted, candidates)
    write(selection, path)
    points = [station for station in selection.stations if station.latitude is not None]
    unpublished = sum(isinstance(s, FlaggedStation) and not s.published for s in points)
    return ExportReport(
        files=[str(path), str(credits_path(path))] if write is write_csv else [str(path)],
        generation=selection.generation,
        stations=len(selection.stations),
        pinned=len(points) - unpublished,
        candidates=unpublished,
        attribution=selection.attribution,
    )


def _selection(view: View, wanted: StationFilter, candidates: bool) -> Selection:
    generation = view.generation
    if not candidates:
        page = view.page(wanted)
        return Selection(generation.number, page, attributions_of(page))
    stations = [
        with_candidate(found.station, found.candidates, generation.errors_p95_m)
        for found in view.explained(wanted)
    ]
    return Selection(generation.number, stations, attributions_of(stations), flagged_fields())


def writer_for(path: Path) -> Callable[[Selection, Path], None]:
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
    if out and (out.is_dir() or out.suffix.lower() not in (".csv", ".json")):
        raise InputError(f"{out} names no format", "end it in .csv or .json")
    if not isinstance(start, str) and not isinstance(end, str):
        with Reader(workspace.store).view() as view:
            found = changes_in(view, start, end, wanted)
    elif isinstance(start, int) or isinstance(end, int):
        raise InputError("--from and --to must be two generations or two dates, not one of each")
    else:
        found = _between_days(workspace, start, end or last_possible_day(utc_now()[:10]), wanted)
    if out:
        _write(found, out)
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


def _write(found: Changes, path: Path) -> None:
    if path.suffix.lower() == ".json":
        with replacing(path) as scratch:
            scratch.write_bytes(msgspec.json.format(msgspec.json.encode(found)))
        return
    rows = (
        (
            kind,
            *(getattr(change, name) for name in _NAMED),
            msgspec.json.encode(change.fields).decode() if change.fields else None,
        )
        for kind in KINDS
        for change in getattr(found, kind)
    )
    with replacing(path) as scratch:
        write_rows(scratch, ("change", *_NAMED, "fields"), rows)
