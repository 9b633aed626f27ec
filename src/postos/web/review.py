"""Routes for reviewers. They are off without a review token, and need it when there is one."""

import hmac
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from postos.domain.station import Station
from postos.pipeline import review
from postos.pipeline.credits import credits_for
from postos.web.answers import json_response, turn
from postos.web.bodies import Acceptance, Rejection, Suggestion, body_as
from postos.web.openapi import gives, takes
from postos.web.parameters import QueueQuery
from postos.web.shapes import ReviewQueue, Suggested, cut

_bearer = HTTPBearer(scheme_name="ReviewToken", auto_error=False)


async def _require_token(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> None:
    token: str = request.app.state.review_token
    if not token:
        raise HTTPException(403, "reviewing is off; start the server with POSTOS_REVIEW_TOKEN set")
    # Headers are decoded as Latin-1, so this gives back the bytes that were sent.
    if given is None or not hmac.compare_digest(
        given.credentials.encode("latin-1"), token.encode()
    ):
        message = "send the review token as `Authorization: Bearer TOKEN`"
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


router = APIRouter(prefix="/v1/review", tags=["Review"], dependencies=[Depends(_require_token)])


@router.get("/queue", responses=gives(ReviewQueue))
def review_queue(request: Request, query: Annotated[QueueQuery, Query()]) -> Response:
    """The stations that a person should look at, in CNPJ order, with private suggestions."""
    selection = query.wanted(), query.limit + 1, query.after
    with turn(request):
        found = review.queue(request.app.state.workspace, *selection, withheld=query.withheld)
    items, cursor = cut(found, query.limit)
    credits = credits_for(items, [candidate for item in items for candidate in item.candidates])
    return json_response(ReviewQueue(cursor is not None, cursor, credits, items))


@router.post("/accept", responses=gives(Station), openapi_extra=takes(Acceptance))
def accept(request: Request, body: Annotated[Acceptance, body_as(Acceptance)]) -> Response:
    """Mark a location as reviewed. It needs another source family within 150 m, or evidence."""
    station = review.accept(
        request.app.state.workspace,
        body.station,
        reviewer=body.reviewer,
        candidate=body.candidate,
        point=body.point.pair() if body.point else None,
        evidence=body.evidence,
    )
    return json_response(station)


@router.post("/reject", responses=gives(Station), openapi_extra=takes(Rejection))
def reject(request: Request, body: Annotated[Rejection, body_as(Rejection)]) -> Response:
    """Bar a point from being a station's pin, until its address changes."""
    station = review.reject(
        request.app.state.workspace,
        body.station,
        reviewer=body.reviewer,
        candidate=body.candidate,
        evidence=body.evidence,
    )
    return json_response(station)


@router.post("/suggest", responses=gives(Suggested), openapi_extra=takes(Suggestion))
def suggest(request: Request, body: Annotated[Suggestion, body_as(Suggestion)]) -> Response:
    """Propose a point, which stays private until it is accepted."""
    key = review.suggest(
        request.app.state.workspace,
        body.station,
        reviewer=body.reviewer,
        point=body.point.pair(),
        evidence=body.evidence,
    )
    return json_response(Suggested(key))
