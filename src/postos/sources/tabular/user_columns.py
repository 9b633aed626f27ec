"""Where a user's own table has its header, and the columns that identify a station."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from statistics import median
from typing import NamedTuple

from postos.domain.cnpj import parse_cnpj
from postos.domain.errors import InputError
from postos.domain.text import compact
from postos.sources.tabular.layouts import MAX_TITLE_ROWS

Rows = Sequence[list[str]]
WantedColumns = Mapping[str, str | None]
"""By role (`cnpj`, `city`...), a column's name or number. None asks for the column of CNPJs."""


class Columns(NamedTuple):
    header_row: int
    """Rows count from 0, title rows and empty rows too."""
    names: list[str]
    positions: dict[str, int]
    """By role."""

    def values(self, cells: list[str]) -> dict[str, str]:
        return {role: _cell(cells, position) for role, position in self.positions.items()}


def find_columns(sample: Rows, wanted: WantedColumns, file_name: str) -> Columns:
    header_row = _header_row(sample, wanted)
    if header_row is None:
        raise InputError(f"{file_name} has no header; add a first row that names the columns")
    names = [name.strip() for name in sample[header_row]]
    positions = {}
    for role, column in wanted.items():
        fitting = _fitting(sample[header_row:], column)
        if len(fitting) != 1:
            kind = f"named {column[:40]!r}" if column else "of CNPJs"
            choices = listed([names[position] for position in fitting] or names)
            without = "" if column or fitting else ", or --city-column to match without one"
            raise InputError(
                f"{file_name} has {len(fitting) or 'no'} columns {kind}; pass --{role}-column with "
                f"the name or number of one of {choices}{without}"
            )
        positions[role] = fitting[0]
    return Columns(header_row, names, positions)


def has_columns(sample: Rows, wanted: WantedColumns) -> bool:
    header_row = _header_row(sample, wanted)
    return header_row is not None and all(
        _fitting(sample[header_row:], column) for column in wanted.values()
    )


def splitting_rank(sample: Rows, wanted: WantedColumns) -> tuple[bool, bool, int]:
    """The right separator gives whole CNPJs, the wanted columns, and the most column names."""
    header_row = _header_row(sample, wanted)
    has_cnpj = "cnpj" in wanted and any(_is_cnpj(cell) for cells in sample for cell in cells)
    names = 0 if header_row is None else count_filled(sample[header_row])
    return has_cnpj, "city" in wanted and has_columns(sample, wanted), names


def _header_row(sample: Rows, wanted: WantedColumns) -> int | None:
    """Of the rows above the data, the fullest that names a wanted column, else the fullest."""
    usual = median([count for count in map(count_filled, sample) if count] or [0])
    ranks = {}
    for index, cells in enumerate(sample[: MAX_TITLE_ROWS + 1]):
        filled, keys = count_filled(cells), list(map(compact, cells))
        if any(map(_is_cnpj, cells)):
            # A letterhead can give the author's own CNPJ, but it is short or labelled.
            if 2 * filled > usual and "CNPJ" not in keys:
                break
        elif filled:
            is_named = any(_is_named(cell, column) for cell in cells for column in wanted.values())
            ranks[index] = (filled >= min(2, usual), is_named, filled, "CNPJ" in keys)
    return max(ranks, key=ranks.__getitem__, default=None)


def _fitting(table: Rows, column: str | None) -> list[int]:
    """The positions of the columns that could be the one, in a table that starts at its header."""
    header, body = table[0], table[1:]
    named = [position for position, name in enumerate(header) if _is_named(name, column)]
    if column:
        return named or [p for p in range(len(header)) if column.strip() == str(p + 1)]
    return [p for p in range(len(header)) if p in named or _holds_cnpjs(body, p)]


def _is_named(name: str, column: str | None) -> bool:
    key = compact(name)
    if column:
        return key == compact(column)
    return "CNPJ" in key and not key.endswith("CNPJROOT")  # which postos's own files have too


def _holds_cnpjs(body: Rows, position: int) -> bool:
    values = [value for cells in body if (value := _cell(cells, position))]
    return bool(values) and 2 * sum(map(_is_cnpj, values)) >= len(values)


def _is_cnpj(text: str) -> bool:
    with suppress(InputError):
        return 12 <= len(text) <= 40 and bool(parse_cnpj(text))
    return False


def _cell(cells: list[str], position: int) -> str:
    return cells[position].strip() if position < len(cells) else ""


def count_filled(cells: list[str]) -> int:
    return sum(bool(cell.strip().strip("\x1a")) for cell in cells)


def listed(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:40]) for name in islice(names, 20))
