"""The log of inputs taken out and put back. An input's last entry is the one that counts."""

from sqlalchemy import Connection, insert, select

from postos.directory.stores import schema
from postos.directory.stores.store import last_id


def reasons(connection: Connection) -> dict[str, str]:
    """By id, why each input that is retracted now was taken out."""
    log = connection.execute(select(schema.retractions).order_by(schema.retractions.c.id))
    last = {entry.input_id: entry.reason for entry in log}
    return {input_id: reason for input_id, reason in last.items() if reason is not None}


def ever_named(connection: Connection) -> set[str]:
    return set(connection.scalars(select(schema.retractions.c.input_id)))


def record(connection: Connection, input_id: str, reason: str | None, now: str) -> None:
    """Without a reason, the input is reinstated."""
    table = schema.retractions
    entry = {"input_id": input_id, "reason": reason, "recorded_at": now}
    connection.execute(insert(table).values(id=last_id(connection, table) + 1, **entry))
