"""From staged runs to what readers see: reconcile, locate and publish, in one transaction each."""

import hashlib
from collections.abc import Collection

from sqlalchemy import Connection

from postos.batch.format import PMQC_KEY
from postos.directory.generations import publishing
from postos.directory.generations.head import move_head, newest_generation, read_head
from postos.directory.generations.publishing import Publication
from postos.directory.inputs import inferred_states, prices, retractions, runs
from postos.directory.inputs.holds import judge
from postos.directory.inputs.price_holds import judge_prices
from postos.directory.inputs.reconcile import current_stations, deciding_runs
from postos.directory.inputs.samples import pmqc_points, refresh_results
from postos.directory.inputs.stations import Stations, runs_digest
from postos.directory.reviews import review_log
from postos.directory.stores import schema
from postos.directory.stores.store import last_id
from postos.domain.dates import last_possible_day
from postos.domain.progress import Progress, no_progress
from postos.domain.station import LATER_FIELDS
from postos.evidence.store import EvidenceStore
from postos.locate import RULES_VERSION
from postos.pipeline.given_evidence import GivenEvidence
from postos.pipeline.pairing import agree_on_settings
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

    def settle(
        self, retried: Collection[str] = (), accept_held: bool = False, dated_by_fetch: bool = False
    ) -> None:
        """Apply every waiting run, oldest edition first, and any other change of the inputs.

        Held runs are judged again only if `retried` names their run id. With `dated_by_fetch`
        nobody chose the editions, so a retracted file stays retracted under a new one.
        """
        with self._workspace.store.write() as connection:
            self._join(connection)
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
        self._join(connection)
        prices.refresh_latest(connection)
        refresh_results(connection)
        if not _is_reconciled(connection) or self._is_outdated(connection):
            self.publish(connection, current_stations(connection), cause)

    def publish(self, connection: Connection, stations: Stations, cause: str) -> None:
        """Save the stations, locate them and publish them if any differs."""
        self._join(connection)
        stations.save()
        self._publish_saved(connection, stations, cause)

    def _publish_saved(self, connection: Connection, stations: Stations, cause: str) -> None:
        if not stations.records and not newest_generation(connection):
            return
        with without_collector():
            publication = self.locate(connection, stations)
            self._progress("Publishing", 0, 0)
            number = publishing.publish(connection, publication, cause, utc_now())
            inferred_states.save(connection, publication.inferred)
        self._progress("Publishing", 1, 1)
        self.new_generations += [number] if number else []

    def locate(
        self, connection: Connection, stations: Stations, until: str | None = None
    ) -> Publication:
        # Its libraries take a while to import, which an unchanged rerun is spared.
        from postos.locate.stages import locate

        self._progress("Locating", 0, 0)
        given = GivenEvidence(self._workspace, connection)
        given.require_whole()
        listings, evidence = stations.listings(), given.load()
        samples = pmqc_points(connection, until or last_possible_day(utc_now()[:10]))
        verdicts = review_log.verdicts(connection)
        located = locate(listings, evidence, samples, verdicts, self._policy)
        self._progress("Locating", len(listings), len(listings))
        self.warnings = []
        if count := located.points_without_boundary:
            self.warnings.append(
                f"{count:,} ANP points were not checked against their municipality; "
                "give `build` the municipal boundaries as GeoJSON"
            )
        trade_names = prices.trade_names(connection, until)
        trade_names |= {row.cnpj: row.trade_name for row in evidence.receita if row.trade_name}
        inferred = inferred_states.infer(stations, self._workspace.settings.states, until)
        towns, digest = self._workspace.towns(), self._inputs_digest(connection)
        return Publication(stations, listings, located, trade_names, towns, digest, inferred)

    def _apply(
        self, connection: Connection, group: list[runs.Run], accepted: Collection[str]
    ) -> None:
        self._join(connection)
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
            self._publish_saved(connection, stations, cause)
        else:
            move_head(connection)  # last_seen has moved, so cached answers are old

    def _join(self, connection: Connection) -> None:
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
            self._policy,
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
