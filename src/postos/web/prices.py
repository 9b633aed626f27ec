"""The route that finds the cheapest fuel."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from postos.directory.queries import prices
from postos.directory.queries.view import View
from postos.domain.dates import iso_date
from postos.pipeline.reading.credits import attributions_of
from postos.web.answers import from_view, json_response
from postos.web.openapi import gives_tagged
from postos.web.parameters import PricesQuery
from postos.web.shapes import PricePage

router = APIRouter(prefix="/v1", tags=["Prices"])


@router.get("/prices", responses=gives_tagged(PricePage))
def list_prices(request: Request, query: Annotated[PricesQuery, Query()]) -> Response:
    """Each station's latest price of each fuel, cheapest first; around a point if one is given."""
    area = prices.area_of(query.lat, query.lon, query.radius)
    search = prices.PriceSearch(query.wanted(), area, iso_date(query.since or ""))

    def present(view: View) -> Response:
        found = prices.cheapest(view, search, query.limit + 1, query.after)
        page, is_truncated = found[: query.limit], len(found) > query.limit
        return json_response(
            PricePage(
                generation=view.generation.number,
                truncated=is_truncated,
                next=prices.cursor_of(page[-1]) if is_truncated else None,
                attribution=attributions_of(page),
                stations=page,
                coverage=prices.coverage(view, search),
            )
        )

    return from_view(request, present)
