"""The cells of an .xlsx or .ods workbook."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import date, datetime
from xml.parsers import expat

from python_calamine import CalamineError, CalamineWorkbook

from postos.domain.errors import InputError, LimitError
from postos.domain.policy import MAX_TABLE_BYTES, MIB
from postos.sources.archives.files import ODS_CONTENT, ZIP_MAGIC, SourceFile, reporting_damage

MAX_UNPACKED_BYTES = 400 * MIB
MAX_CELLS = 20_000_000
_CELL_REFERENCE = re.compile(rb"""\br\s*=\s*["']([A-Za-z]{1,7})(\d{1,10})""")


def is_workbook(source: SourceFile) -> bool:
    return source.head(4) == ZIP_MAGIC


def is_ods(source: SourceFile) -> bool:
    return is_workbook(source) and b"opendocument" in source.head(128)


def sheets(source: SourceFile) -> Iterator[tuple[str, Iterator[list[object]]]]:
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
            f"{source.name} is not a readable workbook ({error}); save it again"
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
                f"{name} unpacks to over {MAX_UNPACKED_BYTES // MIB} MiB; save it as CSV"
            )
        for part in archive.namelist():
            if part == "xl/workbook.bin":
                raise InputError(f"{name} is a binary workbook; save it as .xlsx or CSV")
            if _cells_spanned(archive, part) > MAX_CELLS:
                raise LimitError(
                    f"{name} spans over {MAX_CELLS:,} cells; delete stray far cells or save as CSV"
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
