"""Staged runs, what became of each, and the holds that keep a doubtful one from readers."""

from collections.abc import Collection, Sequence
from typing import Literal

import msgspec
from sqlalchemy import Connection, delete, func, insert, select

from postos.batch.format import REGISTRY_KEY
from postos.directory.stores import schema
from postos.domain.policy import MAX_QUARANTINED_SHARE, MAX_UF_DROP_SHARE

Outcome = Literal["applied", "stale", "held"]


class Run(msgspec.Struct, frozen=True):
    id: int
    run_id: str
    input_key: str
    reference: str
    edition: str
    loaded_at: str
    from_api: bool
    partial: bool
    input: int
    accepted: int
    duplicates: int
    quarantined: int
    stations_by_uf: dict[str, int]
    outcome: Outcome | None
    """None until reconciliation has seen the run."""
    note: str

    @property
    def is_registry(self) -> bool:
        return self.input_key == REGISTRY_KEY

    @property
    def is_settled(self) -> bool:
        """A held run is not, since it may be judged again."""
        return self.outcome in ("applied", "stale")


class RejectedRow(msgspec.Struct, frozen=True):
    row_locator: str
    reason: str
    detail: str
    cnpj: str | None
    edition: str
    run_id: str


def staged_runs(connection: Connection) -> list[Run]:
    """Without outcomes, which a role that may only stage cannot read."""
    columns = [schema.runs.c[name] for name in Run.__struct_fields__[:-2]]
    return [
        Run(*row[:-1], msgspec.json.decode(row[-1]), None, "")  # type: ignore[call-arg]
        for row in connection.execute(select(*columns).order_by(schema.runs.c.id))
    ]


def all_runs(connection: Connection) -> list[Run]:
    outcomes = {row.run: row for row in connection.execute(select(schema.run_outcomes))}
    return [
        msgspec.structs.replace(run, outcome=found.outcome, note=found.note)
        if (found := outcomes.get(run.id))
        else run
        for run in staged_runs(connection)
    ]


def record_outcome(connection: Connection, run: Run, outcome: Outcome, note: str = "") -> None:
    outcomes = schema.run_outcomes
    connection.execute(delete(outcomes).where(outcomes.c.run == run.id))
    connection.execute(insert(outcomes).values(run=run.id, outcome=outcome, note=note))


def latest_snapshots(runs: Sequence[Run]) -> dict[str, Run]:
    """For each UF, the newest whole snapshot that was applied."""
    applied = (run for run in runs if run.outcome == "applied" and not run.partial)
    in_order = sorted(applied, key=lambda run: (run.edition, run.id))
    return {uf: run for run in in_order for uf in run.stations_by_uf}


def open_holds(runs: Sequence[Run]) -> list[Run]:
    """Held runs that no snapshot loaded since has made moot."""
    newest = {
        (uf, run.from_api): run.id
        for run in runs
        if run.outcome == "applied" and not run.partial
        for uf in (*run.stations_by_uf, None)
    }
    return [
        run
        for run in runs
        if run.outcome == "held"
        and any(newest.get((uf, run.from_api), 0) < run.id for uf in run.stations_by_uf or [None])
    ]


def hold_reason(connection: Connection, run: Run, latest: dict[str, Run]) -> str | None:
    if run.quarantined > MAX_QUARANTINED_SHARE * run.input:
        first = rejected_rows(connection, [run.id], limit=1)[0]
        return (
            f"{run.quarantined:,} of {run.input:,} rows are quarantined, over "
            f"{MAX_QUARANTINED_SHARE:.0%} (such as {first.row_locator}: {first.detail})"
        )
    drops = [
        f"{uf} has {count:,} stations, down from {before:,}"
        for uf, count in run.stations_by_uf.items()
        if uf in latest
        and (before := latest[uf].stations_by_uf[uf]) - count > MAX_UF_DROP_SHARE * before
    ]
    if drops and not run.partial:
        return f"{'; '.join(drops)}: over {MAX_UF_DROP_SHARE:.0%} fewer, so the file may be cut"
    return None


def rejected_rows(
    connection: Connection, run_ids: Collection[int], limit: int | None = None
) -> list[RejectedRow]:
    rows, runs = schema.quarantine.c, schema.runs.c
    query = (
        select(rows.row_locator, rows.reason, rows.detail, rows.cnpj, runs.edition, runs.run_id)
        .where(rows.run.in_(run_ids), runs.id == rows.run)
        .order_by(rows.run, func.length(rows.row_locator), rows.id)
        .limit(limit)
    )
    return [RejectedRow(*row) for row in connection.execute(query)]


def rejection_counts(connection: Connection, run: Run) -> dict[str, int]:
    rows = schema.quarantine.c
    query = select(rows.reason, func.count()).where(rows.run == run.id).group_by(rows.reason)
    return dict(sorted((reason, count) for reason, count in connection.execute(query)))
