"""Write one generation to a file, in the format that its name asks for."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from postos.directory.queries import Reader, View
from postos.domain.attribution import Attribution
from postos.domain.errors import InputError
from postos.domain.filters import StationFilter
from postos.export.delimited import credits_path, write_csv
from postos.export.geojson import write_geojson
from postos.export.picture import FlaggedStation, Picture, with_candidate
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
) -> ExportReport:
    write = _writer(path)
    with Reader(workspace.store).view(generation, as_published=True) as view:
        picture = _picture(view, wanted, candidates)
    write(picture, path)
    points = [station for station in picture.stations if station.latitude is not None]
    unpublished = sum(isinstance(s, FlaggedStation) and not s.published for s in points)
    return ExportReport(
        files=[str(path), str(credits_path(path))] if write is write_csv else [str(path)],
        generation=picture.generation,
        stations=len(picture.stations),
        pinned=len(points) - unpublished,
        candidates=unpublished,
        attribution=picture.attribution,
    )


def _picture(view: View, wanted: StationFilter, candidates: bool) -> Picture:
    generation = view.generation
    if not candidates:
        return Picture(generation.number, view.page(wanted))
    stations = [
        with_candidate(found.station, found.candidates, generation.errors_p95_m)
        for found in view.explained(wanted)
    ]
    return Picture(generation.number, stations, FlaggedStation.__struct_fields__)


def _writer(path: Path) -> Callable[[Picture, Path], None]:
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
