"""The routes that only the map uses. They are no part of the API, and change with the page."""

import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from postos.directory.queries import map_points, selecting
from postos.directory.queries.changes import EditionChanges, between_editions
from postos.directory.queries.view import View
from postos.domain.addresses.municipality import UF_CODES
from postos.domain.errors import InputError
from postos.domain.filters import EVERYTHING, Box, Circle, Order, Selection, StationFilter, place_of
from postos.domain.places.geo import point_fault
from postos.domain.text import parse_point
from postos.export.text_formats import Table, encode_json
from postos.pipeline.basis import boundaries_of
from postos.pipeline.reading.answers import attributions, table_of
from postos.pipeline.reading.export import changes_table, write_table
from postos.web.answers import JSON, from_view, in_turn, json_response
from postos.web.parameters import MAX_RADIUS_M, Bbox, Filters, SelectionQuery, Text

router = APIRouter(prefix="/map", include_in_schema=False)

# The whole country takes seconds to write, and must not keep other requests from the database.
_DOWNLOADING = threading.Lock()
_SUGGESTED = 5
# About 30 m. No outline is drawn finer, so none is kept finer.
_FINEST_DEGREES = 0.0003
_OUTLINE_STEPS_ACROSS = 2000
_Suffix = Literal["csv", "xlsx", "geojson"]
_Pasted = Annotated[str, Query(max_length=2000)]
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


class DownloadQuery(MapQuery):
    suffix: _Suffix


class OutlinesQuery(BaseModel):
    bbox: Bbox = None
    town: Text | None = None
    """By its IBGE code."""


class EditionsQuery(Filters):
    start: _Edition = None
    end: _Edition = None
    kind: Text | None = None

    def changes(self, view: View) -> EditionChanges:
        found = between_editions(view, self.wanted(), self.start, self.end)
        found.stations = [each for each in found.stations if self.kind in (None, each.kind)]
        return found


class ChangesDownloadQuery(EditionsQuery):
    suffix: _Suffix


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
            return encode_json(map_points.map_points(view, selection, attributions))

        selection = query.selection()
        # Every visit starts with all the pins.
        body = view.kept("map", encoded) if selection == EVERYTHING else encoded()
        return Response(body, media_type=JSON)

    return from_view(request, present)


@router.get("/choices")
def choices(request: Request) -> Response:
    return from_view(request, lambda view: view.kept("choices", lambda: map_points.choices(view)))


@router.get("/suggestions")
def suggestions(request: Request, text: _Pasted) -> Response:
    """What the text may mean: a point, one station's CNPJ, or some places and stations."""
    from postos.directory.queries.search import whole_cnpj  # slow to import

    def present(view: View) -> object:
        point, stations = None, []
        with suppress(InputError):
            point = parse_point(text)
        # A pasted link may be past the limits of a search.
        with suppress(InputError):
            asked = Selection(StationFilter(search=text))
            stations = selecting.answer(view, asked, _SUGGESTED).rows
        return {
            "point": point if point and point_fault(*point) in (None, "suspect_swap") else None,
            "cnpj": whole_cnpj(text) if stations else None,
            "places": map_points.places_named(view, text, _SUGGESTED),
            "stations": stations,
        }

    return from_view(request, present)


@router.get("/list")
def listing(request: Request, query: Annotated[MapQuery, Query()]) -> Response:
    def present(view: View) -> object:
        selection = query.selection()
        rows, cursor = selecting.answer(view, selection, query.limit, query.after)
        is_by_price, fuel = selection.order == "price", map_points.fuel_shown(selection)
        return {
            "stations": map_points.as_listed(view, rows, fuel),
            "next": cursor,
            "fuel": fuel,
            "coverage": selecting.coverage(view, selection) if is_by_price else None,
            "price_window": view.price_window(),
            "without_fuel_data": selecting.without_fuel_data(view, selection),
            "why_empty": None if rows else _why_empty(view, selection),
        }

    return from_view(request, present)


def _why_empty(view: View, selection: Selection) -> str:
    place = selection.place
    fault = point_fault(place.latitude, place.longitude) if isinstance(place, Circle) else None
    return fault or selecting.why_empty(view, selection).reason


@router.get("/prices")
def prices(request: Request, cnpj: Annotated[Text, Query()]) -> Response:
    return from_view(request, lambda view: map_points.prices_at(view, view.get(cnpj).station.cnpj))


@router.get("/trust")
def trust(request: Request) -> Response:
    def present(view: View) -> object:
        counts = view.kept("trust", lambda: map_points.trust(view))
        published_at = view.generation.published_at
        return msgspec.structs.asdict(counts) | {"published_at": published_at}

    return from_view(request, present)


@router.get("/changes")
def edition_changes(request: Request, query: Annotated[EditionsQuery, Query()]) -> Response:
    def present(view: View) -> object:
        def all_ufs() -> list[str]:
            return between_editions(view, StationFilter(), None, None).ufs

        found = query.changes(view)
        more = {
            "all_ufs": view.kept("changed UFs", all_ufs),
            "attribution": attributions(found.location_licenses, ()),
        }
        return msgspec.structs.asdict(found) | more

    return from_view(request, present)


@router.get("/download")
def download(request: Request, query: Annotated[DownloadQuery, Query()]) -> Response:
    def table(view: View) -> Table:
        selection = query.selection()
        return table_of(view, selection, selecting.answer(view, selection).rows)

    return _file(request, table, query.suffix)


@router.get("/changes/download")
def download_changes(request: Request, query: Annotated[ChangesDownloadQuery, Query()]) -> Response:
    """With the columns of `postos changes --out`."""

    def table(view: View) -> Table:
        found = query.changes(view)
        stations = view.by_cnpj([each.cnpj for each in found.stations])
        listed = [(each.kind, each.as_change(stations[each.cnpj])) for each in found.stations]
        credits = attributions(found.location_licenses, ())
        return changes_table(listed, view.generation.number, credits)

    return _file(request, table, query.suffix)


def _file(request: Request, make: Callable[[View], Table], suffix: _Suffix) -> Response:
    with _DOWNLOADING, tempfile.TemporaryDirectory(prefix="postos-") as folder:
        with in_turn(request) as view:
            table = make(view)
        path = Path(folder, f"postos.{suffix}")
        write_table(table, path)
        headers = {
            "Content-Disposition": f'attachment; filename="{path.name}"',
            "Cache-Control": "no-store",
        }
        return Response(path.read_bytes(), 200, headers, "application/octet-stream")


@router.get("/point")
async def point(text: _Pasted) -> Response:
    """So that the page reads coordinates and links exactly as the commands do."""
    latitude, longitude = parse_point(text)
    return json_response({"latitude": latitude, "longitude": longitude})


@router.get("/outlines")
def outlines(request: Request, query: Annotated[OutlinesQuery, Query()]) -> Response:
    """Boundaries as rings of latitudes and longitudes, as fine as the box needs."""
    import shapely  # slow to import

    simplify = partial(shapely.simplify, preserve_topology=False)

    def present(view: View) -> object:
        def read() -> dict[str, shapely.Geometry]:
            held = boundaries_of(view.connection)
            return {c: simplify(shapely.from_wkb(wkb), _FINEST_DEGREES) for c, wkb in held.items()}

        towns = view.kept("outlines", read)
        shapes = [shape for code, shape in towns.items() if query.town in (None, code)]
        if isinstance(box := place_of(bbox=query.bbox), Box):
            index = shapely.STRtree(shapes)
            inside = index.geometries[index.query(shapely.box(*box))]
            shapes = simplify(inside, (box.east - box.west) / _OUTLINE_STEPS_ACROSS)
        rings = shapely.get_rings(shapely.get_parts(shapes))
        return [shapely.get_coordinates(r)[:, ::-1].round(4).tolist() for r in rings]

    return from_view(request, present)
