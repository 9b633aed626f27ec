"""Locate the stations for a publication: all in memory, or only what changed, from the cache."""

import uuid
from collections.abc import Collection, Iterable, MutableMapping
from contextlib import suppress
from functools import partial

import msgspec
from sqlalchemy import Connection

from postos.batch.format import PMQC_KEY
from postos.directory import review_log
from postos.directory.head import read_head, record_publication
from postos.directory.inputs import prices, runs
from postos.directory.inputs.samples import pmqc_points
from postos.directory.publishing import Descriptions, Publication, relocated
from postos.directory.stations.inferred_states import Inferred, infer
from postos.directory.stations.reconcile import deciding_runs
from postos.directory.stations.records import Stations
from postos.directory.stores import schema
from postos.directory.stores.store import last_id
from postos.domain.dates import last_possible_day
from postos.domain.places.evidence import Evidence, PmqcPoint
from postos.domain.places.location import Listing
from postos.domain.reports import Progress
from postos.domain.station import LATER_FIELDS
from postos.evidence.store import EvidenceStore
from postos.locate.stages import ONLY_ROW, Changes, Locator, locate
from postos.pipeline.cache import DAMAGE, Cache
from postos.pipeline.given_evidence import GivenEvidence, current_evidence
from postos.pipeline.workspace import Workspace, utc_now


class _Published(msgspec.Struct, frozen=True):
    """The publication that the cache describes."""

    id: str = "none"
    description_basis: str = ""
    run_ids: frozenset[int] = frozenset()
    last_review_id: int = 0


def whole_publication(
    workspace: Workspace, connection: Connection, stations: Stations, until: str | None = None
) -> Publication:
    """Every station, without the cache. `until` leaves out what was observed on later days."""
    listings, (evidence, samples) = stations.listings(), _evidence(workspace, connection, until)
    verdicts = review_log.verdicts(connection)
    located = locate(listings, evidence, samples, verdicts, workspace.settings.locations)
    inferred = infer(stations, workspace.settings.states, until)
    surveyed = prices.trade_names(connection, until)
    descriptions = Descriptions(stations, surveyed, inferred, workspace.towns())
    names = {row.cnpj: row.trade_name for row in evidence.receita}
    versions = (
        descriptions.version(each, located.decisions[each.cnpj], names.get(each.cnpj, ""))
        for each in listings
    )
    return Publication(versions, None, located, stations.runs)


def town_boundary_wkb(workspace: Workspace, connection: Connection, town: str) -> bytes:
    """Empty if there is none."""
    with suppress(*DAMAGE), Cache(workspace.cache_dir) as cache:
        if CachedLocating(workspace, connection, cache).is_in_step():
            return Locator(cache.table).boundary_wkb(town)
    return current_evidence(workspace).boundaries_wkb.get(town, b"")


class CachedLocating:
    """Makes one publication. The cache counts only while the store's last one was made with it."""

    def __init__(self, workspace: Workspace, connection: Connection, cache: Cache) -> None:
        self._workspace, self._connection, self._cache = workspace, connection, cache
        self._published: MutableMapping[str, _Published] = cache.table("published", _Published)
        self._before: _Published = self._published.get(ONLY_ROW, _Published())

    def is_in_step(self) -> bool:
        return self._before.id == read_head(self._connection).publication_id

    def of_changes(self, stations: Stations, inferred: Inferred, progress: Progress) -> Publication:
        workspace, connection, before = self._workspace, self._connection, self._before
        towns, run_ids = workspace.towns(), frozenset(run.id for run in stations.runs)
        basis = " ".join((towns.sha256, *LATER_FIELDS))
        descriptions = Descriptions(stations, prices.trade_names(connection), inferred, towns)
        # A retraction can move any station's `last_seen` back, which no signature shows.
        is_whole = not (
            self.is_in_step() and before.description_basis == basis and before.run_ids <= run_ids
        )
        changed, removed = self._compare(descriptions.signatures(), is_whole)
        locator, changes = Locator(self._cache.table), self._changes(stations, changed)
        verdicts = review_log.verdicts(connection)
        located = locator.update(changes, verdicts, workspace.settings.locations, progress)
        # Now, since damage to the cache must show before any row is written.
        names = {cnpj: locator.receita_trade_name(cnpj) for cnpj in located.decisions}
        versions = (
            descriptions.version(s, located.decisions[s.cnpj], names[s.cnpj])
            for s in changes.listings(sorted(located.decisions))
        )
        self._record_publication(basis, run_ids)
        concerned = None if is_whole else [*located.decisions, *removed]
        return Publication(versions, concerned, located, stations.runs)

    def of_verdicts(self) -> Publication:
        """The newest generation with the verdicts given since. The cache must be in step."""
        connection, before = self._connection, self._before
        reviewed = review_log.stations_since(connection, before.last_review_id)
        verdicts_on = partial(review_log.verdicts, connection)
        located = Locator(self._cache.table).after_verdicts(reviewed, verdicts_on)
        versions = list(relocated(connection, located.decisions))
        # With the quiet days since the last publication, which now date these stations.
        known = deciding_runs(connection)
        self._record_publication(before.description_basis, frozenset(run.id for run in known))
        return Publication(versions, located.decisions, located, known)

    def _compare(self, signatures: dict[str, bytes], is_whole: bool) -> tuple[list[str], set[str]]:
        """The CNPJs that are new or changed, and those that are gone."""
        table = self._cache.table("signatures", bytes)
        if is_whole:
            table.clear()
        before = dict(table.items())
        changed = {
            c: signature for c, signature in signatures.items() if before.get(c) != signature
        }
        removed = before.keys() - signatures.keys()
        table.update(changed)
        for cnpj in removed:
            del table[cnpj]
        return list(changed), removed

    def _changes(self, stations: Stations, changed: Collection[str]) -> Changes:
        workspace, connection = self._workspace, self._connection
        made: dict[str, Listing] = {}

        def listings(cnpjs: Iterable[str]) -> list[Listing]:
            cnpjs = list(cnpjs)
            if missing := [cnpj for cnpj in cnpjs if cnpj not in made]:
                made.update((listing.cnpj, listing) for listing in stations.listings(missing))
            return [made[cnpj] for cnpj in cnpjs]

        samples = [run.run_id for run in runs.applied_runs(connection, PMQC_KEY)]
        digest = " ".join((EvidenceStore(workspace.evidence_dir).fingerprint(), *samples))
        evidence = partial(_evidence, workspace, connection)
        reviewed = review_log.stations_since(connection, self._before.last_review_id)
        return Changes(changed, reviewed, stations.records.keys(), listings, digest, evidence)

    def _record_publication(self, basis: str, run_ids: frozenset[int]) -> None:
        id_, last_review_id = uuid.uuid4().hex, last_id(self._connection, schema.reviews)
        self._published[ONLY_ROW] = _Published(id_, basis, run_ids, last_review_id)
        record_publication(self._connection, publication_id=id_)


def _evidence(
    workspace: Workspace, connection: Connection, until: str | None = None
) -> tuple[Evidence, list[PmqcPoint]]:
    given = GivenEvidence(workspace, connection)
    given.require_whole()
    return given.load(), pmqc_points(connection, until or last_possible_day(utc_now()[:10]))
