"""Stations counted by state, municipality, brand or company."""

from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import Annotated, Literal

import msgspec

from postos.domain.fields import about, described
from postos.domain.fuels import MedianPrice

Grouping = Literal["uf", "city", "brand", "company"]


_UnbrandedShare = Annotated[
    float | None, about("From 0 to 1, of the stations whose brand is stated", 0.4286)
]
_CompanyHhi = Annotated[
    float,
    about(
        "Concentration by count of stations, not by sales: the sum of each CNPJ root's squared "
        "percentage. 10,000 is one company, and 1,000 as if ten of one size",
        238.1,
    ),
]
_EthanolPetrolRatio = Annotated[
    float | None, about("Ethanol's median price over that of regular petrol", 0.7012)
]


class Group(msgspec.Struct, frozen=True, kw_only=True):
    """The stations that share a `key`, which the filter of the same name takes to list them."""

    key: Annotated[
        str,
        about("A UF, an IBGE code, a brand (empty where none is stated) or a CNPJ root", "3303302"),
    ]
    name: Annotated[str | None, about("For people", "Niterói/RJ")]
    stations: Annotated[int, about("How many it has", 84)]
    pinned: Annotated[int, about("How many of those have a pin", 80)]
    median_prices: Annotated[
        tuple[MedianPrice, ...], described("Of each fuel that has a price there")
    ] = ()
    unbranded_share: _UnbrandedShare
    company_hhi: _CompanyHhi
    ethanol_petrol_ratio: _EthanolPetrolRatio


class GroupPrice(msgspec.Struct, frozen=True, kw_only=True):
    """For files: a group once for each fuel that has a median there, or once without any."""

    key: Annotated[str, about("What the group's stations share", "3303302", "code")]
    name: Annotated[str | None, about("For people", "Niterói/RJ")]
    stations: Annotated[int, about("How many it has", 84)]
    pinned: Annotated[int, about("How many of those have a pin", 80)]
    product: Annotated[str | None, about("The fuel", "ETANOL")] = None
    median_price: Annotated[Decimal | None, about("In reais for one `unit`", 4.29)] = None
    unit: Annotated[str | None, about("What the price buys", "R$ / litro")] = None
    priced_stations: Annotated[int | None, about("How many stand behind the median", 19)] = None
    unbranded_share: _UnbrandedShare
    company_hhi: _CompanyHhi
    ethanol_petrol_ratio: _EthanolPetrolRatio


def company_hhi(stations_by_company: Collection[int]) -> float:
    squares = sum(count * count for count in stations_by_company)
    return round(10_000 * squares / sum(stations_by_company) ** 2, 1)


def ethanol_petrol_ratio(medians: Iterable[MedianPrice]) -> float | None:
    prices = {median.product: median.price for median in medians}
    ethanol, petrol = prices.get("ETANOL"), prices.get("GASOLINA COMUM")
    return round(float(ethanol / petrol), 4) if ethanol and petrol else None


def group_prices(group: Group) -> list[GroupPrice]:
    shared = msgspec.structs.asdict(group)
    del shared["median_prices"]
    bare = GroupPrice(**shared)
    return [
        msgspec.structs.replace(
            bare, product=m.product, median_price=m.price, unit=m.unit, priced_stations=m.stations
        )
        for m in group.median_prices
    ] or [bare]
