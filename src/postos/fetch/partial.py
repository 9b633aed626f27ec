"""A download in progress, kept on disk so that the next attempt or run goes on from it."""

import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock

from postos.domain.errors import StoreError
from postos.domain.policy import MIB
from postos.fetch.bodies import GZIP_MAGIC, format_size, gunzipped

SPARE_DISK_BYTES = 64 * MIB
_CONTENT_RANGE = re.compile(r"bytes (\d{1,18})-\d+/(\d{1,18})")


class _Origin(msgspec.Struct):
    url: str
    validator: str
    """The ETag or date that If-Range sends back; empty if the URL's bytes never change."""


class Partial:
    def __init__(self, folder: Path, name: str) -> None:
        self.path = folder / name
        self._origin_path = folder / ".origin.json"

    @property
    def held_bytes(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def resume_headers(self, url: str) -> dict[str, str]:
        """Empty unless what is held is known to be the start of this very URL."""
        try:
            origin = msgspec.json.decode(self._origin_path.read_bytes(), type=_Origin)
        except (FileNotFoundError, ValueError):
            return {}
        if origin.url != url or not self.held_bytes:
            return {}
        condition = {"If-Range": origin.validator} if origin.validator else {}
        return {"Range": f"bytes={self.held_bytes}-", **condition}

    def allow_resume(self, url: str, validator: str) -> None:
        self._origin_path.write_bytes(msgspec.json.encode(_Origin(url, validator)))

    def clear(self) -> None:
        for path in self.path.parent.iterdir():
            path.unlink()

    def head(self) -> bytes:
        with self.path.open("rb") as stream:
            return stream.read(1024)

    def digest(self, algorithm: str) -> str:
        with self.path.open("rb") as stream:
            hasher = hashlib.new(algorithm, usedforsecurity=False)
            return hashlib.file_digest(stream, lambda: hasher).hexdigest()

    def unwrap_gzip(self, max_bytes: int) -> None:
        if not self.head().startswith(GZIP_MAGIC):
            return
        self._origin_path.unlink(missing_ok=True)
        packed_path = self.path.replace(self.path.with_name(".packed"))
        with packed_path.open("rb") as packed, self.path.open("wb") as plain:
            plain.writelines(gunzipped(packed, max_bytes))


@contextmanager
def claim(partial_dir: Path, slot: str, name: str) -> Iterator[Partial]:
    """One process at a time writes a slot. What it holds survives only a failure."""
    folder = partial_dir / slot
    partial_dir.mkdir(parents=True, exist_ok=True)
    with FileLock(partial_dir / f"{slot}.lock"):
        folder.mkdir(exist_ok=True)
        yield Partial(folder, name)
        shutil.rmtree(folder)


def content_range(header: str) -> tuple[int, int] | None:
    """The first byte and the whole file's size, from a Content-Range header."""
    match = _CONTENT_RANGE.fullmatch(header.strip())
    return (int(match[1]), int(match[2])) if match else None


def require_disk(folder: Path, size_bytes: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    free_bytes = shutil.disk_usage(folder).free
    if free_bytes < size_bytes + SPARE_DISK_BYTES:
        raise StoreError(
            f"the download needs {format_size(size_bytes + SPARE_DISK_BYTES)} but the disk has "
            f"{format_size(free_bytes)} free; make room, for example with `postos prune`"
        )
