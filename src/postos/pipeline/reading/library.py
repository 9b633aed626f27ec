"""The directory as Python programs query it."""

import builtins
import os
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from postos.directory.queries.groups import summarise
from postos.directory.queries.prices import Observations, observations
from postos.directory.queries.selecting import answer, coverage
from postos.directory.queries.view import Reader
from postos.domain.dates import optional_day
from postos.domain.errors import InputError
from postos.domain.filters import (
    Circle,
    Corridor,
    FilterKeywords,
    Order,
    Place,
    Selection,
    StationFilter,
    place_of,
)
from postos.domain.fuels import PriceCoverage, PricedStation, PriceWindow, Unsearched
from postos.domain.groups import Group, Grouping
from postos.domain.station import NearbyStation, RouteStation, Station
from postos.domain.trends import Language, PastPrice, Period, Trend, TrendGrouping, TrendPoint
from postos.pipeline.reading.answers import load_route, table_of
from postos.pipeline.workspace import Workspace

if TYPE_CHECKING:
    import pyarrow as pa

    from postos.pipeline.reading.enrich import EnrichReport

_Day = str | date | None
_Column = str | int | None
"""Its name, or its number from 1."""
_Box = str | Iterable[float] | None
"""West, south, east and north, in degrees."""


class PastKeywords(FilterKeywords, total=False):
    """What a question about past prices takes beside the filters."""

    lat: float | None
    lon: float | None
    radius: float | None
    bbox: _Box
    since: _Day
    as_of: _Day


class Directory:
    """Made by `postos.open`. Each call reads the generation that is published at that moment."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._reader = workspace, Reader(workspace.store)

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
        bbox: _Box = None,
        limit: int | None = None,
        after: str | None = None,
        **filters: Unpack[FilterKeywords],
    ) -> builtins.list[Station]:
        """In CNPJ order, or the best match of a `search` first. `after` takes the last CNPJ."""
        return self._rows(_selection(filters, place_of(bbox=bbox)), limit, after)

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
        return self._rows(_selection(filters, Circle(lat, lon, radius, approximate)), limit, after)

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
        return self._rows(_selection(filters, Corridor(load_route(route), within)), limit, after)

    def summary(
        self,
        by: Grouping = "uf",
        *,
        since: _Day = None,
        limit: int | None = None,
        **filters: Unpack[FilterKeywords],
    ) -> builtins.list[Group]:
        """Counts by `uf`, `city`, `brand` or `company`, the largest group first."""
        with self._reader.view() as view:
            return summarise(view, by, _selection(filters, since=since), limit)

    def prices(
        self,
        lat: float | None = None,
        lon: float | None = None,
        radius: float | None = None,
        *,
        bbox: _Box = None,
        route: object = None,
        within: float = 1000,
        since: _Day = None,
        limit: int | None = None,
        after: str | None = None,
        **filters: Unpack[FilterKeywords],
    ) -> builtins.list[PricedStation]:
        """Each station's current price of each fuel, or its latest `since` a day, cheapest first.

        With `lat` and `lon`, of those within `radius` metres, by default 5,000. For the next page,
        pass the last row's `CNPJ:PRODUCT` as `after`. With a `route`, as `along` takes it, of
        those `within` that many metres of it, each with its `route_km`.
        """
        place = _or_along(place_of(lat, lon, radius, bbox), route, within)
        return self._rows(_selection(filters, place, "price", since), limit, after)

    def unsearched(
        self,
        route: object,
        within: float = 1000,
        *,
        since: _Day = None,
        **filters: Unpack[FilterKeywords],
    ) -> Unsearched:
        """The `stretches` of a route where `prices` may miss a station, for lack of its pin."""
        from postos.pipeline.reading.unsearched import unsearched  # slow to import

        selection = _selection(filters, Corridor(load_route(route), within), "price", since)
        with self._reader.view() as view:
            return unsearched(view, selection)

    def price_coverage(
        self,
        lat: float | None = None,
        lon: float | None = None,
        radius: float | None = None,
        *,
        bbox: _Box = None,
        route: object = None,
        within: float = 1000,
        since: _Day = None,
        **filters: Unpack[FilterKeywords],
    ) -> PriceCoverage:
        """How many of the stations that `prices` would search have a price, and how many none."""
        place = _or_along(place_of(lat, lon, radius, bbox), route, within)
        with self._reader.view() as view:
            return coverage(view, _selection(filters, place, "price", since))

    def price_history(
        self,
        *,
        limit: int | None = None,
        after: str | None = None,
        **asked: Unpack[PastKeywords],
    ) -> builtins.list[PastPrice]:
        """Every price from `since` to `as_of`, oldest first. `after` takes DAY:CNPJ:PRODUCT.

        `uf`, `city` and `brand` ask about what the survey said on each price's day.
        """
        from postos.directory.queries.past_prices import history  # slow to import

        with self._reader.view(needs_stations=False) as view:
            return history(view, _past_selection(**asked), limit, after).rows

    def price_history_to_arrow(self, **asked: Unpack[PastKeywords]) -> "pa.Table":
        """The rows of `price_history`, with the columns of their GeoParquet export."""
        from postos.directory.queries.past_prices import history
        from postos.export.geoparquet import arrow_table
        from postos.pipeline.reading.export import history_table

        selection = _past_selection(**asked)
        with self._reader.view(needs_stations=False) as view:
            return arrow_table(history_table(view, selection, history(view, selection).rows))

    def trend(
        self, by: TrendGrouping = "all", per: Period = "week", **asked: Unpack[PastKeywords]
    ) -> builtins.list[TrendPoint]:
        """The figures of `price_history` by group, fuel and `week` or `month`."""
        return self._trend(by, per, asked).points

    def trend_chart(
        self,
        by: TrendGrouping = "all",
        per: Period = "week",
        *,
        language: Language = "en",
        **asked: Unpack[PastKeywords],
    ) -> str:
        """The means of `trend` as SVG text, in `en` or `pt`; a PostosError if there are none."""
        from postos.export.chart import trend_chart

        return trend_chart(self._trend(by, per, asked), language)

    def price_window(self) -> PriceWindow | None:
        """The days whose prices are current, and whether they are old; None without prices."""
        with self._reader.view() as view:
            return view.price_window()

    def observations(self, key: str) -> Observations:
        """The current `prices` with the fuel `samples` and `inspections` of a station."""
        with self._reader.view() as view:
            return observations(view, view.get(key).station.cnpj)

    def to_arrow(self, **filters: Unpack[FilterKeywords]) -> "pa.Table":
        """The stations of `list` with the columns of the GeoParquet export."""
        from postos.export.geoparquet import arrow_table

        selection = _selection(filters)
        with self._reader.view() as view:
            return arrow_table(table_of(view, selection, answer(view, selection).rows))

    def _trend(self, by: TrendGrouping, per: Period, asked: PastKeywords) -> Trend:
        from postos.directory.queries.past_prices import trend  # slow to import

        with self._reader.view(needs_stations=False) as view:
            return trend(view, _past_selection(**asked), by, per)

    def enrich(
        self,
        file: str | os.PathLike[str],
        out: str | os.PathLike[str],
        *,
        cnpj_column: _Column = None,
        name_column: _Column = None,
        address_column: _Column = None,
        number_column: _Column = None,
        city_column: _Column = None,
        uf_column: _Column = None,
        date_column: _Column = None,
        product_column: _Column = None,
        price_column: _Column = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> "EnrichReport":
        """Copy your table to `out` with its stations and any audit, as `postos enrich` does."""
        from postos.pipeline.reading.enrich import columns_by_role, enrich_table

        place = name_column, address_column, number_column, city_column, uf_column
        columns = columns_by_role(cnpj_column, *place, date_column, product_column, price_column)
        return enrich_table(
            self._workspace, Path(file), Path(out), columns, encoding=encoding, sheet=sheet
        )

    def _rows(
        self, selection: Selection, limit: int | None, after: str | None
    ) -> builtins.list[Any]:
        with self._reader.view() as view:
            return answer(view, selection, limit, after).rows


def _selection(
    filters: FilterKeywords, place: Place | None = None, order: Order = "best", since: _Day = None
) -> Selection:
    return Selection(StationFilter(**filters), place, order, optional_day(since))


def _or_along(place: Place | None, route: object, within_m: float) -> Place | None:
    if route is not None and place:
        raise InputError("a route and a point or box each say where to search", "give one of them")
    return place if route is None else Corridor(load_route(route), within_m)


def _past_selection(
    lat: float | None = None,
    lon: float | None = None,
    radius: float | None = None,
    bbox: _Box = None,
    since: _Day = None,
    as_of: _Day = None,
    **filters: Unpack[FilterKeywords],
) -> Selection:
    selection = _selection(filters, place_of(lat, lon, radius, bbox), "price", since)
    return selection._replace(as_of=optional_day(as_of))
