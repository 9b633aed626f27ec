"""GeoParquet 1.1's geometry and metadata, for exports and evidence alike."""

import struct
from collections.abc import Sequence

_POINT = struct.Struct("<BIdd")
_LITTLE_ENDIAN, _WKB_POINT = 1, 1


def wkb_point(latitude: float, longitude: float) -> bytes:
    return _POINT.pack(_LITTLE_ENDIAN, _WKB_POINT, longitude, latitude)


def geo_metadata(column: str, geometry_types: Sequence[str]) -> dict[str, object]:
    """With no `crs`, coordinates are longitude and latitude on WGS 84."""
    described = {column: {"encoding": "WKB", "geometry_types": geometry_types}}
    return {"version": "1.1.0", "primary_column": column, "columns": described}
