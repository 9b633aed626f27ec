"""What a reader asks for, as one value. Flags and HTTP parameters are made from its filters."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, TypedDict

import msgspec

from postos.domain.errors import InputError
from postos.domain.fields import about, fields_of

if TYPE_CHECKING:
    from postos.domain.places.route import Route

Values = str | Collection[str] | None
"""One value or several. None and "" ask for nothing, while an empty list matches no station."""

# All filters together stay under SQLite's 32,766 values to a statement.
MAX_VALUES = 5000
DEFAULT_RADIUS_M = 5000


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
    all: Annotated[bool, about("Also the closed, revoked and taken over.", True)] = False
    company: Annotated[
        Values, about("Companies, by the first 8 characters of their CNPJs.", "11222333")
    ] = None
    cnpj: Annotated[Values, about("Stations by CNPJ, masked or not.", "11222333000181")] = None
    road: Annotated[bool, about("Without those that sell only aviation or marine fuel.", True)] = (
        False
    )
    in_doubt: Annotated[bool, about("Only those whose pin has a `location_doubt`.", True)] = False
    unpinned: Annotated[bool, about("Only those without a pin.", True)] = False
    failed_since: Annotated[
        str | None, about("Only those with a nonconforming sample since this day.", "2026-01-01")
    ] = None
    interdicted_since: Annotated[
        str | None, about("Only those served an interdiction since this day.", "2026-01-01")
    ] = None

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
    unpinned: bool
    failed_since: str | None
    interdicted_since: str | None


FILTERS = fields_of(StationFilter)
TAKE_SEVERAL = tuple(name for name, declared in FILTERS.items() if declared.type == Values)


class Circle(NamedTuple):
    latitude: float
    longitude: float
    radius_m: float
    approximate: bool = False
    """Stations without a pin count too, by their approximate position."""


class Box(NamedTuple):
    west: float
    south: float
    east: float
    north: float


class Corridor(NamedTuple):
    route: "Route"
    within_m: float


Place = Circle | Box | Corridor
Order = Literal["best", "cnpj", "price"]


class Selection(NamedTuple):
    """A whole question. Commands, Python, HTTP and the map each build one, and only that."""

    filters: StationFilter = StationFilter()
    place: Place | None = None
    order: Order = "best"
    """`best` is nearest first in a circle, travel order on a route, else the best match of a
    search, else by CNPJ. `price` gives a row for each station and fuel, cheapest first."""
    since: str | None = None
    """The first day of the prices that count, in place of that of the current ones."""
    generation: int | None = None
    as_of: str | None = None

    def with_filters(self, **changes: object) -> "Selection":
        return self._replace(filters=msgspec.structs.replace(self.filters, **changes))


EVERYTHING = Selection()


def place_of(
    lat: float | None = None,
    lon: float | None = None,
    radius_m: float | None = None,
    bbox: str | Iterable[float] | None = None,
    approximate: bool = False,
) -> Circle | Box | None:
    """From the options that every surface takes."""
    if (lat, lon, radius_m) == (None, None, None):
        return None if bbox is None else _box(bbox)
    if bbox is not None:
        raise InputError("a point and a box each say where to search", "give one of them")
    if lat is None or lon is None:
        raise InputError("a search around a point needs both lat and lon")
    return Circle(lat, lon, DEFAULT_RADIUS_M if radius_m is None else radius_m, approximate)


def _box(bbox: str | Iterable[float]) -> Box:
    fault = InputError("bbox must be west,south,east,north in degrees, the lesser ones first")
    try:
        west, south, east, north = map(float, bbox.split(",") if isinstance(bbox, str) else bbox)
    except (TypeError, ValueError):
        raise fault from None
    if not (-180 <= west <= east <= 180 and -90 <= south <= north <= 90):
        raise fault
    return Box(west, south, east, north)


def split_values(values: Iterable[str]) -> list[str]:
    """Each value between the commas."""
    return [part.strip() for value in values for part in value.split(",") if part.strip()]


def _as_tuple(name: str, given: object) -> tuple[str, ...] | None:
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    values = tuple(map(str, several))
    if sum(value.count(",") + 1 for value in values) > MAX_VALUES:
        raise InputError(f"{name} takes at most {MAX_VALUES:,} values", "ask in several parts")
    return None if values and not any(values) else values
