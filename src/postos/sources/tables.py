"""The cells of a CSV file or a workbook, and which separator, sheet and row hold its header."""

import codecs
import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO
from xml.parsers import expat

from python_calamine import CalamineError, CalamineWorkbook

from postos.domain.errors import InputError, LimitError
from postos.domain.policy import MAX_ROW_BYTES, MAX_TABLE_BYTES, MIB
from postos.domain.registry import Fault
from postos.domain.text import is_web_page
from postos.sources.archives import ODS_CONTENT, ZIP_MAGIC, SourceFile, reporting_damage

MAX_TITLE_ROWS = 50
MAX_LINE_CHARACTERS = 1 << 20
MAX_UNPACKED_BYTES = 400 * MIB
MAX_CELLS = 20_000_000
HEAD_CHARACTERS = 256 * 1024
_OLD_OFFICE_MAGIC = b"\xd0\xcf\x11\xe0"

NOT_TEXT = re.compile("[\0\ud800-\udfff]")

_XML_OR_MAIL = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml|MIME-Version:)")
_MAGIC_BYTES = 4096
_HEAD_ROWS = 1000
_DELIMITERS = ",;\t|"  # a lone column shows no separator, and then the first wins
_USUAL_ENCODINGS = {"cp1252": "Windows", "cp850": "DOS", "utf-16": "Unicode text"}

# An oversized row is quarantined by its size, which the parser must not pre-empt.
csv.field_size_limit(MAX_TABLE_BYTES)

# The letter comes before the test of what precedes it, so that the search can skip to it.
_CELL_REFERENCE = re.compile(rb"""r(?<!\wr)\s*=\s*["']([A-Za-z]{1,7})(\d{1,10})""")


Rows = Sequence[list[str]]


class Sheet(NamedTuple):
    """A sheet of a workbook, or the start of a CSV file as one separator splits it."""

    head: Rows
    delimiter: str = ""
    name: str = ""
    rest: Iterable[list[str]] = ()

    def rows(self) -> Iterator[list[str]]:
        return chain(self.head, self.rest)


class Header(NamedTuple):
    sheet: Sheet
    row: int
    """Rows count from 0, title rows and empty rows too."""

    @property
    def cells(self) -> list[str]:
        return self.sheet.head[self.row]


def splittings(text: str) -> Iterator[Sheet]:
    for delimiter in _DELIMITERS:
        lines = io.StringIO(text[:HEAD_CHARACTERS].removeprefix("\ufeff"), newline="")
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        yield Sheet(list(islice(rows, _HEAD_ROWS)), delimiter)


def worksheets(source: SourceFile) -> Iterator[Sheet]:
    for name, typed_rows in typed_sheets(source):
        rows = (list(map(cell_text, cells)) for cells in typed_rows)
        yield Sheet(list(islice(rows, _HEAD_ROWS)), name=name, rest=rows)


def rejoined(source: SourceFile, sheet_name: str, delimiter: str) -> Sheet:
    """The table in a sheet that holds a CSV file's lines, split at another mark than their own."""

    def line(cells: list[object]) -> str:
        *pieces, last = cells[: max((n for n, c in enumerate(cells, 1) if c != ""), default=1)]
        # In a line that ended 40,0512, the last piece has become the number 512.
        if not isinstance(last, str) or any(isinstance(piece, date) for piece in pieces):
            raise wrongly_split(source.name, delimiter)
        return (";" if delimiter == "," else ",").join(map(cell_text, (*pieces, last)))

    lines = map(line, dict(typed_sheets(source))[sheet_name])
    readers = (csv.reader([text], delimiter=delimiter, skipinitialspace=True) for text in lines)
    try:
        return Sheet([next(reader) for reader in readers], name=sheet_name)
    except csv.Error:  # a cell with a line break, which no line of the file had
        raise wrongly_split(source.name, delimiter) from None


def wrongly_split(file_name: str, delimiter: str) -> InputError:
    split_at = "semicolons" if delimiter == "," else "commas"
    return InputError(
        f"{file_name} is a CSV file separated by {delimiter!r} that a spreadsheet split at its "
        f"{split_at} and saved",
        f"give the original file, or import it split at {delimiter!r}",
    )


def listed(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:40]) for name in islice(names, 20))


def find_header(sheets: Iterable[Sheet], ranks: Callable[[Rows], Iterable[Any]]) -> Header | None:
    """The first of the best rows. `ranks` judges a sheet's rows in turn; a false rank bars one."""
    ranked = (
        (rank, Header(sheet, row))
        for sheet in sheets
        for row, rank in enumerate(islice(ranks(sheet.head), MAX_TITLE_ROWS + 1))
        if rank
    )
    return max(ranked, key=lambda pair: pair[0], default=(0, None))[1]


@contextmanager
def open_text(source: SourceFile, encoding: str | None, size_factor: int = 1) -> Iterator[TextIO]:
    """Decoded once. Invalid bytes become lone surrogates, so that only their row is lost."""
    with source.open(size_factor * MAX_TABLE_BYTES) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding or "utf-8", "surrogateescape", newline="")
        except LookupError:
            raise InputError(f"unknown encoding {encoding!r}", "try --encoding cp1252") from None
        try:
            yield text
        except UnicodeError as error:
            refuse_utf8_as_other(source, encoding)
            raise undecodable(source.name, encoding) from error


def undecodable(where: str, encoding: str | None) -> InputError:
    return InputError(f"{where} is not {encoding or 'UTF-8'} text", _encoding_advice(encoding))


def _encoding_advice(tried: str | None) -> str:
    """Never the one that has just failed, nor UTF-8, which would have been noticed."""
    others = (f"{name} ({use})" for name, use in _USUAL_ENCODINGS.items() if name != _codec(tried))
    return f"pass --encoding {' or --encoding '.join(others)}"


def _codec(encoding: str | None) -> str:
    return codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")


def refuse_utf8_as_other(source: SourceFile, encoding: str | None) -> None:
    """A one-byte encoding decodes anything, so it would turn SÃO into SÃƒO without an error."""
    if _codec(encoding) == "utf-8":
        return
    with suppress(UnicodeDecodeError):
        if (
            not codecs.getincrementaldecoder("utf-8")()
            .decode(source.head(HEAD_CHARACTERS))
            .isascii()
        ):
            raise InputError(f"{source.name} is UTF-8 text, not {encoding}", "leave out --encoding")


def text_fault(text: str, encoding: str | None = None) -> Fault | None:
    """What makes a row's joined text unfit to store, if anything."""
    try:
        size_bytes = len(text.encode())
    except UnicodeEncodeError:
        return Fault("invalid_field", f"invalid bytes; {_encoding_advice(encoding)}")
    if size_bytes > MAX_ROW_BYTES:
        return Fault("record_too_large", f"{size_bytes:,} bytes; the limit is {MAX_ROW_BYTES:,}")
    return Fault("invalid_field", "the row has a NUL byte") if "\0" in text else None


class Records:
    """A CSV file's rows from the first, refusing one that is cut or whose quotes swallow rows."""

    def __init__(self, text: TextIO, header: Header, file_name: str) -> None:
        self._text, self._delimiter, self._file_name = text, header.sheet.delimiter, file_name
        self._header_row = header.row
        self._line = ""
        self.lacks_line_break = False
        """Of the latest record, which is then the last."""

    def __iter__(self) -> Iterator[list[str]]:
        reader = csv.reader(self._lines(), delimiter=self._delimiter, skipinitialspace=True)
        yield from islice(reader, self._header_row)
        header = next(reader)
        yield header
        width = fewest_cells = len(header)
        lines_read = reader.line_num
        for cells in reader:
            spans_lines = reader.line_num > lines_read + 1
            if not self._line or (spans_lines and self.swallows_rows(cells, width)):
                raise InputError(
                    f"{self._file_name}: a quote opened on line {lines_read + 1} is not closed",
                    "the file is cut, or the quote must be removed",
                )
            lines_read = reader.line_num
            self.lacks_line_break = not self._line.endswith(("\n", "\r"))
            if len(cells) < fewest_cells and "".join(cells).strip(" \t\x1a"):
                if self.lacks_line_break:
                    raise self.cut()
                fewest_cells = len(cells)
            yield cells

    def cut(self) -> InputError:
        return InputError(
            f"{self._file_name} is cut inside its last row",
            "download it again, or end the row with a line break if it is whole",
        )

    def _lines(self) -> Iterator[str]:
        self._line = self._text.readline(MAX_LINE_CHARACTERS).removeprefix("\ufeff")
        while self._line:
            if len(self._line) == MAX_LINE_CHARACTERS:
                raise LimitError(f"{self._file_name} has a line over 1 MiB, so it is not a table")
            yield self._line
            self._line = self._text.readline(MAX_LINE_CHARACTERS)

    def swallows_rows(self, cells: list[str], width: int) -> bool:
        """Whether a cell with line breaks holds about a row's worth of separators."""
        return any(
            ("\n" in cell or "\r" in cell) and cell.count(self._delimiter) >= max(width // 2, 2)
            for cell in cells
        )


def is_workbook(source: SourceFile) -> bool:
    """Or else text. What only a spreadsheet would open as a table is refused."""
    head = source.head(_MAGIC_BYTES)
    if head.startswith(_OLD_OFFICE_MAGIC):
        raise InputError(
            f"{source.name} is an old or password-protected workbook", "save it as .xlsx or CSV"
        )
    if is_web_page(head) or _XML_OR_MAIL.match(head):
        raise InputError(
            f"{source.name} is a web page or XML, whatever its name says",
            "if a spreadsheet shows it as a table, save it as .xlsx; else download the file itself",
        )
    return head.startswith(ZIP_MAGIC)


def is_ods(source: SourceFile) -> bool:
    return is_workbook(source) and b"opendocument" in source.head(128)


def typed_sheets(source: SourceFile) -> Iterator[tuple[str, Iterator[list[object]]]]:
    """Each sheet's name and rows, with numbers and dates typed as the sheet has them."""
    content = io.BytesIO(source.read(MAX_TABLE_BYTES))
    try:
        with reporting_damage(source.path):
            _refuse_oversized(content, source.name)
        content.seek(0)
        workbook = CalamineWorkbook.from_filelike(content)
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name)
            if sheet.height:
                yield name, (list(row) for row in sheet.iter_rows())
    except (CalamineError, expat.ExpatError, ValueError, LookupError) as error:
        raise InputError(
            f"{source.name} is not a readable workbook ({error})", "save it again"
        ) from error


def cell_text(cell: object) -> str:
    """A cell as a CSV would hold it: 1000360.0 is 1000360."""
    if type(cell) is str:
        return cell
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime):
        return cell.isoformat(" ", "seconds")
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _refuse_oversized(content: io.BytesIO, name: str) -> None:
    """The reader allocates a sheet's whole rectangle, so one far cell could take all memory."""
    with zipfile.ZipFile(content) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise LimitError(
                f"{name} unpacks to over {MAX_UNPACKED_BYTES // MIB} MiB", "save it as CSV"
            )
        for part in archive.namelist():
            if part == "xl/workbook.bin":
                raise InputError(f"{name} is a binary workbook", "save it as .xlsx or CSV")
            if _cells_spanned(archive, part) > MAX_CELLS:
                raise LimitError(
                    f"{name} spans over {MAX_CELLS:,} cells",
                    "delete stray far cells or save as CSV",
                )


def _cells_spanned(archive: zipfile.ZipFile, part: str) -> int:
    if part == ODS_CONTENT:
        return _OdsExtent(archive).cells
    if "sheets/" not in part:
        return 0
    columns = rows = 0
    with archive.open(part) as stream:
        tail = b""
        while chunk := stream.read(4 * MIB):
            if found := _CELL_REFERENCE.findall(tail + chunk):
                letters, digits = map(set, zip(*found, strict=True))
                columns = max(columns, *map(_column_number, letters))
                rows = max(rows, *map(int, digits))
            tail = chunk[-32:]
    return columns * rows


def _column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**place for place, code in enumerate(reversed(letters.upper())))


class _OdsExtent:
    """The cells up to each sheet's last value. An .ods states no positions, only repeats."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._earlier_cells = self._row = self._column = self._height = self._width = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        with archive.open(ODS_CONTENT) as stream:
            parser.ParseFile(stream)

    @property
    def cells(self) -> int:
        return self._earlier_cells + self._height * self._width

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if name == "table:table":
            self._earlier_cells = self.cells
            self._row = self._height = self._width = 0
        elif name == "table:table-row":
            self._row += abs(int(attributes.get("table:number-rows-repeated", 1)))
            self._column = 0
        elif name in ("table:table-cell", "table:covered-table-cell"):
            self._column += abs(int(attributes.get("table:number-columns-repeated", 1)))
            if any(key.startswith("office:") or key == "table:formula" for key in attributes):
                self._height, self._width = self._row, max(self._width, self._column)
