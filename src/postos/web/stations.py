"""Routes that find stations and prices, and the capture check."""

from datetime import UTC, datetime
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from msgspec.structs import asdict

from postos.directory.queries.groups import groups_page, ranked_keys
from postos.directory.queries.history import dossier, station_history
from postos.directory.queries.prices import observations
from postos.directory.queries.selecting import answer, coverage, why_empty
from postos.directory.queries.view import View, look_up
from postos.domain.filters import Corridor, Selection, StationFilter
from postos.domain.places import review
from postos.export.text_formats import feature_collection
from postos.pipeline.reading.answers import attributions, attributions_of, load_route, table_of
from postos.web.answers import (
    GEOJSON,
    from_view,
    gives,
    gives_tagged,
    in_turn,
    json_response,
    reader_of,
    takes,
)
from postos.web.parameters import (
    MAX_LOOKUP_BYTES,
    AlongQuery,
    CaptureRequest,
    KeyInPath,
    ListQuery,
    LookupRequest,
    NearQuery,
    PageQuery,
    PricesQuery,
    RoutePricesQuery,
    SummaryQuery,
    body_as,
    route_body,
)
from postos.web.shapes import (
    Lookup,
    NearbyPage,
    PricePage,
    RoutePage,
    RoutePricePage,
    StationDetail,
    StationPage,
    SummaryPage,
    cut,
    page_members,
)

router = APIRouter(prefix="/v1", tags=["Stations"])

_A_LINE = {"type": "LineString", "coordinates": [[-56.10, -15.60], [-56.07, -15.61]]}
_ROUTE_FORMATS = {
    GEOJSON: {"schema": {"type": "object"}, "example": _A_LINE},
    # The content tells GPX from KML, and client generators know no XML type.
    "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
}
_TAKES_ROUTE = {"requestBody": {"required": True, "content": _ROUTE_FORMATS}}
_RouteBody = Annotated[bytes, Depends(route_body)]


@router.get("/stations/near", responses=gives_tagged(NearbyPage, geojson=True))
async def nearby_stations(request: Request, query: Annotated[NearQuery, Query()]) -> Response:
    """The pinned stations around a point, nearest first."""
    present = partial(_page, query.selection(), query)
    # The first search reads the whole directory.
    if request.app.state.workspace.database_url or query.search:
        return await run_in_threadpool(from_view, request, present, query.generation)
    # SQLite answers this sooner than a thread takes it over, and never makes a reader wait.
    return from_view(request, present, query.generation, on_event_loop=True)


@router.get("/stations", responses=gives_tagged(StationPage, geojson=True))
def list_stations(request: Request, query: Annotated[ListQuery, Query()]) -> Response:
    """Stations by city, box or any other filter: in CNPJ order, or the best match first."""
    return from_view(request, partial(_page, query.selection(), query), query.generation)


@router.get("/prices", responses=gives_tagged(PricePage, geojson=True))
def list_prices(request: Request, query: Annotated[PricesQuery, Query()]) -> Response:
    """Each station's current price of each fuel, cheapest first; around a point or in a box."""
    return from_view(request, partial(_page, query.selection(), query))


@router.post(
    "/stations/along", responses=gives(RoutePage, geojson=True), openapi_extra=_TAKES_ROUTE
)
def stations_along_route(
    request: Request, query: Annotated[AlongQuery, Query()], body: _RouteBody
) -> Response:
    """The pinned stations beside the GeoJSON or GPX line in the body, in travel order."""
    with in_turn(request, query.generation) as view:
        place = Corridor(load_route(body), query.within)
        return _page(query.selection()._replace(place=place), query, view)


@router.post(
    "/prices/along", responses=gives(RoutePricePage, geojson=True), openapi_extra=_TAKES_ROUTE
)
def prices_along_route(
    request: Request, query: Annotated[RoutePricesQuery, Query()], body: _RouteBody
) -> Response:
    """The current prices beside the line in the body, cheapest first, and what went unsearched."""
    with in_turn(request) as view:
        place = Corridor(load_route(body), query.within)
        return _page(query.selection()._replace(place=place), query, view)


@router.post("/stations/lookup", responses=gives(Lookup), openapi_extra=takes(LookupRequest))
def look_up_stations(
    request: Request, body: Annotated[LookupRequest, body_as(LookupRequest, MAX_LOOKUP_BYTES)]
) -> Response:
    """Up to 1,000 stations by CNPJ or id. A key that finds none does not fail the others."""
    with in_turn(request, body.generation) as view:
        found, missing, invalid = look_up(view, body.keys)
        credits = attributions_of(view, found)
        return json_response(Lookup(view.generation.number, credits, found, missing, invalid))


@router.get("/summary", responses=gives_tagged(SummaryPage))
def summary(request: Request, query: Annotated[SummaryQuery, Query()]) -> Response:
    """Counts of stations and pins by state, city, brand or company, the largest group first."""

    def present(view: View) -> object:
        # The largest groups are known only once all are counted.
        by, selection, span = query.by, query.selection(), (query.limit + 1, query.after)
        slot = by, selection.filters == StationFilter()
        rank = partial(ranked_keys, view, by, selection)
        ranked = view.kept(("ranks", slot), rank, selection)
        describe = partial(groups_page, view, by, selection, ranked, *span)
        found = view.kept(("groups", slot), describe, (selection, span))
        groups, cursor = cut(found, query.limit, lambda group: group.key)
        return SummaryPage(
            generation=view.generation.number,
            attribution=attributions((), ()),
            **page_members(cursor, None if groups else why_empty(view, selection)),
            groups=groups,
            price_window=view.price_window(selection.since),
        )

    return from_view(request, present, query.generation)


# A path, because a masked CNPJ holds a slash.
@router.get("/stations/{key:path}", responses=gives_tagged(StationDetail))
def show_station(request: Request, key: KeyInPath) -> Response:
    """One station: its facts, current prices, fuel samples, history and every candidate point."""

    def present(view: View) -> object:
        found = view.get(key)
        known = dossier(found, station_history(view, found.station.cnpj))
        known |= asdict(observations(view, found.station.cnpj))
        credits = attributions_of(view, [found.station], found.candidates)
        return StationDetail(**known, generation=view.generation.number, attribution=credits)

    return from_view(request, present)


@router.post(
    "/check-capture", responses=gives(review.CaptureResult), openapi_extra=takes(CaptureRequest)
)
def check_capture(
    request: Request, fix: Annotated[CaptureRequest, body_as(CaptureRequest)]
) -> Response:
    """Whether a device's fix is within 150 m of a reviewed station. Nothing is stored."""
    with reader_of(request).view() as view:
        station = view.get(fix.station).station
    return json_response(review.check_capture(station, fix, datetime.now(UTC)))


def _page(
    selection: Selection, query: PageQuery | PricesQuery | RoutePricesQuery, view: View
) -> Response:
    rows, cursor = answer(view, selection, query.limit, query.after)
    table, place = table_of(view, selection, rows), selection.place
    page = page_members(cursor, None if rows else why_empty(view, selection))
    page["warnings"] = place.route.warnings if isinstance(place, Corridor) else ()
    if isinstance(query, RoutePricesQuery):
        from postos.pipeline.reading.unsearched import unsearched  # slow to import

        page["unsearched"] = unsearched(view, selection)
    if query.format == "geojson":
        return Response(feature_collection(table, **page), media_type=GEOJSON)
    page |= {"generation": table.generation, "attribution": table.attribution, "stations": rows}
    if selection.order != "price":
        return json_response(StationPage(**page))
    page |= {"coverage": coverage(view, selection), "price_window": table.price_window}
    return json_response(RoutePricePage(**page) if "unsearched" in page else PricePage(**page))
