"""The workspace's cache: tables of keys and values in a SQLite file. Losing it only costs time."""

import sqlite3
from collections.abc import ItemsView, Iterator, KeysView, MutableMapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import msgspec

from postos.locate import RULES_VERSION


class _UnreadableError(Exception):
    """In place of SQLite's own error, which a failure of the directory's database raises too."""


DAMAGE = (_UnreadableError, msgspec.DecodeError, UnicodeDecodeError)
"""What reading a file that decayed under its seal raises."""

_encode = msgspec.msgpack.Encoder().encode


def _selected(database: sqlite3.Connection, query: str, *values: object) -> Iterator[Any]:
    try:
        yield from database.execute(query, values)
    except sqlite3.Error as error:
        raise _UnreadableError from error


class Table(MutableMapping[Any, Any]):
    """Rows are read when they are asked for, and written by `Cache.save`. No value is None."""

    def __init__(self, database: sqlite3.Connection | None, name: str, kind: Any) -> None:
        query = "SELECT 1 FROM sqlite_master WHERE name = ?"
        is_stored = database and any(_selected(database, query, name))
        self._name, self._unread = name, database if is_stored else None
        """Where to look for rows, until all are in memory."""
        self._is_cleared = not is_stored
        self._decode = msgspec.msgpack.Decoder(kind).decode
        self._rows: dict[Any, Any] = {}
        self._changed: set[Any] = set()

    def get(self, key: Any, default: Any = None) -> Any:
        value = self._rows.get(key)
        if value is None and self._unread and key not in self._changed:
            query = f"SELECT value FROM {self._name} WHERE key = ?"
            for (content,) in _selected(self._unread, query, key):
                value = self._rows[key] = self._decode(content)
        return default if value is None else value

    def __getitem__(self, key: Any) -> Any:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        self._rows[key] = value
        self._changed.add(key)

    def __delitem__(self, key: Any) -> None:
        self._rows.pop(key, None)
        self._changed.add(key)

    def __contains__(self, key: object) -> bool:
        return self.get(key) is not None

    def update(self, rows: Any) -> None:  # type: ignore[override]
        self._rows.update(rows)
        self._changed.update(rows)

    def clear(self) -> None:
        self._rows, self._changed = {}, set()
        self._unread, self._is_cleared = None, True

    def __iter__(self) -> Iterator[Any]:
        return iter(self._all_rows())

    def __len__(self) -> int:
        return len(self._all_rows())

    def keys(self) -> KeysView[Any]:
        return self._all_rows().keys()

    def items(self) -> ItemsView[Any, Any]:
        return self._all_rows().items()

    def write(self, database: sqlite3.Connection) -> None:
        name, rows, run = self._name, self._rows, database.executemany
        if self._is_cleared:
            database.execute(f"DROP TABLE IF EXISTS {name}")
            database.execute(f"CREATE TABLE {name} (key PRIMARY KEY, value NOT NULL) WITHOUT ROWID")
        else:
            run(f"DELETE FROM {name} WHERE key = ?", ([key] for key in self._changed))
        kept = sorted(self._changed & rows.keys())
        run(f"INSERT INTO {name} VALUES (?, ?)", ((key, _encode(rows[key])) for key in kept))

    def _all_rows(self) -> dict[Any, Any]:
        if self._unread:
            stored = _selected(self._unread, f"SELECT key, value FROM {self._name}")
            unchanged = {k: self._decode(value) for k, value in stored if k not in self._changed}
            self._rows, self._unread = unchanged | self._rows, None
        return self._rows


class Cache:
    """One writer at a time, which the caller ensures. Only `save` and `discard` touch the disk.

    The file counts only while its size and time are those noted in its seal after the last save.
    So one that was cut, edited or copied in mid-write is never read, and no check reads it whole.
    """

    def __init__(self, folder: Path | None, is_read_only: bool = False) -> None:
        """Without a folder it is empty, and is never saved."""
        self._path = (folder or Path()) / f"postos-{version('postos')}-{RULES_VERSION}.sqlite"
        self._seal = self._path.with_suffix(".sqlite-seal")
        self._is_read, self._is_written = bool(folder), bool(folder) and not is_read_only
        self._tables: dict[str, Table] = {}
        self._database: sqlite3.Connection | None = None

    def __enter__(self) -> Self:
        with suppress(OSError, sqlite3.Error):
            if self._is_read and self._seal.read_bytes() == self._file_state():
                self._database = self._connect()
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def table(self, name: str, kind: Any) -> Table:
        if name not in self._tables:
            self._tables[name] = Table(self._database, name, kind)
        return self._tables[name]

    def describes(self, fingerprint: str) -> bool:
        """Whether its decisions are those of the publication that has this fingerprint."""
        with suppress(*DAMAGE):
            return bool(self.table("publication", str).get("fingerprint") == fingerprint)
        return False

    def save(self, fingerprint: str | None = None) -> None:
        """If the changes cannot be written, the next run only takes longer."""
        if not self._is_written:
            return
        with suppress(OSError, sqlite3.Error, _UnreadableError):
            self._seal.unlink(missing_ok=True)
            if fingerprint:
                self.table("publication", str)["fingerprint"] = fingerprint
            self._database = self._database or self._create()
            with self._database:
                self._database.execute("BEGIN")
                for table in self._tables.values():
                    table.write(self._database)
            self._seal.write_bytes(self._file_state())

    def discard(self) -> None:
        """Go on as if there were no file."""
        self._close()
        with suppress(OSError):
            if self._is_written:
                self._seal.unlink()

    def _file_state(self) -> bytes:
        status = self._path.stat()
        return f"{status.st_size} {status.st_mtime_ns}".encode()

    def _create(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        for outdated in self._path.parent.glob("postos-*.sqlite*"):
            outdated.unlink()
        database = self._connect()
        database.execute("PRAGMA page_size = 16384")
        return database

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, isolation_level=None)

    def _close(self) -> None:
        if self._database:
            self._database.close()
        self._tables, self._database = {}, None
