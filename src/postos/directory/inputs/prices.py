"""Price files, as runs. A price is stored once, however many files state it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, delete, select

from postos.directory.inputs import counted, runs
from postos.directory.inputs.id_ranges import IdRanges
from postos.directory.inputs.runs import PRICES_KEY, Run
from postos.directory.inputs.staged_rows import StagedRows
from postos.directory.inputs.staging import add_run, intern_facts
from postos.directory.stores import schema
from postos.directory.stores.store import append_rows, backend, last_id, plain_rows
from postos.domain.fuels import Survey
from postos.domain.registry import Facts

_IDS_PER_QUERY = 20_000
_prices = schema.prices.c


class StoredPrice(msgspec.Struct, frozen=True, gc=False):
    """A row of `prices`."""

    id: int
    cnpj: str
    product: str
    collected_on: str
    millireais: int

    def replaces(self, other: "StoredPrice") -> bool:
        """The later day does. Of two prices for one day, the first given stands."""
        return (self.collected_on, other.id) > (other.collected_on, self.id)


LatestPrices = dict[tuple[str, str], StoredPrice]
"""By CNPJ and fuel."""


class SurveyFile(NamedTuple):
    run_id: str
    name: str
    sha256: str


def stage(connection: Connection, file: SurveyFile, survey: Survey, loaded_at: str) -> int:
    """Returns how many of its prices an earlier file gives otherwise."""
    known = [run for run in runs.staged_runs(connection) if run.input_key == PRICES_KEY]
    if any(run.run_id == file.run_id for run in known):
        return 0
    standing = stated_by(connection, (run for run in known if run.retraction is None))
    ids, disputed = [], 0
    # In order of day and fuel, so that a file that overlaps another is still a few ranges.
    for day in sorted(survey.prices):
        of_day, others = _intern_day(connection, day, survey.prices[day])
        ids.append(of_day)
        disputed += sum(any(id_ in standing for id_ in rivals) for rivals in others)
    names = ((cnpj, Facts(trade_name=name)) for cnpj, name in sorted(survey.trade_names.items()))
    run = add_run(
        connection,
        run_id=file.run_id,
        input_key=PRICES_KEY,
        manifest_sha256="",
        reference=file.name,
        source_sha256=file.sha256,
        edition=max(survey.prices, default=""),
        loaded_at=loaded_at,
        input=survey.accepted + survey.duplicates + len(survey.rejected),
        accepted=survey.accepted,
        duplicates=survey.duplicates,
        quarantined=len(survey.rejected),
        row_ids=IdRanges.union(ids).to_json(),
        facts_ids=IdRanges.of(intern_facts(connection, names)).to_json(),
    )
    append_rows(connection, schema.quarantine, ((run, *row) for row in survey.rejected))
    return disputed


def _intern_day(
    connection: Connection, day: str, by_fuel: dict[str, dict[str, int]]
) -> tuple[IdRanges, list[list[int]]]:
    """The ids of these prices, and for each that is stored with other amounts, their ids."""
    stored: dict[tuple[str, str], dict[int, int]] = {}
    of_day = select(schema.prices).where(_prices.collected_on == day)
    for id_, cnpj, fuel, _, millireais in plain_rows(connection, of_day):
        stored.setdefault((cnpj, fuel), {})[millireais] = id_
    ids, rivals, new = [], [], []
    for fuel in sorted(by_fuel):
        for cnpj, millireais in sorted(by_fuel[fuel].items()):
            amounts = stored.get((cnpj, fuel))
            if amounts and millireais in amounts:
                ids.append(amounts.pop(millireais))
                continue
            new.append((cnpj, fuel, day, millireais))
            if amounts:
                rivals.append(list(amounts.values()))
    first = last_id(connection, schema.prices) + 1
    append_rows(connection, schema.prices, new)
    return IdRanges.of([*ids, *range(first, first + len(new))]), rivals


def stated_by(connection: Connection, price_runs: Iterable[Run]) -> IdRanges:
    columns = schema.runs.c
    query = select(columns.row_ids).where(columns.id.in_([run.id for run in price_runs]))
    return IdRanges.union(map(IdRanges.from_json, connection.scalars(query)))


def stored_prices(connection: Connection, ids: IdRanges) -> Iterator[StoredPrice]:
    """A stretch of ids at a time, so that years of prices are never in memory at once."""
    starts = {
        start
        for span in ids.spans()
        for start in range(span.start - span.start % _IDS_PER_QUERY, span.stop, _IDS_PER_QUERY)
    }
    for start in sorted(starts):
        query = select(schema.prices).where(_prices.id.between(start, start + _IDS_PER_QUERY - 1))
        yield from (StoredPrice(*row) for row in plain_rows(connection, query) if row[0] in ids)


def refresh_latest(connection: Connection) -> None:
    """Make `latest_prices` that of the applied files. Only a retraction reads them all again."""
    before = counted.read(connection, "prices")
    now = stated_by(connection, runs.applied_runs(connection, PRICES_KEY))
    if before - now:
        connection.execute(delete(schema.latest_prices))
        before = IdRanges()
    if added := now - before:
        write_latest(connection, stored_prices(connection, added))
    counted.write(connection, "prices", now)


def prices_until(connection: Connection, day: str) -> Iterator[StoredPrice]:
    found = stored_prices(connection, counted.read(connection, "prices"))
    return (price for price in found if price.collected_on <= day)


def read_latest(connection: Connection) -> LatestPrices:
    columns = (schema.latest_prices.c[name] for name in StoredPrice.__struct_fields__)
    found = (StoredPrice(*row) for row in plain_rows(connection, select(*columns)))
    return {(price.cnpj, price.product): price for price in found}


def write_latest(connection: Connection, arriving: Iterable[StoredPrice]) -> None:
    latest, changed = read_latest(connection), {}
    for price in arriving:
        key = price.cnpj, price.product
        if key not in latest or price.replaces(latest[key]):
            latest[key] = changed[key] = price
    rows = map(msgspec.structs.astuple, changed.values())
    backend(connection.dialect.name).upsert_rows(connection, schema.latest_prices, rows)


def trade_names(connection: Connection, until: str | None = None) -> dict[str, str]:
    """By CNPJ, the name in the newest applied file that gives one."""
    applied = runs.applied_runs(connection, PRICES_KEY)
    columns = schema.runs.c
    query = select(columns.facts_ids).where(
        columns.id.in_([run.id for run in applied if until is None or run.edition <= until])
    )
    oldest_first = connection.scalars(query.order_by(columns.edition, columns.id.desc()))
    ids = [id_ for text in oldest_first for id_ in IdRanges.from_json(text)]
    if not ids:
        return {}
    facts = StagedRows(connection).facts
    facts.load(ids)
    return {facts.owners.cnpj_by_id[id_]: facts[id_].trade_name or "" for id_ in ids}
