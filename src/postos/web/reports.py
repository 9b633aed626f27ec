"""Routes about the directory as a whole: coverage, accuracy and health."""

from datetime import UTC, datetime

import msgspec
from fastapi import APIRouter, Request, Response

from postos.directory.queries.freshness import editions_shown, freshness_of
from postos.directory.queries.view import View
from postos.export.accuracy import AccuracyReport, accuracy_report
from postos.web.answers import from_view, json_response, reader_of
from postos.web.openapi import gives, gives_tagged
from postos.web.shapes import CoverageReport, Health

router = APIRouter(prefix="/v1", tags=["Directory"])


@router.get("/coverage", responses=gives_tagged(CoverageReport))
def coverage(request: Request) -> Response:
    """How many stations have a pin, by UF and tier."""

    def present(view: View) -> Response:
        return json_response(msgspec.convert(_report(view), CoverageReport, from_attributes=True))

    return from_view(request, present)


@router.get("/accuracy", responses=gives_tagged(AccuracyReport))
def accuracy(request: Request) -> Response:
    """The measured error of each locating rule, with the coverage."""
    return from_view(request, lambda view: json_response(_report(view)))


@router.get("/health", responses=gives(Health))
def health(request: Request) -> Response:
    """Whether the directory can be read, and how old its data is."""
    with reader_of(request).view() as view:
        editions = view.kept("editions", lambda: editions_shown(view))
        shown, age = view.generation, freshness_of(editions, datetime.now(UTC))
        return json_response(
            Health("ok", shown.number, shown.published_at, view.head.rolled_back, *age)
        )


def _report(view: View) -> AccuracyReport:
    shown = view.generation
    return accuracy_report(
        shown.number,
        shown.published_at,
        shown.coverage,
        view.accuracy(),
        view.approximate_accuracy(),
    )
