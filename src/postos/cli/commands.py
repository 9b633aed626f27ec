"""The table of commands. One is run, and its failure becomes one line and an exit code."""

import io
import sys
from collections.abc import Collection
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from postos.cli.options import EXIT_FAILED
from postos.cli.present import warn
from postos.domain.errors import PostosError

COMMANDS_BY_TASK = {
    "Get the data": {
        "sync": "sync:sync",
        "build": "build:build",
        "status": "status:status",
        "doctor": "status:doctor",
    },
    "Ask": {
        "list": "query:list_stations",
        "near": "query:near",
        "along": "query:along",
        "show": "history:show",
        "prices": "query:prices",
        "trend": "query:trend",
        "summary": "query:summary",
        "changes": "history:changes",
    },
    "Share and join": {
        "export": "export:export",
        "serve": "serve:serve",
        "release": "export:release",
        "enrich": "export:enrich",
        "osm-gaps": "export:osm_gaps",
    },
    "Check and correct": {
        "inputs": "build:inputs",
        "quarantine": "status:quarantine",
        "retract": "build:retract",
        "reinstate": "build:reinstate",
        "rollback": "steps:rollback",
        "record": "steps:record",
        "review": "review:commands",
        "accuracy": "status:accuracy",
    },
    "Keep it running": {
        "dump": "build:dump",
        "restore": "build:restore",
        "prune": "steps:prune",
        "roles": "serve:roles",
    },
    "The steps of a build, singly": {
        "fetch": "sync:fetch",
        "extract": "steps:extract",
        "locate": "steps:locate",
        "publish": "steps:publish",
    },
    "Exchange files with Abastevo": {
        "prepare": "steps:prepare",
        "load": "steps:load",
        "handoff": "export:handoff",
        "check-capture": "review:check_capture",
    },
}
COMMANDS = {name: place for task in COMMANDS_BY_TASK.values() for name, place in task.items()}


class _ByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for task, names in COMMANDS_BY_TASK.items():
            rows = [
                (name.ljust(width), self.commands[name].get_short_help_str(limit=100))
                for name in names
            ]
            with formatter.section(task):
                formatter.write_dl(rows)


def application(names: Collection[str]) -> typer.Typer:
    """With only these commands, since each one costs time to import and declare."""
    app = typer.Typer(
        cls=_ByTask,
        add_completion=len(names) > 1,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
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
