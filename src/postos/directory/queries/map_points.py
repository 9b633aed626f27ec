"""What the map asks for: pins and areas in the fewest columns, and its choices."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import func, select

from postos.directory.queries.conditions import is_among
from postos.directory.queries.selecting import answer, selected
from postos.directory.queries.view import EVERY_STATION, View
from postos.directory.stores import schema
from postos.directory.stores.store import plain_rows
from postos.domain.fields import Attribution
from postos.domain.filters import Selection, StationFilter
from postos.domain.fuels import Price
from postos.domain.identity.brands import sign_of
from postos.domain.station import Station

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
    attribution: list[Attribution]


class Choices(msgspec.Struct):
    towns: list[str]
    signs: dict[str, str]
    """What the forecourt shows, by ANP's name for the distributor; the commonest first."""


def map_points(
    view: View,
    selection: Selection,
    attributions: Callable[[Iterable[str | None], Iterable[str]], list[Attribution]],
) -> MapPoints:
    where = selected(view, selection)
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
    return MapPoints(pins, areas, len(rows) - len(pins), credits)


def as_listed(view: View, rows: Sequence[Station], fuel: str | None) -> list[dict[str, object]]:
    """Each with its current price of this fuel, and without a pin its candidates, which say why."""
    listed = [msgspec.structs.asdict(row) for row in rows]
    added: dict[str, dict[str, object]] = defaultdict(dict)
    if fuel:
        of_these = StationFilter(cnpj=[row.cnpj for row in rows], product=fuel, all=True)
        for priced in answer(view, Selection(of_these, order="price")).rows:
            added[priced.cnpj] = {name: getattr(priced, name) for name in Price.__struct_fields__}
    if unpinned := [row.cnpj for row in rows if row.latitude is None]:
        for station, candidates, _ in view.explained(EVERY_STATION, is_among(view, unpinned)):
            added[station.cnpj]["candidates"] = candidates
    return [fields | added[fields["cnpj"]] for fields in listed]


def choices(view: View) -> Choices:
    towns = select(*_versions["municipality", "uf"]).where(*view.where(EVERY_STATION)).distinct()
    # Of every generation, since a history names brands that no station has any more.
    brands = select(_versions.brand).where(_versions.brand.is_not(None))
    brands = brands.group_by(_versions.brand).order_by(func.count().desc())
    return Choices(
        towns=sorted(f"{name}/{uf}" for name, uf in view.connection.execute(towns)),
        signs={brand: sign_of(brand) or _UNBRANDED for brand in view.connection.scalars(brands)},
    )
