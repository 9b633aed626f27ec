"""Every pin that a filter selects, in the fewest columns that a map can draw."""

from typing import Any, NamedTuple

import msgspec
from sqlalchemy import func, select

from postos.directory.queries.view import View
from postos.directory.stores import schema
from postos.directory.stores.store import plain_rows
from postos.domain.attribution import Attribution, attributions
from postos.domain.filters import StationFilter

_versions = schema.station_versions.c
_DRAWN = (
    _versions.cnpj,
    func.coalesce(_versions.trade_name, _versions.legal_name),
    _versions.latitude,
    _versions.longitude,
    _versions.location_quality,
    _versions.municipality,
    _versions.uf,
)
_CREDITED = (_versions.location_license, _versions.confirmed_by)


class MapPoints(NamedTuple):
    pins: list[tuple[Any, ...]]
    """CNPJ, name, latitude, longitude, location quality, municipality and UF."""
    unpinned: int
    attribution: list[Attribution]


def map_points(view: View, wanted: StationFilter) -> MapPoints:
    rows = plain_rows(view.connection, select(*_DRAWN, *_CREDITED).where(*view.where(wanted)))
    drawn = len(_DRAWN)
    pins = [row[:drawn] for row in rows if row[2] is not None]
    credited = {row[drawn:] for row in rows}
    credits = attributions(
        (license_name for license_name, _ in credited),
        (family for _, witnesses in credited for family in msgspec.json.decode(witnesses)),
    )
    return MapPoints(pins, len(rows) - len(pins), credits)
