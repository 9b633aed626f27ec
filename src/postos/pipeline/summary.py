"""Account for every row of a build, and for what it changed."""

from collections.abc import Collection

from sqlalchemy import Connection

from postos.directory.generations.head import newest_generation, read_head
from postos.directory.inputs import runs
from postos.directory.queries.history import KINDS, count_changes
from postos.directory.queries.view import read_generation
from postos.domain.location import count_pinned, tier_totals
from postos.domain.reports import BuildResult, InputReport
from postos.pipeline.publishing import Publisher


def settled_run_ids(connection: Connection) -> set[str]:
    return {run.run_id for run in runs.all_runs(connection) if run.is_settled}


def summarise(
    connection: Connection,
    publisher: Publisher,
    run_ids: Collection[str] = (),
    settled_before: Collection[str] = (),
) -> BuildResult:
    head, made = read_head(connection), publisher.new_generations
    coverage = read_generation(connection, head.generation).coverage if head.generation else {}
    tiers = tier_totals(coverage.values())
    own_runs = [run for run in runs.all_runs(connection) if run.run_id in run_ids]
    inputs = tuple(input_report(connection, run, run.run_id in settled_before) for run in own_runs)
    warnings = list(publisher.warnings)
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
        else dict.fromkeys(KINDS, 0),
        inputs=inputs,
        warnings=tuple(warnings),
    )


def input_report(connection: Connection, run: runs.Run, is_replay: bool = False) -> InputReport:
    reasons = runs.rejection_counts(connection, run)
    note = "" if is_replay else run.note
    if reasons and not note:
        first = runs.rejected_rows(connection, [run.id], limit=1)[0]
        note = f"`postos quarantine` lists the rows, such as {first.row_locator}: {first.detail}"
    kind = "anp-api" if run.from_api else "registry" if run.is_registry else run.input_key
    return InputReport(
        file=run.reference,
        kind=kind,
        edition=run.edition or None,
        partial=run.partial and run.is_registry,
        run_id=run.run_id,
        outcome="unchanged" if is_replay else run.outcome or "staged",
        input=run.input,
        accepted=run.accepted,
        duplicates=run.duplicates,
        quarantined=run.quarantined,
        reasons=reasons,
        note=note,
    )
