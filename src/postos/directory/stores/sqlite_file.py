"""The SQLite file as it lies on disk, where it may be replaced or be read-only."""

import os
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import URL


class FileState(NamedTuple):
    """When this changes, connections are opened anew."""

    inode: tuple[int, int] | None = None
    changed_ns: int = 0
    size_bytes: int = 0
    is_read_only: bool = False
    has_log: bool = False
    """Of a read-only file, whether its owner has it open or left a write-ahead log beside it."""

    @classmethod
    def of(cls, path: Path) -> "FileState":
        try:
            status = path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        is_read_only = not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))
        has_log = is_read_only and Path(f"{path}-wal").exists()
        inode = status.st_dev, status.st_ino
        return cls(inode, status.st_ctime_ns, status.st_size, is_read_only, has_log)

    def after_own_write(self, path: Path | None) -> "FileState":
        now = FileState.of(path) if path else self
        return now if self.inode in (None, now.inode) else self

    def url(self, path: Path) -> URL:
        if not self.is_read_only:
            return URL.create("sqlite", database=str(path))
        # To take part in locking, a reader would have to create the log's two files.
        mode = {"mode": "ro"} if self.has_log else {"mode": "ro", "immutable": "1"}
        return URL.create("sqlite", database=path.absolute().as_uri(), query=mode | {"uri": "true"})
