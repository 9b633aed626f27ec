"""A user's own CSV file or workbook: the cells that name a station, and how it is written."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

from postos.domain.errors import InputError, LimitError
from postos.domain.identity.cnpj import parse_cnpj
from postos.domain.policy import MAX_TABLE_BYTES, MAX_TABLE_ROWS
from postos.domain.text import compact
from postos.sources.archives import OLD_OFFICE_MAGIC, SourceFile, unwrap
from postos.sources.layouts import MAX_TITLE_ROWS, text_fault
from postos.sources.tables import (
    DELIMITERS,
    MAX_LINE_CHARACTERS,
    Records,
    cell_text,
    is_ods,
    is_workbook,
    open_text,
    refuse_utf8_as_other,
    sheets,
)

Rows = Sequence[list[str]]
WantedColumns = Mapping[str, str | None]
"""By role (`cnpj`, `city`...), a column's name or number. None asks for the column of CNPJs."""

MAX_LINES = 2_000_000
"""Empty ones included. A spreadsheet may save all of its 1,048,576 rows."""

_SAMPLE_ROWS = 1000
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_CNPJ_IN_TEXT = re.compile(r"\d{3}/?\d{4}-?\d\d")
_DECIMAL_COMMA = re.compile(r"(?:R\$\s?)?-?[\d.]*\d,\d+")
_DECIMAL_POINT = re.compile(r"(?:R\$\s?)?-?[\d,]*\d\.\d+")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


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
        raise InputError(f"{file_name} has no header", "add a first row that names the columns")
    names = [name.strip() for name in sample[header_row]]
    positions = {}
    for role, column in wanted.items():
        fitting = _fitting(sample[header_row:], column)
        if len(fitting) != 1:
            kind = f"named {column[:40]!r}" if column else "of CNPJs"
            choices = listed([names[position] for position in fitting] or names)
            without = "" if column or fitting else ", or --city-column to match without one"
            raise InputError(
                f"{file_name} has {len(fitting) or 'no'} columns {kind}",
                f"pass --{role}-column with the name or number of one of {choices}{without}",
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


class UserCsv(NamedTuple):
    columns: Columns
    values_by_row: dict[int, dict[str, str]]
    """The wanted cells by role, for each row below the header that is not empty."""
    records: list[tuple[str, int]]
    """Each row as it was written, line end included, and its number of cells."""
    delimiter: str
    decimal_mark: str
    encoding: str


class UserWorkbook(NamedTuple):
    columns: Columns
    values_by_row: dict[int, dict[str, str]]
    content: bytes | list[list[object]]
    """An .xlsx whole, or the values in the sheet of an .ods."""
    sheet: str


def read_user_table(
    path: Path, wanted: WantedColumns, encoding: str | None = None, sheet: str | None = None
) -> UserCsv | UserWorkbook:
    sources = unwrap(path)
    if len(sources) != 1:
        raise InputError(f"{path.name} holds {len(sources)} files", "give one CSV file or workbook")
    if sources[0].head(4) == OLD_OFFICE_MAGIC:
        raise InputError(
            f"{path.name} is an old or password-protected workbook", "save it as .xlsx"
        )
    if is_workbook(sources[0]):
        return _read_workbook(sources[0], wanted, sheet)
    return _read_csv(sources[0], wanted, encoding)


class _RecordsWithNotes(Records):
    def swallows_rows(self, cells: list[str], width: int) -> bool:
        """People write long notes in cells, so a swallowed row must also show its CNPJ."""
        return super().swallows_rows([cell for cell in cells if _CNPJ_IN_TEXT.search(cell)], width)


def _read_csv(source: SourceFile, wanted: WantedColumns, encoding: str | None) -> UserCsv:
    text, codec = _decode(source, encoding)
    refuse_utf8_as_other(source, encoding)
    _refuse_unfit(text, source.name, encoding)
    # A lone column shows no separator, and then the comma wins.
    samples = {mark: _sample(text, mark) for mark in f",{DELIMITERS}|"}
    delimiter = max(samples, key=lambda mark: splitting_rank(samples[mark], wanted))
    columns = find_columns(samples[delimiter], wanted, source.name)
    lines = io.StringIO(text, newline="")
    records: list[tuple[str, int]] = []
    reader = _RecordsWithNotes if "cnpj" in wanted else Records
    cells = reader(lines, delimiter, columns.header_row, source.name)
    values = _values_by_row(_recorded(text, lines, cells, records), columns, source.name)
    decimal_mark = _decimal_mark(samples[delimiter], delimiter)
    return UserCsv(columns, values, records, delimiter, decimal_mark, codec)


def _decode(source: SourceFile, encoding: str | None) -> tuple[str, str]:
    """The text, and the codec that gives it back its own byte-order mark or none."""
    with open_text(source, encoding) as stream:
        text, codec = stream.read(), codecs.lookup(stream.encoding).name
    if codec == "utf-16" and source.head(2) == codecs.BOM_UTF16_BE:
        return f"\ufeff{text}", "utf-16-be"
    return text, "utf-8" if codec == "utf-8-sig" and source.head(3) != codecs.BOM_UTF8 else codec


def _refuse_unfit(text: str, file_name: str, encoding: str | None) -> None:
    """Every line is held to be written back, and invalid bytes would mix two encodings in it."""
    if _count_line_breaks(text) > MAX_LINES:
        raise LimitError(
            f"{file_name} has over {MAX_LINES:,} lines", "delete the empty ones or split it"
        )
    if (found := _NOT_TEXT.search(text)) and (fault := text_fault(found[0], encoding)):
        line = _count_line_breaks(text[: found.start()]) + 1
        raise InputError(f"{file_name}, line {line}: {fault.detail}")


def _count_line_breaks(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def _sample(text: str, delimiter: str) -> Rows:
    lines = io.StringIO(text[:MAX_LINE_CHARACTERS].removeprefix("\ufeff"), newline="")
    return list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), _SAMPLE_ROWS))


def _recorded(
    text: str, lines: io.StringIO, rows: Iterable[list[str]], records: list[tuple[str, int]]
) -> Iterator[list[str]]:
    """Passes the rows on, noting in `records` the text that each one took."""
    start = 0
    for cells in rows:
        records.append((text[start : lines.tell()], len(cells)))
        start = lines.tell()
        yield cells


def _decimal_mark(rows: Rows, delimiter: str) -> str:
    cells = [cell.strip() for row in rows for cell in row]
    plain = [cell for cell in cells if not _MAYBE_THOUSANDS.fullmatch(cell)]
    # Between semicolons, 5,799 is a price and not thousands.
    commas = sum(bool(_DECIMAL_COMMA.fullmatch(c)) for c in (cells if delimiter == ";" else plain))
    return "," if commas > sum(bool(_DECIMAL_POINT.fullmatch(cell)) for cell in plain) else "."


def _read_workbook(source: SourceFile, wanted: WantedColumns, sheet: str | None) -> UserWorkbook:
    tables = {
        name: (list(map(cell_text, cells)) for cells in rows) for name, rows in sheets(source)
    }
    samples = {name: list(islice(rows, _SAMPLE_ROWS)) for name, rows in tables.items()}
    name = _choose_sheet(samples, wanted, sheet, source.name)
    columns = find_columns(samples[name], wanted, source.name)
    values = _values_by_row(chain(samples[name], tables[name]), columns, source.name)
    content = list(dict(sheets(source))[name]) if is_ods(source) else source.read(MAX_TABLE_BYTES)
    return UserWorkbook(columns, values, content, name)


def _choose_sheet(
    samples: Mapping[str, Rows], wanted: WantedColumns, sheet: str | None, file_name: str
) -> str:
    if not samples:
        raise InputError(f"{file_name} is empty", "give a table with a header and rows")
    if sheet:
        chosen = [name for name in samples if name == sheet]
    else:
        chosen = [name for name in samples if has_columns(samples[name], wanted)] or [*samples][:1]
    if len(chosen) != 1:
        raise InputError(f"{file_name}: pass --sheet with one of {listed(chosen or samples)}")
    return chosen[0]


def _values_by_row(
    rows: Iterable[list[str]], columns: Columns, file_name: str
) -> dict[int, dict[str, str]]:
    found = {}
    for index, cells in enumerate(rows):
        if index > columns.header_row and count_filled(cells):
            found[index] = columns.values(cells)
        if len(found) > MAX_TABLE_ROWS:
            raise LimitError(f"{file_name} has over {MAX_TABLE_ROWS:,} rows", "split the file")
    return found
