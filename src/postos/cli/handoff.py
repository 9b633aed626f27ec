"""`handoff`."""

from pathlib import Path
from typing import Annotated

import typer

from postos.cli import options as opt
from postos.cli.present import print_json, print_table, say, warn


def handoff(
    directory: Annotated[Path, typer.Argument(help="New, empty, or an earlier hand-off.")],
    reviewer: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Vouches, in these files, for the queued L1 matches."),
    ] = None,
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Write the files that Abastevo's loaders take, and a plan to apply them."""
    from postos.pipeline.handoff import hand_off

    with opt.open_workspace(workspace) as opened:
        written = hand_off(opened, directory, reviewer)
    for note in written.notes:
        warn(note)
    if as_json:
        summary = {"generation": written.generation, "files": sorted(written.files)}
        print_json(summary | {"steps": written.steps, "notes": written.notes})
        return
    say(f"Wrote {written.generation} to {directory}: {len(written.files)} files.")
    rows = (
        (name, step.ready, step.count, step.command or step.reason)
        for name, step in written.steps.items()
    )
    print_table(("STEP", "READY", "ROWS", "COMMAND"), rows)
