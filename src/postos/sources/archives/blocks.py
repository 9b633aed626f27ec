"""A big file's unpacked bytes, in blocks, as fast as they can be inflated."""

import shutil
import struct
import tempfile
import zipfile
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import IO, TypeVar, cast

from isal import igzip, igzip_lib, isal_zlib

from postos.domain.errors import InputError
from postos.domain.policy import MIB
from postos.domain.progress import Progress
from postos.sources.archives.files import ZIP_MAGIC, SourceFile, damaged_archive, refuse_oversize

BLOCK_BYTES = MIB
MAX_LINE_BYTES = MIB
_READ_AHEAD = 4
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ENCRYPTED_FLAG = 1

IsalError = cast(type[Exception], igzip_lib.IsalError)  # its stub calls it an instance

Item = TypeVar("Item")
_Blocks = Generator[tuple[bytes, int, int], None, None]
"""Each block, with the bytes done and the bytes in all."""


def unpacked_blocks(source: SourceFile, max_bytes: int, progress: Progress) -> Iterator[bytes]:
    """The next blocks are inflated on another core while the caller works on this one."""
    unpacked_bytes = 0
    try:
        for block, done, total in read_ahead(_blocks(source, max_bytes)):
            unpacked_bytes += len(block)
            refuse_oversize(unpacked_bytes, max_bytes, source.name)
            progress(source.name, done, total)
            yield block
    except (zipfile.BadZipFile, igzip.BadGzipFile, IsalError, EOFError) as error:
        raise damaged_archive(source.path, error) from error


def line_blocks(source: SourceFile, max_bytes: int, progress: Progress) -> Iterator[bytes]:
    """Blocks of whole lines. Only a last line that lacks its newline comes without, and alone."""
    rest = b""
    for block in unpacked_blocks(source, max_bytes, progress):
        end = block.rfind(b"\n") + 1
        if end:
            yield b"".join((rest, memoryview(block)[:end]))
            rest = b""
        rest += block[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(
                f"{source.name} has a line of over {MAX_LINE_BYTES // MIB} MiB; "
                "use the file as it was published"
            )
    if rest:
        yield rest


def read_ahead(items: Generator[Item, None, None], count: int = _READ_AHEAD) -> Iterator[Item]:
    """The same items, made in a thread. This pays when making them releases the GIL."""
    with closing(items), ThreadPoolExecutor(1) as thread:
        upcoming = [thread.submit(next, items, None) for _ in range(count)]
        while (item := upcoming.pop(0).result()) is not None:
            upcoming.append(thread.submit(next, items, None))
            yield item


@contextmanager
def seekable(source: SourceFile, max_bytes: int) -> Iterator[IO[bytes]]:
    """For formats that are not read front to back: an archive is first unpacked to disk."""
    with source.open(max_bytes) as stream:
        if source.wrapper:
            with tempfile.TemporaryFile() as unpacked:
                shutil.copyfileobj(stream, unpacked, BLOCK_BYTES)
                unpacked.seek(0)
                yield unpacked
        else:
            with source.path.open("rb") as bare:
                yield bare


def _blocks(source: SourceFile, max_bytes: int) -> _Blocks:
    if source.wrapper == "gzip":
        return _gzip_blocks(source)
    if source.wrapper == "bzip2":
        return _plain_blocks(source, 0, max_bytes)  # it does not state its size
    if not source.wrapper:
        return _plain_blocks(source, source.path.stat().st_size, max_bytes)
    with zipfile.ZipFile(source.path) as archive:
        member = archive.getinfo(source.member)
    is_deflated = member.compress_type == zipfile.ZIP_DEFLATED
    if is_deflated and not member.flag_bits & _ENCRYPTED_FLAG and member.file_size <= max_bytes:
        return _deflated_blocks(source, member)
    return _plain_blocks(source, member.file_size, max_bytes)


def _plain_blocks(source: SourceFile, size_bytes: int, max_bytes: int) -> _Blocks:
    done = 0
    with source.open(max_bytes) as stream:
        while block := stream.read(BLOCK_BYTES):
            done += len(block)
            yield block, done, size_bytes


def _gzip_blocks(source: SourceFile) -> _Blocks:
    size_bytes = source.path.stat().st_size
    with source.path.open("rb") as packed, igzip.open(packed) as stream:  # type: ignore[no-untyped-call]
        while block := stream.read(BLOCK_BYTES):
            yield block, packed.tell(), size_bytes


def _deflated_blocks(source: SourceFile, member: zipfile.ZipInfo) -> _Blocks:
    """zipfile cannot be given another inflater, and ISA-L's is over twice as fast as zlib's."""
    inflater = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_DEFLATE)
    done = crc = 0
    with source.path.open("rb") as packed:
        _seek_to_content(packed, member)
        while not inflater.eof:
            chunk = packed.read(BLOCK_BYTES) if inflater.needs_input else None
            block = inflater.decompress(chunk or b"", BLOCK_BYTES)
            if chunk == b"" and not block and not inflater.eof:
                raise EOFError("it ends too early")
            crc = isal_zlib.crc32(block, crc)
            done += len(block)
            yield block, done, member.file_size
    if (crc, done) != (member.CRC, member.file_size):
        raise zipfile.BadZipFile("bad CRC-32")


def _seek_to_content(packed: IO[bytes], member: zipfile.ZipInfo) -> None:
    packed.seek(max(member.header_offset, 0))
    header = packed.read(_LOCAL_HEADER.size).ljust(_LOCAL_HEADER.size)
    magic, name_bytes, extra_bytes = _LOCAL_HEADER.unpack(header)
    if magic != ZIP_MAGIC:
        raise zipfile.BadZipFile("bad member header")
    packed.seek(name_bytes + extra_bytes, 1)
