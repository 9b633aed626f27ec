"""Add cells to the end of a CSV file's rows, leaving every character that was there."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from postos.export.cells import Cell
from postos.export.delimited import csv_text


def widened_records(
    records: Sequence[tuple[str, int]],
    added: Mapping[int, tuple[Cell, ...]],
    delimiter: str,
    decimal_mark: str,
) -> Iterator[str]:
    """`records` are each row's text and number of cells; `added` is by row, the header first."""

    @cache
    def joined(cells: tuple[Cell, ...]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=delimiter).writerow(csv_text(c, decimal_mark) for c in cells)
        return line.getvalue().removesuffix("\r\n")

    header_row = min(added)
    nothing = (None,) * len(added[header_row])
    # New cells start past the longest row, so that none lands under a wrong name.
    width = max(records[row][1] for row in added)
    for row, (text, count) in enumerate(records):
        if row in added or (row > header_row and 1 < count <= width):
            body = text.rstrip("\r\n\x1a")
            padding = delimiter * (width - count + 1)
            yield body + padding + joined(added.get(row, nothing)) + text[len(body) :]
        else:
            yield text
