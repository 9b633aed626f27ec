"""What is particular to PostGIS: connecting, locking, COPY and the spatial predicate."""

from collections.abc import Iterable, Sequence
from typing import Any

import psycopg
from psycopg import sql
from sqlalchemy import (
    URL,
    Boolean,
    ColumnElement,
    Connection,
    Double,
    Engine,
    Table,
    bindparam,
    column,
    create_engine,
    event,
    false,
    func,
    literal_column,
    select,
    table,
    text,
)
from sqlalchemy.dialects.postgresql import insert as upsert

from postos.domain.errors import StoreError

SCHEMA = "postos"
DriverError = psycopg.Error
_WRITER_LOCK = int.from_bytes(b"postos")
_ANALYZE_ABOVE_ROWS = 1000
_POSTGIS_SCHEMA = (
    "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'postgis'"
)
# Hosted databases often keep PostGIS in a schema that is not on the path. The settings last for
# one transaction, since a pooler may run the next on another connection.
_CONFIGURE = (
    f"SELECT set_config('search_path', concat_ws(',', '{SCHEMA}', "
    f"nullif(current_setting('search_path'), ''), ({_POSTGIS_SCHEMA})), true), "
    "set_config('jit', 'off', true)"
)
_MAY_INSTALL_POSTGIS = (
    "SELECT current_setting('is_superuser')::bool FROM pg_available_extensions "
    "WHERE name = 'postgis'"
)


def make_engine(url: URL) -> Engine:
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": url.query.get("connect_timeout", 10)},
        isolation_level="AUTOCOMMIT",
    )

    @event.listens_for(engine, "connect")
    def configure(driver: psycopg.Connection, _: object) -> None:
        # Prepared statements nearly halve a small query's time, but a pooler would lose them.
        # It gives itself away by making up the id of the server's process.
        if driver.execute("SELECT pg_backend_pid()").fetchone() != (driver.info.backend_pid,):
            driver.prepare_threshold = None

    return engine


def begin_read(connection: Connection) -> None:
    connection.exec_driver_sql(f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_CONFIGURE}")


def begin_write(connection: Connection) -> None:
    connection.exec_driver_sql(f"BEGIN ISOLATION LEVEL READ COMMITTED; {_CONFIGURE}")
    # A build scans its files within the transaction, which a hosted server might take for idle.
    unhurried = "set_config('idle_in_transaction_session_timeout', '0', true)"
    lock = text(f"SELECT {unhurried}, pg_advisory_xact_lock(:key)")
    connection.execute(lock, {"key": _WRITER_LOCK})


def end_write(connection: Connection) -> None:
    """The server looks after its own log."""


def create_schema(connection: Connection) -> None:
    # The extension comes first, so that it does not land in a schema that a user may drop.
    connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS postgis")
    require_sound(connection)
    if connection.scalar(text("SELECT to_regnamespace(:name)"), {"name": SCHEMA}) is None:
        connection.exec_driver_sql(f"CREATE SCHEMA {SCHEMA}")


def require_sound(connection: Connection) -> None:
    """PostGIS is within this role's reach, or can be installed."""
    if connection.scalar(text("SELECT to_regtype('geography')")):
        return
    if schema := connection.scalar(text(_POSTGIS_SCHEMA)):
        raise StoreError(
            f"this role may not use the schema {schema}, which holds PostGIS",
            f"have its owner run GRANT USAGE ON SCHEMA {schema} TO your_role",
        )
    if not connection.scalar(text(_MAY_INSTALL_POSTGIS)):
        raise StoreError(
            "the database lacks PostGIS, and this role is no superuser",
            "install PostGIS on the server and have a superuser run CREATE EXTENSION postgis",
        )


def may(connection: Connection, privilege: str, target: Table) -> bool:
    return bool(connection.scalar(select(func.has_table_privilege(target.name, privilege))))


def insert_rows(connection: Connection, target: Table, rows: Iterable[Sequence[Any]]) -> None:
    count = _copy(connection, target.name, target.c.keys(), rows)
    if target.info.get("queried"):
        note_growth(connection, target, count)


def note_growth(connection: Connection, target: Table, rows: int) -> None:
    """Until autovacuum comes by, the planner would take a freshly filled table for empty."""
    if rows > _ANALYZE_ABOVE_ROWS:
        connection.exec_driver_sql(f"ANALYZE {target.name}")


def upsert_rows(connection: Connection, target: Table, rows: Iterable[Sequence[Any]]) -> None:
    names = target.c.keys()
    connection.exec_driver_sql(f"CREATE TEMPORARY TABLE incoming (LIKE {target.name})")
    count = _copy(connection, "incoming", names, rows)
    statement = upsert(target).from_select(names, select(table("incoming", *map(column, names))))
    changing = {c.name: statement.excluded[c.name] for c in target.c if not c.info.get("identity")}
    connection.execute(
        statement.on_conflict_do_update(index_elements=list(target.primary_key), set_=changing)
    )
    connection.exec_driver_sql("DROP TABLE incoming")
    note_growth(connection, target, count)


def _copy(
    connection: Connection, table_name: str, names: list[str], rows: Iterable[Sequence[Any]]
) -> int:
    statement = sql.SQL("COPY {} ({}) FROM STDIN").format(
        sql.Identifier(table_name), sql.SQL(", ").join(map(sql.Identifier, names))
    )
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    with driver.cursor() as cursor:
        with cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)
        return cursor.rowcount


def around_point(approximate: bool = False) -> ColumnElement[bool]:
    """At least the points within :radius_m of :latitude and :longitude."""
    centre = func.geography(
        func.ST_MakePoint(bindparam("longitude", type_=Double), bindparam("latitude", type_=Double))
    )
    # PostGIS's sphere is a little larger than the one on which distances are reported.
    reach_m = bindparam("radius_m", type_=Double) * 1.001 + 0.01
    pins, others = (
        func.ST_DWithin(literal_column(point), centre, reach_m, false(), type_=Boolean)
        # The second is written as its partial index is, which the planner needs.
        for point in ("point", "geography(ST_MakePoint(approx_longitude, approx_latitude))")
    )
    return pins | (literal_column("approx_latitude").is_not(None) & others) if approximate else pins
