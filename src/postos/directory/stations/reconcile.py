"""The stations as a function of the applied inputs, taken in edition order.

A new day continues from the stored stations. Anything else (an older edition, a retraction, a past
day) starts from nothing and takes the same steps. Each step visits only the stations of which two
consecutive editions say different things, so a year of editions costs little more than one.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, select

from postos.directory.inputs import log
from postos.directory.inputs.log import IdRanges
from postos.directory.inputs.snapshots import StoredRows
from postos.directory.stations.editions import Edition, Merger, editions_of
from postos.directory.stations.records import (
    RegistryRevision,
    StationRecord,
    Stations,
    decode_revisions,
    decode_transitions,
    differences,
)
from postos.directory.stores import schema
from postos.domain.identity.succession import Tenure, shared_points, successors
from postos.domain.inputs import ACTS, Input
from postos.domain.states import Transition, take_in_order


def deciding(inputs: Iterable[Input]) -> list[Input]:
    """Those that bear on what a station is: snapshots and tables of acts."""
    return [given for given in inputs if given.is_snapshot or given.kind == ACTS]


def stations_of(
    connection: Connection,
    inputs: Iterable[Input],
    published: Iterable[Input] | None = None,
    until: str | None = None,
) -> Stations:
    """Both lists are of applied inputs; `published` are those behind the stored stations, if known.

    `until` leaves out the editions and acts of later days.
    """
    inputs = deciding(inputs)
    if published is not None and [g.id for g in deciding(published)] == [g.id for g in inputs]:
        return Stations.read(connection, inputs)
    kept = [g for g in inputs if until is None or not g.is_snapshot or g.edition <= until]
    return continued(Stations(StoredRows(connection), [], {}), kept, until)


def continued(base: Stations, later: Sequence[Input], until: str | None = None) -> Stations:
    """New stations, from those of `base` and inputs whose editions all come after its own."""
    stations = Stations(base.rows, [*base.inputs, *later], dict(base.records), base.stored)
    connection = base.rows.connection
    day = max((given.edition for given in base.inputs if given.is_snapshot), default="")
    last = Edition(connection, (r for r in base.inputs if r.is_snapshot and r.edition == day))
    reconciler = _Reconciler(stations, last)
    for edition in editions_of(connection, later):
        reconciler.apply(edition)
    reconciler.finish()
    _settle_states(stations, _acts_by_station(connection, stations.inputs), until)
    return stations


class _Reconciler:
    def __init__(self, stations: Stations, previous: Edition) -> None:
        self._stations, self._records, self._previous = stations, stations.records, previous
        # These were listed on the previous day. Their `last_seen` is set once, when they leave
        # or at the end, so that an unchanged station need not be visited.
        self._listed = {c for c, r in self._records.items() if r.last_seen == previous.day}
        # A conflict and a status name their file, and so differ from day to day.
        self._restated = {c for c, r in self._records.items() if _names_its_file(r)}
        self._by_town: dict[str, set[str]] = defaultdict(set)
        for cnpj, record in self._records.items():
            self._by_town[record.municipality_ibge].add(cnpj)

    def apply(self, edition: Edition) -> None:
        cnpjs = self._to_visit(edition)
        before = {cnpj: self._records[cnpj] for cnpj in cnpjs if cnpj in self._records}
        merger, towns = Merger(self._stations.rows, edition), set()
        for cnpj in cnpjs:
            old = before.get(cnpj)
            if new := merger.merged(cnpj, old):
                self._listed.add(cnpj)
            elif old:
                new = self._unlisted(old, edition)
            if new and new != old:
                towns |= self._put(old, new)
        for town in towns:
            for record in self._link_successors(town):
                before.setdefault(record.cnpj, record)
        for cnpj, old in before.items():
            self._add_revision(old, self._records[cnpj], edition.day)
        self._previous = edition

    def finish(self) -> None:
        for cnpj in self._listed:
            if self._records[cnpj].last_seen != self._previous.day:
                self._records[cnpj] = replace(self._records[cnpj], last_seen=self._previous.day)

    def _to_visit(self, edition: Edition) -> set[str]:
        rows = self._stations.rows
        cnpjs = edition.differing_cnpjs(self._previous, rows) | self._restated
        if ufs := edition.whole_ufs - self._previous.whole_ufs:
            cnpjs |= {cnpj for cnpj, record in self._records.items() if record.uf in ufs}
        for cache in (rows.assertions, rows.facts) if cnpjs else ():
            cache.load(id_ for cnpj in cnpjs for id_ in cache.owners.ids_by_cnpj.get(cnpj, ()))
        return cnpjs

    def _unlisted(self, record: StationRecord, edition: Edition) -> StationRecord:
        if record.cnpj in self._listed:
            self._listed.remove(record.cnpj)
            record = replace(record, last_seen=self._previous.day)
        # A station whose row was quarantined is still in the registry.
        if record.uf in edition.whole_ufs and record.cnpj not in edition.quarantined:
            record = replace(record, in_latest_snapshot=False)
        return record

    def _put(self, old: StationRecord | None, new: StationRecord) -> set[str]:
        """Returns the towns that it concerns."""
        self._records[new.cnpj] = new
        (self._restated.add if _names_its_file(new) else self._restated.discard)(new.cnpj)
        if old:
            self._by_town[old.municipality_ibge].remove(old.cnpj)
        self._by_town[new.municipality_ibge].add(new.cnpj)
        return {new.municipality_ibge, (old or new).municipality_ibge}

    def _link_successors(self, town: str) -> list[StationRecord]:
        """Returns the records that gained a successor, as they were."""
        stations, records = self._stations, [self._records[cnpj] for cnpj in self._by_town[town]]
        departed = [r for r in records if not r.in_latest_snapshot and r.successor_cnpj is None]
        since = min((record.first_seen for record in departed), default=None)
        if since is None:
            return []
        arrived = [r for r in records if r.in_latest_snapshot and r.first_seen > since]
        if not arrived:
            return []
        stations.load_rows(records)
        shared = shared_points(map(stations.anp_point, records))
        found = successors(self._tenures(departed), self._tenures(arrived), shared)
        linked = [record for record in departed if record.cnpj in found]
        for record in linked:
            self._records[record.cnpj] = replace(record, successor_cnpj=found[record.cnpj])
        return linked

    def _tenures(self, records: Iterable[StationRecord]) -> list[Tenure]:
        return [Tenure(self._stations.listing(r), r.first_seen, r.last_seen) for r in records]

    def _add_revision(self, old: StationRecord, new: StationRecord, day: str) -> None:
        if fields := differences(self._stations, old, new):
            revisions = [*decode_revisions(new.registry_history), RegistryRevision(day, fields)]
            text = msgspec.json.encode(revisions).decode()
            self._records[new.cnpj] = replace(new, registry_history=text)


def _names_its_file(record: StationRecord) -> bool:
    return record.conflict is not None or record.statuses != "[]"


def _acts_by_station(
    connection: Connection, inputs: Iterable[Input]
) -> dict[str, list[Transition]]:
    """In the order in which they were first recorded."""
    tables, table = (given for given in inputs if given.kind == ACTS), schema.transitions
    ids, found = IdRanges.union(log.stated_rows(connection, tables, table.name)), defaultdict(list)
    recorded = select(table).where(table.c.source != "registry").order_by(table.c.id)
    for id_, *values in connection.execute(recorded) if ids else ():
        if id_ in ids:
            step = Transition(*values)
            found[step.cnpj].append(step)
    return found


def _settle_states(
    stations: Stations, recorded: dict[str, list[Transition]], until: str | None
) -> None:
    """Take each station's statuses and acts by date. A status that cannot follow is a conflict."""
    records = stations.records
    concerned = [r for cnpj, r in records.items() if r.statuses != "[]" or cnpj in recorded]
    stations.load_rows(concerned)
    for record in concerned:
        statuses, conflict = decode_transitions(record.statuses), record.conflict
        steps = statuses + recorded.get(record.cnpj, [])
        steps = [step for step in steps if until is None or step.effective_on <= until]
        taken, refusals = take_in_order(steps, stations.address(record))
        for last in statuses[-1:]:
            if last in refusals and last.effective_on == record.last_seen:
                conflict = conflict or f"{last.reference} says {last.state}, but {refusals[last]}"
        transitions = msgspec.json.encode(taken).decode()
        records[record.cnpj] = replace(record, transitions=transitions, conflict=conflict)
