"""The evidence in use as Parquet tables. Arrow is slow to import, so it waits until needed."""

from collections.abc import Sequence
from itertools import takewhile
from operator import attrgetter
from typing import Any

import msgspec

from postos.domain.places.geo import geo_metadata, wkb_point
from postos.evidence.catalog import Catalog, digest
from postos.runtime.atomic import replacing
from postos.sources.publishers import RECORDS

_GROUP_ROWS = 16_384  # written a group at a time, so that no second copy of the rows is held
_ARROW_TYPES: dict[object, str] = {
    int: "int64",
    float: "double",
    float | None: "double",
    bool: "bool",
    bytes: "binary",
}


def write_table(catalog: Catalog, dataset: str, rows: Sequence[Any]) -> str:
    """The table's name, which depends on its rows alone; empty if there are none."""
    if not rows:
        return ""
    name = f"{dataset}-{digest(msgspec.msgpack.encode(rows))}.parquet"
    if not catalog.object_path(name).exists():
        import pyarrow.parquet as pq

        schema = _geo_table(dataset, []).schema
        with (
            replacing(catalog.object_path(name)) as scratch,
            scratch.open("wb") as stream,
            pq.ParquetWriter(stream, schema, write_page_checksum=True) as writer,
        ):
            for start in range(0, len(rows), _GROUP_ROWS):
                writer.write_table(_geo_table(dataset, rows[start : start + _GROUP_ROWS]))
    return name


def read_table(catalog: Catalog, dataset: str, name: str) -> list[Any]:
    if not name:
        return []
    import pyarrow as pa
    import pyarrow.parquet as pq

    record, path = RECORDS[dataset], catalog.object_path(name)
    try:
        file = pq.ParquetFile(pa.BufferReader(path.read_bytes()), page_checksum_verification=True)
        # A record only gains fields at its end, with defaults, which an older table lacks.
        fields = list(
            takewhile(set(file.schema_arrow.names).__contains__, record.__struct_fields__)
        )
        table = file.read(fields, use_threads=False)
        columns = [table[field].to_pylist() for field in fields]
        return list(map(record, *columns))
    except (OSError, TypeError, pa.ArrowException) as error:
        raise catalog.damaged(path) from error


def _geo_table(dataset: str, rows: Sequence[Any]) -> Any:
    """GeoParquet wherever there is a place, so that a GIS opens the evidence as it lies."""
    import pyarrow as pa

    columns = {
        field.name: pa.array(
            list(map(attrgetter(field.name), rows)), _ARROW_TYPES.get(field.type, "string")
        )
        for field in msgspec.structs.fields(RECORDS[dataset])
    }
    if not columns.keys() & {"wkb", "latitude"}:
        return pa.table(columns)
    geometry, types = ("wkb", []) if "wkb" in columns else ("geometry", ["Point"])
    if types:
        points = [wkb_point(row.latitude, row.longitude) for row in rows]
        columns[geometry] = pa.array(points, "binary")
    geo = geo_metadata(geometry, types)
    return pa.table(columns, metadata={"geo": msgspec.json.encode(geo)})
