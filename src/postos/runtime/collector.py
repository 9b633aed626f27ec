"""Keep the cycle collector and the allocator from slowing bulk work."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_LARGE_BUFFER_BYTES = 30 * 2**20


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


def keep_freed_memory() -> None:
    """Free one large buffer, so that those of a file's blocks are not each paged in anew.

    glibc keeps twice the largest buffer that was ever freed, and gives the rest to the system.
    """
    bytes(_LARGE_BUFFER_BYTES)
