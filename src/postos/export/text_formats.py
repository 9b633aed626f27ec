"""What every format writes, and the two that are text: CSV and GeoJSON."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from postos.domain.fields import Attribution, Field, about, fields_of
from postos.domain.fuels import PriceWindow
from postos.domain.places.location import Candidate
from postos.domain.station import FIELDS, Station
from postos.domain.trends import PastPrice
from postos.runtime.atomic import replacing

Cell = str | float | Decimal | bool | None

BEFORE_FORMULA = r'(?=[\s"]*[-=+@－＝＋＠])'
# A Brazilian spreadsheet splits any CSV at semicolons, so a cell can also begin after one.
_FORMULA_START = re.compile(rf"(?:^|(?<=[;\t\r\n])){BEFORE_FORMULA}")
# A price is written digit for digit, as a number.
encode_json = msgspec.json.Encoder(decimal_format="number").encode


class FlaggedStation(Station, frozen=True, gc=False, kw_only=True):
    published: Annotated[bool, about("Whether the point is the station's pin", True)]


def flagged_fields() -> dict[str, Field]:
    """`published` stands beside the source and licence of the point that it speaks of."""
    fields, names = fields_of(FlaggedStation), list(FIELDS)
    names.insert(names.index("location_license") + 1, "published")
    return {name: fields[name] for name in names}


class Table(NamedTuple):
    """Any rows to write. It holds no time of day, so the same rows give the same bytes."""

    generation: int
    rows: Sequence[Any]
    """Records with these `fields`. Those with a `latitude` and a `longitude` get a geometry."""
    attribution: list[Attribution]
    fields: Mapping[str, Field] = FIELDS
    price_window: PriceWindow | None = None
    name: str = "stations"

    def notes(self) -> dict[str, object]:
        """What a file says of itself beside its rows."""
        window = {"price_window": self.price_window} if self.price_window else {}
        return {"attribution": self.attribution, "generation": self.generation, **window}

    def credit_lines(self) -> list[str]:
        title = f"Station data from generation {self.generation} of a postos directory."
        window = [f"{self.price_window}."] if self.price_window else []
        return [title, *window, *map(str, self.attribution)]


def point_of(row: object) -> tuple[float | None, float | None]:
    return getattr(row, "latitude", None), getattr(row, "longitude", None)


def with_candidate(
    station: Station, candidates: Iterable[Candidate], errors_p95_m: Mapping[str, float]
) -> FlaggedStation:
    """Tier and quality stay as they are, so that a candidate can never pass for a pin."""
    is_pinned = station.latitude is not None
    flagged = FlaggedStation(**msgspec.structs.asdict(station), published=is_pinned)
    best = next((candidate for candidate in candidates if candidate.outcome == "withheld"), None)
    if is_pinned or best is None:
        return flagged
    return msgspec.structs.replace(
        flagged,
        latitude=best.latitude,
        longitude=best.longitude,
        rule=best.rule,
        reason=best.reason,
        error_p95_m=errors_p95_m.get(best.rule),
        location_source=best.source,
        location_license=best.license,
    )


def flat_cells(row: object, fields: Iterable[str]) -> list[Cell]:
    values = (getattr(row, name) for name in fields)
    return [_list_cell(value) if type(value) is tuple else value for value in values]


def _list_cell(items: tuple[Any, ...]) -> str | None:
    """Words become `a|b` and records JSON; an empty list is an absent value."""
    if all(isinstance(item, str) for item in items):
        return "|".join(items) or None
    return msgspec.json.encode(items).decode()


def write_csv(table: Table, path: Path) -> None:
    with replacing(path) as scratch:
        write_csv_rows(table, scratch)
        write_credits_beside(path, table)


def write_csv_rows(table: Table, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(table.fields)
        writer.writerows(map(csv_text, flat_cells(row, table.fields)) for row in table.rows)


def csv_text(cell: Cell, decimal_mark: str = ".") -> str:
    """Text that a spreadsheet would run gets an apostrophe first; a negative number does not."""
    if cell is None:
        return ""
    if isinstance(cell, str):
        return _FORMULA_START.sub("'", cell)
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return str(cell).replace(".", decimal_mark)


def credits_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.attribution.txt")


def write_credits_beside(path: Path, table: Table) -> None:
    with replacing(credits_path(path)) as scratch:
        scratch.write_bytes("".join(f"{line}\n" for line in table.credit_lines()).encode())


def write_geojson(table: Table, path: Path) -> None:
    with replacing(path) as scratch, scratch.open("wb") as stream:
        stream.writelines(_collection_parts(_features(table), table.notes()))


def feature_collection(table: Table, **members: object) -> bytes:
    """With the table's notes, and any other `members`, at the top level."""
    return collection_of(_features(table), **table.notes(), **members)


def _features(table: Table) -> Iterator[dict[str, object]]:
    return (feature(_feature_id(row), *point_of(row), row) for row in table.rows)


def _feature_id(row: Any) -> str:
    """A station or a group has a row for each fuel that has a price, and over time for each day."""
    if isinstance(row, PastPrice):
        return f"{row.collected_on}:{row.cnpj}:{row.product}"
    own = getattr(row, "station_id", None) or row.key
    finer = (getattr(row, name, None) for name in ("product", "period_start"))
    return ":".join((own, *filter(None, finer)))


def feature(
    feature_id: str, latitude: float | None, longitude: float | None, properties: object
) -> dict[str, object]:
    point = None if latitude is None else {"type": "Point", "coordinates": (longitude, latitude)}
    return {"type": "Feature", "id": feature_id, "geometry": point, "properties": properties}


def collection_of(features: Iterable[dict[str, object]], **members: object) -> bytes:
    return b"".join(_collection_parts(features, members))


def _collection_parts(features: Iterable[object], members: dict[str, object]) -> Iterator[bytes]:
    yield encode_json({"type": "FeatureCollection", **members}).removesuffix(b"}")
    yield b',"features":[\n'
    for number, each in enumerate(features):
        yield b",\n" * bool(number) + encode_json(each)
    yield b"\n]}\n"
