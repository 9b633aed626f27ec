"""One request, one view of one generation, one cacheable answer."""

import zlib
from collections.abc import Callable, Mapping

import msgspec
from fastapi import Request, Response

from postos.directory.queries.view import Reader, View

JSON, GEOJSON = "application/json", "application/geo+json"
# A price is written digit for digit, as a number.
_encode = msgspec.json.Encoder(decimal_format="number").encode
_NEVER_CACHED = {"Cache-Control": "no-store"}


def json_response(
    document: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(_encode(document), status, _NEVER_CACHED | dict(headers or {}), JSON)


def reader_of(request: Request) -> Reader:
    reader: Reader = request.app.state.reader
    return reader


def from_view(
    request: Request, present: Callable[[View], Response], generation: int | None = None
) -> Response:
    """What `present` makes of the view, or 304 without calling it."""
    with reader_of(request).view(generation) as view:
        tag = _entity_tag(view, request.app.version)
        held = request.headers.get("if-none-match", "").split(",")
        is_held = tag in (each.strip().removeprefix("W/") for each in held)
        response = Response(status_code=304) if is_held else present(view)
    # Weak, because the same answer may travel compressed or not.
    response.headers["ETag"] = f"W/{tag}"
    response.headers["Cache-Control"] = "no-cache"
    return response


def _entity_tag(view: View, release: str) -> str:
    """A rebuilt directory counts from 1 again and an upgrade may add fields, hence the digest."""
    origin = f"{view.head.stamp}|{release}"
    return f'"{view.generation.number}-{view.head.revision}-{zlib.crc32(origin.encode()):08x}"'
