"""Lock a workspace for a step that writes, or give a dry run a stand-in for it."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from postos.domain.reports import Progress
from postos.pipeline.pairing import mark_as_seen, require_own_store
from postos.pipeline.restoring import settle_broken_restore
from postos.pipeline.workspace import Workspace


@contextmanager
def locked(workspace: Workspace, dry_run: bool, progress: Progress) -> Iterator[Workspace]:
    """The workspace, or a stand-in whose files are scratch and whose transaction is undone."""
    require_own_store(workspace)
    if not dry_run:
        with workspace.lock(progress):
            settle_broken_restore(workspace)
            mark_as_seen(workspace)
            yield workspace
        return
    with tempfile.TemporaryDirectory(prefix="postos-") as scratch, Workspace(scratch) as stand_in:
        stand_in.settings, stand_in.database_url = workspace.settings, workspace.database_url
        if workspace.evidence_dir.exists():
            shutil.copytree(workspace.evidence_dir, stand_in.evidence_dir)
        for path in filter(Path.exists, (workspace.towns_path, workspace.pairing_path)):
            shutil.copyfile(path, stand_in.root / path.name)
        if workspace.database_url or workspace.store.exists():
            stand_in.store = workspace.store
        with stand_in.lock(), stand_in.store.uncommitted():
            yield stand_in
