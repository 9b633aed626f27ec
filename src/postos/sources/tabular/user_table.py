"""A user's own CSV file or workbook: where its header and its CNPJs are, and how it is written."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

from postos.domain.cnpj import parse_cnpj
from postos.domain.errors import InputError, LimitError
from postos.domain.policy import MAX_TABLE_BYTES, MAX_TABLE_ROWS
from postos.domain.text import compact
from postos.sources.archives.files import OLD_OFFICE_MAGIC, SourceFile, unwrap
from postos.sources.tabular.delimited import DELIMITERS, Records, open_text, refuse_utf8_as_other
from postos.sources.tabular.layouts import MAX_TITLE_ROWS, text_fault
from postos.sources.tabular.workbooks import cell_text, is_ods, is_workbook, sheets

_SAMPLE_ROWS = 1000
_CNPJ_IN_TEXT = re.compile(r"\d{3}/?\d{4}-?\d\d")
_DECIMAL_COMMA = re.compile(r"(?:R\$\s?)?-?[\d.]*\d,\d+")
_DECIMAL_POINT = re.compile(r"(?:R\$\s?)?-?[\d,]*\d\.\d+")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")

Rows = Sequence[list[str]]


class Columns(NamedTuple):
    header_row: int
    """Rows count from 0, title rows and empty rows too."""
    names: list[str]
    cnpj_position: int


class UserCsv(NamedTuple):
    columns: Columns
    cnpj_by_row: dict[int, str]
    """The text in the CNPJ column, for each row below the header that is not empty."""
    records: list[tuple[str, int]]
    """Each row as it was written, line end included, and its number of cells."""
    delimiter: str
    decimal_mark: str
    encoding: str


class UserWorkbook(NamedTuple):
    columns: Columns
    cnpj_by_row: dict[int, str]
    content: bytes
    sheet: str


def read_user_table(
    path: Path, column: str | None = None, encoding: str | None = None, sheet: str | None = None
) -> UserCsv | UserWorkbook:
    sources = unwrap(path)
    if len(sources) != 1:
        raise InputError(f"{path.name} holds {len(sources)} files; give one CSV or .xlsx file")
    if sources[0].head(4) == OLD_OFFICE_MAGIC:
        raise InputError(f"{path.name} is an old or password-protected workbook; save it as .xlsx")
    if is_ods(sources[0]):
        raise InputError(f"columns cannot be added to an .ods file; save {path.name} as .xlsx")
    if is_workbook(sources[0]):
        return _read_workbook(sources[0], column, sheet)
    return _read_csv(sources[0], column, encoding)


class _UserRecords(Records):
    def swallows_rows(self, cells: list[str], width: int) -> bool:
        """People write long notes in cells, so a swallowed row must also show its CNPJ."""
        return super().swallows_rows([cell for cell in cells if _CNPJ_IN_TEXT.search(cell)], width)


def _read_csv(source: SourceFile, column: str | None, encoding: str | None) -> UserCsv:
    text, codec = _decode(source, encoding)
    refuse_utf8_as_other(source, encoding)
    _refuse_bad_bytes(text, source.name, encoding)
    lines = io.StringIO(text, newline="")
    # A lone column shows no separator, and then the comma wins.
    samples = {mark: list(islice(_cells(lines, mark), _SAMPLE_ROWS)) for mark in f",{DELIMITERS}|"}
    delimiter = max(samples, key=lambda mark: _fit(samples[mark], column))
    columns = _find_columns(samples[delimiter], column, source.name)
    records: list[tuple[str, int]] = []
    lines.seek(0)
    cells = _UserRecords(lines, delimiter, columns.header_row, source.name)
    rows = _recorded(text, lines, cells, records)
    cnpj_by_row = _cnpj_by_row(rows, columns, source.name)
    decimal_mark = _decimal_mark(samples[delimiter], delimiter)
    return UserCsv(columns, cnpj_by_row, records, delimiter, decimal_mark, codec)


def _decode(source: SourceFile, encoding: str | None) -> tuple[str, str]:
    """The text, and the codec that gives it back its own byte-order mark or none."""
    with open_text(source, encoding) as stream:
        text, codec = stream.read(), codecs.lookup(stream.encoding).name
    if codec == "utf-16" and source.head(2) == codecs.BOM_UTF16_BE:
        return f"\ufeff{text}", "utf-16-be"
    return text, "utf-8" if codec == "utf-8-sig" and source.head(3) != codecs.BOM_UTF8 else codec


def _refuse_bad_bytes(text: str, file_name: str, encoding: str | None) -> None:
    """Carrying on would mix two encodings in one file."""
    for number, line in enumerate(io.StringIO(text, newline=""), 1):
        if (fault := text_fault(line, encoding)) and fault.reason == "invalid_field":
            raise InputError(f"{file_name}, line {number}: {fault.detail}")


def _cells(lines: io.StringIO, delimiter: str) -> Iterator[list[str]]:
    lines.seek(0)
    lines.seek(lines.read(1) == "\ufeff")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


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


def _read_workbook(source: SourceFile, column: str | None, sheet: str | None) -> UserWorkbook:
    name, rows = _choose_sheet(source, column, sheet)
    sample = list(islice(rows, _SAMPLE_ROWS))
    columns = _find_columns(sample, column, source.name)
    cnpj_by_row = _cnpj_by_row(chain(sample, rows), columns, source.name)
    return UserWorkbook(columns, cnpj_by_row, source.read(MAX_TABLE_BYTES), name)


def _choose_sheet(
    source: SourceFile, column: str | None, sheet: str | None
) -> tuple[str, Iterator[list[str]]]:
    tables: dict[str, Iterator[list[str]]] = {}
    with_cnpjs = []
    for name, typed_rows in sheets(source):
        rows = (list(map(cell_text, cells)) for cells in typed_rows)
        sample = list(islice(rows, _SAMPLE_ROWS))
        tables[name] = chain(sample, rows)
        header_row = _header_row(sample, column)
        if header_row is not None and _fitting(sample[header_row:], column):
            with_cnpjs.append(name)
    chosen = [name for name in tables if name == sheet] if sheet else with_cnpjs or list(tables)[:1]
    if not tables:
        raise InputError(f"{source.name} is empty; give a table with a CNPJ column")
    if len(chosen) != 1:
        raise InputError(f"{source.name}: pass --sheet with one of {_listed(chosen or tables)}")
    return chosen[0], tables[chosen[0]]


def _cnpj_by_row(rows: Iterable[list[str]], columns: Columns, file_name: str) -> dict[int, str]:
    found = {}
    for index, cells in enumerate(rows):
        if index > columns.header_row and _filled(cells):
            found[index] = _cell(cells, columns.cnpj_position)
        if len(found) > MAX_TABLE_ROWS:
            raise LimitError(f"{file_name} has over {MAX_TABLE_ROWS:,} rows; split the file")
    return found


def _find_columns(sample: Rows, column: str | None, file_name: str) -> Columns:
    header_row = _header_row(sample, column)
    if header_row is None:
        raise InputError(f"{file_name} has no header; add a first row that names the CNPJ column")
    names = [name.strip() for name in sample[header_row]]
    positions = _fitting(sample[header_row:], column)
    if len(positions) == 1:
        return Columns(header_row, names, positions[0])
    wanted = f"named {column[:40]!r}" if column else "of CNPJs"
    raise InputError(
        f"{file_name} has {len(positions) or 'no'} columns {wanted}; pass --cnpj-column with the "
        f"name or number of one of {_listed(names[p] for p in positions or range(len(names)))}"
    )


def _header_row(sample: Rows, column: str | None) -> int | None:
    """Of the rows above the data, the fullest that names the CNPJ column, else the fullest."""
    usual = median([count for count in map(_filled, sample) if count] or [0])
    ranks = {}
    for index, cells in enumerate(sample[: MAX_TITLE_ROWS + 1]):
        filled, keys = _filled(cells), list(map(compact, cells))
        if any(map(_is_cnpj, cells)):
            # A letterhead can give the author's own CNPJ, but it is short or labelled.
            if 2 * filled > usual and "CNPJ" not in keys:
                break
        elif filled:
            is_named = any(_names_column(cell, column) for cell in cells)
            ranks[index] = (filled >= min(2, usual), is_named, filled, "CNPJ" in keys)
    return max(ranks, key=ranks.__getitem__, default=None)


def _fitting(table: Rows, column: str | None) -> list[int]:
    """The positions of the columns that could be the one, in a table that starts at its header."""
    header, body = table[0], table[1:]
    named = [position for position, name in enumerate(header) if _names_column(name, column)]
    if column:
        return named or [p for p in range(len(header)) if column.strip() == str(p + 1)]
    return [p for p in range(len(header)) if p in named or _holds_cnpjs(body, p)]


def _fit(sample: Rows, column: str | None) -> tuple[bool, int]:
    """How well a separator splits the file: into whole CNPJs, and into many column names."""
    header_row = _header_row(sample, column)
    has_cnpj = any(_is_cnpj(cell) for cells in sample for cell in cells)
    return has_cnpj, 0 if header_row is None else _filled(sample[header_row])


def _names_column(name: str, column: str | None) -> bool:
    return compact(name) == compact(column) if column else "CNPJ" in compact(name)


def _holds_cnpjs(body: Rows, position: int) -> bool:
    values = [value for cells in body if (value := _cell(cells, position))]
    return bool(values) and 2 * sum(map(_is_cnpj, values)) >= len(values)


def _is_cnpj(text: str) -> bool:
    with suppress(InputError):
        return 12 <= len(text) <= 40 and bool(parse_cnpj(text))
    return False


def _cell(cells: list[str], position: int) -> str:
    return cells[position].strip() if position < len(cells) else ""


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip().strip("\x1a")) for cell in cells)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:40]) for name in islice(names, 20))
