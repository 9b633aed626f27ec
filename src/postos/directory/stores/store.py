"""Open a directory in SQLite or PostGIS, keep its schema current, and hand out transactions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, Protocol, cast

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    Select,
    Table,
    column,
    func,
    inspect,
    make_url,
    select,
    table,
)
from sqlalchemy.exc import ArgumentError, DBAPIError

from postos.directory.stores import migrations
from postos.domain.errors import InputError, NothingPublishedError, StoreError

_VERSION_TABLE = "postos_version"
_DISK_FULL_CODES = ("53100", "SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")


class Backend(Protocol):
    """All that differs between the stores; `sqlite` and `postgis` are the two."""

    SCHEMA: str | None
    DriverError: type[Exception]

    def make_engine(self, url: URL) -> Engine: ...
    def begin_read(self, connection: Connection) -> None: ...
    def begin_write(self, connection: Connection) -> None: ...
    def create_schema(self, connection: Connection) -> None: ...
    def require_sound(self, connection: Connection) -> None: ...
    def may(self, connection: Connection, privilege: str, target: Table) -> bool: ...
    def around_point(self, approximate: bool = False) -> ColumnElement[bool]: ...
    def insert_rows(
        self, connection: Connection, target: Table, rows: Iterable[Sequence[Any]]
    ) -> None: ...
    def upsert_rows(
        self, connection: Connection, target: Table, rows: Iterable[Sequence[Any]]
    ) -> None: ...


def backend(dialect_name: str) -> Backend:
    module = {"sqlite": "sqlite", "postgresql": "postgis"}[dialect_name]
    try:
        return cast(Backend, import_module(f"postos.directory.stores.{module}"))
    except ImportError as error:
        raise StoreError(
            "PostGIS needs the `postgres` extra: install postos as `postos[postgres]`"
        ) from error


def last_id(connection: Connection, target: Table) -> int:
    (key,) = target.primary_key
    return int(connection.scalar(select(func.max(key))) or 0)


def may(connection: Connection, privilege: Literal["SELECT", "INSERT"], target: Table) -> bool:
    """A PostGIS role may be limited to staging, or kept from reviews, which can be private."""
    return backend(connection.dialect.name).may(connection, privilege, target)


def plain_rows(connection: Connection, query: Select[*tuple[Any, ...]]) -> Sequence[Any]:
    """The driver's own tuples, for bulk reads of text and numbers, which need no conversion."""
    with connection.execute(query) as result:
        return result.cursor.fetchall()


def append_rows(connection: Connection, target: Table, rows: Iterable[Sequence[Any]]) -> None:
    """Bulk-insert rows that hold every column but the leading id."""
    numbered = ((id_, *row) for id_, row in enumerate(rows, last_id(connection, target) + 1))
    backend(connection.dialect.name).insert_rows(connection, target, numbered)


class Store:
    def __init__(self, location: Path | str) -> None:
        """`location` is a SQLite file or a PostgreSQL URL. Nothing is opened until it is used."""
        self._url = _parse(location)
        self._file = location if isinstance(location, Path) else None
        self._backend = backend(self._url.get_backend_name())
        self._engine = self._backend.make_engine(self._url)
        self._is_current = False
        self._rehearsal: Connection | None = None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent snapshot, for which no writer is waited."""
        self.require()
        with self._transaction(writes=False) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction under the store's only write lock; it creates or migrates the schema."""
        with self._transaction(writes=True) as connection:
            if not self._is_current:
                self._migrate(connection)
            yield connection
        self._is_current = True

    @contextmanager
    def rehearse(self) -> Iterator[None]:
        """Reads and writes in the block share one transaction, which is then undone."""
        with self._transaction(writes=True) as connection:
            self._migrate(connection)
            self._rehearsal, self._is_current = connection, True
            try:
                yield
            finally:
                self._rehearsal, self._is_current = None, False
            connection.rollback()

    def require(self) -> None:
        """Raise NothingPublishedError unless there is a directory; migrate it if it is behind."""
        if self._is_current:
            return
        revision = self._stored_revision()
        if revision is None:
            raise NothingPublishedError
        if revision != migrations.REVISIONS[-1]:
            with self.write():
                pass
        self._is_current = True

    def exists(self) -> bool:
        return self._rehearsal is not None or self._stored_revision() is not None

    def examine(self) -> bool:
        """Whether there is a directory. Changes nothing; what would stop its use is raised."""
        if self._file is not None and not self._file.exists():
            return False
        with self._transaction(writes=False) as connection:
            self._backend.require_sound(connection)
            return self._revision(connection) is not None

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, writes: bool) -> Iterator[Connection]:
        if self._rehearsal is not None:
            yield self._rehearsal
            return
        try:
            with self._engine.connect() as connection:
                _begin(
                    connection, self._backend.begin_write if writes else self._backend.begin_read
                )
                yield connection
                connection.commit()
        except (DBAPIError, self._backend.DriverError) as error:
            # The cause is dropped: its text would show the statement and its values.
            raise self._store_error(getattr(error, "orig", error)) from None

    def _stored_revision(self) -> str | None:
        if self._file is not None and not self._file.exists():
            return None
        with self._transaction(writes=False) as connection:
            return self._revision(connection)

    def _revision(self, connection: Connection) -> str | None:
        if not inspect(connection).has_table(_VERSION_TABLE, self._backend.SCHEMA):
            return None
        revision = connection.scalar(select(table(_VERSION_TABLE, column("version_num"))))
        if revision not in migrations.REVISIONS:
            raise StoreError(
                f"the database (schema {revision}) is newer than postos; upgrade postos"
            )
        return str(revision)

    def _migrate(self, connection: Connection) -> None:
        if self._revision(connection) == migrations.REVISIONS[-1]:
            return
        from alembic import command
        from alembic.config import Config

        self._backend.create_schema(connection)
        config = Config(attributes={"connection": connection, "schema": self._backend.SCHEMA})
        config.set_main_option("script_location", "postos.directory.stores:migrations")
        command.upgrade(config, "head")

    def _store_error(self, cause: BaseException) -> StoreError:
        message = " ".join(str(cause).partition("\n")[0].split())
        for secret in (self._url.password, self._url.query.get("password")):
            if secret:
                message = message.replace(str(secret), "***")
        place = self._file or f"database {self._url.database or ''}".strip()
        code = getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorname", None)
        is_full = code in _DISK_FULL_CODES
        remedy = "free some disk space and run again" if is_full else "nothing was half written"
        return StoreError(f"{place}: {message}; {remedy}")


def _begin(connection: Connection, begin: Callable[[Connection], None]) -> None:
    """BEGIN doubles as the ping: a pooled connection that the server has dropped is made anew."""
    try:
        begin(connection)
    except DBAPIError as error:
        if not error.connection_invalidated:
            raise
        connection.rollback()
        begin(connection)


def _parse(location: Path | str) -> URL:
    if isinstance(location, Path):
        return URL.create("sqlite", database=str(location))
    try:
        url = make_url(location)
    except (ArgumentError, ValueError):
        url = None
    # An unescaped @ in a password leaves its tail in the host, where errors would show it.
    if url is None or not url.drivername.startswith("postgres") or "@" in (url.host or ""):
        raise InputError(
            "POSTOS_DATABASE_URL must look like postgresql://user:password@host/database, "
            "with special characters percent-encoded"
        )
    return url.set(drivername="postgresql")
