"""Routes about the directory as a whole: changes, coverage, accuracy and health."""

from datetime import UTC, datetime
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response

from postos.directory.queries import history
from postos.directory.queries.freshness import freshness
from postos.directory.queries.view import View
from postos.domain.cnpj import parse_cnpj
from postos.export.accuracy import AccuracyReport, accuracy_report
from postos.web.answers import from_view, json_response, reader_of
from postos.web.openapi import gives, gives_tagged
from postos.web.parameters import ChangesQuery, Paging
from postos.web.shapes import ChangesPage, CoverageReport, Health

router = APIRouter(prefix="/v1", tags=["Directory"])


@router.get("/changes", responses=gives_tagged(ChangesPage))
def changes(request: Request, query: Annotated[ChangesQuery, Query()]) -> Response:
    """What was added, changed, absent, succeeded or moved between two generations."""

    def present(view: View) -> Response:
        return json_response(_page_of_changes(history.changes(view, query.start, query.to), query))

    return from_view(request, present)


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
        shown, age = view.generation, freshness(view, datetime.now(UTC))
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


def _page_of_changes(found: history.Changes, paging: Paging) -> ChangesPage:
    after = parse_cnpj(paging.after) if paging.after else ""
    headings: dict[str, list[history.Change]] = {k: getattr(found, k) for k in history.KINDS}
    ahead = sorted({c.cnpj for listed in headings.values() for c in listed if c.cnpj > after})
    shown, truncated = set(ahead[: paging.limit]), len(ahead) > paging.limit
    return ChangesPage(
        found.from_generation,
        found.to_generation,
        **{kind: [c for c in listed if c.cnpj in shown] for kind, listed in headings.items()},
        truncated=truncated,
        next=max(shown) if truncated else None,
    )
