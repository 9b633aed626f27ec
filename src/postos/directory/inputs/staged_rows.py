"""Staged assertions and facts by id, read when they are first needed."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from sqlalchemy import Connection, Table, select

from postos.directory.inputs.staging import StagedAssertion, intern_assertions, intern_facts
from postos.directory.stores import schema
from postos.directory.stores.store import in_parts, plain_rows
from postos.domain.registry import Facts

_decode_facts = msgspec.json.Decoder(Facts).decode
_NO_FACTS = Facts()

Row = TypeVar("Row")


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


class StagedRows:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.assertions = RowCache(connection, schema.assertions, StagedAssertion)
        self.facts = RowCache(connection, schema.facts, _facts_of)

    def facts_at(self, facts_id: int | None) -> Facts:
        return _NO_FACTS if facts_id is None else self.facts[facts_id]

    def add_assertion(self, values: dict[str, Any]) -> int:
        content = msgspec.json.encode(values | {"checksum": "merged"})
        checksum = hashlib.sha256(content).hexdigest()
        return self.assertions.add(StagedAssertion(**values | {"checksum": checksum}))

    def store_assertions(self, ids: list[int]) -> dict[int, int]:
        """Give these merged rows their lasting ids."""
        stored = intern_assertions(self.connection, [self.assertions[id_] for id_ in ids])
        return dict(zip(ids, stored, strict=True))

    def store_facts(self, cnpj_by_id: dict[int, str]) -> dict[int, int]:
        rows = [(cnpj, self.facts[id_]) for id_, cnpj in cnpj_by_id.items()]
        return dict(zip(cnpj_by_id, intern_facts(self.connection, rows), strict=True))


def _facts_of(_cnpj: str, _checksum: str, text: str) -> Facts:
    return _decode_facts(text)
