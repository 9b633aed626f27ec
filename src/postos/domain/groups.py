"""Stations counted by state, municipality, brand or company."""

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
