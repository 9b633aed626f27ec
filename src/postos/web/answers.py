"""One request, one view, one cacheable answer; every failure in one shape; and both in OpenAPI."""

import hashlib
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, get_args

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import TimeoutError as NoFreeConnectionError
from starlette.exceptions import HTTPException

from postos.directory.queries.view import Reader, View
from postos.domain.errors import (
    InputError,
    NotFoundError,
    NothingPublishedError,
    PostosError,
    RefusedError,
    StaleError,
    StoreError,
)
from postos.domain.places.evidence import ApproxMethod
from postos.domain.places.location import QUALITIES, Doubt, Tier
from postos.domain.states import NEXT_STATES
from postos.export.text_formats import encode_json
from postos.web.shapes import Error, Failure, FeatureCollection

JSON, GEOJSON = "application/json", "application/geo+json"
_NEVER_CACHED = {"Cache-Control": "no-store"}
# Threads share one core, so more at once would add connections and memory, and no speed.
ANSWERS_AT_ONCE = 4


_CODES = {
    400: "invalid_request",
    401: "unauthorized",
    403: "review_disabled",
    404: "not_found",
    405: "method_not_allowed",
    409: "refused",
    413: "too_large",
    500: "internal_error",
    503: "unavailable",
}
_RETRY_SOON = {"Retry-After": "5"}
_FAULTS_SHOWN = 5

_log = logging.getLogger(__name__)

Responses = dict[int | str, dict[str, Any]]

_ENUMS: dict[str, Iterable[str]] = {
    **{str(machine): states for machine, states in NEXT_STATES.items()},
    "location_quality": QUALITIES,
    "tier": get_args(Tier),
    "approx_method": get_args(ApproxMethod),
    "location_doubt": get_args(Doubt),
    "code": [*_CODES.values(), StaleError.code],
}
_DAY_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d(T.+)?")
_EMPTY_IF_UNDATED = ("observed_at", "effective_on")
_REFERENCE = "#/components/schemas/{name}"
_shapes: list[type] = []
"""Each that a route gives or takes, noted as the route is declared."""


def json_response(
    document: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(encode_json(document), status, _NEVER_CACHED | dict(headers or {}), JSON)


def reader_of(request: Request) -> Reader:
    reader: Reader = request.app.state.reader
    return reader


@contextmanager
def in_turn(
    request: Request, generation: int | None = None, *, needs_stations: bool = True
) -> Iterator[View]:
    """A view to make a page of, for a few requests at a time, which bounds their memory."""
    reader = reader_of(request)
    with request.app.state.turns, reader.view(generation, needs_stations=needs_stations) as view:
        yield view


def from_view(
    request: Request,
    present: Callable[[View], object],
    generation: int | None = None,
    *,
    on_event_loop: bool = False,
    needs_stations: bool = True,
) -> Response:
    """The response or document that `present` makes of the view, or 304 without calling it."""
    opened = reader_of(request).view if on_event_loop else partial(in_turn, request)
    with opened(generation, needs_stations=needs_stations) as view:
        tag = _entity_tag(view, request.app.version)
        held = request.headers.get("if-none-match", "").split(",")
        is_held = tag in (each.strip().removeprefix("W/") for each in held)
        made = Response(status_code=304) if is_held else present(view)
        response = made if isinstance(made, Response) else json_response(made)
    # Weak, because the same answer may travel compressed or not.
    response.headers["ETag"] = f"W/{tag}"
    response.headers["Cache-Control"] = "no-cache"
    return response


def _entity_tag(view: View, release: str) -> str:
    """A rebuilt directory counts from 1 again and an upgrade may add fields, hence the digest."""
    # Prices grow old with no change to the directory.
    origin = f"{view.head}|{release}|{view.price_window()!r}"
    return f'"{view.generation.number}-{hashlib.sha256(origin.encode()).hexdigest()[:16]}"'


def install_handlers(app: FastAPI) -> None:
    expected = (
        *(InputError, NotFoundError, RefusedError, StoreError),
        *(HTTPException, RequestValidationError, NoFreeConnectionError),
    )
    # Starlette logs what reaches the handler of `Exception`, and only that.
    for kind in (*expected, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(_: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return _failure(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            faults = error.errors()[:_FAULTS_SHOWN]
            # A place is ("query", name), and then an index if the parameter was repeated.
            return _failure(400, "; ".join(f"{f['loc'][:2][-1]!s:.40}: {f['msg']}" for f in faults))
        case StoreError() | NoFreeConnectionError():
            # The cause names the store's address, which is for the operator alone.
            _log.error("error: %s", error)
            return _refusal(503, StoreError("the directory cannot be reached", "try again soon"))
        case NothingPublishedError():
            return _refusal(503, error)
        case InputError():
            return _refusal(400, error)
        case NotFoundError():
            return _refusal(404, error)
        case RefusedError():
            return _refusal(409, error)
    return _failure(500, "the server failed; its log says why")


def _refusal(status: int, error: PostosError) -> Response:
    code = error.code if isinstance(error, StaleError) else _CODES[status]
    failure = Failure(Error(code, str(error), error.code, error.remedy or None))
    return json_response(failure, status, _RETRY_SOON if status == 503 else None)


def _failure(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    code = _CODES.get(status, _CODES[400])
    return json_response(Failure(Error(code, message, code, None)), status, headers)


def _content(shape: type, media_type: str = JSON) -> dict[str, Any]:
    _shapes.append(shape)
    return {media_type: {"schema": {"$ref": _REFERENCE.format(name=shape.__name__)}}}


FAILURES: Responses = {
    "4XX": {"description": "The request must change.", "content": _content(Failure)},
    503: {
        "description": "Nothing is published yet, or the store is down.",
        "content": _content(Failure),
    },
}


def gives(shape: type, *, geojson: bool = False) -> Responses:
    features = _content(FeatureCollection, GEOJSON) if geojson else {}
    return {200: {"content": _content(shape) | features}}


def gives_tagged(shape: type, *, geojson: bool = False) -> Responses:
    unchanged = {"description": "The ETag in If-None-Match still holds."}
    return gives(shape, geojson=geojson) | {304: unchanged}


def takes(shape: type, example: object = None) -> dict[str, Any]:
    body = _content(shape)[JSON] | ({"example": example} if example else {})
    return {"requestBody": {"required": True, "content": {JSON: body}}}


def add_shapes(app: FastAPI) -> None:
    without_shapes = app.openapi

    def document() -> dict[str, Any]:
        described = without_shapes()
        _, schemas = msgspec.json.schema_components(_shapes, ref_template=_REFERENCE)
        for shape in schemas.values():
            for name, field in shape.get("properties", {}).items():
                _sharpen(name, field)
        described["components"].setdefault("schemas", {}).update(schemas)
        return described

    app.openapi = document  # type: ignore[method-assign]


def _sharpen(name: str, field: dict[str, Any]) -> None:
    """Say what a client's generator needs: Python has text for dates and codes, and tuples."""
    own, example = field.get("anyOf", [field])[0], str(field.get("examples", [""])[0])
    if field.get("format") == "decimal":
        field["type"] = "number"  # as `json_response` writes it
    elif name in _ENUMS:
        own["enum"] = list(_ENUMS[name])
    elif (day := _DAY_OR_TIME.fullmatch(example)) and name not in _EMPTY_IF_UNDATED:
        own["format"] = "date-time" if day[1] else "date"
    for array in (field, field.get("additionalProperties") or {}):
        if "prefixItems" in array:
            array["items"] = array.pop("prefixItems")[0]
