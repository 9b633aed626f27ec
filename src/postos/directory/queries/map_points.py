"""What the map asks for: pins and areas in the fewest columns, the unpinned, and its choices."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec
from sqlalchemy import func, select

from postos.directory.queries.view import EVERY_STATION, Explained, View, checked_limit
from postos.directory.stores import schema
from postos.directory.stores.store import plain_rows
from postos.domain.fields import Attribution
from postos.domain.filters import StationFilter
from postos.domain.identity.brands import sign_of

_versions = schema.station_versions.c
NAME = func.coalesce(_versions.trade_name, _versions.legal_name).label("name")
_PINS = select(
    _versions.location_license,
    _versions.confirmed_by,
    _versions.cnpj,
    NAME,
    *_versions["latitude", "longitude", "location_quality", "municipality", "uf", "location_doubt"],
)
_AREAS = select(
    _versions.cnpj, NAME, *_versions["approx_latitude", "approx_longitude", "approx_radius_m"]
)
_IS_UNPINNED = _versions.latitude.is_(None)
_UNBRANDED = "Bandeira branca"


class MapPin(msgspec.Struct, array_like=True, gc=False):
    cnpj: str
    name: str
    latitude: float | None
    longitude: float | None
    location_quality: str
    municipality: str
    uf: str
    location_doubt: str | None


class MapArea(NamedTuple):
    """An approximate position."""

    cnpj: str
    name: str
    latitude: float
    longitude: float
    radius_m: float


class MapPoints(msgspec.Struct):
    pins: list[MapPin]
    areas: list[MapArea]
    unpinned: int
    without_fuel_data: int
    """Those that a fuel filter leaves out only because no source lists their fuels."""
    attribution: list[Attribution]


class Choices(msgspec.Struct):
    towns: list[str]
    signs: dict[str, str]
    """What the forecourt shows, by ANP's name for the distributor; the commonest first."""


def map_points(
    view: View,
    wanted: StationFilter,
    attributions: Callable[[Iterable[str | None], Iterable[str]], list[Attribution]],
) -> MapPoints:
    where = view.where(wanted)
    rows = plain_rows(view.connection, _PINS.where(*where))
    pins, licenses, witnesses = [], set(), set()
    for license_name, confirmed_by, *drawn in rows:
        licenses.add(license_name)
        witnesses.add(confirmed_by)
        if (pin := MapPin(*drawn)).latitude is not None:
            pins.append(pin)
    approximate = _AREAS.where(_versions.approx_latitude.is_not(None), *where)
    areas = [MapArea(*row) for row in plain_rows(view.connection, approximate)]
    families = [family for listed in witnesses for family in msgspec.json.decode(listed)]
    credits = attributions(licenses, [*families, "cnefe"] if areas else families)
    return MapPoints(pins, areas, len(rows) - len(pins), _without_fuel_data(view, wanted), credits)


def unpinned(
    view: View, wanted: StationFilter, limit: int | None = None, after: str | None = None
) -> list[Explained]:
    """In CNPJ order."""
    page = select(_versions.cnpj).where(_IS_UNPINNED, _versions.cnpj > (after or ""))
    page = page.where(*view.where(wanted)).order_by(_versions.cnpj).limit(checked_limit(limit))
    return view.explained(EVERY_STATION, _versions.cnpj.in_(page.correlate(None)))


def choices(view: View) -> Choices:
    towns = select(*_versions["municipality", "uf"]).where(*view.where(EVERY_STATION)).distinct()
    # Of every generation, since a history names brands that no station has any more.
    brands = select(_versions.brand).where(_versions.brand.is_not(None))
    brands = brands.group_by(_versions.brand).order_by(func.count().desc())
    return Choices(
        towns=sorted(f"{name}/{uf}" for name, uf in view.connection.execute(towns)),
        signs={brand: sign_of(brand) or _UNBRANDED for brand in view.connection.scalars(brands)},
    )


def _without_fuel_data(view: View, wanted: StationFilter) -> int:
    if wanted.product is None:
        return 0
    others = view.where(msgspec.structs.replace(wanted, product=None))
    query = select(func.count()).where(_versions.products == "[]", *others)
    return view.connection.scalar(query) or 0
