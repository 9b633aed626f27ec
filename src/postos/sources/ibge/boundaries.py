"""Municipal boundaries as GeoJSON: IBGE's meshes, keyed by `codarea`, and copies keyed by `id`."""

import re
from collections import defaultdict

import msgspec
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from postos.domain.errors import InputError
from postos.domain.geo import in_brazil
from postos.domain.policy import GIB
from postos.domain.progress import Progress, no_progress
from postos.sources.archives.files import SourceFile
from postos.sources.geojson import read_pieces
from postos.sources.reading import Reading, skipped_note

MAX_BYTES = GIB
_MUNICIPALITY_CODE = re.compile(r"[1-5][0-9]{6}")

_Ring = list[list[float]]


class _Polygon(msgspec.Struct, tag="Polygon"):
    coordinates: list[_Ring]


class _MultiPolygon(msgspec.Struct, tag="MultiPolygon"):
    coordinates: list[list[_Ring]]


class _Codes(msgspec.Struct):
    codarea: str | int | None = None
    id: str | int | None = None


class _Feature(msgspec.Struct):
    geometry: _Polygon | _MultiPolygon | None
    properties: _Codes | None = None
    id: str | int | None = None


def read_boundaries(
    source: SourceFile, progress: Progress = no_progress
) -> Reading[tuple[str, bytes]]:
    """Each municipality's code and its valid shape as WKB."""
    parts: dict[str, list[BaseGeometry]] = defaultdict(list)
    features = shapeless = 0
    for piece in read_pieces(source, _Feature, MAX_BYTES, progress):
        for feature in piece.features:
            features += 1
            code = _code(feature, features, source.name)
            areas = _areas(feature, code, source.name)
            shapeless += not areas
            if areas:
                parts[code] += areas
    note = skipped_note(shapeless, features, "have no area", source.name)
    shapes = [(code, shapely.to_wkb(_union(parts[code]))) for code in sorted(parts)]
    return Reading(shapes, features, sorted(parts), note)


def _code(feature: _Feature, position: int, file_name: str) -> str:
    codes = feature.properties or _Codes()
    for value in (codes.codarea, codes.id, feature.id):
        if _MUNICIPALITY_CODE.fullmatch(code := str(value).strip()):
            return code
    raise InputError(
        f"{file_name}: feature {position} has no 7-digit IBGE code in `codarea` or `id`; "
        "use a mesh of municipalities"
    )


def _areas(feature: _Feature, code: str, file_name: str) -> list[BaseGeometry]:
    geometry = feature.geometry
    if geometry is None:
        return []
    polygons = [geometry.coordinates] if isinstance(geometry, _Polygon) else geometry.coordinates
    try:
        areas = [_enclosed(rings) for rings in polygons]
    except (ValueError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"{file_name}: the outline of {code} is not longitude and latitude within Brazil; "
            "save it in EPSG:4674 or EPSG:4326"
        ) from error
    return [area for area in areas if not area.is_empty]


def _enclosed(rings: list[_Ring]) -> BaseGeometry:
    """What lies inside an odd number of rings.

    Some meshes write islands as further rings of one polygon, where GeoJSON means holes. By this
    rule a ring inside another is a hole and a ring beside it is land, whichever comes first.
    """
    areas = [_inside(ring) for ring in rings if len(ring) >= 3]
    enclosed = areas[0] if areas else shapely.Polygon()
    for area in areas[1:]:
        enclosed = shapely.symmetric_difference(enclosed, area)
    return enclosed


def _inside(ring: _Ring) -> BaseGeometry:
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
