"""What a query string may hold. An unknown name is an error, so no typo passes for a filter."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from postos.directory.queries.mirroring import CHECKPOINT_PATTERN
from postos.domain.errors import InputError
from postos.domain.filters import FILTERS, TAKE_SEVERAL, StationFilter
from postos.domain.geo import MAX_WITHIN_M
from postos.domain.groups import Grouping
from postos.domain.review import QueueOrder

MAX_LIMIT = 1000
MAX_RADIUS_M = 100_000
_MAX_GENERATION = 2**31 - 1

Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
# Room for a hundred masked CNPJs between commas.
Texts = list[Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]]
GenerationNumber = Annotated[int, Field(ge=0, le=_MAX_GENERATION)]
Limit = Annotated[int, Field(ge=1, le=MAX_LIMIT, description="The most in a page.")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Paging(_Strict):
    limit: Limit = 100
    after: Text | None = Field(None, description="The `next` of the page before.")


def _parameter(name: str) -> Any:
    declared = FILTERS[name]
    text = Texts if name in TAKE_SEVERAL else Text
    bounded = text | None if declared.kind == "text" else declared.type
    return bounded, Field(getattr(StationFilter(), name), description=declared.meaning)


_FilterParameters = create_model("Filters", __base__=_Strict, **{n: _parameter(n) for n in FILTERS})


class Filters(_FilterParameters):  # type: ignore[misc, valid-type]
    """A route's query takes every filter by inheriting from this."""

    def wanted(self) -> StationFilter:
        return StationFilter(**{name: getattr(self, name) for name in FILTERS})


class PageQuery(Paging, Filters):
    format: Literal["json", "geojson"] = Field("json", description="`geojson` gives features.")
    generation: GenerationNumber | None = Field(
        None, description="Keeps every page on one generation; else the current one."
    )


class ListQuery(PageQuery):
    bbox: Text | None = Field(None, description="west,south,east,north in degrees.")

    def box(self) -> tuple[float, float, float, float] | None:
        if self.bbox is None:
            return None
        fault = InputError("bbox must be west,south,east,north in degrees, the lesser ones first")
        try:
            west, south, east, north = map(float, self.bbox.split(","))
        except ValueError:
            raise fault from None
        if not (-180 <= west <= east <= 180 and -90 <= south <= north <= 90):
            raise fault
        return west, south, east, north


class NearQuery(PageQuery):
    lat: float = Field(ge=-90, le=90, description="Latitude in degrees.")
    lon: float = Field(ge=-180, le=180, description="Longitude in degrees.")
    radius: float = Field(1000, ge=0, le=MAX_RADIUS_M, description="In metres.")
    approximate: bool = Field(
        False,
        description="Add stations without a pin, by their approximate position. They have an "
        "`approx_method`, and their `distance_m` may be off by `approx_radius_m`.",
    )


class AlongQuery(PageQuery):
    within: float = Field(1000, ge=0, le=MAX_WITHIN_M, description="Metres from the route.")


class SummaryQuery(Paging, Filters):
    by: Grouping = Field("uf", description="What the stations of a group share.")
    generation: GenerationNumber | None = Field(None, description="Else the current one.")


class PricesQuery(Paging, Filters):
    lat: float | None = Field(None, ge=-90, le=90, description="Latitude in degrees.")
    lon: float | None = Field(None, ge=-180, le=180, description="Longitude in degrees.")
    radius: float | None = Field(None, ge=0, le=MAX_RADIUS_M, description="Metres; else 5,000.")
    since: Text | None = Field(None, description="Leaves out prices from before this day.")


class ChangesQuery(Paging, Filters):
    start: GenerationNumber | None = Field(
        None, alias="from", description="Else the one before `to`; 0 is the empty directory."
    )
    to: GenerationNumber | None = Field(None, description="Else the current generation.")
    since: str | None = Field(
        None,
        pattern=CHECKPOINT_PATTERN,
        description="In place of `from`: the `checkpoint` that a copy holds, or 0 for none.",
    )
    full: bool = Field(False, description="Also give `records` and `dropped`.")


class GenerationsQuery(_Strict):
    limit: Limit = 100
    after: GenerationNumber | None = Field(None, description="The `next` of the page before.")


class QueueQuery(Paging, Filters):
    withheld: bool = Field(True, description="Whether the matches of withheld rules are listed.")
    reason: Texts = Field([], description="Only those that wait for any of these reasons.")
    order: QueueOrder = Field("cnpj", description="`worst` puts the worst doubts first.")


class LogQuery(_Strict):
    station: Text | None = Field(None, description="A CNPJ or a station id.")
    reviewer: Text | None = Field(None, description="Only what this reviewer did.")
    limit: Limit = 100
    after: GenerationNumber | None = Field(None, description="The `next` of the page before.")
