"""What a job tells its caller: how far it is, and what it did."""

from collections.abc import Callable
from typing import Literal

import msgspec

Progress = Callable[[str, int, int], None]
"""Called with a task's label, the units done and the units in all (0 if unknown)."""

CHANGE_KINDS = {
    "added": "added",
    "absent": "absent",
    "succeeded": "succeeded",
    "moved": "moved",
    "located": "given a point",
    "unlocated": "left without a point",
    "changed": "changed",
    "removed": "removed",
}
"""The headings of a station's change, and the words for each."""


def no_progress(label: str, done: int, total: int) -> None:
    """The default listener."""


class InputReport(msgspec.Struct, frozen=True, kw_only=True):
    """A snapshot, or a PMQC or price file. `input = accepted + duplicates + quarantined`."""

    file: str
    kind: str
    edition: str | None
    partial: bool
    run_id: str
    outcome: Literal["applied", "unchanged", "held", "staged", "retracted"]
    """`unchanged` was loaded before; `staged` waits for `postos publish`."""
    input: int
    accepted: int
    duplicates: int
    quarantined: int
    reasons: dict[str, int]
    note: str
    id: str = ""
    """What `postos retract` takes."""


class GivenInput(msgspec.Struct, frozen=True, kw_only=True):
    """A file that the directory was given, as `postos inputs` lists it."""

    id: str
    file: str
    kind: str
    edition: str | None
    state: Literal["applied", "held", "staged", "replaced", "retracted"]
    """`replaced` has given way to a later file, and comes back if that one is retracted."""
    partial: bool = False
    rows: int
    given_at: str | None = None
    note: str = ""
    """Why it is held or retracted."""


class EvidenceReport(msgspec.Struct, frozen=True, kw_only=True):
    file: str
    kind: str
    rows_read: int
    rows_kept: int
    cached: bool
    note: str
    id: str = ""
    """What `postos retract` takes."""
    state: Literal["applied", "held", "replaced", "retracted"] = "applied"


class Failure(msgspec.Struct, frozen=True):
    paths: tuple[str, ...]
    message: str
    cause: str
    """The message without its remedy."""


class BuildResult(msgspec.Struct, frozen=True, kw_only=True):
    generation: int | None = None
    """The one that readers see; None while nothing is published."""
    new_generations: tuple[int, ...] = ()
    changed: bool = False
    held: bool = False
    dry_run: bool = False
    stations: int = 0
    pinned: int = 0
    tiers: dict[str, int] = {}
    changes: dict[str, int] = {}
    """How many stations this build put under each of `CHANGE_KINDS`."""
    inputs: tuple[InputReport, ...] = ()
    evidence: tuple[EvidenceReport, ...] = ()
    warnings: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    """Files that a sync could not read; a plain build raises instead."""
    ended_rollback: bool = False
