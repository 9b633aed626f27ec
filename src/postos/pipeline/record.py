"""Record sourced changes of state, and publish them."""

import uuid
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import astuple
from sqlalchemy import Connection

from postos.directory.inputs import log
from postos.directory.inputs.log import IdRanges
from postos.directory.stations.reconcile import stations_of
from postos.directory.stations.records import Stations, decode_transitions, log_transitions
from postos.domain.errors import InputError, RefusedError
from postos.domain.inputs import ACTS, Input, input_id
from postos.domain.reports import BuildResult, Progress
from postos.domain.states import Transition, check_transition
from postos.pipeline.basis import published_basis
from postos.pipeline.inputs import summarise
from postos.pipeline.publishing import changing, publish
from postos.pipeline.workspace import Workspace, utc_now, utc_today
from postos.sources.acts import read_acts
from postos.sources.archives import only_file, sha256_of

_REFUSALS_SHOWN = 5


def record_acts(
    workspace: Workspace, path: Path, encoding: str | None, progress: Progress
) -> tuple[int, BuildResult]:
    """Record a table of acts, all or none; returns how many were new."""
    source = only_file(path, "give one table")
    located_steps, problems, note = read_acts(source, encoding, utc_today())
    if not located_steps and not problems:
        raise InputError(f"{path.name} has a header and no rows", "save it again")
    located_steps.sort(key=lambda pair: pair[1].effective_on)
    workspace.require_own_store()
    workspace.store.require()
    with changing(workspace, progress) as job, workspace.store.write() as connection:
        # The log of acts refers to the stored stations, which an upgrade leaves behind.
        if not published_basis(connection):
            publish(job, connection, None, "upgrade")
        before, applied = published_basis(connection), log.applied_inputs(connection)
        new_steps = _new_steps(stations_of(connection, applied, applied), located_steps, problems)
        _refuse(problems)
        given = _table_of(connection, [step for _, step in located_steps], path)
        if given.state == "retracted":
            return 0, summarise(job, connection, [given.input_id])
        log.set_state(connection, given, "applied")
        after = stations_of(connection, log.applied_inputs(connection), applied)
        for step, locator in new_steps.items():
            if step not in decode_transitions(after.records[step.cnpj].transitions):
                cause = "it cannot take effect on its date, before later evidence"
                problems.append(f"{locator}: {step.cnpj}: {cause}")
        _refuse(problems)
        publish(job, connection, before, f"acts in {path.name}", after)
        result = summarise(job, connection, [given.input_id], notes={given.input_id: note})
        return len(new_steps), result


def _table_of(connection: Connection, steps: list[Transition], path: Path) -> Input:
    """One with the same acts, however it was saved, is the same input."""
    run_id = str(uuid.uuid5(uuid.NAMESPACE_OID, repr(sorted(set(map(astuple, steps))))))
    ids = set(log_transitions(connection, steps))
    tables = [given for given in log.all_inputs(connection) if given.kind == ACTS]
    for known, rows in zip(tables, log.stated_rows(connection, tables, "transitions"), strict=True):
        if known.run_id == run_id or set(rows) == ids:  # a release withholds the run's id
            return known
    given = Input(
        input_id=input_id(run_id, ACTS),
        run_id=run_id,
        kind=ACTS,
        file=path.name,
        sha256=sha256_of(path),
        edition=max(step.effective_on for step in steps),
        accepted=len(ids),
        duplicates=len(steps) - len(ids),
    )
    return log.add(connection, given, utc_now(), {"transitions": IdRanges.of(ids)})


def _new_steps(
    stations: Stations, located_steps: Iterable[tuple[str, Transition]], problems: list[str]
) -> dict[Transition, str]:
    """Those not yet recorded, with their rows. One that cannot follow its history is a problem."""
    histories: dict[str, list[Transition]] = {}
    found = {}
    for locator, step in located_steps:
        try:
            if (record := stations.records.get(step.cnpj)) is None:
                raise RefusedError("no station has this CNPJ")
            history = histories.setdefault(step.cnpj, decode_transitions(record.transitions))
            if step not in history:
                check_transition(step, history, stations.address(record))
                history.append(step)
                found[step] = locator
        except RefusedError as error:
            problems.append(f"{locator}: {step.cnpj}: {error}")
    return found


def _refuse(problems: list[str]) -> None:
    if problems:
        shown = "; ".join(problems[:_REFUSALS_SHOWN])
        raise RefusedError(f"nothing was recorded, {len(problems):,} refused: {shown}")
