"""The rows that the scans in use amount to, and the tables that hold them."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from postos.evidence.catalog import Catalog, Scan
from postos.evidence.tables import write_table
from postos.sources.publishers import REDUCTIONS, SIDE_TABLES


def write_tables(catalog: Catalog, dataset: str, scans: Sequence[Scan]) -> dict[str, str]:
    """The objects, by the name of their table."""
    rows = {dataset: merged_rows(catalog, dataset, scans)}
    if side := SIDE_TABLES.get(dataset):
        rows[side.name] = _merged_side_rows(catalog, dataset, scans)
    return {name: write_table(catalog, name, own) for name, own in rows.items()}


def merged_rows(catalog: Catalog, dataset: str, scans: Sequence[Scan]) -> list[Any]:
    """Sorted by identity. Of two scans that hold one thing, the newer speaks for it."""
    identity = REDUCTIONS[dataset].identity
    rows_by_scan = [rows_in_force(catalog, scan) for scan in scans]
    rows_by_scan.sort(key=lambda rows: extracted_at(dataset, rows))
    merged: list[Any] = []
    taken: set[Any] = set()
    for rows in reversed(rows_by_scan):
        merged += [row for row in rows if identity(row) not in taken]
        taken.update(map(identity, rows))
    return sorted(merged, key=identity)


def _merged_side_rows(catalog: Catalog, dataset: str, scans: Sequence[Scan]) -> list[Any]:
    """Sorted by identity. Each scan speaks for the scopes that it has kept."""
    table, row_scope = SIDE_TABLES[dataset], REDUCTIONS[dataset].row_scope
    list_of: Any = list
    merged = {}
    for scan in (scan for scan in scans if scan.side_rows):
        scopes = set(scan.scopes)
        for row in catalog.get_object(scan.side_rows, list_of[table.record]):
            if row_scope is None or row_scope(row) in scopes:
                merged[table.identity(row)] = row
    return [merged[identity] for identity in sorted(merged)]


def rows_in_force(catalog: Catalog, scan: Scan) -> list[Any]:
    rows, reduction = kept_rows(catalog, scan), REDUCTIONS[scan.dataset]
    if reduction.row_scope:
        scopes = set(scan.scopes)
        rows = [row for row in rows if reduction.row_scope(row) in scopes]
    if "source_sha256" in reduction.record.__struct_fields__:
        rows = [replace(row, source_sha256=scan.report.sha256) for row in rows]
    return rows


def kept_rows(catalog: Catalog, scan: Scan) -> list[Any]:
    list_of: Any = list
    rows: list[Any] = catalog.get_object(scan.rows, list_of[REDUCTIONS[scan.dataset].record])
    return rows


def extracted_at(dataset: str, rows: list[Any]) -> str:
    return REDUCTIONS[dataset].extracted_at(rows[0]) if rows else ""
