"""Run a command and report what it cost."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

POSTOS = Path(sys.executable).with_name("postos")

# A child's peak memory starts at that of the process that forked it, so the command is started
# from this small launcher and not from a benchmark that may hold a country's worth of data.
_LAUNCHER = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, encoding="utf-8", errors="replace")
wall_s = time.perf_counter() - started
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
rss_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([wall_s, usage.ru_utime + usage.ru_stime, rss_bytes / 1e6, done.stdout]))
sys.exit(done.returncode)
"""


@dataclass(frozen=True)
class Measurement:
    wall_s: float
    cpu_s: float
    """Of the command and its workers together."""
    peak_rss_mb: float
    """Of the largest single process."""
    stdout: str


def measure(command: Sequence[str | os.PathLike[str]]) -> Measurement:
    """Raises CalledProcessError if the command fails; its stderr is passed through."""
    done = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, *command], stdout=subprocess.PIPE)
    if done.returncode:
        raise subprocess.CalledProcessError(done.returncode, command)
    return Measurement(*json.loads(done.stdout))
