"""Fuels as people ask for them, and what ANP's agents saw of them: pump prices and samples."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, NamedTuple

import msgspec

from postos.domain.errors import InputError
from postos.domain.fields import about, described
from postos.domain.filters import split_values
from postos.domain.inputs import RejectedRow
from postos.domain.station import Station, as_station_field
from postos.domain.text import fold

_PHRASES = {"GAS NATURAL VEICULAR": "GNV", "GAS NATURAL": "GNV", "S 10": "S10", "S 500": "S500"}
_WORDS = {
    "CNG": "GNV",
    "ALCOOL": "ETANOL",
    "ETHANOL": "ETANOL",
    "GASOLINE": "GASOLINA",
    "PETROL": "GASOLINA",
    "ADITIVADO": "ADITIVADA",
}
_AVIATION_OR_MARINE = frozenset("AVIACAO AVGAS GAV JET QAV DMA DMB MGO MARITIMO".split())

PER_LITRE, PER_M3, PER_BOTTLE = "R$ / litro", "R$ / m³", "R$ / 13 kg"
BOTTLED_GAS = "GLP"
"""Few of its sellers are stations, and only their prices are ever shown."""
CURRENT_DAYS = 35
"""A price is current within this many days of the newest. ANP's rolling files hold four weeks."""

MONITORING_NOTE = (
    "PMQC is ANP's monitoring of fuel quality: a nonconforming sample is an indicator, "
    "not an inspection finding or a penalty."
)


@lru_cache(maxsize=1024)
def product_words(text: str) -> frozenset[str]:
    """A request matches a product when its words are a subset of the product's."""
    name = fold(text)
    for phrase, word in _PHRASES.items():
        name = name.replace(phrase, word)
    return frozenset(_WORDS.get(word, word) for word in name.split())


def products_named(requests: Iterable[str], names: Sequence[str]) -> list[str]:
    """Those of `names` that any request asks for."""
    found: set[str] = set()
    for request in requests:
        parts = [product_words(part) for part in split_values([request])]
        whole = product_words(request)
        # "diesel, s10" is one fuel; "gasolina comum, gasolina aditivada" repeats a word.
        if sum(map(len, parts)) == len(whole) and _having(whole, names):
            parts = [whole]
        found.update(name for words in parts for name in _having(words, names))
    return sorted(found)


def is_aviation_or_marine(name: str) -> bool:
    return not _AVIATION_OR_MARINE.isdisjoint(product_words(name))


def _having(words: frozenset[str], names: Sequence[str]) -> list[str]:
    return [name for name in names if words and words <= product_words(name)]


class Fuel(NamedTuple):
    unit: str
    full_name: str
    """With the registry's words too, so that what finds the product finds its price."""


FUELS = {
    "GASOLINA COMUM": Fuel(PER_LITRE, "GASOLINA C COMUM"),
    "GASOLINA ADITIVADA": Fuel(PER_LITRE, "GASOLINA C ADITIVADA"),
    "ETANOL": Fuel(PER_LITRE, "ETANOL HIDRATADO COMUM"),
    "DIESEL S10": Fuel(PER_LITRE, "OLEO DIESEL B S10 COMUM"),
    "DIESEL S50": Fuel(PER_LITRE, "OLEO DIESEL B S50 COMUM"),
    "DIESEL S500": Fuel(PER_LITRE, "OLEO DIESEL B S500 COMUM"),
    "GNV": Fuel(PER_M3, "GNV"),
    BOTTLED_GAS: Fuel(PER_BOTTLE, "GLP LPG P13"),
}
"""By the name that the weekly workbook gives."""

FuelName = Annotated[str, about("The fuel, as ANP's weekly survey names it", "ETANOL")]
Amount = Annotated[Decimal, about("In reais for one `unit`, digit for digit", 4.29)]
Unit = Annotated[str, about("What the price buys", PER_LITRE)]
CollectedOn = Annotated[str, about("The day on which ANP's agent saw it", "2026-06-02", "date")]


class Price(msgspec.Struct, frozen=True, kw_only=True):
    """What one fuel cost at one station on one day."""

    product: FuelName
    price: Amount
    unit: Unit
    collected_on: CollectedOn


class PricedStation(Station, frozen=True, gc=False, kw_only=True):
    """A station with its current price of one fuel."""

    product: FuelName
    price: Amount
    unit: Unit
    collected_on: CollectedOn
    distance_m: Annotated[
        float | None, about("Metres from the point of a nearby search", 840.5)
    ] = None


class RoutePrice(PricedStation, frozen=True, gc=False, kw_only=True):
    """The same beside a route."""

    distance_m: Annotated[float, about("Metres from the route, in a straight line", 38.2)]
    route_km: Annotated[float, about("Kilometres from the route's start to there", 112.408)]


class UnsearchedStretch(msgspec.Struct, frozen=True, kw_only=True):
    """Where a route passes a town in which stations have such a price and no pin."""

    from_km: Annotated[float, about("Kilometres from the route's start", 40.5)]
    to_km: Annotated[float, about("To where the route leaves the town", 52.0)]
    municipality: Annotated[str, as_station_field("municipality")]
    municipality_ibge: Annotated[str, as_station_field("municipality_ibge")]
    uf: Annotated[str, as_station_field("uf")]
    stations: Annotated[int, about("How many in the whole town; any may be on the route", 3)]

    def __str__(self) -> str:
        return (
            f"km {self.from_km:,.1f} to {self.to_km:,.1f}, {self.municipality}/{self.uf}: "
            f"{self.stations:,} with such a price and no pin"
        )


class Unsearched(msgspec.Struct, frozen=True):
    """The stations that a search along a route could not weigh, for lack of a pin."""

    stretches: Annotated[list[UnsearchedStretch], described("In travel order")]
    unplaced: Annotated[
        int, about("How many more are in towns with no boundary and no pin, so anywhere", 0)
    ]


class PriceWindow(msgspec.Struct, frozen=True, kw_only=True):
    """The days whose prices an answer holds."""

    since: Annotated[str, about("The first of them", "2026-05-08", "date")]
    until: Annotated[str, about("The day of the newest price, or that asked", "2026-06-12", "date")]
    is_old: Annotated[bool, about("Whether even the newest is over 35 days old today", False)]

    def __str__(self) -> str:
        return f"Prices collected from {self.since} to {self.until}"


def first_current_day(newest: str) -> str:
    return date.fromordinal(
        max(date.fromisoformat(newest).toordinal() - CURRENT_DAYS, 1)
    ).isoformat()


class PriceCoverage(msgspec.Struct, frozen=True, kw_only=True):
    """How many of the stations that were searched have a price. The survey visits a minority."""

    stations: Annotated[int, about("How many the filters and the area hold", 84)]
    with_price: Annotated[int, about("Those with a price of a fuel asked for, in the window", 19)]
    without_price: Annotated[int, about("The others", 65)]


class MedianPrice(msgspec.Struct, frozen=True, kw_only=True):
    """Of the latest prices of `stations` stations, which were collected between two days."""

    product: FuelName
    price: Amount
    unit: Unit
    stations: Annotated[int, about("How many stations' prices it is the median of", 19)]
    collected_from: Annotated[str, about("The day of the oldest of them", "2026-05-11", "date")]
    collected_to: Annotated[str, about("The day of the newest", "2026-06-02", "date")]


class Seller(NamedTuple):
    """As the survey described it on a day. What a file does not say is empty."""

    cnpj: str
    legal_name: str = ""
    brand: str = ""
    municipality: str = ""
    municipality_ibge: str = ""
    uf: str = ""

    def completed_by(self, other: "Seller") -> "Seller":
        """A town that IBGE's table does not know counts as unsaid."""
        town = other if other.municipality_ibge and not self.municipality_ibge else self
        name, brand = self.legal_name or other.legal_name, self.brand or other.brand
        return Seller(self.cnpj, name, brand, town.municipality, town.municipality_ibge, town.uf)


@dataclass
class Survey:
    """One file's rows: each is a price, a repeat of one, or rejected."""

    prices: dict[str, dict[str, dict[str, int]]] = field(default_factory=dict)
    """Thousandths of a real, by day, fuel and CNPJ. Nested, a million take under 50 MB."""
    sellers: dict[str, dict[str, Seller]] = field(default_factory=dict)
    """By day and CNPJ."""
    trade_names: dict[str, str] = field(default_factory=dict)
    duplicates: int = 0
    rejected: list[RejectedRow] = field(default_factory=list)
    note: str = ""
    """For the summary, such as the columns that were passed over."""

    @property
    def accepted(self) -> int:
        return sum(len(by_cnpj) for by_fuel in self.prices.values() for by_cnpj in by_fuel.values())

    def motor_fuel_cnpjs(self) -> set[str]:
        sellers = (day[fuel] for day in self.prices.values() for fuel in day.keys() - {BOTTLED_GAS})
        return set().union(*sellers)

    def bottled_gas_prices(self) -> int:
        return sum(len(day.get(BOTTLED_GAS, ())) for day in self.prices.values())


def reais(millireais: int | Decimal) -> Decimal:
    """Exact, with two decimals unless it needs more: pumps showed three until 2022."""
    amount = Decimal(millireais) / 1000
    return amount if millireais % 10 else amount.quantize(Decimal("0.01"))


def price_of(fuel: str, millireais: int, collected_on: str) -> Price:
    unit = FUELS[fuel].unit
    return Price(product=fuel, price=reais(millireais), unit=unit, collected_on=collected_on)


def surveyed_fuels(requests: Iterable[str]) -> list[str]:
    """Those that any request asks for, in the words that `--product` takes."""
    by_full_name = {fuel.full_name: name for name, fuel in FUELS.items()}
    return [by_full_name[name] for name in products_named(requests, list(by_full_name))]


def fuels_named(requests: Collection[str]) -> list[str]:
    """The same where a price is wanted, so that to name no surveyed fuel is a mistake."""
    if not (found := surveyed_fuels(requests)) and requests:
        raise InputError(
            f"the survey has no fuel named {', '.join(requests)[:60]!r}",
            f"choose among {', '.join(FUELS).lower()}",
        )
    return found


class FailedAssay(msgspec.Struct, frozen=True, order=True, forbid_unknown_fields=True):
    """A test whose result was outside the specification, in ANP's words."""

    assay: Annotated[str, about("What was tested", "Teor de Etanol")]
    result: Annotated[str, about("What was found, as published", "32")]
    unit: Annotated[str, about("The unit of that result", "% vol")]


class Sample(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A fuel sample of ANP's monitoring programme, which is no inspection and brings no penalty."""

    sample_ref: Annotated[str, about("ANP's number for the sample", "463")]
    collected_on: Annotated[str, about("The day on which it was taken", "2026-06-02", "date")]
    product: Annotated[str | None, about("The fuel, if the file names it", "GASOLINA C COMUM")]
    conforming: Annotated[
        bool | None,
        about("Absent if no assay failed and the file leaves the outcome of any unstated", True),
    ]
    failed_assays: Annotated[tuple[FailedAssay, ...], described("Each test that it failed")]
