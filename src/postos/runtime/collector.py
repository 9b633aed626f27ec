"""Keep Python's cycle collector out of bulk work."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collector() -> Iterator[None]:
    """A country is millions of small acyclic objects, and rescanning them doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if not gc.get_freeze_count():
                # This ages the new objects unscanned; else the next allocation would scan them all.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
