"""Add each station's fields to the rows of a user's own table."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec

from postos.directory.queries.view import EVERY_STATION, Reader
from postos.domain.attribution import Attribution
from postos.domain.errors import InputError
from postos.domain.station import Station
from postos.domain.text import compact
from postos.export.cells import Cell, flat_cells
from postos.export.delimited import credits_path, write_credits_beside
from postos.export.widen_csv import widened_records
from postos.export.widen_workbook import widened_workbook
from postos.export.workbook import VALUES_SHEET, workbook_of_values
from postos.pipeline.credits import attributions_of
from postos.pipeline.row_matching import RowKey, RowMatch, RowMatcher
from postos.pipeline.workspace import Workspace
from postos.runtime.atomic import replacing
from postos.runtime.collector import without_collector
from postos.sources.tabular.user_columns import WantedColumns
from postos.sources.tabular.user_table import UserCsv, UserWorkbook, read_user_table

STATION_FIELDS = tuple(name for name in Station.__struct_fields__ if name != "cnpj")
_MATCH_COLUMNS = ("match_status", "match_reason")


class EnrichReport(msgspec.Struct, frozen=True, kw_only=True):
    files: list[str]
    generation: int
    cnpj_column: str
    """Empty if the rows were matched without one."""
    rows: int
    rows_by_status: dict[str, int]
    stations: int
    """Distinct stations that some row matched."""
    renamed: dict[str, str]
    """Added columns whose name the table already had."""
    attribution: list[Attribution]
    columns: dict[str, str]
    """The names of the columns that were read, by role."""


@without_collector()
def enrich_table(
    workspace: Workspace,
    path: Path,
    out: Path,
    columns: Mapping[str, str],
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> EnrichReport:
    """`columns` are the user's, by the fields of `RowKey`. Without any, the CNPJs' is sought."""
    wanted: WantedColumns = columns or {"cnpj": None}
    table = read_user_table(path, wanted, encoding, sheet)
    _check_destination(path, out, table)
    rows = {row: RowKey(**values) for row, values in table.values_by_row.items()}
    with Reader(workspace.store).view(as_published=True) as view:
        generation, known = view.generation.number, view.page(EVERY_STATION)
    matches = RowMatcher(known, workspace.towns, "city" in columns).match(rows.values())
    stations = {match.station for match in matches.values() if match.station}
    added = (*_MATCH_COLUMNS, *(["matched_cnpj"] if "city" in columns else []), *STATION_FIELDS)
    names, credits = _free_names(added, table.columns.names), attributions_of(stations)
    cells = {key: _cells(match, added) for key, match in matches.items()}
    with replacing(out) as scratch:
        new_rows = {row: cells[key] for row, key in rows.items()}
        _write(table, {table.columns.header_row: names, **new_rows}, scratch)
        write_credits_beside(out, generation, credits)
    used = {role: table.columns.names[at] for role, at in table.columns.positions.items()}
    return EnrichReport(
        files=[str(out), str(credits_path(out))],
        generation=generation,
        cnpj_column=used.get("cnpj", ""),
        rows=len(rows),
        rows_by_status=dict(Counter(matches[key].status for key in rows.values())),
        stations=len(stations),
        renamed={old: new for old, new in zip(added, names, strict=True) if old != new},
        attribution=credits,
        columns=used,
    )


def _cells(match: RowMatch, added: Sequence[str]) -> tuple[Cell, ...]:
    fields = tuple(name.replace("matched_cnpj", "cnpj") for name in added[len(_MATCH_COLUMNS) :])
    facts = flat_cells(match.station, fields) if match.station else [None] * len(fields)
    return match.status, match.reason, *facts


def _check_destination(path: Path, out: Path, table: UserCsv | UserWorkbook) -> None:
    if any(target.exists() and target.samefile(path) for target in (out, credits_path(out))):
        raise InputError(f"--out would overwrite the input {path.name}; give another name")
    workbook = ".xlsm" if path.suffix.lower() == ".xlsm" else ".xlsx"
    suffixes = [".csv", ".tsv", ".txt"] if isinstance(table, UserCsv) else [workbook]
    if out.is_dir() or out.suffix.lower() not in suffixes:
        kind = "text" if isinstance(table, UserCsv) else "a workbook"
        raise InputError(f"the output is {kind}, like the input; give --out a {suffixes[0]} file")


def _free_names(added: Iterable[str], user_names: Iterable[str]) -> tuple[str, ...]:
    taken = set(map(compact, user_names))
    names = []
    for name in added:
        free_name = name
        while compact(free_name) in taken:
            free_name = f"postos_{free_name}"
        names.append(free_name)
    return tuple(names)


def _write(
    table: UserCsv | UserWorkbook, added: Mapping[int, tuple[Cell, ...]], path: Path
) -> None:
    if isinstance(table, UserWorkbook):
        content, sheet = table.content, table.sheet
        if not isinstance(content, bytes):
            content, sheet = workbook_of_values(content), VALUES_SHEET
        path.write_bytes(widened_workbook(content, sheet, added))
        return
    records = widened_records(table.records, added, table.delimiter, table.decimal_mark)
    try:
        with path.open("w", encoding=table.encoding, newline="") as stream:
            stream.writelines(records)
    except UnicodeEncodeError as error:
        raise InputError(
            f"a station has {error.object[error.start]!r}, which {table.encoding} cannot hold; "
            "save the table as UTF-8 and leave out --encoding"
        ) from error
