"""Routes for reviewers. They are off without a review token, and need it when there is one."""

import hmac
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from postos.directory import review_log, review_queue
from postos.directory.review_queue import review_item, review_items
from postos.domain.places.location import Candidate
from postos.domain.places.review import is_corroborated, witnesses
from postos.domain.station import Station
from postos.pipeline import review
from postos.pipeline.reading.answers import attributions, attributions_of
from postos.pipeline.surroundings import surroundings
from postos.pipeline.workspace import Workspace
from postos.web.answers import gives, in_turn, json_response, takes
from postos.web.parameters import (
    EXAMPLE_CNPJ,
    Acceptance,
    KeyInPath,
    LogQuery,
    QueueQuery,
    Rejection,
    Signed,
    Suggestion,
    body_as,
    degrees,
)
from postos.web.shapes import ReviewCase, ReviewLog, ReviewQueue, Suggested, cut

# Whole bodies, since the examples of the fields exclude each other.
_OF_THE_PIN = {"station": EXAMPLE_CNPJ, "reviewer": "reviewer-1"}
_OF_ANOTHER = _OF_THE_PIN | {"station": "EXEMP002000156", "candidate": "osm:node/2"}
_OF_A_POINT = _OF_THE_PIN | {"point": "-15.6037, -56.0859", "evidence": "site visit 88"}

_DRAWN_WITHIN_DEGREES = 0.0001
_PIN_FIELDS = (
    *("cnpj", "trade_name", "legal_name", "municipality", "uf"),
    *("latitude", "longitude", "location_quality", "location_doubt"),
)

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


@router.get("/queue", responses=gives(ReviewQueue), name="review_queue")
def waiting(request: Request, query: Annotated[QueueQuery, Query()]) -> Response:
    """The stations that wait for a person, worst first, with counts and private suggestions."""
    with in_turn(request) as view:
        page = review_queue.page(view, _asked(query), query.limit + 1, query.after)
        items, cursor = cut(review_items(view, page.cnpjs), query.limit, lambda item: item.cnpj)
        credits = attributions_of(view, items, [each for item in items for each in item.candidates])
    queue = ReviewQueue(cursor is not None, cursor, credits, items, page.total, page.by_reason)
    return json_response(queue)


@router.get("/stations/{key:path}", responses=gives(ReviewCase))
def case(request: Request, key: KeyInPath) -> Response:
    """Any station as a reviewer sees it, with its revision and its log."""
    with in_turn(request) as view:
        item, said = review_item(view, key)
        return json_response(ReviewCase(item, said, attributions_of(view, [item], item.candidates)))


@router.get("/log", responses=gives(ReviewLog))
def log(request: Request, query: Annotated[LogQuery, Query()]) -> Response:
    """Who accepted, rejected, suggested and undid what."""
    with in_turn(request) as view:
        cnpj = view.get(query.station).station.cnpj if query.station else None
        most = query.limit + 1
        found = review_log.latest(view.connection, cnpj, query.reviewer, most, query.after)
    entries, cursor = cut(found, query.limit, lambda entry: entry.id)
    return json_response(ReviewLog(cursor is not None, cursor, entries))


@router.post("/accept", responses=gives(Station), openapi_extra=takes(Acceptance, _OF_THE_PIN))
def accept(request: Request, body: Annotated[Acceptance, body_as(Acceptance)]) -> Response:
    """Mark a location as reviewed. It needs another source family within 150 m, or evidence."""
    point = None if body.point is None else degrees(body.point)
    return json_response(review.accept(*_signed(request, body), body.candidate, point))


@router.post("/reject", responses=gives(Station), openapi_extra=takes(Rejection, _OF_ANOTHER))
def reject(request: Request, body: Annotated[Rejection, body_as(Rejection)]) -> Response:
    """Bar a point from being a station's pin, until its address changes."""
    return json_response(review.reject(*_signed(request, body), body.candidate).station)


@router.post(
    "/reject/preview", responses=gives(review.Rejected), openapi_extra=takes(Rejection, _OF_ANOTHER)
)
def preview(request: Request, body: Annotated[Rejection, body_as(Rejection)]) -> Response:
    """What this rejection would lead to. Nothing is kept."""
    return json_response(review.reject(*_signed(request, body), body.candidate, dry_run=True))


@router.post("/suggest", responses=gives(Suggested), openapi_extra=takes(Suggestion, _OF_A_POINT))
def suggest(request: Request, body: Annotated[Suggestion, body_as(Suggestion)]) -> Response:
    """Propose a point, which stays private until it is accepted."""
    key = review.suggest(*_signed(request, body), degrees(body.point))
    return json_response(Suggested(key))


@router.post("/undo", responses=gives(Station), openapi_extra=takes(Signed, _OF_THE_PIN))
def undo(request: Request, body: Annotated[Signed, body_as(Signed)]) -> Response:
    """Take back the station's last verdict; a colleague's only with its `revision`."""
    return json_response(review.undo(*_signed(request, body))[0])


# Only the review screen uses the routes under /page, and they change with it.


@router.get("/page/pins", include_in_schema=False)
def queue_pins(request: Request, query: Annotated[QueueQuery, Query()]) -> Response:
    with in_turn(request) as view:
        queued = view.by_cnpj(review_queue.page(view, _asked(query), None, None).cnpjs).values()
        pinned = [station for station in queued if station.latitude is not None]
        credits = attributions_of(view, pinned)
    pins = [{name: getattr(station, name) for name in _PIN_FIELDS} for station in pinned]
    return json_response({"pins": pins, "attribution": credits})


@router.get("/page/stations/{key:path}", include_in_schema=False)
def case_in_full(
    request: Request, key: KeyInPath, query: Annotated[QueueQuery, Query()]
) -> Response:
    with in_turn(request) as view:
        item, said = review_item(view, key)
        around = surroundings(request.app.state.workspace, view, item.cnpj, item.candidates)
        anchor, credits = around.anchor, attributions_of(view, [item], item.candidates)
        credits += attributions((), ["cnefe"]) if anchor else []
        shown = {
            "station": item,
            "log": said,
            "place": review_queue.progress(view, _asked(query), item.cnpj),
            "support": [_support(each, item.candidates) for each in item.candidates],
            "rules": {measured.rule: measured.overall for measured in view.accuracy()},
            "attribution": credits,
            "records": around.records(),
            "boundary": _geometry(around.boundary_wkb),
            "street": anchor and _geometry(anchor.course_wkb),
            "address": anchor
            and {
                "latitude": anchor.latitude,
                "longitude": anchor.longitude,
                "radius_m": anchor.spread_m,
            },
        }
    return json_response(shown)


def _geometry(wkb: bytes) -> object:
    """As GeoJSON, without the detail that would make a boundary megabytes long."""
    import shapely  # slow to import

    return shapely.from_wkb(wkb).simplify(_DRAWN_WITHIN_DEGREES).__geo_interface__ if wkb else None


def _support(chosen: Candidate, candidates: Sequence[Candidate]) -> dict[str, object]:
    """What the gate would find, with the witnesses by their places among the candidates."""
    backing = witnesses(chosen, candidates)
    families = {each.family for each in (chosen, *backing)}
    return {
        "witnesses": [candidates.index(each) for each in backing],
        "is_corroborated": chosen.family != "review" and is_corroborated(families),
    }


def _asked(query: QueueQuery) -> review_queue.QueueFilter:
    return review_queue.QueueFilter(query.wanted(), query.reason, query.withheld)


def _signed(request: Request, body: Signed) -> tuple[Workspace, review.Submission]:
    said = review.Submission(body.station, body.reviewer, body.evidence, body.revision)
    return request.app.state.workspace, said
