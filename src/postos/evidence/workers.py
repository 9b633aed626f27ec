"""Scan several files at once, each in a worker process.

Workers are plain subprocesses. multiprocessing and concurrent.futures would either fork a process
that has threads or import the caller's script again, and their workers outlive a parent that is
killed. loky spares the script, but then warns of leaked semaphores.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any, cast

from postos.domain.errors import InputError, PostosError
from postos.domain.policy import MIB
from postos.domain.progress import Progress
from postos.evidence.catalog import Scan
from postos.evidence.scanning import Job, run_job

MAX_WORKERS = 8
MIN_SHARED_BYTES = 8 * MIB
"""Unless this much lies outside the largest file, starting workers costs more than it saves."""
_PROGRESS_STEPS = 200


def run_jobs(jobs: Sequence[Job], progress: Progress) -> list[Scan]:
    """The scans, in any order. The first failure stops the others."""
    waiting = sorted(jobs, key=lambda job: job.input.size_bytes)
    count = min(len(jobs), _usable_cores(), MAX_WORKERS)
    if count < 2 or sum(job.input.size_bytes for job in waiting[:-1]) < MIN_SHARED_BYTES:
        return [run_job(job, progress) for job in jobs]
    return run_in_workers(waiting, count, progress)


def run_in_workers(waiting: list[Job], count: int, progress: Progress) -> list[Scan]:
    """Jobs are taken from the end, so that with the largest there no core idles for long."""
    messages: SimpleQueue[tuple[_Worker, object]] = SimpleQueue()
    scans: list[Scan] = []
    total = len(waiting)
    with ExitStack() as stack:
        for _ in range(count):
            worker = _Worker(messages)
            stack.callback(worker.stop)
            worker.give(waiting.pop())
        while len(scans) < total:
            worker, message = messages.get()
            if isinstance(message, tuple):
                progress(*message)
            elif isinstance(message, Scan):
                scans.append(message)
                if waiting:
                    worker.give(waiting.pop())
            else:
                raise message if isinstance(message, Exception) else worker.died()
    return scans


class _Worker:
    def __init__(self, messages: "SimpleQueue[tuple[_Worker, object]]") -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            # Ctrl-C is for the parent, which then stops its workers.
            start_new_session=True,
        )
        self._jobs = cast(IO[bytes], self._process.stdin)
        self._file_name = ""
        self._listener = Thread(target=self._listen, args=[messages], daemon=True)
        self._listener.start()

    def give(self, job: Job) -> None:
        self._file_name = job.input.source.name
        with suppress(BrokenPipeError):  # the listener reports the death
            _send(self._jobs, job)

    def died(self) -> InputError:
        return InputError(
            f"{self._file_name}: its scan ended abruptly (exit status {self._process.wait()}); "
            "check the file and the free memory"
        )

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._listener.join()
        with suppress(BrokenPipeError):
            self._jobs.close()

    def _listen(self, messages: "SimpleQueue[tuple[_Worker, object]]") -> None:
        with cast(IO[bytes], self._process.stdout) as replies:
            while (message := _receive(replies)) is not None:
                messages.put((self, message))
        messages.put((self, None))


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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
    """Scan in a thread while this one waits on the pipe, which closes when the parent dies."""
    while (job := _receive(sys.stdin.buffer)) is not None:
        Thread(target=_answer, args=[job], daemon=True).start()
    os._exit(0)


def _answer(job: Job) -> None:
    last_step = -1

    def report(label: str, done: int, total: int) -> None:
        nonlocal last_step
        step = done * _PROGRESS_STEPS // max(total, 1)
        if step != last_step:
            last_step = step
            _send(sys.stdout.buffer, (label, done, total))

    try:
        _send(sys.stdout.buffer, run_job(job, report))
    except (PostosError, OSError) as error:
        with suppress(BrokenPipeError):
            _send(sys.stdout.buffer, error)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)


if __name__ == "__main__":
    _serve()
