"""Run a build, and tell what each of its steps cost."""

import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_SAMPLE_EVERY_S = 0.25
_STEPS = ("Reading", "Staging", "Reconciling", "Locating", "Publishing")

# What `postos build` runs, but telling which task is under way.
_BUILD = """
import gc, sys
from postos.cli import tune_process
tune_process()
from pathlib import Path
from postos.pipeline.build import build
from postos.pipeline.intake import BuildInput
from postos.pipeline.workspace import Workspace
root, edition, *paths = sys.argv[1:]
inputs = [BuildInput(Path(path), edition) for path in paths]
with Workspace(root) as workspace:
    build(workspace, inputs, progress=lambda label, *_: print(label, flush=True))
gc.freeze()
"""


@dataclass
class Cost:
    wall_s: float = 0
    cpu_s: float = 0
    """Of the whole machine, so keep it free of other work."""
    peak_mb: float = 0
    """Of all the build's processes together."""


def timed_build(workspace: Path, edition: str, *paths: Path) -> dict[str, Cost]:
    command = [sys.executable, "-c", _BUILD, workspace, edition, *paths]
    costs: dict[str, Cost] = defaultdict(Cost)
    step, since_s, since_cpu_s = "Starting", time.perf_counter(), _machine_cpu_s()

    def end_step() -> None:
        nonlocal since_s, since_cpu_s
        now_s, now_cpu_s = time.perf_counter(), _machine_cpu_s()
        costs[step].wall_s += now_s - since_s
        costs[step].cpu_s += now_cpu_s - since_cpu_s
        since_s, since_cpu_s = now_s, now_cpu_s

    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as child:

        def sample() -> None:
            with suppress(psutil.NoSuchProcess):
                while child.is_running():
                    costs[step].peak_mb = max(costs[step].peak_mb, _family_mb(child))
                    time.sleep(_SAMPLE_EVERY_S)

        sampler = threading.Thread(target=sample)
        sampler.start()
        for label in child.stdout:
            end_step()
            step = label.split()[0] if label.split()[0] in _STEPS else "Extracting"
    end_step()
    sampler.join()
    if child.returncode:
        sys.exit("the build failed")
    return dict(costs)


def _machine_cpu_s() -> float:
    times = psutil.cpu_times()
    return times.user + times.system


def _family_mb(parent: psutil.Process) -> float:
    total_bytes = 0
    for process in (parent, *parent.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total_bytes += process.memory_info().rss
    return total_bytes / 1e6
