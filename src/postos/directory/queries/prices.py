"""The median prices of groups, and the prices, samples and inspections of stations."""

import statistics
from collections import defaultdict
from collections.abc import Collection
from decimal import Decimal

import msgspec
from sqlalchemy import ColumnElement, select

from postos.directory.head import covered_by, covered_ids
from postos.directory.queries.conditions import is_among
from postos.directory.queries.selecting import from_the_stations
from postos.directory.queries.view import View
from postos.directory.stores import schema
from postos.directory.stores.store import plain_rows
from postos.domain.filters import StationFilter
from postos.domain.fuels import (
    FUELS,
    MedianPrice,
    Price,
    PriceWindow,
    Sample,
    price_of,
    reais,
    surveyed_fuels,
)
from postos.domain.inspections import INSPECTION_NOTE, Inspection

_versions = schema.station_versions.c
_Dated = tuple[str, int]
_decode_words = msgspec.json.Decoder(tuple[str, ...]).decode
_decode_sample = msgspec.json.Decoder(Sample).decode


def recent_prices(view: View, cnpj: str) -> list[Price]:
    """The station's current prices, newest first."""
    if (window := view.price_window()) is None:
        return []
    table = schema.price_observations
    query = select(table).where(table.c.cnpj == cnpj, table.c.collected_on >= window.since)
    query = query.where(covered_by(table, view.generation.number))
    rows = view.connection.execute(query.order_by(table.c.collected_on.desc(), table.c.product))
    return [price_of(row.product, row.millireais, row.collected_on) for row in rows]


def medians(
    view: View, group: ColumnElement[str], stations: list[ColumnElement[bool]], since: str | None
) -> dict[str, list[MedianPrice]]:
    """By the value of `group`, of each station's latest price of each fuel in the window."""
    if (window := view.price_window(since)) is None:
        return {}
    table, counts = view.price_rows()
    query = select(group.label("group"), *table.c["product", "cnpj", "collected_on", "millireais"])
    query = query.where(from_the_stations(table), counts, table.c.collected_on >= window.since)
    latest: dict[str, dict[str, dict[str, _Dated]]] = defaultdict(lambda: defaultdict(dict))
    for key, fuel, cnpj, day, millireais in plain_rows(view.connection, query.where(*stations)):
        of_fuel = latest[key][fuel]
        if cnpj not in of_fuel or of_fuel[cnpj][0] < day:
            of_fuel[cnpj] = day, millireais
    return {
        key: [_median(fuel, by_fuel[fuel].values()) for fuel in FUELS if fuel in by_fuel]
        for key, by_fuel in latest.items()
    }


def _median(fuel: str, dated: Collection[_Dated]) -> MedianPrice:
    return MedianPrice(
        product=fuel,
        price=reais(Decimal(statistics.median(millireais for _, millireais in dated))),
        unit=FUELS[fuel].unit,
        stations=len(dated),
        collected_from=min(dated)[0],
        collected_to=max(dated)[0],
    )


def repriced(view: View, start: int, wanted: StationFilter) -> list[str]:
    """In order, the selected CNPJs that gained or lost any price since that generation."""

    def find() -> list[str]:
        connection, table, cnpjs = view.connection, schema.price_observations, set[str]()
        before, now = (covered_ids(connection, table, n) for n in (start, view.generation.number))
        for span in (before ^ now).spans():
            query = select(table.c.cnpj).where(table.c.id.between(span.start, span.stop - 1))
            cnpjs.update(connection.scalars(query.distinct()))
        query = select(_versions.cnpj).where(*view.where(wanted), is_among(view, list(cnpjs)))
        return sorted(connection.scalars(query))

    return view.kept("repriced", find, (start, wanted))


def latest_prices(
    view: View, cnpjs: Collection[str], wanted: StationFilter
) -> dict[str, list[Price]]:
    """For each of these, its latest price of each fuel asked for, however old."""
    table, counts = view.price_rows()
    fuels = FUELS if wanted.product is None else surveyed_fuels(wanted.product)
    query = select(*table.c["cnpj", "product", "millireais", "collected_on"])
    query = query.where(counts, is_among(view, list(cnpjs), table.c.cnpj))
    latest: dict[str, dict[str, tuple[int, str]]] = {cnpj: {} for cnpj in sorted(cnpjs)}
    rows = sorted(plain_rows(view.connection, query), key=lambda row: row[3])
    for cnpj, fuel, millireais, day in rows:
        latest[cnpj][fuel] = millireais, day
    return {
        cnpj: [price_of(fuel, *by_fuel[fuel]) for fuel in fuels if fuel in by_fuel]
        for cnpj, by_fuel in latest.items()
    }


class Observations(msgspec.Struct, frozen=True):
    """Each list is newest first."""

    prices: list[Price]
    samples: list[Sample]
    price_window: PriceWindow | None
    inspections: list[Inspection]
    inspections_note: str | None
    """ANP's warning, wherever there is a document to show."""


def observations(view: View, cnpj: str) -> Observations:
    prices, samples = recent_prices(view, cnpj), samples_by_cnpj(view, [cnpj]).get(cnpj, [])
    documents = _inspections(view, cnpj)
    note = INSPECTION_NOTE if documents else None
    return Observations(prices, samples, view.price_window(), documents, note)


def _inspections(view: View, cnpj: str) -> list[Inspection]:
    table = schema.inspections
    query = select(*table.c["collected_on", "document_ref", "procedure", "results"])
    query = query.where(table.c.cnpj == cnpj, covered_by(table, view.generation.number))
    return [
        Inspection(issued_on=day, document_ref=ref, procedure=kind, results=_decode_words(results))
        for day, ref, kind, results in sorted(plain_rows(view.connection, query), reverse=True)
    ]


def samples_by_cnpj(view: View, cnpjs: Collection[str]) -> dict[str, list[Sample]]:
    """Newest first, for those that have any."""
    table, found = schema.pmqc_results, defaultdict(list)
    query = select(table.c.cnpj, table.c.sample).where(is_among(view, list(cnpjs), table.c.cnpj))
    query = query.where(covered_by(table, view.generation.number))
    for cnpj, sample in plain_rows(view.connection, query):
        found[cnpj].append(_decode_sample(sample))
    return {
        cnpj: sorted(samples, key=lambda s: (s.collected_on, s.sample_ref, s.product or ""))[::-1]
        for cnpj, samples in found.items()
    }
