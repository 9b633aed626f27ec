"""Which stations a reader asks for. Flags and HTTP parameters are made from `StationFilter`."""

from typing import Annotated, TypedDict

import msgspec

from postos.domain.fields import about, fields_of


class StationFilter(msgspec.Struct, frozen=True):
    """Values are as people type them: any case, with or without accents."""

    uf: Annotated[str | None, about("A state, such as SP.", "SP")] = None
    city: Annotated[str | None, about("A municipality's name or IBGE code.", "niteroi")] = None
    brand: Annotated[str | None, about("A sign or distributor, such as shell.", "shell")] = None
    product: Annotated[str | None, about("A fuel, such as gnv or 'diesel s10'.", "gnv")] = None
    search: Annotated[str | None, about("Words of the name, address or CNPJ.", "flores")] = None
    min_quality: Annotated[
        str | None,
        about("reviewed, osm-mapped, anp-reported, address-point or unknown.", "anp-reported"),
    ] = None
    current: Annotated[bool, about("Only those in their UF's latest snapshot.", True)] = False
    all: Annotated[bool, about("Also those that have a successor.", True)] = False


class FilterKeywords(TypedDict, total=False):
    """The same for type checkers, which cannot derive keyword arguments from a class."""

    uf: str | None
    city: str | None
    brand: str | None
    product: str | None
    search: str | None
    min_quality: str | None
    current: bool
    all: bool


FILTERS = fields_of(StationFilter)
