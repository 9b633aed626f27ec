"""One file from a publisher into the raw store: resumed, bounded, checked, and only then kept."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from filelock import FileLock

from postos.domain.errors import StoreError
from postos.domain.policy import MIB
from postos.domain.reports import Progress
from postos.fetch.errors import BadContentError, TransientError
from postos.fetch.raw_store import IndexEntry, RawFile, RawStore, Role
from postos.fetch.transport.client import (
    GZIP_MAGIC,
    Client,
    capped,
    format_size,
    gunzipped,
    refuse_oversize,
    refuse_web_page,
)
from postos.fetch.transport.connection import Reply
from postos.fetch.transport.origins import host_of, without_secrets

SPARE_DISK_BYTES = 64 * MIB

ContentCheck = Callable[[str, Path], None]
"""Given a source's name and a new file, raises BadContentError unless it is that data."""


@dataclass(frozen=True)
class RemoteFile:
    """One edition of a file at its publisher."""

    source: str
    key: str
    edition: str
    url: str = field(repr=False)
    name: str
    max_bytes: int
    immutable: bool = False
    """The URL names one edition, so a copy that is held needs no request at all."""
    md5: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def public_url(self) -> str:
        return without_secrets(self.url)

    def entry(self, *files: RawFile, role: Role = "whole") -> IndexEntry:
        return IndexEntry(self.source, self.key, self.edition, files, role)


@dataclass(frozen=True)
class Fetched:
    entry: IndexEntry
    is_new: bool


class _ResumeRecord(msgspec.Struct):
    url: str
    validator: str
    """The ETag or date that If-Range sends back; empty if the URL's bytes never change."""


class PartialFile:
    """A download in progress, kept on disk so that the next attempt or run goes on from it."""

    def __init__(self, folder: Path, name: str) -> None:
        self.path = folder / name
        self._record_path = folder / ".origin.json"

    @property
    def held_bytes(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def resume_headers(self, url: str) -> dict[str, str]:
        """Empty unless what is held is known to be the start of this very URL."""
        try:
            record = msgspec.json.decode(self._record_path.read_bytes(), type=_ResumeRecord)
        except (FileNotFoundError, ValueError):
            return {}
        if record.url != url or not self.held_bytes:
            return {}
        condition = {"If-Range": record.validator} if record.validator else {}
        return {"Range": f"bytes={self.held_bytes}-", **condition}

    def allow_resume(self, url: str, validator: str) -> None:
        self._record_path.write_bytes(msgspec.json.encode(_ResumeRecord(url, validator)))

    def clear(self) -> None:
        for path in self.path.parent.iterdir():
            path.unlink()

    def head(self) -> bytes:
        with self.path.open("rb") as stream:
            return stream.read(1024)

    def digest(self, algorithm: str) -> str:
        with self.path.open("rb") as stream:
            hasher = hashlib.new(algorithm, usedforsecurity=False)
            return hashlib.file_digest(stream, lambda: hasher).hexdigest()

    def unwrap_gzip(self, max_bytes: int) -> None:
        if not self.head().startswith(GZIP_MAGIC):
            return
        self._record_path.unlink(missing_ok=True)
        packed_path = self.path.replace(self.path.with_name(".packed"))
        with packed_path.open("rb") as packed, self.path.open("wb") as plain:
            plain.writelines(gunzipped(packed, max_bytes))


@dataclass(frozen=True)
class Downloader:
    client: Client
    raw: RawStore
    check: ContentCheck
    progress: Progress
    announce: Callable[[str], None]
    only_peeks: bool = False
    """Fails as a download would at its start, and otherwise gives an entry without files."""

    def held(self, remote: RemoteFile) -> IndexEntry | None:
        """The last good copy, if it came from this URL."""
        entry = self.raw.last_good(remote.source, remote.key)
        return entry if entry and entry.files[0].url == remote.public_url else None

    def download(
        self, remote: RemoteFile, rewrite: Callable[[Path], None] | None = None
    ) -> Fetched:
        """`rewrite` changes a sound file in place, before it is kept."""
        if self.only_peeks:
            with self.client.open(remote.url) as reply:
                refuse_web_page(next(reply.chunks(), b""))
            return Fetched(remote.entry(), is_new=False)
        with self.scratch(remote) as partial:
            held = self.held(remote)
            if held and remote.immutable:
                return Fetched(held, is_new=False)
            known = held.files[0] if held else None
            reply = self.client.with_retries(
                lambda: self._transfer(remote, partial, known),
                lambda: partial.held_bytes if partial.resume_headers(remote.public_url) else 0,
            )
            if known and reply.status == 304:
                return self.record(remote.entry(known))
            self._verify(remote, partial)
            if rewrite:
                rewrite(partial.path)
            file = self.describe(remote, partial, reply.headers)
            return self.record(remote.entry(file), partial.path)

    @contextmanager
    def scratch(self, remote: RemoteFile) -> Iterator[PartialFile]:
        """A place for one process to write the file. A failure leaves it, unless it is bad."""
        folder = self.raw.partial_dir / f"{remote.source}-{remote.key}"
        self.raw.partial_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            folder.mkdir(exist_ok=True)
            partial = PartialFile(folder, remote.name)
            try:
                yield partial
            except BadContentError:
                partial.clear()
                raise
            shutil.rmtree(folder)

    def describe(
        self, remote: RemoteFile, partial: PartialFile, reply_headers: Mapping[str, str]
    ) -> RawFile:
        return RawFile(
            sha256=partial.digest("sha256"),
            name=remote.name,
            size_bytes=partial.held_bytes,
            fetched_at=self.client.clock.now(),
            url=remote.public_url,
            etag=reply_headers.get("ETag", ""),
            last_modified=reply_headers.get("Last-Modified", ""),
        )

    def record(self, entry: IndexEntry, downloaded: Path | None = None) -> Fetched:
        return Fetched(entry, is_new=self.raw.record(entry, downloaded))

    def _transfer(self, remote: RemoteFile, partial: PartialFile, known: RawFile | None) -> Reply:
        resume = partial.resume_headers(remote.public_url)
        headers = {**remote.headers, **(resume or _conditions(known))}
        accept = (200, 206, 416) if resume else (200, 304) if known else (200,)
        with self.client.open(remote.url, headers, accept=accept) as reply:
            if reply.status == 200:
                _start_afresh(remote, partial, reply)
                self._receive(remote, partial, reply, reply.size_bytes or 0)
            elif reply.status != 304:
                self._resume(remote, partial, reply, resume.get("If-Range", ""))
        return reply

    def _resume(
        self, remote: RemoteFile, partial: PartialFile, reply: Reply, validator: str
    ) -> None:
        header = reply.headers.get("Content-Range", "")
        if reply.status == 416 and header == f"bytes */{partial.held_bytes}":
            return
        span = reply.content_range
        # Not every server heeds If-Range, and halves of two editions must never be joined.
        same_file = not validator or _validator(reply) in ("", validator)
        if not (span and span[0] == partial.held_bytes and same_file):
            partial.clear()
            raise TransientError(f"{host_of(remote.url)} could not resume the download")
        self._receive(remote, partial, reply, total_bytes=span[1])

    def _receive(
        self, remote: RemoteFile, partial: PartialFile, reply: Reply, total_bytes: int
    ) -> None:
        done_bytes = reported_bytes = partial.held_bytes
        refuse_oversize(total_bytes, remote.max_bytes)
        require_disk(self.raw.raw_dir, max(total_bytes - done_bytes, 0))
        size = format_size(total_bytes) if total_bytes else "size not stated"
        if done_bytes:
            held = format_size(done_bytes)
            self.announce(f"{remote.source}: resuming {remote.name} at {held} of {size}")
        else:
            self.announce(f"{remote.source}: downloading {remote.name} ({size})")
        label = f"Downloading {remote.name}"
        with partial.path.open("ab") as stream:
            for chunk in capped(reply.chunks(), remote.max_bytes, done_bytes):
                done_bytes += stream.write(chunk)
                if done_bytes - reported_bytes >= MIB:
                    reported_bytes = done_bytes
                    self.progress(label, done_bytes, total_bytes)
        if done_bytes < total_bytes:
            raise TransientError(f"{host_of(remote.url)} sent only part of the file")
        self.progress(label, done_bytes, done_bytes)

    def _verify(self, remote: RemoteFile, partial: PartialFile) -> None:
        partial.unwrap_gzip(remote.max_bytes)
        refuse_web_page(partial.head())
        if remote.md5 and partial.digest("md5") != remote.md5:
            raise BadContentError(f"{remote.name} does not match its publisher's MD5")
        self.check(remote.source, partial.path)


def _conditions(known: RawFile | None) -> dict[str, str]:
    if not known:
        return {}
    offered = {"If-None-Match": known.etag, "If-Modified-Since": known.last_modified}
    return {name: value for name, value in offered.items() if value}


def _validator(reply: Reply) -> str:
    """What If-Range may hold: a strong ETag, or else a date."""
    etag = reply.headers.get("ETag", "")
    return etag if etag and not etag.startswith("W/") else reply.headers.get("Last-Modified", "")


def _start_afresh(remote: RemoteFile, partial: PartialFile, reply: Reply) -> None:
    partial.clear()
    # Bytes compressed on the fly need not come out the same twice.
    is_plain = reply.headers.get("Content-Encoding", "identity") == "identity"
    if is_plain and (_validator(reply) or remote.immutable):
        partial.allow_resume(remote.public_url, _validator(reply))


def require_disk(folder: Path, size_bytes: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    free_bytes = shutil.disk_usage(folder).free
    if free_bytes < size_bytes + SPARE_DISK_BYTES:
        raise StoreError(
            f"the download needs {format_size(size_bytes + SPARE_DISK_BYTES)} but the disk has "
            f"{format_size(free_bytes)} free",
            "make room, for example with `postos prune`",
        )
