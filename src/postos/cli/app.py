"""The table of commands, and how a failure becomes one line and an exit code."""

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from postos.cli import (
    accuracy,
    backup,
    build,
    changes,
    doctor,
    export,
    handoff,
    inputs,
    prices,
    query,
    review,
    serve,
    status,
    steps,
    sync,
)
from postos.cli.options import EXIT_FAILED
from postos.cli.present import warn
from postos.domain.errors import PostosError

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

COMMANDS: dict[str, Callable[..., None]] = {
    "build": build.build,
    "sync": sync.sync,
    "status": status.status,
    "doctor": doctor.doctor,
    "list": query.list_stations,
    "near": query.near,
    "along": query.along,
    "prices": prices.prices,
    "summary": query.summary,
    "show": query.show,
    "serve": serve.serve,
    "export": export.export,
    "enrich": export.enrich,
    "osm-gaps": export.osm_gaps,
    "changes": changes.changes,
    "quarantine": status.quarantine,
    "inputs": inputs.inputs,
    "retract": inputs.retract,
    "reinstate": inputs.reinstate,
    "dump": backup.dump,
    "restore": backup.restore,
    "record": steps.record,
    "accuracy": accuracy.accuracy,
    "handoff": handoff.handoff,
    "check-capture": review.check_capture,
    "fetch": sync.fetch,
    "prepare": steps.prepare,
    "load": steps.load,
    "extract": steps.extract,
    "locate": steps.locate,
    "publish": steps.publish,
    "rollback": steps.rollback,
    "prune": steps.prune,
    "roles": serve.roles,
}
for name, command in COMMANDS.items():
    app.command(name)(command)
app.add_typer(review.commands, name="review")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"postos {version('postos')}")
        raise typer.Exit


@app.callback()
def postos(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A trustworthy directory of Brazil's fuel stations, from public data."""


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        code = app(sys.argv[1:] or ["--help"], prog_name="postos", standalone_mode=False)
    except typer.TyperException as error:
        warn(f"{error.format_message().rstrip('.')}; see --help", "error")
        code = error.exit_code
    except PostosError as error:
        warn(str(error), "error")
        code = EXIT_FAILED
    except OSError as error:
        warn(f"{error.filename or 'cannot read or write'}: {error.strerror or error}", "error")
        code = EXIT_FAILED
    sys.exit(code)
