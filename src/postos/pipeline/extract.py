"""The evidence step, singly."""

from collections.abc import Sequence
from pathlib import Path

from postos.domain.errors import InputError
from postos.domain.location import Listing
from postos.domain.progress import Progress
from postos.domain.reports import EvidenceReport
from postos.evidence.store import EVIDENCE_KINDS, EvidenceStore, ExtractReport
from postos.pipeline.inputs import BuildInput, Intake
from postos.pipeline.workspace import Workspace
from postos.runtime.collector import without_collector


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


def evidence_reports(reports: Sequence[ExtractReport]) -> tuple[EvidenceReport, ...]:
    fields = EvidenceReport.__struct_fields__
    return tuple(EvidenceReport(**{name: getattr(r, name) for name in fields}) for r in reports)
