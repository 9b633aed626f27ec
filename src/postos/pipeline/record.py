"""Record sourced changes of state, and publish them."""

from collections.abc import Iterable
from pathlib import Path

from postos.directory.inputs import acts, runs
from postos.directory.stations.reconcile import current_stations
from postos.directory.stations.records import Stations, decode_transitions
from postos.domain.errors import InputError, RefusedError
from postos.domain.reports import BuildResult, Progress
from postos.domain.states import Transition, check_transition
from postos.pipeline.pairing import require_own_store
from postos.pipeline.publishing import Publisher
from postos.pipeline.summary import summarise
from postos.pipeline.workspace import Workspace, utc_now
from postos.sources.acts import read_acts
from postos.sources.archives import only_file

_REFUSALS_SHOWN = 5


def record_acts(
    workspace: Workspace, path: Path, encoding: str | None, progress: Progress
) -> tuple[int, BuildResult]:
    """Record a table of acts, all or none; returns how many were new."""
    source = only_file(path, "give one table")
    located_steps, problems, _ = read_acts(source, encoding, utc_now()[:10])
    if not located_steps and not problems:
        raise InputError(f"{path.name} has a header and no rows", "save it again")
    located_steps.sort(key=lambda pair: pair[1].effective_on)
    require_own_store(workspace)
    workspace.store.require()
    with workspace.lock(progress), workspace.store.write() as connection:
        publisher = Publisher(workspace, progress)
        before = current_stations(connection)
        new_steps = _new_steps(before, located_steps, problems)
        _refuse(problems)
        # The log of acts refers to the stored stations, which a broken build can leave behind.
        if before.save():
            publisher.publish(connection, before, "earlier inputs")
        run = acts.stage(connection, [step for _, step in located_steps], path.name, utc_now())
        if run.retraction is not None:
            return 0, summarise(connection, publisher, [run.run_id])
        runs.record_outcome(connection, run, "applied")
        after = current_stations(connection)
        _refuse(
            [
                f"{locator}: {step.cnpj}: it cannot take effect on its date, before later evidence"
                for step, locator in new_steps.items()
                if step not in decode_transitions(after.records[step.cnpj].transitions)
            ]
        )
        publisher.publish(connection, after, f"acts in {path.name}")
        return len(new_steps), summarise(connection, publisher, [run.run_id])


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
