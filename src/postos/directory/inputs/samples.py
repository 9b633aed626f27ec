"""The fuel-quality samples of the applied PMQC files."""

from sqlalchemy import Connection, func, select

from postos.batch.format import PMQC_KEY
from postos.directory.inputs import counted, runs
from postos.directory.inputs.id_ranges import IdRanges
from postos.directory.stores import schema
from postos.directory.stores.store import plain_rows
from postos.domain.places.evidence import PmqcPoint


def pmqc_points(connection: Connection, until: str) -> list[PmqcPoint]:
    """Each station's distinct sampled points, each with its latest sample up to that day."""
    ids = runs.row_ids(connection, runs.applied_runs(connection, PMQC_KEY))
    samples = schema.pmqc_samples.c
    query = (
        select(samples.id, *(samples[name] for name in PmqcPoint.__struct_fields__))
        .where(samples.latitude.is_not(None), samples.observed_at <= until)
        .order_by(samples.observed_at, samples.checksum.desc())
    )
    points = (PmqcPoint(*values) for id_, *values in plain_rows(connection, query) if id_ in ids)
    latest = {(point.cnpj, point.latitude, point.longitude): point for point in points}
    return sorted(
        latest.values(),
        key=lambda p: (p.cnpj, p.sample_ref, p.observed_at, p.latitude, p.longitude),
    )


def refresh_results(connection: Connection) -> None:
    """Let readers see the results of the applied files, each of which were stored together."""
    results = schema.pmqc_results.c
    applied = results.run.in_([run.id for run in runs.applied_runs(connection, PMQC_KEY)])
    ends = select(func.min(results.id), func.max(results.id)).where(applied).group_by(results.run)
    spans = (IdRanges([first, last + 1]) for first, last in connection.execute(ends))
    counted.write(connection, "pmqc_results", IdRanges.union(spans))
