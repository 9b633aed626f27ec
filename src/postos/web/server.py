"""Bind a port and run the application on it."""

import errno
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from postos.domain.errors import InputError
from postos.pipeline.workspace import Workspace
from postos.web.app import create_app
from postos.web.middleware import AccessLog, Tiles

_SHUTDOWN_WAIT_S = 5


@dataclass(frozen=True)
class Deployment:
    """What to serve, in plain values, so that each worker process can make its own application."""

    workspace_root: Path | None
    tiles: Tiles | None
    cors: tuple[str, ...]
    access_log: bool

    def application(self) -> ASGIApp:
        workspace = Workspace(self.workspace_root)
        app = create_app(workspace, self.tiles, self.cors)
        # Around the whole application, so that its own failures are logged too.
        return AccessLog(app, workspace.settings.review.token) if self.access_log else app


def listen(host: str, port: int) -> socket.socket:
    """Bound here and not by uvicorn, so that a failure is one line."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise InputError(
                f"port {port} is already in use", "choose another with --port"
            ) from None
        raise InputError(f"cannot listen on {host}:{port} ({error})", "see --help") from None
    # Connections inherit this. Without it each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(make_app: Callable[[], ASGIApp], listener: socket.socket, workers: int = 1) -> None:
    """Until interrupted. Of several workers, one that dies is started again."""
    config = uvicorn.Config(
        make_app,
        factory=True,
        workers=workers,
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_WAIT_S,
    )
    with suppress(KeyboardInterrupt):
        if workers > 1:
            Multiprocess(config, [listener]).run()
        else:
            uvicorn.Server(config).run([listener])
