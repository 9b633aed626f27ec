"""The one table of inputs: what each file was, which rows it states, and what became of it."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Self

import msgspec
from sqlalchemy import Connection, func, insert, select, update

from postos.directory.inputs.masking import is_stand_in
from postos.directory.stores import schema
from postos.directory.stores.store import append_rows, last_id, plain_rows
from postos.domain.inputs import Details, Input, RejectedRow, State

_decode_ranges = msgspec.json.Decoder(list[tuple[int, int]]).decode


class IdRanges:
    """A set of ids, so that seeing a row again costs almost nothing.

    Each edge switches membership: the first on, the second off, and so on.
    """

    def __init__(self, edges: Iterable[int] = ()) -> None:
        self._edges = sorted(edges)

    @classmethod
    def of(cls, ids: Iterable[int]) -> Self:
        distinct = set(ids)
        return cls(distinct ^ {id_ + 1 for id_ in distinct})

    @classmethod
    def union(cls, sets: Iterable[Self]) -> Self:
        edges: list[int] = []
        spans = (span for ids in sets for span in ids.spans())
        for span in sorted(spans, key=lambda span: span.start):
            if edges and span.start <= edges[-1]:
                edges[-1] = max(edges[-1], span.stop)
            else:
                edges += span.start, span.stop
        return cls(edges)

    @classmethod
    def from_json(cls, text: str | bytes | msgspec.Raw) -> Self:
        edges = list(chain.from_iterable(_decode_ranges(text)))
        edges[1::2] = [last + 1 for last in edges[1::2]]
        return cls(edges)

    def to_json(self) -> str:
        """As `[[first, last], ...]`."""
        return msgspec.json.encode([(span.start, span.stop - 1) for span in self.spans()]).decode()

    def __contains__(self, id_: int) -> bool:
        return bisect_right(self._edges, id_) % 2 == 1

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(self.spans())

    def __xor__(self, other: Self) -> Self:
        return type(self)(set(self._edges) ^ set(other._edges))

    def __sub__(self, other: Self) -> Self:
        return self.union([self, other]) ^ other

    def __bool__(self) -> bool:
        return bool(self._edges)

    @property
    def edges(self) -> Sequence[int]:
        return self._edges

    def spans(self) -> Iterator[range]:
        return map(range, self._edges[::2], self._edges[1::2])


RowIds = Mapping[str, IdRanges]
"""By table, the rows that an input states."""

_inputs = schema.inputs.c
_PLAIN_FIELDS = [name for name in Input.__struct_fields__ if name != "details"]
_ALL = select(_inputs.details, *_inputs[*_PLAIN_FIELDS]).order_by(_inputs.id)
_RETRACTIONS = select(*schema.retractions.c["input_id", "reason"]).order_by(schema.retractions.c.id)
_decode_details = msgspec.json.Decoder(Details).decode
_decode_row_ids = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class QuarantinedRow(msgspec.Struct, frozen=True):
    row_locator: str
    reason: str
    detail: str
    cnpj: str | None
    edition: str
    run_id: str


def all_inputs(connection: Connection) -> list[Input]:
    """In the order given."""
    reasons, found = retractions(connection), []
    for details, *values in connection.execute(_ALL):
        fields = dict(zip(_PLAIN_FIELDS, values, strict=True))
        if reason := reasons.get(fields["input_id"]):
            fields |= {"state": "retracted", "note": reason}
        found.append(Input(**fields, details=_decode_details(details)))
    return found


def applied_inputs(connection: Connection) -> list[Input]:
    """Those that the directory is made of."""
    return [given for given in all_inputs(connection) if given.state == "applied"]


def add(
    connection: Connection,
    given: Input,
    now: str,
    row_ids: RowIds | None = None,
    rejected: Iterable[RejectedRow] = (),
) -> Input:
    """It commits with its rows, so an input is whole or does not exist."""
    given = msgspec.structs.replace(given, id=last_id(connection, schema.inputs) + 1, given_at=now)
    ranges = {table: msgspec.Raw(ids.to_json()) for table, ids in (row_ids or {}).items() if ids}
    documents = {"details": given.details, "row_ids": ranges}
    texts = {name: msgspec.json.encode(value).decode() for name, value in documents.items()}
    connection.execute(insert(schema.inputs).values(msgspec.structs.asdict(given) | texts))
    append_rows(connection, schema.quarantine, ((given.id, *row) for row in rejected))
    return given


def set_state(connection: Connection, given: Input, state: State, note: str = "") -> None:
    connection.execute(update(schema.inputs).filter_by(id=given.id).values(state=state, note=note))


def stated_rows(connection: Connection, inputs: Iterable[Input], table: str) -> list[IdRanges]:
    """For each of these inputs, in their order."""
    ids = [given.id for given in inputs]
    query = select(_inputs.id, _inputs.row_ids).where(_inputs.id.in_(ids))
    texts = dict(plain_rows(connection, query)) if ids else {}
    return [IdRanges.from_json(_decode_row_ids(texts[id_]).get(table, b"[]")) for id_ in ids]


def retractions(connection: Connection) -> dict[str, str | None]:
    """By input id, the reason of its last retraction, or None if it was reinstated since."""
    return dict(plain_rows(connection, _RETRACTIONS))


def record_retraction(connection: Connection, input_id: str, reason: str | None, now: str) -> None:
    """Without a reason, the input is reinstated."""
    append_rows(connection, schema.retractions, [(input_id, reason, now)])


def retracted_twin(
    connection: Connection, given: Input, known: Sequence[Input], any_edition: bool
) -> Input | None:
    """The retracted input that this one repeats. A corrected edition or encoding is no repeat."""
    if given.details.scan:
        return None
    own_rows = select(_inputs.row_ids).filter_by(id=given.id).correlate(None).scalar_subquery()
    with_same_rows = set(connection.scalars(select(_inputs.id).filter_by(row_ids=own_rows)))
    readings = [
        other
        for other in known
        # A release withholds the file's hash, which leaves its rows to know it by.
        if other.sha256 == given.sha256
        or (is_stand_in(other.sha256) and other.id in with_same_rows)
        if (other.partial, other.kind) == (given.partial, given.kind)
        and other.id < given.id
        and (any_edition or other.edition == given.edition)
    ]
    if readings and readings[-1].state == "retracted" and readings[-1].id in with_same_rows:
        return readings[-1]
    return None


def latest_snapshots(inputs: Iterable[Input]) -> dict[str, Input]:
    """For each UF, the newest whole snapshot that is applied."""
    applied = (given for given in inputs if given.state == "applied" and not given.partial)
    in_order = sorted(applied, key=lambda given: (given.edition, given.id))
    return {uf: given for given in in_order for uf in given.ufs}


def quarantined_rows(
    connection: Connection, ids: Collection[int], limit: int | None = None
) -> list[QuarantinedRow]:
    rows = schema.quarantine.c
    query = (
        select(*rows[*RejectedRow._fields], _inputs.edition, _inputs.run_id)
        .where(rows.input.in_(ids), _inputs.id == rows.input)
        .order_by(rows.input, func.length(rows.row_locator), rows.id)
        .limit(limit)
    )
    return [QuarantinedRow(**row._asdict()) for row in connection.execute(query)]


def rejection_counts(connection: Connection, given: Input) -> dict[str, int]:
    rows = schema.quarantine.c
    query = select(rows.reason, func.count()).where(rows.input == given.id).group_by(rows.reason)
    return dict(sorted((reason, count) for reason, count in connection.execute(query)))
