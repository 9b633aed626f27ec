"""The one row that says which generation readers see, and the rows that each generation covers."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, Table, or_, select, update

from postos.directory.inputs import observations
from postos.directory.inputs.log import IdRanges
from postos.directory.stores import schema
from postos.directory.stores.store import among, append_rows, last_id, plain_rows
from postos.domain.errors import NotFoundError
from postos.domain.settings import DirectorySettings

_head, _spans = schema.head.c, schema.generation_rows.c
_HEAD = select(_head.generation, _head.pinned, _head.fingerprint)
_SETTINGS = select(_head.settings)


class Head(NamedTuple):
    """It changes whenever an answer to a reader may have."""

    generation: int | None
    rolled_back: bool
    fingerprint: str
    """Of all that the newest generation was made of."""


def read_head(connection: Connection) -> Head:
    return Head(*connection.execute(_HEAD).one())


def read_settings(connection: Connection) -> DirectorySettings:
    return msgspec.json.decode(connection.execute(_SETTINGS).scalar_one(), type=DirectorySettings)


def write_settings(connection: Connection, settings: DirectorySettings) -> None:
    connection.execute(update(schema.head).values(settings=msgspec.json.encode(settings).decode()))


def newest_generation(connection: Connection) -> int:
    """Past the head's after a rollback; 0 if there is none."""
    return last_id(connection, schema.generations)


def require_generation(connection: Connection, generation: int) -> None:
    newest = newest_generation(connection)
    if not 1 <= generation <= newest:
        raise NotFoundError(f"there is no generation {generation}", f"the newest is {newest}")


def advance(connection: Connection, fingerprint: str) -> None:
    """End a publication. Readers move to the newest generation, unless they are rolled back."""
    connection.execute(update(schema.head).values(fingerprint=fingerprint))
    if not read_head(connection).rolled_back and (newest := newest_generation(connection)):
        _show(connection, newest, pinned=False)


def roll_back(connection: Connection, generation: int | None) -> int:
    """Show readers this generation, by default the one before theirs, until `roll_forward`."""
    if generation is None:
        generation = (read_head(connection).generation or 0) - 1
        if generation < 1:
            raise NotFoundError("there is no earlier generation to roll back to")
    require_generation(connection, generation)
    _show(connection, generation, pinned=True)
    return generation


def roll_forward(connection: Connection) -> None:
    if read_head(connection).rolled_back:
        _show(connection, newest_generation(connection), pinned=False)


def _show(connection: Connection, generation: int, pinned: bool) -> None:
    prices, shown = observations.PUMP_PRICES.table, read_head(connection).generation or 0
    before, now = (covered_ids(connection, prices, number) for number in (shown, generation))
    observations.move_latest(connection, before, now)
    connection.execute(update(schema.head).values(generation=generation, pinned=pinned))


def covered_by(table: Table, generation: int) -> ColumnElement[bool]:
    """Keeps the rows of this append-only table that count in that generation."""
    return _spans_of(table, generation) & table.c.id.between(_spans.first_id, _spans.last_id)


def covered_ids(connection: Connection, table: Table, generation: int) -> IdRanges:
    query = select(_spans.first_id, _spans.last_id + 1).where(_spans_of(table, generation))
    return IdRanges(edge for span in plain_rows(connection, query) for edge in span)


def cover(connection: Connection, rows: Mapping[Table, IdRanges], generation: int) -> bool:
    """Make these the rows that count from this generation on. False if they already do."""
    is_new, ending = False, update(schema.generation_rows).values(to_generation=generation)
    for table, ids in rows.items():
        query = select(_spans.first_id, _spans.last_id, _spans.id)
        found = plain_rows(connection, query.where(_spans_of(table, generation)))
        ended = {(first, last): id_ for first, last, id_ in found}
        spans = ((span.start, span.stop - 1) for span in ids.spans())
        begun = [(table.name, *span, generation, None) for span in spans if not ended.pop(span, 0)]
        for some in among(_spans.id, ended.values()):
            connection.execute(ending.where(some))
        append_rows(connection, schema.generation_rows, begun)
        is_new = is_new or bool(begun or ended)
    return is_new


def _spans_of(table: Table, generation: int) -> ColumnElement[bool]:
    is_open = or_(_spans.to_generation.is_(None), _spans.to_generation > generation)
    return (_spans.table_name == table.name) & (_spans.from_generation <= generation) & is_open
