"""Alembic migrations. They run by themselves, inside the writer's lock and transaction.

All that knows what an earlier version stored is in this package.
"""

from contextlib import suppress
from pathlib import Path

REVISIONS = ("0001", "0008", "0009", "0010")
"""Oldest first. Listed here so that opening a current store need not import Alembic."""


def has_files_to_import(root: Path | None, store_name: str) -> bool:
    """Whether the workspace has files of 0.1 or 0.2 that this store has not taken in."""
    if root is None or _import_note(root, store_name).exists():
        return False
    return (root / "evidence/objects").is_dir() or (root / "municipalities.json").is_file()


def note_import(root: Path, store_name: str) -> None:
    if store_name:
        # Without the note the import is only repeated.
        with suppress(OSError):
            _import_note(root, store_name).touch()


def was_built_without_note(root: Path) -> bool:
    """Version 0.1 did not note its store, but a build of its left batches and raw files."""
    return (root / "raw").exists() and any(root.glob("batches/*"))


def _import_note(root: Path, store_name: str) -> Path:
    return root / f".imported-into-{store_name}"
