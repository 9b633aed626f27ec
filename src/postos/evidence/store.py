"""The evidence of one workspace: what the big sources say about its stations."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from postos.domain.errors import StoreError
from postos.domain.evidence import Boundary, Evidence, Place
from postos.domain.location import Listing
from postos.domain.progress import Progress, no_progress
from postos.evidence.catalog import Catalog, ExtractReport, read_table, write_json
from postos.evidence.extraction import Extraction
from postos.evidence.scanning import EvidenceFile, identify
from postos.sources.publishers import REDUCTIONS

__all__ = ["EvidenceFile", "EvidenceStore", "ExtractReport"]


class EvidenceStore:
    """One writer at a time, which the caller ensures; readers never wait."""

    def __init__(self, root: Path) -> None:
        self._catalog = Catalog(root)

    def extract(
        self,
        files: Sequence[EvidenceFile],
        listings: Callable[[], Sequence[Listing]],
        *,
        rescan_above_share: float = 0.0,
        progress: Progress = no_progress,
    ) -> list[ExtractReport]:
        """Put these files' evidence in use: all of it or, if one fails, none.

        A file that was searched for other stations is scanned again once more than
        `rescan_above_share` of the stations that it concerns were not among them.
        """
        before = self._catalog.index()
        extraction = Extraction(self._catalog, before, listings, rescan_above_share)
        try:
            after, reports = extraction.run(identify(files, self._catalog, progress), progress)
            if after != before:
                write_json(self._catalog.index_path, after)
        except OSError as error:
            raise StoreError(
                f"cannot write evidence to {self._catalog.root} ({error.strerror or error}); "
                "check the free space and the permissions"
            ) from error
        return reports

    def load(self) -> Evidence:
        tables = self._catalog.index().tables
        fields: dict[str, Any] = {"places": {}}
        for name, reduction in REDUCTIONS.items():
            if not (rows := read_table(self._catalog, name, tables.get(name, ""))):
                continue
            if reduction.record is Place:
                fields["places"][name] = rows
            elif reduction.record is Boundary:
                fields["boundaries_wkb"] = {row.municipality_ibge: row.wkb for row in rows}
            else:
                fields[name] = rows
        return Evidence(**fields)

    def fingerprint(self) -> str:
        """Changes exactly when `load` would give something else."""
        names = sorted(filter(None, self._catalog.index().tables.values()))
        return hashlib.sha256(" ".join(names).encode()).hexdigest()

    def manifests(self) -> list[ExtractReport]:
        """The files whose evidence is in use."""
        return [scan.report for scan in self._catalog.index().scans]

    def prune(self) -> int:
        """Delete what is no longer in use, and return the bytes freed."""
        catalog, index = self._catalog, self._catalog.index()
        objects = [name for scan in index.scans for name in (scan.rows, scan.filter)]
        in_use = {catalog.object_path(name) for name in (*objects, *index.tables.values())}
        in_use |= {catalog.scan_path(scan.key) for scan in index.scans}
        freed_bytes = 0
        for path in catalog.stored_files() - in_use:
            freed_bytes += path.stat().st_size
            path.unlink()
        return freed_bytes
