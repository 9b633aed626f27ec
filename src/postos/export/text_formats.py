"""What every format writes, and the two that are text: CSV and GeoJSON."""

import csv
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from postos.domain.fields import Attribution, Field, about, fields_of
from postos.domain.places.location import Candidate
from postos.domain.station import FIELDS, Station
from postos.runtime.atomic import replacing

Cell = str | float | bool | None

BEFORE_FORMULA = r'(?=[\s"]*[-=+@－＝＋＠])'
# A Brazilian spreadsheet splits any CSV at semicolons, so a cell can also begin after one.
_FORMULA_START = re.compile(rf"(?:^|(?<=[;\t\r\n])){BEFORE_FORMULA}")


class FlaggedStation(Station, frozen=True, gc=False, kw_only=True):
    published: Annotated[bool, about("Whether the point is the station's pin", True)]


def flagged_fields() -> dict[str, Field]:
    """`published` stands beside the source and licence of the point that it speaks of."""
    fields, names = fields_of(FlaggedStation), list(FIELDS)
    names.insert(names.index("location_license") + 1, "published")
    return {name: fields[name] for name in names}


class Selection(NamedTuple):
    """It holds no time of day, so the same generation always gives the same bytes."""

    generation: int
    stations: Sequence[Station]
    attribution: list[Attribution]
    fields: Mapping[str, Field] = FIELDS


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


def credit_lines(generation: int, credits: Iterable[Attribution]) -> list[str]:
    title = f"Station data from generation {generation} of a postos directory."
    return [title, *map(str, credits)]


def flat_cells(station: Station, fields: Iterable[str]) -> list[Cell]:
    values = (getattr(station, name) for name in fields)
    return [_list_cell(value) if type(value) is tuple else value for value in values]


def _list_cell(items: tuple[Any, ...]) -> str | None:
    """Words become `a|b` and records JSON; an empty list is an absent value."""
    if all(isinstance(item, str) for item in items):
        return "|".join(items) or None
    return msgspec.json.encode(items).decode()


def write_csv(selection: Selection, path: Path) -> None:
    with replacing(path) as scratch:
        rows = (flat_cells(station, selection.fields) for station in selection.stations)
        write_rows(scratch, selection.fields, rows)
        write_credits_beside(path, selection.generation, selection.attribution)


def write_rows(path: Path, header: Iterable[str], rows: Iterable[Iterable[Cell]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(header)
        writer.writerows(map(csv_text, row) for row in rows)


def csv_text(cell: Cell, decimal_mark: str = ".") -> str:
    """Text that a spreadsheet would run gets an apostrophe first; a negative number does not."""
    if cell is None:
        return ""
    if isinstance(cell, str):
        return _FORMULA_START.sub("'", cell)
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return repr(cell).replace(".", decimal_mark)


def credits_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.attribution.txt")


def write_credits_beside(path: Path, generation: int, credits: Iterable[Attribution]) -> None:
    lines = credit_lines(generation, credits)
    with replacing(credits_path(path)) as scratch:
        scratch.write_bytes("".join(f"{line}\n" for line in lines).encode())


def write_geojson(selection: Selection, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(
            feature_collection(
                selection.stations, selection.attribution, generation=selection.generation
            )
        )


def feature_collection(
    stations: Collection[Station], credits: list[Attribution], **members: object
) -> bytes:
    """With the stations' `attribution`, and any other `members`, at the top level."""
    features = (feature(s.station_id, s.latitude, s.longitude, s) for s in stations)
    return collection_of(features, attribution=credits, **members)


def feature(
    feature_id: str, latitude: float | None, longitude: float | None, properties: object
) -> dict[str, object]:
    point = None if latitude is None else {"type": "Point", "coordinates": (longitude, latitude)}
    return {"type": "Feature", "id": feature_id, "geometry": point, "properties": properties}


def collection_of(features: Iterable[dict[str, object]], **members: object) -> bytes:
    head = msgspec.json.encode({"type": "FeatureCollection", **members}).removesuffix(b"}")
    return b'%b,"features":[\n%b\n]}\n' % (head, b",\n".join(map(msgspec.json.encode, features)))
