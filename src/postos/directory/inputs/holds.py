"""Judge new snapshots: one that is broken or implausible is kept from readers until accepted."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import date

import msgspec
from sqlalchemy import Connection

from postos.directory.inputs import runs
from postos.directory.inputs.damage import damage, is_many
from postos.directory.inputs.reconcile import continued, deciding_runs, stations_of
from postos.directory.inputs.runs import Run
from postos.directory.inputs.stations import StationRecord, Stations
from postos.domain import policy

_DAYS_PER_MONTH = 365.25 / 12
_PARTIAL_HINT = "if it holds only some stations on purpose, give it again with --partial"
# The share of the absent that must have one brand or town for that to be named as the cause.
_TELLING_SHARE = 0.8


def judge(
    connection: Connection, group: Sequence[Run], accepted: Collection[str]
) -> Stations | None:
    """Apply or hold each snapshot of one edition, by what it would do to the days before it.

    A run whose run id is `accepted` is never held. Returns the stations, unless nothing was
    applied or a later edition is yet to be laid over them.
    """
    edition, known = group[0].edition, deciding_runs(connection)
    base = stations_of(connection, [r for r in known if not r.is_registry or r.edition < edition])
    standing = [run for run in known if run.is_registry and run.edition == edition]
    newest = max((run.edition for run in known if run.is_registry), default="")
    before, result = continued(base, standing) if standing else base, None
    for run in sorted(group, key=lambda run: run.rank):
        with_it = [*standing, msgspec.structs.replace(run, outcome="applied")]
        after = continued(base, with_it)
        if run.run_id not in accepted and (reason := _hold_reason(run, before, after)):
            runs.record_outcome(connection, run, "held", reason)
            continue
        note = _history_note(run, known) or _conflict_note(before, after)
        runs.record_outcome(connection, run, "applied", note)
        standing, before, result = with_it, after, after
    return result if edition >= newest else None


def too_many_quarantined(connection: Connection, run: Run) -> str:
    """A reason to hold a file of any kind, or nothing."""
    if run.quarantined <= policy.MAX_QUARANTINED_SHARE * run.input:
        return ""
    first = runs.rejected_rows(connection, [run.id], limit=1)[0]
    return (
        f"{run.quarantined:,} of {run.input:,} rows are quarantined, over "
        f"{policy.MAX_QUARANTINED_SHARE:.0%} (such as {first.row_locator}: {first.detail})"
    )


def _hold_reason(run: Run, before: Stations, after: Stations) -> str:
    connection = before.rows.connection
    if reason := too_many_quarantined(connection, run):
        return reason
    nearest = _nearest_snapshots(runs.applied_runs(connection), run.edition)
    return _drops(run, nearest) or "; ".join(
        (*_absences(run, before, after, nearest), *damage(run, before, after))
    )


def _nearest_snapshots(applied: Sequence[Run], edition: str) -> dict[str, Run]:
    """For each UF, the last whole snapshot up to that day, or else the first after it."""
    later = sorted((r for r in applied if r.edition > edition), key=lambda run: run.edition)
    following = {uf: run for run in reversed(later) if not run.partial for uf in run.stations_by_uf}
    return following | runs.latest_snapshots(run for run in applied if run.edition <= edition)


def _drops(run: Run, nearest: dict[str, Run]) -> str:
    drops = [
        f"{uf} has {count:,} stations, down from {other:,}"
        for uf, count in run.stations_by_uf.items()
        if uf in nearest
        and (other := nearest[uf].stations_by_uf[uf]) - count > policy.MAX_UF_DROP_SHARE * other
    ]
    if not drops or run.partial:
        return ""
    return (
        f"{'; '.join(drops)}: over {policy.MAX_UF_DROP_SHARE:.0%} fewer, so the file may be cut "
        f"or filtered; {_PARTIAL_HINT}"
    )


def _absences(
    run: Run, before: Stations, after: Stations, nearest: dict[str, Run]
) -> Iterator[str]:
    present = [record for record in before.records.values() if record.in_latest_snapshot]
    totals, gone = Counter(record.uf for record in present), defaultdict(list)
    for record in present:
        if not after.records[record.cnpj].in_latest_snapshot:
            gone[record.uf].append(record)
    for uf, records in sorted(gone.items()):
        months = _months_between(nearest[uf].edition if uf in nearest else "", run.edition)
        usual = policy.MAX_ABSENT_SHARE + policy.MAX_ABSENT_SHARE_PER_MONTH * months
        if is_many(len(records), totals[uf], usual):
            yield (
                f"{len(records):,} of {totals[uf]:,} stations in {uf} would go absent, over "
                f"{usual:.1%}{_in_common(before, records)}, so the file may be filtered; "
                f"{_PARTIAL_HINT}"
            )


def _months_between(earlier: str, later: str) -> float:
    if not earlier or earlier > later:
        return 0
    return (date.fromisoformat(later) - date.fromisoformat(earlier)).days / _DAYS_PER_MONTH


def _in_common(stations: Stations, records: list[StationRecord]) -> str:
    stations.load_rows(records)
    rows = [stations.rows.assertions[record.assertion_id] for record in records]
    for name in ("brand", "municipality"):
        ((value, count),) = Counter(getattr(row, name) for row in rows).most_common(1)
        if value and count >= _TELLING_SHARE * len(rows):
            return f" ({count:,} of them with the {name} {value})"
    return ""


def _history_note(run: Run, known: Sequence[Run]) -> str:
    ufs = run.stations_by_uf.keys()
    editions = (r.edition for r in known if r.is_registry and ufs & r.stations_by_uf.keys())
    newest = max(editions, default="")
    return f"it fills in history before {newest}" if newest > run.edition else ""


def _conflict_note(before: Stations, after: Stations) -> str:
    conflicts = sum(
        record.conflict is not None
        and (cnpj not in before.records or before.records[cnpj].conflict != record.conflict)
        for cnpj, record in after.records.items()
    )
    if not conflicts:
        return ""
    return (
        f"{conflicts:,} rows conflict with standing evidence and wait in `postos review list` "
        "(if this file is the newer one, give it a later --edition)"
    )
