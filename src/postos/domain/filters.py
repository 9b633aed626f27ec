"""Which stations a reader asks for. Flags and HTTP parameters are made from `StationFilter`."""

from collections.abc import Collection, Iterable
from typing import Annotated, TypedDict

import msgspec

from postos.domain.errors import InputError
from postos.domain.fields import about, fields_of

Values = str | Collection[str] | None
"""One value or several. None and "" ask for nothing, while an empty list matches no station."""

# All filters together stay under SQLite's 32,766 values to a statement.
MAX_VALUES = 5000


class StationFilter(msgspec.Struct, frozen=True):
    """Values are as people type them: any case, with or without accents."""

    uf: Annotated[Values, about("States, such as SP,RJ.", "SP")] = None
    city: Annotated[
        Values, about("Municipalities by name, as Niterói/RJ, or by IBGE code.", "niteroi")
    ] = None
    brand: Annotated[Values, about("Signs or distributors, such as shell,ale.", "shell")] = None
    product: Annotated[Values, about("Any of these fuels, as gnv,'diesel s10'.", "gnv")] = None
    search: Annotated[Values, about("Words of the name, address or CNPJ.", "flores")] = None
    min_quality: Annotated[
        str | None,
        about("reviewed, osm-mapped, anp-reported, address-point or unknown.", "anp-reported"),
    ] = None
    current: Annotated[bool, about("Only those in their UF's latest snapshot.", True)] = False
    all: Annotated[bool, about("Also those that have a successor.", True)] = False
    company: Annotated[
        Values, about("Companies, by the first 8 characters of their CNPJs.", "11222333")
    ] = None
    cnpj: Annotated[Values, about("Stations by CNPJ, masked or not.", "11222333000181")] = None
    road: Annotated[bool, about("Without those that sell only aviation or marine fuel.", True)] = (
        False
    )
    in_doubt: Annotated[bool, about("Only those whose pin has a `location_doubt`.", True)] = False

    def __post_init__(self) -> None:
        # As tuples, equal requests are equal and can key a cache.
        for name in TAKE_SEVERAL:
            if (given := getattr(self, name)) is not None:
                msgspec.structs.force_setattr(self, name, _as_tuple(name, given))


class FilterKeywords(TypedDict, total=False):
    """The same for type checkers, which cannot derive keyword arguments from a class."""

    uf: Values
    city: Values
    brand: Values
    product: Values
    search: Values
    min_quality: str | None
    current: bool
    all: bool
    company: Values
    cnpj: Values
    road: bool
    in_doubt: bool


FILTERS = fields_of(StationFilter)
TAKE_SEVERAL = tuple(name for name, declared in FILTERS.items() if declared.type == Values)


def split_values(values: Iterable[str]) -> list[str]:
    """Each value between the commas."""
    return [part.strip() for value in values for part in value.split(",") if part.strip()]


def _as_tuple(name: str, given: object) -> tuple[str, ...] | None:
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    values = tuple(map(str, several))
    if sum(value.count(",") + 1 for value in values) > MAX_VALUES:
        raise InputError(f"{name} takes at most {MAX_VALUES:,} values", "ask in several parts")
    return None if values and not any(values) else values
