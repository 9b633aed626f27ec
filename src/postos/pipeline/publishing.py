"""From staged runs to what readers see: reconcile, locate and publish, in one transaction each."""

import hashlib
from collections.abc import Collection
from itertools import groupby

from sqlalchemy import Connection

from postos.directory.generations import publishing
from postos.directory.generations.head import move_head, read_head
from postos.directory.generations.publishing import Publication
from postos.directory.inputs import runs
from postos.directory.inputs.reconcile import judge, reconcile
from postos.directory.inputs.stations import Stations, pmqc_points
from postos.directory.queries.view import read_generation
from postos.directory.reviews import review_log
from postos.domain.errors import RefusedError
from postos.domain.progress import Progress, no_progress
from postos.domain.station import LATER_FIELDS
from postos.evidence.store import EvidenceStore
from postos.locate import RULES_VERSION
from postos.pipeline.workspace import Workspace, utc_now
from postos.runtime.collector import without_collector


class Publisher:
    """Use it while holding the workspace's lock."""

    def __init__(self, workspace: Workspace, progress: Progress = no_progress) -> None:
        self._workspace, self._progress = workspace, progress
        self._evidence = EvidenceStore(workspace.evidence_dir)
        self._policy = workspace.settings.locations
        self.new_generations: list[int] = []
        self.warnings: list[str] = []

    def settle(self, retried: Collection[str] = (), accept_held: bool = False) -> None:
        """Apply every waiting run, oldest edition first, and any change of evidence.

        Held runs are judged again only if `retried` names their run id.
        """
        with self._workspace.store.write() as connection:
            waiting = [
                run
                for run in runs.all_runs(connection)
                if run.outcome is None or (run.outcome == "held" and run.run_id in retried)
            ]
        waiting.sort(key=lambda run: run.edition)
        for _, group in groupby(waiting, key=lambda run: run.edition):
            with self._workspace.store.write() as connection:
                self._apply(connection, list(group), retried if accept_held else ())
        with self._workspace.store.write() as connection:
            if self._is_outdated(connection):
                self.publish(connection, Stations(connection), "evidence or settings")

    def publish(self, connection: Connection, stations: Stations, cause: str) -> None:
        """Save the stations, locate its stations and publish them if any differs."""
        stations.save()
        if not stations.records:
            return
        self._require_evidence(connection)
        with without_collector():
            publication = self.locate(connection, stations)
            self._progress("Publishing", 0, 0)
            number = publishing.publish(connection, publication, cause, utc_now())
        self._progress("Publishing", 1, 1)
        self.new_generations += [number] if number else []

    def locate(self, connection: Connection, stations: Stations) -> Publication:
        # Its libraries take a while to import, which an unchanged rerun is spared.
        from postos.locate.stages import locate

        self._progress("Locating", 0, 0)
        listings, evidence = stations.listings(), self._evidence.load()
        samples, verdicts = pmqc_points(connection), review_log.verdicts(connection)
        located = locate(listings, evidence, samples, verdicts, self._policy)
        self._progress("Locating", len(listings), len(listings))
        self.warnings = []
        if count := located.points_without_boundary:
            self.warnings.append(
                f"{count:,} ANP points were not checked against their municipality; "
                "give `build` the municipal boundaries as GeoJSON"
            )
        trade_names = {row.cnpj: row.trade_name for row in evidence.receita}
        towns, digest = self._workspace.towns(), self._inputs_digest(connection)
        return Publication(stations, listings, located, trade_names, towns, digest)

    def _apply(
        self, connection: Connection, group: list[runs.Run], accepted: Collection[str]
    ) -> None:
        # Another workspace on the same database may have come first.
        done = {run.id for run in runs.all_runs(connection) if run.is_settled}
        passed = judge(connection, [run for run in group if run.id not in done], accepted)
        snapshots = [run for run in passed if run.is_registry]
        for run in passed:
            if not run.is_registry:
                runs.record_outcome(connection, run, "applied")
        if snapshots:
            self._progress("Reconciling", 0, 0)
            stations = Stations(connection)
            reconcile(connection, stations, snapshots)
            self._progress("Reconciling", 1, 1)
            if stations.differs_from_store() or self._is_outdated(connection):
                self.publish(connection, stations, ", ".join(run.reference for run in snapshots))
            else:
                stations.save()
                move_head(connection)  # last_seen has moved, so cached answers are old

    def _require_evidence(self, connection: Connection) -> None:
        """On a shared database, publishing from the wrong workspace would drop pins."""
        folder, shown = self._workspace.evidence_dir, read_head(connection).generation
        if shown is None or folder.exists():
            return
        coverage = read_generation(connection, shown).coverage
        if any("L2" in tiers or "L4" in tiers for tiers in coverage.values()):
            raise RefusedError(
                "the directory has pins from evidence that this workspace lacks; publish from the "
                f"workspace that holds it, or create {folder} to go on without them"
            )

    def _is_outdated(self, connection: Connection) -> bool:
        return read_head(connection).inputs_digest != self._inputs_digest(connection)

    def _inputs_digest(self, connection: Connection) -> str:
        """Of all that locating and publishing read, besides the registry."""
        inputs = (
            RULES_VERSION,
            *LATER_FIELDS,
            self._policy,
            self._evidence.fingerprint(),
            self._workspace.towns().sha256,
            publishing.log_positions(connection),
        )
        return hashlib.sha256(repr(inputs).encode()).hexdigest()
