"""The registry snapshots of one day, and which stations they can have changed."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Connection, select

from postos.directory.inputs.id_ranges import IdRanges
from postos.directory.inputs.runs import Run
from postos.directory.inputs.staged_rows import StagedRows
from postos.directory.stores import schema


class Members(NamedTuple):
    """The staged rows that one snapshot holds."""

    assertions: IdRanges = IdRanges()
    superseded: IdRanges = IdRanges()
    """Rows that a newer row of the same file replaces."""
    facts: IdRanges = IdRanges()


class Edition:
    def __init__(self, connection: Connection, runs: Iterable[Run]) -> None:
        ranked = sorted(runs, key=lambda run: run.rank)
        self.day = ranked[0].edition if ranked else ""
        self.snapshots = [(run, _members(connection, run)) for run in ranked]
        """The one that stands comes first."""
        self.whole_ufs = {uf for run in ranked if not run.partial for uf in run.stations_by_uf}
        rejected = schema.quarantine.c
        in_runs = rejected.run.in_([run.id for run in ranked])
        self.quarantined: set[str] = set(
            connection.scalars(select(rejected.cnpj).where(in_runs, rejected.cnpj.is_not(None)))
        )

    def differing_cnpjs(self, previous: "Edition", rows: StagedRows) -> set[str]:
        """The stations of which the two editions do not say the same, in files of the same kind."""
        ours, theirs = self._by_kind(), previous._by_kind()
        cnpjs = self.quarantined | previous.quarantined
        ended = theirs.keys() - ours.keys()
        if ours and ended and list(theirs)[: len(ours)] == list(ours):
            # A day with the registry alone: the API's absence leaves what the registry states.
            still = Members(*map(IdRanges.union, zip(*ours.values(), strict=True)))
            for kind in ended:
                gone = theirs[kind]
                theirs[kind] = Members(gone.assertions - still.assertions, facts=still.facts)
        for kind in ours.keys() | theirs.keys():
            one, other = ours.get(kind, Members()), theirs.get(kind, Members())
            for cache, ids in (
                (rows.assertions, one.assertions ^ other.assertions),
                (rows.assertions, one.superseded ^ other.superseded),
                (rows.facts, one.facts ^ other.facts),
            ):
                cnpjs.update(cache.owners.cnpj_by_id[id_] for id_ in ids)
        return cnpjs

    def _by_kind(self) -> dict[object, Members]:
        seen: Counter[object] = Counter()
        found: dict[object, Members] = {}
        for run, members in self.snapshots:
            kind = run.partial, run.from_api, run.unstated
            seen[kind] += 1
            found[kind, seen[kind]] = members
        return found


def editions_of(connection: Connection, runs: Iterable[Run]) -> Iterator[Edition]:
    """Oldest first."""
    snapshots = sorted((run for run in runs if run.is_registry), key=lambda run: run.edition)
    for _, of_one_day in groupby(snapshots, key=lambda run: run.edition):
        yield Edition(connection, of_one_day)


def _members(connection: Connection, run: Run) -> Members:
    columns = schema.runs.c
    query = select(columns.assertion_ids, columns.superseded_ids, columns.facts_ids)
    return Members(
        *map(IdRanges.from_json, connection.execute(query.where(columns.id == run.id)).one())
    )
