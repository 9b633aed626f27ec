"""What a query string or a body may hold. An unknown name is an error, so that no typo passes."""

from typing import Annotated, Any, Literal

import msgspec
from fastapi import Depends, HTTPException, Path, Request
from pydantic import BaseModel, ConfigDict, Field, create_model
from starlette.requests import ClientDisconnect

from postos.directory.queries.changes import CHECKPOINT_PATTERN
from postos.domain.dates import optional_day
from postos.domain.errors import InputError
from postos.domain.fields import about
from postos.domain.filters import FILTERS, TAKE_SEVERAL, Circle, Selection, StationFilter, place_of
from postos.domain.groups import Grouping
from postos.domain.places.geo import MAX_WITHIN_M
from postos.domain.places.review import Fix
from postos.domain.text import parse_degrees, parse_point
from postos.domain.trends import Language, Period, TrendGrouping

MAX_LIMIT = 1000
MAX_RADIUS_M = 100_000
_MAX_GENERATION = 2**31 - 1

Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
# Room for a hundred masked CNPJs between commas.
Texts = list[Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]]
GenerationNumber = Annotated[int, Field(ge=0, le=_MAX_GENERATION)]
Limit = Annotated[int, Field(ge=1, le=MAX_LIMIT, description="The most in a page.")]
Bbox = Annotated[Text | None, Field(description="west,south,east,north in degrees.")]
Format = Annotated[Literal["json", "geojson"], Field(description="`geojson` gives features.")]
Within = Annotated[float, Field(ge=0, le=MAX_WITHIN_M, description="Metres from the route.")]
Since = Annotated[Text | None, Field(description="Prices from this day on; else the current ones.")]

MAX_BODY_BYTES = 16 * 1024
# Enough for a route's 100,000 points as GeoJSON.
MAX_ROUTE_BYTES = 4 * 1024 * 1024
MAX_LOOKUP_KEYS = 1000
# Enough for that many station ids, each on an indented line.
MAX_LOOKUP_BYTES = 128 * 1024

# The examples of requests work on a directory built from examples/.
EXAMPLE_CNPJ = "EXEMP001000101"
_KEY = "A CNPJ, masked or not, or a station id"
StationKey = Annotated[str, msgspec.Meta(max_length=64), about(_KEY, EXAMPLE_CNPJ)]
KeyInPath = Annotated[
    str,
    Path(max_length=64, description=_KEY, openapi_examples={"cnpj": {"value": EXAMPLE_CNPJ}}),
]
_OWN_POINT = about("A point of your own, also as pasted from a map", "-22.8942, -43.1221")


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


class SelectionQuery(Paging, Filters):
    """Each route adds the parameters that it takes, and says how they change the selection."""

    def selection(self) -> Selection:
        return Selection(self.wanted())


class PageQuery(SelectionQuery):
    format: Format = "json"
    generation: GenerationNumber | None = Field(
        None, description="Keeps every page on one generation; else the current one."
    )

    def selection(self) -> Selection:
        return super().selection()._replace(generation=self.generation)


class ListQuery(PageQuery):
    bbox: Bbox = None

    def selection(self) -> Selection:
        return super().selection()._replace(place=place_of(bbox=self.bbox))


class NearQuery(PageQuery):
    lat: float = Field(
        ge=-90, le=90, description="Latitude in degrees.", json_schema_extra={"example": -15.6036}
    )
    lon: float = Field(
        ge=-180,
        le=180,
        description="Longitude in degrees.",
        json_schema_extra={"example": -56.0858},
    )
    radius: float = Field(1000, ge=0, le=MAX_RADIUS_M, description="In metres.")
    approximate: bool = Field(
        False,
        description="Add stations without a pin, by their approximate position. They have an "
        "`approx_method`, and their `distance_m` may be off by `approx_radius_m`.",
    )

    def selection(self) -> Selection:
        place = Circle(self.lat, self.lon, self.radius, self.approximate)
        return super().selection()._replace(place=place)


class AlongQuery(PageQuery):
    within: Within = 1000


class SummaryQuery(SelectionQuery):
    by: Grouping = Field("uf", description="What the stations of a group share.")
    generation: GenerationNumber | None = Field(None, description="Else the current one.")
    since: Since = None

    def selection(self) -> Selection:
        return Selection(self.wanted(), since=optional_day(self.since), generation=self.generation)


class _PricesInPlace(SelectionQuery):
    lat: float | None = Field(None, ge=-90, le=90, description="Latitude in degrees.")
    lon: float | None = Field(None, ge=-180, le=180, description="Longitude in degrees.")
    radius: float | None = Field(None, ge=0, le=MAX_RADIUS_M, description="Metres; else 5,000.")
    bbox: Bbox = None
    since: Since = None

    def selection(self) -> Selection:
        place = place_of(self.lat, self.lon, self.radius, self.bbox)
        return Selection(self.wanted(), place, "price", optional_day(self.since))


class PricesQuery(_PricesInPlace):
    format: Format = "json"


class RoutePricesQuery(SelectionQuery):
    within: Within = 1000
    since: Since = None
    format: Format = "json"

    def selection(self) -> Selection:
        return Selection(self.wanted(), None, "price", optional_day(self.since))


class PastPricesQuery(_PricesInPlace):
    since: Text | None = Field(None, description="From this day on; else from the first.")
    as_of: Text | None = Field(None, description="Up to this day; else to the last.")

    def selection(self) -> Selection:
        return super().selection()._replace(as_of=optional_day(self.as_of))


class TrendQuery(PastPricesQuery):
    limit: Limit = MAX_LIMIT
    by: TrendGrouping = Field("all", description="What the stations of a group share.")
    per: Period = Field("week", description="Weeks run from Sunday to Saturday.")
    format: Literal["json", "svg"] = Field("json", description="`svg` draws all pages as a chart.")
    language: Language = Field("en", description="Of the chart.")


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
    prices: bool = Field(False, description="With `full`, also give `prices`.")


class PagingByNumber(_Strict):
    limit: Limit = 100
    after: GenerationNumber | None = Field(None, description="The `next` of the page before.")


class QueueQuery(Paging, Filters):
    withheld: bool = Field(True, description="Whether the matches of withheld rules are listed.")
    reason: Texts = Field([], description="Only those that wait for any of these reasons.")


class LogQuery(PagingByNumber):
    station: Text | None = Field(None, description="A CNPJ or a station id.")
    reviewer: Text | None = Field(None, description="Only what this reviewer did.")


class CaptureRequest(Fix, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where a device says that it was, in WGS 84. `taken_at` needs its UTC offset."""

    station: StationKey


class LookupRequest(msgspec.Struct, forbid_unknown_fields=True):
    keys: Annotated[
        list[StationKey],
        msgspec.Meta(max_length=MAX_LOOKUP_KEYS),
        about("CNPJs, masked or not, and station ids", ["EX.EMP.001/0001-01"]),
    ]
    generation: Annotated[int | None, about("Else the current one", None)] = None


class Position(msgspec.Struct, forbid_unknown_fields=True):
    """Numbers, or text such as `-22,98`."""

    latitude: Annotated[float | str, about("Degrees north on WGS 84", -22.8942)]
    longitude: Annotated[float | str, about("Degrees east on WGS 84", -43.1221)]


def degrees(point: Position | str) -> tuple[float, float]:
    if isinstance(point, str):
        return parse_point(point)
    latitude, longitude = (
        parse_degrees(value.strip()) if isinstance(value, str) else value
        for value in (point.latitude, point.longitude)
    )
    return latitude, longitude


class Signed(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """With the station's `revision`, it is refused if the station has changed since."""

    station: StationKey
    reviewer: Annotated[str, about("Who decides; it is kept in the log", "reviewer-1")]
    evidence: Annotated[str, about("How you know it", "site visit 88")] = ""
    revision: Annotated[str | None, about("The station's, as you saw it", "0-5e1f09ab")] = None


class Rejection(Signed, kw_only=True):
    """Without a `candidate` key it is of the pin, or else of the best candidate."""

    candidate: Annotated[str | None, about("A candidate's `key`", "osm:node/1")] = None


class Acceptance(Rejection, kw_only=True):
    """Of the pin, a `candidate` by its key, or a `point` of your own, which needs `evidence`."""

    point: Annotated[Position | str | None, _OWN_POINT] = None


class Suggestion(Signed, kw_only=True):
    point: Annotated[Position | str, _OWN_POINT]


def body_as(shape: type[msgspec.Struct], max_bytes: int = MAX_BODY_BYTES) -> Any:
    """A dependency that decodes the request's JSON as `shape`."""

    async def decoded(request: Request) -> msgspec.Struct:
        try:
            return msgspec.json.decode(await _read(request, max_bytes), type=shape)
        except (msgspec.DecodeError, UnicodeError, ClientDisconnect) as error:
            raise InputError(f"the body is not valid: {error!s:.200}") from None

    return Depends(decoded)


async def route_body(request: Request) -> bytes:
    try:
        return await _read(request, MAX_ROUTE_BYTES)
    except ClientDisconnect:
        raise InputError("the body was cut short") from None


async def _read(request: Request, max_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise HTTPException(413, f"a body holds at most {max_bytes:,} bytes")
    return bytes(body)
