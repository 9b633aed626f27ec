"""What a request's body may hold, and how it is read within a bound."""

from typing import Annotated, Any

import msgspec
from fastapi import Depends, HTTPException, Request
from starlette.requests import ClientDisconnect

from postos.domain.capture import Fix
from postos.domain.errors import InputError
from postos.domain.fields import about
from postos.domain.numbers import parse_degrees, parse_point

MAX_BODY_BYTES = 16 * 1024
# Enough for a route's 100,000 points as GeoJSON.
MAX_ROUTE_BYTES = 4 * 1024 * 1024
MAX_LOOKUP_KEYS = 1000
# Enough for that many station ids, each on an indented line.
MAX_LOOKUP_BYTES = 128 * 1024

StationKey = Annotated[
    str, msgspec.Meta(max_length=64), about("A CNPJ or a station id", "11222333000181")
]
_OWN_POINT = about("A point of your own, also as pasted from a map", "-22.8942, -43.1221")


class CaptureRequest(Fix, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where a device says that it was, in WGS 84. `taken_at` needs its UTC offset."""

    station: StationKey


class LookupRequest(msgspec.Struct, forbid_unknown_fields=True):
    keys: Annotated[
        list[StationKey],
        msgspec.Meta(max_length=MAX_LOOKUP_KEYS),
        about("CNPJs, masked or not, and station ids", ["11.222.333/0001-81"]),
    ]
    generation: Annotated[int | None, about("Else the current one", None)] = None


class Position(msgspec.Struct, forbid_unknown_fields=True):
    """Numbers, or text such as `-22,98`."""

    latitude: Annotated[float | str, about("Degrees north on WGS 84", -22.8942)]
    longitude: Annotated[float | str, about("Degrees east on WGS 84", -43.1221)]


def degrees(point: Position | str) -> tuple[float, float]:
    if isinstance(point, str):
        return parse_point(point)
    latitude, longitude = (
        parse_degrees(value.strip()) if isinstance(value, str) else value
        for value in (point.latitude, point.longitude)
    )
    return latitude, longitude


class Signed(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """With the station's `revision`, it is refused if the station has changed since."""

    station: StationKey
    reviewer: Annotated[str, about("Who decides; it is kept in the log", "reviewer-1")]
    evidence: Annotated[str, about("How you know it", "site visit 88")] = ""
    revision: Annotated[str | None, about("The station's, as you saw it", "0-5e1f09ab")] = None


class Rejection(Signed, kw_only=True):
    """Without a `candidate` key it is of the pin, or else of the best candidate."""

    candidate: Annotated[str | None, about("A candidate's `key`", "osm:node/1")] = None


class Acceptance(Rejection, kw_only=True):
    """Of the pin, a `candidate` by its key, or a `point` of your own, which needs `evidence`."""

    point: Annotated[Position | str | None, _OWN_POINT] = None


class Suggestion(Signed, kw_only=True):
    point: Annotated[Position | str, _OWN_POINT]


def body_as(shape: type[msgspec.Struct], max_bytes: int = MAX_BODY_BYTES) -> Any:
    """A dependency that decodes the request's JSON as `shape`."""

    async def decoded(request: Request) -> msgspec.Struct:
        try:
            return msgspec.json.decode(await _read(request, max_bytes), type=shape)
        except (msgspec.DecodeError, UnicodeError, ClientDisconnect) as error:
            raise InputError(f"the body is not valid: {error!s:.200}") from None

    return Depends(decoded)


async def route_body(request: Request) -> bytes:
    try:
        return await _read(request, MAX_ROUTE_BYTES)
    except ClientDisconnect:
        raise InputError("the body was cut short") from None


async def _read(request: Request, max_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise HTTPException(413, f"a body holds at most {max_bytes:,} bytes")
    return bytes(body)
