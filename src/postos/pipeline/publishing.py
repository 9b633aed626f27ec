"""From staged inputs to what readers see. Each generation is one transaction."""

import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy import Connection

from postos.directory import head
from postos.directory.inputs import holds, log, observations
from postos.directory.publishing import Publication, write_generation
from postos.directory.stations.reconcile import deciding, stations_of
from postos.directory.stations.records import Stations
from postos.directory.stations.states import log_inferred
from postos.directory.stores import schema
from postos.domain.inputs import PRICES, Input
from postos.domain.reports import Progress, no_progress
from postos.pipeline.basis import Basis, published_basis
from postos.pipeline.cache import DAMAGE, Cache
from postos.pipeline.workspace import Workspace, utc_now
from postos.runtime.collector import without_collector

_FILES_IN_A_CAUSE = 3


@dataclass
class Job:
    """One command that changes the directory, and what it has published so far."""

    workspace: Workspace
    progress: Progress = no_progress
    is_dry_run: bool = False
    new_generations: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def cache(self) -> Cache:
        """Use it within a write to the store, whose lock covers it."""
        return Cache(self.workspace.cache_dir, is_read_only=self.is_dry_run)


@contextmanager
def changing(
    workspace: Workspace, progress: Progress = no_progress, dry_run: bool = False
) -> Iterator[Job]:
    """Holds the workspace's lock. A dry run is one transaction, which is then undone."""
    workspace.require_own_store()
    if not dry_run:
        with workspace.lock(progress):
            yield Job(workspace, progress)
            workspace.note_store()
    elif workspace.database_url or workspace.store.exists():
        with workspace.store.uncommitted():
            yield Job(workspace, progress, is_dry_run=True)
    else:
        with tempfile.TemporaryDirectory(prefix="postos-") as folder, Workspace(folder) as scratch:
            scratch.settings = workspace.settings
            yield Job(scratch, progress, is_dry_run=True)


def apply_waiting(
    job: Job, retried: Collection[int] = (), accept_held: bool = False, dated_by_fetch: bool = False
) -> None:
    """Publish the staged inputs and postos.toml's settings, a generation for each new edition.

    A held input is judged again only if `retried` has its id. With `dated_by_fetch` nobody chose
    the editions, so a retracted file stays retracted under a new one.
    """
    retried, accepted = set(retried), set(retried if accept_held else ())
    has_more = True
    while has_more:
        with job.workspace.store.write() as connection:
            before = published_basis(connection)
            settings = job.workspace.settings.laid_over(head.read_settings(connection))
            head.write_settings(connection, settings)
            _retract_repeats(connection, dated_by_fetch)
            waiting = [
                given
                for given in log.all_inputs(connection)
                if given.state == "staged" or (given.state == "held" and given.id in retried)
            ]
            job.progress("Reconciling", 0, 0)
            judged, stations = _judge(connection, waiting, accepted, before)
            job.progress("Reconciling", 1, 1)
            publish(job, connection, before, _cause(connection, judged, before), stations)
        retried -= {given.id for given in judged}
        has_more = len(judged) < len(waiting)


@without_collector()
def publish(
    job: Job,
    connection: Connection,
    before: Basis | None,
    cause: str,
    stations: Stations | None = None,
) -> None:
    """Make the newest generation that of the inputs, verdicts and settings as they now stand.

    `before` is `published_basis` as the transaction began. `stations` spares reconciling again.
    """
    basis, stored = Basis.read(connection), head.read_head(connection).fingerprint
    if stored == basis.fingerprint():
        return

    with job.cache() as kept:
        publication = None
        if before and _adds_only_verdicts(before, basis) and kept.describes(stored):
            publication = _decided_again(connection, basis, kept, before)
        fingerprint = basis.fingerprint(is_calibrated=publication is None)
        # Asked again, since the cache is discarded where it proves damaged.
        cached = before if kept.describes(stored) else None
        if publication is None:
            published = before.inputs if before else None
            stations = stations or stations_of(connection, basis.inputs, published)
            has_changed = stations.save()
            is_quiet = before and stored == before.fingerprint() and _adds_only_days(before, basis)
            if has_changed or not (is_quiet or _has_nothing_to_show(connection, basis)):
                publication = _located(job, stations, basis, kept, cached)
        if publication:
            _write(job, connection, publication, cause)
        head.advance(connection, fingerprint)
        if publication or cached:
            kept.save(fingerprint)


def _adds_only_verdicts(before: Basis, basis: Basis) -> bool:
    return before != basis and before._replace(last_verdict=basis.last_verdict) == basis


def _adds_only_days(before: Basis, basis: Basis) -> bool:
    """Whether nothing but the stations' own rows can differ."""
    added = basis.added_since(before)
    return (
        added is not None
        and added == deciding(added)
        and before._replace(inputs=basis.inputs) == basis
        # Any new edition can then move a station into its 90 days, or out of them.
        and not basis.settings.states.observation_proves_operation
    )


def _has_nothing_to_show(connection: Connection, basis: Basis) -> bool:
    """A first generation needs stations or prices."""
    has_prices = any(given.kind == PRICES for given in basis.inputs)
    return not (has_prices or head.newest_generation(connection))


def _decided_again(
    connection: Connection, basis: Basis, kept: Cache, cached: Basis
) -> Publication | None:
    """None if the cache proves damaged."""
    from postos.pipeline.locating import after_verdicts  # slow to import

    try:
        return after_verdicts(connection, basis, kept, cached)
    except DAMAGE:
        kept.discard()
        return None


def _located(
    job: Job, stations: Stations, basis: Basis, kept: Cache, cached: Basis | None
) -> Publication:
    from postos.pipeline.locating import locate  # slow to import, which a quiet day is spared

    connection = stations.rows.connection
    try:
        publication, inferred = locate(stations, basis, kept, cached, job.progress)
    except DAMAGE:
        kept.discard()
        publication, inferred = locate(stations, basis, kept, None, job.progress)
    covered = {
        kind.table: observations.standing(connection, kind, basis.inputs)
        for kind in observations.KINDS
    }
    covered[schema.transitions] = log_inferred(connection, inferred)
    return publication._replace(covered=covered)


def _write(job: Job, connection: Connection, publication: Publication, cause: str) -> None:
    job.progress("Publishing", 0, 0)
    number = write_generation(connection, publication, cause, utc_now())
    job.progress("Publishing", 1, 1)
    job.new_generations += [number] if number else []
    job.warnings = []
    if count := publication.located.points_without_boundary:
        job.warnings.append(
            f"{count:,} ANP points were not checked against their municipality; "
            "give `build` the municipal boundaries as GeoJSON"
        )


def _judge(
    connection: Connection,
    waiting: Sequence[Input],
    accepted: Collection[int],
    before: Basis | None,
) -> tuple[list[Input], Stations | None]:
    """Apply or hold all but snapshots, and those up to the first that brings a new day.

    Returns what was judged, and the stations of that day.
    """
    judged = [given for given in waiting if not given.is_snapshot]
    holds.judge_files(connection, judged, accepted)
    snapshots, published = [g for g in waiting if g.is_snapshot], before.inputs if before else None
    for day in sorted({given.edition for given in snapshots}):
        judged += (group := [given for given in snapshots if given.edition == day])
        if stations := holds.judge_snapshots(connection, group, accepted, published):
            return judged, stations
    return judged, None


def _cause(connection: Connection, judged: Sequence[Input], before: Basis | None) -> str:
    applied = {given.id for given in log.applied_inputs(connection)}
    own = [given for given in judged if given.id in applied]
    files = [given.file for given in [each for each in own if each.is_snapshot] or own]
    if not files:
        return "settings or verdicts" if before else "upgrade"
    more = f" and {len(files) - _FILES_IN_A_CAUSE:,} more" if files[_FILES_IN_A_CAUSE:] else ""
    return ", ".join(files[:_FILES_IN_A_CAUSE]) + more


def _retract_repeats(connection: Connection, any_edition: bool) -> None:
    known, decided = log.all_inputs(connection), log.retractions(connection)
    new = [given for given in known if given.state == "staged" and given.input_id not in decided]
    for given in new:
        if twin := log.retracted_twin(connection, given, known, any_edition):
            log.record_retraction(connection, given.input_id, twin.note, utc_now())
