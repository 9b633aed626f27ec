"""From staged runs to what readers see: reconcile, locate and publish, in one transaction each."""

import hashlib
from collections.abc import Collection
from contextlib import suppress

from sqlalchemy import Connection

from postos.batch.format import PMQC_KEY
from postos.directory import publishing
from postos.directory.head import move_head, newest_generation, read_head, record_publication
from postos.directory.inputs import prices, retractions, runs
from postos.directory.inputs.holds import judge, judge_prices
from postos.directory.inputs.samples import refresh_results
from postos.directory.publishing import Publication
from postos.directory.stations import inferred_states
from postos.directory.stations.reconcile import current_stations, deciding_runs
from postos.directory.stations.records import Stations, runs_digest
from postos.directory.stores import schema
from postos.directory.stores.store import last_id
from postos.domain.reports import Progress, no_progress
from postos.domain.station import LATER_FIELDS
from postos.evidence.store import EvidenceStore
from postos.locate import RULES_VERSION
from postos.pipeline.cache import DAMAGE, Cache
from postos.pipeline.given_evidence import GivenEvidence
from postos.pipeline.pairing import agree_on_settings
from postos.pipeline.workspace import Workspace, utc_now
from postos.runtime.collector import without_collector


class Publisher:
    """Use it while holding the workspace's lock."""

    def __init__(
        self, workspace: Workspace, progress: Progress = no_progress, keeps_cache: bool = True
    ) -> None:
        """Without `keeps_cache`, for a transaction that will be undone, the cache is only read."""
        self._workspace, self._progress, self._keeps_cache = workspace, progress, keeps_cache
        self._evidence = EvidenceStore(workspace.evidence_dir)
        self.new_generations: list[int] = []
        self.warnings: list[str] = []

    def apply_waiting(
        self, retried: Collection[str] = (), accept_held: bool = False, dated_by_fetch: bool = False
    ) -> None:
        """Apply every waiting run, oldest edition first, and any other change of the inputs.

        Held runs are judged again only if `retried` names their run id. With `dated_by_fetch`
        nobody chose the editions, so a retracted file stays retracted under a new one.
        """
        with self._workspace.store.write() as connection:
            self._record_workspace(connection)
            _retract_repeats(connection, dated_by_fetch)
            priced = _apply_prices(connection, retried, accept_held)
            days = sorted({run.edition for run in _waiting(connection, retried)})
        for day in days:
            with self._workspace.store.write() as connection:
                # Asked again, since another workspace on the same database may have come first.
                group = [run for run in _waiting(connection, retried) if run.edition == day]
                self._apply(connection, group, retried if accept_held else ())
        with self._workspace.store.write() as connection:
            cause = "evidence or settings" if _is_reconciled(connection) else "earlier inputs"
            self.catch_up(connection, ", ".join(priced) or cause)

    def catch_up(self, connection: Connection, cause: str) -> None:
        """Publish, unless the newest generation was made of the inputs as they stand."""
        self._record_workspace(connection)
        prices.refresh_latest(connection)
        refresh_results(connection)
        if not _is_reconciled(connection) or self._is_outdated(connection):
            self.publish(connection, current_stations(connection), cause)

    def publish(self, connection: Connection, stations: Stations, cause: str) -> None:
        """Save the stations, locate them and publish them if any differs."""
        self._record_workspace(connection)
        stations.save()
        self._locate_and_publish(connection, stations, cause)

    def publish_verdicts(self, connection: Connection) -> None:
        """Decide again what the new verdicts reach. Calibration waits for the next publish."""
        from postos.pipeline.locating import CachedLocating

        with Cache(self._workspace.cache_dir) as cache:
            publication = None
            with suppress(*DAMAGE):
                locating = CachedLocating(self._workspace, connection, cache)
                if locating.is_in_step() and _is_reconciled(connection):
                    publication = locating.of_verdicts()
            if publication:
                self._write(connection, publication, "review")
                self._save_cache(cache)
                return
        self.publish(connection, current_stations(connection), "review")

    @without_collector()
    def _locate_and_publish(self, connection: Connection, stations: Stations, cause: str) -> None:
        # Its libraries take a while to import, which an unchanged rerun is spared.
        from postos.pipeline.locating import CachedLocating

        if not stations.records and not newest_generation(connection):
            return
        inferred = inferred_states.infer(stations, self._workspace.settings.states)
        with Cache(self._workspace.cache_dir) as cache:

            def locate() -> Publication:
                locating = CachedLocating(self._workspace, connection, cache)
                return locating.of_changes(stations, inferred, self._progress)

            self._progress("Locating", 0, 0)
            try:
                publication = locate()
            except DAMAGE:
                cache.discard()
                publication = locate()
            self._progress("Locating", 1, 1)
            self._write(connection, publication, cause)
            inferred_states.save(connection, inferred)
            record_publication(connection, inputs_digest=self._inputs_digest(connection))
            self._save_cache(cache)

    def _save_cache(self, cache: Cache) -> None:
        if self._keeps_cache:
            cache.save()

    def _write(self, connection: Connection, publication: Publication, cause: str) -> None:
        self._progress("Publishing", 0, 0)
        number = publishing.publish(connection, publication, cause, utc_now())
        self._progress("Publishing", 1, 1)
        self.new_generations += [number] if number else []
        self.warnings = []
        if count := publication.located.points_without_boundary:
            self.warnings.append(
                f"{count:,} ANP points were not checked against their municipality; "
                "give `build` the municipal boundaries as GeoJSON"
            )

    def _apply(
        self, connection: Connection, group: list[runs.Run], accepted: Collection[str]
    ) -> None:
        self._record_workspace(connection)
        snapshots = [run for run in group if run.is_registry]
        for run in group:
            if not run.is_registry:
                runs.record_outcome(connection, run, "applied")
        self._progress("Reconciling", 0, 0)
        stations = judge(connection, snapshots, accepted) if snapshots else None
        self._progress("Reconciling", 1, 1)
        if stations is None:
            return
        if stations.save() or self._is_outdated(connection):
            applied = {run.id for run in stations.runs}
            cause = ", ".join(run.reference for run in snapshots if run.id in applied)
            self._locate_and_publish(connection, stations, cause)
        else:
            move_head(connection)  # last_seen has moved, so cached answers are old

    def _record_workspace(self, connection: Connection) -> None:
        """Record the workspace's evidence and settings, unless they would undo another's."""
        evidence = GivenEvidence(self._workspace, connection)
        evidence.require_whole()
        evidence.record()
        agree_on_settings(self._workspace, connection)

    def _is_outdated(self, connection: Connection) -> bool:
        return read_head(connection).inputs_digest != self._inputs_digest(connection)

    def _inputs_digest(self, connection: Connection) -> str:
        """Of all that locating and publishing read, besides the registry."""
        inputs = (
            RULES_VERSION,
            *LATER_FIELDS,
            self._workspace.settings.locations,
            self._evidence.fingerprint(),
            self._workspace.towns().sha256,
            [run.id for run in runs.applied_runs(connection, PMQC_KEY)],
            last_id(connection, schema.reviews),
            sorted(prices.trade_names(connection).items()),
            states := self._workspace.settings.states,
            # Any new edition or price can then move a station into its 90 days, or out of them.
            states.observation_proves_operation and [r.id for r in runs.applied_runs(connection)],
        )
        return hashlib.sha256(repr(inputs).encode()).hexdigest()


def _is_reconciled(connection: Connection) -> bool:
    return read_head(connection).runs_digest == runs_digest(deciding_runs(connection))


def _waiting(
    connection: Connection, retried: Collection[str], of_prices: bool = False
) -> list[runs.Run]:
    return [
        run
        for run in runs.all_runs(connection)
        if (run.input_key == runs.PRICES_KEY) == of_prices
        and (run.state == "staged" or (run.state == "held" and run.run_id in retried))
    ]


def _apply_prices(connection: Connection, retried: Collection[str], accept_held: bool) -> list[str]:
    """Before the snapshots, so that their names join the same generation. Returns the files'."""
    waiting = sorted(_waiting(connection, retried, of_prices=True), key=lambda run: run.edition)
    return [
        run.reference
        for run in waiting
        if judge_prices(connection, run, accept_held and run.run_id in retried)
    ]


def _retract_repeats(connection: Connection, any_edition: bool) -> None:
    known, decided = runs.all_runs(connection), retractions.ever_named(connection)
    for run in (run for run in known if run.state == "staged" and run.input_id not in decided):
        if twin := runs.retracted_twin(connection, run, known, any_edition):
            retractions.record(connection, run.input_id, twin.retraction, utc_now())
