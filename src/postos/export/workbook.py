"""Rows as an Excel workbook: codes stay text, with sheets for the credits and the products."""

import io
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from postos.domain.errors import LimitError
from postos.domain.fields import Kind
from postos.export.text_formats import Cell, Table, flat_cells
from postos.runtime.atomic import replacing

VALUES_SHEET = "table"
MAX_ROWS = 2**20 - 1  # under the header; the library would drop the rest in silence
_TIMES = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}
# The default is the time of writing, which would make every run differ.
_CREATED = datetime(2000, 1, 1, tzinfo=UTC)
_WIDE_FIELDS = "station_id legal_name trade_name address street products product".split()
_WIDE_CHARACTERS, _NARROW_CHARACTERS = 40, 18
_BESIDE_PRODUCTS = ("station_id", "cnpj", "legal_name", "brand", "municipality", "uf")
_PRODUCT_KINDS: dict[str, Kind] = {"product": "text", "tank_m3": "number", "nozzles": "integer"}


def write_workbook(table: Table, path: Path) -> None:
    if len(table.rows) > MAX_ROWS:
        raise LimitError(
            f"a sheet holds {MAX_ROWS:,} rows, and these are {len(table.rows):,}",
            "ask for fewer, or write .csv or .parquet",
        )
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as workbook:
        workbook.set_properties({"created": _CREATED})
        _add_rows(workbook, table)
        _add_credits(workbook, table)
        if "products" in table.fields and not table.price_window:
            _add_products(workbook, table)
    with replacing(path) as scratch:
        scratch.write_bytes(content.getbuffer())


def workbook_of_values(rows: Iterable[Sequence[object]]) -> bytes:
    """One sheet, named `VALUES_SHEET`, whose numbers, dates and text keep their types."""
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as workbook:
        workbook.set_properties({"created": _CREATED})
        sheet = workbook.add_worksheet(VALUES_SHEET)
        formats = {kind: workbook.add_format({"num_format": f}) for kind, f in _TIMES.items()}
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if not isinstance(cell, str):
                    sheet.write(row, column, cell, formats.get(type(cell)))
                elif cell:
                    _write_text(sheet, row, column, cell)
    return content.getvalue()


def _add_rows(workbook: Workbook, table: Table) -> None:
    kinds = {name: field.kind for name, field in table.fields.items()}
    rows = (flat_cells(row, kinds) for row in table.rows)
    _add_table(workbook, table.name, kinds, rows)


def _add_products(workbook: Workbook, table: Table) -> None:
    kinds = {name: table.fields[name].kind for name in _BESIDE_PRODUCTS} | _PRODUCT_KINDS
    rows = (
        [*flat_cells(station, _BESIDE_PRODUCTS), product.name, product.tank_m3, product.nozzles]
        for station in table.rows
        for product in station.products
    )
    _add_table(workbook, "products", kinds, rows)


def _add_table(
    workbook: Workbook, title: str, columns: Mapping[str, Kind], rows: Iterable[Sequence[Cell]]
) -> None:
    sheet, kinds = workbook.add_worksheet(title), list(columns.values())
    as_text = workbook.add_format({"num_format": "@"})
    for column, name in enumerate(columns):
        width = _WIDE_CHARACTERS if name in _WIDE_FIELDS else _NARROW_CHARACTERS
        sheet.set_column(column, column, width, as_text if kinds[column] == "code" else None)
    sheet.write_row(0, 0, list(columns), workbook.add_format({"bold": True}))
    sheet.freeze_panes(1, 0)
    row = 0
    for row, cells in enumerate(rows, 1):
        for column, cell in enumerate(cells):
            if isinstance(cell, str) and kinds[column] == "date":
                sheet.write_datetime(row, column, date.fromisoformat(cell))
            elif isinstance(cell, str):
                _write_text(sheet, row, column, cell)
            elif cell is not None:
                sheet.write(row, column, cell)
    sheet.autofilter(0, 0, row, len(columns) - 1)


def _write_text(sheet: Worksheet, row: int, column: int, text: str) -> None:
    """Plain `write` would turn some text into a formula or a link."""
    if text.startswith("<r>"):
        # XlsxWriter would store this unescaped, taking it for its own rich-text markup.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _add_credits(workbook: Workbook, table: Table) -> None:
    sheet = workbook.add_worksheet("attribution")
    for row, line in enumerate(table.credit_lines()):
        sheet.write_string(row, 0, line)
