"""Find a known header in a CSV file or workbook, and yield its rows by column name."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import chain, islice
from operator import itemgetter

import msgspec

from postos.domain.errors import InputError, LimitError, UnknownFormatError
from postos.domain.policy import MAX_TABLE_ROWS
from postos.domain.registry import Fault
from postos.domain.text import compact
from postos.sources.archives import SourceFile
from postos.sources.tables import (
    HEAD_CHARACTERS,
    NOT_TEXT,
    Header,
    Records,
    Rows,
    find_header,
    is_workbook,
    listed,
    open_text,
    refuse_utf8_as_other,
    rejoined,
    splittings,
    text_fault,
    undecodable,
    worksheets,
    wrongly_split,
)

_DIGITS_AS_NINES = str.maketrans("012345678", "999999999")
_DATE_OR_DEGREES = re.compile(r"[-9/:.,]{8,}")
_STRAY_VALUE = Fault("invalid_field", "the row has a value under no column name")


@dataclass(frozen=True)
class Layout:
    name: str
    columns: tuple[str, ...]
    """The values that each row yields, in order. `A|B` gives a column a second name."""
    optional: frozenset[str] = frozenset()
    ignored: tuple[str, ...] = ()
    """Columns that its publisher writes and that are not read."""
    is_frozen: bool = False
    """Whether an unknown column refuses the file. Otherwise it is passed over and named."""
    telling: tuple[str, ...] = ()
    """If its other names are common ones, those of which a header must have one."""
    size_factor: int = 1
    """How many times the usual limits on bytes and rows a CSV file may hold."""
    refusal: tuple[str, str] | None = None
    """The cause and the remedy, for a table that is known only to say why it is of no use."""

    @cached_property
    def columns_by_key(self) -> dict[str, str]:
        columns = (*self.columns, *self.ignored)
        return {compact(name): column for column in columns for name in column.split("|")}

    def names_among(self, keys: set[str]) -> int:
        """How many of its names a row has; 0 unless it has half of those that it needs."""
        count = len(keys & self.columns_by_key.keys())
        is_enough = 2 * count >= len(self.columns) - len(self.optional)
        is_told = not self.telling or not keys.isdisjoint(map(compact, self.telling))
        return count if is_enough and is_told else 0


class Row(msgspec.Struct, gc=False):
    file_name: str
    number: int
    """Counting records, with the header as 1."""
    values: list[str]
    fault: Fault | None

    @property
    def locator(self) -> str:
        return f"{self.file_name}:{self.number}"


class Table:
    """A file with the header of one of `layouts`. Its rows are read as they are asked for."""

    def __init__(
        self, source: SourceFile, layouts: Sequence[Layout], encoding: str | None = None
    ) -> None:
        if is_workbook(source):
            header = _workbook_header(source, layouts)
        else:
            header = _csv_header(source, layouts, encoding)
        if not source.head(1):
            raise UnknownFormatError(f"{source.name} is empty", "save it again")
        if header is None:
            raise UnknownFormatError(
                f"{source.name} is not a file that postos knows: it has no known header"
            )
        self._source, self._header, self._encoding = source, header, encoding
        self.layout = _layout_of(header.cells, layouts)[1]
        if refusal := self.layout.refusal:
            raise InputError(f"{source.name} {refusal[0]}", refusal[1])
        if text_fault("".join(header.cells)):
            raise undecodable(source.name, encoding)
        self.positions, extra = _match_columns(header, self.layout, source.name)
        self.note = (
            f"passed over the column{'s' * (len(extra) > 1)} {listed(extra)}" if extra else ""
        )

    def rows(self) -> Iterator[Row]:
        file_name, names, width = self._source.name, self._header.cells, len(self._header.cells)
        unnamed = [position for position, name in enumerate(names) if not name.strip()]
        # An absent column reads the empty cell that is appended to every row.
        pick = itemgetter(*(self.positions.get(column, -1) for column in self.layout.columns))
        number, max_rows = 1, self.layout.size_factor * MAX_TABLE_ROWS
        for cells in self._below_header():
            text = "".join(cells)
            if not text or text.isspace() or text == "\x1a":
                continue
            number += 1
            if number > max_rows + 1:
                raise LimitError(f"{file_name} has over {max_rows:,} rows", "split the file")
            if fault := text_fault(text, self._encoding):
                # No later step has to cope with the lone surrogates that stand for invalid bytes.
                cells = [cell.encode(errors="replace").decode() for cell in cells]
            if len(cells) != width or unnamed:
                cells += [""] * (width - len(cells))
                if "".join(chain(cells[width:], (cells[position] for position in unnamed))).strip():
                    fault = fault or _STRAY_VALUE
            cells.append("")
            values = list(map(str.strip, pick(cells)))
            if not text.isascii():
                values = [unicodedata.normalize("NFC", v).replace("\xa0", " ") for v in values]
            yield Row(file_name, number, values, fault)

    def _below_header(self) -> Iterator[list[str]]:
        header = self._header
        if not header.sheet.delimiter:
            yield from islice(header.sheet.rows(), header.row + 1, None)
            return
        with open_text(self._source, self._encoding, self.layout.size_factor) as text:
            records, width = Records(text, header, self._source.name), len(header.cells)
            endings: set[str] = set()
            for cells in islice(records, header.row + 1, None):
                if len(cells) == width and any(cells):
                    ending = _shape(cells[-1][:40])
                    if records.lacks_line_break and _is_cut_short(ending, endings):
                        raise records.cut()
                    endings.add(ending)
                yield cells


def _layout_of(cells: list[str], layouts: Sequence[Layout]) -> tuple[int, Layout]:
    """The layout of which a row has most names, and how many."""
    keys = set(map(compact, cells))
    return max(((layout.names_among(keys), layout) for layout in layouts), key=itemgetter(0))


def _known_names(layouts: Sequence[Layout], rows: Rows) -> Iterator[int]:
    return (_layout_of(cells, layouts)[0] for cells in rows)


def _csv_header(
    source: SourceFile, layouts: Sequence[Layout], encoding: str | None
) -> Header | None:
    with open_text(source, encoding, max(layout.size_factor for layout in layouts)) as text:
        head = text.read(HEAD_CHARACTERS)
    header = find_header(splittings(head), partial(_known_names, layouts))
    if header:
        refuse_utf8_as_other(source, encoding)
        if header.cells[-1].endswith((",", ";")):
            raise wrongly_split(source.name, header.sheet.delimiter)
    elif NOT_TEXT.search(head):
        refusal = undecodable(source.name, encoding)
        raise UnknownFormatError(refusal.cause, f"if it is a table, {refusal.remedy}")
    return header


def _workbook_header(source: SourceFile, layouts: Sequence[Layout]) -> Header | None:
    sheets, ranks = list(worksheets(source)), partial(_known_names, layouts)
    headers = [header for sheet in sheets if (header := find_header([sheet], ranks))]
    for sheet in () if headers else sheets:
        if unsplit := find_header(splittings("\n".join(map("".join, sheet.head))), ranks):
            return find_header([rejoined(source, sheet.name, unsplit.sheet.delimiter)], ranks)
    if len(headers) > 1 and not _layout_of(headers[0].cells, layouts)[1].refusal:
        raise InputError(f"{source.name} has data on several sheets", "save each as its own file")
    return headers[0] if headers else None


@lru_cache(maxsize=4096)
def _shape(cell: str) -> str:
    return cell.strip().translate(_DIGITS_AS_NINES)


def _is_cut_short(ending: str, endings_above: set[str]) -> bool:
    """A date cut to 10/03/20 would still parse, so it must not end short of every one above."""
    dated = set(filter(_DATE_OR_DEGREES.fullmatch, endings_above))
    is_shorter = bool(dated) and all(other.startswith(ending) for other in dated)
    return is_shorter and ending not in endings_above


def _match_columns(
    header: Header, layout: Layout, file_name: str
) -> tuple[dict[str, int], list[str]]:
    """The position of each known column, and the names of the others."""
    positions: dict[str, int] = {}
    extra, problems = [], []
    for position, cell in enumerate(map(str.strip, header.cells)):
        column = layout.columns_by_key.get(compact(cell))
        if column in positions and column in layout.columns:
            problems.append(f"repeated column {cell[:40]!r}")
        elif column:
            positions[column] = position
        elif cell:
            extra.append(cell)
    missing = [name for name in layout.columns if name not in {*positions, *layout.optional}]
    # Beside a missing column, an unknown one is probably its misspelling.
    if layout.is_frozen or missing:
        problems += [f"unknown column {name[:40]!r}" for name in extra]
    problems += [f"missing column {name.partition('|')[0]!r}" for name in missing]
    if problems:
        raise InputError(
            f"{file_name}:header: header_mismatch with {layout.name}: {', '.join(problems[:8])}"
        )
    return positions, extra
