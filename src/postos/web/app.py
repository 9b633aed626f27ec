"""The application: its routes, its pages and what every answer carries."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware

from postos.directory.queries.view import Reader
from postos.pipeline.workspace import Workspace
from postos.web import errors, feed, openapi, pages, prices, reports, review, stations
from postos.web import map as map_routes
from postos.web.answers import Workload
from postos.web.middleware import HeadAsGet, SecurityHeaders, allow_origins
from postos.web.tiles import Tiles

# Compressing an ordinary page of stations would cost more time than it saves.
_COMPRESS_ABOVE_BYTES = 64 * 1024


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
        responses=openapi.FAILURES,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.workspace = workspace
    app.state.reader = Reader(workspace.store)
    app.state.review_token = workspace.settings.review.token
    app.state.tiles = tiles
    app.state.workload = Workload()
    for routes in (stations, prices, feed, reports, review, map_routes, pages):
        app.include_router(routes.router)
    pages.mount_files(app)
    errors.install_handlers(app)
    openapi.add_shapes(app)
    app.add_middleware(GZipMiddleware, minimum_size=_COMPRESS_ABOVE_BYTES, compresslevel=1)
    app.add_middleware(SecurityHeaders, tiles=tiles)
    app.add_middleware(HeadAsGet)
    allow_origins(app, cors)
    return app


@asynccontextmanager
async def _closing_store(app: FastAPI) -> AsyncIterator[None]:
    with app.state.workspace:
        yield
