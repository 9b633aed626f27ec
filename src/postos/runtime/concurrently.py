"""Calls that may hang, such as name look-ups, made side by side under one deadline."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import TypeVar

Result = TypeVar("Result")


def finished_within(
    limit_s: float, calls: Mapping[str, Callable[[], Result]]
) -> dict[str, Future[Result]]:
    """The calls that ended in time. An executor would wait for the others when Python exits."""
    futures: dict[str, Future[Result]] = {name: Future() for name in calls}

    def run(name: str) -> None:
        try:
            futures[name].set_result(calls[name]())
        except Exception as error:
            futures[name].set_exception(error)

    for name in calls:
        threading.Thread(target=run, args=(name,), daemon=True).start()
    wait(futures.values(), limit_s)
    return {name: future for name, future in futures.items() if future.done()}
