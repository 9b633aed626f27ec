"""The cheapest stations, the medians of groups, and one station's prices and samples."""

import statistics
from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict
from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    bindparam,
    case,
    exists,
    func,
    literal_column,
    select,
    tuple_,
)

from postos.directory.head import covered_by
from postos.directory.queries.conditions import CHORD, circle
from postos.directory.queries.view import View, checked_limit
from postos.directory.stores import schema
from postos.directory.stores.store import backend, plain_rows
from postos.domain.errors import InputError, NotFoundError
from postos.domain.filters import StationFilter
from postos.domain.fuels import (
    CURRENT_DAYS,
    FUELS,
    MedianPrice,
    Price,
    PriceCoverage,
    PricedStation,
    Sample,
    fuels_named,
    reais,
)
from postos.domain.identity.cnpj import parse_cnpj
from postos.domain.places.geo import haversine_m
from postos.domain.station import Station

DEFAULT_RADIUS_M = 5000
# Of the survey's ten thousand or so stations, enough to fill a page from a few thousand prices.
_MANY_WITH_PRICE = 500
_versions, _latest = schema.station_versions.c, schema.latest_prices.c
_IS_ITS_PRICE = _latest.cnpj == _versions.cnpj
# No index serves these expressions, so SQLite starts from the stations and then sorts their prices.
_FROM_THE_STATIONS = _latest.cnpj == _versions.cnpj.concat("")
_UNINDEXED_AMOUNT = _latest.millireais + literal_column("0")
_AnyRow = Row[*tuple[Any, ...]]

_decode_sample = msgspec.json.Decoder(Sample).decode


class Area(NamedTuple):
    latitude: float
    longitude: float
    radius_m: float


class PriceSearch(NamedTuple):
    """`wanted.product` names the fuels, whatever the registry says that a station sells."""

    wanted: StationFilter
    area: Area | None = None
    since: str | None = None


def area_of(lat: float | None, lon: float | None, radius_m: float | None) -> Area | None:
    if lat is not None and lon is not None:
        return Area(lat, lon, DEFAULT_RADIUS_M if radius_m is None else radius_m)
    if (lat, lon, radius_m) != (None, None, None):
        raise InputError("a search around a point needs both lat and lon")
    return None


def cheapest(
    view: View, search: PriceSearch, limit: int | None = None, after: str | None = None
) -> list[PricedStation]:
    """Each station's latest price of each fuel. Of equal prices, the nearest comes first."""
    # A walk up the index of prices ends at a full page, which a narrow search may never fill.
    is_broad = _is_broad(view, search)
    joined = _IS_ITS_PRICE if is_broad else _FROM_THE_STATIONS
    amount = _latest.millireais if is_broad else _UNINDEXED_AMOUNT
    order = [amount, *([CHORD] if search.area else []), _latest.cnpj, _latest.product]
    statement = view.kept(
        ("prices", search.wanted, search.area is None, is_broad),
        lambda: (
            select(schema.latest_prices)
            .where(joined, *_stations(view, search), *_prices(search))
            .order_by(*order)
            .limit(bindparam("limit"))
        ),
    )
    values = _values(search) | {"limit": checked_limit(limit)}
    if after:
        cnpj, _, fuel = after.partition(":")
        is_last = _latest.cnpj == parse_cnpj(cnpj), _latest.product == fuel.strip().upper()
        last = view.connection.execute(
            statement.with_only_columns(*order).where(*is_last), values
        ).first()
        if last is None:
            raise NotFoundError(f"no price {after[:60]!r} to continue after", "write CNPJ:PRODUCT")
        statement = statement.where(tuple_(*order) > tuple(last))
    rows = view.connection.execute(statement, values).all()
    stations = view.by_cnpj({row.cnpj for row in rows})
    return [_priced(stations[row.cnpj], row, search.area) for row in rows]


def cursor_of(last: PricedStation) -> str:
    """What `after` takes to go on from there."""
    return f"{last.cnpj}:{last.product}"


def _is_broad(view: View, search: PriceSearch) -> bool:
    """Whether the cheapest prices of all are likely to fill a page of this search."""
    if search.area:
        return False
    counts = coverage(view, search)
    every_station = sum(sum(tiers.values()) for tiers in view.generation.coverage.values())
    return counts.with_price >= _MANY_WITH_PRICE or 2 * counts.stations > every_station


def coverage(view: View, search: PriceSearch) -> PriceCoverage:
    if search.area:
        return _counted(view, search)
    # Without an area it reads the whole directory, which every page would do again.
    return view.kept(search, lambda: _counted(view, search))


def _counted(view: View, search: PriceSearch) -> PriceCoverage:
    def count() -> Any:
        has_price = exists().where(_IS_ITS_PRICE, *_prices(search))
        counts = select(func.count(), func.count(case((has_price, 1))))
        return counts.select_from(schema.station_versions).where(*_stations(view, search))

    statement = view.kept(("price coverage", search.wanted, search.area is None), count)
    stations, priced = view.connection.execute(statement, _values(search)).one()
    return PriceCoverage(stations=stations, with_price=priced, without_price=stations - priced)


def recent_prices(view: View, cnpj: str) -> list[Price]:
    """Newest first: of each fuel, the station's latest price and those of the weeks before it."""
    table = schema.price_observations
    query = select(table).where(table.c.cnpj == cnpj, covered_by(table, view.generation.number))
    found, first_days = [], dict[str, str]()
    for row in view.connection.execute(
        query.order_by(table.c.collected_on.desc(), table.c.product)
    ):
        first_day = first_days.setdefault(row.product, _first_current_day(row.collected_on))
        if row.collected_on >= first_day:
            found.append(_price(row))
    return found


def medians(
    connection: Connection, group: ColumnElement[str], stations: list[ColumnElement[bool]]
) -> dict[str, list[MedianPrice]]:
    """By the value of `group`, for each fuel that has a price there."""
    query = select(group.label("group"), _latest.product, _latest.millireais, _latest.collected_on)
    prices: dict[str, dict[str, list[tuple[str, int]]]] = defaultdict(lambda: defaultdict(list))
    rows = plain_rows(connection, query.where(_FROM_THE_STATIONS, *stations))
    for key, fuel, millireais, day in rows:
        prices[key][fuel].append((day, millireais))
    return {
        key: [_median(fuel, by_fuel[fuel]) for fuel in FUELS if fuel in by_fuel]
        for key, by_fuel in prices.items()
    }


def _median(fuel: str, dated: list[tuple[str, int]]) -> MedianPrice:
    """A station that the survey left long ago would drag it towards the past, and is left out."""
    newest = max(day for day, _ in dated)
    first_day = _first_current_day(newest)
    current = [(day, millireais) for day, millireais in dated if day >= first_day]
    return MedianPrice(
        product=fuel,
        price=reais(Decimal(statistics.median(millireais for _, millireais in current))),
        unit=FUELS[fuel].unit,
        stations=len(current),
        collected_from=min(day for day, _ in current),
        collected_to=newest,
    )


def _first_current_day(newest: str) -> str:
    return (date.fromisoformat(newest) - timedelta(days=CURRENT_DAYS)).isoformat()


def _stations(view: View, search: PriceSearch) -> list[ColumnElement[bool]]:
    found = view.where(msgspec.structs.replace(search.wanted, product=None))
    if search.area:
        found += [backend(view.connection.dialect.name).around_point(), bindparam("chord") >= CHORD]
    return found


def _prices(search: PriceSearch) -> list[ColumnElement[bool]]:
    found: list[ColumnElement[bool]] = [_latest.collected_on >= bindparam("since")]
    if search.wanted.product is not None:
        found.append(_latest.product.in_(fuels_named(search.wanted.product)))
    return found


def _values(search: PriceSearch) -> dict[str, object]:
    return {"since": search.since or "", **(circle(*search.area) if search.area else {})}


def _price(row: _AnyRow) -> Price:
    return Price(
        product=row.product,
        price=reais(row.millireais),
        unit=FUELS[row.product].unit,
        collected_on=row.collected_on,
    )


def _priced(station: Station, row: _AnyRow, area: Area | None) -> PricedStation:
    distance_m = None
    if area and station.latitude is not None and station.longitude is not None:
        ends = area.latitude, area.longitude, station.latitude, station.longitude
        distance_m = round(haversine_m(*ends), 1)
    return PricedStation(**asdict(station), **asdict(_price(row)), distance_m=distance_m)


class Observations(msgspec.Struct, frozen=True):
    """Each list is newest first."""

    prices: list[Price]
    samples: list[Sample]


def observations(view: View, cnpj: str) -> Observations:
    return Observations(recent_prices(view, cnpj), _samples(view, cnpj))


def _samples(view: View, cnpj: str) -> list[Sample]:
    table = schema.pmqc_results
    query = select(table.c.sample).filter_by(cnpj=cnpj)
    found = view.connection.scalars(query.where(covered_by(table, view.generation.number)))
    samples = map(_decode_sample, found)
    return sorted(samples, key=lambda s: (s.collected_on, s.sample_ref, s.product or ""))[::-1]
