"""The map and the API's reference page, with their files and the two routes only the map uses."""

from pathlib import Path
from typing import Annotated

import msgspec
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from postos.directory.queries.map_points import map_points
from postos.directory.queries.view import View
from postos.domain.filters import StationFilter
from postos.domain.municipality import UF_CODES
from postos.pipeline.credits import attributions
from postos.web.answers import JSON, from_view, json_response, remembered
from postos.web.parameters import Filters

_STATIC = Path(__file__).with_name("static")
_LIBRARIES = {
    "leaflet": ("xstatic.pkg.leaflet", "data"),
    "markercluster": ("xstatic.pkg.leaflet_markercluster", "data"),
    "swagger": ("fastapi_offline", "static"),
}

router = APIRouter(include_in_schema=False)


def mount_files(app: FastAPI) -> None:
    app.mount("/static", StaticFiles(directory=_STATIC))
    for name, package in _LIBRARIES.items():
        app.mount(f"/lib/{name}", StaticFiles(packages=[package]))


@router.get("/")
async def map_page() -> Response:
    return FileResponse(_STATIC / "index.html")


@router.get("/docs")
async def reference_page() -> Response:
    return FileResponse(_STATIC / "reference.html")


@router.get("/map/settings")
async def map_settings(request: Request) -> Response:
    state = request.app.state
    return json_response(
        {"tiles": state.tiles, "review": bool(state.review_token), "ufs": sorted(UF_CODES)}
    )


@router.get("/map/points")
def points(request: Request, query: Annotated[Filters, Query()]) -> Response:
    def present(view: View) -> Response:
        wanted = query.wanted()
        if wanted != StationFilter():
            return Response(_encoded_points(view, wanted), media_type=JSON)
        # Every visit starts with all the pins.
        body = remembered(request, view, "map", lambda: _encoded_points(view, wanted))
        return Response(body, media_type=JSON)

    return from_view(request, present)


def _encoded_points(view: View, wanted: StationFilter) -> bytes:
    return msgspec.json.encode(map_points(view, wanted, attributions)._asdict())
