"""Bind a port and run the application on it."""

import errno
import socket
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from postos.domain.errors import InputError

_SHUTDOWN_WAIT_S = 5


def listen(host: str, port: int) -> socket.socket:
    """Bound here and not by uvicorn, so that a failure is one line."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise InputError(f"port {port} is already in use; choose another with --port") from None
        raise InputError(f"cannot listen on {host}:{port} ({error}); see --help") from None
    # Connections inherit this. Without it each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: FastAPI, listener: socket.socket) -> None:
    """Until interrupted. There is no access log, because nearby queries say where people are."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_WAIT_S,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
