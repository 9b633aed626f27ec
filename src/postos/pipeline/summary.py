"""Account for every row of a build, and for what it changed."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection

from postos.directory.head import newest_generation, read_head
from postos.directory.inputs import runs
from postos.directory.queries.changes import count_changes
from postos.directory.queries.view import read_generation
from postos.domain.dates import last_possible_day
from postos.domain.places.location import count_pinned, tier_totals
from postos.domain.reports import CHANGE_KINDS, BuildResult, InputReport
from postos.pipeline.publishing import Publisher
from postos.pipeline.workspace import utc_now


def applied_run_ids(connection: Connection) -> set[str]:
    return {run.run_id for run in runs.applied_runs(connection)}


def summarise(
    connection: Connection,
    publisher: Publisher,
    run_ids: Collection[str] = (),
    applied_before: Collection[str] = (),
) -> BuildResult:
    head, made = read_head(connection), publisher.new_generations
    coverage = read_generation(connection, head.generation).coverage if head.generation else {}
    tiers = tier_totals(coverage.values())
    known = runs.all_runs(connection)
    own_runs = [run for run in known if run.run_id in run_ids]
    inputs = tuple(input_report(connection, run, run.run_id in applied_before) for run in own_runs)
    warnings = publisher.warnings + future_inputs(known)
    if head.rolled_back:
        warnings.append(
            f"readers stay on generation {head.generation} after a rollback; `postos publish` "
            f"moves them to {newest_generation(connection)}"
        )
    return BuildResult(
        generation=head.generation,
        new_generations=tuple(made),
        changed=bool(made),
        held=any(report.outcome == "held" for report in inputs),
        stations=sum(tiers.values()),
        pinned=count_pinned(tiers),
        tiers=tiers,
        changes=count_changes(connection, made[0] - 1, made[-1])
        if made
        else dict.fromkeys(CHANGE_KINDS, 0),
        inputs=inputs,
        warnings=tuple(warnings),
    )


def future_inputs(known: Iterable[runs.Run]) -> list[str]:
    """Version 0.1 took such dates, and each outranks every true one."""
    last_day = last_possible_day(utc_now()[:10])
    return [
        f"{run.reference} is dated {run.edition}, in the future, and so overrides every later "
        f"file; take it out with `postos retract {run.input_id} --reason TEXT`"
        for run in known
        if run.state == "applied" and run.edition > last_day
    ]


def input_report(connection: Connection, run: runs.Run, is_replay: bool = False) -> InputReport:
    reasons = runs.rejection_counts(connection, run)
    note = "" if is_replay else run.note
    if run.retraction is not None:
        note = (
            f"it was retracted ({run.retraction}) and stays so; "
            f"`postos reinstate {run.input_id}` puts it back"
        )
    if reasons and not note:
        first = runs.rejected_rows(connection, [run.id], limit=1)[0]
        note = f"`postos quarantine` lists the rows, such as {first.row_locator}: {first.detail}"
    return InputReport(
        file=run.reference,
        kind=run.kind,
        edition=run.edition or None,
        partial=run.partial and run.is_registry,
        run_id=run.run_id,
        outcome="unchanged" if is_replay else run.state,
        input=run.input,
        accepted=run.accepted,
        duplicates=run.duplicates,
        quarantined=run.quarantined,
        reasons=reasons,
        note=note,
        id=run.input_id,
    )
