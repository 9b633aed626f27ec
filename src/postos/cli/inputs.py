"""`inputs`, `retract` and `reinstate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from postos.cli import options as opt
from postos.cli.build import print_summary, print_warnings
from postos.cli.present import print_json, print_table, progress_bars, say

if TYPE_CHECKING:
    from postos.pipeline.retract import RetractResult

InputIds = Annotated[list[str], typer.Argument(metavar="ID...", help="From `postos inputs`.")]


def inputs(workspace: opt.WorkspaceOption = None, as_json: opt.JsonOption = False) -> None:
    """List everything that the directory was given, and what became of it."""
    from postos.pipeline.retract import list_inputs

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
    from postos.pipeline import retract as step

    with opt.open_workspace(workspace) as opened, progress_bars() as progress:
        result = step.retract(opened, ids, reason, dry_run, progress)
    _report(result, as_json)


def reinstate(
    ids: InputIds,
    workspace: opt.WorkspaceOption = None,
    dry_run: opt.DryRun = False,
    as_json: opt.JsonOption = False,
) -> None:
    """Put retracted inputs back."""
    from postos.pipeline import retract as step

    with opt.open_workspace(workspace) as opened, progress_bars() as progress:
        result = step.reinstate(opened, ids, dry_run, progress)
    _report(result, as_json)


def _report(result: "RetractResult", as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        for given in result.named:
            say(
                f"{given.file} ({given.id}) {'would be' if result.dry_run else 'is'} {given.state}."
            )
        print_summary(result, any(given.kind == "prices" for given in result.named))
    print_warnings(result)
