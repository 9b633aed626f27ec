"""Read, or wait for the network, beside other work.

The threads that wait are daemons, since an executor's would hold up Python's exit.
"""

import sys
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from contextvars import ContextVar
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_TURN_S = 0.0002
_ITEMS_AHEAD = 2
_has_second_core = ContextVar("has_second_core", default=False)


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


@contextmanager
def on_two_cores() -> Iterator[None]:
    """Lets `read_ahead` use a thread. That ends sooner, but takes more CPU time in all."""
    token = _has_second_core.set(True)
    try:
        with quick_turns():
            yield
    finally:
        _has_second_core.reset(token)


def read_ahead(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """The same items, made on a second core if there is one. Making them must release the GIL."""
    if not _has_second_core.get():
        yield from items
        return
    with closing(items), ThreadPoolExecutor(1) as thread:
        upcoming = [thread.submit(next, items, None) for _ in range(_ITEMS_AHEAD)]
        while (item := upcoming.pop(0).result()) is not None:
            upcoming.append(thread.submit(next, items, None))
            yield item
