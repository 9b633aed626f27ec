"""Do several jobs at once, in worker processes.

Workers are plain subprocesses. multiprocessing and concurrent.futures would either fork a process
that has threads or import the caller's script again, and their workers outlive a parent that is
killed. loky spares the script, but then warns of leaked semaphores.
"""

import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from threading import Event, Thread
from typing import IO, Any, TypeVar, cast

MAX_WORKERS = 8
_PROGRESS_STEPS = 200
_HEARTBEAT_S = 0.25

Job = TypeVar("Job")
Result = TypeVar("Result")
_Progress = Callable[[str, int, int], None]
_Messages = SimpleQueue[tuple["_Worker", str, Any]]


class WorkerDiedError(Exception):
    def __init__(self, job: Any, exit_status: int) -> None:
        super().__init__(job, exit_status)
        self.job, self.exit_status = job, exit_status


def usable_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_WORKERS)


def in_workers(
    work: Callable[[Job, _Progress], Result], jobs: Iterable[Job], count: int, progress: _Progress
) -> Iterator[Result]:
    """The results, as they come. The first failure stops the other jobs.

    The next job is made while the workers are busy, so `jobs` may be a slow generator.
    """
    messages: _Messages = SimpleQueue()

    def next_done() -> tuple[_Worker, Result]:
        while True:
            worker, kind, value = messages.get()
            if kind == "result":
                return worker, value
            if kind != "progress":
                raise value if kind == "error" else worker.died()
            progress(*value)

    with ExitStack() as stack:
        busy = 0
        for job in jobs:
            if busy < count:
                worker, busy = _Worker(messages), busy + 1
                stack.callback(worker.stop)
                worker.give(work, job)
            else:
                worker, result = next_done()
                worker.give(work, job)
                yield result
        for _ in range(busy):
            yield next_done()[1]


class _Worker:
    def __init__(self, messages: _Messages) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ
            | {
                "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
                # Only the buffer's lock keeps a heartbeat out of the middle of a long result.
                "PYTHONUNBUFFERED": "",
            },
            # Ctrl-C is for the parent, which then stops its workers.
            start_new_session=True,
        )
        self._jobs = cast(IO[bytes], self._process.stdin)
        self._job: object = None
        self._listener = Thread(target=self._listen, args=[messages], daemon=True)
        self._listener.start()

    def give(self, work: object, job: object) -> None:
        self._job = job
        with suppress(OSError):  # the listener reports the death
            # Wrapped, so that the worker has read it before it imports what the job needs.
            _send(self._jobs, pickle.dumps((work, job)))

    def died(self) -> WorkerDiedError:
        return WorkerDiedError(self._job, self._process.wait())

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._listener.join()
        with suppress(OSError):
            self._jobs.close()

    def _listen(self, messages: _Messages) -> None:
        with cast(IO[bytes], self._process.stdout) as replies:
            while (message := _receive(replies)) is not None:
                if message[0] != "heartbeat":
                    messages.put((self, message[0], message[1]))
        messages.put((self, "died", None))


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _receive(pipe: IO[bytes]) -> Any:
    """The next message, or None once the other process is gone."""
    try:
        return pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return None


def _serve() -> None:
    """No read may be pending during a job: on Windows, importing numpy would wait for it."""
    Thread(target=_die_with_parent, daemon=True).start()
    while (order := _receive(sys.stdin.buffer)) is not None:
        _answer(order)
    os._exit(0)


def _die_with_parent() -> None:
    """A write fails once nobody is left to read it."""
    with suppress(OSError):
        while True:
            Event().wait(_HEARTBEAT_S)
            _send(sys.stdout.buffer, ("heartbeat", None))
    os._exit(1)


def _answer(order: bytes) -> None:
    last_step = -1

    def report(label: str, done: int, total: int) -> None:
        nonlocal last_step
        step = done * _PROGRESS_STEPS // max(total, 1)
        if step != last_step:
            last_step = step
            _send(sys.stdout.buffer, ("progress", (label, done, total)))

    try:
        try:
            work, job = pickle.loads(order)
            reply = "result", work(job, report)
        except Exception as error:
            error.add_note(traceback.format_exc())
            reply = "error", error
        _send(sys.stdout.buffer, reply)
    except BaseException:  # else the parent would wait for ever
        os._exit(1)


if __name__ == "__main__":
    _serve()
