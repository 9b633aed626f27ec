"""The command line: parse, call, present. Each command imports what it needs when it runs."""

import gc


def main() -> None:
    # Commands import and allocate much and make few cycles: collecting rarely, and not at all
    # on the way out, saves a tenth of their time.
    gc.set_threshold(200_000)
    from postos.cli.app import run

    try:
        run()
    finally:
        gc.freeze()
