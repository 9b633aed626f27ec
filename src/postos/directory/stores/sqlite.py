"""What is particular to SQLite: its file, locking, bulk writes and the spatial predicate."""

import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    Table,
    bindparam,
    column,
    create_engine,
    event,
    insert,
    select,
    table,
    union_all,
)
from sqlalchemy.dialects.sqlite import dialect
from sqlalchemy.dialects.sqlite import insert as upsert
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import ConnectionPoolEntry

from postos.directory.stores.schema import station_versions
from postos.domain.errors import StoreError

SCHEMA = None
DriverError = sqlite3.Error
_LOCK_WAIT_S = 3600
_ROWS_PER_STATEMENT = 200
# Each of a server's connections has a cache of its own, so a reader's is kept small.
_READ_CACHE_KIB, _WRITE_CACHE_KIB = 8 * 1024, 64 * 1024
# Longer than a query takes, and short enough not to be felt behind an export.
_CHECKPOINT_WAIT_MS = 200
_NO_ROOM_FOR_INDEX = ("SQLITE_IOERR_SHMOPEN", "SQLITE_IOERR_SHMSIZE")
_FAILURE = "failure to open for writing"

# None stays NULL; this spares the driver a slow, failing search for an adapter at every one.
sqlite3.register_adapter(type(None), {None: None}.get)

_points, _approx_points = (
    table(name, *map(column, ("id", "south", "north", "west", "east")))
    for name in ("station_points", "station_approx_points")
)


def make_engine(url: URL) -> Engine:
    engine = create_engine(url, connect_args={"timeout": _LOCK_WAIT_S, "isolation_level": None})

    @event.listens_for(engine, "do_connect")
    def connect(
        _: object, record: ConnectionPoolEntry, arguments: list[str], options: dict[str, Any]
    ) -> sqlite3.Connection:
        try:
            return _connect(*arguments, **options)
        except sqlite3.Error as error:
            if error.sqlite_errorname not in _NO_ROOM_FOR_INDEX:
                raise
            # Even a reader writes the log's index to disk, unless it is told to keep its own.
            record.info[_FAILURE] = error
            address = f"{Path(arguments[0]).as_uri()}?mode=ro&readonly_shm=1"
            return _connect(address, **options | {"uri": True})

    @event.listens_for(engine, "checkin")
    def try_again_next_time(_: object, record: ConnectionPoolEntry) -> None:
        if record.info.pop(_FAILURE, None):
            record.invalidate()

    return engine


def _connect(database: str, **options: Any) -> sqlite3.Connection:
    driver: sqlite3.Connection = sqlite3.connect(database, **options)
    with ExitStack() as on_failure:
        on_failure.callback(driver.close)
        driver.execute("PRAGMA page_size = 16384")
        driver.execute("PRAGMA temp_store = MEMORY")
        driver.execute("PRAGMA foreign_keys = ON")
        driver.execute(f"PRAGMA cache_size = -{_READ_CACHE_KIB}")  # the first that reads the file
        on_failure.pop_all()
    return driver


def begin_read(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN")


def begin_write(connection: Connection) -> None:
    if failure := connection.info.get(_FAILURE):
        raise failure
    # With a write-ahead log, readers never wait for the writer.
    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    connection.exec_driver_sql(f"PRAGMA cache_size = -{_WRITE_CACHE_KIB}")
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def end_write(connection: Connection) -> None:
    """Empty the log, so that the file alone is the directory even while a server has it open."""
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {_CHECKPOINT_WAIT_MS}")
    # The commit stands, so a full disk here is no failure of the write.
    with suppress(DBAPIError):
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").close()
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {_LOCK_WAIT_S * 1000}")


def create_schema(connection: Connection) -> None:
    """The file is the schema."""


def require_sound(connection: Connection) -> None:
    if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
        raise StoreError("directory.sqlite is damaged", "put a backup in its place")


def may(connection: Connection, privilege: str, target: Table) -> bool:
    return True


def insert_rows(connection: Connection, target: Table, rows: Iterable[Sequence[Any]]) -> None:
    _write_in_chunks(connection, target, _insert_sql(target), rows)


def note_growth(connection: Connection, target: Table, rows: int) -> None:
    """The queries are written for a planner without statistics."""


def upsert_rows(connection: Connection, target: Table, rows: Iterable[Sequence[Any]]) -> None:
    _write_in_chunks(connection, target, _upsert_sql(target), rows)


@cache
def _insert_sql(target: Table) -> str:
    # A failure undoes the whole transaction anyway, so no statement need journal its pages.
    return str(insert(target).prefix_with("OR FAIL").compile(dialect=dialect()))


@cache
def _upsert_sql(target: Table) -> str:
    statement = upsert(target)
    changing = {c.name: statement.excluded[c.name] for c in target.c if not c.info.get("identity")}
    statement = statement.on_conflict_do_update(list(target.primary_key), set_=changing)
    return str(statement.compile(dialect=dialect()))


def _write_in_chunks(
    connection: Connection, target: Table, text: str, rows: Iterable[Sequence[Any]]
) -> None:
    """Many rows to a statement, which takes a third less time than one each."""
    one_row = f"({', '.join('?' * len(target.c))})"
    remaining, at_once = iter(rows), target.info.get("rows_at_once", _ROWS_PER_STATEMENT)
    with closing(connection.connection.cursor()) as cursor:
        while chunk := list(islice(remaining, at_once)):
            many_rows = text.replace(one_row, ", ".join([one_row] * len(chunk)))
            cursor.execute(many_rows, list(chain.from_iterable(chunk)))


def around_point(approximate: bool = False) -> ColumnElement[bool]:
    """At least the points within :radius_m, which the caller boxes as :south to :east."""
    pins, others = (
        select(points.c.id).where(
            points.c.north >= bindparam("south"),
            points.c.south <= bindparam("north"),
            points.c.east >= bindparam("west"),
            points.c.west <= bindparam("east"),
        )
        for points in (_points, _approx_points)
    )
    return station_versions.c.id.in_(union_all(pins, others) if approximate else pins)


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
