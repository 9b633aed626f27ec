"""`changes`: what differs between two generations, or between two days."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from postos.cli import options as opt
from postos.cli.present import print_json, print_table, say
from postos.domain.filters import StationFilter

if TYPE_CHECKING:
    from postos.directory.queries.changes import Change, Changes

# A longer number is a date without its separators.
_MAX_GENERATION_DIGITS = 7


@opt.with_filters(but=("all",))
def changes(
    workspace: opt.WorkspaceOption = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="N|DATE", help="Else the one before --to.")
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", metavar="N|DATE", help="Else the current generation.")
    ] = None,
    *,
    wanted: StationFilter,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write them to a .csv or .json file.")
    ] = None,
    as_json: opt.JsonOption = False,
) -> None:
    """List the stations added, changed, absent, succeeded, moved and removed."""
    from postos.pipeline import changes as step

    moments = _moment(start, "--from"), _moment(end, "--to")
    with opt.open_workspace(workspace) as opened:
        found = step.changes(opened, *moments, wanted, out)
    if as_json:
        print_json(found)
    else:
        _print_changes(found, out)


def _moment(text: str | None, option: str) -> int | str | None:
    from postos.domain.dates import iso_date

    if text is None:
        return None
    digits = text.strip().removeprefix("-")
    if digits.isascii() and digits.isdigit() and len(digits) <= _MAX_GENERATION_DIGITS:
        return int(text)
    return opt.parsed(text, iso_date, option) or None


def _print_changes(found: "Changes", out: Path | None) -> None:
    from postos.directory.queries.changes import KINDS

    groups = {kind: getattr(found, kind) for kind in KINDS}
    counts = ", ".join(f"{len(group):,} {kind}" for kind, group in groups.items())
    which = "Generation" if isinstance(found.from_generation, int) else "From"
    say(f"{which} {found.from_generation} to {found.to_generation}: {counts}.")
    rows = [
        (kind, c.cnpj, c.legal_name, f"{c.municipality}/{c.uf}", _detail(kind, c))
        for kind, group in groups.items()
        for c in group
    ]
    if out:
        say(f"Wrote {out}")
    elif rows:
        print_table(("CHANGE", "CNPJ", "NAME", "CITY", "DETAIL"), rows)


def _detail(kind: str, change: "Change") -> str:
    if kind == "changed":
        return ", ".join(change.fields)
    if kind == "moved" and change.moved_m is not None:
        return f"{change.moved_m:,.0f} m"
    if kind == "moved":
        return "pin lost" if change.fields["latitude"][1] is None else "pin gained"
    return f"succeeded by {change.succeeded_by}" if change.succeeded_by else ""
