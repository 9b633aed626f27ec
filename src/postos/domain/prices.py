"""Pump prices, as ANP's survey agents saw them: the fuels, and what readers are shown."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, NamedTuple

import msgspec

from postos.domain.errors import InputError
from postos.domain.fields import about
from postos.domain.products import products_named
from postos.domain.station import Station

PER_LITRE, PER_M3, PER_BOTTLE = "R$ / litro", "R$ / m³", "R$ / 13 kg"
BOTTLED_GAS = "GLP"
"""Few of its sellers are stations, and only their prices are ever shown."""
CURRENT_DAYS = 35
"""Prices further apart than this are not compared. ANP's rolling files hold four weeks."""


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

_Product = Annotated[str, about("The fuel, as ANP's weekly survey names it", "ETANOL")]
_Reais = Annotated[Decimal, about("In reais for one `unit`, digit for digit", 4.29)]
_Unit = Annotated[str, about("What the price buys", PER_LITRE)]
_CollectedOn = Annotated[str, about("The day on which ANP's agent saw it", "2026-06-02")]


class Price(msgspec.Struct, frozen=True, kw_only=True):
    """What one fuel cost at one station on one day."""

    product: _Product
    price: _Reais
    unit: _Unit
    collected_on: _CollectedOn


class PricedStation(Station, frozen=True, gc=False, kw_only=True):
    """A station with its latest price of one fuel."""

    product: _Product
    price: _Reais
    unit: _Unit
    collected_on: _CollectedOn
    distance_m: Annotated[
        float | None, about("Metres from the point of a nearby search", 840.5)
    ] = None


class PriceCoverage(msgspec.Struct, frozen=True, kw_only=True):
    """How many of the stations that were searched have a price. The survey visits a minority."""

    stations: Annotated[int, about("How many the filters and the area hold", 84)]
    with_price: Annotated[int, about("Those with a price of a fuel and day asked for", 19)]
    without_price: Annotated[int, about("The others", 65)]


class MedianPrice(msgspec.Struct, frozen=True, kw_only=True):
    """Of the latest prices of `stations` stations, which were collected between two days."""

    product: _Product
    price: _Reais
    unit: _Unit
    stations: Annotated[int, about("How many stations' prices it is the median of", 19)]
    collected_from: Annotated[str, about("The day of the oldest of them", "2026-05-11")]
    collected_to: Annotated[str, about("The day of the newest", "2026-06-02")]


class RejectedPrice(NamedTuple):
    row_locator: str
    reason: str
    detail: str
    cnpj: str | None


@dataclass
class Survey:
    """One file's rows: each is a price, a repeat of one, or rejected."""

    prices: dict[str, dict[str, dict[str, int]]] = field(default_factory=dict)
    """Thousandths of a real, by day, fuel and CNPJ. Nested, a million take under 50 MB."""
    trade_names: dict[str, str] = field(default_factory=dict)
    duplicates: int = 0
    rejected: list[RejectedPrice] = field(default_factory=list)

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


def fuels_named(requests: Iterable[str]) -> list[str]:
    """The surveyed fuels that any request asks for, in the words that `--product` takes."""
    by_full_name = {fuel.full_name: name for name, fuel in FUELS.items()}
    requests = list(requests)
    found = [by_full_name[name] for name in products_named(requests, list(by_full_name))]
    if requests and not found:
        raise InputError(
            f"the survey has no fuel named {', '.join(requests)[:60]!r}; "
            f"choose among {', '.join(FUELS).lower()}"
        )
    return found
