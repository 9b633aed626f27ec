"""`doctor`: a report that a user can act on, or paste into a bug report."""

from typing import Annotated

import typer

from postos.cli import options as opt
from postos.cli.present import print_json, print_table, say


def doctor(
    workspace: opt.WorkspaceOption = None,
    network: Annotated[bool, typer.Option("--network", help="Also ask each publisher.")] = False,
    as_json: opt.JsonOption = False,
) -> None:
    """Check the workspace, the store and the settings, and say how to mend what fails."""
    from postos.pipeline.doctor import diagnose

    with opt.open_workspace(workspace) as opened:
        diagnosis = diagnose(opened, ask_publishers=network)
    if as_json:
        print_json(diagnosis)
    else:
        say(", ".join(f"{name} {version}" for name, version in diagnosis.versions.items()))
        rows: list[tuple[str, str, str]] = []
        for check in diagnosis.checks:
            rows.append((check.name, check.state, check.detail))
            if check.remedy:
                rows.append(("", "", f"Remedy: {check.remedy}"))
        print_table(("CHECK", "STATE", "DETAIL"), rows)
        if not network:
            say("No publisher was asked; add --network for that.")
    if not diagnosis.ok:
        raise typer.Exit(opt.EXIT_FAILED)
