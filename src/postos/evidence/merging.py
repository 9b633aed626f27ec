"""Which scans stay in use when new ones arrive, and the rows that they amount to."""

import re
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import msgspec
from msgspec.structs import replace

from postos.domain.evidence import CnefePoint, OsmSite, Place, ReceitaEstablishment
from postos.evidence.catalog import Catalog, Family, Scan


class Boundary(msgspec.Struct, frozen=True, array_like=True):
    municipality_ibge: str
    wkb: bytes


RECORD_TYPES: dict[Family, Any] = {
    "boundaries": Boundary,
    "osm": OsmSite,
    "cnefe": CnefePoint,
    "receita": ReceitaEstablishment,
    "overture": Place,
}
_IDENTITY: dict[Family, Callable[[Any], Any]] = {
    "boundaries": attrgetter("municipality_ibge"),
    "osm": attrgetter("osm_type", "osm_id"),
    "cnefe": attrgetter("municipality_ibge", "address_id"),
    "receita": attrgetter("cnpj"),
    "overture": attrgetter("place_id"),
}
_RECEITA_DAY = re.compile(r"\.D(\d{5})\.ESTABELE")
_EDITION_MARKS = re.compile(r"[0-9a-f]{8,}(?:-[0-9a-f]{4,})*|latest|\..*|[^a-z]")


def is_outdated(scan: Scan, others: Sequence[Scan]) -> bool:
    """Whether another scan is a later month of the same Receita partition."""
    day = _RECEITA_DAY.search(scan.report.file)
    rivals = (_RECEITA_DAY.search(o.report.file) for o in others if o.scopes == scan.scopes)
    # Only the year's last digit is given, so later means less than five years on.
    return day is not None and any(
        rival and 0 < (int(rival[1]) - int(day[1])) % 100_000 < 50_000 for rival in rivals
    )


def after_adding(catalog: Catalog, earlier: Sequence[Scan], given: Sequence[Scan]) -> list[Scan]:
    """One family's scans. Files that are given together never replace one another."""
    given_keys = {scan.key for scan in given}
    kept = [scan for scan in earlier if scan.key not in given_keys]
    if given[0].family in ("osm", "overture"):
        in_use = {scan.key for scan in earlier}
        for new in (scan for scan in given if scan.key not in in_use):
            kept = [old for old in kept if not _is_later_edition(catalog, new, old)]
    else:
        taken = {scope for scan in given for scope in scan.scopes}
        kept = [
            replace(scan, scopes=left)
            for scan in kept
            if (left := [scope for scope in scan.scopes if scope not in taken])
        ]
    return [*kept, *given]


def merged_rows(catalog: Catalog, family: Family, scans: Sequence[Scan]) -> list[Any]:
    """Sorted by identity. Of two scans that hold one thing, the newer speaks for it."""
    identity = _IDENTITY[family]
    rows_by_scan = [_rows_in_force(catalog, scan) for scan in scans]
    if family == "osm":
        rows_by_scan.sort(key=_extracted_at)
    merged: list[Any] = []
    taken: set[Any] = set()
    for rows in reversed(rows_by_scan):
        merged += [row for row in rows if identity(row) not in taken]
        taken.update(map(identity, rows))
    return sorted(merged, key=identity)


def _rows_in_force(catalog: Catalog, scan: Scan) -> list[Any]:
    rows = _rows(catalog, scan)
    if scan.family in ("boundaries", "cnefe"):
        scopes = set(scan.scopes)
        rows = [row for row in rows if row.municipality_ibge in scopes]
    if scan.family in ("osm", "cnefe"):
        rows = [replace(row, source_sha256=scan.report.sha256) for row in rows]
    return rows


def _rows(catalog: Catalog, scan: Scan) -> list[Any]:
    list_of: Any = list
    rows: list[Any] = catalog.get_object(scan.rows, list_of[RECORD_TYPES[scan.family]])
    return rows


def _is_later_edition(catalog: Catalog, new: Scan, old: Scan) -> bool:
    """Whether `new` is the same extract again, so that what it no longer holds is gone.

    The name alone cannot tell: every Overpass export is called export.geojson.
    """
    if _series(new) != _series(old):
        return False
    new_rows, old_rows = _rows(catalog, new), _rows(catalog, old)
    if new.family == "osm" and "" < _extracted_at(new_rows) < _extracted_at(old_rows):
        return False
    identity = _IDENTITY[new.family]
    shared = set(map(identity, new_rows)).intersection(map(identity, old_rows))
    return new.place == old.place or 2 * len(shared) >= len(old_rows)


def _series(scan: Scan) -> str:
    """brazil-latest.osm.pbf and brazil-261025.osm.pbf both give `brazil`."""
    return _EDITION_MARKS.sub("", scan.report.file.lower())


def _extracted_at(sites: list[OsmSite]) -> str:
    return sites[0].extracted_at if sites else ""
