"""Wait for the network beside other work. An executor's threads would hold up Python's exit."""

import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_TURN_S = 0.0002


def finished_within(
    limit_s: float, calls: Mapping[str, Callable[[], Result]]
) -> dict[str, Future[Result]]:
    """The calls that ended in time."""
    futures: dict[str, Future[Result]] = {name: Future() for name in calls}

    def run(name: str) -> None:
        try:
            futures[name].set_result(calls[name]())
        except Exception as error:
            futures[name].set_exception(error)

    for name in calls:
        Thread(target=run, args=(name,), daemon=True).start()
    wait(futures.values(), limit_s)
    return {name: future for name, future in futures.items() if future.done()}


def in_background(items: Iterator[Item]) -> Iterator[list[Item]]:
    """Starts making the items at once. Each list is all that was made since the one before."""
    made: SimpleQueue[list[Item]] = SimpleQueue()
    ending: Future[None] = Future()

    def make() -> None:
        try:
            for item in items:
                made.put([item])
            ending.set_result(None)
        except BaseException as error:
            ending.set_exception(error)
        made.put([])

    def batches() -> Iterator[list[Item]]:
        has_more = True
        while has_more:
            taken = [made.get(), *(made.get() for _ in range(made.qsize()))]
            has_more = bool(taken[-1])
            yield [item for part in taken for item in part]
        ending.result()

    Thread(target=make, daemon=True).start()
    return batches()


@contextmanager
def quick_turns() -> Iterator[None]:
    """A thread that reads or inflates needs the GIL for an instant after each piece.

    Beside one that computes, it would wait 5 ms every time, and so hardly run at all.
    """
    before_s = sys.getswitchinterval()
    sys.setswitchinterval(_TURN_S)
    try:
        yield
    finally:
        sys.setswitchinterval(before_s)
