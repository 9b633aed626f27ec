"""The steps of a build, singly."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec

from postos.batch.format import MAX_STREAM_BYTES, Contract, Manifest
from postos.batch.prepare import BatchRequest, prepare
from postos.batch.verify import verify
from postos.directory import head, runs, staging
from postos.directory.register import Register
from postos.directory.store import backend
from postos.domain.atomic import replacing
from postos.domain.collector import without_collector
from postos.domain.errors import InputError, RefusedError
from postos.domain.location import Located
from postos.domain.municipality import MunicipalityTable, bundled_table
from postos.domain.progress import Progress
from postos.domain.reports import BuildResult, EvidenceReport
from postos.evidence.store import EVIDENCE_KINDS, EvidenceStore
from postos.fetch.raw import RawStore
from postos.pipeline.build import known_listings
from postos.pipeline.inputs import BuildInput, Intake
from postos.pipeline.publishing import Publisher
from postos.pipeline.summary import evidence_reports, input_report, settled_run_ids, summarise
from postos.pipeline.workspace import Workspace, utc_now
from postos.sources.acts import read_acts
from postos.sources.files import MIB, SourceFile, unwrap
from postos.sources.kinds import Kind

MAX_MUNICIPALITIES_BYTES = 4 * MIB
_REFUSALS_SHOWN = 5


class PrepareOptions(NamedTuple):
    municipalities: Path | None
    contract: Contract
    run_id: str | None
    edition: str | None
    encoding: str | None
    partial: bool


class PreparedBatch(NamedTuple):
    manifest: Manifest
    written: bool
    warnings: list[str]


def prepare_files(
    paths: Sequence[Path], out: Path, options: PrepareOptions, progress: Progress
) -> PreparedBatch:
    intake = Intake(options.encoding)
    intake.add([BuildInput(path, options.edition, options.partial) for path in paths])
    for item in intake.found:
        if item.kind not in (Kind.REGISTRY, Kind.ANP_API, Kind.PMQC):
            raise InputError(
                f"{item.source.name} is {item.kind} data; a batch holds registry and PMQC rows"
            )
    towns = bundled_table()
    if options.municipalities:
        content = SourceFile(options.municipalities).read(MAX_MUNICIPALITIES_BYTES)
        towns = MunicipalityTable(content, options.municipalities.name)
    snapshots = [request for request in intake.batch_requests(towns) if request.registry]
    if len(snapshots) > 1:
        raise InputError("a batch holds one registry snapshot; prepare each file on its own")
    samples = tuple(item.source for item in intake.of_kind(Kind.PMQC))
    if not snapshots and not samples:
        raise InputError("the API replies hold no station, so there is nothing to prepare")
    request = replace(
        snapshots[0] if snapshots else BatchRequest(towns=towns),
        pmqc=samples,
        edition=options.edition,
        encoding=options.encoding,
        contract=options.contract,
        chosen_run_id=options.run_id,
    )
    with without_collector():
        manifest, written = prepare(request, out, utc_now()[:10], progress)
    too_big = [
        f"{output.path} is over the 100 MiB that `load` takes; `build` has no such cap"
        for output in manifest.outputs
        if output.bytes > MAX_STREAM_BYTES
    ]
    return PreparedBatch(manifest, written, intake.warnings + too_big)


def load(
    workspace: Workspace, directory: Path, accept_held: bool, progress: Progress
) -> BuildResult:
    """Verify and stage a batch, then publish it if the database role may."""
    with without_collector():
        batch = verify(directory)
        run_id = batch.manifest.run_id.lower()
        with workspace.lock(progress):
            publisher = Publisher(workspace, progress)
            with workspace.store.write() as connection:
                staging.refuse_contradictions(connection, batch)
                if run_id not in staging.manifest_hashes(connection):
                    staging.orderable_snapshots(batch, staging.known_snapshots(connection))
                staging.stage(connection, batch, utc_now())
                if not backend(connection.dialect.name).may_publish(connection):
                    own = (run for run in runs.staged_runs(connection) if run.run_id == run_id)
                    return BuildResult(inputs=tuple(input_report(connection, run) for run in own))
                settled = settled_run_ids(connection)
            publisher.settle([run_id], accept_held)
            with workspace.store.read() as connection:
                return summarise(connection, publisher, [run_id], settled)


def extract(
    workspace: Workspace, paths: Sequence[Path], progress: Progress
) -> tuple[EvidenceReport, ...]:
    intake = Intake()
    intake.add([BuildInput(path) for path in paths], workspace.root)
    for item in intake.found:
        if item.kind not in EVIDENCE_KINDS:
            raise InputError(f"{item.source.name} is {item.kind} data; give it to `postos build`")
    with workspace.lock(progress), without_collector():
        reports = EvidenceStore(workspace.evidence_dir).extract(
            intake.evidence_files(), lambda: known_listings(workspace.store), progress=progress
        )
    return evidence_reports(reports)


def locate(workspace: Workspace, progress: Progress) -> tuple[Located, Path]:
    """Decide every station's location into a report, and publish nothing."""
    workspace.store.require()
    with workspace.lock(progress), workspace.store.read() as connection, without_collector():
        located = Publisher(workspace, progress).locate(connection, Register(connection)).located
        path = workspace.reports_dir / "locations.json"
        with replacing(path) as scratch:
            scratch.write_bytes(msgspec.json.encode(located))
    return located, path


def publish(workspace: Workspace, accept_held: bool, progress: Progress) -> BuildResult:
    """Apply whatever waits, and end a rollback."""
    with workspace.lock(progress), without_collector():
        publisher = Publisher(workspace, progress)
        with workspace.store.write() as connection:
            known = runs.all_runs(connection)
        waiting = [run for run in known if run.outcome is None]
        run_ids = {run.run_id for run in waiting + (runs.open_holds(known) if accept_held else [])}
        publisher.settle(run_ids, accept_held)
        with workspace.store.write() as connection:
            head.unpin(connection)
            return summarise(connection, publisher, run_ids)


def rollback(workspace: Workspace, generation: int | None) -> int:
    workspace.store.require()
    with workspace.store.write() as connection:
        return head.pin(connection, generation)


def record(
    workspace: Workspace, path: Path, encoding: str | None, progress: Progress
) -> tuple[int, BuildResult]:
    """Record a table of acts, all or none; returns how many were new."""
    sources = unwrap(path)
    if len(sources) != 1:
        raise InputError(f"{path.name} must hold exactly one table")
    steps, problems = read_acts(sources[0], encoding)
    workspace.store.require()
    with workspace.lock(progress), workspace.store.write() as connection:
        publisher, register, recorded = Publisher(workspace, progress), Register(connection), 0
        for locator, step in sorted(steps, key=lambda pair: pair[1].effective_on):
            try:
                recorded += register.record(step)
            except RefusedError as error:
                problems.append(f"{locator}: {step.cnpj}: {error}")
        if problems:
            shown = "; ".join(problems[:_REFUSALS_SHOWN])
            raise RefusedError(f"nothing was recorded, {len(problems):,} refused: {shown}")
        if recorded:
            publisher.publish(connection, register, f"acts in {path.name}")
        return recorded, summarise(connection, publisher)


def prune(workspace: Workspace, older_than: timedelta) -> int:
    """Delete old raw files and batches, and evidence no longer in use. Returns the bytes freed."""
    workspace.store.require()
    cutoff = datetime.now(UTC) - older_than
    with workspace.lock():
        freed_bytes = RawStore(workspace.raw_dir).prune(cutoff)
        freed_bytes += EvidenceStore(workspace.evidence_dir).prune()
        for batch in workspace.batches_dir.glob("*"):
            if batch.is_dir() and batch.stat().st_mtime < cutoff.timestamp():
                freed_bytes += sum(file.stat().st_size for file in batch.iterdir())
                shutil.rmtree(batch)
    return freed_bytes
