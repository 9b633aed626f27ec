"""A file's content, whether it is bare or lies in a .gz, .bz2 or .zip."""

import bz2
import gzip
import hashlib
import io
import lzma
import re
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, Literal, TypeVar, cast

import msgspec
from isal import igzip, igzip_lib, isal_zlib

from postos.domain.errors import InputError, LimitError
from postos.domain.policy import MIB
from postos.domain.reports import Progress

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_ZIP_MEMBERS = 10_000
ZIP_MAGIC = b"PK\x03\x04"
OLD_OFFICE_MAGIC = b"\xd0\xcf\x11\xe0"
_SHA256 = re.compile(r"[0-9a-f]{64}")
ODS_CONTENT = "content.xml"
_WORKBOOK_PARTS = ({"xl/workbook.xml"}, {"xl/workbook.bin"}, {"mimetype", ODS_CONTENT})
_BZIP2_MAGIC = re.compile(rb"BZh[1-9]")
_BZIP2_DAMAGE = "Invalid data stream"  # bz2 has no error class of its own

Document = TypeVar("Document")

BLOCK_BYTES = MIB
MAX_LINE_BYTES = MIB
_READ_AHEAD = 4
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ENCRYPTED_FLAG = 1

IsalError = cast(type[Exception], igzip_lib.IsalError)  # its stub calls it an instance

Item = TypeVar("Item")
_Blocks = Generator[tuple[bytes, int, int], None, None]
"""Each block, with the bytes done and the bytes in all."""


@dataclass(frozen=True)
class SourceFile:
    path: Path
    wrapper: Literal["", "gzip", "bzip2", "zip"] = ""
    member: str = ""

    @cached_property
    def name(self) -> str:
        return PurePosixPath(self.member).name or self.path.name

    @contextmanager
    def open(self, max_bytes: int | None = None) -> Iterator[IO[bytes]]:
        """The unpacked bytes. A damaged archive, or more than `max_bytes`, is an InputError."""
        with reporting_damage(self.path), ExitStack() as stack:
            stream = self._unpack(stack, max_bytes)
            if max_bytes is not None:
                stream = io.BufferedReader(_Capped(stream, max_bytes, self.name), MIB)
            yield stream

    def read(self, max_bytes: int) -> bytes:
        with reporting_damage(self.path), ExitStack() as stack:
            content = self._unpack(stack, max_bytes).read(max_bytes + 1)
        refuse_oversize(len(content), max_bytes, self.name)
        return content

    def head(self, size_bytes: int) -> bytes:
        with self.open() as stream:
            return stream.read(size_bytes)

    def read_json(self, shape: type[Document], max_bytes: int) -> Document:
        content = self.read(max_bytes).removeprefix(b"\xef\xbb\xbf")
        try:
            return msgspec.json.decode(content, type=shape, strict=False)
        except RecursionError:
            raise LimitError(f"{self.name}: its JSON is nested too deeply to be data") from None
        except msgspec.ValidationError as error:
            raise InputError(f"{self.name}: unexpected layout: {error}") from error
        except ValueError as error:
            raise InputError(
                f"{self.name} is cut or is not UTF-8 JSON ({error})", "download it again"
            ) from error

    def beside(self, suffix: str) -> "SourceFile | None":
        """The file of the same name with another suffix, in this one's folder or archive."""
        if self.member:
            wanted = _with_suffix(self.member, suffix)
            with reporting_damage(self.path), zipfile.ZipFile(self.path) as archive:
                members = [name for name in archive.namelist() if name.lower() == wanted]
            return replace(self, member=members[0]) if members else None
        wanted = _with_suffix(self.path.name, suffix)
        paths = [path for path in self.path.parent.iterdir() if path.name.lower() == wanted]
        return SourceFile(paths[0]) if paths else None

    def _unpack(self, stack: ExitStack, max_bytes: int | None) -> IO[bytes]:
        if self.wrapper == "gzip":
            return cast(IO[bytes], stack.enter_context(gzip.open(self.path)))
        if self.wrapper == "bzip2":
            return cast(IO[bytes], stack.enter_context(bz2.open(self.path)))
        if self.wrapper == "zip":
            archive = stack.enter_context(zipfile.ZipFile(self.path))
            refuse_oversize(archive.getinfo(self.member).file_size, max_bytes, self.name)
            try:
                return stack.enter_context(archive.open(self.member))
            except (RuntimeError, NotImplementedError) as error:
                raise InputError(f"{self.path.name}: {error}", "unpack it first") from error
        refuse_oversize(self.path.stat().st_size, max_bytes, self.name)
        return stack.enter_context(self.path.open("rb"))


def unwrap(path: Path) -> list[SourceFile]:
    """The file itself, or what its archive holds. A workbook is one file, though it is a zip."""
    with path.open("rb") as stream:
        magic = stream.read(4)
    if magic.startswith(b"\x1f\x8b"):
        return [SourceFile(path, "gzip")]
    if _BZIP2_MAGIC.match(magic):
        return [SourceFile(path, "bzip2")]
    if magic != ZIP_MAGIC:
        return [SourceFile(path)]
    with reporting_damage(path), zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    if any(parts.issubset(members) for parts in _WORKBOOK_PARTS):
        return [SourceFile(path)]
    if len(members) > MAX_ZIP_MEMBERS:
        raise LimitError(
            f"{path.name} holds over {MAX_ZIP_MEMBERS:,} files", "unpack those you need"
        )
    return [
        SourceFile(path, "zip", member)
        for member in sorted(members)
        if not member.endswith("/") and not is_clutter(PurePosixPath(member).parts)
    ]


def _with_suffix(name: str, suffix: str) -> str:
    """In lower case. ArcGIS's a.shp.xml belongs with a.shp."""
    return name.lower().removesuffix(".xml").rpartition(".")[0] + suffix


def is_clutter(path_parts: tuple[str, ...]) -> bool:
    """Whether this is a hidden file, an office lock file or an operating system's leftover."""
    return any(
        part.startswith((".", "~$", "__MACOSX")) or part in ("Thumbs.db", "desktop.ini")
        for part in path_parts
    )


def sha256_of(path: Path) -> str:
    with _as_published(path) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def size_of(path: Path) -> int:
    with _as_published(path) as stream:
        return stream.seek(0, io.SEEK_END)


@contextmanager
def _as_published(path: Path) -> Iterator[io.BufferedIOBase]:
    """A raw file lies in a folder named by its hash. A .gz with another hash was packed there."""
    folder = path.resolve().parent.name
    with reporting_damage(path), path.open("rb") as stream:
        is_kept_gzip = path.suffix == ".gz" and _SHA256.fullmatch(folder)
        was_packed = is_kept_gzip and hashlib.file_digest(stream, "sha256").hexdigest() != folder
        stream.seek(0)
        yield gzip.GzipFile(fileobj=stream) if was_packed else stream


def damaged_archive(path: Path, cause: object) -> InputError:
    return InputError(f"{path.name} is a cut or damaged archive ({cause})", "download it again")


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        gzip.BadGzipFile,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        NotImplementedError,
    ) as error:
        raise damaged_archive(path, error) from error
    except OSError as error:
        if error.args != (_BZIP2_DAMAGE,):
            raise
        raise damaged_archive(path, error) from error


def refuse_oversize(size_bytes: int, max_bytes: int | None, name: str) -> None:
    if max_bytes is not None and size_bytes > max_bytes:
        raise LimitError(f"{name} is over the limit of {max_bytes // MIB:,} MiB", "split the file")


class _Capped(io.RawIOBase):
    """Counts unpacked bytes, since a .gz does not state its size beforehand."""

    def __init__(self, stream: IO[bytes], max_bytes: int, name: str) -> None:
        self._stream, self._max_bytes, self._name = stream, max_bytes, name
        self._read_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        chunk = self._stream.read(len(view))
        self._read_bytes += len(chunk)
        refuse_oversize(self._read_bytes, self._max_bytes, self._name)
        view[: len(chunk)] = chunk
        return len(chunk)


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
                f"{source.name} has a line of over {MAX_LINE_BYTES // MIB} MiB",
                "use the file as it was published",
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
