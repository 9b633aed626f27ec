"""Sort more lines than fit in memory, by spilling sorted runs to disk."""

import heapq
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

RUN_BYTES = 48 << 20
_OVERHEAD_BYTES = 48  # of a bytes object and its place in a list


class SortedLines:
    """Collects lines that end in their only line feed, and gives them back in byte order."""

    def __init__(self, spill_dir: Path, run_bytes: int = RUN_BYTES) -> None:
        self._spill_dir, self._run_bytes = spill_dir, run_bytes
        self._lines: list[bytes] = []
        self._held_bytes = 0
        self._runs: list[IO[bytes]] = []

    def add(self, line: bytes) -> None:
        self._lines.append(line)
        self._held_bytes += len(line) + _OVERHEAD_BYTES
        if self._held_bytes >= self._run_bytes:
            self._spill()

    def drain(self) -> Iterator[bytes]:
        self._lines.sort()
        yield from heapq.merge(self._lines, *self._runs)
        self.close()

    def close(self) -> None:
        for run in self._runs:
            run.close()
        self._lines, self._runs = [], []

    def _spill(self) -> None:
        run = tempfile.TemporaryFile(dir=self._spill_dir, buffering=1 << 18)  # noqa: SIM115
        self._runs.append(run)
        self._lines.sort()
        run.writelines(self._lines)
        run.seek(0)
        self._lines, self._held_bytes = [], 0
