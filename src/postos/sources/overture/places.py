"""Overture Maps places, as GeoParquet: the fuel stations of Brazil among the world's places."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import shapely

from postos.domain.addresses.address import postal_code
from postos.domain.errors import InputError
from postos.domain.places.evidence import Place
from postos.domain.places.geo import EAST, NORTH, SOUTH, WEST
from postos.domain.policy import GIB
from postos.domain.reports import Progress, no_progress
from postos.runtime.atomic import replacing
from postos.sources.archives import SourceFile, seekable
from postos.sources.declaration import Reading, refuse_over, tidy
from postos.sources.overture import LICENSE

MAX_BYTES = 16 * GIB
MAX_PLACES = 500_000
CLIP_MARGIN_DEG = 0.02
"""About 2 km, because a simplified boundary cuts off stations along a coast."""

_FUEL_CATEGORIES = ("gas_station", "truck_gas_station")
_CATEGORY_COLUMNS = ("basic_category", "taxonomy.primary", "categories.primary")
_PLACE_COLUMNS = (
    "id geometry names.primary brand.names.primary addresses confidence operating_status".split()
)
_BATCH_ROWS = 16_384


def read_overture(
    source: SourceFile, boundaries_wkb: Sequence[bytes], progress: Progress = no_progress
) -> Reading[Place]:
    """Open stations only, and only those within the boundaries if there are any."""
    places: list[Place] = []
    rows = 0
    with seekable(source, MAX_BYTES) as stream, _reporting_damage(source.name):
        file = _PlacesFile(stream, source.name)
        groups = file.groups_near_brazil()
        for done, group in enumerate(groups, start=1):
            rows += file.parquet.metadata.row_group(group).num_rows
            for batch in file.fuel_rows(group, file.place_columns):
                places += filter(None, map(_place, batch.to_pylist()))
            refuse_over(len(places), MAX_PLACES, "fuel stations", source.name)
            progress(source.name, done, len(groups))
    kept = _clipped(places, boundaries_wkb) if places and boundaries_wkb else places
    clipped = len(places) - len(kept)
    note = f"{clipped:,} fuel stations lie outside the boundaries given" if clipped else ""
    return Reading(kept, rows, note=note)


def copy_brazil_fuel_rows(remote: IO[bytes], out: Path) -> int:
    """Copy the fuel rows within Brazil's bounds, every column as it is, and count them.

    Reads the footer, the categories of the row groups near Brazil, and the groups with fuel.
    """
    with _reporting_damage("The Overture file"):
        file = _PlacesFile(remote, "The Overture file")
        batches = [batch for group in file.groups_near_brazil() for batch in file.fuel_rows(group)]
    table = pa.Table.from_batches(batches, file.parquet.schema_arrow)
    with replacing(out) as scratch, scratch.open("wb") as stream:
        pq.write_table(table, stream, compression="zstd")
    return len(table)


class _PlacesFile:
    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.parquet = pq.ParquetFile(stream, pre_buffer=True)
        self._leaves = {column.path: index for index, column in enumerate(self.parquet.schema)}
        self._categories = [path for path in _CATEGORY_COLUMNS if path in self._leaves]
        if not self._categories or not {"id", "geometry"} <= self._leaves.keys():
            raise InputError(
                f"{name} lacks the id, geometry or category of Overture places",
                "use a file of theme=places",
            )

    @property
    def place_columns(self) -> list[str]:
        # A list's inner name depends on the writer, so a source's licence is found by its ends.
        licenses = [p for p in self._leaves if p.startswith("sources.") and p.endswith(".license")]
        return [*_PLACE_COLUMNS, *licenses]

    def groups_near_brazil(self) -> list[int]:
        """The row groups whose statistics do not rule Brazil out."""
        return [
            group
            for group in range(self.parquet.num_row_groups)
            if self._overlaps(group, "bbox.xmin", "bbox.xmax", WEST, EAST)
            and self._overlaps(group, "bbox.ymin", "bbox.ymax", SOUTH, NORTH)
        ]

    def fuel_rows(self, group: int, columns: list[str] | None = None) -> Iterator[Any]:
        categories = self.parquet.read_row_group(group, self._categories, use_threads=False)
        fuel = pa.array(_FUEL_CATEGORIES)
        leaves = categories.flatten().columns
        is_fuel = reduce(pc.or_, (pc.is_in(leaf.cast(pa.string()), fuel) for leaf in leaves))
        if not pc.any(is_fuel).as_py():
            return
        offset = 0
        for batch in self.parquet.iter_batches(_BATCH_ROWS, [group], columns, use_threads=False):
            stations = batch.filter(is_fuel.slice(offset, len(batch)).combine_chunks())
            offset += len(batch)
            points = shapely.from_wkb(stations["geometry"].to_numpy(zero_copy_only=False))
            x, y = shapely.get_x(points), shapely.get_y(points)
            yield stations.filter((x >= WEST) & (x <= EAST) & (y >= SOUTH) & (y <= NORTH))

    def _overlaps(self, group: int, low_leaf: str, high_leaf: str, low: float, high: float) -> bool:
        if low_leaf not in self._leaves or high_leaf not in self._leaves:
            return True
        columns = self.parquet.metadata.row_group(group)
        lows, highs = (columns.column(self._leaves[p]).statistics for p in (low_leaf, high_leaf))
        if not all(stated is not None and stated.has_min_max for stated in (lows, highs)):
            return True
        return bool(lows.min <= high and highs.max >= low)


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException, shapely.errors.ShapelyError, UnicodeError) as error:
        # Arrow reports a corrupt page as a bare OSError; a failing disk gives an errno.
        if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
            raise
        raise InputError(f"{name} is cut or damaged Parquet", "download it again") from error
    except (TypeError, AttributeError, KeyError) as error:
        raise InputError(
            f"{name} has other column types than Overture's", "use the file as it was published"
        ) from error


def _place(row: dict[str, Any]) -> Place | None:
    address = (row.get("addresses") or [{}])[0] or {}
    is_abroad = (address.get("country") or "BR").upper() != "BR"
    if is_abroad or row.get("operating_status") == "permanently_closed":
        return None
    point = shapely.from_wkb(row["geometry"])
    licenses = {entry.get("license") for entry in row.get("sources") or () if entry}
    confidence = row.get("confidence")
    return Place(
        place_id=str(row["id"]),
        latitude=round(point.y, 7),
        longitude=round(point.x, 7),
        name=_primary_name(row),
        brand=_primary_name(row.get("brand") or {}),
        address=_text(address.get("freeform")),
        locality=_text(address.get("locality")),
        postal_code=postal_code(_text(address.get("postcode"))),
        confidence=None if confidence is None else float(confidence),
        license=" AND ".join(sorted(filter(None, licenses))) or LICENSE,
    )


def _primary_name(named: dict[str, Any]) -> str:
    return _text((named.get("names") or {}).get("primary"))


def _text(value: str | None) -> str:
    return tidy(value or "")


def _clipped(places: list[Place], boundaries_wkb: Sequence[bytes]) -> list[Place]:
    tree = shapely.STRtree(shapely.from_wkb(list(boundaries_wkb)))
    points = shapely.points([(place.longitude, place.latitude) for place in places])
    inside = set(tree.query(points, "dwithin", CLIP_MARGIN_DEG)[0].tolist())
    return [place for position, place in enumerate(places) if position in inside]
