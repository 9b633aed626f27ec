"""The evidence in use, as one Parquet file for each source family."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import msgspec

from postos.domain.geoparquet import geo_metadata, wkb_point
from postos.evidence.catalog import Catalog, Family, digest
from postos.evidence.merging import RECORD_TYPES
from postos.runtime.atomic import replacing

_GROUP_ROWS = 16_384  # written a group at a time, so that no second copy of the rows is held
_ARROW_TYPES: dict[object, str] = {
    int: "int64",
    float: "double",
    float | None: "double",
    bool: "bool",
    bytes: "binary",
}


def write_table(catalog: Catalog, family: Family, rows: Sequence[Any]) -> str:
    """The table's name, which depends on its rows alone; empty if there are none."""
    if not rows:
        return ""
    name = f"{family}-{digest(msgspec.msgpack.encode(rows))}.parquet"
    if not catalog.object_path(name).exists():
        import pyarrow.parquet as pq

        schema = _geo_table(family, []).schema
        with (
            replacing(catalog.object_path(name)) as scratch,
            scratch.open("wb") as stream,
            pq.ParquetWriter(stream, schema, write_page_checksum=True) as writer,
        ):
            for start in range(0, len(rows), _GROUP_ROWS):
                writer.write_table(_geo_table(family, rows[start : start + _GROUP_ROWS]))
    return name


def read_table(catalog: Catalog, family: Family, name: str) -> list[Any]:
    if not name:
        return []
    import pyarrow as pa
    import pyarrow.parquet as pq

    record, path = RECORD_TYPES[family], catalog.object_path(name)
    try:
        file = pq.ParquetFile(pa.BufferReader(path.read_bytes()), page_checksum_verification=True)
        table = file.read(record.__struct_fields__, use_threads=False)
        columns = [table[field].to_pylist() for field in record.__struct_fields__]
    except (OSError, KeyError, pa.ArrowException) as error:
        raise catalog.damaged(path) from error
    return list(map(record, *columns))


def _geo_table(family: Family, rows: Sequence[Any]) -> Any:
    """GeoParquet wherever there is a place, so that a GIS opens the evidence as it lies."""
    import pyarrow as pa

    columns = {
        field.name: pa.array(
            list(map(attrgetter(field.name), rows)), _ARROW_TYPES.get(field.type, "string")
        )
        for field in msgspec.structs.fields(RECORD_TYPES[family])
    }
    if family == "receita":
        return pa.table(columns)
    geometry, types = ("wkb", []) if family == "boundaries" else ("geometry", ["Point"])
    if types:
        points = [wkb_point(row.latitude, row.longitude) for row in rows]
        columns[geometry] = pa.array(points, "binary")
    geo = geo_metadata(geometry, types)
    return pa.table(columns, metadata={"geo": msgspec.json.encode(geo)})
