"""The documents that the API answers with. Fields may be added, never renamed or removed."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeVar

import msgspec

from postos.directory.inputs.differences import RegistryRevision
from postos.directory.queries.changes import Changes
from postos.directory.queries.history import LocationRevision, PublishedGeneration, Revision
from postos.directory.queries.mirroring import Record
from postos.domain.attribution import Attribution
from postos.domain.fields import about
from postos.domain.groups import Group
from postos.domain.location import Candidate
from postos.domain.prices import Price, PriceCoverage, PricedStation
from postos.domain.quality import Sample
from postos.domain.states import Transition
from postos.domain.station import NearbyStation, RouteStation, Station
from postos.export.accuracy import Coverage
from postos.pipeline.review import ReviewItem

_Listed = TypeVar("_Listed", bound=Station)


class Error(msgspec.Struct):
    code: str
    message: str


class Failure(msgspec.Struct):
    error: Error


class Page(msgspec.Struct):
    generation: int
    truncated: bool
    next: str | None
    attribution: list[Attribution]


class StationPage(Page):
    """While `truncated`, more stations match: ask again with `after` set to `next`."""

    stations: Sequence[Station]


class NearbyPage(StationPage):
    """Nearest first. While `truncated`, ask again with `after` set to `next`."""

    stations: Sequence[NearbyStation]


class RoutePage(StationPage):
    """In travel order. While `truncated`, send the route again with `after` set to `next`."""

    stations: Sequence[RouteStation]


class PricePage(StationPage):
    """Cheapest first, a station once for each fuel. `coverage` is of the whole search."""

    stations: Sequence[PricedStation]
    coverage: PriceCoverage


class SummaryPage(Page):
    """The largest group first. While `truncated`, ask again with `after` set to `next`."""

    groups: list[Group]


class Point(msgspec.Struct):
    type: Literal["Point"]
    coordinates: tuple[float, float]


class Feature(msgspec.Struct):
    """The properties are the station's fields, with `distance_m` in a nearby search."""

    type: Literal["Feature"]
    id: str
    geometry: Point | None
    properties: Station


class FeatureCollection(Page):
    type: Literal["FeatureCollection"]
    features: list[Feature]


class StationDetail(Station, frozen=True, gc=False):
    """A station with its history, and every candidate point with why it won or lost."""

    candidates: tuple[Candidate, ...]
    review_reasons: tuple[str, ...]
    history: list[Revision]
    location_revisions: list[LocationRevision]
    transitions: list[Transition]
    conflict: str | None
    generation: int
    attribution: list[Attribution]
    registry_history: list[RegistryRevision]
    prices: list[Price]
    samples: list[Sample]
    explanation: str
    """In English: where the pin came from, or why there is none and what to do."""


class ChangesPage(Changes, frozen=True, kw_only=True):
    """A station may be under several headings, and is on one page only."""

    from_generation: Annotated[int, about("The generation compared from; 0 is the empty one", 6)]
    to_generation: Annotated[int, about("Pass it as `to` when asking for the next page", 7)]
    truncated: bool
    next: str | None
    attribution: list[Attribution]
    checkpoint: Annotated[str, about("The next `since`, once every page is stored", "7-5e1f09ab")]
    reset: Annotated[bool, about("Whether a copy must be emptied before the first page", False)]
    records: Annotated[list[Record], about("With `full=true`, the stations to store", [])]
    dropped: Annotated[
        list[str], about("With `full=true`, the CNPJs to delete if held", ["11222333000181"])
    ]
    editions: dict[str, str | None]
    errors_p95_m: Annotated[
        dict[str, float], about("Each record's `error_p95_m`, by `error_key`", {"anp_point": 48.0})
    ]


class GenerationsPage(msgspec.Struct):
    """`generation` is the one that readers see, which after a rollback is not the newest."""

    generation: int
    rolled_back: bool
    truncated: bool
    next: str | None
    generations: Annotated[list[PublishedGeneration], msgspec.Meta(description="Newest first")]


class Lookup(msgspec.Struct):
    """The stations are in the order asked, each once."""

    generation: int
    attribution: list[Attribution]
    stations: list[Station]
    missing: Annotated[list[str], about("The keys that no station has", ["11222333000181"])]
    invalid: Annotated[
        dict[str, str], about("The keys that are malformed, and how", {"123": "not a CNPJ"})
    ]


class CoverageReport(Coverage, frozen=True):
    """Stations by tier, in all and by UF, without those that have a successor."""

    generation: int
    published_at: str
    coverage: dict[str, Coverage]


class Health(msgspec.Struct):
    """`age_s` is that of the stalest UF's snapshot, and null if one is undated."""

    status: Literal["ok"]
    generation: int
    published_at: str
    rolled_back: bool
    editions: dict[str, str | None]
    age_s: int | None


class ReviewQueue(msgspec.Struct):
    truncated: bool
    next: str | None
    attribution: list[Attribution]
    stations: Sequence[ReviewItem]


class Suggested(msgspec.Struct):
    candidate: str


def cut(found: Sequence[_Listed], limit: int) -> tuple[Sequence[_Listed], str | None]:
    """A page and its cursor, from a query that asked for one station more than `limit`."""
    return found[:limit], found[limit - 1].cnpj if len(found) > limit else None
