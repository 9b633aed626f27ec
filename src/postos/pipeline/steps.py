"""The steps of a build, singly, the rollback of one, and freeing disk space."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from postos.batch.verify import verify
from postos.directory import head
from postos.directory.inputs import log, snapshots
from postos.directory.publishing import may_publish
from postos.directory.stations.reconcile import stations_of
from postos.domain.dates import last_possible_day, refuse_early_edition
from postos.domain.errors import RefusedError
from postos.domain.inputs import RejectedRow
from postos.domain.places.location import Located
from postos.domain.registry import CheckedFile, SampleFile, Snapshot
from postos.domain.reports import BuildResult, Progress
from postos.fetch.raw_store import RawStore
from postos.pipeline.basis import Basis
from postos.pipeline.build import stage_checked
from postos.pipeline.cache import Cache
from postos.pipeline.inputs import current_inputs, report, summarise
from postos.pipeline.publishing import apply_waiting, changing
from postos.pipeline.workspace import Workspace, utc_today
from postos.runtime.atomic import replacing
from postos.runtime.collector import without_collector


@without_collector()
def load(
    workspace: Workspace, directory: Path, accept_held: bool, progress: Progress
) -> BuildResult:
    """Verify and stage a batch, then publish it if the database role may."""
    today = utc_today()
    files = [_without_future(file, last_possible_day(today)) for file in verify(directory)]
    run_id, manifest_sha256 = files[0].input.run_id, files[0].input.details.manifest_sha256
    with changing(workspace, progress) as job:
        with workspace.store.write() as connection:
            known = [given for given in log.all_inputs(connection) if given.run_id == run_id]
            if {given.details.manifest_sha256 for given in known} - {"", manifest_sha256}:
                raise RefusedError(
                    f"run {run_id} was loaded with another manifest",
                    "prepare the batch with a new --run-id",
                )
            for file in files:
                if isinstance(file.content, Snapshot):
                    snapshots.refuse_contradicting_links(connection, file.content)
                    days = (
                        d for r in file.content.current for d in (r.authorized_on, r.brand_since)
                    )
                    latest_day = max((day for day in days if day <= today), default="")
                    refuse_early_edition(file.input.edition, latest_day, file.input.file)
            own = known or [stage_checked(connection, file) for file in files]
            if not may_publish(connection):
                return BuildResult(inputs=tuple(report(connection, given) for given in own))
        apply_waiting(job, [given.id for given in own], accept_held)
        repeated = {given.input_id for given in own if given.state == "applied"}
        with workspace.store.read() as connection:
            return summarise(job, connection, [given.input_id for given in own], repeated)


def _without_future(file: CheckedFile, last_day: str) -> CheckedFile:
    """Another producer may let such a sample through, and it would outrank every true one."""
    if isinstance(file.content, Snapshot):
        return file
    points = [point for point in file.content.points if point.collected_on <= last_day]
    results = [result for result in file.content.results if result[1].collected_on <= last_day]
    rejected = [
        RejectedRow(f"sample {ref}", "invalid_field", f"its date, {day}, is in the future", cnpj)
        for cnpj, day, _, ref, *_ in file.content.points
        if day > last_day
    ]
    given, latest_day = file.input, max((point.collected_on for point in points), default="")
    given = msgspec.structs.replace(
        given,
        edition=given.edition if given.edition <= last_day else latest_day,
        accepted=given.accepted - len(rejected),
        quarantined=given.quarantined + len(rejected),
    )
    return CheckedFile(given, SampleFile(points, results), file.rejected + rejected)


@without_collector()
def locate(workspace: Workspace, progress: Progress) -> tuple[Located, Path]:
    """Decide every station's location into a report, with the evidence and settings that wait."""
    from postos.pipeline import locating  # slow to import

    workspace.store.require()
    with workspace.lock(progress), workspace.store.read() as connection:
        basis, known = Basis.read(connection), log.all_inputs(connection)
        inputs = [
            g for g in known if g.state == "applied" or (g.state == "staged" and g.details.scan)
        ]
        basis = basis._replace(inputs=inputs, settings=workspace.settings.laid_over(basis.settings))
        stations = stations_of(connection, inputs)
        located = locating.locate(stations, basis, Cache(None), progress=progress)[0].located
        path = workspace.reports_dir / "locations.json"
        with replacing(path) as scratch:
            scratch.write_bytes(msgspec.json.encode(located))
    return located, path


@without_collector()
def publish(
    workspace: Workspace, accept_held: bool, progress: Progress, start_empty: bool = False
) -> BuildResult:
    """Apply whatever waits, and end a rollback."""
    if start_empty:
        with workspace.lock(progress):
            with workspace.store.write():
                pass
            workspace.note_store()
    with changing(workspace, progress) as job:
        with workspace.store.write() as connection:
            states = ("staged", "held") if accept_held else ("staged",)
            waiting = [given for given in current_inputs(connection) if given.state in states]
        apply_waiting(job, [given.id for given in waiting], accept_held)
        with workspace.store.write() as connection:
            was_rolled_back = head.read_head(connection).rolled_back
            head.roll_forward(connection)
            result = summarise(job, connection, [given.input_id for given in waiting])
    return msgspec.structs.replace(result, ended_rollback=was_rolled_back)


def rollback(workspace: Workspace, generation: int | None) -> int:
    workspace.store.require()
    with workspace.store.write() as connection:
        return head.roll_back(connection, generation)


def prune(workspace: Workspace, older_than: timedelta) -> int:
    """Delete old raw files, and return the bytes freed. The directory is never touched."""
    if not workspace.raw_dir.is_dir():
        return 0
    with workspace.lock():
        return RawStore(workspace.raw_dir).prune(datetime.now(UTC) - older_than)
