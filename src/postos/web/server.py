"""Bind a port and run the application on it."""

import errno
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from postos.domain.errors import InputError

_SHUTDOWN_WAIT_S = 5
# On a busy machine, starting Python alone can take longer than uvicorn's 5 s.
_HEALTH_CHECK_S = 30


@dataclass(frozen=True)
class Deployment:
    """What to serve, in plain values, so that each worker process can make its own application."""

    workspace_root: Path | None
    tiles: str
    tiles_credit: str
    cors: tuple[str, ...]
    access_log: bool

    def application(self) -> ASGIApp:
        # A worker answers no health check until it has imported this module, so these wait.
        from postos.pipeline.workspace import Workspace
        from postos.web.app import create_app
        from postos.web.middleware import Timed, log_access, parse_tiles

        workspace = Workspace(self.workspace_root)
        app = create_app(workspace, parse_tiles(self.tiles, self.tiles_credit), self.cors)
        report = partial(log_access, workspace.settings.review.token)
        # Around the whole application, so that its own failures are logged too.
        return Timed(app, report) if self.access_log else app


class _Supervisor(Multiprocess):
    """uvicorn reports a restart only among its routine messages, which are turned off."""

    def keep_subprocess_alive(self) -> None:
        before = set(self.processes)
        super().keep_subprocess_alive()
        for worker in before.difference(self.processes):
            print(f"warning: worker {worker.pid} died or hung, and was replaced", file=sys.stderr)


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
        timeout_worker_healthcheck=_HEALTH_CHECK_S,
    )
    with suppress(KeyboardInterrupt):
        if workers > 1:
            _Supervisor(config, [listener]).run()
        else:
            uvicorn.Server(config).run([listener])
