"""Stations as CSV, with their credits in a file beside it."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

from postos.domain.attribution import Attribution
from postos.export.cells import Cell, flat_cells
from postos.export.selection import Selection, credit_lines
from postos.runtime.atomic import replacing

# A Brazilian spreadsheet splits any CSV at semicolons, so a cell can also begin after one.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@－＝＋＠])')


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
