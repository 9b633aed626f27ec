"""The documents that the API answers with. Fields may be added, never renamed or removed."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from postos.directory.queries import selecting
from postos.directory.queries.changes import Changes, Record
from postos.directory.queries.history import LocationRevision, PublishedGeneration, Revision
from postos.directory.review_queue import ReviewItem
from postos.directory.stations.records import RegistryRevision
from postos.domain.fields import Attribution, about, described
from postos.domain.fuels import (
    Price,
    PriceCoverage,
    PricedStation,
    PriceWindow,
    RoutePrice,
    Sample,
    Unsearched,
)
from postos.domain.groups import Group
from postos.domain.inspections import Inspection
from postos.domain.places.location import Candidate
from postos.domain.places.review import LogEntry
from postos.domain.states import Transition
from postos.domain.station import NearbyStation, RouteStation, Station, as_station_field
from postos.domain.trends import PastPrice, TrendPoint
from postos.export.accuracy import Coverage

_Row = TypeVar("_Row")
_Cursor = TypeVar("_Cursor")

Generation = Annotated[int, about("The generation that the answer is from", 7)]
PublishedAt = Annotated[
    str, about("When that generation was published, in UTC", "2026-06-01T09:30:00Z")
]
RolledBack = Annotated[bool, about("Whether readers are held on it by a rollback", False)]
Truncated = Annotated[bool, about("Whether there is another page", True)]
Next = Annotated[str | None, about("The `after` of the next page, if any", "11222333000181")]
Credits = Annotated[list[Attribution], described("The credits to show with this answer")]
Window = Annotated[PriceWindow | None, described("The days of its prices; null without any")]
Editions = Annotated[
    dict[str, str | None],
    about("By UF, the edition of its latest whole snapshot", {"RJ": "2026-06-01"}),
]


class Error(msgspec.Struct):
    code: Annotated[str, about("Stable, for programs to act on", "invalid_request")]
    message: Annotated[str, about("For people; its words may change", "lon: Field required")]
    reason: Annotated[str, about("Finer than `code`; more may be added", "no_town")]
    remedy: Annotated[str | None, about("What to do; `message` ends with it", "check the spelling")]


class Failure(msgspec.Struct):
    error: Annotated[Error, described("What went wrong")]


class Emptiness(msgspec.Struct):
    reason: Annotated[str, about("For programs; more may be added", "not_here")]
    message: Annotated[str, about("For people; its words may change", "No station matches.")]


class Page(msgspec.Struct, kw_only=True):
    generation: Generation
    truncated: Truncated
    next: Next
    attribution: Credits
    why_empty: Annotated[Emptiness | None, described("Why the page has no row; else null")]
    warnings: Annotated[
        Sequence[str],
        about("What was mended in the route, or is odd about it", ["2 points were passed over"]),
    ] = ()


def page_members(cursor: str | None, why_empty: selecting.Emptiness | None) -> dict[str, Any]:
    """What a page says of where it ends, as JSON or as GeoJSON."""
    why = why_empty and Emptiness(why_empty.reason, why_empty.message)
    return {"truncated": cursor is not None, "next": cursor, "why_empty": why}


class StationPage(Page, kw_only=True):
    """While `truncated`, more stations match: ask again with `after` set to `next`."""

    stations: Annotated[Sequence[Station], described("The stations of this answer")]


class NearbyPage(StationPage, kw_only=True):
    """Nearest first. While `truncated`, ask again with `after` set to `next`."""

    stations: Annotated[Sequence[NearbyStation], described("The stations of this answer")]


class RoutePage(StationPage, kw_only=True):
    """In travel order. While `truncated`, send the route again with `after` set to `next`."""

    stations: Annotated[Sequence[RouteStation], described("The stations of this answer")]


class PricePage(StationPage, kw_only=True):
    """Cheapest first, a station once for each fuel. `coverage` is of the whole search."""

    stations: Annotated[Sequence[PricedStation], described("The stations of this answer")]
    coverage: Annotated[PriceCoverage, described("How many of the stations searched have a price")]
    price_window: Window


class RoutePricePage(PricePage, kw_only=True):
    """Cheapest first. While `truncated`, send the route again with `after` set to `next`."""

    stations: Annotated[Sequence[RoutePrice], described("The stations of this answer")]
    unsearched: Annotated[Unsearched, described("Where stations without a pin were left out")]


class SummaryPage(Page, kw_only=True):
    """The largest group first. While `truncated`, ask again with `after` set to `next`."""

    groups: Annotated[list[Group], described("The groups of this page")]
    price_window: Window


class HistoryPage(Page, kw_only=True):
    """Oldest first. While `truncated`, ask again with `after` set to `next`."""

    prices: Annotated[list[PastPrice], described("The prices of this page")]
    price_window: Window


class TrendPage(Page, kw_only=True):
    """By key, fuel and period. While `truncated`, ask again with `after` set to `next`."""

    points: Annotated[list[TrendPoint], described("The figures of this page")]
    price_window: Window


class Point(msgspec.Struct):
    type: Annotated[Literal["Point"], about("As GeoJSON has it", "Point")]
    coordinates: Annotated[
        tuple[float, float], about("Longitude, then latitude", [-43.1221, -22.8942])
    ]


class Feature(msgspec.Struct):
    """The properties are the station's fields, with `distance_m` in a nearby search."""

    type: Annotated[Literal["Feature"], about("As GeoJSON has it", "Feature")]
    id: Annotated[str, as_station_field("station_id")]
    geometry: Annotated[Point | None, described("The pin, if there is one")]
    properties: Annotated[Station, described("The station's fields")]


class FeatureCollection(Page, kw_only=True):
    type: Annotated[Literal["FeatureCollection"], about("As GeoJSON has it", "FeatureCollection")]
    features: Annotated[list[Feature], described("One for each station")]


class StationDetail(Station, frozen=True, gc=False, kw_only=True):
    """A station with its history, and every candidate point with why it won or lost."""

    candidates: Annotated[
        tuple[Candidate, ...], described("Every point that a source offers for it, best first")
    ]
    review_reasons: Annotated[
        tuple[str, ...], about("Why a person should look at it", ["conflicting_evidence"])
    ]
    history: Annotated[list[Revision], described("What readers saw, generation by generation")]
    location_revisions: Annotated[list[LocationRevision], described("Each pin that it has had")]
    transitions: Annotated[list[Transition], described("What moved its three states")]
    conflict: Annotated[
        str | None,
        about(
            "How two registry files disagree about it", "api.json (2026-06-01) gives brand 'ALE'"
        ),
    ]
    generation: Generation
    attribution: Credits
    registry_history: Annotated[
        list[RegistryRevision], described("What ANP said, edition by edition")
    ]
    prices: Annotated[list[Price], described("Its current prices, newest first")]
    price_window: Window
    samples: Annotated[list[Sample], described("What ANP's monitoring found, newest first")]
    inspections: Annotated[list[Inspection], described("ANP's documents, newest first")]
    inspections_note: Annotated[
        str | None, about("The warning to show with them", "These are no final judgment.")
    ]
    explanation: Annotated[
        str,
        about(
            "In English: where the pin came from, or why there is none and what to do",
            "The pin is ANP's own point.",
        ),
    ]


class ChangesPage(Changes, frozen=True, kw_only=True):
    """Each station is under one heading, and its `fields` hold all that differs."""

    from_generation: Annotated[int, about("The generation compared from; 0 is the empty one", 6)]
    to_generation: Annotated[int, about("Pass it as `to` when asking for the next page", 7)]
    truncated: Truncated
    next: Next
    attribution: Credits
    checkpoint: Annotated[str, about("The next `since`, once every page is stored", "7-5e1f09ab")]
    reset: Annotated[bool, about("Whether a copy must be emptied before the first page", False)]
    records: Annotated[list[Record], described("With `full=true`, the stations to store")]
    dropped: Annotated[
        list[str], about("With `full=true`, the CNPJs to delete if held", ["11222333000181"])
    ]
    editions: Editions
    errors_p95_m: Annotated[
        dict[str, float], about("Each record's `error_p95_m`, by `error_key`", {"anp_point": 48.0})
    ]
    prices: Annotated[
        dict[str, list[Price]],
        described("With `prices=true`, by CNPJ, what replaces all its prices: each fuel's latest"),
    ]
    price_window: Annotated[
        PriceWindow | None, described("With `prices=true`, the days of the current ones")
    ]


class GenerationsPage(msgspec.Struct):
    """`generation` is the one that readers see, which after a rollback is not the newest."""

    generation: Generation
    rolled_back: RolledBack
    truncated: Truncated
    next: Next
    generations: Annotated[list[PublishedGeneration], described("Newest first")]


class Lookup(msgspec.Struct):
    """The stations are in the order asked, each once."""

    generation: Generation
    attribution: Credits
    stations: Annotated[list[Station], described("The stations of this answer")]
    missing: Annotated[list[str], about("The keys that no station has", ["11222333000181"])]
    invalid: Annotated[
        dict[str, str], about("The keys that are malformed, and how", {"123": "not a CNPJ"})
    ]


class CoverageReport(Coverage, frozen=True):
    """Stations by tier, in all and by UF, without those that have a successor."""

    generation: Generation
    published_at: PublishedAt
    coverage: Annotated[dict[str, Coverage], described("By UF")]


class ReviewQueue(msgspec.Struct):
    truncated: Truncated
    next: Next
    attribution: Credits
    stations: Annotated[Sequence[ReviewItem], described("The stations of this answer")]
    total: Annotated[int, about("How many of the stations asked for wait, on all pages", 42)]
    by_reason: Annotated[
        dict[str, int],
        about("How many wait for each reason, whichever was asked for", {"l1_match": 40}),
    ]


class ReviewLog(msgspec.Struct):
    """While `truncated`, ask again with `after` set to `next`."""

    truncated: Truncated
    next: Annotated[int | None, about("The `after` of the next page, if any", 12)]
    entries: Annotated[list[LogEntry], described("Newest first")]


class ReviewCase(msgspec.Struct):
    station: Annotated[ReviewItem, described("Whether or not it is queued")]
    log: Annotated[list[LogEntry], described("What reviewers said of it, oldest first")]
    attribution: Credits


class Suggested(msgspec.Struct):
    candidate: Annotated[
        str, about("The key by which to accept or reject it", "suggestion:5e1f09ab")
    ]


def cut(
    found: list[_Row], limit: int, cursor_of: Callable[[_Row], _Cursor]
) -> tuple[list[_Row], _Cursor | None]:
    """A page and its cursor, from a query that asked for one row more than `limit`."""
    return found[:limit], cursor_of(found[limit - 1]) if len(found) > limit else None
