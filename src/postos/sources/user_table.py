"""A user's own CSV file or workbook: the cells that name a station, and how it is written."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from postos.domain.errors import InputError, LimitError
from postos.domain.identity.cnpj import cnpj_or_none
from postos.domain.policy import MAX_TABLE_BYTES, MAX_TABLE_ROWS
from postos.domain.text import compact, is_rounded_code, plain_digits
from postos.sources.archives import SourceFile, only_file
from postos.sources.tables import (
    NOT_TEXT,
    Header,
    Records,
    Rows,
    find_header,
    is_ods,
    is_workbook,
    listed,
    open_text,
    refuse_utf8_as_other,
    splittings,
    typed_sheets,
    undecodable,
    worksheets,
)

WantedColumns = Mapping[str, str | None]
"""By role (`cnpj`, `city`...), a column's name or number. None asks for the column of CNPJs."""

MAX_LINES = 2_000_000
"""Empty ones included. A spreadsheet may save all of its 1,048,576 rows."""

_CODES = {"number", "city", "uf"}
"""The roles whose digits a spreadsheet may have formatted as a quantity."""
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
        values = {role: _cell(cells, position) for role, position in self.positions.items()}
        if is_rounded_code(values.get("number", "")):
            values["number"] = ""  # its first digit would pass for the whole
        return values | {role: plain_digits(values[role]) for role in _CODES & values.keys()}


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
    source = only_file(path, "give one CSV file or workbook")
    if is_workbook(source):
        return _read_workbook(source, wanted, sheet)
    return _read_csv(source, wanted, encoding)


class _RecordsWithNotes(Records):
    def swallows_rows(self, cells: list[str], width: int) -> bool:
        """People write long notes in cells, so a swallowed row must also show its CNPJ."""
        return super().swallows_rows([cell for cell in cells if _CNPJ_IN_TEXT.search(cell)], width)


def _read_csv(source: SourceFile, wanted: WantedColumns, encoding: str | None) -> UserCsv:
    text, codec = _decode(source, encoding)
    refuse_utf8_as_other(source, encoding)
    _refuse_unfit(text, source.name, encoding)
    header = find_header(splittings(text), partial(_header_ranks, wanted))
    if header is None:
        raise _without_header(source.name)
    columns, lines = _columns(header, wanted, source.name), io.StringIO(text, newline="")
    cells = (_RecordsWithNotes if "cnpj" in wanted else Records)(lines, header, source.name)
    records: list[tuple[str, int]] = []
    values = _values_by_row(_recorded(text, lines, cells, records), columns, source.name)
    delimiter = header.sheet.delimiter
    decimal_mark = _decimal_mark(header.sheet.head, delimiter)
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
    if found := NOT_TEXT.search(text):
        line = _count_line_breaks(text[: found.start()]) + 1
        what = "a NUL byte" if found[0] == "\0" else "an invalid byte"
        raise undecodable(f"{file_name}, with {what} on line {line},", encoding)


def _count_line_breaks(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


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


def _read_workbook(source: SourceFile, wanted: WantedColumns, name: str | None) -> UserWorkbook:
    sheets, ranks = list(worksheets(source)), partial(_header_ranks, wanted)
    if not sheets:
        raise InputError(f"{source.name} is empty", "give a table with a header and rows")
    names = [sheet.name for sheet in sheets]
    if name and name not in names:
        raise InputError(
            f"{source.name} has no sheet {name[:40]!r}",
            f"pass --sheet with one of {listed(names)}",
        )
    found = (find_header([sheet], ranks) for sheet in sheets if not name or sheet.name == name)
    headers = list(filter(None, found))
    if not headers:
        raise _without_header(source.name)
    fitting = [h for h in headers if all(_fitting(h, column) for column in wanted.values())]
    if len(fitting) > 1:
        raise InputError(
            f"{source.name} has such a table on several sheets",
            f"pass --sheet with one of {listed(header.sheet.name for header in fitting)}",
        )
    header = (fitting or headers)[0]
    columns, name = _columns(header, wanted, source.name), header.sheet.name
    values = _values_by_row(header.sheet.rows(), columns, source.name)
    if is_ods(source):
        return UserWorkbook(columns, values, list(dict(typed_sheets(source))[name]), name)
    return UserWorkbook(columns, values, source.read(MAX_TABLE_BYTES), name)


def _header_ranks(wanted: WantedColumns, rows: Rows) -> Iterator[tuple[int, ...]]:
    """Of the rows above the data, the fullest that names a wanted column, else the fullest."""
    splits_cnpjs = "cnpj" in wanted and any(_is_cnpj(cell) for cells in rows for cell in cells)
    usual = median([count for count in map(_count_filled, rows) if count] or [0])
    for cells in rows:
        filled, says_cnpj = _count_filled(cells), "CNPJ" in map(compact, cells)
        has_cnpj = any(map(_is_cnpj, cells))
        # A letterhead can give the author's own CNPJ, but it is short or labelled.
        if has_cnpj and 2 * filled > usual and not says_cnpj:
            return
        is_named = any(_is_named(cell, column) for cell in cells for column in wanted.values())
        rank = (splits_cnpjs, filled >= min(2, usual), is_named, filled, says_cnpj)
        yield rank if filled and not has_cnpj else ()


def _without_header(file_name: str) -> InputError:
    return InputError(f"{file_name} has no header", "add a first row that names the columns")


def _columns(header: Header, wanted: WantedColumns, file_name: str) -> Columns:
    names = [name.strip() for name in header.cells]
    positions = {}
    for role, column in wanted.items():
        fitting = _fitting(header, column)
        if len(fitting) != 1:
            kind = f"named {column[:40]!r}" if column else "of CNPJs"
            choices = listed([names[position] for position in fitting] or names)
            without = "" if column or fitting else ", or --city-column to match without one"
            raise InputError(
                f"{file_name} has {len(fitting) or 'no'} columns {kind}",
                f"pass --{role}-column with the name or number of one of {choices}{without}",
            )
        positions[role] = fitting[0]
    return Columns(header.row, names, positions)


def _fitting(header: Header, column: str | None) -> list[int]:
    """The positions of the columns that could be the one."""
    positions, body = range(len(header.cells)), header.sheet.head[header.row + 1 :]
    named = [p for p in positions if _is_named(header.cells[p], column)]
    if column:
        return named or [p for p in positions if column.strip() == str(p + 1)]
    return [p for p in positions if p in named or _holds_cnpjs(body, p)]


def _is_named(name: str, column: str | None) -> bool:
    key = compact(name)
    if column:
        return key == compact(column)
    return "CNPJ" in key and not key.endswith("CNPJROOT")  # which postos's own files have too


def _holds_cnpjs(body: Rows, position: int) -> bool:
    values = [value for cells in body if (value := _cell(cells, position))]
    return bool(values) and 2 * sum(map(_is_cnpj, values)) >= len(values)


def _is_cnpj(text: str) -> bool:
    return 12 <= len(text) <= 40 and cnpj_or_none(text) is not None


def _cell(cells: list[str], position: int) -> str:
    return cells[position].strip() if position < len(cells) else ""


def _count_filled(cells: list[str]) -> int:
    return sum(bool(cell.strip().strip("\x1a")) for cell in cells)


def _values_by_row(
    rows: Iterable[list[str]], columns: Columns, file_name: str
) -> dict[int, dict[str, str]]:
    found = {}
    for index, cells in enumerate(rows):
        if index > columns.header_row and _count_filled(cells):
            found[index] = columns.values(cells)
        if len(found) > MAX_TABLE_ROWS:
            raise LimitError(f"{file_name} has over {MAX_TABLE_ROWS:,} rows", "split the file")
    return found
