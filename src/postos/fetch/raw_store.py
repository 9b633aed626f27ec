"""Raw files, kept as `<sha256>/<name>`, and the index that says where each came from.

Each source's last good copy lies as it was published, since every sync reads it. The others may
lie as `<name>.gz`; their hash and size stay those of the published bytes.
"""

import errno
import gzip
import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
from filelock import FileLock
from isal import igzip

from postos.domain.errors import StoreError
from postos.runtime.atomic import replacing

INDEX_VERSION = 1
# Below two disk blocks there is next to nothing to gain.
MIN_COMPRESSED_BYTES = 8192
_ALREADY_COMPRESSED = re.compile(rb"PK|\x1f\x8b|PAR1|.{6}OSMHeader", re.DOTALL)
_SHA256 = re.compile(r"[0-9a-f]{64}")

Role = Literal["whole", "part", "local", "rejected"]
"""Only a whole entry can be a last good copy. A part is an unfinished or targeted API reply."""


class RawFile(msgspec.Struct, frozen=True, omit_defaults=True):
    sha256: str
    name: str
    size_bytes: int
    fetched_at: datetime
    url: str = ""
    etag: str = ""
    last_modified: str = ""


class IndexEntry(msgspec.Struct, frozen=True):
    """One line of the index: the files that together are one edition of one thing."""

    source: str
    key: str
    """What a later edition replaces: a UF, a month, a partition, or empty for the whole source."""
    edition: str
    files: tuple[RawFile, ...]
    role: Role = "whole"
    version: int = INDEX_VERSION


class _Versioned(msgspec.Struct):
    version: int


class RawStore:
    def __init__(self, raw_dir: Path) -> None:
        self.raw_dir = raw_dir
        self.partial_dir = raw_dir / ".partial"
        self._index_path = raw_dir / ".index.jsonl"

    def path(self, file: RawFile) -> Path:
        plain, compressed = self._plain_path(file), self._compressed_path(file)
        return compressed if not plain.exists() and compressed.exists() else plain

    def read(self, file: RawFile) -> bytes:
        """The published bytes."""
        path = self.path(file)
        is_plain = path == self._plain_path(file)
        return path.read_bytes() if is_plain else gzip.decompress(path.read_bytes())

    def entries(self) -> list[IndexEntry]:
        """The index, oldest first."""
        try:
            lines = self._index_path.read_bytes().splitlines()
        except FileNotFoundError:
            return []
        return [entry for line in lines if (entry := self._decode(line))]

    def latest(self, source: str, key: str, role: Role | None = None) -> IndexEntry | None:
        """The newest entry whose files are all still here."""
        for entry in reversed(self.entries()):
            matches = (entry.source, entry.key) == (source, key) and role in (None, entry.role)
            if matches and self._is_intact(entry):
                return entry
        return None

    def last_good(self, source: str, key: str) -> IndexEntry | None:
        return self.latest(source, key, "whole")

    def last_good_edition(self, source: str, key: str) -> str | None:
        """With an empty key, the newest edition of anything from the source."""
        copies = self._last_good_copies(self.entries())
        editions = [e.edition for e in copies if e.source == source and key in ("", e.key)]
        return max(editions, default=None)

    def record(self, entry: IndexEntry, downloaded: Path | None = None) -> bool:
        """Add an entry, first moving `downloaded` into place as its last file.

        Returns whether its bytes are other than those of the last good copy.
        """
        with self._locked():
            before = self.last_good(entry.source, entry.key)
            if downloaded:
                self._move_in(downloaded, entry.files[-1])
            self._append(entry)
        return before is None or _hashes([before]) != _hashes([entry])

    def keep_local(self, path: Path, sha256: str, now: datetime) -> Path:
        """Copy a user's own file in, so that the build can be repeated without it."""
        name = os.fsencode(path.name).decode(errors="replace")
        file = RawFile(sha256, name, path.stat().st_size, now)
        entry = IndexEntry("local", name, "", (file,), "local")
        with self._locked():
            if not self._is_intact(entry):
                if not self._compress(path, file):
                    with replacing(self._plain_path(file)) as scratch:
                        shutil.copyfile(path, scratch)
                self._append(entry)
        return self.path(file)

    def compress_superseded(self) -> int:
        """Compress all but the last good copies. Returns the bytes freed."""
        freed_bytes = 0
        with self._locked():
            entries = self.entries()
            current = _hashes(self._last_good_copies(entries))
            for file in (f for entry in entries for f in entry.files if f.sha256 not in current):
                plain = self._plain_path(file)
                if plain.exists() and self._holds(file) and self._compress(plain, file):
                    freed_bytes += file.size_bytes - self._compressed_path(file).stat().st_size
        return freed_bytes

    def reject(self, paths: Collection[Path]) -> None:
        """Disown files that proved unreadable, so that the next fetch asks for them again."""
        with self._locked():
            self._rewrite(
                [
                    msgspec.structs.replace(entry, role="rejected")
                    if any(self.path(file) in paths for file in entry.files)
                    else entry
                    for entry in self.entries()
                ]
            )

    def prune(self, older_than: datetime) -> int:
        """Delete old files, but never a source's last good copy. Returns the bytes freed."""
        if not self.raw_dir.is_dir():
            return 0
        with self._locked():
            entries = self.entries()
            last_good = self._last_good_copies(entries)
            kept = [
                entry
                for entry in entries
                if any(entry is copy for copy in last_good)
                or any(file.fetched_at >= older_than for file in entry.files)
            ]
            in_use, indexed = _hashes(kept), _hashes(entries)
            stale = [
                folder
                for folder in self.raw_dir.iterdir()
                if _SHA256.fullmatch(folder.name)
                and folder.name not in in_use
                and (folder.name in indexed or _untouched_since(folder, older_than))
            ]
            abandoned = [
                folder
                for folder in self.partial_dir.glob("*")
                if folder.is_dir() and _untouched_since(folder, older_than)
            ]
            # Deleting comes first, since the rest needs room. On a disk that is still full it
            # can wait: an entry whose files are gone counts for nothing.
            freed_bytes = sum(map(_delete, stale + abandoned))
            with _unless_disk_is_full():
                self._rewrite(kept)
        with _unless_disk_is_full():
            freed_bytes += self.compress_superseded()
        return freed_bytes

    def _last_good_copies(self, entries: list[IndexEntry]) -> list[IndexEntry]:
        found: dict[tuple[str, str], IndexEntry] = {}
        for entry in reversed(entries):
            slot = entry.source, entry.key
            if entry.role == "whole" and slot not in found and self._is_intact(entry):
                found[slot] = entry
        return list(found.values())

    def _is_intact(self, entry: IndexEntry) -> bool:
        return all(map(self._holds, entry.files))

    def _holds(self, file: RawFile) -> bool:
        path = self.path(file)
        if path == self._plain_path(file):
            return path.is_file() and path.stat().st_size == file.size_bytes
        with path.open("rb") as stream:
            # A gzip file ends with its unpacked size, modulo 2**32.
            stream.seek(max(path.stat().st_size - 4, 0))
            return int.from_bytes(stream.read(), "little") == file.size_bytes % 2**32

    def _plain_path(self, file: RawFile) -> Path:
        return self.raw_dir / file.sha256 / file.name

    def _compressed_path(self, file: RawFile) -> Path:
        return self.raw_dir / file.sha256 / f"{file.name}.gz"

    def _compress(self, source: Path, file: RawFile) -> bool:
        """Keep `source` as the file's only, compressed copy, if that is worth it."""
        if file.size_bytes < MIN_COMPRESSED_BYTES:
            return False
        with source.open("rb") as plain:
            if _ALREADY_COMPRESSED.match(plain.peek(16)):
                return False
            with (
                replacing(self._compressed_path(file)) as scratch,
                scratch.open("wb") as stream,
                igzip.open(stream, "wb", compresslevel=3) as packed,  # type: ignore[no-untyped-call]
            ):
                shutil.copyfileobj(plain, packed)
        self._plain_path(file).unlink(missing_ok=True)
        return True

    def _decode(self, line: bytes) -> IndexEntry | None:
        try:
            if msgspec.json.decode(line, type=_Versioned).version > INDEX_VERSION:
                raise StoreError(f"{self._index_path} is from a newer postos", "upgrade postos")
            return msgspec.json.decode(line, type=IndexEntry)
        except ValueError:
            # A crash can tear a line. Forgetting it costs one download.
            return None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.raw_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(self.raw_dir / ".index.lock"):
            yield

    def _move_in(self, downloaded: Path, file: RawFile) -> None:
        with downloaded.open("rb+") as written:
            os.fsync(written.fileno())
        self._plain_path(file).parent.mkdir(exist_ok=True)
        downloaded.replace(self._plain_path(file))
        self._compressed_path(file).unlink(missing_ok=True)

    def _append(self, entry: IndexEntry) -> None:
        with self._index_path.open("a+b") as index:
            index.seek(max(index.tell() - 1, 0))
            after_torn_line = index.read(1) not in (b"", b"\n")
            index.write(b"\n" * after_torn_line + msgspec.json.encode(entry) + b"\n")
            index.flush()
            os.fsync(index.fileno())

    def _rewrite(self, entries: list[IndexEntry]) -> None:
        with replacing(self._index_path) as scratch:
            scratch.write_bytes(msgspec.json.Encoder().encode_lines(entries))


@contextmanager
def _unless_disk_is_full() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise


def _hashes(entries: list[IndexEntry]) -> set[str]:
    return {file.sha256 for entry in entries for file in entry.files}


def _untouched_since(folder: Path, moment: datetime) -> bool:
    return all(path.stat().st_mtime < moment.timestamp() for path in (folder, *folder.iterdir()))


def _delete(folder: Path) -> int:
    size_bytes = sum(path.stat().st_size for path in folder.iterdir())
    shutil.rmtree(folder)
    return size_bytes
