"""Open a directory in SQLite or PostGIS, keep its schema current, and hand out transactions."""

import hashlib
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib import import_module, resources
from pathlib import Path
from typing import Any, Literal, Protocol, cast
from urllib.parse import parse_qs, urlsplit

from sqlalchemy import (
    URL,
    Column,
    ColumnElement,
    Connection,
    Engine,
    MetaData,
    Select,
    Table,
    Text,
    func,
    inspect,
    make_url,
    select,
)
from sqlalchemy.exc import ArgumentError, DBAPIError

from postos.directory.stores import migrations, schema
from postos.directory.stores.sqlite import FileState
from postos.domain.errors import InputError, NothingPublishedError, StoreError

_VERSION = Table("postos_version", MetaData(), Column("version_num", Text))
_DISK_FULL_CODES = (
    "53100",
    "SQLITE_FULL",
    "SQLITE_IOERR_WRITE",
    "SQLITE_IOERR_SHMOPEN",
    "SQLITE_IOERR_SHMSIZE",
)
_VALUES_PER_STATEMENT = 10_000


class Backend(Protocol):
    """All that differs between the stores; `sqlite` and `postgis` are the two."""

    SCHEMA: str | None
    DriverError: type[Exception]

    def make_engine(self, url: URL) -> Engine: ...
    def begin_read(self, connection: Connection) -> None: ...
    def begin_write(self, connection: Connection) -> None: ...
    def end_write(self, connection: Connection) -> None: ...
    def create_schema(self, connection: Connection) -> None: ...
    def require_sound(self, connection: Connection) -> None: ...
    def may(self, connection: Connection, privilege: str, target: Table) -> bool: ...
    def note_growth(self, connection: Connection, target: Table, rows: int) -> None: ...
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


def in_parts(values: Iterable[Any]) -> Iterator[list[Any]]:
    """Sorted, and cut up, since a statement takes only so many parameters."""
    ordered = sorted(values)
    for start in range(0, len(ordered), _VALUES_PER_STATEMENT):
        yield ordered[start : start + _VALUES_PER_STATEMENT]


def among(key: ColumnElement[Any], values: Iterable[Any]) -> Iterator[ColumnElement[bool]]:
    """`key IN values`, in parts."""
    return map(key.in_, in_parts(values))


def append_rows(connection: Connection, target: Table, rows: Iterable[Sequence[Any]]) -> None:
    """Bulk-insert rows that hold every column but the leading id."""
    numbered = ((id_, *row) for id_, row in enumerate(rows, last_id(connection, target) + 1))
    backend(connection.dialect.name).insert_rows(connection, target, numbered)


def intern(
    connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]], key_width: int
) -> list[int]:
    """Insert the rows whose leading columns are new, and give every row's id."""
    if not rows:
        return []
    keys, last = select(*list(table.c)[: 1 + key_width]), last_id(connection, table)
    ids: dict[tuple[Any, ...], int] = {}
    for some in among(table.c[1], {row[0] for row in rows}) if last else ():
        ids.update((row[1:], row[0]) for row in plain_rows(connection, keys.where(some)))
    new = {row[:key_width]: row for row in rows if row[:key_width] not in ids}
    ids.update((key, id_) for id_, key in enumerate(new, last + 1))
    append_rows(connection, table, new.values())
    return [ids[row[:key_width]] for row in rows]


class Store:
    def __init__(self, location: Path | str, workspace_root: Path | None = None) -> None:
        """`location` is a SQLite file or a PostgreSQL URL. Nothing is opened until it is used.

        An upgrade takes in what earlier versions kept in `workspace_root`.
        """
        self._url = _parse(location)
        self.name, self._workspace_root = _name_of(location), workspace_root
        self._file = location if isinstance(location, Path) else None
        self._backend = backend(self._url.get_backend_name())
        self._engine = self._backend.make_engine(self._url)
        self._is_current = False
        self._uncommitted: Connection | None = None
        self._file_state = FileState()
        self._upgraded_copy: Store | None = None
        self._cleanup, self._reopening = ExitStack(), threading.RLock()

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
            has_imported = not self._is_current and self._upgrade(connection)
            yield connection
        self._is_current = True
        if has_imported and self._workspace_root:
            migrations.note_import(self._workspace_root, self.name)

    @contextmanager
    def create_at(self, revision: str) -> Iterator[Connection]:
        """A write that begins a new store with an earlier schema. The next use migrates it."""
        with self._transaction(writes=True) as connection:
            self._migrate(connection, revision)
            yield connection

    @contextmanager
    def uncommitted(self) -> Iterator[None]:
        """Reads and writes in the block share one transaction, which is then undone."""
        with self._transaction(writes=True) as connection:
            self._upgrade(connection)
            self._uncommitted, self._is_current = connection, True
            try:
                yield
            finally:
                self._uncommitted, self._is_current = None, False
            connection.rollback()

    def require(self) -> None:
        """Raise NothingPublishedError unless there is a directory; migrate it if it is behind."""
        with self._reopening:
            self._notice_other_file()
            if self._is_current:
                return
            if self._stored_revision() is None:
                raise NothingPublishedError
            is_behind = not self.is_up_to_date()
            if is_behind and self._file_state.is_read_only:
                self._upgrade_a_copy()
            elif is_behind:
                with self.write():
                    pass
            self._is_current = True

    def exists(self) -> bool:
        return self._uncommitted is not None or self._stored_revision() is not None

    def is_up_to_date(self) -> bool:
        """Whether there is a directory that needs no migration."""
        if self._stored_revision() != migrations.REVISIONS[-1]:
            return False
        if not migrations.has_files_to_import(self._workspace_root, self.name):
            return True
        with self._transaction(writes=False) as connection:
            return not self._backend.may(connection, "UPDATE", _VERSION)

    def has_published(self) -> bool:
        """In whatever schema it has: nothing is migrated."""
        if not self.exists():
            return False
        with self._transaction(writes=False) as connection:
            return last_id(connection, schema.generations) > 0

    def examine(self) -> bool:
        """Whether there is a directory. Changes nothing; what would stop its use is raised."""
        return self._stored_revision(checks_soundness=True) is not None

    def close(self) -> None:
        self._engine.dispose()
        self._cleanup.close()
        self._upgraded_copy, self._is_current = None, False

    def _notice_other_file(self) -> None:
        """Open connections would go on reading a file that has been replaced."""
        if self._file is None or self._uncommitted is not None:
            return
        with self._reopening:
            if (state := FileState.of(self._file)) != self._file_state:
                self.close()
                self._file_state = state
                self._engine = self._backend.make_engine(state.url(self._file))

    def _upgrade_a_copy(self) -> None:
        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="postos-"))
        path = Path(folder) / "directory.sqlite"
        with self._translating_errors(), self._engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path),))
        copy = self._cleanup.enter_context(closing(Store(path, self._workspace_root)))
        copy.name = ""  # so that nothing is noted in the workspace
        copy.require()
        self._upgraded_copy = copy

    @contextmanager
    def _transaction(self, writes: bool) -> Iterator[Connection]:
        if self._uncommitted is not None:
            yield self._uncommitted
            return
        if writes:
            self._notice_other_file()
            if self._file_state.is_read_only:
                raise StoreError(f"{self._file} is read-only", "work on a copy, or as its owner")
        engine = (self._upgraded_copy or self)._engine
        with self._translating_errors(), engine.connect() as connection:
            _begin(connection, self._backend.begin_write if writes else self._backend.begin_read)
            yield connection
            connection.commit()
            if writes:
                self._backend.end_write(connection)
                # Its own write is no reason to drop the pages that it has cached.
                self._file_state = self._file_state.after_own_write(self._file)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, self._backend.DriverError) as error:
            # The cause is dropped: its text would show the statement and its values.
            raise self._store_error(getattr(error, "orig", error)) from None

    def _stored_revision(self, checks_soundness: bool = False) -> str | None:
        self._notice_other_file()
        if self._file is not None and not self._file.exists():
            return None
        with self._transaction(writes=False) as connection:
            if checks_soundness:
                self._backend.require_sound(connection)
            return self._revision(connection)

    def _revision(self, connection: Connection) -> str | None:
        if not inspect(connection).has_table(_VERSION.name, self._backend.SCHEMA):
            return None
        revision = connection.scalar(select(_VERSION))
        if revision not in migrations.REVISIONS:
            raise StoreError(
                f"the database (schema {revision}) is newer than postos", "upgrade postos"
            )
        return str(revision)

    def _upgrade(self, connection: Connection) -> bool:
        """True if it took in files of the workspace."""
        # A database that was behind may be an old backup, whatever the workspace has noted.
        name = "" if self._migrate(connection, migrations.REVISIONS[-1]) else self.name
        root = self._workspace_root
        if not (root and migrations.has_files_to_import(root, name)):
            return False
        if not self._backend.may(connection, "UPDATE", _VERSION):
            return False
        from postos.directory.stores.migrations.workspace_files import import_files

        import_files(connection, root)
        return True

    def _migrate(self, connection: Connection, target: str) -> bool:
        """False if it has that revision already."""
        if (revision := self._revision(connection)) == target:
            return False
        if revision and not self._backend.may(connection, "UPDATE", _VERSION):
            raise StoreError(
                "the database is of an older postos, and this role may not upgrade it",
                "have its owner run `postos status` once with this version",
            )
        from alembic import command
        from alembic.config import Config

        self._backend.create_schema(connection)
        config = Config(attributes={"connection": connection, "schema": self._backend.SCHEMA})
        config.set_main_option("script_location", "postos.directory.stores:migrations")
        command.upgrade(config, target)
        return True

    def _store_error(self, cause: BaseException) -> StoreError:
        message = " ".join(str(cause).partition("\n")[0].split())
        for secret in (self._url.password, self._url.query.get("password")):
            if secret:
                message = message.replace(str(secret), "***")
        place = self._file or f"database {self._url.database or ''}".strip()
        code = getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorname", None)
        is_full = code in _DISK_FULL_CODES
        remedy = "free some disk space and run again" if is_full else "nothing was half written"
        return StoreError(f"{place}: {message}", remedy, code="database_failed")


def _begin(connection: Connection, begin: Callable[[Connection], None]) -> None:
    """BEGIN doubles as the ping: a pooled connection that the server has dropped is made anew."""
    try:
        begin(connection)
    except DBAPIError as error:
        if not error.connection_invalidated:
            raise
        connection.rollback()
        begin(connection)


def _name_of(location: Path | str) -> str:
    """Without the credentials, which may change while the database stays."""
    if isinstance(location, Path):
        return "sqlite"
    url = urlsplit(location)
    place = url.netloc.rpartition("@")[2], url.path, parse_qs(url.query).get("host")
    return f"postgis-{hashlib.sha256(repr(place).encode()).hexdigest()[:16]}"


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


def roles_script() -> str:
    return (resources.files("postos.directory.stores") / "roles.sql").read_text()


def apply_roles(store: Store) -> None:
    """It creates the schema if there is none, and may be run again."""
    with store.write() as connection:
        connection.exec_driver_sql(roles_script(), execution_options={"no_parameters": True})
