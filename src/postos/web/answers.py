"""One request, one view of one generation, one cacheable answer; and every failure in one shape."""

import logging
import threading
import zlib
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar, cast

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
    RefusedError,
    StaleError,
    StoreError,
)
from postos.web.shapes import Error, Failure

JSON, GEOJSON = "application/json", "application/geo+json"
# A price is written digit for digit, as a number.
_encode = msgspec.json.Encoder(decimal_format="number").encode
_NEVER_CACHED = {"Cache-Control": "no-store"}
# Threads share one core, so more at once would add connections and memory, and no speed.
_ANSWERS_AT_ONCE = 4

_Value = TypeVar("_Value")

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


class Workload:
    """One application's turns at the database, and the costly answers that it keeps."""

    def __init__(self) -> None:
        self.turns = threading.BoundedSemaphore(_ANSWERS_AT_ONCE)
        self._kept: dict[Hashable, tuple[Hashable, Any]] = {}
        self._making = threading.Lock()

    def kept(self, slot: Hashable, question: Hashable, make: Callable[[], _Value]) -> _Value:
        """Many requests that miss together wait for one to make it."""
        held = self._kept.get(slot)
        if held is None or held[0] != question:
            with self._making:
                held = self._kept.get(slot)
                if held is None or held[0] != question:
                    held = self._kept[slot] = question, make()
        return cast(_Value, held[1])


def json_response(
    document: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(_encode(document), status, _NEVER_CACHED | dict(headers or {}), JSON)


def reader_of(request: Request) -> Reader:
    reader: Reader = request.app.state.reader
    return reader


def turn(request: Request) -> AbstractContextManager[object]:
    """Hold this while making a page, so that many clients cost no more memory than a few."""
    workload: Workload = request.app.state.workload
    return workload.turns


def remembered(
    request: Request,
    view: View,
    slot: Hashable,
    make: Callable[[], _Value],
    question: Hashable = None,
) -> _Value:
    """For what costs more than a page to make, and holds until the head moves.

    An answer may hold megabytes, so slots are few, and each keeps only its latest answer.
    """
    workload: Workload = request.app.state.workload
    shown = view.head, view.generation.number, view.generation.published_at
    return workload.kept(slot, (shown, question), make)


def from_view(
    request: Request,
    present: Callable[[View], Response],
    generation: int | None = None,
    *,
    on_event_loop: bool = False,
) -> Response:
    """What `present` makes of the view, or 304 without calling it."""
    waiting = nullcontext() if on_event_loop else turn(request)
    with waiting, reader_of(request).view(generation) as view:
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


def install_handlers(app: FastAPI) -> None:
    expected = (
        *(InputError, NotFoundError, NothingPublishedError, RefusedError, StoreError),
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
        case InputError():
            return _failure(400, str(error))
        case NothingPublishedError():
            return _failure(503, str(error), _RETRY_SOON)
        case NotFoundError():
            return _failure(404, str(error))
        case StaleError():
            return json_response(Failure(Error("stale_revision", str(error))), 409)
        case RefusedError():
            return _failure(409, str(error))
        case StoreError() | NoFreeConnectionError():
            # The cause names the store's address, which is for the operator alone.
            _log.error("error: %s", error)
            return _failure(503, "the directory cannot be reached; try again soon", _RETRY_SOON)
    return _failure(500, "the server failed; its log says why")


def _failure(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return json_response(Failure(Error(_CODES.get(status, _CODES[400]), message)), status, headers)
