"""Find a known header in a CSV file or workbook, and yield its rows by column name."""

import re
import unicodedata
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple

from postos.domain.errors import InputError, LimitError, UnknownFormatError
from postos.domain.policy import MAX_TABLE_ROWS
from postos.domain.registry import Fault
from postos.domain.text import compact
from postos.sources.archives import SourceFile
from postos.sources.tables import (
    HEAD_CHARACTERS,
    Header,
    Records,
    Rows,
    encoding_advice,
    find_header,
    is_workbook,
    open_text,
    refuse_utf8_as_other,
    splittings,
    text_fault,
    undecodable,
    worksheets,
)

_DIGITS_AS_NINES = str.maketrans("012345678", "999999999")
_DATE_OR_DEGREES = re.compile(r"[-9/:.,]{8,}")


@dataclass(frozen=True)
class Layout:
    name: str
    columns: tuple[str, ...]
    """The values that each row yields, in order. `A|B` gives a column a second name."""
    optional: frozenset[str] = frozenset()
    ignored: tuple[str, ...] = ()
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


class Row(NamedTuple):
    locator: str
    """`file:n`, counting records, with the header as 1."""
    values: list[str]
    fault: Fault | None


class Table(NamedTuple):
    layout: Layout
    present: frozenset[str]
    rows: Iterator[Row]


@contextmanager
def open_table(
    source: SourceFile, layouts: Sequence[Layout], encoding: str | None = None
) -> Iterator[Table]:
    if is_workbook(source):
        header = _workbook_header(source, layouts)
    else:
        header = _csv_header(source, layouts, encoding)
    if not source.head(1):
        raise UnknownFormatError(f"{source.name} is empty", "save it again")
    if header is None:
        raise UnknownFormatError(
            f"{source.name} is not a file that postos knows: it has no known header",
            f"if it is a table, {encoding_advice(encoding)}",
        )
    layout = _layout_of(header.cells, layouts)[1]
    if layout.refusal:
        raise InputError(f"{source.name} {layout.refusal[0]}", layout.refusal[1])
    positions = _match_columns(header, layout, source.name, encoding)
    with closing(_body(source, header, layout, encoding)) as records:
        rows = _rows(records, len(header.cells), layout, positions, source.name, encoding)
        yield Table(layout, frozenset(positions), rows)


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
        header = find_header(splittings(text.read(HEAD_CHARACTERS)), partial(_known_names, layouts))
    if header:
        refuse_utf8_as_other(source, encoding)
        if header.cells[-1].endswith((",", ";")):
            raise _wrongly_split(source.name, header.sheet.delimiter)
    return header


def _workbook_header(source: SourceFile, layouts: Sequence[Layout]) -> Header | None:
    sheets, ranks = list(worksheets(source)), partial(_known_names, layouts)
    headers = [header for sheet in sheets if (header := find_header([sheet], ranks))]
    if len(headers) > 1 and not _layout_of(headers[0].cells, layouts)[1].refusal:
        raise InputError(f"{source.name} has data on several sheets", "save each as its own file")
    for sheet in () if headers else sheets:
        if unsplit := find_header(splittings("\n".join(map("".join, sheet.head))), ranks):
            raise _wrongly_split(source.name, unsplit.sheet.delimiter)
    return headers[0] if headers else None


def _body(
    source: SourceFile, header: Header, layout: Layout, encoding: str | None
) -> Generator[list[str], None, None]:
    if not header.sheet.delimiter:
        yield from islice(header.sheet.rows(), header.row + 1, None)
        return
    with open_text(source, encoding, layout.size_factor) as text:
        records = Records(text, header, source.name)
        endings: set[str] = set()
        for cells in islice(records, header.row + 1, None):
            if len(cells) == len(header.cells) and any(cells):
                ending = cells[-1].strip()[:40].translate(_DIGITS_AS_NINES)
                if records.lacks_line_break and _is_cut_short(ending, endings):
                    raise records.cut()
                endings.add(ending)
            yield cells


def _is_cut_short(ending: str, endings_above: set[str]) -> bool:
    """A date cut to 10/03/20 would still parse, so it must not end short of every one above."""
    dated = set(filter(_DATE_OR_DEGREES.fullmatch, endings_above))
    is_shorter = bool(dated) and all(other.startswith(ending) for other in dated)
    return is_shorter and ending not in endings_above


def _wrongly_split(file_name: str, delimiter: str) -> InputError:
    """Joining the pieces again is not safe: 40,0512 has become the numbers 40 and 512."""
    split_at = "semicolons" if delimiter == "," else "commas"
    return InputError(
        f"{file_name} is a CSV file separated by {delimiter!r} that a spreadsheet split at its "
        f"{split_at} and saved",
        f"give the original file, or import it split at {delimiter!r}",
    )


def _match_columns(
    header: Header, layout: Layout, file_name: str, encoding: str | None
) -> dict[str, int]:
    if text_fault("".join(header.cells)):
        raise undecodable(file_name, encoding)
    positions: dict[str, int] = {}
    problems = []
    for position, cell in enumerate(header.cells):
        column = layout.columns_by_key.get(compact(cell))
        if column in positions:
            problems.append(f"repeated column {cell.strip()[:40]!r}")
        elif column:
            positions[column] = position
        elif cell.strip():
            problems.append(f"unknown column {cell.strip()[:40]!r}")
    missing = [name for name in layout.columns if name not in {*positions, *layout.optional}]
    problems += [f"missing column {name.partition('|')[0]!r}" for name in missing]
    if problems:
        raise InputError(
            f"{file_name}:header: header_mismatch with {layout.name}: {', '.join(problems[:8])}"
        )
    return positions


def _rows(
    records: Iterator[list[str]],
    width: int,
    layout: Layout,
    positions: dict[str, int],
    file_name: str,
    encoding: str | None,
) -> Iterator[Row]:
    unnamed = [position for position in range(width) if position not in positions.values()]
    # An absent column reads the empty cell that is appended to every row.
    pick = itemgetter(*(positions.get(column, -1) for column in layout.columns))
    number, max_rows = 1, layout.size_factor * MAX_TABLE_ROWS
    for cells in records:
        text = "".join(cells)
        if not text or text.isspace() or text == "\x1a":
            continue
        number += 1
        if number > max_rows + 1:
            raise LimitError(f"{file_name} has over {max_rows:,} rows", "split the file")
        if fault := text_fault(text, encoding):
            # No later step has to cope with the lone surrogates that stand for invalid bytes.
            cells = [cell.encode(errors="replace").decode() for cell in cells]
        if len(cells) != width or unnamed:
            cells += [""] * (width - len(cells))
            if "".join(chain(cells[width:], (cells[position] for position in unnamed))).strip():
                fault = fault or Fault("invalid_field", "the row has a value under no column name")
        cells.append("")
        values = list(map(str.strip, pick(cells)))
        if not "".join(values).isascii():
            values = [unicodedata.normalize("NFC", value).replace("\xa0", " ") for value in values]
        yield Row(f"{file_name}:{number}", values, fault)
