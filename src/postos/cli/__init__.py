"""The command line: parse, call, present. Each command imports what it needs when it runs."""

import gc
import os


def tune_process() -> None:
    """For a process that is postos's own, which a program that imports it is not."""
    # Commands import and allocate much and make few cycles: collecting rarely, and not at all
    # on the way out, saves a tenth of their time.
    gc.set_threshold(200_000)
    # Arrow's own allocator is no faster here, and holds 40 MB more in each scan.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def main() -> None:
    tune_process()
    from postos.cli.commands import run

    try:
        run()
    finally:
        gc.freeze()
