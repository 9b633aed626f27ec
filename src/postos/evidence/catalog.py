"""The store's own files: what each holds, and how they are named, written and read.

index.json        the scans in use and the tables made from them; switched in one rename
hashes.json       the SHA-256 of inputs seen before
scans/KEY.json    the latest scan of one input, whether in use or not
objects/          kept rows, filters and tables, named by their content and never changed
"""

import hashlib
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from postos.domain.errors import StoreError
from postos.runtime.atomic import replacing
from postos.sources.kinds import Kind

FORMAT_VERSION = 1
READER_VERSION = 1
"""Raise this when a reader or a rule would keep other rows, so that files are scanned again."""

Family = Literal["boundaries", "osm", "cnefe", "receita", "overture"]
FAMILIES: dict[Kind, Family] = {
    Kind.BOUNDARIES: "boundaries",
    Kind.OSM_PBF: "osm",
    Kind.OSM_GEOJSON: "osm",
    Kind.CNEFE_CSV: "cnefe",
    Kind.CNEFE_GEOJSON: "cnefe",
    Kind.RECEITA: "receita",
    Kind.OVERTURE: "overture",
}

Shape = TypeVar("Shape")


class ExtractReport(msgspec.Struct, frozen=True, kw_only=True):
    file: str
    kind: Kind
    sha256: str
    bytes: int
    """Like `sha256`, of the file as it lies on disk, packed or not."""
    rows_read: int
    rows_kept: int
    cached: bool = False
    note: str = ""


class Scan(msgspec.Struct, frozen=True, kw_only=True):
    """One pass over one input."""

    key: str
    report: ExtractReport
    rows: str
    """The object that holds the kept rows."""
    filter: str
    """The object that holds what the scan looked for, or empty."""
    scopes: list[str]
    """The municipalities or the partition that it speaks for."""
    place: str = ""
    """A digest of where the input lay."""

    @property
    def family(self) -> Family:
        return FAMILIES[self.report.kind]


class Index(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    scans: list[Scan] = []
    """In the order given, the latest last."""
    tables: dict[Family, str] = {}


class _Versioned(msgspec.Struct):
    format_version: int


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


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
                f"{FORMAT_VERSION}; upgrade postos, or delete that folder and extract again"
            )
        return self._read(self.index_path, Index, msgspec.json)

    def cached_scan(self, key: str) -> Scan | None:
        scan = read_cache(self.scan_path(key), Scan)
        if scan and all(self.object_path(name).exists() for name in (scan.rows, scan.filter)):
            return scan
        return None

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
            f"{path.name} is missing or damaged; delete the folder {self.root} and extract again"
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
