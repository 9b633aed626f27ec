"""Record sourced changes of state, and publish them."""

from pathlib import Path

from postos.directory.inputs.stations import Stations
from postos.domain.errors import InputError, RefusedError
from postos.domain.progress import Progress
from postos.domain.reports import BuildResult
from postos.pipeline.publishing import Publisher
from postos.pipeline.summary import summarise
from postos.pipeline.workspace import Workspace
from postos.sources.acts import read_acts
from postos.sources.archives.files import unwrap

_REFUSALS_SHOWN = 5


def record_acts(
    workspace: Workspace, path: Path, encoding: str | None, progress: Progress
) -> tuple[int, BuildResult]:
    """Record a table of acts, all or none; returns how many were new."""
    sources = unwrap(path)
    if len(sources) != 1:
        raise InputError(f"{path.name} must hold exactly one table")
    steps, problems = read_acts(sources[0], encoding)
    workspace.store.require()
    with workspace.lock(progress), workspace.store.write() as connection:
        publisher, stations, recorded = Publisher(workspace, progress), Stations(connection), 0
        for locator, step in sorted(steps, key=lambda pair: pair[1].effective_on):
            try:
                recorded += stations.add_transition(step)
            except RefusedError as error:
                problems.append(f"{locator}: {step.cnpj}: {error}")
        if problems:
            shown = "; ".join(problems[:_REFUSALS_SHOWN])
            raise RefusedError(f"nothing was recorded, {len(problems):,} refused: {shown}")
        if recorded:
            publisher.publish(connection, stations, f"acts in {path.name}")
        return recorded, summarise(connection, publisher)
