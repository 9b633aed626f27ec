"""The table of commands."""

from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Annotated

import typer

COMMANDS = {
    "build": "build:build",
    "sync": "sync:sync",
    "status": "status:status",
    "doctor": "status:doctor",
    "list": "query:list_stations",
    "near": "query:near",
    "along": "query:along",
    "prices": "prices:prices",
    "summary": "query:summary",
    "show": "query:show",
    "serve": "serve:serve",
    "export": "export:export",
    "enrich": "export:enrich",
    "osm-gaps": "export:osm_gaps",
    "changes": "query:changes",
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
