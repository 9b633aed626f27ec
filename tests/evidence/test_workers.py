import os
import subprocess
import sys

import pytest

from postos.domain.reports import no_progress
from postos.evidence import scanning
from postos.evidence.scanning import HashedFile, ScanJob, run_job
from postos.runtime.workers import in_workers
from postos.sources.archives import SourceFile
from tests.evidence.samples import fuel_feature, write_features

UNGUARDED_SCRIPT = """
import sys
from pathlib import Path
from postos.evidence.scanning import HashedFile
from postos.evidence.scanning import ScanJob, run_job
from postos.runtime.workers import in_workers
from postos.sources.archives import SourceFile
print("started")
job = ScanJob(HashedFile("osm-geojson", SourceFile(Path(sys.argv[1])), "", 0), b"")
print(next(in_workers(run_job, [job], 1, lambda *_: None))[1].input.accepted)
"""


def job_for(path, sites):
    write_features(path, [fuel_feature(f"node/{n}") for n in range(1, sites + 1)])
    return ScanJob(HashedFile("osm-geojson", SourceFile(path), path.name, 0), b"")


def test_workers_give_what_one_process_gives(tmp_path):
    jobs = [job_for(tmp_path / f"{sites}.json", sites) for sites in (1, 2, 3)]
    labels = set()
    scans = list(in_workers(run_job, jobs, 2, lambda label, done, total: labels.add(label)))
    scans.sort(key=lambda scan: scan[0].source.name)
    assert scans == [run_job(job, no_progress) for job in jobs]
    assert labels == {"1.json", "2.json", "3.json"}


def test_a_workers_refusal_reaches_the_caller_and_spares_the_other_files(tmp_path, monkeypatch):
    monkeypatch.setattr(scanning, "MIN_SHARED_BYTES", 0)
    jobs = [job_for(tmp_path / "good.json", 1), job_for(tmp_path / "bad.json", 1)]
    (tmp_path / "bad.json").write_text('{"features":[')
    outcomes = {file.source.name: each for file, each in scanning.run_jobs(jobs, no_progress)}
    assert outcomes["bad.json"].cause.startswith("bad.json is cut")
    assert outcomes["good.json"].input.accepted == 1


def test_a_script_needs_no_main_guard(tmp_path):
    job_for(tmp_path / "a.json", 3)
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    printed = subprocess.check_output([sys.executable, "script.py", "a.json"], cwd=tmp_path)
    assert printed.split() == [b"started", b"3"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_busy_worker_dies_with_its_parent(tmp_path):
    os.mkfifo(tmp_path / "endless")
    command = [sys.executable, "-c", UNGUARDED_SCRIPT, "endless"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with (
        subprocess.Popen(command, cwd=tmp_path, **pipes) as parent,
        (tmp_path / "endless").open("wb"),
    ):
        parent.kill()
        # The worker shares this stderr, which therefore ends only when the worker has.
        assert parent.communicate(timeout=30)[1] == b""
