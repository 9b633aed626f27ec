"""The stations beside a route, found a stretch at a time through the spatial index."""

import msgspec
from sqlalchemy import select

from postos.directory.queries.conditions import circle
from postos.directory.queries.view import View, checked_limit
from postos.directory.stores.schema import station_versions
from postos.directory.stores.store import backend
from postos.domain.errors import InputError, LimitError, NotFoundError
from postos.domain.filters import StationFilter
from postos.domain.places.geo import MAX_WITHIN_M
from postos.domain.places.route import Passing, Route
from postos.domain.station import RouteStation

_versions = station_versions.c
# Of a station with a segment: a few seconds' work, which bounds what one request can cost.
MAX_COMPARISONS = 50_000_000


def stations_along(
    view: View,
    route: Route,
    within_m: float,
    wanted: StationFilter,
    limit: int | None = None,
    after: str | None = None,
) -> list[RouteStation]:
    """In travel order. A station that is passed twice comes once, where the route is nearest."""
    if not 0 <= within_m <= MAX_WITHIN_M:
        raise InputError(f"the distance from the route must be 0 to {MAX_WITHIN_M:,} metres")
    passings = _passings(view, route, within_m, wanted)
    order = sorted(passings, key=lambda cnpj: (passings[cnpj].route_m, passings[cnpj], cnpj))
    if after:
        if (last := view.get(after).station.cnpj) not in passings:
            raise NotFoundError(f"no station {after[:40]!r} on this route to continue after")
        order = order[order.index(last) + 1 :]
    cnpjs = order[: checked_limit(limit)]
    stations = view.by_cnpj(cnpjs)
    return [
        RouteStation(
            **msgspec.structs.asdict(stations[cnpj]),
            distance_m=round(passings[cnpj].distance_m, 1),
            route_km=round(passings[cnpj].route_m / 1000, 3),
        )
        for cnpj in cnpjs
    ]


def _passings(
    view: View, route: Route, within_m: float, wanted: StationFilter
) -> dict[str, Passing]:
    around = backend(view.connection.dialect.name).around_point()
    columns = _versions.cnpj, _versions.x, _versions.y, _versions.z
    statement = select(*columns).where(around, *view.where(wanted))
    nearest: dict[str, Passing] = {}
    comparisons = 0
    for stretch in route.stretches():
        rows = view.connection.execute(statement, circle(*stretch.circle(within_m))).all()
        if (comparisons := comparisons + len(rows) * len(stretch.starts)) > MAX_COMPARISONS:
            raise LimitError(
                "the route has too many points among too many stations",
                "simplify it, or look within a shorter distance",
            )
        vectors = [(x, y, z) for _, x, y, z in rows]
        for index, passing in stretch.passings(vectors, within_m).items():
            cnpj = rows[index].cnpj
            nearest[cnpj] = min(passing, nearest.get(cnpj, passing))
    return nearest
