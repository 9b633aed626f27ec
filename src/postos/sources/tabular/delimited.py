"""The records of a CSV file, refusing one that is cut or whose quotes swallow rows."""

import codecs
import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import TextIO

from postos.domain.errors import InputError, LimitError
from postos.domain.policy import MAX_TABLE_BYTES
from postos.sources.archives.files import SourceFile

DELIMITERS = ";,\t"
MAX_LINE_CHARACTERS = 1 << 20
_SAMPLE_BYTES = 256 * 1024
_ENCODING_ADVICE = {
    "utf-8": "leave out --encoding for UTF-8",
    "cp1252": "pass --encoding cp1252 for a Windows file",
    "utf-16": "pass --encoding utf-16 for Unicode text",
}

# An oversized row is quarantined by its size, which the parser must not pre-empt.
csv.field_size_limit(MAX_TABLE_BYTES)


@contextmanager
def open_text(source: SourceFile, encoding: str | None, size_factor: int = 1) -> Iterator[TextIO]:
    """Decoded once. Invalid bytes become lone surrogates, so that only their row is lost."""
    with source.open(size_factor * MAX_TABLE_BYTES) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding or "utf-8", "surrogateescape", newline="")
        except LookupError:
            raise InputError(f"unknown encoding {encoding!r}; try --encoding cp1252") from None
        try:
            yield text
        except UnicodeError as error:
            raise InputError(
                f"{source.name} is not {encoding} text; {encoding_advice(encoding)}"
            ) from error


def encoding_advice(tried: str | None) -> str:
    """The usual encodings, without the one that has just failed."""
    return ", or ".join(
        advice for name, advice in _ENCODING_ADVICE.items() if name != _codec(tried)
    )


def _codec(encoding: str | None) -> str:
    return codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")


def refuse_utf8_as_other(source: SourceFile, encoding: str | None) -> None:
    """A one-byte encoding decodes anything, so it would turn SÃO into SÃƒO without an error."""
    if _codec(encoding) == "utf-8":
        return
    with suppress(UnicodeDecodeError):
        if not codecs.getincrementaldecoder("utf-8")().decode(source.head(_SAMPLE_BYTES)).isascii():
            raise InputError(f"{source.name} is UTF-8 text, not {encoding}; leave out --encoding")


class Records:
    """Iterates over a CSV file's records as lists of cells, the header and titles too."""

    def __init__(self, text: TextIO, delimiter: str, header_index: int, file_name: str) -> None:
        self._text, self._delimiter, self._file_name = text, delimiter, file_name
        self._header_index = header_index
        self._line = ""
        self.lacks_line_break = False
        """Of the latest record, which is then the last."""

    def __iter__(self) -> Iterator[list[str]]:
        reader = csv.reader(self._lines(), delimiter=self._delimiter, skipinitialspace=True)
        yield from islice(reader, self._header_index)
        header = next(reader)
        yield header
        width = fewest_cells = len(header)
        lines_read = reader.line_num
        for cells in reader:
            spans_lines = reader.line_num > lines_read + 1
            if not self._line or (spans_lines and self.swallows_rows(cells, width)):
                raise InputError(
                    f"{self._file_name}: a quote opened on line {lines_read + 1} is not closed; "
                    "the file is cut, or the quote must be removed"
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
            f"{self._file_name} is cut inside its last row; "
            "download it again, or end the row with a line break if it is whole"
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
