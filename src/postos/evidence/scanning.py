"""One evidence file: identified by content without being read twice, then scanned for its rows."""

import os
from collections.abc import Iterator, MutableMapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import msgspec

from postos.domain.errors import InputError
from postos.domain.inputs import Details, Input, Scan
from postos.domain.policy import MIB
from postos.domain.reports import Progress
from postos.evidence.rows import decoded, digest, extracted_at
from postos.runtime.collector import keep_freed_memory, without_collector
from postos.runtime.threads import on_two_cores
from postos.runtime.workers import WorkerDiedError, in_workers, usable_workers
from postos.sources.archives import SourceFile, sha256_of
from postos.sources.declaration import Reading
from postos.sources.publishers import EVIDENCE_KINDS, FORMATS, REDUCTIONS

READER_VERSION = 3
"""Raise this when a reader or a rule would keep other rows, so that files are scanned again."""
MIN_SHARED_BYTES = 8 * MIB
"""Unless this much lies outside the largest file, starting workers costs more than it saves."""
_HASH_THREADS = 4


@dataclass(frozen=True)
class EvidenceFile:
    kind: str
    source: SourceFile

    @property
    def dataset(self) -> str:
        return EVIDENCE_KINDS[self.kind]


@dataclass(frozen=True)
class HashedFile(EvidenceFile):
    sha256: str
    size_bytes: int
    parts_sha256: str = ""
    """Of the files beside it that are read too, so that a corrected one is noticed."""

    @property
    def run_id(self) -> str:
        return self._digest(f"{READER_VERSION}{self.parts_sha256}")

    @property
    def input_id(self) -> str:
        """Whatever the reader's version, so that a retraction outlives an upgrade."""
        return self._digest("1")[:12]

    @property
    def path_digest(self) -> str:
        return _path_digest(self.source.path / self.source.member)

    def _digest(self, version: str) -> str:
        return digest(os.fsencode(f"{version} {self.kind} {self.sha256} {self.source.member}"))


class KnownHash(msgspec.Struct, frozen=True, array_like=True):
    size_bytes: int
    modified_ns: int
    sha256: str


def identify(
    files: Sequence[EvidenceFile], known: MutableMapping[str, KnownHash], progress: Progress
) -> list[HashedFile]:
    """A file is hashed again only when its path, size or modification time is new to `known`."""
    paths = list(dict.fromkeys(file.source.path for file in files))
    before = [known.get(_path_digest(path)) for path in paths]
    seen: dict[Path, KnownHash] = {}
    with ThreadPoolExecutor(_HASH_THREADS) as threads:
        for path, found in zip(paths, threads.map(_hash, paths, before), strict=True):
            seen[path] = known[_path_digest(path)] = found
            progress("Hashing evidence files", len(seen), len(paths))
    return [
        HashedFile(file.kind, file.source, found.sha256, found.size_bytes, _parts_sha256(file))
        for file in files
        for found in [seen[file.source.path]]
    ]


def _parts_sha256(file: EvidenceFile) -> str:
    """An archive's own hash covers them."""
    suffixes = () if file.source.wrapper else FORMATS[file.kind].parts
    return "".join(sha256_of(part.path) for part in filter(None, map(file.source.beside, suffixes)))


def _hash(path: Path, before: KnownHash | None) -> KnownHash:
    try:
        status = path.stat()
        stamp = status.st_size, status.st_mtime_ns
        if before and (before.size_bytes, before.modified_ns) == stamp:
            return before
        return KnownHash(*stamp, sha256_of(path))
    except OSError as error:
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path.name} cannot be read ({error.strerror or error})", "check the file")


def _path_digest(path: Path) -> str:
    """A digest, so that a directory that is passed on does not tell where its inputs lay."""
    return digest(os.fsencode(path.resolve()))


class ScanJob(NamedTuple):
    file: HashedFile
    wanted: bytes
    """As MessagePack: the search terms, or the rows that its data set needs."""
    has_two_cores: bool = False


class Scanned(NamedTuple):
    input: Input
    rows: dict[str, bytes]
    """By digest."""


def run_jobs(
    jobs: Sequence[ScanJob], progress: Progress
) -> Iterator[tuple[HashedFile, Scanned | InputError]]:
    """In any order. With the largest file first, no core idles for long."""
    cores, sizes = usable_workers(), sorted(job.file.size_bytes for job in jobs)
    if cores < 2 or sum(sizes[:-1]) < MIN_SHARED_BYTES:
        yield from (run_job(job._replace(has_two_cores=cores > 1), progress) for job in jobs)
        return
    # A file that is over one core's share of the work would outlast the others.
    waiting = [job._replace(has_two_cores=job.file.size_bytes * cores > sum(sizes)) for job in jobs]
    waiting.sort(key=lambda job: job.file.size_bytes, reverse=True)
    while waiting:
        try:
            for file, outcome in in_workers(run_job, waiting, cores, progress):
                waiting = [job for job in waiting if job.file != file]
                yield file, outcome
        except WorkerDiedError as error:
            waiting.remove(error.job)
            name, status = error.job.file.source.name, error.exit_status
            cause = f"{name}: its scan ended abruptly (exit status {status})"
            yield error.job.file, InputError(cause, "check the file and the free memory")


@without_collector()
def run_job(job: ScanJob, progress: Progress) -> tuple[HashedFile, Scanned | InputError]:
    """All that a worker process does. A bad file is an outcome, so that the others can go on."""
    keep_freed_memory()
    try:
        with on_two_cores() if job.has_two_cores else nullcontext():
            return job.file, _scanned(job.file, _read(job, progress))
    except OSError as error:
        return job.file, _unreadable(job.file.source.path, error)
    except InputError as error:
        return job.file, error


def _read(job: ScanJob, progress: Progress) -> Reading[Any]:
    reduction, wanted = REDUCTIONS[job.file.dataset], []
    if reduction.search or reduction.needs:
        record = str if reduction.search else REDUCTIONS[reduction.needs].record
        wanted.append(reduction.wanted(decoded(job.wanted, record)))
    read = resolve_name(FORMATS[job.file.kind].reader)
    reading: Reading[Any] = read(job.file.source, *wanted, progress)
    return reading


def _scanned(file: HashedFile, reading: Reading[Any]) -> Scanned:
    contents: dict[str, bytes] = {}

    def kept(rows: list[Any]) -> str:
        content = msgspec.msgpack.encode(rows)
        contents[name := digest(content)] = content
        return name

    scan = Scan(
        dataset=file.dataset,
        rows=kept(reading.records),
        side_rows=kept(reading.side_rows) if REDUCTIONS[file.dataset].side_table else "",
        rows_read=reading.rows_read,
        note=reading.note,
        scopes=reading.scopes,
        reader_version=READER_VERSION,
    )
    given = Input(
        input_id=file.input_id,
        run_id=file.run_id,
        kind=file.kind,
        file=file.source.name,
        sha256=file.sha256,
        edition="" if scan.scopes else extracted_at(file.dataset, reading.records)[:10],
        accepted=len(reading.records),
        details=Details(scan=scan),
    )
    return Scanned(given, contents)
