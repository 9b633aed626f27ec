"""The records of a CSV file, refusing one that is cut or whose quotes swallow rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TextIO

from postos.domain.errors import InputError, LimitError
from postos.domain.policy import MAX_TABLE_BYTES
from postos.sources.archives.files import SourceFile

DELIMITERS = ";,\t"
MAX_LINE_CHARACTERS = 1 << 20
_DIGITS_AS_NINES = str.maketrans("012345678", "999999999")
_FIXED_SHAPE = re.compile(r"[-9/:.,]{8,}")
_SHAPE_SAMPLE_ROWS = 1000
_USUAL_SHARE = 0.9

# An oversized row is quarantined by its size, which the parser must not pre-empt.
csv.field_size_limit(MAX_TABLE_BYTES)


@contextmanager
def open_text(source: SourceFile, encoding: str | None) -> Iterator[TextIO]:
    """Decoded once. Invalid bytes become lone surrogates, so that only their row is lost."""
    with source.open(MAX_TABLE_BYTES) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding or "utf-8", "surrogateescape", newline="")
        except LookupError:
            raise InputError(f"unknown encoding {encoding!r}; try --encoding cp1252") from None
        try:
            yield text
        except UnicodeError as error:
            raise InputError(f"{source.name} is not {encoding} text; check --encoding") from error


class Records:
    """Iterates over the records below a CSV file's header, as lists of cells."""

    def __init__(self, text: TextIO, delimiter: str, header_index: int, file_name: str) -> None:
        self._text, self._delimiter, self._file_name = text, delimiter, file_name
        self._header_index = header_index
        self._line = ""
        self._exhausted = False

    def __iter__(self) -> Iterator[list[str]]:
        reader = csv.reader(self._lines(), delimiter=self._delimiter, skipinitialspace=True)
        width = len(next(islice(reader, self._header_index, None)))
        endings: Counter[tuple[int, str]] = Counter()
        lines_read = reader.line_num
        for index, cells in enumerate(reader):
            spans_lines = reader.line_num > lines_read + 1
            if self._exhausted or (spans_lines and self.swallows_rows(cells, width)):
                raise InputError(
                    f"{self._file_name}: a quote opened on line {lines_read + 1} is not closed; "
                    "the file is cut, or the quote must be removed"
                )
            lines_read = reader.line_num
            if not self._line.endswith(("\n", "\r")) and _looks_cut(cells, width, endings):
                raise InputError(
                    f"{self._file_name} is cut inside its last row (line {lines_read}); "
                    "download it again, or end the row with a line break if it is whole"
                )
            if index < _SHAPE_SAMPLE_ROWS and "".join(cells).strip():
                endings[_ending(cells)] += 1
            yield cells

    def _lines(self) -> Iterator[str]:
        self._line = self._text.readline(MAX_LINE_CHARACTERS).removeprefix("\ufeff")
        while self._line:
            if len(self._line) == MAX_LINE_CHARACTERS:
                raise LimitError(f"{self._file_name} has a line over 1 MiB, so it is not a table")
            yield self._line
            self._line = self._text.readline(MAX_LINE_CHARACTERS)
        self._exhausted = True

    def swallows_rows(self, cells: list[str], width: int) -> bool:
        """Whether a cell with line breaks holds about a row's worth of separators."""
        return any(
            ("\n" in cell or "\r" in cell) and cell.count(self._delimiter) >= max(width // 2, 2)
            for cell in cells
        )


def _ending(cells: list[str]) -> tuple[int, str]:
    return len(cells), cells[-1].strip()[:40].translate(_DIGITS_AS_NINES)


def _looks_cut(cells: list[str], header_width: int, endings: Counter[tuple[int, str]]) -> bool:
    """A last row without a line break is whole unless it ends short of the rows before it."""
    if not "".join(cells).strip(" \t\x1a"):
        return False
    width, shape = _ending(cells)
    if width < header_width:
        return all(other > width for other, _ in endings)
    # A date cut to 10/03/20 would still parse, so its shape is held against the usual one.
    longer = sum(
        count
        for (_, other), count in endings.items()
        if other != shape and other.startswith(shape) and _FIXED_SHAPE.fullmatch(other)
    )
    return longer > 0 and longer >= _USUAL_SHARE * endings.total()
