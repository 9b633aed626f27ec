"""The database less what is private, as a dump that anyone may restore and go on from."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, Table, select

from postos.directory import review_log
from postos.directory.inputs import log
from postos.directory.stations.records import decode_transitions
from postos.directory.stores import copying, schema
from postos.domain.addresses.address import review_key
from postos.domain.identity.cnpj import is_valid, without_cpf
from postos.domain.inputs import LOCALIDADES, Input
from postos.domain.places.review import WITHHELD, anonymous
from postos.evidence.replacement import series_of, with_scan
from postos.pipeline import dump_format
from postos.sources.publishers import REDUCTIONS

_Row = Sequence[Any]

_CPF_DIGITS = 11
# The large tables, which hold nothing but codes, days and numbers.
_WITHOUT_TEXT = (schema.price_observations, schema.survey_visits, schema.latest_prices)
# An OpenStreetMap id has eleven digits too, and so may a part of a hash.
_IDENTIFYING_FIELD = re.compile(r"key|sites|\w*source|\w+_(?:id|ref)")
_HASH_OR_UUID = re.compile(r"[0-9a-f]{12,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def write_public_dump(connection: Connection, path: Path, dated: str) -> None:
    """The same bytes on either store, whatever private things the database holds."""
    public = _PublicRows(connection)
    with dump_format.writing(path) as writer:
        for table in schema.metadata.tables.values():
            columns = [str(column.name) for column in table.c]
            writer.add_table(str(table.name), columns, public.rows(table))
        writer.add_manifest(writer.manifest(dated))


class _PublicRows:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._inputs = {given.id: given for given in log.all_inputs(connection)}
        self._file_names = {g.file: _public_name(g) for g in reversed(self._inputs.values())}
        longest_first = "|".join(map(re.escape, sorted(self._file_names, key=len, reverse=True)))
        # As a transition's reference and a conflict name one.
        self._named_file = re.compile(
            rf"(?<= in )(?:{longest_first})(?=$|, act | says )|^(?:{longest_first})(?= \()"
        )

    def rows(self, table: Table) -> Iterable[_Row]:
        if table is schema.row_digests:
            return ()
        if table is schema.reviews:
            return self._verdicts()
        stored = copying.read_rows(self._connection, table)
        if table is schema.kept_rows:
            return self._evidence(stored)
        return stored if table in _WITHOUT_TEXT else self._edited(table, stored)

    def _edited(self, table: Table, stored: Iterable[_Row]) -> Iterator[_Row]:
        names = table.c.keys()
        for values in stored:
            row = dict(zip(names, values, strict=True))
            row |= self._in_place_of_private(table, row)
            yield [_masked_cell(value, name) for name, value in row.items()]

    def _in_place_of_private(self, table: Table, row: dict[str, Any]) -> dict[str, Any]:
        match table.name:
            case "inputs":
                given = self._inputs[row["id"]]
                details, note = _json(_without_place(given).details), row["note"] and WITHHELD
                return {"file": self._file_names[given.file], "details": details, "note": note}
            case "retractions":
                return {"reason": row["reason"] and WITHHELD}
            case "quarantine":
                # The detail quotes what was in the row, and the locator may begin with the file.
                return {"detail": WITHHELD, "row_locator": row["row_locator"].rpartition(":")[2]}
            case "generations":
                return {"cause": WITHHELD}
            case "head":
                # It covers the private log. Without one, the next build concludes all anew.
                return {"fingerprint": ""}
            case "transitions":
                return {"reference": self._renamed(row["reference"])}
            case "stations":
                steps = {name: self._steps(row[name]) for name in ("statuses", "transitions")}
                return steps | {"conflict": row["conflict"] and self._renamed(row["conflict"])}
        return {}

    def _renamed(self, text: str) -> str:
        return self._named_file.sub(lambda found: self._file_names[found[0]], text)

    def _steps(self, text: str) -> str:
        steps = decode_transitions(text)
        return _json([replace(step, reference=self._renamed(step.reference)) for step in steps])

    def _verdicts(self) -> Iterator[_Row]:
        """Numbered anew, so that no gap tells of a suggestion."""
        keys = self._masked_address_keys()
        entries = review_log.standing_verdicts(review_log.log(self._connection))
        for number, entry in enumerate(entries, 1):
            key = keys.get(entry.address_key, without_cpf(entry.address_key))
            yield number, *review_log.stored_row(anonymous(replace(entry, address_key=key)))

    def _masked_address_keys(self) -> dict[str, str]:
        """A verdict must go on holding for an address in which a CPF is masked."""
        columns = schema.assertions.c
        query = select(columns.municipality_ibge, columns.address, columns.complement)
        reviewed = query.where(columns.cnpj.in_(select(schema.reviews.c.cnpj))).order_by(columns.id)
        return {
            f"{town}|{review_key(*lines)}": f"{town}|{review_key(*map(without_cpf, lines))}"
            for town, *lines in self._connection.execute(reviewed)
        }

    def _evidence(self, stored: Iterable[_Row]) -> Iterator[_Row]:
        """Each keeps its digest, by which the inputs name it."""
        towns = {given.run_id for given in self._inputs.values() if given.kind == LOCALIDADES}
        for digest, content in stored:
            if digest not in towns:
                rows = msgspec.msgpack.decode(zlib.decompress(content), type=list[msgspec.Raw])
                content = zlib.compress(msgspec.msgpack.encode(list(map(_masked_record, rows))))
            yield digest, content


def _public_name(given: Input) -> str:
    """People name files after people. Only what decides between two files is kept."""
    day = REDUCTIONS[given.scan.dataset].dated_part(given.file) if given.details.scan else ""
    return f"{given.kind}-{given.id}{day}"


def _without_place(given: Input) -> Input:
    """A path can be guessed from its digest. The series lets a later extract replace this one."""
    if not given.details.scan:
        return given
    return with_scan(given, path_digest="", note="", series=series_of(given))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _masked_record(packed: msgspec.Raw) -> msgspec.Raw:
    """One at a time, since a country's rows take ten times the memory once unpacked."""
    return msgspec.Raw(msgspec.msgpack.encode(_masked(msgspec.msgpack.decode(packed))))


def _masked_cell(value: object, column: str) -> object:
    if type(value) is not str or len(value) < _CPF_DIGITS or without_cpf(value) == value:
        return value
    try:
        document = msgspec.json.decode(value, type=list[Any] | dict[str, Any])
    except ValueError:
        return _masked(value, column)
    return _json(_masked(document))


def _masked(value: object, field: str = "") -> object:
    """Every text but an identifier, so that a new column or source is covered unasked."""
    if isinstance(value, dict):
        return {name: _masked(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_masked(each, field) for each in value]
    if not isinstance(value, str) or (masked := without_cpf(value)) == value:
        return value
    is_code = _IDENTIFYING_FIELD.fullmatch(field) or _HASH_OR_UUID.fullmatch(value)
    return value if is_code or is_valid(value) else masked
