"""The files that the directory was given, a run each, and what became of them."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

import msgspec
from sqlalchemy import Connection, delete, func, insert, select

from postos.batch.format import REGISTRY_KEY
from postos.directory.inputs import retractions
from postos.directory.inputs.id_ranges import IdRanges
from postos.directory.stores import schema

Outcome = Literal["applied", "held"]
PRICES_KEY = "prices"


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """One reading of one file: the same bytes with another edition are another run."""

    id: int
    run_id: str
    input_key: str
    reference: str
    source_sha256: str
    edition: str
    loaded_at: str
    from_api: bool
    partial: bool
    input: int
    accepted: int
    duplicates: int
    quarantined: int
    stations_by_uf: dict[str, int]
    unstated: tuple[str, ...]
    """The fields of an assertion for which the file's layout has no column."""
    outcome: Outcome | None = None
    """None until it has been judged."""
    note: str = ""
    retraction: str | None = None
    """The reason, while the run is retracted."""

    @property
    def input_id(self) -> str:
        """Short enough to type, and the same in every workspace."""
        return hashlib.sha256(f"{self.run_id} {self.input_key}".encode()).hexdigest()[:12]

    @property
    def kind(self) -> str:
        return "anp-api" if self.from_api else "registry" if self.is_registry else self.input_key

    @property
    def is_registry(self) -> bool:
        return self.input_key == REGISTRY_KEY

    @property
    def state(self) -> Literal["applied", "held", "staged", "retracted"]:
        return "retracted" if self.retraction is not None else self.outcome or "staged"

    @property
    def rank(self) -> tuple[bool, bool, int, tuple[str, ...], int]:
        """Within an edition the lowest stands: whole before partial, the CSV before the API."""
        return self.partial, self.from_api, len(self.unstated), self.unstated, self.id


class RejectedRow(msgspec.Struct, frozen=True):
    row_locator: str
    reason: str
    detail: str
    cnpj: str | None
    edition: str
    run_id: str


def staged_runs(connection: Connection) -> list[Run]:
    """Without outcomes, which a role that may only stage cannot read."""
    columns = (column for column in schema.runs.c if column.name in Run.__struct_fields__)
    reasons, found = retractions.reasons(connection), []
    for row in connection.execute(select(*columns).order_by(schema.runs.c.id)):
        documents = {
            "stations_by_uf": msgspec.json.decode(row.stations_by_uf),
            "unstated": tuple(row.unstated.split()),
        }
        run = Run(**row._asdict() | documents)
        found.append(msgspec.structs.replace(run, retraction=reasons.get(run.input_id)))
    return found


def all_runs(connection: Connection) -> list[Run]:
    outcomes = {row.run: row for row in connection.execute(select(schema.run_outcomes))}
    return [
        msgspec.structs.replace(run, outcome=found.outcome, note=found.note)
        if (found := outcomes.get(run.id))
        else run
        for run in staged_runs(connection)
    ]


def applied_runs(connection: Connection, input_key: str | None = None) -> list[Run]:
    """Those that the directory is made of."""
    applied = (run for run in all_runs(connection) if run.state == "applied")
    return [run for run in applied if input_key in (None, run.input_key)]


def record_outcome(connection: Connection, run: Run, outcome: Outcome, note: str = "") -> None:
    outcomes = schema.run_outcomes
    connection.execute(delete(outcomes).where(outcomes.c.run == run.id))
    connection.execute(insert(outcomes).values(run=run.id, outcome=outcome, note=note))


def row_ids(connection: Connection, runs: Iterable[Run]) -> set[int]:
    """Of the samples, acts or other rows that these runs, all of one kind, state."""
    columns = schema.runs.c
    query = select(columns.row_ids).where(columns.id.in_([run.id for run in runs]))
    return {id_ for text in connection.scalars(query) for id_ in IdRanges.from_json(text)}


def latest_snapshots(runs: Iterable[Run]) -> dict[str, Run]:
    """For each UF, the newest whole snapshot that is applied."""
    applied = (run for run in runs if run.state == "applied" and not run.partial)
    in_order = sorted(applied, key=lambda run: (run.edition, run.id))
    return {uf: run for run in in_order for uf in run.stations_by_uf}


def open_holds(runs: Sequence[Run]) -> list[Run]:
    """Held runs that were not replaced since, by a sound snapshot or by another reading.

    A price file is replaced by a later one of as many rows, which is taken for the same one mended.
    """
    last_reading = {run.source_sha256: run for run in runs if run.retraction is None}
    latest = {
        from_api: latest_snapshots(run for run in runs if run.from_api == from_api)
        for from_api in (False, True)
    }

    def is_replaced(held: Run) -> bool:
        if not held.is_registry:
            mended = (r for r in runs if r.state == "applied" and r.id > held.id)
            return last_reading[held.source_sha256] is not held or any(
                (run.input_key, run.input) == (held.input_key, held.input) for run in mended
            )
        newer = {uf for uf, run in latest[held.from_api].items() if run.id > held.id}
        return last_reading[held.source_sha256] is not held or (
            bool(newer) and newer.issuperset(held.stations_by_uf)
        )

    return [run for run in runs if run.state == "held" and not is_replaced(run)]


def retracted_twin(
    connection: Connection, run: Run, known: Sequence[Run], any_edition: bool
) -> Run | None:
    """The retracted run that this one repeats. A corrected edition or encoding is no repeat."""
    readings = [
        other
        for other in known
        if (other.source_sha256, other.partial) == (run.source_sha256, run.partial)
        and other.id < run.id
        and (any_edition or other.edition == run.edition)
    ]
    if not readings or readings[-1].retraction is None:
        return None
    columns = schema.runs.c
    contents = select(columns.assertion_ids, columns.facts_ids, columns.row_ids).distinct()
    both = contents.where(columns.id.in_([run.id, readings[-1].id]))
    return readings[-1] if len(connection.execute(both).all()) == 1 else None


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
    return [RejectedRow(**row._asdict()) for row in connection.execute(query)]


def rejection_counts(connection: Connection, run: Run) -> dict[str, int]:
    rows = schema.quarantine.c
    query = select(rows.reason, func.count()).where(rows.run == run.id).group_by(rows.reason)
    return dict(sorted((reason, count) for reason, count in connection.execute(query)))
