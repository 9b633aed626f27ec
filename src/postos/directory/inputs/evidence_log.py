"""Which evidence files the directory was given. Their rows stay in the workspace."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from postos.directory.stores import schema
from postos.directory.stores.store import append_rows


def entries(connection: Connection) -> list[str]:
    """As JSON, in the order given."""
    table = schema.evidence_log
    return list(connection.scalars(select(table.c.entry).order_by(table.c.id)))


def append(connection: Connection, new_entries: Iterable[str]) -> None:
    append_rows(connection, schema.evidence_log, ((entry,) for entry in new_entries))
