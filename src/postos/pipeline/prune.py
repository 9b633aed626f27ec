"""Free a workspace's disk space. History is never touched."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

from postos.evidence.store import EvidenceStore
from postos.fetch.cache.store import RawStore
from postos.pipeline.given_evidence import current_log
from postos.pipeline.workspace import Workspace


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
