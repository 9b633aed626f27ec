"""Which scans stay in use when new ones arrive, and the rows that they amount to."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from postos.evidence.catalog import Catalog, Scan
from postos.sources.publishers import REDUCTIONS

_EDITION_MARKS = re.compile(r"[0-9a-f]{8,}(?:-[0-9a-f]{4,})*|latest|\..*|[^a-z]")


def is_outdated(scan: Scan, others: Sequence[Scan]) -> bool:
    """Whether another scan is of a later file for the same scopes."""
    is_later = REDUCTIONS[scan.dataset].is_later
    return any(is_later(o.report.file, scan.report.file) for o in others if o.scopes == scan.scopes)


def after_adding(catalog: Catalog, earlier: Sequence[Scan], given: Sequence[Scan]) -> list[Scan]:
    """One data set's scans. Files that are given together never replace one another."""
    given_keys = {scan.key for scan in given}
    kept = [scan for scan in earlier if scan.key not in given_keys]
    in_use = {scan.key for scan in earlier}
    taken = {scope for scan in given for scope in scan.scopes}
    for new in (scan for scan in given if scan.key not in in_use and not scan.scopes):
        kept = [old for old in kept if old.scopes or not _is_later_edition(catalog, new, old)]
    kept = [
        replace(scan, scopes=left)
        for scan in kept
        if (left := [scope for scope in scan.scopes if scope not in taken]) or not scan.scopes
    ]
    return [*kept, *given]


def merged_rows(catalog: Catalog, dataset: str, scans: Sequence[Scan]) -> list[Any]:
    """Sorted by identity. Of two scans that hold one thing, the newer speaks for it."""
    identity = REDUCTIONS[dataset].identity
    rows_by_scan = [_rows_in_force(catalog, scan) for scan in scans]
    rows_by_scan.sort(key=lambda rows: _extracted_at(dataset, rows))
    merged: list[Any] = []
    taken: set[Any] = set()
    for rows in reversed(rows_by_scan):
        merged += [row for row in rows if identity(row) not in taken]
        taken.update(map(identity, rows))
    return sorted(merged, key=identity)


def _rows_in_force(catalog: Catalog, scan: Scan) -> list[Any]:
    rows, reduction = _rows(catalog, scan), REDUCTIONS[scan.dataset]
    if reduction.row_scope:
        scopes = set(scan.scopes)
        rows = [row for row in rows if reduction.row_scope(row) in scopes]
    if "source_sha256" in reduction.record.__struct_fields__:
        rows = [replace(row, source_sha256=scan.report.sha256) for row in rows]
    return rows


def _rows(catalog: Catalog, scan: Scan) -> list[Any]:
    list_of: Any = list
    rows: list[Any] = catalog.get_object(scan.rows, list_of[REDUCTIONS[scan.dataset].record])
    return rows


def _is_later_edition(catalog: Catalog, new: Scan, old: Scan) -> bool:
    """Whether `new` is the same extract again, so that what it no longer holds is gone.

    The name alone cannot tell: every Overpass export is called export.geojson.
    """
    if _series(new) != _series(old):
        return False
    new_rows, old_rows = _rows(catalog, new), _rows(catalog, old)
    if "" < _extracted_at(new.dataset, new_rows) < _extracted_at(old.dataset, old_rows):
        return False
    identity = REDUCTIONS[new.dataset].identity
    shared = set(map(identity, new_rows)).intersection(map(identity, old_rows))
    return new.path_digest == old.path_digest or 2 * len(shared) >= len(old_rows)


def _series(scan: Scan) -> str:
    """brazil-latest.osm.pbf and brazil-261025.osm.pbf both give `brazil`."""
    return _EDITION_MARKS.sub("", scan.report.file.lower())


def _extracted_at(dataset: str, rows: list[Any]) -> str:
    return REDUCTIONS[dataset].extracted_at(rows[0]) if rows else ""
