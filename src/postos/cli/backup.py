"""`dump` and `restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from postos.cli import options as opt
from postos.cli.present import print_json, progress_bars, say, warn

if TYPE_CHECKING:
    from postos.pipeline.backup import DumpReport


def dump(
    file: Annotated[Path, typer.Argument(help="The file to write, such as postos.dump.")],
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Back up the directory, its history, evidence and settings."""
    from postos.pipeline import backup

    with opt.open_workspace(workspace) as opened, progress_bars() as progress:
        report = backup.dump(opened, file, progress)
    _report(report, f"Wrote {file} ({report.size_bytes / 1e6:,.1f} MB)", as_json)


def restore(
    file: Annotated[Path, typer.Argument(help="A file from `postos dump`.")],
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Restore a dump into an empty workspace, on either store."""
    from postos.pipeline import backup

    with opt.open_workspace(workspace) as opened, progress_bars() as progress:
        report = backup.restore(opened, file, progress)
    _report(report, f"Restored the dump of {report.dumped_at}", as_json)


def _report(report: "DumpReport", opening: str, as_json: bool) -> None:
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
