"""List what the directory was given, take an input out, and put it back."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from sqlalchemy import Connection

from postos.directory.inputs import retractions, runs
from postos.domain.errors import InputError, NotFoundError
from postos.domain.reports import BuildResult, GivenInput, Progress, no_progress
from postos.pipeline.given_evidence import GivenEvidence
from postos.pipeline.locking import locked
from postos.pipeline.publishing import Publisher
from postos.pipeline.summary import summarise
from postos.pipeline.workspace import Workspace, utc_now
from postos.runtime.collector import without_collector

# Fewer characters could name another input through a slip of the hand.
_MIN_ID_CHARACTERS = 6


class RetractResult(BuildResult, frozen=True, kw_only=True):
    named: tuple[GivenInput, ...] = ()
    """The inputs that were named, as they now stand."""


def list_inputs(workspace: Workspace) -> list[GivenInput]:
    if not workspace.store.exists():
        return GivenEvidence(workspace, None).inputs()
    with workspace.store.read() as connection:
        return _given(workspace, connection)


def retract(
    workspace: Workspace,
    names: Sequence[str],
    reason: str,
    dry_run: bool = False,
    progress: Progress = no_progress,
) -> RetractResult:
    """Publish the directory as it would be had these inputs never been given."""
    if not reason.strip():
        raise InputError("the reason is empty", "say why, for whoever reads `postos inputs` later")
    return _change(workspace, names, " ".join(reason.split()), dry_run, progress)


def reinstate(
    workspace: Workspace,
    names: Sequence[str],
    dry_run: bool = False,
    progress: Progress = no_progress,
) -> RetractResult:
    return _change(workspace, names, None, dry_run, progress)


def _change(
    workspace: Workspace,
    names: Sequence[str],
    reason: str | None,
    dry_run: bool,
    progress: Progress,
) -> RetractResult:
    if not list_inputs(workspace):
        workspace.store.require()
    with without_collector(), locked(workspace, dry_run, progress) as place:
        publisher = Publisher(place, progress)
        # Apart, so that evidence that only the workspace knew of outlives a failure below.
        with place.store.write() as connection:
            GivenEvidence(place, connection).record()
        with place.store.write() as connection:
            known = _given(place, connection)
            named = {found.id: found for found in (_find(known, name) for name in names)}
            for given in named.values():
                if (given.state == "retracted") == (reason is None):
                    retractions.record(connection, given.id, reason, utc_now())
            verb = "reinstated" if reason is None else "retracted"
            publisher.catch_up(connection, f"{verb} {', '.join(g.file for g in named.values())}")
            # What a snapshot was held against may have just come or gone.
            held = {run.run_id for run in runs.open_holds(runs.all_runs(connection))}
        publisher.apply_waiting(held)
        with place.store.read() as connection:
            released = {run.run_id for run in runs.applied_runs(connection)} & held
            result = summarise(connection, publisher, released)
            now = tuple(given for given in _given(place, connection) if given.id in named)
    result = msgspec.structs.replace(result, dry_run=dry_run)
    return RetractResult(**msgspec.structs.asdict(result), named=now)


def _given(workspace: Workspace, connection: Connection) -> list[GivenInput]:
    """In the order given, the evidence last."""
    known = runs.all_runs(connection)
    open_holds = runs.open_holds(known)
    return [
        GivenInput(
            id=run.input_id,
            file=run.reference,
            kind=run.kind,
            edition=run.edition or None,
            state="replaced" if run.state == "held" and run not in open_holds else run.state,
            partial=run.partial and run.is_registry,
            rows=run.accepted,
            given_at=run.loaded_at,
            note=run.retraction or run.note,
        )
        for run in known
    ] + GivenEvidence(workspace, connection).inputs()


def _find(known: Sequence[GivenInput], name: str) -> GivenInput:
    """By id, by the start of one, or by a file name or path whose name only one input has."""
    start = name.strip().lower()
    found = [g for g in known if len(start) >= _MIN_ID_CHARACTERS and g.id.startswith(start)]
    found = found or [given for given in known if given.file in (name, Path(name).name)]
    if not found:
        raise NotFoundError(f"no input has the id {name[:60]!r}", "`postos inputs` lists them")
    if found[1:]:
        raise InputError(
            f"{name[:60]!r} fits {len(found)} inputs", "give an id from `postos inputs`"
        )
    return found[0]
