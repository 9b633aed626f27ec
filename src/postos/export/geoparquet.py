"""Rows as GeoParquet 1.1, with typed columns and their credits in the file's metadata."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from postos.domain.places.geo import geo_metadata, wkb_point
from postos.domain.station import Product
from postos.export.text_formats import Table, point_of
from postos.runtime.atomic import replacing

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
    columns = _columns(table)
    with replacing(path) as scratch, scratch.open("wb") as stream:
        pq.write_table(columns, stream, compression="zstd")


def arrow_table(table: Table) -> pa.Table:
    """In memory, readers know the geometry by GeoArrow's mark on its column."""
    columns = _columns(table)
    if (index := columns.schema.get_field_index("geometry")) < 0:
        return columns
    return columns.set_column(index, columns.field(index).with_metadata(_GEOARROW), columns[index])


def _columns(table: Table) -> pa.Table:
    columns, notes = {name: _column(table, name) for name in table.fields}, table.notes()
    if "latitude" in columns:
        columns["geometry"] = pa.array(map(_wkb, table.rows), pa.binary())
        notes["geo"] = _GEO
    return pa.table(columns, metadata={key: msgspec.json.encode(notes[key]) for key in notes})


def _column(table: Table, name: str) -> pa.Array:
    values, field = [getattr(row, name) for row in table.rows], table.fields[name]
    if field.kind == "list":
        return pa.array(msgspec.to_builtins(values), _LIST_TYPES[field.type])
    column = pa.array(values, _TYPES.get(field.kind, pa.string()))
    return column.cast(pa.date32()) if field.kind == "date" else column


def _wkb(row: object) -> bytes | None:
    latitude, longitude = point_of(row)
    return None if latitude is None or longitude is None else wkb_point(latitude, longitude)


def write_joined(parts: Sequence[tuple[Table, NDArray[np.int64]]], path: Path) -> None:
    """A long table from short ones side by side, each with the places of its rows in it.

    A million prices are of a few thousand sellers, days and amounts.
    """
    short = [(_columns(table), places) for table, places in parts]
    schema = pa.unify_schemas([columns.schema for columns, _ in short])
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for start in range(0, len(parts[0][1]), _ROWS_PER_GROUP):
            taken = (each.take(places[start : start + _ROWS_PER_GROUP]) for each, places in short)
            writer.write_table(pa.table([c for each in taken for c in each.columns], schema=schema))
