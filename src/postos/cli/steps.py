"""The steps of a build, singly, and the commands that maintain a workspace."""

from collections import Counter
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID

import typer

from postos.cli import options as opt
from postos.cli.build import finish, print_input, print_warnings
from postos.cli.present import accounting, counted, print_json, progress_bars, say, warn


def prepare(
    files: Annotated[list[Path], typer.Argument(help="One registry snapshot, and PMQC files.")],
    out: Annotated[Path, typer.Option(help="The batch folder to write.")],
    municipalities: Annotated[
        Path | None, typer.Option(help="An alias file, in place of the bundled table.")
    ] = None,
    contract: Annotated[
        Literal["v1", "v2"], typer.Option(help="v2 accepts reversed dates.")
    ] = "v1",
    run_id: Annotated[UUID | None, typer.Option(help="Else derived from the inputs.")] = None,
    edition: opt.Edition = None,
    encoding: opt.Encoding = None,
    partial: opt.Partial = False,
    workspace: Annotated[Path | None, typer.Option(help="Accepted, and not needed.")] = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Write a station-batch-v1 folder from registry and PMQC files."""
    from postos.pipeline.prepare import PrepareOptions, prepare_files

    chosen_id = str(run_id) if run_id else None
    options = PrepareOptions(municipalities, contract, chosen_id, edition, encoding, partial)
    with progress_bars() as progress:
        manifest, written, warnings = prepare_files(files, out, options, progress)
    for warning in warnings:
        warn(warning)
    if as_json:
        print_json(manifest)
        return
    for source in manifest.inputs:
        counts = manifest.counts[source.key]
        line = accounting(counts.input, counts.accepted, counts.duplicates, counts.quarantined)
        say(f"{source.reference}: {line}")
    say(f"Wrote batch {manifest.run_id} to {out}." if written else f"Nothing changed in {out}.")


def load(
    directory: Annotated[Path, typer.Argument(help="A batch folder.")],
    workspace: opt.WorkspaceOption = None,
    accept_held: opt.AcceptHeld = False,
    as_json: opt.JsonOption = False,
) -> None:
    """Verify a batch, stage it and publish it."""
    from postos.pipeline import steps

    with opt.open_workspace(workspace) as opened, progress_bars() as progress:
        result = steps.load(opened, directory, accept_held, progress)
    finish(result, as_json)


def extract(
    files: Annotated[list[Path], typer.Argument(help="OSM, CNEFE, Receita, Overture, boundaries.")],
    workspace: opt.WorkspaceOption = None,
    accept_held: opt.AcceptHeld = False,
    as_json: opt.JsonOption = False,
) -> None:
    """Reduce big sources to evidence, which the next publish uses."""
    from postos.pipeline import build as step

    with opt.open_workspace(workspace) as opened, progress_bars() as progress:
        result = step.extract(opened, files, progress, accept_held)
    if as_json:
        print_json(result.evidence)
    else:
        for report in result.evidence:
            print_input(report)
    print_warnings(result)
    if result.held:
        raise typer.Exit(opt.EXIT_HELD)


def locate(workspace: opt.WorkspaceOption = None, as_json: opt.JsonOption = False) -> None:
    """Decide every station's location into a report, without publishing."""
    from postos.pipeline import steps

    with opt.open_workspace(workspace) as opened, progress_bars() as progress:
        located, path = steps.locate(opened, progress)
    counts = Counter(str(decision.tier) for decision in located.decisions.values())
    tiers = dict(sorted(counts.items()))
    if as_json:
        print_json({"stations": len(located.decisions), "tiers": tiers, "report": str(path)})
    else:
        say(f"{len(located.decisions):,} stations ({counted(tiers)}); decisions are in {path}.")
        say("`postos publish` shows them to readers.")


def publish(
    workspace: opt.WorkspaceOption = None,
    accept_held: opt.AcceptHeld = False,
    start_empty: Annotated[
        bool, typer.Option("--start-empty", help="Begin anew in another, empty store.")
    ] = False,
    as_json: opt.JsonOption = False,
) -> None:
    """Publish what is staged or extracted, and end a rollback."""
    from postos.pipeline import steps

    with opt.open_workspace(workspace) as opened, progress_bars() as progress:
        result = steps.publish(opened, accept_held, progress, start_empty)
    finish(result, as_json)


def rollback(
    generation: Annotated[int | None, typer.Argument(help="Else the previous one.")] = None,
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Show readers an earlier generation, until the next `publish`."""
    from postos.pipeline import steps

    with opt.open_workspace(workspace) as opened:
        number = steps.rollback(opened, generation)
    if as_json:
        print_json({"generation": number})
    else:
        say(f"Readers see generation {number} until the next `postos publish`.")


def record(
    file: Annotated[Path, typer.Argument(help="cnpj, kind, new_state, date, reference.")],
    workspace: opt.WorkspaceOption = None,
    encoding: opt.Encoding = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Record official acts and operator verifications."""
    from postos.pipeline.record import record_acts

    with opt.open_workspace(workspace) as opened, progress_bars() as progress:
        recorded, result = record_acts(opened, file, encoding, progress)
    if as_json:
        print_json({"recorded": recorded, "generation": result.generation})
    else:
        say(f"Recorded {recorded:,} new rows; readers see generation {result.generation}.")
    for report in result.inputs:
        if report.note:
            warn(f"{report.file}: {report.note}")


def prune(
    workspace: opt.WorkspaceOption = None,
    older_than: Annotated[
        timedelta | None,
        typer.Option(parser=opt.duration, metavar="AGE", help="Such as 7d; else 30d."),
    ] = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Delete old raw files; never history."""
    from postos.pipeline import steps

    with opt.open_workspace(workspace) as opened:
        freed_bytes = steps.prune(opened, timedelta(days=30) if older_than is None else older_than)
    if as_json:
        print_json({"freed_bytes": freed_bytes})
    else:
        say(f"Freed {freed_bytes / 1e6:,.1f} MB.")
