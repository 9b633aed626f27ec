"""Where a search of prices along a route may have missed a station, for lack of its pin."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import shapely

from postos.directory.queries.selecting import answer, towns_with_a_pin
from postos.directory.queries.view import View
from postos.domain.filters import Corridor, Selection, StationFilter
from postos.domain.fuels import PricedStation, Unsearched, UnsearchedStretch
from postos.domain.places.geo import EARTH_RADIUS_M, MAX_WITHIN_M
from postos.pipeline.basis import boundaries_of

# Without its boundary, a town is taken to be passed where its pins lie this near the corridor.
_TOWN_REACH_M = 5000

_Span = tuple[float, float]
"""From and to, in kilometres of the route."""


def unsearched(view: View, selection: Selection) -> Unsearched:
    """Of a selection by price along a route. All that places such a station is its town."""
    corridor = selection.place
    assert isinstance(corridor, Corridor)
    by_town: dict[str, list[PricedStation]] = defaultdict(list)
    for row in answer(view, selection._replace(place=None).with_filters(unpinned=True)).rows:
        by_town[row.municipality_ibge].append(row)
    boundaries = view.kept("boundaries", lambda: boundaries_of(view.connection)) if by_town else {}
    spans = _spans_by_pins(view, corridor, by_town.keys() - boundaries.keys())
    spans |= _spans_within(corridor, {t: boundaries[t] for t in by_town if t in boundaries})
    stretches = [
        UnsearchedStretch(
            from_km=round(from_km, 1),
            to_km=round(to_km, 1),
            municipality=rows[0].municipality,
            municipality_ibge=town,
            uf=rows[0].uf,
            stations=_stations(rows),
        )
        for town, rows in by_town.items()
        for from_km, to_km in spans.get(town, ())
    ]
    return Unsearched(
        sorted(stretches, key=lambda s: (s.from_km, s.to_km, s.municipality_ibge)),
        unplaced=sum(_stations(rows) for town, rows in by_town.items() if town not in spans),
    )


def _stations(rows: list[PricedStation]) -> int:
    return len({row.cnpj for row in rows})


def _spans_within(corridor: Corridor, boundaries_wkb: dict[str, bytes]) -> dict[str, list[_Span]]:
    """For each of these towns, each time that the corridor reaches into it."""
    route = corridor.route
    x, y, z = route.starts.T
    longitudes, latitudes = np.degrees(np.arctan2(y, x)), np.degrees(np.arcsin(z))
    lengths_m = np.linalg.norm(route.ends - route.starts, axis=1) * EARTH_RADIUS_M
    # Degrees of longitude are the shorter ones, so this errs towards naming a town.
    reach_deg = np.degrees((corridor.within_m + lengths_m.max()) / EARTH_RADIUS_M)
    reach_deg /= np.cos(np.radians(abs(latitudes).max()))
    points = shapely.STRtree(shapely.points(longitudes, latitudes))

    def spans(boundary_wkb: bytes) -> Iterator[_Span]:
        near = np.sort(points.query(shapely.from_wkb(boundary_wkb), "dwithin", reach_deg))
        for run in np.split(near, np.flatnonzero(np.diff(near) > 1) + 1) if len(near) else ():
            end_m = route.travelled_m[run[-1]] + lengths_m[run[-1]]
            yield float(route.travelled_m[run[0]]) / 1000, float(end_m) / 1000

    return {town: list(spans(boundary)) for town, boundary in boundaries_wkb.items()}


def _spans_by_pins(view: View, corridor: Corridor, towns: set[str]) -> dict[str, list[_Span]]:
    """For those of these towns that have a pin: from the first to the last near the route."""
    passed_km: dict[str, list[float]] = {town: [] for town in towns & towns_with_a_pin(view)}
    in_towns = StationFilter(city=list(passed_km), all=True)
    wider = corridor._replace(within_m=min(corridor.within_m + _TOWN_REACH_M, MAX_WITHIN_M))
    for station in answer(view, Selection(in_towns, wider)).rows:
        passed_km[station.municipality_ibge].append(station.route_km)
    return {town: [(km[0], km[-1])] if km else [] for town, km in passed_km.items()}
