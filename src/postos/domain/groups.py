"""Stations counted by state, municipality, brand or company."""

from typing import Literal

import msgspec

from postos.domain.prices import MedianPrice

Grouping = Literal["uf", "city", "brand", "company"]


class Group(msgspec.Struct, frozen=True, kw_only=True):
    """The stations that share a `key`, which the filter of the same name takes to list them."""

    key: str
    """A UF, an IBGE code, a brand (empty where none is stated) or a CNPJ root."""
    name: str | None
    stations: int
    pinned: int
    median_prices: tuple[MedianPrice, ...] = ()
