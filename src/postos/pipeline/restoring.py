"""A restore writes to a folder and to a database. The database's commit decides for both.

The files go first, behind a marker. If the marker outlives the restore, whoever writes next sees
from the store whether the commit happened, and keeps the files or sweeps them away.
"""

import shutil
from pathlib import Path

from postos.pipeline.pairing import has_inputs
from postos.pipeline.workspace import Workspace
from postos.runtime.atomic import replacing


def marker_path(workspace: Workspace) -> Path:
    return workspace.root / ".restoring"


def mark_restore(workspace: Workspace, settings: bytes) -> None:
    """It holds the restored settings, so that a sweep spares any that the user has put there."""
    with replacing(marker_path(workspace)) as scratch:
        scratch.write_bytes(settings)


def settle_broken_restore(workspace: Workspace) -> None:
    """Call it while holding the workspace's lock."""
    marker, settings = marker_path(workspace), workspace.settings_path
    if not marker.exists():
        return
    if not has_inputs(workspace.store):
        shutil.rmtree(workspace.evidence_dir, ignore_errors=True)
        for path in (workspace.towns_path, workspace.pairing_path, *workspace.root.glob(".*.part")):
            path.unlink(missing_ok=True)
        if settings.exists() and settings.read_bytes() == marker.read_bytes():
            settings.unlink()
    marker.unlink()
