"""Find the station that each row of a user's table names, and add its fields and any audit."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from postos.directory.queries.selecting import answer
from postos.directory.queries.view import EVERY_STATION, Reader, View
from postos.domain.addresses.address import join_address, parse_address
from postos.domain.addresses.municipality import (
    UF_CODES,
    UF_NAMES,
    MunicipalityTable,
    split_city_and_uf,
)
from postos.domain.errors import InputError
from postos.domain.fields import Attribution
from postos.domain.filters import Selection
from postos.domain.identity.cnpj import parse_cnpj
from postos.domain.places.location import Listing
from postos.domain.station import Station
from postos.domain.text import compact
from postos.export.text_formats import Cell, Table, credits_path, flat_cells, write_credits_beside
from postos.export.widening import Added, widened_records, widened_workbook
from postos.export.workbook import VALUES_SHEET, workbook_of_values
from postos.locate.lookup import StationFinder
from postos.pipeline.reading.answers import attributions_of
from postos.pipeline.reading.audit import Audit, Purchase, audit
from postos.pipeline.workspace import Workspace
from postos.runtime.atomic import replacing
from postos.runtime.collector import without_collector
from postos.sources.user_table import UserCsv, UserWorkbook, WantedColumns, read_user_table

_COMPANY_CHARACTERS = 8
_MAX_CELL_CHARACTERS = 300
"""No name or address is longer, and a cell of notes would be slow to compare."""
_NAMED_EQUALS = 5
_UFS = {uf: uf for uf in UF_CODES} | {
    compact(text): uf for texts in (UF_CODES, UF_NAMES) for uf, text in texts.items()
}

Status = Literal[
    "matched", "not_in_directory", "invalid_cnpj", "missing_cnpj", "ambiguous", "no_match"
]

STATION_FIELDS = tuple(name for name in Station.__struct_fields__ if name != "cnpj")
_MATCH_COLUMNS = ("match_status", "match_reason")
_PURCHASE_ROLES = ("date", "product", "price")


class RowMatch(NamedTuple):
    status: Status
    reason: str | None = None
    station: Station | None = None
    cnpj: str = ""
    municipality_ibge: str = ""
    """Either may be known of a row that has no station, and serve its audit."""


def _matched(station: Station, reason: str | None = None) -> RowMatch:
    return RowMatch("matched", reason, station, station.cnpj, station.municipality_ibge)


class RowKey(NamedTuple):
    """What a row says of its station. A column that was not asked for is empty."""

    cnpj: str = ""
    name: str = ""
    address: str = ""
    number: str = ""
    city: str = ""
    uf: str = ""


class RowMatcher:
    def __init__(
        self, stations: Sequence[Station], towns: Callable[[], MunicipalityTable], by_address: bool
    ) -> None:
        self._stations = {station.cnpj: station for station in stations}
        self._companies = {station.cnpj[:_COMPANY_CHARACTERS] for station in stations}
        self._town_names = {station.municipality_ibge: station.municipality for station in stations}
        self._towns, self._by_address = cache(towns), by_address
        ufs = sorted({station.uf for station in stations})
        self._extent = ", ".join(ufs) if 0 < len(ufs) <= 5 else f"{len(ufs)} UFs"

    def match(self, rows: Iterable[RowKey]) -> Mapping[RowKey, RowMatch]:
        return {row: self._match(row) for row in set(rows)}

    def _match(self, row: RowKey) -> RowMatch:
        if not self._by_address:
            return self._by_cnpj(row.cnpj)
        found = self._by_cnpj(row.cnpj) if row.cnpj else self._by_place(row)
        with suppress(InputError):
            if not found.station and len(codes := self._town_codes(row.city, row.uf)) == 1:
                return found._replace(municipality_ibge=min(codes))
        return found

    def _by_cnpj(self, text: str) -> RowMatch:
        if not text:
            return RowMatch("missing_cnpj", "the CNPJ cell is empty")
        try:
            cnpj = parse_cnpj(text)
        except InputError as error:
            return RowMatch("invalid_cnpj", str(error))
        if station := self._stations.get(cnpj):
            return _matched(station)
        reason = f"not in the directory, which holds {self._extent}"
        if cnpj[:_COMPANY_CHARACTERS] in self._companies:
            reason = "only other branches of this company are listed"
        return RowMatch("not_in_directory", reason, cnpj=cnpj)

    def _by_place(self, row: RowKey) -> RowMatch:
        if max(map(len, row)) > _MAX_CELL_CHARACTERS:
            return RowMatch("no_match", f"a cell has over {_MAX_CELL_CHARACTERS} characters")
        if not (row.name or row.address):
            return RowMatch("no_match", "the row has no name and no address")
        try:
            codes = self._town_codes(row.city, row.uf)
        except InputError as error:
            return RowMatch("no_match", str(error))
        address = (
            join_address(row.address, row.number) if row.number else parse_address(row.address)
        )
        cnpjs, reason = self._finder.find(row.name, address, self._town_names[min(codes)], codes)
        if len(cnpjs) > 1:
            named = ", ".join(cnpjs[:_NAMED_EQUALS])
            return RowMatch("ambiguous", f"{len(cnpjs)} stations fit ({reason}): {named}")
        if cnpjs:
            return _matched(self._stations[cnpjs[0]], reason)
        return RowMatch("no_match", reason)

    def _town_codes(self, city: str, state: str) -> set[str]:
        """Without a UF, every town of that name that has stations."""
        if not city:
            raise InputError("the city cell is empty")
        if state and compact(state) not in _UFS:
            raise InputError(f"{state[:40]!r} is not a UF")
        ufs = [_UFS[compact(state)]] if state else list(UF_CODES)
        codes = self._towns().codes_as_typed(city, ufs)
        if not codes and (both := split_city_and_uf(city)) and both[1] in ufs:
            codes = self._towns().codes_as_typed(both[0], both[1:])
        if not codes:
            raise InputError(f"no municipality in {ufs[0] if state else 'Brazil'} is {city[:60]!r}")
        if not (with_stations := codes & self._town_names.keys()):
            raise InputError(f"the directory, which holds {self._extent}, has no station there")
        return with_stations

    @cached_property
    def _finder(self) -> StationFinder:
        return StationFinder(list(map(_listing, self._stations.values())))


def _listing(station: Station) -> Listing:
    return Listing(
        cnpj=station.cnpj,
        legal_name=station.legal_name,
        trade_name=station.trade_name or "",
        address=parse_address(station.address or "", station.complement or ""),
        municipality=station.municipality,
        municipality_ibge=station.municipality_ibge,
        uf=station.uf,
    )


class AuditCounts(msgspec.Struct, frozen=True, kw_only=True):
    """How many rows have each of these columns filled."""

    surveyed_price: int
    price_ratio: int
    failed_samples_on: int
    audit_note: int


class EnrichReport(msgspec.Struct, frozen=True, kw_only=True):
    files: list[str]
    generation: int
    rows: int
    rows_by_status: dict[str, int]
    stations: int
    """Distinct stations that some row matched."""
    renamed: dict[str, str]
    """Added columns whose name the table already had."""
    attribution: list[Attribution]
    columns: dict[str, str]
    """The names of the columns that were read, by role."""
    audit: AuditCounts | None = None


def columns_by_role(*given: str | int | None) -> dict[str, str]:
    """From those of `RowKey`'s fields, then of date, product and price. An empty one is absent."""
    by_role = zip((*RowKey._fields, *_PURCHASE_ROLES), given, strict=True)
    columns = {role: str(column) for role, column in by_role if column not in (None, "")}
    place = columns.keys() - {"cnpj", *_PURCHASE_ROLES}
    if place and not ("city" in place and place & {"name", "address"}):
        raise InputError("give --city-column, and --name-column or --address-column")
    if 0 < len(columns.keys() & _PURCHASE_ROLES) < len(_PURCHASE_ROLES):
        raise InputError("give --date-column, --product-column and --price-column together")
    return columns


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
    """`columns` come from `columns_by_role`. Unless a city's is given, that of CNPJs is sought."""
    by_place, is_audit = "city" in columns, "price" in columns
    wanted: WantedColumns = columns if by_place else {"cnpj": None, **columns}
    table = read_user_table(path, wanted, encoding, sheet)
    _check_destination(path, out, table)
    rows = {
        row: RowKey(*[values.get(role, "") for role in RowKey._fields])
        for row, values in table.values_by_row.items()
    }
    with Reader(workspace.store).view(as_published=True, needs_stations=not is_audit) as view:
        generation, known = view.generation.number, answer(view, Selection(EVERY_STATION)).rows
        matches = RowMatcher(known, workspace.towns, by_place).match(rows.values())
        stations = {match.station for match in matches.values() if match.station}
        credits = attributions_of(view, stations)
        matched = {row: matches[key] for row, key in rows.items()}
        audits = _audits(view, table.values_by_row, matched, known) if is_audit else {}
    of_match = (*_MATCH_COLUMNS, *(["matched_cnpj"] if by_place else []))
    runs = [of_match, *([Audit._fields] if is_audit else []), STATION_FIELDS]
    names = [_free_names(run, table.columns.names) for run in runs]
    cells = {key: _cells(match, len(of_match)) for key, match in matches.items()}
    new_rows = {
        row: (cells[key][0], audits[row], cells[key][1]) if is_audit else cells[key]
        for row, key in rows.items()
    }
    with replacing(out) as scratch:
        _write(table, {table.columns.header_row: names, **new_rows}, scratch)
        write_credits_beside(out, Table(generation, [], credits))
    renamed = zip(chain(*runs), chain(*names), strict=True)
    used = {role: table.columns.names[at] for role, at in table.columns.positions.items()}
    return EnrichReport(
        files=[str(out), str(credits_path(out))],
        generation=generation,
        rows=len(rows),
        rows_by_status=dict(Counter(match.status for match in matched.values())),
        stations=len(stations),
        renamed={old: new for old, new in renamed if old != new},
        attribution=credits,
        columns=used,
        audit=_counts(audits.values()) if is_audit else None,
    )


def _audits(
    view: View,
    values_by_row: Mapping[int, Mapping[str, str]],
    matches: Mapping[int, RowMatch],
    known: Sequence[Station],
) -> dict[int, Audit]:
    as_written = itemgetter(*_PURCHASE_ROLES)
    purchases = {
        row: Purchase._make((*as_written(values_by_row[row]), match.cnpj, match.municipality_ibge))
        for row, match in matches.items()
    }
    audits = audit(view, set(purchases.values()), known)
    return {row: audits[purchase] for row, purchase in purchases.items()}


def _counts(audits: Collection[Audit]) -> AuditCounts:
    names = AuditCounts.__struct_fields__
    return AuditCounts(**{name: sum(bool(getattr(a, name)) for a in audits) for name in names})


def _cells(match: RowMatch, match_columns: int) -> tuple[tuple[Cell, ...], tuple[Cell, ...]]:
    """Those that tell of the match, and the station's fields."""
    station = match.station
    outcome = match.status, match.reason, station.cnpj if station else None
    facts = flat_cells(station, STATION_FIELDS) if station else [None] * len(STATION_FIELDS)
    return outcome[:match_columns], tuple(facts)


def _check_destination(path: Path, out: Path, table: UserCsv | UserWorkbook) -> None:
    if any(target.exists() and target.samefile(path) for target in (out, credits_path(out))):
        raise InputError(f"--out would overwrite the input {path.name}", "give another name")
    workbook = ".xlsm" if path.suffix.lower() == ".xlsm" else ".xlsx"
    suffixes = [".csv", ".tsv", ".txt"] if isinstance(table, UserCsv) else [workbook]
    if out.is_dir() or out.suffix.lower() not in suffixes:
        kind = "text" if isinstance(table, UserCsv) else "a workbook"
        raise InputError(
            f"the output is {kind}, like the input", f"give --out a {suffixes[0]} file"
        )


def _free_names(added: Iterable[str], user_names: Iterable[str]) -> tuple[str, ...]:
    taken = set(map(compact, user_names))
    names = []
    for name in added:
        free_name = name
        while compact(free_name) in taken:
            free_name = f"postos_{free_name}"
        names.append(free_name)
    return tuple(names)


def _write(table: UserCsv | UserWorkbook, added: Added, path: Path) -> None:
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
            f"a station has {error.object[error.start]!r}, which {table.encoding} cannot hold",
            "save the table as UTF-8 and leave out --encoding",
        ) from error
