"""What ANP's agents saw at a station on a day: one mechanism for prices, samples and inspections.

An observation is stored once, however many files state it, and counts while one of them is
applied. Of two files that disagree on it, the later given stands.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Table, Text, cast, delete, func, select

from postos.directory.inputs import log
from postos.directory.inputs.log import IdRanges
from postos.directory.inputs.snapshots import StoredRows, intern_facts
from postos.directory.stores import schema
from postos.directory.stores.store import among, append_rows, backend, intern, last_id, plain_rows
from postos.domain.fuels import Seller, Survey
from postos.domain.inputs import INSPECTIONS, PMQC, PRICES, Input
from postos.domain.inspections import InspectionFile
from postos.domain.places.evidence import PmqcPoint
from postos.domain.registry import Facts, SampleFile

_IDS_PER_QUERY, _IDS_SORTED_AT_ONCE = 20_000, 150_000

Row = tuple[Any, ...]
"""The columns of a kind's table between `id` and `disputes`, which begin with CNPJ and day."""


class Kind(NamedTuple):
    table: Table
    key_width: int
    """How many of a row's columns say which observation it is. The others say what was seen."""
    input_kind: str

    @property
    def name(self) -> str:
        return self.table.name


PUMP_PRICES = Kind(schema.price_observations, 3, PRICES)
SURVEY_VISITS = Kind(schema.survey_visits, 2, PRICES)
SAMPLE_POINTS = Kind(schema.pmqc_samples, 3, PMQC)
SAMPLE_RESULTS = Kind(schema.pmqc_results, 4, PMQC)
DOCUMENTS = Kind(schema.inspections, 4, INSPECTIONS)
KINDS = (PUMP_PRICES, SURVEY_VISITS, SAMPLE_POINTS, SAMPLE_RESULTS, DOCUMENTS)
_DESCRIBED = {
    PRICES: (PUMP_PRICES, "prices"),
    PMQC: (SAMPLE_RESULTS, "sample results"),
    INSPECTIONS: (DOCUMENTS, "documents"),
}
"""By kind of input, the observations whose disputes its summary counts."""


class StoredPrice(msgspec.Struct, frozen=True, gc=False):
    id: int
    cnpj: str
    collected_on: str
    product: str
    millireais: int


LatestPrices = dict[tuple[str, str], StoredPrice]
"""By CNPJ and fuel."""
_PRICES = select(*PUMP_PRICES.table.c[*StoredPrice.__struct_fields__])


def store(connection: Connection, kind: Kind, days: Iterable[Sequence[Row]]) -> IdRanges:
    """The rows come a day at a time, so that a file that overlaps another is still a few ranges."""
    ids, width, added = list[IdRanges](), kind.key_width, 0
    for rows in days:
        stored: dict[Row, int] = {}
        first_ids: dict[Row, int] = {}
        of_day = select(kind.table).filter_by(collected_on=rows[0][1]).order_by(kind.table.c.id)
        for found in plain_rows(connection, of_day):
            stored.setdefault(found[1:-1], found[0])
            first_ids.setdefault(found[1 : 1 + width], found[0])
        if stored:
            new = [(*row, first_ids.get(row[:width])) for row in rows if row not in stored]
        else:
            new = [(*row, None) for row in rows]
        start = last_id(connection, kind.table) + 1
        append_rows(connection, kind.table, new)
        known = IdRanges.of(stored[row] for row in rows if row in stored) if stored else IdRanges()
        ids += known, IdRanges([start, start + len(new)] if new else [])
        added += len(new)
    backend(connection.dialect.name).note_growth(connection, kind.table, added)
    return IdRanges.union(ids)


def store_survey(connection: Connection, survey: Survey) -> log.RowIds:
    days = (
        [
            (cnpj, day, fuel, millireais)
            for fuel, by_cnpj in sorted(by_fuel.items())
            for cnpj, millireais in sorted(by_cnpj.items())
        ]
        for day, by_fuel in sorted(survey.prices.items())
    )
    names = ((cnpj, Facts(trade_name=name)) for cnpj, name in sorted(survey.trade_names.items()))
    return {
        PUMP_PRICES.name: store(connection, PUMP_PRICES, filter(None, days)),
        "facts": IdRanges.of(intern_facts(connection, names)),
    } | store_visits(connection, survey)


def store_visits(connection: Connection, survey: Survey) -> dict[str, IdRanges]:
    """Who the survey said that each seller was, day by day."""
    sellers = sorted({seller for by_cnpj in survey.sellers.values() for seller in by_cnpj.values()})
    stored = intern(connection, schema.sellers, sellers, len(Seller._fields))
    ids = dict(zip(sellers, stored, strict=True))
    days = (
        [(cnpj, day, ids[by_cnpj[cnpj]]) for cnpj in sorted(by_cnpj)]
        for day, by_cnpj in sorted(survey.sellers.items())
    )
    return {SURVEY_VISITS.name: store(connection, SURVEY_VISITS, days)}


def lacks_visits(connection: Connection, given: Input) -> bool:
    """Version 0.2 kept a file's prices, and nothing of their sellers."""
    return (
        given.state == "applied" and not log.stated_rows(connection, [given], SURVEY_VISITS.name)[0]
    )


def store_samples(connection: Connection, file: SampleFile) -> log.RowIds:
    results = (
        (cnpj, s.collected_on, s.sample_ref, s.product or "", msgspec.json.encode(s).decode())
        for cnpj, s in file.results
    )
    return {
        SAMPLE_POINTS.name: store(connection, SAMPLE_POINTS, _by_day(file.points)),
        SAMPLE_RESULTS.name: store(connection, SAMPLE_RESULTS, _by_day(results)),
    }


def store_inspections(connection: Connection, file: InspectionFile) -> log.RowIds:
    rows = (
        (*document, msgspec.json.encode(sorted(results - {""})).decode())
        for document, results in file.results.items()
    )
    return {DOCUMENTS.name: store(connection, DOCUMENTS, _by_day(rows))}


def _by_day(rows: Iterable[Row]) -> Iterator[list[Row]]:
    days: dict[str, dict[Row, None]] = defaultdict(dict)
    for row in rows:
        days[row[1]][tuple(row)] = None
    return (sorted(days[day], key=lambda row: row[:3]) for day in sorted(days))


def standing(connection: Connection, kind: Kind, inputs: Iterable[Input]) -> IdRanges:
    """The rows that count, given these inputs in the order given."""
    own = (given for given in inputs if given.kind == kind.input_kind)
    stated = log.stated_rows(connection, own, kind.name)
    every, overruled = IdRanges.union(stated), []
    for rivals in _disputes(connection, kind) if every else ():
        if len(rivals := [id_ for id_ in rivals if id_ in every]) > 1:
            winner = next(id_ for ids in reversed(stated) for id_ in rivals if id_ in ids)
            overruled += [id_ for id_ in rivals if id_ != winner]
    return every - IdRanges.of(overruled)


def describe_disputes(connection: Connection, given: Input) -> Iterator[str]:
    """Where other applied files give this one's observations otherwise, and which stands."""
    kind, noun = _DESCRIBED.get(given.kind, (None, ""))
    if not (kind and (disputes := _disputes(connection, kind))):
        return
    files = [each for each in log.applied_inputs(connection) if each.kind == given.kind]
    stated = log.stated_rows(connection, files, kind.name)
    pairs = zip(files, stated, strict=True)
    own = IdRanges.union(ids for each, ids in pairs if each.input_id == given.input_id)
    won, lost = 0, Counter[int]()
    for rivals in (rivals for rivals in disputes if any(id_ in own for id_ in rivals)):
        others = [id_ for id_ in rivals if id_ not in own]
        places = [at for at, ids in enumerate(stated) if any(id_ in ids for id_ in others)]
        last = max(at for at, ids in enumerate(stated) if any(id_ in ids for id_ in rivals))
        if last in places:
            lost[last] += 1
        else:
            won += bool(places)
    if won:
        yield f"{won:,} {noun} differ from an earlier file's, and take their place"
    for at, count in sorted(lost.items()):
        yield (
            f"{count:,} of its {noun} are overruled by {files[at].file}, which was given later; "
            f"if that is the wrong one, run `postos retract {files[at].input_id} --reason TEXT`"
        )


def _disputes(connection: Connection, kind: Kind) -> Collection[list[int]]:
    """The ids of each observation that is stored in several ways."""
    columns, groups = kind.table.c, dict[int, list[int]]()
    query = select(columns.disputes, columns.id).where(columns.disputes.is_not(None))
    for first, id_ in plain_rows(connection, query):
        groups.setdefault(first, [first]).append(id_)
    return groups.values()


def read(connection: Connection, kind: Kind, ids: IdRanges) -> Iterator[Row]:
    """With its id first. A stretch at a time, so that years of them are never in memory at once."""
    starts = {
        start
        for span in ids.spans()
        for start in range(span.start - span.start % _IDS_PER_QUERY, span.stop, _IDS_PER_QUERY)
    }
    *columns, _ = kind.table.c
    for start in sorted(starts):
        query = select(*columns).where(columns[0].between(start, start + _IDS_PER_QUERY - 1))
        yield from (row for row in plain_rows(connection, query) if row[0] in ids)


def read_prices(connection: Connection, ids: IdRanges) -> Iterator[StoredPrice]:
    return (StoredPrice(*row) for row in read(connection, PUMP_PRICES, ids))


def opening_prices(connection: Connection, given: Input, span: timedelta) -> list[StoredPrice]:
    """Those of a file's first days, oldest first, and at most about a national week of them."""
    (ids,) = log.stated_rows(connection, [given], PUMP_PRICES.name)
    if not ids:
        return []
    columns = PUMP_PRICES.table.c
    # Of the bare column, the minimum would be sought through every earlier file's days.
    earliest = select(func.min(columns.collected_on + ""))
    parts = (earliest.where(columns.id.between(part[0], part[-1])) for part in ids.spans())
    first = min(str(connection.scalar(part)) for part in parts)
    in_span = columns.collected_on.between(first, str(date.fromisoformat(first) + span))
    query = _PRICES.where(in_span).order_by(columns.collected_on, columns.product, columns.id)
    with connection.execute(query.execution_options(yield_per=_IDS_PER_QUERY)) as rows:
        return list(islice((StoredPrice(*row) for row in rows if row[0] in ids), _IDS_PER_QUERY))


def prices_before(connection: Connection, day: date, span: timedelta) -> LatestPrices:
    """Of the applied files, and of about the last national week that is stored."""
    ids = standing(connection, PUMP_PRICES, log.applied_inputs(connection))
    columns = PUMP_PRICES.table.c
    query = (
        _PRICES.where(columns.collected_on >= str(day - span), columns.collected_on < str(day))
        .order_by(columns.collected_on.desc(), columns.id.desc())
        .limit(_IDS_PER_QUERY)
    )
    found = (StoredPrice(*row) for row in reversed(plain_rows(connection, query)) if row[0] in ids)
    return {(price.cnpj, price.product): price for price in found}


def _read_latest(connection: Connection) -> LatestPrices:
    """Of the generation that readers see."""
    query = select(*schema.latest_prices.c[*StoredPrice.__struct_fields__])
    found = (StoredPrice(*row) for row in plain_rows(connection, query))
    return {(price.cnpj, price.product): price for price in found}


def write_latest(connection: Connection, arriving: Iterable[StoredPrice]) -> None:
    """Each takes the place of its station's latest price of that fuel, unless it is older."""
    latest, changed = _read_latest(connection), LatestPrices()
    for price in arriving:
        key = price.cnpj, price.product
        if key not in latest or price.collected_on >= latest[key].collected_on:
            latest[key] = changed[key] = price
    rows = map(msgspec.structs.astuple, changed.values())
    backend(connection.dialect.name).upsert_rows(connection, schema.latest_prices, rows)


def move_latest(connection: Connection, before: IdRanges, now: IdRanges) -> None:
    """Turn `latest_prices` from that of one set of prices into that of another."""
    if before - now:
        gone = {price.cnpj for price in _read_latest(connection).values() if price.id not in now}
        for some in among(schema.latest_prices.c.cnpj, gone):
            connection.execute(delete(schema.latest_prices).where(some))
        write_latest(connection, _prices_of(connection, gone, now))
    if added := now - before:
        write_latest(connection, _newest_among(connection, added))


def _newest_among(connection: Connection, ids: IdRanges) -> Iterator[StoredPrice]:
    """At least the latest price of each station and fuel, which the database picks out."""
    columns = PUMP_PRICES.table.c
    id_text, amount_text = (cast(columns[name], Text) for name in ("id", "millireais"))
    newest = func.max(columns.collected_on + " " + id_text + " " + amount_text)
    query = select(columns.cnpj, columns.product, newest).group_by(columns.cnpj, columns.product)
    for span in ids.spans():
        for first in span[::_IDS_SORTED_AT_ONCE]:
            some = columns.id.between(first, min(first + _IDS_SORTED_AT_ONCE, span.stop) - 1)
            for cnpj, fuel, text in plain_rows(connection, query.where(some)):
                day, id_, millireais = text.split()
                yield StoredPrice(int(id_), cnpj, day, fuel, int(millireais))


def _prices_of(connection: Connection, cnpjs: set[str], ids: IdRanges) -> Iterator[StoredPrice]:
    for some in among(PUMP_PRICES.table.c.cnpj, cnpjs):
        rows = connection.execute(_PRICES.where(some).execution_options(yield_per=_IDS_PER_QUERY))
        yield from (StoredPrice(*row) for row in rows if row[0] in ids)


def trade_names(
    connection: Connection, inputs: Iterable[Input], until: str | None = None
) -> Mapping[str, str]:
    """By CNPJ, the name in the newest price file that gives one."""
    files = [g for g in inputs if g.kind == PRICES and (until is None or g.edition <= until)]
    files.sort(key=lambda given: (given.edition, -given.id))
    if not (ids := [id_ for some in log.stated_rows(connection, files, "facts") for id_ in some]):
        return {}
    facts = StoredRows(connection).facts
    facts.load(ids)
    return {facts.owners.cnpj_by_id[id_]: facts[id_].trade_name or "" for id_ in ids}


def pmqc_points(
    connection: Connection, inputs: Iterable[Input], until: str | None = None
) -> list[PmqcPoint]:
    """Each station's distinct sampled points, each with its latest sample up to that day."""
    rows = read(connection, SAMPLE_POINTS, standing(connection, SAMPLE_POINTS, inputs))
    # Of one day's samples at one point, that of the lowest checksum is named.
    in_order = sorted(sorted(rows, key=itemgetter(3), reverse=True), key=itemgetter(2))
    latest = {
        (cnpj, latitude, longitude): PmqcPoint(cnpj, sample_ref, day, latitude, longitude)
        for _, cnpj, day, _, sample_ref, latitude, longitude in in_order
        if latitude is not None and day <= (until or day)
    }
    return sorted(latest.values(), key=msgspec.structs.astuple)
