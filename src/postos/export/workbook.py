"""Stations as an Excel workbook: codes stay text, and a second sheet holds the credits."""

import io
from datetime import UTC, date, datetime
from pathlib import Path

from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from postos.export.cells import flat_cells
from postos.export.selection import Selection, credit_lines
from postos.runtime.atomic import replacing

# The default is the time of writing, which would make every run differ.
_CREATED = datetime(2000, 1, 1, tzinfo=UTC)
_WIDE_FIELDS = ("station_id", "legal_name", "trade_name", "address", "street", "products")
_WIDE_CHARACTERS, _NARROW_CHARACTERS = 40, 18


def write_workbook(selection: Selection, path: Path) -> None:
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as workbook:
        workbook.set_properties({"created": _CREATED})
        _add_stations(workbook, selection)
        _add_credits(workbook, selection)
    with replacing(path) as scratch:
        scratch.write_bytes(content.getbuffer())


def _add_stations(workbook: Workbook, selection: Selection) -> None:
    sheet, fields = workbook.add_worksheet("stations"), list(selection.fields)
    kinds = [field.kind for field in selection.fields.values()]
    as_text = workbook.add_format({"num_format": "@"})
    for column, name in enumerate(fields):
        width = _WIDE_CHARACTERS if name in _WIDE_FIELDS else _NARROW_CHARACTERS
        sheet.set_column(column, column, width, as_text if kinds[column] == "code" else None)
    sheet.write_row(0, 0, fields, workbook.add_format({"bold": True}))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(selection.stations), len(fields) - 1)
    for row, station in enumerate(selection.stations, 1):
        for column, cell in enumerate(flat_cells(station, fields)):
            if isinstance(cell, str) and kinds[column] == "date":
                sheet.write_datetime(row, column, date.fromisoformat(cell))
            elif isinstance(cell, str):
                _write_text(sheet, row, column, cell)
            elif cell is not None:
                sheet.write(row, column, cell)


def _write_text(sheet: Worksheet, row: int, column: int, text: str) -> None:
    """Plain `write` would turn some text into a formula or a link."""
    if text.startswith("<r>"):
        # XlsxWriter would store this unescaped, taking it for its own rich-text markup.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _add_credits(workbook: Workbook, selection: Selection) -> None:
    sheet = workbook.add_worksheet("attribution")
    for row, line in enumerate(credit_lines(selection.generation, selection.attribution)):
        sheet.write_string(row, 0, line)
