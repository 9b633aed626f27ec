"""One file from a publisher into the raw store: resumed, bounded, checked, and only then kept."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from postos.domain.policy import MIB
from postos.domain.progress import Progress
from postos.fetch.bodies import capped, format_size, refuse_over, refuse_web_page
from postos.fetch.client import Client
from postos.fetch.errors import BadContentError, TransientError
from postos.fetch.origins import host_of, without_secrets
from postos.fetch.partial import Partial, claim, content_range, require_disk
from postos.fetch.raw import Entry, RawFile, RawStore, Role
from postos.fetch.transport import Reply

Check = Callable[[str, Path], None]
"""Given a source's name and a new file, raises BadContentError unless it is that data."""


@dataclass(frozen=True)
class Wanted:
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


@dataclass(frozen=True)
class Fetched:
    entry: Entry
    is_new: bool


@dataclass(frozen=True)
class Downloader:
    client: Client
    raw: RawStore
    check: Check
    progress: Progress
    announce: Callable[[str], None]

    def held(self, wanted: Wanted) -> Entry | None:
        """The last good copy, if it came from this URL."""
        entry = self.raw.last_good(wanted.source, wanted.key)
        return entry if entry and entry.files[0].url == wanted.public_url else None

    def download(self, wanted: Wanted) -> Fetched:
        with self.scratch(wanted) as partial:
            held = self.held(wanted)
            if held and wanted.immutable:
                return Fetched(held, is_new=False)
            known = held.files[0] if held else None
            reply = self.client.with_retries(lambda: self._transfer(wanted, partial, known))
            if known and reply.status == 304:
                entry = Entry(wanted.source, wanted.key, wanted.edition, (known,))
                self.raw.record(entry)
                return Fetched(entry, is_new=False)
            self._verify(wanted, partial)
            return self.keep(wanted, partial, reply.headers)

    @contextmanager
    def scratch(self, wanted: Wanted) -> Iterator[Partial]:
        """A place to write the file. Bytes that prove bad are not left there to be resumed."""
        with claim(self.raw.partial_dir, f"{wanted.source}-{wanted.key}", wanted.name) as partial:
            try:
                yield partial
            except BadContentError:
                partial.clear()
                raise

    def keep(
        self,
        wanted: Wanted,
        partial: Partial,
        reply_headers: Mapping[str, str],
        role: Role = "whole",
        after: tuple[RawFile, ...] = (),
    ) -> Fetched:
        """Store a finished file, as the last of an entry that begins with `after`."""
        file = RawFile(
            sha256=partial.digest("sha256"),
            name=wanted.name,
            size_bytes=partial.held_bytes,
            fetched_at=self.client.clock.now(),
            url=wanted.public_url,
            etag=reply_headers.get("ETag", ""),
            last_modified=reply_headers.get("Last-Modified", ""),
        )
        entry = Entry(wanted.source, wanted.key, wanted.edition, (*after, file), role)
        is_new = not entry.has_bytes_of(self.raw.last_good(wanted.source, wanted.key))
        self.raw.record(entry, partial.path)
        return Fetched(entry, is_new)

    def _transfer(self, wanted: Wanted, partial: Partial, known: RawFile | None) -> Reply:
        resume = partial.resume_headers(wanted.public_url)
        headers = {**wanted.headers, **(resume or _conditions(known))}
        accept = (200, 206, 416) if resume else (200, 304) if known else (200,)
        with self.client.open(wanted.url, headers, accept=accept) as reply:
            if reply.status == 200:
                _start_afresh(wanted, partial, reply)
                self._receive(wanted, partial, reply, reply.size_bytes or 0)
            elif reply.status != 304:
                self._go_on(wanted, partial, reply, resume.get("If-Range", ""))
        return reply

    def _go_on(self, wanted: Wanted, partial: Partial, reply: Reply, validator: str) -> None:
        header = reply.headers.get("Content-Range", "")
        if reply.status == 416 and header == f"bytes */{partial.held_bytes}":
            return
        span = content_range(header)
        # Not every server heeds If-Range, and halves of two editions must never be joined.
        same_file = not validator or _validator(reply) in ("", validator)
        if not (span and span[0] == partial.held_bytes and same_file):
            partial.clear()
            raise TransientError(f"{host_of(wanted.url)} could not resume the download")
        self._receive(wanted, partial, reply, total_bytes=span[1])

    def _receive(self, wanted: Wanted, partial: Partial, reply: Reply, total_bytes: int) -> None:
        done_bytes = reported_bytes = partial.held_bytes
        refuse_over(total_bytes, wanted.max_bytes)
        require_disk(self.raw.raw_dir, max(total_bytes - done_bytes, 0))
        self.announce(_announcement(wanted, done_bytes, total_bytes))
        label = f"Downloading {wanted.name}"
        with partial.path.open("ab") as stream:
            for chunk in capped(reply.chunks(), wanted.max_bytes, done_bytes):
                done_bytes += stream.write(chunk)
                if done_bytes - reported_bytes >= MIB:
                    reported_bytes = done_bytes
                    self.progress(label, done_bytes, total_bytes)
        if done_bytes < total_bytes:
            raise TransientError(f"{host_of(wanted.url)} sent only part of the file")
        self.progress(label, done_bytes, done_bytes)

    def _verify(self, wanted: Wanted, partial: Partial) -> None:
        partial.unwrap_gzip(wanted.max_bytes)
        refuse_web_page(partial.head())
        if wanted.md5 and partial.digest("md5") != wanted.md5:
            raise BadContentError(f"{wanted.name} does not match its publisher's MD5")
        self.check(wanted.source, partial.path)


def _conditions(known: RawFile | None) -> dict[str, str]:
    if not known:
        return {}
    offered = {"If-None-Match": known.etag, "If-Modified-Since": known.last_modified}
    return {name: value for name, value in offered.items() if value}


def _validator(reply: Reply) -> str:
    """What If-Range may hold: a strong ETag, or else a date."""
    etag = reply.headers.get("ETag", "")
    return etag if etag and not etag.startswith("W/") else reply.headers.get("Last-Modified", "")


def _start_afresh(wanted: Wanted, partial: Partial, reply: Reply) -> None:
    partial.clear()
    # Bytes compressed on the fly need not come out the same twice.
    is_plain = reply.headers.get("Content-Encoding", "identity") == "identity"
    if is_plain and (_validator(reply) or wanted.immutable):
        partial.allow_resume(wanted.public_url, _validator(reply))


def _announcement(wanted: Wanted, held_bytes: int, total_bytes: int) -> str:
    size = format_size(total_bytes) if total_bytes else "size not stated"
    if held_bytes:
        return f"{wanted.source}: resuming {wanted.name} at {format_size(held_bytes)} of {size}"
    return f"{wanted.source}: downloading {wanted.name} ({size})"
