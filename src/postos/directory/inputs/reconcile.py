"""Apply the registry snapshots of one edition to the stations."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from postos.directory.inputs import runs
from postos.directory.inputs.runs import Run
from postos.directory.inputs.staging import StagedAssertion, ids_in
from postos.directory.inputs.stations import StationRecord, Stations
from postos.directory.stores import schema
from postos.domain.address import postal_code
from postos.domain.errors import RefusedError
from postos.domain.registry import Facts
from postos.domain.states import Transition
from postos.domain.station import station_id
from postos.domain.succession import Tenure, successors
from postos.domain.text import compact

_COMPARED = (
    "legal_name brand address complement district municipality_ibge authorization_ref simp_ref"
).split()
_POINT_DECIMALS = 5  # about a metre: ANP's export rounds its points to a thousandth of a second


class _Snapshot(NamedTuple):
    run: Run
    current_ids: list[int]
    superseded_ids: list[int]
    facts_ids: list[int]


def judge(connection: Connection, group: Sequence[Run], accepted: Collection[str]) -> list[Run]:
    """Hold the doubtful runs of one edition, unless their run id is accepted; return the rest."""
    latest = runs.latest_snapshots(runs.all_runs(connection))
    passed = []
    for run in group:
        reason = runs.hold_reason(connection, run, latest) if run.is_registry else None
        if reason and run.run_id not in accepted:
            runs.record_outcome(connection, run, "held", reason)
        else:
            passed.append(run)
    return passed


def reconcile(connection: Connection, stations: Stations, group: Sequence[Run]) -> None:
    """`group` holds registry runs of one edition. Each gets its outcome."""
    known = runs.all_runs(connection)
    latest = runs.latest_snapshots(known)
    edition = group[0].edition
    stale_ufs = {uf for uf, run in latest.items() if run.edition > edition}
    seen: set[str] = set()
    # At one edition the first to speak stands, so the daily CSV goes before the API.
    for run in sorted(group, key=lambda run: (run.partial, run.from_api, run.id)):
        snapshot = _read_snapshot(connection, stations, run)
        tally: Counter[str] = Counter()
        _apply_rows(stations, snapshot, stale_ufs, tally)
        _apply_facts(stations, snapshot, tally)
        seen |= _cnpjs_in(connection, stations, snapshot)
        is_stale = bool(run.stations_by_uf) and stale_ufs.issuperset(run.stations_by_uf)
        runs.record_outcome(connection, run, "stale" if is_stale else "applied", _note(tally))
    whole = [run for run in group if not run.partial]
    # The CSV and the API of one day differ a little; a station in either is present.
    lanes = {run.from_api for run in whole}
    for run in known:
        if run.outcome == "applied" and run.edition == edition and run.from_api not in lanes:
            seen |= _cnpjs_in(connection, stations, _read_snapshot(connection, stations, run))
    judged_ufs = {uf for run in whole for uf in run.stations_by_uf} - stale_ufs
    _mark_absent(stations, seen, judged_ufs, edition)
    _link_successors(stations)


def _read_snapshot(connection: Connection, stations: Stations, run: Run) -> _Snapshot:
    columns = schema.runs.c
    query = select(columns.assertion_ids, columns.superseded_ids, columns.facts_ids)
    snapshot = _Snapshot(
        run, *map(ids_in, connection.execute(query.where(columns.id == run.id)).one())
    )
    stations.fetch(snapshot.current_ids + snapshot.superseded_ids, snapshot.facts_ids)
    return snapshot


def _cnpjs_in(connection: Connection, stations: Stations, snapshot: _Snapshot) -> set[str]:
    """A station whose row was quarantined is still in the registry."""
    rejected = runs.rejected_rows(connection, [snapshot.run.id])
    listed = {stations.assertions[id_].cnpj for id_ in snapshot.current_ids}
    return listed | {row.cnpj for row in rejected if row.cnpj}


def _apply_rows(
    stations: Stations, snapshot: _Snapshot, stale_ufs: set[str], tally: Counter[str]
) -> None:
    run, edition = snapshot.run, snapshot.run.edition
    for id_ in snapshot.current_ids:
        row = stations.assertions[id_]
        record = stations.records.get(row.cnpj)
        if row.uf in stale_ufs or (record and edition < record.last_seen):
            tally["stale"] += 1
        elif record is None:
            record = StationRecord(station_id(row.cnpj), row.cnpj, id_, edition, edition)
            stations.records[row.cnpj] = record
        else:
            record.in_latest_snapshot, record.successor_cnpj = True, None
            if edition > record.last_seen:
                record.assertion_id, record.last_seen, record.conflict = id_, edition, None
            elif id_ != record.assertion_id:
                _flag(
                    record, _difference(stations.assertions[record.assertion_id], row), run, tally
                )
    for id_ in snapshot.superseded_ids:
        row = stations.assertions[id_]
        record = stations.records.get(row.cnpj)
        if record and record.last_seen == edition:
            kept = stations.assertions[record.assertion_id]
            # An older act is history; between two rows of one date only a checksum chose.
            if kept.published_at == row.published_at:
                _flag(record, _difference(kept, row), run, tally)


def _apply_facts(stations: Stations, snapshot: _Snapshot, tally: Counter[str]) -> None:
    """Even a stale snapshot's, since a newer one of another layout may have stated none."""
    run, edition = snapshot.run, snapshot.run.edition
    for id_ in snapshot.facts_ids:
        cnpj, facts = stations.facts[id_]
        if record := stations.records.get(cnpj):
            _flag(record, _take_facts(stations, record, id_, edition), run, tally)
            if facts.status and record.last_seen == edition:
                _flag(record, _take_status(stations, record, facts.status, run), run, tally)


def _flag(record: StationRecord, difference: str | None, run: Run, tally: Counter[str]) -> None:
    if difference:
        record.conflict = f"{run.reference} ({run.edition or 'undated'}) {difference}"
        tally["conflicts"] += 1


def _difference(kept: StagedAssertion, other: StagedAssertion) -> str | None:
    differences = [
        f"{name} {theirs!r}"
        for name in _COMPARED
        if (ours := getattr(kept, name)) != (theirs := getattr(other, name))
        and compact(ours) != compact(theirs)
    ]
    if postal_code(kept.postal_code) != postal_code(other.postal_code):
        differences.append(f"postal_code {other.postal_code!r}")
    return f"gives {', '.join(differences)}" if differences else None


def _take_facts(stations: Stations, record: StationRecord, id_: int, edition: str) -> str | None:
    """Keep each kind of fact unless the station holds a newer one; say if they conflict."""
    facts = stations.facts_at(id_)
    difference = None
    for kind in ("points", "products", "trade_name"):
        if getattr(facts, kind) is None:
            continue
        held_id, held_edition = getattr(record, f"{kind}_id"), getattr(record, f"{kind}_edition")
        held = getattr(stations.facts_at(held_id), kind)
        if held_id is None or edition > held_edition or (edition == held_edition and not held):
            setattr(record, f"{kind}_id", id_)
            setattr(record, f"{kind}_edition", edition)
        elif edition == held_edition and _disagree(kind, stations.facts_at(held_id), facts):
            difference = f"gives other {kind}"
    return difference


def _disagree(kind: str, ours: Facts, theirs: Facts) -> bool:
    if kind != "points":
        return bool(getattr(theirs, kind)) and getattr(ours, kind) != getattr(theirs, kind)
    return any(
        abs((a or 0) - (b or 0)) > 10**-_POINT_DECIMALS
        for one in ours.points or ()
        for other in theirs.points or ()
        for a, b in ((one.latitude, other.latitude), (one.longitude, other.longitude))
    )


def _take_status(stations: Stations, record: StationRecord, status: str, run: Run) -> str | None:
    act = stations.assertions[record.assertion_id].authorization_ref
    states = [
        step.state for step in stations.history[record.cnpj] if step.machine == "authorization"
    ]
    # Being listed as active is no grant without the act that made it.
    if states[-1:] == [status] or (status == "authorized" and not act):
        return None
    reference = f"SITUACAO in {run.reference}" + (f", act {act}" if act else "")
    try:
        stations.add_transition(
            Transition(record.cnpj, "authorization", status, run.edition, "registry", reference)
        )
    except RefusedError as error:
        return f"says {status}, but {error}"
    return None


def _mark_absent(stations: Stations, seen: set[str], ufs: set[str], edition: str) -> None:
    for cnpj in stations.records.keys() - seen:
        record = stations.records[cnpj]
        if record.last_seen <= edition and stations.assertions[record.assertion_id].uf in ufs:
            record.in_latest_snapshot = False


def _link_successors(stations: Stations) -> None:
    def tenure(record: StationRecord) -> Tenure:
        return Tenure(stations.listing(record), record.first_seen, record.last_seen)

    records = stations.records.values()
    departed = [r for r in records if not r.in_latest_snapshot and r.successor_cnpj is None]
    if not departed:
        return
    since = min(record.first_seen for record in departed)
    arrived = (r for r in records if r.in_latest_snapshot and r.first_seen > since)
    for cnpj, successor in successors(map(tenure, departed), map(tenure, arrived)).items():
        stations.records[cnpj].successor_cnpj = successor


def _note(tally: Counter[str]) -> str:
    notes = []
    if tally["stale"]:
        notes.append(
            f"{tally['stale']:,} rows are older than the directory's and changed no listing"
        )
    if tally["conflicts"]:
        notes.append(
            f"{tally['conflicts']:,} rows conflict with standing evidence and wait in "
            "`postos review list` (if this file is the newer one, give it a later --edition)"
        )
    return "; ".join(notes)
