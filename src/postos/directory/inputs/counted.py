"""Which rows of the append-only tables count today, so that readers need not work it out."""

from typing import Literal

from sqlalchemy import Connection, bindparam, delete, insert, select

from postos.directory.head import move_head
from postos.directory.inputs.id_ranges import IdRanges
from postos.directory.stores import schema

Kind = Literal["prices", "pmqc_results", "inferred_transitions"]

_table = schema.counted_rows
_READ = select(_table.c.row_ids).where(_table.c.kind == bindparam("kind"))


def read(connection: Connection, kind: Kind) -> IdRanges:
    return IdRanges.from_json(connection.scalar(_READ, {"kind": kind}) or "[]")


def write(connection: Connection, kind: Kind, ids: IdRanges) -> None:
    """A change moves the head, which ends cached answers without making a generation."""
    if ids ^ read(connection, kind):
        connection.execute(delete(_table).where(_table.c.kind == kind))
        connection.execute(insert(_table).values(kind=kind, row_ids=ids.to_json()))
        move_head(connection)
