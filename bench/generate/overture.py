"""Overture places: zstd GeoParquet in row groups that each cover one part of the world."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from postos.domain.places.evidence import Place

GROUP_ROWS = 20_000
_CATEGORIES = np.array(["restaurant", "bar", "pharmacy", "school", "ev_charging_station"])
_GEO = {
    "version": "1.1.0",
    "primary_column": "geometry",
    "columns": {"geometry": {"encoding": "WKB", "geometry_types": ["Point"]}},
}


def write_overture(
    path: Path,
    planted: Sequence[Place],
    filler_rows: int,
    seed: int,
    *,
    old_categories: bool = False,
) -> None:
    """Each row group is a band of longitude. Outside Brazil's, the filler has fuel stations too."""
    rng = np.random.default_rng(seed)
    bands = max(1, -(-filler_rows // GROUP_ROWS))
    edges = np.linspace(-180, 180, bands + 1)
    tables = (
        _table(
            [place for place in planted if edges[band] <= place.longitude < edges[band + 1]],
            _filler(rng, min(GROUP_ROWS, filler_rows - band * GROUP_ROWS), *edges[band : band + 2]),
            old_categories,
        )
        for band in range(bands)
    )
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _filler(
    rng: np.random.Generator, rows: int, west: float, east: float
) -> list[tuple[Place, str]]:
    longitudes, latitudes = rng.uniform(west, east, rows), rng.uniform(-40, 10, rows)
    categories = rng.choice(_CATEGORIES, rows)
    is_fuel = (np.abs(longitudes + 51) > 24) & (rng.random(rows) < 0.01)
    return [
        (Place(f"{key:032x}", y, x, f"Place {key % 99_991}", confidence=0.5), category)
        for key, y, x, category in zip(
            rng.integers(1 << 62, size=rows).tolist(),
            latitudes.tolist(),
            longitudes.tolist(),
            np.where(is_fuel, "gas_station", categories).tolist(),
            strict=True,
        )
    ]


def _table(planted: list[Place], filler: list[tuple[Place, str]], old_categories: bool) -> pa.Table:
    places = planted + [place for place, _ in filler]
    category = pa.array(["gas_station"] * len(planted) + [kind for _, kind in filler], pa.string())

    def text(field: str) -> pa.Array:
        return pa.array([getattr(place, field) or None for place in places], pa.string())

    x, y = (np.array([getattr(p, axis) for p in places]) for axis in ("longitude", "latitude"))
    corners = {"xmin": x, "xmax": x, "ymin": y, "ymax": y}
    address = _struct(
        freeform=text("address"), locality=text("locality"), postcode=text("postal_code")
    )
    columns = {
        "id": text("place_id"),
        "geometry": pa.array(shapely.to_wkb(shapely.points(x, y)), pa.binary()),
        "bbox": _struct(**{name: pa.array(edge.astype("f4")) for name, edge in corners.items()}),
        "names": _struct(primary=text("name")),
        "brand": _struct(names=_struct(primary=text("brand"))),
        "addresses": _lists_of_one(address),
        "confidence": pa.array([place.confidence for place in places], pa.float64()),
        "sources": _lists_of_one(_struct(license=text("license"))),
        "phones": _lists_of_one(pa.array(["+551155550123"] * len(places), pa.string())),
    }
    if old_categories:
        columns["categories"] = _struct(primary=category)
    else:
        columns |= {"basic_category": category, "taxonomy": _struct(primary=category)}
    return pa.table(columns, metadata={"geo": json.dumps(_GEO)})


def _struct(**fields: pa.Array) -> pa.Array:
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))


def _lists_of_one(values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(len(values) + 1, dtype=np.int32), values)
