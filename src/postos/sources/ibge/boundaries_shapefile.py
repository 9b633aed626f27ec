"""Municipal boundaries as a shapefile, zipped as IBGE publishes it or unpacked."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
import shapefile
from pyproj import Transformer
from pyproj.exceptions import ProjError

from postos.domain.crs import SIRGAS_2000
from postos.domain.errors import InputError
from postos.domain.policy import MIB
from postos.domain.progress import Progress, no_progress
from postos.sources.archives.blocks import seekable
from postos.sources.archives.files import SourceFile
from postos.sources.ibge.boundaries import MAX_BYTES, Outline, shapes_of
from postos.sources.reading import Reading

_POLYGONS = (shapefile.POLYGON, shapefile.POLYGONZ, shapefile.POLYGONM)
# pyshp has no error of its own for most damage.
_DAMAGE = (shapefile.ShapefileException, struct.error, ValueError, LookupError, Warning)


def read_boundaries_shapefile(
    source: SourceFile, progress: Progress = no_progress
) -> Reading[tuple[str, bytes]]:
    table = source.beside(".dbf")
    if table is None:
        raise InputError(f"{source.name} has no .dbf beside it; give IBGE's whole .zip")
    transformer = _to_degrees(source)
    with ExitStack() as stack, warnings.catch_warnings():
        # pyshp only warns of a cut file or record. The table's oddities cannot move an outline.
        warnings.filterwarnings("ignore", module="shapefile")
        warnings.simplefilter("error", shapefile.PossiblyCorruptFileHeader)
        warnings.simplefilter("error", shapefile.CorruptShpRecord)
        shp, dbf = (stack.enter_context(seekable(part, MAX_BYTES)) for part in (source, table))
        try:
            # Only codes are read, so an encoding that takes any byte serves every edition.
            reader = shapefile.Reader(shp=shp, dbf=dbf, encoding="latin-1")
            return shapes_of(_outlines(reader, transformer, source, progress), source.name)
        except _DAMAGE as error:
            raise InputError(
                f"{source.name} is a cut or damaged shapefile; download it again"
            ) from error


def _outlines(
    reader: Any, transformer: Transformer | None, source: SourceFile, progress: Progress
) -> Iterator[Outline]:
    if reader.shapeType not in _POLYGONS:
        raise InputError(f"{source.name} holds no polygons; use a mesh of municipalities")
    records = reader.iterRecords(deleted_as_None=True)
    for done, (shape, record) in enumerate(zip(reader.iterShapes(), records, strict=True), 1):
        progress(source.name, done, reader.numRecords)
        if record is None:
            continue
        points = np.array(shape.points, float).reshape(-1, 2)
        if transformer:
            points = np.column_stack(transformer.transform(*points.T.tolist()))
        # Islands first, so that the long mainland ring is combined only once.
        yield Outline(record.as_dict(), [sorted(np.split(points, list(shape.parts)[1:]), key=len)])


def _to_degrees(source: SourceFile) -> Transformer | None:
    """Older editions come in SAD69 or projected. Without a .prj the numbers must be degrees."""
    projection = source.beside(".prj")
    if projection is None:
        return None
    try:
        stated = projection.read(MIB).decode("utf-8-sig", "replace")
        return Transformer.from_crs(stated, SIRGAS_2000, always_xy=True)
    except ProjError as error:
        raise InputError(
            f"{projection.name} states no known coordinate system; save the layer in EPSG:4674"
        ) from error
