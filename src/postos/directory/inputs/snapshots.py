"""Registry rows as stored. A row is stored once, however many snapshots state it."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec.structs import astuple, replace
from sqlalchemy import Connection, Table, delete, select

from postos.directory.inputs.log import IdRanges, RowIds
from postos.directory.inputs.masking import with_masks_kept
from postos.directory.stores import schema
from postos.directory.stores.store import append_rows, in_parts, intern, plain_rows
from postos.domain.dates import refuse_future
from postos.domain.errors import InputError, RefusedError
from postos.domain.inputs import Input
from postos.domain.policy import MAX_QUARANTINED_SHARE
from postos.domain.registry import Assertion, Facts, Snapshot, StoredRow
from postos.domain.station import Product

_decode_facts = msgspec.json.Decoder(Facts).decode
_encode = msgspec.json.Encoder().encode
_NO_FACTS = Facts()

Row = TypeVar("Row")


def check_edition(given: Input, known: Sequence[Input], today: str) -> None:
    """Refuse a snapshot that cannot be put in order. An undated one can only be its UFs' first."""
    refuse_future(given.edition, today, f"the edition of {given.file}")
    taken = {
        uf
        for other in known
        if other.sha256 != given.sha256
        and other.state != "retracted"
        and other.quarantined <= MAX_QUARANTINED_SHARE * other.rows
        for uf in other.ufs.keys() & given.ufs.keys()
    }
    if taken and not given.edition:
        raise InputError(
            f"{given.file} holds no date, and {min(taken)} already has a snapshot",
            "say which day it is from with --edition YYYY-MM-DD",
        )


def refuse_contradicting_links(connection: Connection, snapshot: Snapshot) -> None:
    stored: dict[str, set[str]] = defaultdict(set)
    for _, checksum, superseded_by in connection.execute(select(schema.supersessions)):
        stored[checksum].add(superseded_by)
    for row, newer in snapshot.superseded:
        if newer not in stored.get(row.checksum, {newer}):
            raise RefusedError(
                f"the supersedes link of {row.cnpj} contradicts one loaded earlier",
                "give the source file to `postos build` instead",
            )


def rows_by_digest(connection: Connection, policy: str) -> dict[bytes, StoredRow]:
    """The source rows that passed under this policy. Those of any other are forgotten."""
    digests = schema.row_digests.c
    connection.execute(delete(schema.row_digests).where(digests.policy != policy))
    rows = plain_rows(connection, select(digests.digest, *digests[*StoredRow._fields]))
    return {row[0]: StoredRow._make(row[1:]) for row in rows}


def store(connection: Connection, snapshot: Snapshot, policy: str = "") -> RowIds:
    """`policy` is what its rows were checked under, if they come with digests."""
    current = intern_assertions(connection, snapshot.current)
    superseded = intern_assertions(connection, (row for row, _ in snapshot.superseded))
    links = [(row.checksum, newer) for row, newer in snapshot.superseded]
    intern(connection, schema.supersessions, links, 2)
    facts = intern_facts(connection, snapshot.facts)
    if snapshot.digests:
        facts_by_cnpj = {cnpj: id_ for (cnpj, _), id_ in zip(snapshot.facts, facts, strict=True)}
        digests = (
            (policy, digest, row.cnpj, id_, facts_by_cnpj.get(row.cnpj))
            for row, id_ in zip(snapshot.current, current, strict=True)
            if (digest := snapshot.digests.get(row.cnpj))
        )
        append_rows(connection, schema.row_digests, digests)
    current += [row.assertion_id for row in snapshot.unchanged]
    facts += [row.facts_id for row in snapshot.unchanged if row.facts_id]
    ids = {"assertions": current, "superseded": superseded, "facts": facts}
    return {name: IdRanges.of(some) for name, some in ids.items()}


def intern_assertions(connection: Connection, rows: Iterable[Assertion]) -> list[int]:
    stored = with_masks_kept(connection, schema.assertions, list(map(astuple, rows)))
    return intern(connection, schema.assertions, stored, 3)


def intern_facts(connection: Connection, facts_by_cnpj: Iterable[tuple[str, Facts]]) -> list[int]:
    encoded = ((cnpj, _encode(facts)) for cnpj, facts in facts_by_cnpj)
    rows = [(cnpj, hashlib.sha256(text).hexdigest(), text.decode()) for cnpj, text in encoded]
    return intern(connection, schema.facts, with_masks_kept(connection, schema.facts, rows), 2)


class Owners(NamedTuple):
    """Which station each row of a table is about."""

    cnpj_by_id: dict[int, str]
    ids_by_cnpj: dict[str, list[int]]


class RowCache(dict[int, Row], Generic[Row]):
    """A row made by merging others has a negative id until it is stored."""

    def __init__(self, connection: Connection, table: Table, make: Callable[..., Row]) -> None:
        self._connection, self._table, self._make = connection, table, make

    def __missing__(self, id_: int) -> Row:
        self.load([id_])
        return self[id_]

    def load(self, ids: Iterable[int]) -> None:
        """Many at once, which is quicker than one by one."""
        column = self._table.c.id
        for chunk in in_parts({id_ for id_ in ids if id_ not in self}):
            is_dense = chunk[-1] - chunk[0] < 2 * len(chunk)
            where = column.between(chunk[0], chunk[-1]) if is_dense else column.in_(chunk)
            for id_, *values in plain_rows(self._connection, select(self._table).where(where)):
                self[id_] = self._make(*values)

    def add(self, row: Row) -> int:
        id_ = -len(self) - 1
        self[id_] = row
        return id_

    @cached_property
    def owners(self) -> Owners:
        query = select(self._table.c.id, self._table.c.cnpj).order_by(self._table.c.id)
        owners = Owners(dict(plain_rows(self._connection, query)), defaultdict(list))
        for id_, cnpj in owners.cnpj_by_id.items():
            owners.ids_by_cnpj[cnpj].append(id_)
        return owners


class StoredRows:
    """Assertions and facts by id, read when they are first needed."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.assertions = RowCache(connection, schema.assertions, Assertion)
        self.facts = RowCache(connection, schema.facts, _facts_of)

    def facts_at(self, facts_id: int | None) -> Facts:
        return _NO_FACTS if facts_id is None else self.facts[facts_id]

    def add_assertion(self, values: dict[str, Any]) -> int:
        content = _encode(values | {"checksum": "merged"})
        checksum = hashlib.sha256(content).hexdigest()
        return self.assertions.add(Assertion(**values | {"checksum": checksum}))


def _facts_of(_cnpj: str, _checksum: str, text: str) -> Facts:
    facts = _decode_facts(text)
    return replace(facts, products=facts.products and tuple(map(_shared, facts.products)))


@lru_cache(maxsize=8192)
def _shared(product: Product) -> Product:
    """One object for equal ones, since a country's stations list few that differ."""
    return product
