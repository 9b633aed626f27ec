"""Write one generation to a file, in the format that its name asks for."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from postos.directory.queries.view import View
from postos.domain.attribution import Attribution
from postos.domain.errors import InputError
from postos.domain.fields import fields_of
from postos.domain.filters import StationFilter
from postos.export.delimited import credits_path, write_csv
from postos.export.geojson import write_geojson
from postos.export.selection import FlaggedStation, Selection, with_candidate
from postos.pipeline.credits import attributions_of
from postos.pipeline.views import open_view
from postos.pipeline.workspace import Workspace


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
    return Selection(
        generation.number, stations, attributions_of(stations), fields_of(FlaggedStation)
    )


def writer_for(path: Path) -> Callable[[Selection, Path], None]:
    """The binary formats' libraries are slow to import, so only the one in use is."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file, such as stations.csv")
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
    raise InputError(f"{path.name} names no format; end it in .csv, .geojson, .xlsx or .parquet")
