"""The one row that says which generation readers see."""

import uuid
from typing import Any, NamedTuple

from sqlalchemy import Connection, select, update

from postos.directory.stores import schema
from postos.directory.stores.store import last_id
from postos.domain.errors import NotFoundError

_HEAD = select(schema.head)


class Head(NamedTuple):
    generation: int | None
    revision: int
    """Grows whenever an answer to a reader may have changed."""
    rolled_back: bool
    inputs_digest: str
    """Of what the newest generation was located with."""
    runs_digest: str
    """Of the runs that the reconciled stations were made of."""
    settings: str
    """As JSON, the `[locations]` and `[states]` settings of the last publish."""
    settings_number: int
    """Grows whenever they change; 0 if only version 0.1 has published."""
    stamp: str
    """New with each revision, so that no cache takes another directory's for this one's."""
    publication_id: str
    """New with each publish, for the same reason; a quiet day or a rollback keeps it."""


def read_head(connection: Connection) -> Head:
    row = connection.execute(_HEAD).one()
    values = row._asdict() | {"rolled_back": row.pinned}
    return Head(*(values[name] for name in Head._fields))


def newest_generation(connection: Connection) -> int:
    """Past the head's after a rollback; 0 if there is none."""
    return last_id(connection, schema.generations)


def roll_back(connection: Connection, generation: int | None) -> int:
    """Show readers this generation, by default the one before theirs, until `roll_forward`."""
    if generation is None:
        generation = (read_head(connection).generation or 0) - 1
        if generation < 1:
            raise NotFoundError("there is no earlier generation to roll back to")
    require_generation(connection, generation)
    move_head(connection, generation=generation, pinned=True)
    return generation


def roll_forward(connection: Connection) -> None:
    if read_head(connection).rolled_back:
        move_head(connection, generation=newest_generation(connection), pinned=False)


def require_generation(connection: Connection, generation: int) -> None:
    newest = newest_generation(connection)
    if not 1 <= generation <= newest:
        raise NotFoundError(f"there is no generation {generation}", f"the newest is {newest}")


def record_settings(connection: Connection, settings: str, number: int) -> None:
    connection.execute(update(schema.head).values(settings=settings, settings_number=number))


def record_publication(connection: Connection, **digests: str) -> None:
    connection.execute(update(schema.head).values(digests))


def move_head(connection: Connection, **values: Any) -> None:
    values |= {"revision": schema.head.c.revision + 1, "stamp": uuid.uuid4().hex}
    connection.execute(update(schema.head).values(values))
