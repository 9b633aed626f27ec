"""The plain way to filter CNEFE and Receita: `zipfile` and `csv`. Prints the ids kept.

python -m bench.evidence_baselines cnefe|receita ARCHIVE STATIONS_JSON
"""

import csv
import io
import json
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def _text(archive_path: str, encoding: str) -> Iterator[TextIO]:
    with zipfile.ZipFile(archive_path) as archive, archive.open(archive.namelist()[0]) as packed:
        yield io.TextIOWrapper(packed, encoding, newline="")


def cnefe(archive_path: str, stations: list[list[str]]) -> list[str]:
    """The rules are postos's own, behind the same cheap tests, so that only the reading differs.

    It makes no anchors, and so does less than postos.
    """
    from postos.domain.identity.names import FUEL_HINT
    from postos.sources.ibge.cnefe import CnefeFilter, CnefeRow

    row_filter = CnefeFilter([(code, line) for _, code, line in stations], archive_path)
    has_hint = re.compile(FUEL_HINT).search
    with _text(archive_path, "utf-8") as text:
        for row in csv.reader(text, delimiter=";", quoting=csv.QUOTE_NONE):
            if (
                row[28] != "6"
                or row[27] not in ("1", "2", "3")
                or not row_filter.has_stations(row[2])
            ):
                continue
            if (
                row[13] in row_filter.streets_by_number(row[2])
                or row[14][:1] == "-"
                or has_hint(row[29])
            ):
                street = " ".join(row[10:13])
                row_filter.offer(
                    CnefeRow(
                        row[0], row[2], street, *row[13:15], *row[25:28], row[29], row[9], row[8]
                    )
                )
    return [point.address_id for point in row_filter.reading(0, set()).records]


def receita(archive_path: str, stations: list[list[str]]) -> list[str]:
    cnpjs = {cnpj for cnpj, _, _ in stations}
    with _text(archive_path, "latin-1") as text:
        rows = csv.reader(text, delimiter=";")
        return [cnpj for row in rows if (cnpj := row[0] + row[1] + row[2]) in cnpjs]


if __name__ == "__main__":
    source, archive, stations_path = sys.argv[1:]
    scan = {"cnefe": cnefe, "receita": receita}[source]
    print("\n".join(scan(archive, json.loads(Path(stations_path).read_bytes()))))
