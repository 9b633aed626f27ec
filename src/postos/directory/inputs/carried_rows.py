"""The staged rows that a batch has in common with the earlier one that it was carried from."""

from collections import Counter
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Table, select

from postos.batch.format import REGISTRY_KEY
from postos.batch.verify import Batch
from postos.directory.inputs.id_ranges import IdRanges
from postos.directory.stores import schema
from postos.directory.stores.store import among, plain_rows


class CarriedRows(NamedTuple):
    assertions: IdRanges
    facts: IdRanges
    stations_by_uf: Counter[str]


def carried_rows(connection: Connection, batch: Batch) -> CarriedRows:
    if (carried := batch.carried) is None:
        return CarriedRows(IdRanges(), IdRanges(), Counter())
    query = select(schema.runs).filter_by(run_id=carried.run_id, input_key=REGISTRY_KEY)
    run = connection.execute(query).one()
    assertions, facts = map(IdRanges.from_json, (run.assertion_ids, run.facts_ids))
    others = carried.dropped_cnpjs | {row.source_key for row in batch.assertions}

    def dropped(table: Table, *columns: str) -> list[Any]:
        query, parts = select(*table.c[columns]), among(table.c.cnpj, others)
        return [row for some in parts for row in plain_rows(connection, query.where(some))]

    uf_by_id = {n: uf for n, uf in dropped(schema.assertions, "id", "uf") if n in assertions}
    return CarriedRows(
        assertions - IdRanges.of(uf_by_id),
        facts - IdRanges.of(id_ for (id_,) in dropped(schema.facts, "id")),
        Counter(msgspec.json.decode(run.stations_by_uf)) - Counter(uf_by_id.values()),
    )
