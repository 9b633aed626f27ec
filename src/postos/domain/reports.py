"""What a job tells its caller: how far it is, and what it did."""

from collections.abc import Callable
from typing import Literal

import msgspec

from postos.domain.inputs import State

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
    """A file of any kind. `input = accepted + duplicates + quarantined + passed_over`."""

    id: str
    """What `postos retract` takes."""
    file: str
    kind: str
    edition: str | None
    state: State
    outcome: State | Literal["unchanged"]
    """As `state`, unless the command that reports it was given a file that was applied before."""
    partial: bool
    given_at: str | None
    run_id: str
    input: int
    accepted: int
    duplicates: int
    quarantined: int
    passed_over: int
    """The rows of evidence or inspections that concern no station."""
    reasons: dict[str, int]
    note: str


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
    evidence: tuple[InputReport, ...] = ()
    warnings: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    """Files that a sync could not read; a plain build raises instead."""
    ended_rollback: bool = False
