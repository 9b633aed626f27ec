"""A file on a server, read in place through Range requests."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING

from postos.fetch.bodies import capped
from postos.fetch.client import Client
from postos.fetch.errors import BadContentError, TransientError
from postos.fetch.origins import host_of
from postos.fetch.partial import content_range

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class RemoteFile(io.RawIOBase):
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

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        count = min(len(view), self._size_bytes - self._position)
        if count <= 0:
            return 0
        view[:count] = self._client.with_retries(lambda: self._read_range(count))
        self._position += count
        self._on_read(count)
        return count

    def _read_range(self, count: int) -> bytes:
        host = host_of(self._url)
        headers = {"Range": f"bytes={self._position}-{self._position + count - 1}"}
        with self._client.open(self._url, headers, accept=(200, 206)) as reply:
            span = content_range(reply.headers.get("Content-Range", ""))
            if span != (self._position, self._size_bytes):
                raise BadContentError(f"{host} does not serve the byte ranges asked for")
            content = b"".join(capped(reply.chunks(), count))
        if len(content) < count:
            raise TransientError(f"{host} sent only part of a range")
        return content
