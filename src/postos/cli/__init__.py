"""The command line: parse, call, present. Each command imports what it needs when it runs."""

from postos.cli.app import main

__all__ = ["main"]
