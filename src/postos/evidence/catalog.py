"""The store's own files: what each holds, and how they are named, written and read.

index.json        the log as last seen, the scans in use and their tables; switched in one rename
hashes.json       the SHA-256 of inputs seen before
scans/KEY.json    the latest scan of one input, whether in use or not
objects/          kept rows, filters and tables, named by their content and never changed
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from postos.domain.errors import StoreError
from postos.runtime.atomic import replacing
from postos.sources.publishers import EVIDENCE_KINDS

FORMAT_VERSION = 1
READER_VERSION = 3
"""Raise this when a reader or a rule would keep other rows, so that files are scanned again."""

Shape = TypeVar("Shape")


class ExtractReport(msgspec.Struct, frozen=True, kw_only=True):
    file: str
    kind: str
    sha256: str
    bytes: int
    """Like `sha256`, of the file as it lies on disk, packed or not."""
    rows_read: int
    rows_kept: int
    cached: bool = False
    note: str = ""
    id: str = ""
    state: str = "applied"


class Scan(msgspec.Struct, frozen=True, kw_only=True):
    """One pass over one input."""

    key: str
    report: ExtractReport
    rows: str
    """The object that holds the kept rows."""
    filter: str
    """The object that holds what the scan looked for, or empty."""
    scopes: list[str]
    """The municipalities or the partition that it speaks for; none for a free-form extract."""
    path_digest: str = msgspec.field(default="", name="place")
    side_rows: str = ""
    """The object that holds its rows of the side table; empty in an older scan."""

    @property
    def dataset(self) -> str:
        return EVIDENCE_KINDS[self.report.kind]

    @property
    def objects(self) -> list[str]:
        return list(filter(None, (self.rows, self.filter, self.side_rows)))


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """One time that one file was given. The database keeps these, so the fields only ever grow."""

    input_id: str
    scan: Scan
    given_at: str = ""
    position: int = 0
    """In the log where it was made, which tells two entries of the same second apart."""
    edition: str = ""
    replaces: list[str] = []
    """The earlier inputs that give way to it: wholly, or in the scopes that they share."""
    hold: str = ""
    """Why it is not used, if it is held."""


class Log(msgspec.Struct, frozen=True):
    """All the evidence that was given, in order. What is in use is a function of it."""

    entries: list[Entry] = []
    retracted: dict[str, str] = {}
    """The reasons, by input id."""

    def latest(self) -> dict[str, Entry]:
        return {entry.input_id: entry for entry in self.entries}

    def extended(self, entries: Iterable[Entry]) -> "Log":
        numbered = enumerate(entries, len(self.entries))
        new = [msgspec.structs.replace(entry, position=position) for position, entry in numbered]
        return Log(self.entries + new, self.retracted)

    def kept_scans(self) -> list[Scan]:
        """Those that are in use, or would be after some retraction or acceptance."""
        return list({(e.input_id, bool(e.hold)): e.scan for e in self.entries}.values())


class Index(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    scans: list[Scan] = []
    """In the order given, the latest last."""
    tables: dict[str, str] = {}
    log: Log = msgspec.field(default_factory=Log)


class _Versioned(msgspec.Struct):
    format_version: int


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def decode_entries(documents: Iterable[str]) -> list[Entry]:
    entries = [msgspec.json.decode(document, type=Entry) for document in documents]
    _require_known_kinds("the database", (entry.scan for entry in entries))
    return entries


def _require_known_kinds(place: object, scans: Iterable[Scan]) -> None:
    if unknown := {scan.report.kind for scan in scans} - EVIDENCE_KINDS.keys():
        raise StoreError(f"{place} holds {min(unknown)} evidence", "upgrade postos to read it")


class Catalog:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.index_path = root / "index.json"
        self.hashes_path = root / "hashes.json"

    def object_path(self, name: str) -> Path:
        return self.root / "objects" / name

    def scan_path(self, key: str) -> Path:
        return self.root / "scans" / f"{key}.json"

    def stored_files(self) -> set[Path]:
        return {*self.root.glob("objects/*"), *self.root.glob("scans/*")}

    def index(self) -> Index:
        if not self.index_path.exists():
            return Index()
        version = self._read(self.index_path, _Versioned, msgspec.json).format_version
        if version != FORMAT_VERSION:
            raise StoreError(
                f"{self.root} is in evidence format {version} and this postos reads "
                f"{FORMAT_VERSION}",
                "upgrade postos, or delete that folder and extract again",
            )
        index = self._read(self.index_path, Index, msgspec.json)
        _require_known_kinds(self.root, [*index.scans, *index.log.kept_scans()])
        return index

    def cached_scan(self, key: str, log: Log) -> Scan | None:
        """The log's own scan if it has one, so that two workspaces come to hold the same rows."""
        logged = (entry.scan for entry in reversed(log.entries) if entry.scan.key == key)
        scan = next(logged, None) or read_cache(self.scan_path(key), Scan)
        if scan and all(self.object_path(name).exists() for name in scan.objects):
            return scan
        return None

    def cached_scans(self) -> list[Scan]:
        return [scan for path in self.root.glob("scans/*.json") if (scan := read_cache(path, Scan))]

    def has_rows(self, scan: Scan) -> bool:
        rows = (name for name in scan.objects if name != scan.filter or name == scan.rows)
        return all(self.object_path(name).exists() for name in rows)

    def put_object(self, value: object) -> str:
        content = msgspec.msgpack.encode(value)
        name = f"{digest(content)}.msgpack"
        if not self.object_path(name).exists():
            with replacing(self.object_path(name)) as scratch:
                scratch.write_bytes(content)
        return name

    def get_object(self, name: str, shape: type[Shape]) -> Shape:
        return self._read(self.object_path(name), shape, msgspec.msgpack)

    def damaged(self, path: Path) -> StoreError:
        return StoreError(
            f"{path.name} is missing or damaged", f"delete the folder {self.root} and extract again"
        )

    def _read(self, path: Path, shape: type[Shape], codec: Any) -> Shape:
        try:
            value: Shape = codec.decode(path.read_bytes(), type=shape)
        except (FileNotFoundError, ValueError) as error:
            raise self.damaged(path) from error
        return value


def write_json(path: Path, value: object) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(msgspec.json.encode(value))


def read_cache(path: Path, shape: type[Shape]) -> Shape | None:
    """A cache entry that cannot be read is merely absent."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except (FileNotFoundError, ValueError):
        return None
