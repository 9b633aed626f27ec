"""The database less what is private, as a dump that anyone may restore and go on from."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, Table, select

from postos.directory import review_log
from postos.directory.inputs import log
from postos.directory.inputs.kept_rows import KeptRows
from postos.directory.inputs.masking import masked, masked_row, stand_in
from postos.directory.stations.records import decode_transitions
from postos.directory.stores import copying, schema
from postos.domain.addresses.address import review_key
from postos.domain.identity.cnpj import without_cpf
from postos.domain.inputs import LOCALIDADES, Details, Gone, Input
from postos.domain.places.review import WITHHELD, anonymous
from postos.evidence.replacement import series_of
from postos.evidence.rows import digest
from postos.pipeline import dump_format
from postos.sources.publishers import REDUCTIONS

_Row = Sequence[Any]

# The large tables, which hold nothing but codes, days and numbers.
_WITHOUT_TEXT = (schema.price_observations, schema.survey_visits, schema.latest_prices)
_WITH_CHECKSUMS = (schema.assertions, schema.facts)
_NAMING_A_FILE = ("input_id", "run_id", "sha256")


def write_public_dump(connection: Connection, path: Path, dated: str) -> None:
    """The same bytes on either store, whatever private things the database holds."""
    public = _PublicRows(connection)
    # What the inputs may say of their evidence is known once that is masked.
    tables = dict.fromkeys((schema.kept_rows, *schema.metadata.tables.values()))
    with dump_format.writing(path) as writer:
        for table in tables:
            columns = [str(column.name) for column in table.c]
            writer.add_table(str(table.name), columns, public.rows(table))
        writer.add_manifest(writer.manifest(dated))


class _PublicRows:
    """Each table is asked for after those that it refers to."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._inputs = {given.id: given for given in log.all_inputs(connection)}
        self._file_names = {g.file: _public_name(g) for g in reversed(self._inputs.values())}
        longest_first = "|".join(map(re.escape, sorted(self._file_names, key=len, reverse=True)))
        # As a transition's reference and a conflict name one.
        self._named_file = re.compile(
            rf"(?<= in )(?:{longest_first})(?=$|, act | says )|^(?:{longest_first})(?= \()"
        )
        self._masked_digests: dict[str, str] = {}
        """For each list of kept rows, by its digest, that of the list once masked."""
        self._checksums: set[str] = set()
        """Those that are published."""

    def rows(self, table: Table) -> Iterable[_Row]:
        if table is schema.row_digests:
            return ()
        if table is schema.reviews:
            return self._verdicts()
        if table is schema.kept_rows:
            return self._evidence()
        stored = copying.read_rows(self._connection, table)
        if table is schema.supersessions:
            return (row for row in stored if self._checksums.issuperset(row[1:]))
        if table in _WITH_CHECKSUMS:
            return self._source_rows(table, stored)
        return stored if table in _WITHOUT_TEXT else self._edited(table, stored)

    def _source_rows(self, table: Table, stored: Iterable[_Row]) -> Iterator[_Row]:
        columns = table.c.keys()
        for row in stored:
            id_, cnpj, checksum, *values = public = masked_row(columns, row)
            if public != list(row):
                checksum = stand_in(id_)
            self._checksums.add(checksum)
            yield id_, cnpj, checksum, *values

    def _edited(self, table: Table, stored: Iterable[_Row]) -> Iterator[_Row]:
        columns = table.c.keys()
        for values in stored:
            row = dict(zip(columns, values, strict=True))
            row |= self._in_place_of_private(table, row)
            yield masked_row(columns, row.values())

    def _in_place_of_private(self, table: Table, row: dict[str, Any]) -> dict[str, Any]:
        match table.name:
            case "inputs":
                given = self._inputs[row["id"]]
                return {name: self._public(row[name]) for name in _NAMING_A_FILE} | {
                    "file": self._file_names[given.file],
                    "details": _json(self._details(given)),
                    "note": row["note"] and WITHHELD,
                }
            case "retractions":
                reason = row["reason"] and WITHHELD
                return {"input_id": self._public(row["input_id"]), "reason": reason}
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

    @cached_property
    def _stand_ins(self) -> dict[str, str]:
        """For the hash and ids of each file that may have held a CPF, which follow from its bytes.

        A small table could be written again from its rows, whichever of its columns are stored.
        """
        inputs = self._inputs.values()
        private = {given.sha256 for given in inputs if self._may_hold_cpf(given)}
        return {
            name: stand_in(given.id, len(name))
            for given in reversed(inputs)
            if given.sha256 in private
            for name in (given.input_id, given.run_id, given.sha256)
            if name
        }

    def _may_hold_cpf(self, given: Input) -> bool:
        if scan := given.details.scan:
            kept = filter(None, (scan.rows, scan.side_rows))
            return any(self._masked_digests.get(name) != name for name in kept)
        return given.kind != LOCALIDADES

    def _public(self, hash_or_id: str) -> str:
        return self._stand_ins.get(hash_or_id, hash_or_id)

    def _details(self, given: Input) -> Details:
        if scan := given.details.scan:
            scan = replace(
                scan,
                rows=self._masked_digests.get(scan.rows, WITHHELD),
                side_rows=scan.side_rows and self._masked_digests.get(scan.side_rows, WITHHELD),
                sought=self._masked_digests.get(scan.sought, ""),
                replaces=list(map(self._public, scan.replaces)),
                gone=[
                    Gone(self._public(g.older), self._public(g.newer), g.sites) for g in scan.gone
                ],
                note="",
                # A path can be guessed from its digest. The series lets a later extract replace it.
                path_digest="",
                series=series_of(given),
            )
        return replace(given.details, scan=scan, manifest_sha256="")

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

    def _evidence(self) -> Iterator[_Row]:
        """In the order of the inputs, since that of the digests would tell some of their bits."""
        kept, inputs = KeptRows(self._connection), self._inputs.values()
        for name in dict.fromkeys(given.run_id for given in inputs if given.kind == LOCALIDADES):
            if name in kept:
                yield name, zlib.compress(kept[name])
        scans = (given.scan for given in inputs if given.details.scan)
        for name in dict.fromkeys(n for s in scans for n in (s.rows, s.side_rows, s.sought)):
            if name in kept:
                rows = msgspec.msgpack.decode(kept[name], type=list[msgspec.Raw])
                content = msgspec.msgpack.encode(list(map(_masked_record, rows)))
                if (public := digest(content)) not in self._masked_digests.values():
                    yield public, zlib.compress(content)
                self._masked_digests[name] = public


def _public_name(given: Input) -> str:
    """People name files after people. Only what decides between two files is kept."""
    day = REDUCTIONS[given.scan.dataset].dated_part(given.file) if given.details.scan else ""
    return f"{given.kind}-{given.id}{day}"


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _masked_record(packed: msgspec.Raw) -> msgspec.Raw:
    """One at a time, since a country's rows take ten times the memory once unpacked."""
    record = masked(msgspec.msgpack.decode(packed))
    if isinstance(record, dict) and "source_sha256" in record:
        record["source_sha256"] = ""  # its input has it, or what stands in for it
    return msgspec.Raw(msgspec.msgpack.encode(record))
