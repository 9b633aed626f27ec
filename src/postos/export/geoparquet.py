"""Stations as GeoParquet 1.1, with typed columns and their credits in the file's metadata."""

from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from postos.domain.places.geo import geo_metadata, wkb_point
from postos.domain.station import Product, Station
from postos.export.text_formats import Selection
from postos.runtime.atomic import replacing

_PRODUCT = pa.struct({"name": pa.string(), "tank_m3": pa.float64(), "nozzles": pa.int32()})
_TYPES = {"number": pa.float64(), "integer": pa.int64(), "boolean": pa.bool_()}
_LIST_TYPES = {tuple[Product, ...]: pa.list_(_PRODUCT), tuple[str, ...]: pa.list_(pa.string())}
_GEO = geo_metadata("geometry", ["Point"])
_GEOARROW = {
    "ARROW:extension:name": "geoarrow.wkb",
    "ARROW:extension:metadata": '{"crs":"EPSG:4326","crs_type":"authority_code"}',
}


def write_geoparquet(selection: Selection, path: Path) -> None:
    table = _table(selection)
    with replacing(path) as scratch, scratch.open("wb") as stream:
        pq.write_table(table, stream, compression="zstd")


def arrow_table(selection: Selection) -> pa.Table:
    """In memory, readers know the geometry by GeoArrow's mark on its column."""
    table = _table(selection)
    index = table.schema.get_field_index("geometry")
    return table.set_column(index, table.field(index).with_metadata(_GEOARROW), table[index])


def _table(selection: Selection) -> pa.Table:
    columns = {name: _column(selection, name) for name in selection.fields}
    columns["geometry"] = pa.array(map(_wkb, selection.stations), pa.binary())
    notes = {"geo": _GEO, "generation": selection.generation, "attribution": selection.attribution}
    return pa.table(columns, metadata={key: msgspec.json.encode(notes[key]) for key in notes})


def _column(selection: Selection, name: str) -> pa.Array:
    values = msgspec.to_builtins([getattr(station, name) for station in selection.stations])
    field = selection.fields[name]
    if field.kind == "list":
        return pa.array(values, _LIST_TYPES[field.type])
    column = pa.array(values, _TYPES.get(field.kind, pa.string()))
    return column.cast(pa.date32()) if field.kind == "date" else column


def _wkb(station: Station) -> bytes | None:
    if station.latitude is None or station.longitude is None:
        return None
    return wkb_point(station.latitude, station.longitude)
