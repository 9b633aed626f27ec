"""Run a step for real, or as a dry run of which nothing is kept."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from postos.domain.progress import Progress
from postos.pipeline.workspace import Workspace


@contextmanager
def locked(workspace: Workspace, dry_run: bool, progress: Progress) -> Iterator[Workspace]:
    """The workspace, or a stand-in whose files are scratch and whose transaction is undone."""
    if not dry_run:
        with workspace.lock(progress):
            yield workspace
        return
    with tempfile.TemporaryDirectory(prefix="postos-") as scratch, Workspace(scratch) as stand_in:
        stand_in.settings = workspace.settings
        if workspace.evidence_dir.exists():
            shutil.copytree(workspace.evidence_dir, stand_in.evidence_dir)
        if workspace.towns_path.exists():
            shutil.copyfile(workspace.towns_path, stand_in.towns_path)
        if workspace.database_url or workspace.store.exists():
            stand_in.store = workspace.store
        with stand_in.lock(), stand_in.store.rehearse():
            yield stand_in
