"""What a query string may hold. An unknown name is an error, so no typo passes for a filter."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from postos.domain.errors import InputError
from postos.domain.filters import StationFilter

MAX_LIMIT = 1000
MAX_RADIUS_M = 100_000
_MAX_GENERATION = 2**31 - 1

Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
GenerationNumber = Annotated[int, Field(ge=0, le=_MAX_GENERATION)]
Limit = Annotated[int, Field(ge=1, le=MAX_LIMIT, description="Stations in a page.")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Paging(_Strict):
    limit: Limit = 100
    after: Text | None = Field(None, description="The `next` of the page before.")


class Filters(_Strict):
    uf: Text | None = Field(None, description="A state, such as SP.")
    city: Text | None = Field(None, description="A municipality's name or IBGE code.")
    brand: Text | None = Field(None, description="A sign or distributor, such as shell.")
    product: Text | None = Field(None, description="A fuel, such as gnv or diesel s10.")
    search: Text | None = Field(None, description="Words of the name, address or CNPJ.")
    min_quality: Text | None = Field(
        None, description="reviewed, osm-mapped, anp-reported, address-point or unknown."
    )
    current: bool = Field(False, description="Only those in their UF's latest snapshot.")
    all: bool = Field(False, description="Also those that have a successor.")

    def wanted(self) -> StationFilter:
        return StationFilter(*(getattr(self, name) for name in StationFilter.__struct_fields__))


class PageQuery(Paging, Filters):
    format: Literal["json", "geojson"] = "json"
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


class ChangesQuery(Paging):
    start: GenerationNumber | None = Field(
        None, alias="from", description="Else the one before `to`; 0 is the empty directory."
    )
    to: GenerationNumber | None = Field(None, description="Else the current generation.")


class QueueQuery(Paging, Filters):
    withheld: bool = Field(False, description="Also the matches of withheld rules.")
