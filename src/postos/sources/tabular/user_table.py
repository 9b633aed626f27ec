"""A user's own CSV file or workbook: the cells that name a station, and how it is written."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from postos.domain.errors import InputError, LimitError
from postos.domain.policy import MAX_TABLE_BYTES, MAX_TABLE_ROWS
from postos.sources.archives.files import OLD_OFFICE_MAGIC, SourceFile, unwrap
from postos.sources.tabular.delimited import (
    DELIMITERS,
    MAX_LINE_CHARACTERS,
    Records,
    open_text,
    refuse_utf8_as_other,
)
from postos.sources.tabular.layouts import text_fault
from postos.sources.tabular.user_columns import (
    Columns,
    Rows,
    WantedColumns,
    count_filled,
    find_columns,
    has_columns,
    listed,
    splitting_rank,
)
from postos.sources.tabular.workbooks import cell_text, is_ods, is_workbook, sheets

MAX_LINES = 2_000_000
"""Empty ones included. A spreadsheet may save all of its 1,048,576 rows."""

_SAMPLE_ROWS = 1000
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_CNPJ_IN_TEXT = re.compile(r"\d{3}/?\d{4}-?\d\d")
_DECIMAL_COMMA = re.compile(r"(?:R\$\s?)?-?[\d.]*\d,\d+")
_DECIMAL_POINT = re.compile(r"(?:R\$\s?)?-?[\d,]*\d\.\d+")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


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
        raise InputError(f"{path.name} holds {len(sources)} files; give one CSV file or workbook")
    if sources[0].head(4) == OLD_OFFICE_MAGIC:
        raise InputError(f"{path.name} is an old or password-protected workbook; save it as .xlsx")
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
            f"{file_name} has over {MAX_LINES:,} lines; delete the empty ones or split it"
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
        raise InputError(f"{file_name} is empty; give a table with a header and rows")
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
            raise LimitError(f"{file_name} has over {MAX_TABLE_ROWS:,} rows; split the file")
    return found
