"""One evidence file: identified by content without being read twice, then scanned for its rows."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import msgspec

from postos.domain.errors import InputError
from postos.domain.policy import MIB
from postos.domain.reports import Progress
from postos.evidence.catalog import (
    READER_VERSION,
    Catalog,
    ExtractReport,
    Scan,
    digest,
    read_cache,
    write_json,
)
from postos.evidence.tables import read_table
from postos.runtime.workers import WorkerDiedError, in_workers, usable_workers
from postos.sources.archives import SourceFile, sha256_of
from postos.sources.declaration import Reading
from postos.sources.publishers import EVIDENCE_KINDS, FORMATS, REDUCTIONS, SIDE_TABLES

MIN_SHARED_BYTES = 8 * MIB
"""Unless this much lies outside the largest file, starting workers costs more than it saves."""
_HASH_THREADS = 4


@dataclass(frozen=True)
class EvidenceFile:
    kind: str
    source: SourceFile


@dataclass(frozen=True)
class HashedFile(EvidenceFile):
    sha256: str
    size_bytes: int

    @property
    def dataset(self) -> str:
        return EVIDENCE_KINDS[self.kind]

    @property
    def key(self) -> str:
        return digest(
            os.fsencode(f"{READER_VERSION} {self.kind} {self.sha256} {self.source.member}")
        )

    @property
    def input_id(self) -> str:
        """The start of the key that release 0.1 gave it, whatever the reader's version is now."""
        return digest(os.fsencode(f"1 {self.kind} {self.sha256} {self.source.member}"))[:12]

    @property
    def path_digest(self) -> str:
        return _path_digest(self.source.path / self.source.member)


class _KnownHash(msgspec.Struct, frozen=True, array_like=True):
    size_bytes: int
    modified_ns: int
    sha256: str


def identify(
    files: Sequence[EvidenceFile], catalog: Catalog, progress: Progress
) -> list[HashedFile]:
    """A file is hashed again only when its path, size or modification time is new."""
    known = read_cache(catalog.hashes_path, dict[str, _KnownHash]) or {}
    paths = list(dict.fromkeys(file.source.path for file in files))
    seen: dict[Path, _KnownHash] = {}
    with ThreadPoolExecutor(_HASH_THREADS) as threads:
        for path, found in zip(paths, threads.map(lambda p: _hash(p, known), paths), strict=True):
            seen[path] = found
            progress("Hashing evidence files", len(seen), len(paths))
    remembered = known | {_path_digest(path): found for path, found in seen.items()}
    if remembered != known:
        write_json(catalog.hashes_path, remembered)
    return [
        HashedFile(file.kind, file.source, found.sha256, found.size_bytes)
        for file in files
        for found in [seen[file.source.path]]
    ]


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path.name} cannot be read ({error.strerror or error})", "check the file")


def _hash(path: Path, known: dict[str, _KnownHash]) -> _KnownHash:
    try:
        status = path.stat()
        before = known.get(_path_digest(path))
        stamp = status.st_size, status.st_mtime_ns
        if before and (before.size_bytes, before.modified_ns) == stamp:
            return before
        return _KnownHash(*stamp, sha256_of(path))
    except OSError as error:
        raise _unreadable(path, error) from error


def _path_digest(path: Path) -> str:
    """A digest, so that a workspace that is passed on does not tell where its inputs lay."""
    return digest(os.fsencode(path.resolve()))


@dataclass(frozen=True)
class ScanJob:
    root: Path
    input: HashedFile
    filter: str
    """The object that says what to look for, or empty."""


def run_jobs(jobs: Sequence[ScanJob], progress: Progress) -> list[Scan]:
    """The scans, in any order. With the largest file first, no core idles for long."""
    ordered = sorted(jobs, key=lambda job: job.input.size_bytes, reverse=True)
    if usable_workers() < 2 or sum(job.input.size_bytes for job in ordered[1:]) < MIN_SHARED_BYTES:
        return [run_job(job, progress) for job in jobs]
    try:
        return list(in_workers(run_job, ordered, usable_workers(), progress))
    except WorkerDiedError as error:
        raise InputError(
            f"{error.job.input.source.name}: its scan ended abruptly (exit status "
            f"{error.exit_status})",
            "check the file and the free memory",
        ) from None


def run_job(job: ScanJob, progress: Progress) -> Scan:
    """Scan one file and keep its rows. This is all that a worker process does."""
    catalog, given = Catalog(job.root), job.input
    try:
        reading = _read(job, catalog, progress)
    except OSError as error:
        raise _unreadable(given.source.path, error) from error
    report = ExtractReport(
        file=given.source.name,
        kind=given.kind,
        sha256=given.sha256,
        bytes=given.size_bytes,
        rows_read=reading.rows_read,
        rows_kept=len(reading.records),
        note=reading.note,
    )
    rows = catalog.put_object(reading.records)
    scan = Scan(key=given.key, report=report, rows=rows, filter=job.filter, scopes=reading.scopes)
    if given.dataset in SIDE_TABLES:
        scan = msgspec.structs.replace(scan, side_rows=catalog.put_object(reading.side_rows))
    write_json(catalog.scan_path(scan.key), scan)
    return scan


def _read(job: ScanJob, catalog: Catalog, progress: Progress) -> Reading[Any]:
    reduction = REDUCTIONS[job.input.dataset]
    wanted = []
    if reduction.search:
        wanted.append(reduction.wanted(catalog.get_object(job.filter, list[str])))
    elif reduction.needs:
        wanted.append(reduction.wanted(read_table(catalog, reduction.needs, job.filter)))
    read = resolve_name(FORMATS[job.input.kind].reader)
    reading: Reading[Any] = read(job.input.source, *wanted, progress)
    return reading
