"""Put a hand-off in its folder: readers find the old files, or none, or all of the new."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from postos.domain.errors import InputError
from postos.export.handoff import decisions, locations, overlay, reviews
from postos.export.handoff.plan import PLAN_FILE
from postos.runtime.atomic import replacing

_OWN_FILES = {
    *(decisions.MATCH_FILE, decisions.GEOCODE_FILE, decisions.CANDIDATES_FILE, PLAN_FILE),
    *(reviews.REVIEWS_FILE, reviews.MANIFEST_FILE, overlay.ENVELOPE_FILE, overlay.ASSERTIONS_FILE),
    *(locations.LOCATIONS_FILE, locations.MANIFEST_FILE),
}
_PART_FOLDER = re.compile(r"part-\d+")


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """An earlier hand-off is replaced whole, so that none of its files can be loaded by mistake."""
    folder = folder.resolve()
    _require_replaceable(folder)
    fresh, former = (
        folder.parent / f".{folder.name}.{os.getpid()}.{age}" for age in ("new", "old")
    )
    try:
        for name, content in files.items():
            with replacing(fresh / name) as scratch:
                scratch.write_bytes(content)
        if folder.exists():
            folder.rename(former)
        fresh.rename(folder)
    finally:
        if former.exists() and not folder.exists():
            former.rename(folder)
        for leftover in (fresh, former):
            shutil.rmtree(leftover, ignore_errors=True)


def _require_replaceable(folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"{folder} is a file; name a new or empty folder")
    has_plan = (folder / PLAN_FILE).exists()
    for path in folder.rglob("*"):
        is_own = _PART_FOLDER.fullmatch(path.name) if path.is_dir() else path.name in _OWN_FILES
        if not (is_own and has_plan):
            raise InputError(
                f"{folder} holds {path.name}, which is not from a hand-off; "
                "name a new or empty folder"
            )
