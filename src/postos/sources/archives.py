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
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, Any, Literal, TypeVar, cast

import msgspec
from isal import igzip, isal_zlib

from postos.domain.errors import InputError, LimitError
from postos.domain.policy import MIB
from postos.domain.reports import Progress
from postos.runtime.threads import read_ahead

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_ZIP_MEMBERS = 10_000
MAX_LINE_BYTES = MIB
BLOCK_BYTES = 2 * MIB
ZIP_MAGIC = b"PK\x03\x04"
ODS_CONTENT = "content.xml"

IsalError = cast(type[Exception], isal_zlib.error)  # its stub calls it an instance

_SHA256 = re.compile(r"[0-9a-f]{64}")
_WORKBOOK_PARTS = ({"xl/workbook.xml"}, {"xl/workbook.bin"}, {"mimetype", ODS_CONTENT})
_GZIP_HEADER = b"\x1f\x8b\x08".ljust(10, b"\0")
_BZIP2_MAGIC = re.compile(rb"BZh[1-9]")
_BZIP2_DAMAGE = "Invalid data stream"  # bz2 has no error class of its own
_DAMAGE = (
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    IsalError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
)

Document = TypeVar("Document")


@dataclass(frozen=True)
class SourceFile:
    path: Path
    wrapper: Literal["", "gzip", "bzip2", "zip"] = ""
    member: str = ""

    @cached_property
    def name(self) -> str:
        return PurePosixPath(self.member).name or self.path.name

    @cached_property
    def stated_bytes(self) -> int:
        """Unpacked. 0 for a .gz or .bz2, which states no size."""
        if self.member:
            with zipfile.ZipFile(self.path) as archive:
                return archive.getinfo(self.member).file_size
        return 0 if self.wrapper else self.path.stat().st_size

    @contextmanager
    def open(self, max_bytes: int) -> Iterator[IO[bytes]]:
        """The unpacked bytes. A damaged archive, or more than `max_bytes`, is an InputError."""
        with self._unpacked() as stream:
            _refuse_oversize(self.stated_bytes, max_bytes, self.name)
            if self.wrapper or not self.stated_bytes:
                yield io.BufferedReader(_Capped(stream, max_bytes, self.name), MIB)
            else:
                yield stream

    def read(self, max_bytes: int) -> bytes:
        with self.open(max_bytes) as stream:
            return stream.read()

    def head(self, size_bytes: int) -> bytes:
        with self._unpacked() as stream:
            return stream.read(size_bytes)

    def read_json(self, shape: type[Document], max_bytes: int) -> Document:
        content = self.read(max_bytes).removeprefix(b"\xef\xbb\xbf")
        with reporting_bad_json(self.name):
            return msgspec.json.decode(content, type=shape, strict=False)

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

    @contextmanager
    def _unpacked(self) -> Iterator[IO[bytes]]:
        with (
            reporting_damage(self.path),
            self.path.open("rb") as file,
            self._unpacking(file) as stream,
        ):
            yield stream

    def _unpacking(self, file: IO[bytes]) -> IO[bytes]:
        if self.wrapper == "gzip":
            return _gunzipped(file)
        if self.wrapper == "bzip2":
            return bz2.open(file)
        if not self.wrapper:
            return file
        archive = zipfile.ZipFile(file)
        entry = archive.getinfo(self.member)
        try:
            if entry.compress_type == zipfile.ZIP_DEFLATED and entry.compress_size:
                return _gunzipped(_AsGzip(archive, entry))
            return archive.open(self.member)
        except RuntimeError as error:
            raise InputError(f"{self.path.name}: {error}", "unpack it first") from error


def _gunzipped(packed: object) -> IO[bytes]:
    return cast(IO[bytes], igzip.IGzipFile(fileobj=packed, mode="rb"))  # type: ignore[no-untyped-call]


class _AsGzip(io.RawIOBase):
    """A zip's deflated member as a .gz, which ISA-L reads and checks twice as fast."""

    def __init__(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> None:
        trailer = struct.pack("<II", entry.CRC, entry.file_size % 2**32)
        entry.compress_type, entry.file_size = zipfile.ZIP_STORED, entry.compress_size
        del entry.CRC  # it is of the inflated bytes
        deflated = archive.open(entry.filename)
        self._parts: list[Any] = [io.BytesIO(_GZIP_HEADER), deflated, io.BytesIO(trailer)]

    def readinto(self, buffer: "WriteableBuffer") -> int:
        return next(filter(None, (part.readinto(buffer) for part in self._parts)), 0)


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


def only_file(path: Path, remedy: str) -> SourceFile:
    sources = unwrap(path)
    if len(sources) != 1:
        raise InputError(f"{path.name} holds {len(sources)} files", remedy)
    return sources[0]


def _with_suffix(name: str, suffix: str) -> str:
    """In lower case. ArcGIS's a.shp.xml belongs with a.shp."""
    return name.lower().removesuffix(".xml").rpartition(".")[0] + suffix


def is_clutter(path_parts: tuple[str, ...]) -> bool:
    """Whether this is a hidden file, an office lock file or an operating system's leftover."""
    return any(
        part.startswith((".", "~$", "__MACOSX")) or part in ("Thumbs.db", "desktop.ini")
        for part in path_parts
    )


def member_sha256(file_sha256: str, source: SourceFile) -> str:
    """Tells apart the members of one archive, without unpacking them."""
    named = f"{file_sha256} {source.member}".encode()
    return hashlib.sha256(named).hexdigest() if source.member else file_sha256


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


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        if not isinstance(error, _DAMAGE) and error.args != (_BZIP2_DAMAGE,):
            raise
        raise InputError(
            f"{path.name} is a cut or damaged archive ({error})", "download it again"
        ) from error


@contextmanager
def reporting_bad_json(name: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise LimitError(f"{name}: its JSON is nested too deeply to be data") from None
    except msgspec.ValidationError as error:
        raise InputError(
            f"{name}: unexpected layout ({error!s:.200})", "use the file as it was published"
        ) from error
    except ValueError as error:
        raise InputError(
            f"{name} is cut or is not UTF-8 JSON ({error})", "download it again"
        ) from error


def _refuse_oversize(size_bytes: int, max_bytes: int, name: str) -> None:
    if size_bytes > max_bytes:
        raise LimitError(f"{name} is over the limit of {max_bytes // MIB:,} MiB", "split the file")


class _Capped(io.RawIOBase):
    """Counts unpacked bytes, since a pipe states no size, and an archive may state a false one."""

    def __init__(self, stream: IO[bytes], max_bytes: int, name: str) -> None:
        self._stream, self._max_bytes, self._name = stream, max_bytes, name
        self._read_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        chunk = self._stream.read(len(view))
        self._read_bytes += len(chunk)
        _refuse_oversize(self._read_bytes, self._max_bytes, self._name)
        view[: len(chunk)] = chunk
        return len(chunk)


def unpacked_blocks(source: SourceFile, max_bytes: int, progress: Progress) -> Iterator[bytes]:
    done = 0
    with source.open(max_bytes) as stream:
        blocks = (block for block in iter(partial(stream.read, BLOCK_BYTES), b""))
        with closing(read_ahead(blocks)) as ahead:
            for block in ahead:
                done += len(block)
                progress(source.name, done, source.stated_bytes)
                yield block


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


@contextmanager
def seekable(source: SourceFile, max_bytes: int) -> Iterator[IO[bytes]]:
    """For formats that are not read front to back: an archive is first unpacked to disk."""
    with source.open(max_bytes) as stream:
        if not source.wrapper:
            yield stream
            return
        with tempfile.TemporaryFile() as unpacked:
            shutil.copyfileobj(stream, unpacked, BLOCK_BYTES)
            unpacked.seek(0)
            yield unpacked
