"""Stations counted by state, municipality, brand or company."""

from decimal import Decimal
from typing import Annotated, Literal

import msgspec

from postos.domain.fields import about, described
from postos.domain.fuels import MedianPrice

Grouping = Literal["uf", "city", "brand", "company"]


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


def group_prices(group: Group) -> list[GroupPrice]:
    bare = GroupPrice(key=group.key, name=group.name, stations=group.stations, pinned=group.pinned)
    return [
        msgspec.structs.replace(
            bare, product=m.product, median_price=m.price, unit=m.unit, priced_stations=m.stations
        )
        for m in group.median_prices
    ] or [bare]
