"""Rows as GeoParquet 1.1, with typed columns and their credits in the file's metadata."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from postos.domain.fields import Field
from postos.domain.places.geo import geo_metadata, wkb_point
from postos.domain.station import Product
from postos.export.text_formats import Table, point_of
from postos.runtime.atomic import replacing

Repeating = tuple[Sequence[object], NDArray[np.int64]]
"""A column as its few values, and for each row the place of its value among them."""

_PRODUCT = pa.struct({"name": pa.string(), "tank_m3": pa.float64(), "nozzles": pa.int32()})
_TYPES = {
    "number": pa.float64(),
    "integer": pa.int64(),
    "boolean": pa.bool_(),
    # A median of two prices can have a fourth decimal.
    "decimal": pa.decimal128(9, 4),
}
_LIST_TYPES = {tuple[Product, ...]: pa.list_(_PRODUCT), tuple[str, ...]: pa.list_(pa.string())}
_ROWS_PER_GROUP = 100_000
_GEO = geo_metadata("geometry", ["Point"])
_GEOARROW = {
    "ARROW:extension:name": "geoarrow.wkb",
    "ARROW:extension:metadata": '{"crs":"EPSG:4326","crs_type":"authority_code"}',
}


def write_geoparquet(table: Table, path: Path) -> None:
    with replacing(path) as scratch, scratch.open("wb") as stream:
        pq.write_table(_columns(table), stream, compression="zstd")
    pa.default_memory_pool().release_unused()  # which Python's own objects could not reuse


def arrow_table(table: Table) -> pa.Table:
    """In memory, readers know the geometry by GeoArrow's mark on its column."""
    columns = _columns(table)
    if (index := columns.schema.get_field_index("geometry")) < 0:
        return columns
    return columns.set_column(index, columns.field(index).with_metadata(_GEOARROW), columns[index])


def _columns(table: Table) -> pa.Table:
    columns = {
        name: _column([getattr(row, name) for row in table.rows], field)
        for name, field in table.fields.items()
    }
    notes = table.notes()
    if "latitude" in columns:
        columns["geometry"] = pa.array(map(_wkb, table.rows), pa.binary())
        notes["geo"] = _GEO
    return pa.table(columns, metadata={key: msgspec.json.encode(notes[key]) for key in notes})


def _column(values: Sequence[object], field: Field) -> pa.Array:
    if field.kind == "list":
        return pa.array(msgspec.to_builtins(values), _LIST_TYPES[field.type])
    column = pa.array(values, _TYPES.get(field.kind, pa.string()))
    return column.cast(pa.date32()) if field.kind == "date" else column


def _wkb(row: object) -> bytes | None:
    latitude, longitude = point_of(row)
    return None if latitude is None or longitude is None else wkb_point(latitude, longitude)


def write_repeating(empty: Table, columns: Mapping[str, Repeating], path: Path) -> None:
    """With the fields and notes of `empty`. A million prices are of few sellers and days."""
    schema = _columns(empty).schema
    short = [
        (_column(values, empty.fields[name]), rows) for name, (values, rows) in columns.items()
    ]
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for start in range(0, len(short[0][1]), _ROWS_PER_GROUP):
            group = slice(start, start + _ROWS_PER_GROUP)
            writer.write_table(
                pa.table([values.take(rows[group]) for values, rows in short], schema=schema)
            )
    pa.default_memory_pool().release_unused()
