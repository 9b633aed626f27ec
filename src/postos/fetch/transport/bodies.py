"""Limits on what a reply may hold, before and after decompression."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from typing import IO

from postos.domain.policy import GIB, MIB
from postos.domain.text import is_web_page
from postos.fetch.errors import BadContentError

GZIP_MAGIC = b"\x1f\x8b"


def format_size(size_bytes: int) -> str:
    for unit, unit_bytes in (("GiB", GIB), ("MiB", MIB), ("KiB", 1 << 10)):
        if size_bytes >= unit_bytes:
            return f"{size_bytes / unit_bytes:,.1f} {unit}"
    return f"{size_bytes} bytes"


def refuse_oversize(size_bytes: int, max_bytes: int) -> None:
    if size_bytes > max_bytes:
        raise BadContentError(f"the reply is over the limit of {format_size(max_bytes)}")


def refuse_web_page(head: bytes) -> None:
    if is_web_page(head):
        raise BadContentError("the server sent a web page instead of data")


def capped(chunks: Iterable[bytes], max_bytes: int, held_bytes: int = 0) -> Iterator[bytes]:
    for chunk in chunks:
        held_bytes += len(chunk)
        refuse_oversize(held_bytes, max_bytes)
        yield chunk


def gunzipped(packed: IO[bytes], max_bytes: int) -> Iterator[bytes]:
    """No source is a .gz, so gzip is always a wrapping, whether or not a header declares it."""
    try:
        with gzip.open(packed) as stream:
            yield from capped(iter(lambda: stream.read(MIB), b""), max_bytes)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise BadContentError(f"the reply's gzip is damaged ({error})") from error
