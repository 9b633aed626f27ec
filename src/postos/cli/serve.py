"""`serve`, and `roles` for the database behind it."""

from typing import Annotated

import typer

from postos.cli import options as opt
from postos.cli.present import say
from postos.domain.errors import InputError

_OSM_TILES = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
_MAX_WORKERS = 64


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    host: Annotated[str, typer.Option(help="0.0.0.0 serves other machines too.")] = "127.0.0.1",
    tiles: Annotated[
        str, typer.Option(metavar="URL|none", help="The base map, which browsers fetch.")
    ] = _OSM_TILES,
    tiles_credit: opt.TilesCredit = opt.OSM_TILES_CREDIT,
    workers: Annotated[
        int, typer.Option(min=1, max=_MAX_WORKERS, help="Processes; one a core.")
    ] = 1,
    cors: Annotated[
        list[str] | None,
        typer.Option(metavar="ORIGIN", help="Let pages from there call the API; * for any."),
    ] = None,
    access_log: Annotated[
        bool, typer.Option("--access-log", help="Print a line a request, without its query.")
    ] = False,
    workspace: opt.WorkspaceOption = None,
) -> None:
    """Serve the HTTP API, the map and the review screen."""
    from postos.web.server import Deployment, address_of, listen, run

    deployment = Deployment(workspace, tiles, tiles_credit, tuple(cors or ()), access_log)
    # Made once here, so that a bad setting is one line and not a traceback from each worker.
    deployment.application()
    with listen(host, port) as listener:
        address = address_of(listener)
        print(f"The map is at {address}/ and the API's reference at {address}/docs", flush=True)
        run(deployment.application, listener, workers)


def roles(
    apply: Annotated[
        bool, typer.Option("--apply", help="Run it on POSTOS_DATABASE_URL, as the owner.")
    ] = False,
    workspace: opt.WorkspaceOption = None,
) -> None:
    """Print the SQL that makes PostGIS's reader and loader roles, or run it."""
    from postos.directory.stores.store import apply_roles, roles_script

    if not apply:
        print(roles_script(), end="")
        return
    with opt.open_workspace(workspace) as opened:
        if not opened.database_url:
            raise InputError("SQLite has no roles", "set POSTOS_DATABASE_URL to a PostGIS database")
        apply_roles(opened.store)
    say("The roles postos_reader and postos_loader are ready; GRANT one to a login.")
