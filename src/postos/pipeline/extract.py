"""The evidence step, singly."""

from collections.abc import Sequence
from pathlib import Path

from postos.domain.errors import InputError
from postos.domain.location import Listing
from postos.domain.progress import Progress
from postos.domain.reports import EvidenceReport
from postos.evidence.store import EvidenceStore
from postos.pipeline.inputs import BuildInput, Intake, evidence_reports
from postos.pipeline.workspace import Workspace
from postos.runtime.collector import without_collector
from postos.sources.publishers import EVIDENCE_KINDS


def extract(
    workspace: Workspace, paths: Sequence[Path], progress: Progress
) -> tuple[EvidenceReport, ...]:
    def listings() -> list[Listing]:
        # Only CNEFE and Receita ask, so the others never wait for the database's imports.
        from postos.pipeline.build import known_listings

        return known_listings(workspace.store)

    intake = Intake()
    intake.add([BuildInput(path) for path in paths], workspace.root)
    for item in intake.found:
        if item.kind not in EVIDENCE_KINDS:
            raise InputError(f"{item.source.name} is {item.kind} data; give it to `postos build`")
    with workspace.lock(progress), without_collector():
        store = EvidenceStore(workspace.evidence_dir)
        return evidence_reports(store.extract(intake.evidence_files(), listings, progress=progress))
