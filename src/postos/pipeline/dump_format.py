"""A dump: a zip file whose comment is the SHA-256 of all the bytes before it.

Users keep dumps for years, so every later release must read what this one writes.
"""

import hashlib
import io
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import msgspec

from postos.directory.stores.migrations import REVISIONS
from postos.domain.errors import InputError
from postos.runtime.atomic import replacing

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
_SEAL_PREFIX = b"postos-dump sha256:"
_DIGEST_CHARACTERS = 64
_BLOCK_BYTES = 1 << 20
# No such name leads out of the folder into which it is unpacked.
_FILE_NAME = re.compile(r"postos\.toml|municipalities\.json|evidence/objects/[\w-]+\.\w+", re.ASCII)
_encoder = msgspec.json.Encoder()
_decode_row = msgspec.json.Decoder(list[str | int | float | bool | None]).decode


class DumpedTable(msgspec.Struct, frozen=True):
    name: str
    columns: list[str]
    rows: int


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    postos_version: str
    schema_revision: str
    dumped_at: str
    tables: list[DumpedTable]
    """Each after those that it refers to."""
    files: list[str]


class _Versions(msgspec.Struct):
    format_version: int
    schema_revision: str = ""


class DumpWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.tables: list[DumpedTable] = []
        self.files: list[str] = []

    def add_table(self, name: str, columns: list[str], rows: Iterable[Sequence[Any]]) -> None:
        """Bytes are written as Base64."""
        count, pending = 0, bytearray()
        with self._archive.open(f"tables/{name}.jsonl", "w", force_zip64=True) as member:
            for row in rows:
                _encoder.encode_into(row, pending, -1)
                pending += b"\n"
                count += 1
                if len(pending) >= _BLOCK_BYTES:
                    member.write(pending)
                    pending.clear()
            member.write(pending)
        self.tables.append(DumpedTable(name, columns, count))

    def add_file(self, name: str, content: IO[bytes]) -> None:
        with self._archive.open(name, "w", force_zip64=True) as member:
            shutil.copyfileobj(content, member, _BLOCK_BYTES)
        self.files.append(name)

    def manifest(self, dumped_at: str) -> Manifest:
        return Manifest(
            postos_version=version("postos"),
            schema_revision=REVISIONS[-1],
            dumped_at=dumped_at,
            tables=self.tables,
            files=self.files,
        )

    def add_manifest(self, manifest: Manifest) -> None:
        # `writestr` would date it now, and the same rows must give the same bytes.
        with self._archive.open(_MANIFEST, "w") as member:
            member.write(_encoder.encode(manifest))


class DumpReader:
    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._archive, content = archive, archive.read(_MANIFEST)
        versions = msgspec.json.decode(content, type=_Versions)
        if versions.format_version > FORMAT_VERSION or versions.schema_revision not in REVISIONS:
            raise InputError(f"{name} was written by a newer postos", "upgrade postos")
        self.manifest = msgspec.json.decode(content, type=Manifest)
        if strange := [file for file in self.manifest.files if not _FILE_NAME.fullmatch(file)]:
            raise ValueError(f"it holds {strange[0][:60]!r}")

    def rows(self, table: DumpedTable) -> Iterator[list[Any]]:
        count = 0
        with self._archive.open(f"tables/{table.name}.jsonl") as member:
            for line in io.TextIOWrapper(member, "utf-8", newline="\n"):
                count += 1
                yield _decode_row(line)
        if count != table.rows:
            raise ValueError(f"{table.name} has {count:,} of its {table.rows:,} rows")

    def file(self, name: str) -> bytes:
        return self._archive.read(name) if name in self.manifest.files else b""

    def unpack_files(self, folder: Path) -> None:
        self._archive.extractall(folder, [*self.manifest.files, _MANIFEST])


@contextmanager
def writing(path: Path) -> Iterator[DumpWriter]:
    with replacing(path) as scratch:
        with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.comment = _SEAL_PREFIX + b"0" * _DIGEST_CHARACTERS
            yield DumpWriter(archive)
        with scratch.open("rb+") as stream:
            seal = _digest_before_seal(stream)
            stream.seek(-_DIGEST_CHARACTERS, io.SEEK_END)
            stream.write(seal)


@contextmanager
def reading(path: Path) -> Iterator[DumpReader]:
    """Every byte is checked before any is used."""
    if not path.is_file():
        raise InputError(f"{path} is not a file", "give one that `postos dump` wrote")
    with path.open("rb") as stream:
        if _digest_before_seal(stream) != stream.read():
            raise InputError(
                f"{path.name} is cut, altered or no dump of postos, so nothing was restored",
                "copy it again, or use an earlier one",
            )
        try:
            with zipfile.ZipFile(stream) as archive:
                yield DumpReader(archive, path.name)
        except (zipfile.BadZipFile, zlib.error, LookupError, ValueError) as error:
            raise InputError(
                f"{path.name} is not as `postos dump` writes it ({error}), so nothing was restored",
                "use another dump",
            ) from error


def is_dump(path: Path) -> bool:
    """By its last bytes alone."""
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - _DIGEST_CHARACTERS - len(_SEAL_PREFIX)))
        return stream.read().startswith(_SEAL_PREFIX)


def _digest_before_seal(stream: IO[bytes]) -> bytes:
    left, digest = stream.seek(0, io.SEEK_END) - _DIGEST_CHARACTERS, hashlib.sha256()
    stream.seek(0)
    while left > 0 and (block := stream.read(min(left, _BLOCK_BYTES))):
        digest.update(block)
        left -= len(block)
    return digest.hexdigest().encode()
