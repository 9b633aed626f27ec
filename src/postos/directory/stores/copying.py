"""Whole tables as streams of plain rows, which are the same on both stores."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, MetaData, Table, inspect, select

from postos.directory.stores import schema
from postos.directory.stores.store import backend

_ROWS_PER_FETCH = 2000


def tables_in_order(connection: Connection) -> list[Table]:
    """Every table of the schema, each after those that it refers to."""
    place, tables = backend(connection.dialect.name).SCHEMA, schema.metadata.tables
    order = inspect(connection).get_sorted_table_and_fkc_names(place)
    return [tables[name] for name, _ in order if name and name in tables]


def read_rows(connection: Connection, table: Table) -> Iterator[tuple[Any, ...]]:
    # A server's collation may put text in another order than that of its bytes.
    is_server = connection.dialect.name == "postgresql"
    keys = (
        key.collate("C") if is_server and key.name in ("cnpj", "product", "digest") else key
        for key in table.primary_key
    )
    query = select(table).order_by(*keys)
    query = query.execution_options(yield_per=table.info.get("rows_at_once", _ROWS_PER_FETCH))
    with connection.execute(query) as result:
        yield from map(tuple, result)


def stored_table(connection: Connection, name: str, columns: Sequence[str]) -> Table:
    """A table of an earlier schema."""
    return Table(
        name, MetaData(), autoload_with=connection, include_columns=columns, resolve_fks=False
    )


def fill(connection: Connection, table: Table, rows: Iterable[Sequence[Any]]) -> None:
    """Into a new store, where a row that a migration has seeded gives way."""
    writer = backend(connection.dialect.name)
    is_seeded = connection.execute(select(table).limit(1)).first() is not None
    (writer.upsert_rows if is_seeded else writer.insert_rows)(connection, table, rows)
