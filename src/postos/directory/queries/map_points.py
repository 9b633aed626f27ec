"""Every pin that a filter selects, in the fewest columns that a map can draw."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec
from sqlalchemy import func, select

from postos.directory.queries.view import View
from postos.directory.stores import schema
from postos.directory.stores.store import plain_rows
from postos.domain.attribution import Attribution
from postos.domain.filters import StationFilter

_versions = schema.station_versions.c
_COLUMNS = (
    _versions.location_license,
    _versions.confirmed_by,
    _versions.cnpj,
    func.coalesce(_versions.trade_name, _versions.legal_name),
    *_versions["latitude", "longitude", "location_quality", "municipality", "uf"],
)


class MapPin(msgspec.Struct, array_like=True, gc=False):
    cnpj: str
    name: str
    latitude: float | None
    longitude: float | None
    location_quality: str
    municipality: str
    uf: str


class MapPoints(NamedTuple):
    pins: list[MapPin]
    unpinned: int
    attribution: list[Attribution]


def map_points(
    view: View,
    wanted: StationFilter,
    attributions: Callable[[Iterable[str | None], Iterable[str]], list[Attribution]],
) -> MapPoints:
    rows = plain_rows(view.connection, select(*_COLUMNS).where(*view.where(wanted)))
    pins, licenses, witnesses = [], set(), set()
    for license_name, confirmed_by, *drawn in rows:
        licenses.add(license_name)
        witnesses.add(confirmed_by)
        if (pin := MapPin(*drawn)).latitude is not None:
            pins.append(pin)
    families = (family for listed in witnesses for family in msgspec.json.decode(listed))
    return MapPoints(pins, len(rows) - len(pins), attributions(licenses, families))
