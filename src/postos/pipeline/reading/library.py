"""The directory as Python programs query it."""

import builtins
from datetime import date
from typing import TYPE_CHECKING, Self, Unpack

from postos.directory.queries.groups import summarise
from postos.directory.queries.prices import (
    Area,
    Observations,
    PriceSearch,
    area_of,
    cheapest,
    coverage,
    observations,
)
from postos.directory.queries.view import Reader
from postos.domain.dates import iso_date
from postos.domain.filters import FilterKeywords, StationFilter
from postos.domain.fuels import PriceCoverage, PricedStation
from postos.domain.groups import Group, Grouping
from postos.domain.station import NearbyStation, RouteStation, Station
from postos.pipeline.workspace import Workspace

if TYPE_CHECKING:
    import pyarrow as pa


class Directory:
    """Made by `postos.open`. Each call reads the generation that is published at that moment."""

    def __init__(self, workspace: Workspace) -> None:
        self._reader = Reader(workspace.store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._reader.store.close()

    @property
    def generation(self) -> int:
        with self._reader.view() as view:
            return view.generation.number

    def show(self, key: str) -> Station:
        """The station with this CNPJ or id; a PostosError if there is none."""
        with self._reader.view() as view:
            return view.get(key).station

    def list(
        self,
        *,
        limit: int | None = None,
        after: str | None = None,
        **filters: Unpack[FilterKeywords],
    ) -> builtins.list[Station]:
        """In CNPJ order. For the next page, pass the last station's CNPJ as `after`."""
        with self._reader.view() as view:
            return view.page(StationFilter(**filters), limit, after)

    def near(
        self,
        lat: float,
        lon: float,
        radius: float = 1000,
        *,
        limit: int | None = None,
        after: str | None = None,
        approximate: bool = False,
        **filters: Unpack[FilterKeywords],
    ) -> builtins.list[NearbyStation]:
        """Pinned stations within `radius` metres, nearest first.

        `approximate` adds those without a pin, by their approximate position. They are the ones
        with an `approx_method`, and their `distance_m` may be off by `approx_radius_m`.
        """
        with self._reader.view() as view:
            return view.near(lat, lon, radius, StationFilter(**filters), limit, after, approximate)

    def along(
        self,
        route: object,
        within: float = 1000,
        *,
        limit: int | None = None,
        after: str | None = None,
        **filters: Unpack[FilterKeywords],
    ) -> builtins.list[RouteStation]:
        """Pinned stations within `within` metres of a route, in travel order.

        The route is the path or the bytes of a GeoJSON or GPX file, a GeoJSON mapping, or a
        Shapely line or anything else with `__geo_interface__`.
        """
        from postos.directory.queries.along import stations_along
        from postos.pipeline.reading.answers import load_route

        segments = load_route(route)
        with self._reader.view() as view:
            return stations_along(view, segments, within, StationFilter(**filters), limit, after)

    def summary(
        self, by: Grouping = "uf", *, limit: int | None = None, **filters: Unpack[FilterKeywords]
    ) -> builtins.list[Group]:
        """Counts by `uf`, `city`, `brand` or `company`, the largest group first."""
        with self._reader.view() as view:
            return summarise(view, by, StationFilter(**filters), limit)

    def prices(
        self,
        lat: float | None = None,
        lon: float | None = None,
        radius: float | None = None,
        *,
        since: str | date | None = None,
        limit: int | None = None,
        after: str | None = None,
        **filters: Unpack[FilterKeywords],
    ) -> builtins.list[PricedStation]:
        """Each station's latest price of each fuel, cheapest first.

        With `lat` and `lon`, of those within `radius` metres, by default 5,000. For the next page,
        pass the last row's `CNPJ:PRODUCT` as `after`.
        """
        search = _price_search(area_of(lat, lon, radius), since, filters)
        with self._reader.view() as view:
            return cheapest(view, search, limit, after)

    def price_coverage(
        self,
        lat: float | None = None,
        lon: float | None = None,
        radius: float | None = None,
        *,
        since: str | date | None = None,
        **filters: Unpack[FilterKeywords],
    ) -> PriceCoverage:
        """How many of the stations that `prices` would search have a price, and how many none."""
        search = _price_search(area_of(lat, lon, radius), since, filters)
        with self._reader.view() as view:
            return coverage(view, search)

    def observations(self, key: str) -> Observations:
        """The recent `prices` and the fuel `samples` of the station with this CNPJ or id."""
        with self._reader.view() as view:
            return observations(view, view.get(key).station.cnpj)

    def to_arrow(self, **filters: Unpack[FilterKeywords]) -> "pa.Table":
        """The stations of `list` with the columns of the GeoParquet export."""
        from postos.export.geoparquet import arrow_table
        from postos.export.text_formats import Selection
        from postos.pipeline.reading.answers import attributions_of

        with self._reader.view() as view:
            stations, generation = view.page(StationFilter(**filters)), view.generation.number
        return arrow_table(Selection(generation, stations, attributions_of(stations)))


def _price_search(area: Area | None, since: str | date | None, by: FilterKeywords) -> PriceSearch:
    return PriceSearch(StationFilter(**by), area, iso_date(str(since or "")))
