"""The map and the API's reference page, with their files."""

from pathlib import Path

from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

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
