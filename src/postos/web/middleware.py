"""What wraps every route: security headers, HEAD, and the other origins that it allows."""

import re
import time
from collections.abc import Callable, Iterable
from urllib.parse import quote

import msgspec
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from postos.domain.errors import InputError
from postos.domain.filters import split_values
from postos.pipeline.workspace import utc_now

_TEMPLATE = re.compile(r"(https?://[A-Za-z0-9.-]+(?::\d+)?)/\S*")

# Any scheme, since an app in a web view calls from one such as capacitor://localhost.
_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d{1,5})?/?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_LOGGED_PATH_CHARACTERS = 200


class Tiles(msgspec.Struct, frozen=True):
    url: str
    origin: str
    credit: str


def parse_tiles(url: str, credit: str) -> Tiles | None:
    if url.lower() == "none":
        return None
    found = _TEMPLATE.fullmatch(url)
    if not found or not all(part in url for part in ("{z}", "{x}", "{y}")):
        raise InputError("--tiles must look like https://host/{z}/{x}/{y}.png, or be `none`")
    return Tiles(url, found[1], credit)


class EveryAnswer:
    """Confines a page to this server's own scripts, and answers HEAD with the headers of GET."""

    def __init__(self, app: ASGIApp, tiles: Tiles | None) -> None:
        images = f"'self' data: {tiles.origin}" if tiles else "'self' data:"
        policy = (
            f"default-src 'self'; img-src {images}; object-src 'none'; base-uri 'none'; "
            "form-action 'none'; frame-ancestors 'none'"
        )
        self._app = app
        self._headers = [
            (b"content-security-policy", policy.encode()),
            (b"x-content-type-options", b"nosniff"),
            # OpenStreetMap's tile servers refuse requests that name no origin.
            (b"referrer-policy", b"strict-origin"),
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_head = scope.get("method") == "HEAD"

        async def send_amended(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *self._headers]
            elif is_head:
                message["body"] = b""
            await send(message)

        await self._app({**scope, "method": "GET"} if is_head else scope, receive, send_amended)


class Timed:
    """Gives `report` each request with its status and the seconds until its answer began."""

    def __init__(self, app: ASGIApp, report: Callable[[Scope, int, float], None]) -> None:
        self._app, self._report = app, report

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, is_waiting = time.perf_counter(), scope["type"] == "http"

        async def send_and_report(message: Message) -> None:
            nonlocal is_waiting
            if message["type"] == "http.response.start":
                is_waiting = False
                self._report(scope, message["status"], time.perf_counter() - started)
            await send(message)

        try:
            await self._app(scope, receive, send_and_report)
        finally:
            if is_waiting:
                self._report(scope, 500, time.perf_counter() - started)


def log_access(token: str, request: Scope, status: int, seconds: float) -> None:
    """With no query, header or client address: they hold tokens, and say where people are."""
    # A client may put the token in the path by mistake.
    hidden = request["path"].replace(token, "***") if token else request["path"]
    path = quote(hidden[:_LOGGED_PATH_CHARACTERS], safe="/*", errors="replace")
    # One write, so that the lines of several workers do not mix.
    line = f"{utc_now()} {request['method']} {path} {status} {1000 * seconds:.1f}ms\n"
    print(line, end="", flush=True)


def allow_origins(app: FastAPI, origins: Iterable[str]) -> None:
    """Let pages from these origins call the API. It uses no cookies, so none are allowed."""
    if allowed := [_as_browsers_send(origin) for origin in split_values(origins)]:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=allowed,
            allow_methods=("GET", "HEAD", "POST"),
            allow_headers=("Authorization", "If-None-Match"),
            expose_headers=("ETag", "Retry-After"),
        )


def _as_browsers_send(origin: str) -> str:
    if origin == "*":
        return origin
    if not (found := _ORIGIN.fullmatch(origin.lower())):
        raise InputError(
            "a CORS origin is a scheme and a host without a path, such as "
            "https://app.example.com or http://localhost:5173, or * for any"
        )
    scheme, host, port = found.groups("")
    return f"{scheme}://{host}{'' if port == _DEFAULT_PORTS.get(scheme) else port}"
