"""Run one command, and turn a failure into one line and an exit code."""

import io
import sys

import typer

from postos.cli.commands import COMMANDS, application
from postos.cli.options import EXIT_FAILED
from postos.cli.present import warn
from postos.domain.errors import PostosError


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


def __getattr__(name: str) -> typer.Typer:
    """`app` has every command, and is made only if it is asked for."""
    if name != "app":
        raise AttributeError(name)
    return application(COMMANDS)
