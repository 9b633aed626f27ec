"""What a release stores in place of a CPF, and of each digest that may cover one.

There are only a billion CPFs, so whoever has the rest of a row or a file finds the CPF from its
digest in minutes. A number stands in for such a digest, and a directory that was restored from a
release knows its rows by their masked content instead.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, Table, select

from postos.directory.stores.store import plain_rows
from postos.domain.identity.cnpj import is_valid, without_cpf

_CPF_DIGITS = 11
_STAND_IN_START = "0" * 32
# An OpenStreetMap id has eleven digits too, and so may a part of a hash.
_IDENTIFYING_FIELD = re.compile(r"key|sites|\w*source|\w+_(?:id|ref)")
_HASH_OR_UUID = re.compile(r"[0-9a-f]{12,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def stand_in(number: int, characters: int = 64) -> str:
    """By default with the shape of a SHA-256."""
    return str(number).zfill(characters)


def is_stand_in(sha256: str) -> bool:
    return sha256.startswith(_STAND_IN_START)


def masked_row(columns: Sequence[str], row: Iterable[Any]) -> list[Any]:
    return [
        _masked_cell(value, column) if type(value) is str and len(value) >= _CPF_DIGITS else value
        for column, value in zip(columns, row, strict=True)
    ]


def _masked_cell(text: str, column: str) -> object:
    if without_cpf(text) == text:
        return text
    try:
        document = msgspec.json.decode(text, type=list[Any] | dict[str, Any])
    except ValueError:
        return masked(text, column)
    public = masked(document)
    return text if public == document else msgspec.json.encode(public).decode()


def masked(value: object, field: str = "") -> object:
    """Every text but an identifier, so that a new column or source is covered unasked."""
    if isinstance(value, dict):
        return {name: masked(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [masked(each, field) for each in value]
    if not isinstance(value, str) or len(value) < _CPF_DIGITS:
        return value
    if (public := without_cpf(value)) == value:
        return value
    is_code = _IDENTIFYING_FIELD.fullmatch(field) or _HASH_OR_UUID.fullmatch(value)
    return value if is_code or is_valid(value) else public


def with_masks_kept(
    connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]
) -> list[tuple[Any, ...]]:
    """Arriving assertions or facts. A station that a release masked stays masked, so that its
    unchanged row is no change, and a verdict on its address goes on holding."""
    query = select(table).where(table.c.checksum.startswith(_STAND_IN_START)).order_by(table.c.id)
    stored = plain_rows(connection, query) if rows else []
    checksums = {(cnpj, *values): checksum for _, cnpj, checksum, *values in stored}
    cnpjs, columns = {cnpj for cnpj, *_ in checksums}, table.c.keys()[1:]

    def as_released(row: tuple[Any, ...]) -> tuple[Any, ...]:
        cnpj, _, *values = public = masked_row(columns, row)
        if tuple(public) == row:
            return row
        of_content = hashlib.sha256(msgspec.json.encode([cnpj, *values])).hexdigest()
        return cnpj, checksums.get((cnpj, *values), of_content), *values

    return [as_released(row) if row[0] in cnpjs else row for row in rows]
