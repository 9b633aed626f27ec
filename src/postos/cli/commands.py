"""The table of commands. One is run, and its failure becomes one line and an exit code."""

import io
import sys
from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Annotated

import typer

from postos.cli.options import EXIT_FAILED
from postos.cli.present import warn
from postos.domain.errors import PostosError

COMMANDS = {
    "build": "build:build",
    "sync": "sync:sync",
    "status": "status:status",
    "doctor": "status:doctor",
    "list": "query:list_stations",
    "near": "query:near",
    "along": "query:along",
    "prices": "query:prices",
    "trend": "trend:trend",
    "summary": "query:summary",
    "show": "history:show",
    "serve": "serve:serve",
    "export": "export:export",
    "enrich": "export:enrich",
    "osm-gaps": "export:osm_gaps",
    "changes": "history:changes",
    "quarantine": "status:quarantine",
    "inputs": "build:inputs",
    "retract": "build:retract",
    "reinstate": "build:reinstate",
    "dump": "build:dump",
    "restore": "build:restore",
    "record": "steps:record",
    "accuracy": "status:accuracy",
    "handoff": "export:handoff",
    "check-capture": "review:check_capture",
    "fetch": "sync:fetch",
    "prepare": "steps:prepare",
    "load": "steps:load",
    "extract": "steps:extract",
    "locate": "steps:locate",
    "publish": "steps:publish",
    "rollback": "steps:rollback",
    "prune": "steps:prune",
    "roles": "serve:roles",
    "review": "review:commands",
}


def application(names: Iterable[str]) -> typer.Typer:
    """With only these commands, since each one costs time to import and declare."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(postos)
    for name in names:
        command = resolve_name(f"postos.cli.{COMMANDS[name]}")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"postos {version('postos')}")
        raise typer.Exit


def postos(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A trustworthy directory of Brazil's fuel stations, from public data."""


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    arguments = sys.argv[1:] or ["--help"]
    app = application(arguments[:1] if arguments[0] in COMMANDS else COMMANDS)
    try:
        code = app(arguments, prog_name="postos", standalone_mode=False)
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
