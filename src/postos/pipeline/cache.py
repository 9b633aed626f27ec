"""The workspace's cache: tables of keys and values in a SQLite file. Losing it only costs time."""

import shutil
import sqlite3
from collections.abc import ItemsView, Iterator, KeysView, MutableMapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import msgspec

from postos.locate import RULES_VERSION

DAMAGE = (sqlite3.Error, msgspec.DecodeError)
"""What reading a damaged cache raises."""

_encode = msgspec.msgpack.Encoder().encode


class Table(MutableMapping[Any, Any]):
    """Rows are read when they are asked for, and written by `Cache.save`. No value is None."""

    def __init__(self, database: sqlite3.Connection, name: str, kind: Any) -> None:
        self._database, self._name = database, name
        self._decode = msgspec.msgpack.Decoder(kind).decode
        self._rows: dict[Any, Any] = {}
        self._changed: set[Any] = set()
        is_stored = database.execute(
            "SELECT 1 FROM sqlite_master WHERE name = ?", [name]
        ).fetchone()
        self._is_all_read = self._is_cleared = not is_stored

    def get(self, key: Any, default: Any = None) -> Any:
        value = self._rows.get(key)
        if value is None and not self._is_all_read and key not in self._changed:
            query = f"SELECT value FROM {self._name} WHERE key = ?"
            if row := self._database.execute(query, [key]).fetchone():
                value = self._rows[key] = self._decode(row[0])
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
        self._is_all_read = self._is_cleared = True

    def __iter__(self) -> Iterator[Any]:
        return iter(self._all_rows())

    def __len__(self) -> int:
        return len(self._all_rows())

    def keys(self) -> KeysView[Any]:
        return self._all_rows().keys()

    def items(self) -> ItemsView[Any, Any]:
        return self._all_rows().items()

    def write(self) -> None:
        name, rows, run = self._name, self._rows, self._database.executemany
        if self._is_cleared:
            self._database.execute(f"DROP TABLE IF EXISTS {name}")
            self._database.execute(f"CREATE TABLE {name} (key PRIMARY KEY, value BLOB NOT NULL)")
        else:
            run(f"DELETE FROM {name} WHERE key = ?", ([key] for key in self._changed))
        kept = sorted(self._changed & rows.keys())
        run(f"INSERT INTO {name} VALUES (?, ?)", ((key, _encode(rows[key])) for key in kept))

    def _all_rows(self) -> dict[Any, Any]:
        if not self._is_all_read:
            stored = self._database.execute(f"SELECT key, value FROM {self._name}")
            unchanged = {k: self._decode(value) for k, value in stored if k not in self._changed}
            self._rows, self._is_all_read = unchanged | self._rows, True
        return self._rows


class Cache:
    """One writer at a time, which the caller ensures."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / f"{version('postos')}-{RULES_VERSION}.sqlite"
        self._tables: dict[str, Table] = {}
        self._database: sqlite3.Connection | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def table(self, name: str, kind: Any) -> Table:
        if name not in self._tables:
            self._database = self._database or self._connect()
            self._tables[name] = Table(self._database, name, kind)
        return self._tables[name]

    def save(self) -> None:
        """All of the changes or, if they cannot be written, none: the cache then falls behind."""
        if self._database is None:
            return
        with suppress(sqlite3.Error), self._database:
            self._database.execute("BEGIN")
            for table in self._tables.values():
                table.write()

    def delete(self) -> None:
        self._close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _connect(self) -> sqlite3.Connection:
        if not self._path.exists():
            self.delete()  # what another version left
            self._folder.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self._path, isolation_level=None)
        database.execute("PRAGMA page_size = 16384")
        return database

    def _close(self) -> None:
        if self._database:
            self._database.close()
        self._tables, self._database = {}, None
