"""The application: its routes, its pages and what every answer carries."""

import mimetypes
import threading
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, Response
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from postos.directory.queries.view import Reader
from postos.pipeline.workspace import Workspace
from postos.web import answers, feed, prices, review, stations
from postos.web import map as map_routes
from postos.web.metrics import add_metrics
from postos.web.middleware import EveryAnswer, Tiles, allow_origins

_STATIC = Path(__file__).with_name("static")
_LIBRARIES = {
    "leaflet": ("xstatic.pkg.leaflet", "data"),
    "markercluster": ("xstatic.pkg.leaflet_markercluster", "data"),
    "swagger": ("fastapi_offline", "static"),
}

_pages = APIRouter(include_in_schema=False)

# Compressing an ordinary page of stations would cost more time than it saves.
_COMPRESS_ABOVE_BYTES = 64 * 1024


def _mount_files(app: FastAPI) -> None:
    # Windows may have these down as plain text, which a browser refuses to run or apply.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app.mount("/static", StaticFiles(directory=_STATIC))
    for name, package in _LIBRARIES.items():
        app.mount(f"/lib/{name}", StaticFiles(packages=[package]))


@_pages.get("/")
async def map_page() -> Response:
    return FileResponse(_STATIC / "index.html")


@_pages.get("/docs")
async def reference_page() -> Response:
    return FileResponse(_STATIC / "reference.html")


def create_app(
    workspace: Workspace, tiles: Tiles | None = None, cors: Iterable[str] = ()
) -> FastAPI:
    """It holds nothing but caches, and may start before anything is published."""
    app = FastAPI(
        title="postos",
        summary="A directory of Brazil's fuel stations, from public data.",
        version=version("postos"),
        lifespan=_closing_store,
        docs_url=None,
        redoc_url=None,
        responses=answers.FAILURES,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.workspace = workspace
    app.state.reader = Reader(workspace.store)
    app.state.review_token = workspace.settings.review.token
    app.state.tiles = tiles
    app.state.turns = threading.BoundedSemaphore(answers.ANSWERS_AT_ONCE)
    for routes in (stations, prices, feed, review, map_routes):
        app.include_router(routes.router)
    app.include_router(_pages)
    _mount_files(app)
    answers.install_handlers(app)
    answers.add_shapes(app)
    add_metrics(app)
    app.add_middleware(GZipMiddleware, minimum_size=_COMPRESS_ABOVE_BYTES, compresslevel=1)
    app.add_middleware(EveryAnswer, tiles=tiles)
    allow_origins(app, cors)
    return app


@asynccontextmanager
async def _closing_store(app: FastAPI) -> AsyncIterator[None]:
    with app.state.workspace:
        yield
