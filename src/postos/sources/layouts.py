"""Find a known header in a CSV file or workbook, and yield its rows by column name."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple

from postos.domain.errors import InputError, LimitError, UnknownFormatError
from postos.domain.policy import MAX_ROW_BYTES, MAX_TABLE_ROWS
from postos.domain.registry import Fault
from postos.domain.text import compact
from postos.sources.archives import SourceFile
from postos.sources.tables import (
    DELIMITERS,
    Records,
    cell_text,
    encoding_advice,
    is_workbook,
    open_text,
    refuse_utf8_as_other,
    sheets,
)

MAX_TITLE_ROWS = 50
_HEAD_CHARACTERS = 64 * 1024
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
    refusal: str = ""
    """For a table that is known only to say why it is of no use."""

    def columns_by_key(self) -> dict[str, str]:
        columns = (*self.columns, *self.ignored)
        return {compact(name): column for column in columns for name in column.split("|")}


class Row(NamedTuple):
    locator: str
    """`file:n`, counting records, with the header as 1."""
    values: list[str]
    fault: Fault | None


class Table(NamedTuple):
    layout: Layout
    present: frozenset[str]
    rows: Iterator[Row]


class Header(NamedTuple):
    known_names: int
    row_index: int
    layout: Layout
    cells: list[str]


@contextmanager
def open_table(
    source: SourceFile, layouts: Sequence[Layout], encoding: str | None = None
) -> Iterator[Table]:
    with ExitStack() as stack:
        if is_workbook(source):
            header, records = _open_workbook(source, layouts)
        else:
            header = None
            with open_text(source, encoding, max(each.size_factor for each in layouts)) as text:
                head = text.read(_HEAD_CHARACTERS).removeprefix("\ufeff")
            if found := _best_csv_header(head, layouts):
                header, delimiter = found
                refuse_utf8_as_other(source, encoding)
                if header.cells[-1].endswith((",", ";")):
                    raise _wrongly_split(source.name, delimiter)
                text = stack.enter_context(open_text(source, encoding, header.layout.size_factor))
                records = _body(Records(text, delimiter, header.row_index, source.name), header)
        if not source.head(1):
            raise UnknownFormatError(f"{source.name} is empty", "save it again")
        if header is None:
            raise UnknownFormatError(
                f"{source.name} is not a file that postos knows: it has no known header "
                f"(if it is a table, {encoding_advice(encoding)})"
            )
        if header.layout.refusal:
            raise InputError(f"{source.name} {header.layout.refusal}")
        positions = _match_columns(header, source.name, encoding)
        rows = _rows(records, header, positions, source.name, encoding)
        yield Table(header.layout, frozenset(positions), rows)


def _best_csv_header(head: str, layouts: Sequence[Layout]) -> tuple[Header, str] | None:
    """The header and separator that give the most known names."""
    found = []
    for delimiter in DELIMITERS:
        lines = io.StringIO(head, newline="")
        if header := _best_header(
            csv.reader(lines, delimiter=delimiter, skipinitialspace=True), layouts
        ):
            found.append((header, delimiter))
    return max(found, key=lambda pair: pair[0].known_names, default=None)


def _best_header(records: Iterable[list[str]], layouts: Sequence[Layout]) -> Header | None:
    """Among the first rows, the one with most of a layout's names, if it has half of them."""
    known = [(layout, layout.columns_by_key().keys()) for layout in layouts]
    best = None
    for index, cells in enumerate(islice(records, MAX_TITLE_ROWS + 1)):
        keys = set(map(compact, cells))
        for layout, layout_keys in known:
            count = len(keys & layout_keys)
            enough = 2 * count >= len(layout.columns) - len(layout.optional)
            telling = not layout.telling or not keys.isdisjoint(map(compact, layout.telling))
            if enough and telling and (best is None or count > best.known_names):
                best = Header(count, index, layout, cells)
    return best


def text_fault(text: str, encoding: str | None = None) -> Fault | None:
    """What makes a row's joined text unfit to store, if anything."""
    try:
        size_bytes = len(text.encode())
    except UnicodeEncodeError:
        return Fault("invalid_field", f"invalid bytes; {encoding_advice(encoding)}")
    if size_bytes > MAX_ROW_BYTES:
        return Fault("record_too_large", f"{size_bytes:,} bytes; the limit is {MAX_ROW_BYTES:,}")
    return Fault("invalid_field", "the row has a NUL byte") if "\0" in text else None


def _body(records: Records, header: Header) -> Iterator[list[str]]:
    """A date cut to 10/03/20 would still parse, so it must not end short of every one above."""
    endings: set[str] = set()
    for cells in islice(records, header.row_index + 1, None):
        if len(cells) == len(header.cells) and any(cells):
            ending = cells[-1].strip()[:40].translate(_DIGITS_AS_NINES)
            if records.lacks_line_break and ending not in endings:
                dated = set(filter(_DATE_OR_DEGREES.fullmatch, endings))
                if dated and all(other.startswith(ending) for other in dated):
                    raise records.cut()
            endings.add(ending)
        yield cells


def _open_workbook(
    source: SourceFile, layouts: Sequence[Layout]
) -> tuple[Header | None, Iterator[list[str]]]:
    tables = []
    unsplit = None
    for _, sheet in sheets(source):
        records = (list(map(cell_text, cells)) for cells in sheet)
        head = list(islice(records, MAX_TITLE_ROWS + 1))
        if header := _best_header(head, layouts):
            tables.append((header, chain(head[header.row_index + 1 :], records)))
        else:
            unsplit = unsplit or _best_csv_header("\n".join(map("".join, head)), layouts)
        if len(tables) > 1 and not tables[0][0].layout.refusal:
            raise InputError(
                f"{source.name} has data on several sheets", "save each as its own file"
            )
    if unsplit and not tables:
        raise _wrongly_split(source.name, delimiter=unsplit[1])
    return tables[0] if tables else (None, iter(()))


def _wrongly_split(file_name: str, delimiter: str) -> InputError:
    """Joining the pieces again is not safe: 40,0512 has become the numbers 40 and 512."""
    split_at = "semicolons" if delimiter == "," else "commas"
    return InputError(
        f"{file_name} is a CSV file separated by {delimiter!r} that a spreadsheet split at its "
        f"{split_at} and saved",
        f"give the original file, or import it split at {delimiter!r}",
    )


def _match_columns(header: Header, file_name: str, encoding: str | None) -> dict[str, int]:
    layout, known = header.layout, header.layout.columns_by_key()
    positions: dict[str, int] = {}
    problems = []
    for position, cell in enumerate(header.cells):
        column = known.get(compact(cell))
        if column in positions:
            problems.append(f"repeated column {cell.strip()[:40]!r}")
        elif column:
            positions[column] = position
        elif cell.strip():
            problems.append(f"unknown column {cell.strip()[:40]!r}")
    missing = [name for name in layout.columns if name not in {*positions, *layout.optional}]
    problems += [f"missing column {name.partition('|')[0]!r}" for name in missing]
    if "\0" in "".join(header.cells):
        problems = [f"it has NUL bytes; {encoding_advice(encoding)}"]
    elif fault := text_fault("".join(header.cells), encoding):
        problems = [fault.detail]
    if problems:
        raise InputError(
            f"{file_name}:header: header_mismatch with {layout.name}: {', '.join(problems[:8])}"
        )
    return positions


def _rows(
    records: Iterator[list[str]],
    header: Header,
    positions: dict[str, int],
    file_name: str,
    encoding: str | None,
) -> Iterator[Row]:
    width = len(header.cells)
    unnamed = [position for position in range(width) if position not in positions.values()]
    # An absent column reads the empty cell that is appended to every row.
    pick = itemgetter(*(positions.get(column, -1) for column in header.layout.columns))
    number, max_rows = 1, header.layout.size_factor * MAX_TABLE_ROWS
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
