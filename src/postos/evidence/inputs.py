"""The files given to an extraction, identified by content without reading them twice."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import msgspec

from postos.domain.errors import InputError
from postos.domain.progress import Progress
from postos.evidence.catalog import (
    FAMILIES,
    READER_VERSION,
    Catalog,
    Family,
    digest,
    read_cache,
    write_json,
)
from postos.sources.archives.files import SourceFile, sha256_of
from postos.sources.kinds import Kind

_HASH_THREADS = 4


@dataclass(frozen=True)
class EvidenceFile:
    kind: Kind
    source: SourceFile


@dataclass(frozen=True)
class Input:
    kind: Kind
    source: SourceFile
    sha256: str
    size_bytes: int

    @property
    def family(self) -> Family:
        return FAMILIES[self.kind]

    @property
    def key(self) -> str:
        return digest(
            os.fsencode(f"{READER_VERSION} {self.kind} {self.sha256} {self.source.member}")
        )

    @property
    def place(self) -> str:
        return _place(self.source.path / self.source.member)


class _Seen(msgspec.Struct, frozen=True, array_like=True):
    size_bytes: int
    modified_ns: int
    sha256: str


def identify(files: Sequence[EvidenceFile], catalog: Catalog, progress: Progress) -> list[Input]:
    """A file is hashed again only when its path, size or modification time is new."""
    known = read_cache(catalog.hashes_path, dict[str, _Seen]) or {}
    paths = list(dict.fromkeys(file.source.path for file in files))
    seen: dict[Path, _Seen] = {}
    with ThreadPoolExecutor(_HASH_THREADS) as threads:
        for path, found in zip(paths, threads.map(lambda p: _see(p, known), paths), strict=True):
            seen[path] = found
            progress("Hashing evidence files", len(seen), len(paths))
    remembered = known | {_place(path): found for path, found in seen.items()}
    if remembered != known:
        write_json(catalog.hashes_path, remembered)
    return [
        Input(file.kind, file.source, found.sha256, found.size_bytes)
        for file in files
        for found in [seen[file.source.path]]
    ]


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path.name} cannot be read ({error.strerror or error}); check the file")


def _see(path: Path, known: dict[str, _Seen]) -> _Seen:
    try:
        status = path.stat()
        before = known.get(_place(path))
        if before and (before.size_bytes, before.modified_ns) == (
            status.st_size,
            status.st_mtime_ns,
        ):
            return before
        return _Seen(status.st_size, status.st_mtime_ns, sha256_of(path))
    except OSError as error:
        raise unreadable(path, error) from error


def _place(path: Path) -> str:
    """A digest, so that a workspace that is passed on does not tell where its inputs lay."""
    return digest(os.fsencode(path.resolve()))
