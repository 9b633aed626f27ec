"""The steps of a build, singly, the rollback of one, and freeing disk space."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from postos.batch.verify import verify
from postos.directory import head
from postos.directory.inputs import runs, staging
from postos.directory.publishing import may_publish
from postos.directory.stations.reconcile import current_stations
from postos.domain.places.location import Located
from postos.domain.reports import BuildResult, Progress
from postos.evidence.store import EvidenceStore
from postos.fetch.raw_store import RawStore
from postos.pipeline.given_evidence import GivenEvidence, current_log
from postos.pipeline.locking import locked
from postos.pipeline.pairing import has_inputs, pair
from postos.pipeline.publishing import Publisher
from postos.pipeline.summary import applied_run_ids, input_report, summarise
from postos.pipeline.workspace import Workspace, utc_now
from postos.runtime.atomic import replacing
from postos.runtime.collector import without_collector


def load(
    workspace: Workspace, directory: Path, accept_held: bool, progress: Progress
) -> BuildResult:
    """Verify and stage a batch, then publish it if the database role may."""
    with without_collector():
        batch = verify(directory)
        run_id = batch.manifest.run_id.lower()
        with locked(workspace, False, progress):
            publisher = Publisher(workspace, progress)
            with workspace.store.write() as connection:
                staging.refuse_contradictions(connection, batch)
                if run_id not in staging.manifest_hashes(connection):
                    staging.check_editions(batch, staging.known_ufs(connection), utc_now()[:10])
                staging.stage(connection, batch, utc_now())
                if not may_publish(connection):
                    own = (run for run in runs.staged_runs(connection) if run.run_id == run_id)
                    return BuildResult(inputs=tuple(input_report(connection, run) for run in own))
                applied_before = applied_run_ids(connection)
            publisher.apply_waiting([run_id], accept_held)
            with workspace.store.read() as connection:
                return summarise(connection, publisher, [run_id], applied_before)


def locate(workspace: Workspace, progress: Progress) -> tuple[Located, Path]:
    """Decide every station's location into a report, and publish nothing."""
    from postos.pipeline.locating import whole_publication  # slow to import

    workspace.store.require()
    with workspace.lock(progress), workspace.store.read() as connection, without_collector():
        progress("Locating", 0, 0)
        located = whole_publication(workspace, connection, current_stations(connection)).located
        progress("Locating", 1, 1)
        path = workspace.reports_dir / "locations.json"
        with replacing(path) as scratch:
            scratch.write_bytes(msgspec.json.encode(located))
    return located, path


def publish(
    workspace: Workspace, accept_held: bool, progress: Progress, start_empty: bool = False
) -> BuildResult:
    """Apply whatever waits, and end a rollback."""
    if start_empty and not has_inputs(workspace.store):
        with workspace.lock(progress):
            pair(workspace)
    with locked(workspace, False, progress), without_collector():
        publisher = Publisher(workspace, progress)
        with workspace.store.write() as connection:
            known = runs.all_runs(connection)
            if accept_held:
                GivenEvidence(workspace, connection).record(accept_held)
        waiting = [run for run in known if run.state == "staged"]
        run_ids = {run.run_id for run in waiting + (runs.open_holds(known) if accept_held else [])}
        publisher.apply_waiting(run_ids, accept_held)
        with workspace.store.write() as connection:
            was_rolled_back = head.read_head(connection).rolled_back
            head.roll_forward(connection)
            result = summarise(connection, publisher, run_ids)
    return msgspec.structs.replace(result, ended_rollback=was_rolled_back)


def rollback(workspace: Workspace, generation: int | None) -> int:
    workspace.store.require()
    with workspace.store.write() as connection:
        return head.roll_back(connection, generation)


def prune(workspace: Workspace, older_than: timedelta) -> int:
    """Delete old raw files and batches, and evidence no longer in use. Returns the bytes freed."""
    workspace.store.require()
    cutoff = datetime.now(UTC) - older_than
    with workspace.lock():
        freed_bytes = RawStore(workspace.raw_dir).prune(cutoff)
        freed_bytes += EvidenceStore(workspace.evidence_dir).prune(current_log(workspace))
        for batch in workspace.batches_dir.glob("*"):
            if batch.is_dir() and batch.stat().st_mtime < cutoff.timestamp():
                files = map(Path.stat, batch.iterdir())  # batches of one file share its streams
                freed_bytes += sum(file.st_size for file in files if file.st_nlink == 1)
                shutil.rmtree(batch)
    return freed_bytes
