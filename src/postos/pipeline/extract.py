"""The evidence step, singly."""

from collections.abc import Sequence
from pathlib import Path

from postos.domain.errors import InputError
from postos.domain.places.location import Listing
from postos.domain.reports import EvidenceReport, Progress
from postos.evidence.catalog import Log
from postos.evidence.store import EvidenceStore
from postos.pipeline.intake import BuildInput, Intake, evidence_reports
from postos.pipeline.workspace import Workspace, utc_now
from postos.runtime.collector import without_collector
from postos.sources.publishers import EVIDENCE_KINDS


def extract(
    workspace: Workspace, paths: Sequence[Path], progress: Progress, accept_held: bool = False
) -> tuple[EvidenceReport, ...]:
    # The database's imports wait until it is needed, which in a new workspace may be never.
    def listings() -> list[Listing]:
        from postos.pipeline.build import known_listings

        return known_listings(workspace.store)

    def log() -> Log | None:
        if not workspace.database_url and not workspace.sqlite_path.exists():
            return None
        from postos.pipeline.given_evidence import current_log
        from postos.pipeline.restoring import settle_broken_restore

        settle_broken_restore(workspace)
        return current_log(workspace)

    intake = Intake()
    intake.add([BuildInput(path) for path in paths], workspace.root)
    for item in intake.found:
        if item.kind not in EVIDENCE_KINDS:
            raise InputError(f"{item.source.name} is {item.kind} data", "give it to `postos build`")
    with workspace.lock(progress), without_collector():
        reports = EvidenceStore(workspace.evidence_dir).extract(
            intake.evidence_files(),
            listings,
            log=log(),
            accept_held=accept_held,
            now=utc_now(),
            progress=progress,
        )
    return evidence_reports(reports)
