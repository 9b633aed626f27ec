"""Municipal boundaries: one valid shape for each IBGE code, and their GeoJSON form."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from postos.domain.errors import InputError
from postos.domain.geo import in_brazil
from postos.domain.municipality import bundled_table
from postos.domain.numbers import plain_digits
from postos.domain.policy import GIB
from postos.domain.progress import Progress, no_progress
from postos.domain.text import compact
from postos.sources.archives.files import SourceFile
from postos.sources.geojson import read_pieces
from postos.sources.reading import Reading, skipped_note

MAX_BYTES = GIB
_MUNICIPALITY_CODE = re.compile(r"[1-5][0-9]{6}")
# codarea, CD_MUN, CD_GEOCMU, GEOCODIGO, geobr's code_muni, cod_ibge, id_municipio and the like.
_CODE_COLUMN = re.compile(
    r"CODAREA|CODIGO|.*(?:GEOC|IBGE).*|(?:CD|CO|COD|CODE|CODIGO|ID)(?:DO)?MUN.*"
)

_Ring = list[list[float]]
Rings = Sequence[_Ring | NDArray[np.float64]]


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
    return shapes_of(_outlines(source, progress), source.name)


def _outlines(source: SourceFile, progress: Progress) -> Iterator[Outline]:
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
        raise InputError(f"{file_name} is a mesh of neighbourhoods; use a mesh of municipalities")
    named = [value for key, value in values.items() if _CODE_COLUMN.fullmatch(key)]
    for code in (*named, values.get("ID", ""), values.get("FEATUREID", "")):
        if _MUNICIPALITY_CODE.fullmatch(code):
            return code
    for code in named:
        if code in _codes_by_six_digits():
            return _codes_by_six_digits()[code]
    raise InputError(
        f"{file_name}: feature {position} has no 7-digit IBGE code in a column such as `CD_MUN`, "
        "`codarea` or `id`; use a mesh of municipalities"
    )


@cache
def _codes_by_six_digits() -> dict[str, str]:
    """Health and census tables leave out the check digit."""
    return {code[:6]: code for code in bundled_table().by_code}


def _areas(polygons: Sequence[Rings], code: str, file_name: str) -> list[BaseGeometry]:
    try:
        areas = [_enclosed(rings) for rings in polygons]
    except (ValueError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"{file_name}: the outline of {code} is not longitude and latitude within Brazil; "
            "save it in EPSG:4674 or EPSG:4326"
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
