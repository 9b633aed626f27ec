"""The directory as of past days: the inputs up to each, with today's evidence and verdicts."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, Table, select

from postos.directory import head
from postos.directory.inputs import observations
from postos.directory.inputs.log import IdRanges
from postos.directory.publishing import write_generation
from postos.directory.queries.findings import FINDINGS
from postos.directory.queries.view import Reader, View
from postos.directory.stations.reconcile import stations_of
from postos.directory.stores.store import Store, backend, plain_rows
from postos.domain.errors import NotFoundError
from postos.pipeline.basis import Basis
from postos.pipeline.cache import Cache
from postos.pipeline.locating import locate
from postos.pipeline.workspace import Workspace, utc_now
from postos.runtime.collector import without_collector


@contextmanager
def view_as_of(workspace: Workspace, day: str, since: str | None = None) -> Iterator[View]:
    """A view of a scratch directory. With `since`, the generation before its own is of that day."""
    with (
        tempfile.TemporaryDirectory(prefix="postos-") as folder,
        closing(Store(Path(folder) / "past.sqlite")) as scratch,
        scratch.uncommitted(),
    ):
        with without_collector():
            _publish_days(workspace, [since, day] if since else [day], scratch)
        with Reader(scratch).view(as_published=True) as view:
            yield view


def _publish_days(workspace: Workspace, days: list[str], scratch: Store) -> None:
    with workspace.store.read() as connection, scratch.write() as target:
        basis = Basis.read(connection)
        first = min((given.edition for given in basis.inputs if given.is_snapshot), default=None)
        if first is None or first > days[-1]:
            earliest = f"the earliest is of {first}" if first else "there is none at all"
            raise NotFoundError(
                f"no registry snapshot is as old as {days[-1]}",
                f"{earliest}; `postos prices --history` and `postos trend` need none",
            )
        findings = _copy_findings(connection, basis, target)
        for day in days:
            stations = stations_of(connection, basis.inputs, until=day)
            publication, _ = locate(stations, basis, Cache(None), until=day)
            covered = {
                table: IdRanges.of(id_ for id_, _, seen_on, *_ in rows if seen_on <= day)
                for table, rows in findings.items()
            }
            publication = publication._replace(covered=covered)
            write_generation(target, publication, f"as of {day}", utc_now(), is_past=True)
        head.advance(target, basis.fingerprint())
        ids = observations.standing(connection, observations.PUMP_PRICES, basis.inputs)
        prices = observations.read_prices(connection, ids)
        observations.write_latest(target, (p for p in prices if p.collected_on <= days[-1]))


def _copy_findings(
    connection: Connection, basis: Basis, target: Connection
) -> dict[Table, list[observations.Row]]:
    """The few samples and documents that a filter can ask about."""
    copied = {}
    for kind, where, _ in FINDINGS.values():
        ids = observations.standing(connection, kind, basis.inputs)
        rows = plain_rows(connection, select(kind.table).where(where(connection)))
        copied[kind.table] = [row for row in rows if row[0] in ids]
        backend(target.dialect.name).insert_rows(target, kind.table, copied[kind.table])
    return copied
