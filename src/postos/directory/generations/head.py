"""The one row that says which generation readers see."""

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


def read_head(connection: Connection) -> Head:
    row = connection.execute(_HEAD).one()
    return Head(row.generation, row.revision, row.pinned, row.inputs_digest, row.runs_digest)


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
        raise NotFoundError(f"there is no generation {generation}; the newest is {newest}")


def move_head(connection: Connection, **values: Any) -> None:
    connection.execute(update(schema.head).values(revision=schema.head.c.revision + 1, **values))
