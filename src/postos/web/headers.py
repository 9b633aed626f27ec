"""The headers that confine a page to this server's own scripts."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from postos.web.tiles import Tiles


class SecurityHeaders:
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
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *self._headers]
            await send(message)

        await self._app(scope, receive, send_with_headers)
