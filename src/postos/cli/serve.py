"""`serve`."""

from typing import Annotated

import typer

from postos.cli import options as opt

_OSM_TILES = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
_OSM_TILES_CREDIT = "© OpenStreetMap contributors"


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    host: Annotated[str, typer.Option(help="0.0.0.0 serves other machines too.")] = "127.0.0.1",
    tiles: Annotated[
        str, typer.Option(metavar="URL|none", help="The base map, which browsers fetch.")
    ] = _OSM_TILES,
    tiles_credit: Annotated[
        str, typer.Option(metavar="TEXT", help="Shown with the base map.")
    ] = _OSM_TILES_CREDIT,
    workspace: opt.WorkspaceOption = None,
) -> None:
    """Serve the HTTP API, the map and the review screen."""
    from postos.web.app import create_app
    from postos.web.server import address_of, listen, run
    from postos.web.tiles import parse_tiles

    with opt.open_workspace(workspace) as place:
        app = create_app(place, parse_tiles(tiles, tiles_credit))
        with listen(host, port) as listener:
            address = address_of(listener)
            print(f"The map is at {address}/ and the API's reference at {address}/docs", flush=True)
            run(app, listener)
