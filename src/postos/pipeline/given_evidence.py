"""Evidence as an input: the database says what is in use, and the workspace holds its rows."""

from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from postos.directory.head import read_head
from postos.directory.inputs import evidence_log, retractions
from postos.directory.queries.traces import evidence_traces
from postos.domain.errors import RefusedError
from postos.domain.places.evidence import Evidence
from postos.domain.reports import GivenInput
from postos.evidence import replacement
from postos.evidence.catalog import Log, decode_entries, digest
from postos.evidence.store import EvidenceStore
from postos.pipeline.workspace import Workspace, utc_now
from postos.sources.publishers import REDUCTIONS

_FILES_NAMED = 3


class LackingFile(NamedTuple):
    id: str
    file: str
    kind: str


class GivenEvidence:
    """The evidence of one workspace and one database snapshot, or of no database yet."""

    def __init__(self, workspace: Workspace, connection: Connection | None) -> None:
        self._store, self._connection = EvidenceStore(workspace.evidence_dir), connection
        self._recorded = Log() if connection is None else recorded_log(connection)
        self.log = self._store.log(self._recorded)
        """With what was extracted here since the last publish."""

    def record(self, accept_held: bool = False) -> None:
        """Within a write. The workspace's index goes first, and is made again if this is undone."""
        assert self._connection is not None
        if accept_held:
            self.log = replacement.with_holds_accepted(self.log, utc_now())
        self._store.follow(self.log)
        if new := self.log.entries[len(self._recorded.entries) :]:
            evidence_log.append(self._connection, (msgspec.json.encode(e).decode() for e in new))
        self._recorded = self.log

    def load(self) -> Evidence:
        return self._store.load(self.log)

    def inputs(self) -> list[GivenInput]:
        states, lacking = replacement.states(self.log), self.lacking()
        notes = {file.id: "this workspace lacks it" for file in lacking} | self.log.retracted
        given = [
            GivenInput(
                id=id_,
                file=entry.scan.report.file,
                kind=entry.scan.report.kind,
                edition=entry.edition or None,
                state=states[id_],
                rows=entry.scan.report.rows_kept,
                given_at=entry.given_at or None,
                note=notes.get(id_, entry.hold if states[id_] == "held" else ""),
            )
            for id_, entry in self.log.latest().items()
        ]
        return given + [
            GivenInput(**file._asdict(), edition=None, state="applied", rows=0, note=notes[file.id])
            for file in lacking
            if file.id not in states
        ]

    def lacking(self) -> list[LackingFile]:
        """The evidence behind the directory whose rows this workspace does not have."""
        reports = {id_: scan.report for id_, scan in self._store.lacking(self.log).items()}
        found = [LackingFile(id_, report.file, report.kind) for id_, report in reports.items()]
        return found or [
            file for file in self._lacking_unrecorded() if file.id not in self.log.retracted
        ]

    def require_whole(self) -> None:
        if lacking := self.lacking():
            raise RefusedError(describe_lack(lacking))

    def _lacking_unrecorded(self) -> list[LackingFile]:
        """Version 0.1 kept no log, so the stations that it published have to tell."""
        if self._connection is None or read_head(self._connection).settings_number:
            return []
        traces = evidence_traces(self._connection)
        return [
            _unrecorded(name)
            for name in REDUCTIONS
            if name in traces and not self._store.has_scanned(name, traces[name])
        ]


def _unrecorded(dataset: str) -> LackingFile:
    return LackingFile(digest(dataset.encode())[:12], f"the {dataset} files given to 0.1", dataset)


def describe_lack(lacking: list[LackingFile]) -> str:
    named, more = lacking[:_FILES_NAMED], len(lacking) - _FILES_NAMED
    files = ", ".join(each.file for each in named)
    ids = " ".join(each.id for each in named)
    if more > 0:
        files, ids = f"{files} and {more:,} more in `postos inputs`", f"{ids} ..."
    return (
        f"the directory is made of evidence that this workspace lacks ({files}); give those files "
        "to `postos build` again, `postos restore` a dump, or go on without them by "
        f"`postos retract {ids} --reason TEXT`"
    )


def recorded_log(connection: Connection) -> Log:
    return Log(decode_entries(evidence_log.entries(connection)), retractions.reasons(connection))


def current_log(workspace: Workspace) -> Log:
    if not workspace.store.exists():
        return GivenEvidence(workspace, None).log
    with workspace.store.read() as connection:
        return GivenEvidence(workspace, connection).log


def town_outline(workspace: Workspace, town: str) -> dict[str, object] | None:
    """A municipality's boundary as a GeoJSON geometry, by its IBGE code."""
    import shapely  # slow to import

    wkb = EvidenceStore(workspace.evidence_dir).boundary_wkb(town)
    return dict(shapely.from_wkb(wkb).__geo_interface__) if wkb else None


def current_evidence(workspace: Workspace) -> Evidence:
    return EvidenceStore(workspace.evidence_dir).load(current_log(workspace))
