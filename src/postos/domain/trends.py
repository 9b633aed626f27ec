"""Prices over time: each one as it was collected, and their figures by week or month."""

from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated, Literal, NamedTuple

import msgspec

from postos.domain.fields import about
from postos.domain.fuels import Amount, CollectedOn, FuelName, PriceWindow, Unit
from postos.domain.station import as_station_field

Period = Literal["week", "month"]
TrendGrouping = Literal["all", "uf", "city", "brand", "company"]
Language = Literal["en", "pt"]


class PastPrice(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """One price, with the seller as the survey then gave it, and today's id and pin if any."""

    collected_on: CollectedOn
    cnpj: Annotated[str, as_station_field("cnpj")]
    product: FuelName
    price: Amount
    unit: Unit
    legal_name: Annotated[str | None, as_station_field("legal_name")]
    brand: Annotated[str | None, about("The distributor on that day", "RAIZEN")]
    municipality: Annotated[str | None, as_station_field("municipality")]
    municipality_ibge: Annotated[str | None, as_station_field("municipality_ibge")]
    uf: Annotated[str | None, as_station_field("uf")]
    station_id: Annotated[str | None, as_station_field("station_id")]
    latitude: Annotated[float | None, as_station_field("latitude")]
    longitude: Annotated[float | None, as_station_field("longitude")]
    location_quality: Annotated[str | None, as_station_field("location_quality")]
    location_license: Annotated[str | None, as_station_field("location_license")]


class TrendPoint(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """One group's prices of one fuel in one period. A period without prices has no point."""

    key: Annotated[str, about("As in a summary, or `all`", "3303302", "code")]
    name: Annotated[str | None, about("For people", "Niterói/RJ")]
    product: FuelName
    unit: Unit
    period_start: Annotated[str, about("A Sunday, or a month's first day", "2026-06-07", "date")]
    stations: Annotated[int, about("How many stations the prices are of", 19)]
    prices: Annotated[int, about("How many prices; a month has several of a station", 19)]
    mean: Annotated[Decimal, about("Of those prices, unweighted, to three decimals", 4.312)]
    median: Annotated[Decimal, about("Of those prices", 4.29)]
    min: Annotated[Decimal, about("The lowest of them", 3.99)]
    max: Annotated[Decimal, about("The highest of them", 4.79)]


class Trend(NamedTuple):
    points: list[TrendPoint]
    """By key, fuel and period."""
    per: Period
    window: PriceWindow | None
    """From the first of its prices to the last; None without any."""
    scope: tuple[str, ...] = ()
    """The names of the states, towns, brands and companies that were asked for."""
    is_subset: bool = False
    """Whether filters that `scope` does not name leave stations out."""


def period_start(day: date, per: Period) -> date:
    """ANP's weeks run from Sunday to Saturday."""
    return day - timedelta(days=day.isoweekday() % 7) if per == "week" else day.replace(day=1)


def next_period(start: date, per: Period) -> date:
    return period_start(start + timedelta(days=7 if per == "week" else 31), per)
