"""Every failure in one shape: a status, a stable code and a line for people."""

import logging
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import TimeoutError as NoFreeConnectionError
from starlette.exceptions import HTTPException

from postos.domain.errors import (
    InputError,
    NotFoundError,
    NothingPublishedError,
    RefusedError,
    StaleError,
    StoreError,
)
from postos.web.answers import json_response
from postos.web.shapes import Error, Failure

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
