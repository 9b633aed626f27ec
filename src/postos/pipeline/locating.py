"""Locate the stations for a publication. From nothing is the same with an empty cache."""

from collections.abc import Iterable
from functools import partial

from sqlalchemy import Connection

from postos.directory import review_log
from postos.directory.inputs import kept_rows, observations
from postos.directory.publishing import Descriptions, Publication, relocated
from postos.directory.stations.records import Stations
from postos.directory.stations.states import Inferred, infer
from postos.domain.inputs import LOCALIDADES, PMQC
from postos.domain.places.evidence import Evidence, PmqcPoint
from postos.domain.places.location import Listing
from postos.domain.reports import Progress, no_progress
from postos.locate.stages import Changes, Locator
from postos.pipeline.basis import Basis, evidence_of
from postos.pipeline.cache import Cache


def locate(
    stations: Stations,
    basis: Basis,
    cache: Cache,
    cached: Basis | None = None,
    progress: Progress = no_progress,
    until: str | None = None,
) -> tuple[Publication, Inferred]:
    """Given `cached`, the basis that the cache describes, only of what has changed since.

    `until` leaves out what was observed on later days.
    """
    connection, inputs = stations.rows.connection, basis.inputs
    inferred = infer(stations, inputs, basis.settings.states, until)
    surveyed_names = observations.trade_names(connection, inputs, until)
    towns = kept_rows.towns(connection, inputs)
    descriptions = Descriptions(stations, surveyed_names, inferred, towns)
    # A retraction can move any `last_seen` back, and IBGE rename any town. No signature shows it.
    added = basis.added_since(cached) if cached else None
    is_whole = added is None or any(given.kind == LOCALIDADES for given in added)
    changed, removed = _compare(cache, descriptions.signatures(), is_whole)
    reviewed = review_log.stations_since(connection, cached.last_verdict[0]) if cached else set()
    changes = _changes(stations, basis, changed, reviewed, until)
    locator, verdicts = Locator(cache.table), review_log.verdicts(connection)
    progress("Locating", 0, 0)
    located = locator.update(changes, verdicts, basis.settings.locations, progress)
    progress("Locating", 1, 1)
    # Now, since damage to the cache must show before any row is written.
    names = {cnpj: locator.receita_trade_name(cnpj) for cnpj in located.decisions}
    versions = (
        descriptions.version(each, located.decisions[each.cnpj], names[each.cnpj])
        for each in changes.listings(sorted(located.decisions))
    )
    concerned = None if is_whole else [*located.decisions, *removed]
    return Publication(versions, concerned, located, inputs), inferred


def after_verdicts(
    connection: Connection, basis: Basis, cache: Cache, cached: Basis
) -> Publication:
    """Decide again what the verdicts since `cached` reach, and nothing else."""
    reviewed = review_log.stations_since(connection, cached.last_verdict[0])
    located = Locator(cache.table).after_verdicts(
        reviewed, partial(review_log.verdicts, connection)
    )
    versions = list(relocated(connection, located.decisions))
    return Publication(versions, located.decisions, located, basis.inputs)


def _compare(
    cache: Cache, signatures: dict[str, bytes], is_whole: bool
) -> tuple[list[str], set[str]]:
    """The CNPJs that are new or changed, and those that are gone."""
    table = cache.table("signatures", bytes)
    if is_whole:
        table.clear()
    before = dict(table.items())
    changed = {c: signature for c, signature in signatures.items() if before.get(c) != signature}
    removed = before.keys() - signatures.keys()
    table.update(changed)
    for cnpj in removed:
        del table[cnpj]
    return list(changed), removed


def _changes(
    stations: Stations, basis: Basis, changed: list[str], reviewed: set[str], until: str | None
) -> Changes:
    connection, made = stations.rows.connection, dict[str, Listing]()

    def listings(cnpjs: Iterable[str]) -> list[Listing]:
        cnpjs = list(cnpjs)
        if missing := [cnpj for cnpj in cnpjs if cnpj not in made]:
            made.update((listing.cnpj, listing) for listing in stations.listings(missing))
        return [made[cnpj] for cnpj in cnpjs]

    def evidence() -> tuple[Evidence, list[PmqcPoint]]:
        points = observations.pmqc_points(connection, basis.inputs, until)
        return evidence_of(connection, basis.inputs), points

    read = [
        (g.run_id, g.file, g.details.scan) for g in basis.inputs if g.details.scan or g.kind == PMQC
    ]
    digest = repr((read, until))
    return Changes(changed, reviewed, stations.records.keys(), listings, digest, evidence)
