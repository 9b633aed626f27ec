"""Municipal boundaries, as GeoJSON or a shapefile: one valid shape for each IBGE code."""

import re
import struct
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import msgspec
import numpy as np
import shapefile
import shapely
from numpy.typing import NDArray
from pyproj import Transformer
from pyproj.exceptions import ProjError
from shapely.geometry.base import BaseGeometry

from postos.domain.addresses.municipality import bundled_table
from postos.domain.errors import InputError
from postos.domain.places.geo import SIRGAS_2000, in_brazil
from postos.domain.policy import GIB, MIB
from postos.domain.reports import Progress, no_progress
from postos.domain.text import compact, plain_digits
from postos.sources.archives import SourceFile, seekable
from postos.sources.declaration import Reading, skipped_note
from postos.sources.geojson import read_pieces

MAX_BYTES = GIB
_MUNICIPALITY_CODE = re.compile(r"[1-5][0-9]{6}")
# codarea, CD_MUN, CD_GEOCMU, GEOCODIGO, geobr's code_muni, cod_ibge, id_municipio and the like.
_CODE_COLUMN = re.compile(
    r"CODAREA|CODIGO|.*(?:GEOC|IBGE).*|(?:CD|CO|COD|CODE|CODIGO|ID)(?:DO)?MUN.*"
)

_Ring = list[list[float]]
Rings = Sequence[_Ring | NDArray[np.float64]]

_POLYGONS = (shapefile.POLYGON, shapefile.POLYGONZ, shapefile.POLYGONM)
# pyshp has no error of its own for most damage.
_DAMAGE = (shapefile.ShapefileException, struct.error, ValueError, LookupError, Warning)


class Outline(NamedTuple):
    """A feature of a mesh, in whichever format it came."""

    columns: Mapping[str, Any]
    polygons: Sequence[Rings]


class _Polygon(msgspec.Struct, tag="Polygon"):
    coordinates: list[_Ring]


class _MultiPolygon(msgspec.Struct, tag="MultiPolygon"):
    coordinates: list[list[_Ring]]


class _Feature(msgspec.Struct):
    geometry: _Polygon | _MultiPolygon | None
    properties: dict[str, Any] | None = None
    id: str | int | None = None


def read_boundaries(
    source: SourceFile, progress: Progress = no_progress
) -> Reading[tuple[str, bytes]]:
    return shapes_of(_geojson_outlines(source, progress), source.name)


def _geojson_outlines(source: SourceFile, progress: Progress) -> Iterator[Outline]:
    for piece in read_pieces(source, _Feature, MAX_BYTES, progress):
        for feature in piece.features:
            columns = {**(feature.properties or {}), "feature id": feature.id}
            shape = feature.geometry
            if isinstance(shape, _Polygon):
                yield Outline(columns, [shape.coordinates])
            else:
                yield Outline(columns, shape.coordinates if shape else [])


def shapes_of(outlines: Iterable[Outline], file_name: str) -> Reading[tuple[str, bytes]]:
    """Each municipality's code and its valid shape as WKB."""
    parts: dict[str, list[BaseGeometry]] = defaultdict(list)
    features = shapeless = 0
    for outline in outlines:
        features += 1
        code = _code(outline.columns, features, file_name)
        areas = _areas(outline.polygons, code, file_name)
        shapeless += not areas
        if areas:
            parts[code] += areas
    note = skipped_note(shapeless, features, "have no area", file_name)
    shapes = [(code, shapely.to_wkb(_union(parts[code]))) for code in sorted(parts)]
    return Reading(shapes, features, sorted(parts), note)


def _code(columns: Mapping[str, Any], position: int, file_name: str) -> str:
    values = {compact(name): plain_digits(str(value).strip()) for name, value in columns.items()}
    # IBGE's neighbourhoods carry their town's code but cover only its built-up part.
    if "CDBAIRRO" in values and "CDSETOR" not in values:
        raise InputError(f"{file_name} is a mesh of neighbourhoods", "use a mesh of municipalities")
    named = [value for key, value in values.items() if _CODE_COLUMN.fullmatch(key)]
    for code in (*named, values.get("ID", ""), values.get("FEATUREID", "")):
        if _MUNICIPALITY_CODE.fullmatch(code):
            return code
    # Health and census tables leave out the check digit.
    for code in (each for each in named if len(each) == 6 and each.isdigit()):
        if whole := bundled_table().codes_as_typed(code, ()):
            return max(whole)
    raise InputError(
        f"{file_name}: feature {position} has no 7-digit IBGE code in a column such as `CD_MUN`, "
        "`codarea` or `id`",
        "use a mesh of municipalities",
    )


def _areas(polygons: Sequence[Rings], code: str, file_name: str) -> list[BaseGeometry]:
    try:
        areas = [_enclosed(rings) for rings in polygons]
    except (ValueError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"{file_name}: the outline of {code} is not longitude and latitude within Brazil",
            "save it in EPSG:4674 or EPSG:4326",
        ) from error
    return [area for area in areas if not area.is_empty]


def _enclosed(rings: Rings) -> BaseGeometry:
    """What lies inside an odd number of rings.

    Some meshes write islands as further rings of one polygon, where GeoJSON means holes. By this
    rule a ring inside another is a hole and a ring beside it is land, whichever comes first.
    """
    areas = [_inside(ring) for ring in rings if len(ring) >= 3]
    enclosed = areas[0] if areas else shapely.Polygon()
    for area in areas[1:]:
        enclosed = shapely.symmetric_difference(enclosed, area)
    return enclosed


def _inside(ring: _Ring | NDArray[np.float64]) -> BaseGeometry:
    points = np.array(ring)[:, :2]
    (west, south), (east, north) = points.min(axis=0), points.max(axis=0)
    if not (in_brazil(south, west) and in_brazil(north, east)):
        raise ValueError("outside Brazil")
    area = shapely.Polygon(points)
    if shapely.is_valid(area):
        return area
    return shapely.make_valid(area, method="structure", keep_collapsed=False)


def _union(areas: list[BaseGeometry]) -> BaseGeometry:
    return areas[0] if len(areas) == 1 else shapely.union_all(areas)


def read_boundaries_shapefile(
    source: SourceFile, progress: Progress = no_progress
) -> Reading[tuple[str, bytes]]:
    table = source.beside(".dbf")
    if table is None:
        raise InputError(f"{source.name} has no .dbf beside it", "give IBGE's whole .zip")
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
            return shapes_of(
                _shapefile_outlines(reader, transformer, source, progress), source.name
            )
        except _DAMAGE as error:
            raise InputError(
                f"{source.name} is a cut or damaged shapefile", "download it again"
            ) from error


def _shapefile_outlines(
    reader: Any, transformer: Transformer | None, source: SourceFile, progress: Progress
) -> Iterator[Outline]:
    if reader.shapeType not in _POLYGONS:
        raise InputError(f"{source.name} holds no polygons", "use a mesh of municipalities")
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
            f"{projection.name} states no known coordinate system", "save the layer in EPSG:4674"
        ) from error
