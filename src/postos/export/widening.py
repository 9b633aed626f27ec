"""Add cells to the end of a table's rows, leaving the rest of the file as it was.

Spreadsheet libraries drop formats, charts or the results of formulas when they save a workbook
again, so the new cells are spliced into the sheet's XML and every other part is copied.
"""

import csv
import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

from postos.domain.errors import InputError, LimitError
from postos.export.text_formats import BEFORE_FORMULA, Cell, csv_text

MAX_COLUMNS = 16_384
_ELEMENT = (
    r"<(?P<prefix>(?:\w+:)?){0}(?P<attributes>\s[^>]*?)?(?:/>|>(?P<body>.*?)</(?P=prefix){0}\s*>)"
)
_ROW, _CELL = (re.compile(_ELEMENT.format(name), re.DOTALL) for name in ("row", "c"))
_REFERENCE = re.compile(r"""\sr\s*=\s*["'](\w+)["']""")
_STYLE = re.compile(r"""\ss\s*=\s*["']\d+["']""")
_SPANS = re.compile(r"""\sspans\s*=\s*["'][^"']*["']""")
_LAST_COLUMN = re.compile(r"""(<(?:\w+:)?dimension\s+ref=["'][A-Z]+\d+:)([A-Z]+)""")
# An English spreadsheet splits any CSV at commas, and then heeds no quote of another separator.
_FORMULA_AFTER_COMMA = re.compile(f"(?<=,){BEFORE_FORMULA}")
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

_ROW_NUMBER = "\0"
"""Stands for it in cells that many rows share. No text of a cell can hold it."""

Added = Mapping[int, Sequence[tuple[Cell, ...]]]
"""By row, counting from 0 and the header first, the new cells in runs of two or more.

Many rows repeat a run, such as a station's fields, and it is then put into words only once.
"""


def widened_records(
    records: Sequence[tuple[str, int]],
    added: Added,
    delimiter: str,
    decimal_mark: str,
) -> Iterator[str]:
    """`records` are each row's text and number of cells."""

    line = io.StringIO()
    writer = csv.writer(line, delimiter=delimiter)

    @cache
    def guarded(text: str) -> str:
        text = csv_text(text)
        return text if delimiter == "," else _FORMULA_AFTER_COMMA.sub("'", text)

    @cache
    def joined(cells: tuple[Cell, ...]) -> str:
        line.seek(0)
        line.truncate()
        writer.writerow(
            [guarded(c) if isinstance(c, str) else csv_text(c, decimal_mark) for c in cells]
        )
        return line.getvalue().removesuffix("\r\n")

    header_row = min(added)
    nothing = [(None,) * len(run) for run in added[header_row]]
    # New cells start past the longest row, so that none lands under a wrong name.
    width = max(records[row][1] for row in added)
    for row, (text, count) in enumerate(records):
        if row in added or (row > header_row and 1 < count <= width):
            body = text.rstrip("\r\n\x1a")
            padding = delimiter * (width - count + 1)
            new = delimiter.join(map(joined, added.get(row, nothing)))
            yield body + padding + new + text[len(body) :]
        else:
            yield text


class _PlacedCell(NamedTuple):
    column: int
    element: re.Match[str]


def widened_workbook(content: bytes, sheet: str, added: Added) -> bytes:
    widened = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(widened, "w") as new:
        try:
            sheet_part = _sheet_part(old, sheet)
            xml = old.read(sheet_part).decode()
        except (LookupError, ValueError, ElementTree.ParseError) as error:
            raise _unusual(sheet) from error
        xml = _widened_sheet(xml, added, sheet)
        for part in old.infolist():
            data = xml.encode() if part.filename == sheet_part else old.read(part)
            new.writestr(zipfile.ZipInfo(part.filename), data, zipfile.ZIP_DEFLATED)
    return widened.getvalue()


def _sheet_part(archive: zipfile.ZipFile, name: str) -> str:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    (sheet,) = (entry for entry in book.iterfind(".//{*}sheet") if entry.get("name") == name)
    (link_id,) = (value for key, value in sheet.attrib.items() if key.endswith("}id"))
    (target,) = (link.attrib["Target"] for link in links if link.get("Id") == link_id)
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _widened_sheet(xml: str, added: Added, sheet: str) -> str:
    rows = [(index, row) for index, row in _rows(xml) if index in added]
    if [index for index, _ in rows] != list(added):
        raise _unusual(sheet)
    # A formula with no saved result reads as empty, so the XML decides which columns are free.
    first = 1 + max(c.column for _, row in rows for c in _cells(row) if c.element["body"])
    header_row = rows[0][0]
    *starts, end = accumulate(map(len, added[header_row]), initial=first)
    last = end - 1
    if last >= MAX_COLUMNS:
        raise LimitError(f"sheet {sheet!r} has no room for more columns", "delete stray far cells")
    pieces, position, run_xml = [], 0, cache(_run_xml)
    for index, row in rows:
        # Past `first` there are only empty cells that carry a format.
        kept = [cell.element for cell in _cells(row) if cell.column < first]
        style = (
            _STYLE.search(kept[-1]["attributes"] or "") if index == header_row and kept else None
        )
        runs = zip(starts, added[index], strict=True)
        new = "".join(run_xml(row["prefix"], style[0] if style else "", *run) for run in runs)
        body = "".join(element[0] for element in kept) + new.replace(_ROW_NUMBER, str(index + 1))
        tag = f"{row['prefix']}row"
        new_row = f"<{tag}{_SPANS.sub('', row['attributes'] or '')}>{body}</{tag}>"
        pieces += [xml[position : row.start()], new_row]
        position = row.end()
    return _LAST_COLUMN.sub(
        lambda found: found[1] + xl_col_to_name(max(last, xl_cell_to_rowcol(f"{found[2]}1")[1])),
        "".join([*pieces, xml[position:]]),
        count=1,
    )


def _run_xml(prefix: str, style: str, first_column: int, cells: tuple[Cell, ...]) -> str:
    return "".join(
        _cell_xml(prefix, f'r="{xl_col_to_name(column)}{_ROW_NUMBER}"{style}', cell)
        for column, cell in enumerate(cells, first_column)
        if cell is not None
    )


def _cell_xml(prefix: str, attributes: str, cell: Cell) -> str:
    """An inline string is never run, whatever it starts with."""
    if isinstance(cell, str):
        text = escape(_NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", cell))
        kind, value = "inlineStr", f"<{prefix}is><{prefix}t>{text}</{prefix}t></{prefix}is>"
    else:
        kind, number = ("b", int(cell)) if isinstance(cell, bool) else ("n", cell)
        value = f"<{prefix}v>{number}</{prefix}v>"
    return f'<{prefix}c {attributes} t="{kind}">{value}</{prefix}c>'


def _rows(xml: str) -> Iterator[tuple[int, re.Match[str]]]:
    """A row or a cell that states no position follows the one before it."""
    index = -1
    for row in _ROW.finditer(xml):
        stated = _REFERENCE.search(row["attributes"] or "")
        index = int(stated[1]) - 1 if stated else index + 1
        yield index, row


def _cells(row: re.Match[str]) -> Iterator[_PlacedCell]:
    column = -1
    for element in _CELL.finditer(row["body"] or ""):
        stated = _REFERENCE.search(element["attributes"] or "")
        column = xl_cell_to_rowcol(stated[1].upper())[1] if stated else column + 1
        yield _PlacedCell(column, element)


def _unusual(sheet: str) -> InputError:
    return InputError(f"sheet {sheet!r} is stored in an unusual way", "save it again, or as CSV")
