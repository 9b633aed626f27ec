"""Overture's places. They weigh 12 GB, so they are read in place and only the few wanted kept."""

import io
import re
from collections.abc import Callable, Iterator
from typing import IO, Any, cast
from urllib.parse import urlencode

import msgspec

from postos.domain.policy import GIB, MIB
from postos.fetch.download import Downloader, Fetched, RemoteFile, require_disk
from postos.fetch.errors import BadContentError, TransientError
from postos.fetch.publishers.job import FetchJob, FetchOutcome
from postos.fetch.transport.client import Client, capped, format_size, listed_size
from postos.fetch.transport.origins import OVERTURE_CATALOG, OVERTURE_FILES

GUIDE_URL = "https://docs.overturemaps.org/getting-data/"
_CATALOG_URL = f"https://{OVERTURE_CATALOG}/catalog.json"
_PLACES_PREFIX = "release/{}/theme=places/type=place/"
_MAX_READ_BYTES = 8 * GIB
_RELEASE = re.compile(r"\d{4}-\d\d-\d\d\.\d{1,3}", re.ASCII)
_PART = re.compile(r"\w[\w.-]*\.parquet", re.ASCII)


class _Catalog(msgspec.Struct):
    latest: str


def fetch_overture(job: FetchJob) -> Iterator[FetchOutcome]:
    downloader = job.downloader
    release = _latest_release(downloader.client)
    prefix = _PLACES_PREFIX.format(release)
    folder, name = f"https://{OVERTURE_FILES}/{prefix}", f"overture-fuel-{release}.parquet"
    remote = RemoteFile("overture", "", release, folder, name, _MAX_READ_BYTES)
    if held := downloader.held(remote):
        yield Fetched(held, is_new=False)
        return
    sizes = _part_sizes(downloader.client, prefix)
    require_disk(downloader.raw.raw_dir, 64 * MIB)
    downloader.announce(
        f"overture: reading Brazil's share of release {release} "
        f"({format_size(sum(sizes.values()))} in all)"
    )
    with downloader.scratch(remote) as partial:
        job.copy_fuel_places(_remote_parts(downloader, remote, sizes), partial.path)
        downloader.check(remote.source, partial.path)
        file = downloader.describe(remote, partial, reply_headers={})
        fetched = downloader.record(remote.entry(file), partial.path)
    yield fetched


def probe_overture(job: FetchJob) -> None:
    client = job.downloader.client
    _part_sizes(client, _PLACES_PREFIX.format(_latest_release(client)))


def _latest_release(client: Client) -> str:
    try:
        release = msgspec.json.decode(client.read(_CATALOG_URL, MIB), type=_Catalog).latest
    except (ValueError, RecursionError):
        release = ""
    if not _RELEASE.fullmatch(release):
        raise BadContentError("Overture's catalogue names no latest release")
    return release


def _part_sizes(client: Client, prefix: str) -> dict[str, int]:
    query = urlencode({"list-type": 2, "prefix": prefix})
    listing = client.read_listing(f"https://{OVERTURE_FILES}/?{query}")
    if listing.findtext("{*}IsTruncated") == "true":
        raise BadContentError(f"{OVERTURE_FILES} lists too many files under {prefix}")
    listed = {
        key.removeprefix(prefix): listed_size(item.findtext("{*}Size", ""))
        for item in listing.iterfind("{*}Contents")
        if (key := item.findtext("{*}Key", "")).startswith(prefix)
    }
    sizes = {name: listed[name] for name in sorted(listed) if _PART.fullmatch(name)}
    if not sizes:
        raise BadContentError(f"{OVERTURE_FILES} lists no Parquet file under {prefix}")
    return sizes


def _remote_parts(
    downloader: Downloader, remote: RemoteFile, sizes: dict[str, int]
) -> Iterator[IO[bytes]]:
    read_bytes = 0

    def count(size_bytes: int) -> None:
        nonlocal read_bytes
        read_bytes += size_bytes
        if read_bytes > remote.max_bytes:
            raise BadContentError(f"Brazil's share is over {format_size(remote.max_bytes)}")

    for done, (name, size_bytes) in enumerate(sizes.items()):
        downloader.progress("Reading Overture's files", done, len(sizes))
        yield cast(IO[bytes], _RangeReader(downloader.client, remote.url + name, size_bytes, count))
    downloader.progress("Reading Overture's files", len(sizes), len(sizes))


class _RangeReader(io.RawIOBase):
    """A file on the server, read in place through Range requests."""

    def __init__(
        self, client: Client, url: str, size_bytes: int, on_read: Callable[[int], None]
    ) -> None:
        self._client, self._url, self._size_bytes = client, url, size_bytes
        self._on_read = on_read
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        bases = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size_bytes}
        self._position = max(bases[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)
        count = min(len(view), self._size_bytes - self._position)
        if count <= 0:
            return 0
        view[:count] = self._client.with_retries(lambda: self._read_range(count))
        self._position += count
        self._on_read(count)
        return count

    def _read_range(self, count: int) -> bytes:
        headers = {"Range": f"bytes={self._position}-{self._position + count - 1}"}
        with self._client.open(self._url, headers, accept=(200, 206)) as reply:
            if reply.content_range != (self._position, self._size_bytes):
                raise BadContentError(f"{OVERTURE_FILES} does not serve the byte ranges asked for")
            content = b"".join(capped(reply.chunks(), count))
        if len(content) < count:
            raise TransientError(f"{OVERTURE_FILES} sent only part of a range")
        return content
