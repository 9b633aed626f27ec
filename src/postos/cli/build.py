"""`build`, and the commands that list, retract, dump and restore what it was given."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from postos.cli import options as opt
from postos.cli.present import (
    accounting,
    counted,
    print_json,
    print_table,
    progress_bars,
    say,
    warn,
)
from postos.domain.reports import CHANGE_KINDS, BuildResult, InputReport

if TYPE_CHECKING:
    from postos.pipeline.backup import DumpReport

InputIds = Annotated[list[str], typer.Argument(metavar="ID...", help="From `postos inputs`.")]


def build(
    paths: Annotated[list[Path], typer.Argument(help="Files or folders, recognised by content.")],
    workspace: opt.WorkspaceOption = None,
    edition: opt.Edition = None,
    encoding: opt.Encoding = None,
    partial: opt.Partial = False,
    dry_run: opt.DryRun = False,
    accept_held: opt.AcceptHeld = False,
    as_json: opt.JsonOption = False,
) -> None:
    """Build or update the directory from local files."""
    from postos.pipeline import build as step
    from postos.pipeline.intake import BuildInput

    inputs = [BuildInput(path, edition, partial) for path in paths]
    with opt.open_workspace(workspace) as opened, progress_bars() as progress:
        result = step.build(opened, inputs, encoding, dry_run, accept_held, progress)
    finish(result, as_json)


def finish(result: BuildResult, as_json: bool) -> None:
    """Print the result, and exit with 3 if a file is held."""
    if as_json:
        print_json(result)
    else:
        print_summary(result)
    print_warnings(result)
    if result.held:
        raise typer.Exit(opt.EXIT_HELD)


def print_summary(result: BuildResult) -> None:
    for report in (*result.inputs, *result.evidence):
        print_input(report)
    if result.generation is None:
        is_staged = any(report.outcome == "staged" for report in result.inputs)
        say(
            "The owner's `postos publish` applies it." if is_staged else "Nothing is published yet."
        )
        return
    if result.changed:
        verb = "Would publish" if result.dry_run else "Published"
        numbers = ", ".join(map(str, result.new_generations))
        changes = {CHANGE_KINDS[kind]: count for kind, count in result.changes.items()}
        say(f"{verb} generation {numbers}: {counted(changes) or 'no station changed'}.")
    elif not result.ended_rollback:
        say("Nothing changed.")
    if result.ended_rollback:
        say(f"The rollback has ended; readers see generation {result.generation}.")
    tiers = ", ".join(f"{tier} {count:,}" for tier, count in result.tiers.items() if count)
    stations = f"{result.stations:,} stations, {result.pinned:,} pinned ({tiers})"
    say(f"Generation {result.generation}: {stations if result.stations else 'no station'}.")
    if result.dry_run:
        say("This was a dry run; nothing was kept.")


def print_warnings(result: BuildResult) -> None:
    for warning in result.warnings:
        warn(warning)
    for report in (*result.inputs, *result.evidence):
        if report.state == "held":
            warn(f"{report.file}: {report.note}. If it is right, add --accept-held", "held")


def print_input(report: InputReport) -> None:
    kind = f"partial {report.kind}" if report.partial else report.kind
    edition = f", edition {report.edition}" if report.edition else ""
    say(f"{report.file}: {kind}{edition}, {report.outcome}")
    reasons = f" ({counted(report.reasons)})" if report.reasons else ""
    line = accounting(report.input, report.accepted, report.duplicates, report.quarantined)
    kept = f"kept {report.accepted:,} of {report.input:,} rows"
    say(f"  {kept if report.passed_over else line}{reasons}")
    if report.note and report.outcome != "held":
        say(f"  {report.note}")


def inputs(workspace: opt.WorkspaceOption = None, as_json: opt.JsonOption = False) -> None:
    """List everything that the directory was given, and what became of it."""
    from postos.pipeline.inputs import list_inputs

    with opt.open_workspace(workspace) as opened:
        given = list_inputs(opened)
    if as_json:
        print_json(given)
    elif given:
        rows = (
            (g.id, g.file, f"partial {g.kind}" if g.partial else g.kind, g.edition, g.state, g.note)
            for g in given
        )
        print_table(("ID", "FILE", "KIND", "EDITION", "STATE", "NOTE"), rows)
    else:
        say("The directory has no input yet.")


def retract(
    ids: InputIds,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why; it is kept with the input.")],
    workspace: opt.WorkspaceOption = None,
    dry_run: opt.DryRun = False,
    as_json: opt.JsonOption = False,
) -> None:
    """Take inputs out, with every effect that they had."""
    _set_retraction(ids, reason, workspace, dry_run, as_json)


def reinstate(
    ids: InputIds,
    workspace: opt.WorkspaceOption = None,
    dry_run: opt.DryRun = False,
    as_json: opt.JsonOption = False,
) -> None:
    """Put retracted inputs back."""
    _set_retraction(ids, None, workspace, dry_run, as_json)


def _set_retraction(
    ids: list[str], reason: str | None, workspace: Path | None, dry_run: bool, as_json: bool
) -> None:
    from postos.pipeline.inputs import set_retraction

    with opt.open_workspace(workspace) as opened, progress_bars() as progress:
        result = set_retraction(opened, ids, reason, dry_run, progress)
    if as_json:
        print_json(result)
    else:
        for given in result.named:
            say(f"{given.file} ({given.id}) {'would be' if dry_run else 'is'} {given.state}.")
        print_summary(result)
    print_warnings(result)


def dump(
    file: Annotated[Path, typer.Argument(help="The file to write, such as postos.dump.")],
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Back up the directory, its history, evidence and settings."""
    from postos.pipeline import backup

    with opt.open_workspace(workspace) as opened, progress_bars() as progress:
        report = backup.dump(opened, file, progress)
    _report_dump(report, f"Wrote {file} ({report.size_bytes / 1e6:,.1f} MB)", as_json)


def restore(
    file: Annotated[Path, typer.Argument(help="A file from `postos dump`.")],
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Restore a dump into an empty workspace, on either store."""
    from postos.pipeline import backup

    with opt.open_workspace(workspace) as opened, progress_bars() as progress:
        report = backup.restore(opened, file, progress)
    _report_dump(report, f"Restored the dump of {report.dumped_at}", as_json)


def _report_dump(report: "DumpReport", opening: str, as_json: bool) -> None:
    if as_json:
        print_json(report)
    else:
        counts = {
            "generation": report.generations,
            "station": report.rows["stations"],
            "review": report.rows["reviews"],
            "evidence file": report.evidence_files,
        }
        held = (f"{count:,} {noun}{'' if count == 1 else 's'}" for noun, count in counts.items())
        say(f"{opening}: {', '.join(held)}.")
    for warning in report.warnings:
        warn(warning)
