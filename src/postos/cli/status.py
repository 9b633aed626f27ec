"""`status` and `quarantine`: how the directory stands."""

from collections import defaultdict
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from postos.cli import options as opt
from postos.cli.build import print_evidence
from postos.cli.present import print_json, print_table, say, text_of, warn

if TYPE_CHECKING:
    from postos.pipeline.status import Status


def status(
    workspace: opt.WorkspaceOption = None,
    max_age: Annotated[
        timedelta | None,
        typer.Option(parser=opt.duration, metavar="AGE", help="Fail if older, such as 36h or 2d."),
    ] = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Show editions, generations, coverage, and what needs attention."""
    from postos.pipeline import status as step

    with opt.open_workspace(workspace) as opened:
        report = step.status(opened)
    (print_json if as_json else _print_status)(report)
    if max_age is not None and (report.age_s is None or report.age_s > max_age.total_seconds()):
        warn(f"the data is stale: {_age(report.age_s)}; run `postos sync`", "error")
        raise typer.Exit(opt.EXIT_FAILED)


def quarantine(
    workspace: opt.WorkspaceOption = None,
    every_run: Annotated[bool, typer.Option("--all", help="Of every file ever loaded.")] = False,
    as_json: opt.JsonOption = False,
) -> None:
    """List the rejected rows of the latest files, with reasons."""
    from postos.pipeline.status import quarantined_rows

    with opt.open_workspace(workspace) as opened:
        rows = quarantined_rows(opened, every_run)
    if as_json:
        print_json(rows)
    elif rows:
        cells = ((row.row_locator, row.reason, row.cnpj, row.detail) for row in rows)
        print_table(("ROW", "REASON", "CNPJ", "DETAIL"), cells)
    else:
        say("No row is quarantined.")


def _print_status(report: "Status") -> None:
    if report.generation is not None:
        say(
            f"Generation {report.generation}: {report.stations:,} stations, {report.pinned:,} "
            f"pinned ({report.pinned / max(report.stations, 1):.1%}); {_age(report.age_s)}."
        )
        say("Tiers: " + ", ".join(f"{tier} {count:,}" for tier, count in report.tiers.items()))
        if report.approximate:
            methods = ", ".join(f"{name} {count:,}" for name, count in report.approximate.items())
            say(f"Approximate positions: {sum(report.approximate.values()):,} ({methods})")
        ufs = defaultdict(list)
        for uf, edition in report.editions.items():
            ufs[edition or "undated"].append(uf)
        for day, names in sorted(ufs.items()):
            say(f"Edition {day}: {' '.join(names)}")
        say()
        rows = ((text_of(g.number), g.published_at, g.cause) for g in report.generations)
        print_table(("GENERATION", "PUBLISHED", "FROM"), rows)
    if report.evidence:
        say()
        print_evidence(report.evidence)
    notes = [f"Rule {rule} is withheld: {note}" for rule, note in report.withheld.items()]
    if report.generation is not None and notes + report.actions:
        say()
    for line in notes + report.actions:
        say(line)


def _age(age_s: int | None) -> str:
    if age_s is None:
        return "its age is unknown"
    hours = age_s / 3600
    return f"{hours:.1f} hours old" if hours < 72 else f"{hours / 24:,.0f} days old"
