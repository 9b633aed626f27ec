"""Routes about the directory as a whole: what changed in it, its coverage, accuracy and health."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response

from postos.directory.queries.changes import (
    Comparison,
    by_kind,
    checkpoint,
    errors_by_key,
    generation_held,
    records,
    span,
)
from postos.directory.queries.history import generations_before
from postos.directory.queries.prices import latest_prices, repriced
from postos.directory.queries.view import View
from postos.domain.errors import InputError
from postos.domain.identity.cnpj import parse_cnpj
from postos.export.accuracy import AccuracyReport
from postos.pipeline.reading.answers import accuracy_of, attributions, attributions_of
from postos.pipeline.reading.health import Health, health
from postos.web.answers import from_view, gives, gives_tagged, json_response, reader_of
from postos.web.parameters import ChangesQuery, PagingByNumber
from postos.web.shapes import ChangesPage, CoverageReport, GenerationsPage, cut

router = APIRouter(prefix="/v1", tags=["Directory"])


@router.get("/changes", responses=gives_tagged(ChangesPage))
def changes(request: Request, query: Annotated[ChangesQuery, Query()]) -> Response:
    """What differs between two generations, each station under one heading.

    To keep a copy, ask with `full=true` and `since` set to the last `checkpoint`, at first 0.
    """
    return from_view(request, lambda view: _page_of_changes(view, query))


@router.get("/generations", responses=gives_tagged(GenerationsPage))
def generations(request: Request, query: Annotated[PagingByNumber, Query()]) -> Response:
    """Every generation with its cause and editions, newest first."""

    def present(view: View) -> GenerationsPage:
        found = generations_before(view.connection, query.after, query.limit + 1)
        shown, cursor = cut(found, query.limit, lambda generation: str(generation.number))
        number, rolled_back = view.generation.number, view.head.rolled_back
        return GenerationsPage(number, rolled_back, cursor is not None, cursor, shown)

    return from_view(request, present)


def _page_of_changes(view: View, query: ChangesQuery) -> ChangesPage:
    (start, end), wanted = _span(view, query), query.wanted()
    after = parse_cnpj(query.after) if query.after else ""
    replacements, cursor = Comparison(view, start, end, wanted).page(after, query.limit)
    target, priced = view.at(end), list[str]()
    if query.prices and start:
        # The page ends wherever the first of the two lists is full.
        waiting = [cnpj for cnpj in repriced(target, start, wanted) if cnpj > after]
        if len(waiting) > query.limit:
            cursor = min(filter(None, (cursor, waiting[query.limit - 1])))
        priced = [cnpj for cnpj in waiting if cnpj <= (cursor or cnpj)]
        replacements = [each for each in replacements if each.cnpj <= (cursor or each.cnpj)]
    whole = records(target, replacements) if query.full else []
    cnpjs = {*priced, *(record.station.cnpj for record in whole)}
    credits = attributions_of(view, [record.station for record in whole])
    # A change shows the pins before and after, whether or not its record comes with it.
    licenses = (row["location_license"] for r in replacements for row in (r.old, r.new) if row)
    credits += [credit for credit in attributions(licenses, ()) if credit not in credits]
    return ChangesPage(
        from_generation=start,
        to_generation=end,
        **by_kind(replacements),
        truncated=cursor is not None,
        next=cursor,
        attribution=credits,
        checkpoint=checkpoint(target, wanted, query.prices),
        reset=start == 0,
        records=whole,
        dropped=[r.cnpj for r in replacements if query.full and not r.is_selected],
        editions={uf: day or None for uf, day in target.generation.editions.items()},
        errors_p95_m=errors_by_key(target.generation),
        prices=latest_prices(target, cnpjs, wanted) if query.prices else {},
        price_window=target.price_window() if query.prices else None,
    )


def _span(view: View, query: ChangesQuery) -> tuple[int, int]:
    if query.prices and not query.full:
        raise InputError("`prices` is for keeping a copy", "give `full=true` with it")
    if query.since is not None and query.start is not None:
        raise InputError("`since` and `from` each say where to start", "give one of them")
    if query.since is not None:
        _, end = span(view, 0, query.to)
        return generation_held(view, query.since, query.wanted(), query.prices), end
    if query.to is None and view.head.rolled_back and (query.start or 0) > view.generation.number:
        raise InputError(
            f"readers were rolled back to generation {view.generation.number}",
            "start again with from=0, or follow with `since`, which undoes a rollback's changes",
        )
    return span(view, query.start, query.to)


@router.get("/coverage", responses=gives_tagged(CoverageReport))
def coverage(request: Request) -> Response:
    """How many stations have a pin, by UF and tier."""

    def present(view: View) -> CoverageReport:
        return msgspec.convert(accuracy_of(view), CoverageReport, from_attributes=True)

    return from_view(request, present)


@router.get("/accuracy", responses=gives_tagged(AccuracyReport))
def accuracy(request: Request) -> Response:
    """The measured error of each locating rule, with the coverage."""
    return from_view(request, accuracy_of)


@router.get("/health", responses=gives(Health), name="health")
def health_of_data(request: Request) -> Response:
    """Whether the directory can be read, how old its data is, and what needs a person."""
    with reader_of(request).view() as view:
        return json_response(health(view))
