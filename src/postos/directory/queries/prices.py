"""The median prices of groups, and one station's prices and samples."""

import statistics
from collections import defaultdict
from collections.abc import Collection
from decimal import Decimal

import msgspec
from sqlalchemy import (
    ColumnElement,
    select,
)

from postos.directory.head import covered_by
from postos.directory.queries.selecting import from_the_stations
from postos.directory.queries.view import View
from postos.directory.stores import schema
from postos.directory.stores.store import plain_rows
from postos.domain.fuels import (
    FUELS,
    MedianPrice,
    Price,
    PriceWindow,
    Sample,
    price_of,
    reais,
)

_Dated = tuple[str, int]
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


class Observations(msgspec.Struct, frozen=True):
    """Each list is newest first."""

    prices: list[Price]
    samples: list[Sample]
    price_window: PriceWindow | None


def observations(view: View, cnpj: str) -> Observations:
    return Observations(recent_prices(view, cnpj), _samples(view, cnpj), view.price_window())


def _samples(view: View, cnpj: str) -> list[Sample]:
    table = schema.pmqc_results
    query = select(table.c.sample).filter_by(cnpj=cnpj)
    found = view.connection.scalars(query.where(covered_by(table, view.generation.number)))
    samples = map(_decode_sample, found)
    return sorted(samples, key=lambda s: (s.collected_on, s.sample_ref, s.product or ""))[::-1]
