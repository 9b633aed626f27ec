"""A trustworthy directory of Brazil's fuel stations. `__all__` is the whole public API."""

# Imports wait until they are needed, so that `postos --help` starts at once.
import datetime as _datetime
import importlib as _importlib
import os as _os
import pathlib as _pathlib
import typing as _typing
from collections import abc as _abc

from postos.domain.errors import PostosError

if _typing.TYPE_CHECKING:
    from starlette.types import ASGIApp

    from postos.domain.fuels import PricedStation
    from postos.domain.groups import Group
    from postos.domain.reports import BuildResult
    from postos.domain.station import NearbyStation, Product, RouteStation, Station
    from postos.domain.trends import PastPrice, TrendPoint
    from postos.pipeline.reading.library import Directory

__all__ = [
    "BuildResult",
    "Directory",
    "Group",
    "NearbyStation",
    "PastPrice",
    "PostosError",
    "PricedStation",
    "Product",
    "RouteStation",
    "Station",
    "TrendPoint",
    "asgi",
    "build",
    "open",
]

_Path = str | _os.PathLike[str]
_TYPE_MODULES = {
    "BuildResult": "postos.domain.reports",
    "Directory": "postos.pipeline.reading.library",
    "Group": "postos.domain.groups",
    **dict.fromkeys(("PastPrice", "TrendPoint"), "postos.domain.trends"),
    "PricedStation": "postos.domain.fuels",
    **dict.fromkeys(
        ("NearbyStation", "Product", "RouteStation", "Station"), "postos.domain.station"
    ),
}


def build(
    *paths: _Path | _abc.Iterable[_Path],
    workspace: _Path | None = None,
    database_url: str | None = None,
    edition: str | _datetime.date | None = None,
    encoding: str | None = None,
    partial: bool = False,
    dry_run: bool = False,
    accept_held: bool = False,
) -> "BuildResult":
    """Build the directory from files or folders, as `postos build` does.

    Bad input raises PostosError and changes nothing. A held snapshot is no error: see `held`.
    """
    from postos.domain.dates import iso_date
    from postos.pipeline import build as step
    from postos.pipeline.intake import BuildInput
    from postos.pipeline.workspace import Workspace

    day = iso_date(str(edition)) if edition else None
    files = [
        f for path in paths for f in ([path] if isinstance(path, str | _os.PathLike) else path)
    ]
    if not files:
        raise PostosError("build needs at least one file or folder")
    inputs = [BuildInput(_pathlib.Path(file), day, partial) for file in files]
    with Workspace(workspace, database_url) as place:
        return step.build(place, inputs, encoding, dry_run, accept_held)


def open(workspace: _Path | None = None, *, database_url: str | None = None) -> "Directory":
    """Open a built directory for queries, or raise PostosError if there is none."""
    from postos.pipeline.reading.library import Directory
    from postos.pipeline.workspace import Workspace

    place = Workspace(workspace, database_url)
    place.store.require()
    return Directory(place)


def asgi(
    workspace: _Path | None = None,
    *,
    database_url: str | None = None,
    cors: str | _abc.Iterable[str] = (),
    tiles: str | None = None,
    tiles_credit: str = "© OpenStreetMap contributors",
) -> "ASGIApp":
    """What `postos serve` serves, to run or to mount under any prefix in one's own server.

    The map has a base layer only if `tiles` names one, as https://host/{z}/{x}/{y}.png.
    """
    from postos.pipeline.workspace import Workspace
    from postos.web.app import create_app
    from postos.web.middleware import parse_tiles

    base_map = parse_tiles(tiles, tiles_credit) if tiles else None
    origins = [cors] if isinstance(cors, str) else cors
    return create_app(Workspace(workspace, database_url), base_map, origins)


def __getattr__(name: str) -> object:
    if name not in _TYPE_MODULES:
        raise AttributeError(f"module 'postos' has no attribute {name!r}")
    return getattr(_importlib.import_module(_TYPE_MODULES[name]), name)
