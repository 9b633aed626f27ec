"""Add each station's fields to the rows of a user's own table, by CNPJ."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from postos.directory.queries.view import EVERY_STATION, Reader
from postos.domain.attribution import Attribution
from postos.domain.cnpj import parse_cnpj
from postos.domain.errors import InputError
from postos.domain.station import Station
from postos.domain.text import compact
from postos.export.cells import Cell, flat_cells
from postos.export.delimited import credits_path, write_credits_beside
from postos.export.widen_csv import widened_records
from postos.export.widen_workbook import widened_workbook
from postos.pipeline.credits import attributions_of
from postos.pipeline.workspace import Workspace
from postos.runtime.atomic import replacing
from postos.sources.tabular.user_table import UserCsv, UserWorkbook, read_user_table

STATION_FIELDS = tuple(name for name in Station.__struct_fields__ if name != "cnpj")
ADDED_COLUMNS = ("match_status", "match_reason", *STATION_FIELDS)
_COMPANY_CHARACTERS = 8

Status = Literal["matched", "not_in_directory", "invalid_cnpj", "missing_cnpj"]


class EnrichReport(msgspec.Struct, frozen=True, kw_only=True):
    files: list[str]
    generation: int
    cnpj_column: str
    rows: int
    rows_by_status: dict[str, int]
    stations: int
    """Distinct stations that some row matched."""
    renamed: dict[str, str]
    """Added columns whose name the table already had."""
    attribution: list[Attribution]


class _Match(NamedTuple):
    status: Status
    reason: str | None = None
    station: Station | None = None

    def cells(self) -> tuple[Cell, ...]:
        if self.station is None:
            return self.status, self.reason, *[None] * len(STATION_FIELDS)
        return self.status, self.reason, *flat_cells(self.station, STATION_FIELDS)


def enrich_table(
    workspace: Workspace,
    path: Path,
    out: Path,
    *,
    cnpj_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> EnrichReport:
    table = read_user_table(path, cnpj_column, encoding, sheet)
    _check_destination(path, out, table)
    with Reader(workspace.store).view(as_published=True) as view:
        generation, lookup = view.generation.number, _Lookup(view.page(EVERY_STATION))
    matches = {text: lookup.match(text) for text in set(table.cnpj_by_row.values())}
    stations = {match.station for match in matches.values() if match.station}
    names, credits = _free_names(table.columns.names), attributions_of(stations)
    with replacing(out) as scratch:
        _write(table, _added_cells(table, names, matches), scratch)
        write_credits_beside(out, generation, credits)
    return EnrichReport(
        files=[str(out), str(credits_path(out))],
        generation=generation,
        cnpj_column=table.columns.names[table.columns.cnpj_position],
        rows=len(table.cnpj_by_row),
        rows_by_status=dict(Counter(matches[text].status for text in table.cnpj_by_row.values())),
        stations=len(stations),
        renamed={old: new for old, new in zip(ADDED_COLUMNS, names, strict=True) if old != new},
        attribution=credits,
    )


class _Lookup:
    def __init__(self, stations: Sequence[Station]) -> None:
        self._stations = {station.cnpj: station for station in stations}
        self._companies = {station.cnpj[:_COMPANY_CHARACTERS] for station in stations}
        ufs = sorted({station.uf for station in stations})
        self._extent = ", ".join(ufs) if len(ufs) <= 5 else f"{len(ufs)} UFs"

    def match(self, text: str) -> _Match:
        if not text:
            return _Match("missing_cnpj", "the CNPJ cell is empty")
        try:
            cnpj = parse_cnpj(text)
        except InputError as error:
            return _Match("invalid_cnpj", str(error))
        if station := self._stations.get(cnpj):
            return _Match("matched", None, station)
        if cnpj[:_COMPANY_CHARACTERS] in self._companies:
            return _Match("not_in_directory", "only other branches of this company are listed")
        return _Match("not_in_directory", f"not in the directory, which holds {self._extent}")


def _check_destination(path: Path, out: Path, table: UserCsv | UserWorkbook) -> None:
    if any(target.exists() and target.samefile(path) for target in (out, credits_path(out))):
        raise InputError(f"--out would overwrite the input {path.name}; give another name")
    workbook = ".xlsm" if path.suffix.lower() == ".xlsm" else ".xlsx"
    suffixes = [".csv", ".tsv", ".txt"] if isinstance(table, UserCsv) else [workbook]
    if out.is_dir() or out.suffix.lower() not in suffixes:
        raise InputError(f"the output keeps the input's format; give --out a {suffixes[0]} file")


def _free_names(user_names: Iterable[str]) -> tuple[str, ...]:
    taken = set(map(compact, user_names))
    names = []
    for name in ADDED_COLUMNS:
        free_name = name
        while compact(free_name) in taken:
            free_name = f"postos_{free_name}"
        names.append(free_name)
    return tuple(names)


def _added_cells(
    table: UserCsv | UserWorkbook, names: tuple[str, ...], matches: Mapping[str, _Match]
) -> dict[int, tuple[Cell, ...]]:
    cells = {text: match.cells() for text, match in matches.items()}
    rows = {row: cells[text] for row, text in table.cnpj_by_row.items()}
    return {table.columns.header_row: names, **rows}


def _write(
    table: UserCsv | UserWorkbook, added: Mapping[int, tuple[Cell, ...]], path: Path
) -> None:
    if isinstance(table, UserWorkbook):
        path.write_bytes(widened_workbook(table.content, table.sheet, added))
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
