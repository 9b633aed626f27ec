"""The reconciled stations: what the applied snapshots say of each, and how that changed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, starmap
from typing import Annotated, Any, Self

import msgspec
from msgspec.structs import astuple, replace
from sqlalchemy import ColumnElement, Connection, select, update

from postos.directory.inputs.snapshots import StoredRows, intern_assertions, intern_facts
from postos.directory.stores import schema
from postos.directory.stores.store import backend, intern, plain_rows
from postos.domain.addresses.address import Address, parse_address, postal_code
from postos.domain.fields import about
from postos.domain.identity.cnpj import without_cpf
from postos.domain.inputs import Input
from postos.domain.places.evidence import AnpPoint
from postos.domain.places.geo import haversine_m
from postos.domain.places.location import Listing
from postos.domain.policy import MIN_MOVE_M
from postos.domain.registry import Assertion
from postos.domain.states import Transition
from postos.domain.station import station_id
from postos.domain.text import compact

RECONCILE_VERSION = 1
"""Raise this when the same inputs would give other stations, so that they are reconciled again."""

decode_transitions = msgspec.json.Decoder(list[Transition]).decode
# One build asks for each address several times.
_parsed = lru_cache(maxsize=131_072)(parse_address)

Differences = dict[str, tuple[Any, Any]]
"""The old and the new value of each field that differs; an absent one is None."""

_COMPARED_FIELDS = (
    "legal_name brand address complement district postal_code municipality_ibge authorization_ref "
    "simp_ref authorized_on brand_since"
).split()
_FREE_TEXTS = ("legal_name", "trade_name", "address", "complement", "district")


class StationRecord(msgspec.Struct, frozen=True, gc=False):
    """A row of `stations`. The lists stay JSON, since they are mostly empty and rarely read."""

    station_id: str
    cnpj: str
    assertion_id: int
    first_seen: str
    last_seen: str
    in_latest_snapshot: bool
    successor_cnpj: str | None
    conflict: str | None
    """How two sources disagree at the edition last seen."""
    points_id: int | None
    products_id: int | None
    trade_name_id: int | None
    municipality_ibge: str
    uf: str
    statuses: str = "[]"
    """What SITUACAO said: the first and the last edition of each stretch."""
    transitions: str = "[]"
    """The statuses and acts that took effect."""
    registry_history: str = "[]"


def published_state(record: StationRecord) -> tuple[object, ...]:
    """All that can alter a published station. Readers look up when a listed one was last seen."""
    return (
        record.assertion_id,
        record.points_id,
        record.products_id,
        record.trade_name_id,
        record.first_seen,
        record.in_latest_snapshot or record.last_seen,
        record.successor_cnpj,
        record.transitions,
        record.conflict is None,
    )


@dataclass
class Stations:
    """The stations that `inputs` lead to. It lives within one transaction."""

    rows: StoredRows
    inputs: Sequence[Input]
    records: dict[str, StationRecord]
    stored: Mapping[str, StationRecord] | None = None
    """What the table holds, if they were continued from that, which spares reading it twice."""

    @classmethod
    def read(cls, connection: Connection, inputs: Sequence[Input]) -> Self:
        """The table's stations, which the caller knows to be made of exactly these inputs."""
        records = _stored_records(connection)
        return cls(StoredRows(connection), inputs, dict(records), records)

    def address(self, record: StationRecord) -> Address:
        row = self.rows.assertions[record.assertion_id]
        return _parsed(row.address, row.complement)

    def anp_point(self, record: StationRecord) -> AnpPoint | None:
        """Of several points for one station none is picked: it counts as an unreadable one."""
        points = self.rows.facts_at(record.points_id).points
        if not points:
            return None
        if len(points) == 1 or len({(p.latitude, p.longitude) for p in points}) == 1:
            return points[0]
        return replace(points[0], latitude=None, longitude=None)

    def listing(self, record: StationRecord) -> Listing:
        return listing_of(
            self.rows.assertions[record.assertion_id],
            trade_name=self.rows.facts_at(record.trade_name_id).trade_name or "",
            anp_point=self.anp_point(record),
            in_latest_snapshot=record.in_latest_snapshot,
            succeeded=record.successor_cnpj is not None,
        )

    def listings(self, cnpjs: Iterable[str]) -> list[Listing]:
        records = [self.records[cnpj] for cnpj in sorted(cnpjs)]
        self.load_rows(records)
        return list(map(self.listing, records))

    def load_rows(self, records: Iterable[StationRecord]) -> None:
        records = list(records)
        self.rows.assertions.load(record.assertion_id for record in records)
        self.rows.facts.load(
            id_ for r in records for id_ in (r.points_id, r.products_id, r.trade_name_id) if id_
        )

    def save(self) -> bool:
        """Write what differs from the table. True if readers would see more than a new day."""
        connection = self.rows.connection
        self._store_merged_rows()
        stored = _stored_records(connection) if self.stored is None else dict(self.stored)
        self._redate(stored)
        differing = (c for c, record in self.records.items() if record != stored.get(c))
        changed = [self.records[cnpj] for cnpj in sorted(differing)]
        removed = [stored[cnpj] for cnpj in stored.keys() - self.records.keys()]
        _write_records(connection, changed)
        _write_records(connection, removed, removed=True)
        with_steps = (record.transitions for record in changed if record.transitions != "[]")
        log_transitions(connection, chain.from_iterable(map(decode_transitions, with_steps)))
        return bool(removed) or any(
            new.cnpj not in stored or published_state(stored[new.cnpj]) != published_state(new)
            for new in changed
        )

    def _redate(self, stored: dict[str, StationRecord]) -> None:
        """Most stations only move from one last edition to another, which takes one statement."""
        old, new = (
            max((record.last_seen for record in records.values()), default="")
            for records in (stored, self.records)
        )
        if stored and old != new:
            redating = update(schema.stations).filter_by(last_seen=old).values(last_seen=new)
            self.rows.connection.execute(redating)
            stored |= {
                c: replace(r, last_seen=new) for c, r in stored.items() if r.last_seen == old
            }

    def _store_merged_rows(self) -> None:
        """Give them their lasting ids."""
        rows, records = self.rows, self.records
        merged = [record for record in records.values() if record.assertion_id < 0]
        ids = intern_assertions(rows.connection, (rows.assertions[r.assertion_id] for r in merged))
        for record, id_ in zip(merged, ids, strict=True):
            records[record.cnpj] = replace(record, assertion_id=id_)
        merged = [record for record in records.values() if (record.products_id or 0) < 0]
        facts = ((record.cnpj, rows.facts_at(record.products_id)) for record in merged)
        for record, id_ in zip(merged, intern_facts(rows.connection, facts), strict=True):
            records[record.cnpj] = replace(record, products_id=id_)


def log_transitions(connection: Connection, steps: Iterable[Transition]) -> list[int]:
    """Append the steps that the log lacks, and give every step's id."""
    rows = list(map(astuple, steps))
    return intern(connection, schema.transitions, rows, len(Transition.__struct_fields__))


def _write_records(
    connection: Connection, records: Iterable[StationRecord], removed: bool = False
) -> None:
    """A station that no input lists any more keeps its row, since reviews and acts refer to it."""
    rows = ((*astuple(record), removed) for record in records)
    backend(connection.dialect.name).upsert_rows(connection, schema.stations, rows)


def listing_of(
    row: Assertion,
    *,
    trade_name: str = "",
    anp_point: AnpPoint | None = None,
    in_latest_snapshot: bool = True,
    succeeded: bool = False,
) -> Listing:
    return Listing(
        cnpj=row.cnpj,
        legal_name=row.legal_name,
        address=_parsed(row.address, row.complement),
        municipality=row.municipality,
        municipality_ibge=row.municipality_ibge,
        uf=row.uf,
        trade_name=trade_name,
        brand=row.brand,
        complement=row.complement,
        district=row.district,
        postal_code=postal_code(row.postal_code),
        authorized_on=row.authorized_on,
        brand_since=row.brand_since,
        anp_point=anp_point,
        in_latest_snapshot=in_latest_snapshot,
        succeeded=succeeded,
    )


def current_assertions(
    connection: Connection, which: ColumnElement[bool] = ~schema.stations.c.removed
) -> list[Assertion]:
    """What the registry last said of these stations, by default the published ones."""
    is_current = schema.assertions.c.id == schema.stations.c.assertion_id
    query = select(schema.assertions).where(is_current, which)
    return [Assertion(*row[1:]) for row in plain_rows(connection, query)]


def stored_listing(connection: Connection, cnpj: str) -> Listing:
    records = _stored_records(connection, schema.stations.c.cnpj == cnpj)
    return Stations(StoredRows(connection), [], records).listing(records[cnpj])


def _stored_records(
    connection: Connection, *which: ColumnElement[bool]
) -> dict[str, StationRecord]:
    columns = schema.stations.c
    query = select(*columns[*StationRecord.__struct_fields__]).where(~columns.removed, *which)
    records = starmap(StationRecord, connection.execute(query).all())
    return {record.cnpj: record for record in records}


class RegistryRevision(msgspec.Struct, frozen=True):
    edition: Annotated[str | None, about("Absent if the file was undated", "2026-06-01")]
    fields: Annotated[
        Differences,
        about(
            "Old and new values; empty in the edition that first listed it",
            {"brand": ["ALE", "RAIZEN"]},
        ),
    ]


decode_revisions = msgspec.json.Decoder(list[RegistryRevision]).decode


def differences(stations: Stations, old: StationRecord, new: StationRecord) -> Differences:
    """Another spelling is no difference, nor is a fact that no earlier file had a column for."""
    rows, found = stations.rows, Differences()
    if old.assertion_id != new.assertion_id:
        before, after = rows.assertions[old.assertion_id], rows.assertions[new.assertion_id]
        for name in _COMPARED_FIELDS:
            ours, theirs = getattr(before, name), getattr(after, name)
            if ours != theirs and compact(ours) != compact(theirs):
                found[name] = ours or None, theirs or None
    for name, old_id, new_id in (
        ("trade_name", old.trade_name_id, new.trade_name_id),
        ("products", old.products_id, new.products_id),
    ):
        if old_id not in (None, new_id):
            ours, theirs = (getattr(rows.facts_at(id_), name) for id_ in (old_id, new_id))
            found |= {name: (ours or None, theirs or None)} if ours != theirs else {}
    if old.points_id not in (None, new.points_id):
        points = map(stations.anp_point, (old, new))
        here, there = (point.in_brazil if point else None for point in points)
        if haversine_m(*here, *there) >= MIN_MOVE_M if here and there else here != there:
            found["anp_point"] = here, there
    if old.in_latest_snapshot != new.in_latest_snapshot:
        found["in_latest_snapshot"] = old.in_latest_snapshot, new.in_latest_snapshot
    if old.successor_cnpj != new.successor_cnpj:
        ids = [cnpj and station_id(cnpj) for cnpj in (old.successor_cnpj, new.successor_cnpj)]
        found["succeeded_by"] = ids[0], ids[1]
    return found | {name: _masked(*found[name]) for name in _FREE_TEXTS if name in found}


def _masked(old: str | None, new: str | None) -> tuple[str | None, str | None]:
    return old and without_cpf(old), new and without_cpf(new)
