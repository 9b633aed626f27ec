"""Routes about prices over time. They answer from price files alone."""

from bisect import bisect_right
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from postos.directory.queries.past_prices import history, trend, why_no_price
from postos.directory.queries.view import View
from postos.domain.trends import TrendPoint
from postos.export.chart import trend_chart
from postos.pipeline.reading.answers import attributions
from postos.pipeline.reading.export import history_table
from postos.web.answers import from_view, gives_tagged
from postos.web.parameters import PastPricesQuery, TrendQuery
from postos.web.shapes import HistoryPage, TrendPage, cut, page_members

router = APIRouter(prefix="/v1", tags=["Prices"])

_SVG = "image/svg+xml"
_TREND_OR_CHART = gives_tagged(TrendPage)
_TREND_OR_CHART[200]["content"][_SVG] = {"schema": {"type": "string"}}


@router.get("/prices/history", responses=gives_tagged(HistoryPage))
def price_history(request: Request, query: Annotated[PastPricesQuery, Query()]) -> Response:
    """Every price, oldest first, with the town and brand that the survey gave on its day."""

    def present(view: View) -> object:
        rows, cursor = history(view, selection := query.selection(), query.limit, query.after)
        table = history_table(view, selection, rows)
        return HistoryPage(
            generation=table.generation,
            attribution=table.attribution,
            **page_members(cursor, None if rows else why_no_price(view, selection)),
            prices=rows,
            price_window=table.price_window,
        )

    return from_view(request, present, needs_stations=False)


@router.get("/trend", responses=_TREND_OR_CHART)
def price_trend(request: Request, query: Annotated[TrendQuery, Query()]) -> Response:
    """Prices by week or month, as figures or as a chart. A period without prices has no point."""

    def present(view: View) -> object:
        question = query.selection(), query.by, query.per
        found = view.kept("trend", partial(trend, view, *question), question)
        if query.format == "svg":
            return Response(trend_chart(found, query.language), media_type=_SVG)
        start = bisect_right(found.points, (query.after or "").rsplit(":", 2), key=_place)
        points, cursor = cut(found.points[start:], query.limit, lambda p: ":".join(_place(p)))
        return TrendPage(
            generation=view.generation.number,
            attribution=attributions((), ()),
            **page_members(cursor, None if points else why_no_price(view, query.selection())),
            points=points,
            price_window=found.window,
        )

    return from_view(request, present, needs_stations=False)


def _place(point: TrendPoint) -> list[str]:
    return [point.key, point.product, point.period_start]
