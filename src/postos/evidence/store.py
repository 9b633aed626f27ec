"""The evidence of one workspace: what the big sources say about its stations."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from postos.domain.errors import StoreError
from postos.domain.places.evidence import Boundary, Evidence, Place
from postos.domain.places.location import Listing
from postos.domain.reports import Progress, no_progress
from postos.evidence.catalog import (
    Catalog,
    Entry,
    ExtractReport,
    Index,
    Log,
    Scan,
    write_json,
)
from postos.evidence.extraction import Extraction, index_of, scans_at_hand
from postos.evidence.merging import kept_rows
from postos.evidence.replacement import edition_of, in_use
from postos.evidence.scanning import EvidenceFile, identify
from postos.evidence.tables import read_table
from postos.sources.publishers import RECORDS, SIDE_TABLES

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
        log: Log | None = None,
        accept_held: bool = False,
        now: str = "",
        rescan_above_share: float = 0.0,
        progress: Progress = no_progress,
    ) -> list[ExtractReport]:
        """Add these files to the log, by default its own: all of them or, if one fails, none.

        A file that was searched for other stations is scanned again once more than
        `rescan_above_share` of the stations that it concerns were not among them.
        """
        with self._writing():
            before = self.follow(log or self.log())
            extraction = Extraction(self._catalog, before, listings, rescan_above_share)
            hashed = identify(files, self._catalog, progress)
            after, reports = extraction.run(hashed, accept_held, now, progress)
            if after != before:
                write_json(self._catalog.index_path, after)
        return reports

    def log(self, recorded: Log | None = None) -> Log:
        """The database's log, then whatever was extracted here and is not in it yet."""
        index = self._catalog.index()
        own = index.log if index.log.entries else Log(self._entries_without_log(index))
        if recorded is None:
            return own
        known = set(map(msgspec.json.encode, recorded.entries))
        # Of another database's log, as after a swap, only what is here and was not retracted.
        unrecorded = [
            entry
            for entry in own.entries
            if msgspec.json.encode(entry) not in known
            and entry.input_id not in own.retracted
            and self._catalog.has_rows(entry.scan)
        ]
        return Log(recorded.entries + unrecorded, recorded.retracted)

    def follow(self, log: Log) -> Index:
        """Put in use what the log does, as far as its rows are here."""
        before = self._catalog.index()
        with self._writing():
            after = index_of(self._catalog, log, before)
            if after != before and (log.entries or before.log.entries):
                write_json(self._catalog.index_path, after)
        return after

    def lacking(self, log: Log) -> dict[str, Scan]:
        return {id_: scan for id_, scan in in_use(log).items() if not self._catalog.has_rows(scan)}

    def has_scanned(self, dataset: str, points: set[tuple[Any, Any]]) -> bool:
        """Whether it was given files of this data set, and some edition of them has each point."""
        catalog, missing = self._catalog, set(points)
        given = [e.scan for e in self.log().entries if e.scan.dataset == dataset and not e.hold]
        for scan in given + catalog.cached_scans():
            if missing and scan.dataset == dataset and catalog.has_rows(scan):
                missing -= {(row.latitude, row.longitude) for row in kept_rows(catalog, scan)}
        return bool(given) and not missing

    def load(self, log: Log | None = None) -> Evidence:
        """What this log puts in use, by default the one last followed. Nothing is written here."""
        index = self._catalog.index()
        if log is not None and index.scans != scans_at_hand(self._catalog, log):
            with tempfile.TemporaryDirectory(prefix="postos-") as folder:
                place = shutil.copytree(self._catalog.root, Path(folder) / "evidence")
                copy = EvidenceStore(place)
                copy.follow(log)
                return copy.load()
        tables = index.tables
        fields: dict[str, Any] = {"places": {}}
        for name, record in RECORDS.items():
            if not (rows := read_table(self._catalog, name, tables.get(name, ""))):
                continue
            if record is Place:
                fields["places"][name] = rows
            elif record is Boundary:
                fields["boundaries_wkb"] = {row.municipality_ibge: row.wkb for row in rows}
            else:
                fields[name] = rows
        return Evidence(**fields)

    def boundary_wkb(self, town: str) -> bytes | None:
        """Of the log last followed, without reading any other table."""
        tables = self._catalog.index().tables
        (name,) = (name for name, record in RECORDS.items() if record is Boundary)
        rows = read_table(self._catalog, name, tables.get(name, ""))
        return next((row.wkb for row in rows if row.municipality_ibge == town), None)

    def fingerprint(self) -> str:
        """Changes exactly when `load` would give something else."""
        names = sorted(filter(None, self._catalog.index().tables.values()))
        return hashlib.sha256(" ".join(names).encode()).hexdigest()

    def manifests(self, log: Log | None = None) -> list[ExtractReport]:
        """The files whose evidence is in use."""
        scans = sorted(in_use(log or self.log()).items(), key=lambda pair: pair[1].dataset)
        return [msgspec.structs.replace(scan.report, id=id_) for id_, scan in scans]

    def without_side_rows(self) -> list[str]:
        """The files in use that were scanned before their data set had a side table."""
        scans = self._catalog.index().scans
        return [s.report.file for s in scans if s.dataset in SIDE_TABLES and not s.side_rows]

    def prune(self, log: Log | None = None) -> int:
        """Delete what no retraction could bring back into use, and return the bytes freed."""
        catalog, index = self._catalog, self.follow(log or self.log())
        scans = index.log.kept_scans()
        objects = [name for scan in scans for name in scan.objects]
        kept = {catalog.object_path(name) for name in (*objects, *index.tables.values())}
        kept |= {catalog.scan_path(scan.key) for scan in scans}
        freed_bytes = 0
        for path in catalog.stored_files() - kept:
            freed_bytes += path.stat().st_size
            path.unlink()
        return freed_bytes

    def kept_objects(self, log: Log) -> list[Path]:
        """All that it takes, with the log, to make this store again."""
        names = {name for scan in log.kept_scans() for name in scan.objects}
        return sorted(path for path in self._catalog.stored_files() if path.name in names)

    def _entries_without_log(self, index: Index) -> list[Entry]:
        """Release 0.1 kept no log, only the scans in use."""
        return [
            Entry(input_id=scan.key[:12], scan=scan, edition=edition_of(self._catalog, scan))
            for scan in index.scans
        ]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"cannot write evidence to {self._catalog.root} ({error.strerror or error})",
                "check the free space and the permissions",
            ) from error
