"""The main job. Every file is read before the store is touched, so a bad one changes nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

import msgspec

from postos.batch.prepare import BatchRequest
from postos.batch.verify import Batch
from postos.directory.inputs import staging
from postos.directory.inputs.runs import PRICES_KEY
from postos.directory.stations.records import current_assertions, listing_of
from postos.directory.stores.store import Store
from postos.domain.addresses.municipality import localidades_table
from postos.domain.places.location import Listing
from postos.domain.reports import BuildResult, InputReport, Progress, no_progress
from postos.evidence.store import EvidenceFile, EvidenceStore, ExtractReport
from postos.fetch.raw_store import RawStore
from postos.pipeline.batching import Batches
from postos.pipeline.given_evidence import current_log
from postos.pipeline.intake import BuildInput, Intake, evidence_reports
from postos.pipeline.locking import locked
from postos.pipeline.publishing import Publisher
from postos.pipeline.summary import applied_run_ids, summarise
from postos.pipeline.surveys import Surveys
from postos.pipeline.workspace import Workspace, utc_now
from postos.runtime.atomic import replacing
from postos.runtime.collector import without_collector

__all__ = ["BuildInput", "BuildOptions", "build", "known_listings"]

# Stations come and go daily; rescanning gigabytes for a handful would cost minutes each time.
RESCAN_ABOVE_SHARE = 0.05


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    encoding: str | None = None
    dry_run: bool = False
    accept_held: bool = False
    from_sync: bool = False
    """Unreadable files are listed in the result's `failures`, and editions are the days fetched."""


def build(
    workspace: Workspace,
    inputs: Sequence[BuildInput],
    options: BuildOptions,
    progress: Progress = no_progress,
) -> BuildResult:
    intake = Intake(options.encoding, options.from_sync)
    intake.add(inputs, workspace.root)
    with without_collector(), locked(workspace, options.dry_run, progress) as target:
        result = _Build(target, intake, options, progress).run()
    return msgspec.structs.replace(
        result,
        dry_run=options.dry_run,
        warnings=(*intake.warnings, *result.warnings),
        failures=tuple(intake.failures),
    )


def known_listings(store: Store, batches: Sequence[Callable[[], Batch]] = ()) -> list[Listing]:
    """The stations that evidence is searched for: those in the directory and those arriving."""
    rows = []
    if store.exists():
        with store.read() as connection:
            rows = current_assertions(connection)
    latest = {row.cnpj: row for row in rows}
    for batch in batches:
        arriving = (row for row in batch().assertions if row.supersedes is None)
        latest |= {row.source_key: staging.staged_form(row) for row in arriving}
    return [listing_of(latest[cnpj]) for cnpj in sorted(latest)]


class _Build:
    def __init__(
        self, workspace: Workspace, intake: Intake, options: BuildOptions, progress: Progress
    ) -> None:
        self._workspace, self._store = workspace, workspace.store
        self._intake, self._options, self._progress = intake, options, progress
        self._surveys = Surveys(intake, progress)
        self._batches = Batches(workspace, progress)

    def run(self) -> BuildResult:
        publisher = Publisher(self._workspace, self._progress)
        towns = self._workspace.towns()
        if table := self._intake.refreshed_towns(towns):
            towns = localidades_table(table)
        wanted = self._intake.batch_requests(towns, self._workspace.settings.registry.contract)
        requests = {request.run_id: request for request in wanted}
        directories = self._prepare(requests)
        reports = self._extract(directories)
        if table:
            with replacing(self._workspace.towns_path) as scratch:
                scratch.write_bytes(table)
        with self._store.write() as connection:
            applied_before = applied_run_ids(connection)
            for done, directory in enumerate(directories):
                self._progress("Staging", done, len(directories))
                staging.stage(connection, self._batches.verified(directory), utc_now())
                self._progress("Staging", done + 1, len(directories))
            self._surveys.stage(connection)
        self._batches.save_for_next_build()
        run_ids = [*requests, *self._surveys.run_ids]
        publisher.apply_waiting(run_ids, self._options.accept_held, self._options.from_sync)
        with self._store.read() as connection:
            result = summarise(connection, publisher, run_ids, applied_before)
            notes = {id_: r.note for id_, r in requests.items()} | self._surveys.notes(connection)
        noted = tuple(_with_note(report, notes.get(report.run_id, "")) for report in result.inputs)
        held = result.held or any(report.state == "held" for report in reports)
        evidence = evidence_reports(reports)
        return msgspec.structs.replace(result, inputs=noted, evidence=evidence, held=held)

    def _prepare(self, requests: dict[str, BatchRequest]) -> list[Path]:
        """The batches that are not staged yet. Price files, which make no batch, are read too."""
        staged, applied, snapshots = set(), set(), []
        if self._store.exists():
            with self._store.read() as connection:
                hashes = staging.manifest_hashes(connection)
                staged = hashes.keys() - staging.lacking_results(connection).keys()
                applied = {hashes[run_id] for run_id in applied_run_ids(connection)}
                snapshots = staging.known_ufs(connection)
        directories = []
        for run_id, request in requests.items():
            if run_id in staged:
                continue
            with self._intake.tolerating(*request.sha256_by_path):
                today = utc_now()[:10]
                directory = self._batches.make(request, applied, today)
                snapshots += staging.check_editions(
                    self._batches.verified(directory), snapshots, today
                )
                self._keep_raw(request.sha256_by_path)
                directories.append(directory)
        self._surveys.read(staged)
        self._keep_raw(self._surveys.sha256_by_path)
        return directories

    def _keep_raw(self, sha256_by_path: dict[Path, str]) -> None:
        raw_dir = self._workspace.raw_dir
        for path, sha256 in sha256_by_path.items():
            if not path.resolve().is_relative_to(raw_dir.resolve()):
                RawStore(raw_dir).keep_local(path, sha256, datetime.now(UTC))

    def _extract(self, directories: list[Path]) -> list[ExtractReport]:
        batches = [partial(self._batches.verified, directory) for directory in directories]

        @cache
        def listings() -> list[Listing]:
            found = known_listings(self._store, batches)
            self._batches.verified.cache_clear()  # the scans that follow need the memory more
            return found

        def extract(files: list[EvidenceFile]) -> list[ExtractReport]:
            return EvidenceStore(self._workspace.evidence_dir).extract(
                files,
                listings,
                log=current_log(self._workspace),
                accept_held=self._options.accept_held,
                now=utc_now(),
                rescan_above_share=RESCAN_ABOVE_SHARE,
                progress=self._progress,
            )

        files = self._intake.evidence_files()
        failures_before = len(self._intake.failures)
        with self._intake.tolerating():
            return extract(files) if files else []
        # One file failed them all. Singly, the sound ones go through, mostly from the cache.
        del self._intake.failures[failures_before:]
        reports = []
        for file in files:
            with self._intake.tolerating(file.source.path):
                reports += extract([file])
        return reports


def _with_note(report: InputReport, note: str) -> InputReport:
    if report.kind == PRICES_KEY and report.outcome != "applied":
        return report
    return msgspec.structs.replace(report, note="; ".join(filter(None, (note, report.note))))
