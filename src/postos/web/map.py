"""The routes that only the map uses. They are no part of the API, and change with the page."""

import tempfile
import threading
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from postos.directory.queries import map_points, selecting
from postos.directory.queries.changes import between_editions
from postos.directory.queries.view import View
from postos.domain.addresses.municipality import UF_CODES
from postos.domain.filters import EVERYTHING, Order, Selection, place_of
from postos.domain.text import parse_point
from postos.pipeline.basis import town_boundary_wkb
from postos.pipeline.reading.answers import attributions, table_of
from postos.pipeline.reading.export import write_table
from postos.web.answers import JSON, from_view, json_response, reader_of, turn
from postos.web.parameters import MAX_RADIUS_M, Bbox, Filters, SelectionQuery, Text

router = APIRouter(prefix="/map", include_in_schema=False)

# The whole country takes seconds to write, and must not keep other requests from the database.
_DOWNLOADING = threading.Lock()
_Edition = Annotated[str | None, Field(pattern=r"^(\d{4}-\d\d-\d\d)?$")]


class MapQuery(SelectionQuery):
    """The page sends the same for its list, its pins and its download."""

    bbox: Bbox = None
    near: Text | None = None
    radius: float | None = Field(None, ge=0, le=MAX_RADIUS_M)
    order: Order = "best"

    def selection(self) -> Selection:
        lat, lon = parse_point(self.near) if self.near else (None, None)
        place = place_of(lat, lon, self.radius, self.bbox, approximate=True)
        return Selection(self.wanted(), place, self.order)


class ListQuery(MapQuery):
    fuel: Text | None = None
    """Whose price to show beside each station of a list that is not by price."""


class DownloadQuery(MapQuery):
    suffix: Literal["csv", "xlsx", "geojson"]


class EditionsQuery(Filters):
    start: _Edition = None
    end: _Edition = None


@router.get("/settings")
async def map_settings(request: Request) -> Response:
    state = request.app.state
    return json_response(
        {"tiles": state.tiles, "review": bool(state.review_token), "ufs": sorted(UF_CODES)}
    )


@router.get("/points")
def points(request: Request, query: Annotated[MapQuery, Query()]) -> Response:
    def present(view: View) -> Response:
        def encoded() -> bytes:
            return msgspec.json.encode(map_points.map_points(view, selection, attributions))

        selection = query.selection()
        # Every visit starts with all the pins.
        body = view.kept("map", encoded) if selection == EVERYTHING else encoded()
        return Response(body, media_type=JSON)

    return from_view(request, present)


@router.get("/choices")
def choices(request: Request) -> Response:
    def present(view: View) -> Response:
        return json_response(view.kept("choices", lambda: map_points.choices(view)))

    return from_view(request, present)


@router.get("/list")
def listing(request: Request, query: Annotated[ListQuery, Query()]) -> Response:
    def present(view: View) -> Response:
        selection = query.selection()
        rows, cursor = selecting.answer(view, selection, query.limit, query.after)
        is_by_price = selection.order == "price"
        page = {
            "stations": map_points.as_listed(view, rows, None if is_by_price else query.fuel),
            "next": cursor,
            "coverage": selecting.coverage(view, selection) if is_by_price else None,
            "price_window": view.price_window(),
            "without_fuel_data": selecting.without_fuel_data(view, selection),
            "why_empty": None if rows else selecting.why_empty(view, selection).code,
        }
        return json_response(page)

    return from_view(request, present)


@router.get("/changes")
def edition_changes(request: Request, query: Annotated[EditionsQuery, Query()]) -> Response:
    def present(view: View) -> Response:
        found = between_editions(view, query.wanted(), query.start, query.end)
        credits = attributions(found.location_licenses, ())
        return json_response(msgspec.structs.asdict(found) | {"attribution": credits})

    return from_view(request, present)


@router.get("/download")
def download(request: Request, query: Annotated[DownloadQuery, Query()]) -> Response:
    with _DOWNLOADING, tempfile.TemporaryDirectory(prefix="postos-") as folder:
        with turn(request), reader_of(request).view() as view:
            selection = query.selection()
            table = table_of(view, selection, selecting.answer(view, selection).rows)
        path = Path(folder, f"postos.{query.suffix}")
        write_table(table, path)
        headers = {
            "Content-Disposition": f'attachment; filename="{path.name}"',
            "Cache-Control": "no-store",
        }
        return Response(path.read_bytes(), 200, headers, "application/octet-stream")


@router.get("/point")
async def point(text: Annotated[str, Query(max_length=2000)]) -> Response:
    """So that the page reads coordinates and links exactly as the commands do."""
    latitude, longitude = parse_point(text)
    return json_response({"latitude": latitude, "longitude": longitude})


@router.get("/boundary")
def boundary(request: Request, city: Annotated[Text, Query()]) -> Response:
    """A GeoJSON geometry, or null if the directory has none for this IBGE code."""
    import shapely  # slow to import

    def outline(view: View) -> Response:
        wkb = town_boundary_wkb(view.connection, city)
        return json_response(shapely.from_wkb(wkb).__geo_interface__ if wkb else None)

    return from_view(request, outline)
