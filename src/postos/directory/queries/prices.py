"""The median prices of groups, and one station's prices and samples."""

import statistics
from collections import defaultdict
from decimal import Decimal

import msgspec
from sqlalchemy import (
    ColumnElement,
    Connection,
    select,
)

from postos.directory.head import covered_by
from postos.directory.queries.selecting import FROM_THE_STATIONS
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

_latest = schema.latest_prices.c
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
    connection: Connection, group: ColumnElement[str], where: list[ColumnElement[bool]]
) -> dict[str, list[MedianPrice]]:
    """By the value of `group`, for each fuel that has a price there."""
    query = select(group.label("group"), _latest.product, _latest.millireais, _latest.collected_on)
    prices: dict[str, dict[str, list[tuple[str, int]]]] = defaultdict(lambda: defaultdict(list))
    for key, fuel, millireais, day in plain_rows(
        connection, query.where(FROM_THE_STATIONS, *where)
    ):
        prices[key][fuel].append((day, millireais))
    return {
        key: [_median(fuel, by_fuel[fuel]) for fuel in FUELS if fuel in by_fuel]
        for key, by_fuel in prices.items()
    }


def _median(fuel: str, dated: list[tuple[str, int]]) -> MedianPrice:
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
