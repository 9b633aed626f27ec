"""The routes that only the map uses. They are no part of the API, and change with the page."""

import tempfile
import threading
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from postos.directory.queries import map_points
from postos.directory.queries.changes import between_editions
from postos.directory.queries.view import View
from postos.domain.addresses.municipality import UF_CODES
from postos.domain.filters import StationFilter
from postos.domain.station import Station
from postos.domain.text import parse_point
from postos.export.text_formats import Selection
from postos.pipeline.basis import town_boundary_wkb
from postos.pipeline.reading.answers import attributions, attributions_of
from postos.pipeline.reading.export import writer_for
from postos.web.answers import JSON, from_view, json_response, reader_of, turn
from postos.web.parameters import MAX_RADIUS_M, Filters, ListQuery, Paging, Text
from postos.web.shapes import cut

router = APIRouter(prefix="/map", include_in_schema=False)

# The whole country takes seconds to write, and must not keep other requests from the database.
_DOWNLOADING = threading.Lock()
_Edition = Annotated[str | None, Field(pattern=r"^(\d{4}-\d\d-\d\d)?$")]


class UnpinnedQuery(Paging, Filters):
    pass


class EditionsQuery(Filters):
    start: _Edition = None
    end: _Edition = None


class DownloadQuery(ListQuery):
    """The filters, and at most one of `unpinned`, `near` and `bbox`."""

    suffix: Literal["csv", "xlsx", "geojson"]
    unpinned: bool = False
    near: Text | None = None
    radius: float = Field(0, ge=0, le=MAX_RADIUS_M)


@router.get("/settings")
async def map_settings(request: Request) -> Response:
    state = request.app.state
    return json_response(
        {"tiles": state.tiles, "review": bool(state.review_token), "ufs": sorted(UF_CODES)}
    )


@router.get("/points")
def points(request: Request, query: Annotated[Filters, Query()]) -> Response:
    def present(view: View) -> Response:
        def encoded() -> bytes:
            return msgspec.json.encode(map_points.map_points(view, wanted, attributions))

        wanted = query.wanted()
        # Every visit starts with all the pins.
        body = view.kept("map", encoded) if wanted == StationFilter() else encoded()
        return Response(body, media_type=JSON)

    return from_view(request, present)


@router.get("/choices")
def choices(request: Request) -> Response:
    def present(view: View) -> Response:
        return json_response(view.kept("choices", lambda: map_points.choices(view)))

    return from_view(request, present)


@router.get("/unpinned")
def unpinned(request: Request, query: Annotated[UnpinnedQuery, Query()]) -> Response:
    def present(view: View) -> Response:
        found = map_points.unpinned(view, query.wanted(), query.limit + 1, query.after)
        _, cursor = cut([each.station for each in found], query.limit)
        stations = [
            msgspec.structs.asdict(station) | {"candidates": candidates}
            for station, candidates, _ in found[: query.limit]
        ]
        return json_response({"stations": stations, "next": cursor})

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
            stations = _selected(view, query)
            selection = Selection(view.generation.number, stations, attributions_of(stations))
        path = Path(folder, f"postos.{query.suffix}")
        writer_for(path)(selection, path)
        headers = {
            "Content-Disposition": f'attachment; filename="{path.name}"',
            "Cache-Control": "no-store",
        }
        return Response(path.read_bytes(), 200, headers, "application/octet-stream")


@router.get("/point")
async def point(text: Annotated[Text, Query()]) -> Response:
    """So that the page reads coordinates exactly as the commands do."""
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


def _selected(view: View, query: DownloadQuery) -> list[Station]:
    wanted = query.wanted()
    if query.unpinned:
        return [found.station for found in map_points.unpinned(view, wanted)]
    if query.near:
        return [*view.near(*parse_point(query.near), query.radius, wanted, approximate=True)]
    box = query.box()
    return view.in_box(box, wanted) if box else view.page(wanted)
