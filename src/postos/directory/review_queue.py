"""Which stations wait for a reviewer, in what order, and how a reviewer sees each."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, and_, case, func, literal_column, or_, select

from postos.directory import review_log
from postos.directory.queries.conditions import HAS_NO_SUCCESSOR, in_generation
from postos.directory.queries.view import EVERY_STATION, Explained, View, checked_limit
from postos.directory.stores import schema
from postos.directory.stores.store import in_parts, may
from postos.domain.errors import InputError
from postos.domain.fields import about, described
from postos.domain.filters import StationFilter, split_values
from postos.domain.places.geo import geodesic_m
from postos.domain.places.location import Candidate
from postos.domain.places.review import (
    DOUBTS,
    REASONS,
    RULE_WITHHELD,
    SUGGESTION,
    LogEntry,
    revision,
    usable_point,
)
from postos.domain.station import Station

_versions = schema.station_versions.c
# Written out as in the partial indexes, which a bound value would hide from the planner.
_HAS_REASONS = _versions.review_reasons != literal_column("'[]'")
_IS_WITHHELD = _versions.reason == literal_column(f"'{RULE_WITHHELD}'")
_FLAGS = (
    *(_versions.cnpj, _versions.review_reasons, _versions.reason),
    *(_versions.location_quality, _versions.from_generation),
    case((_versions.location_doubt.is_not(None), _versions.candidates)).label("doubted"),
    case((_versions.location_doubt == "far_from_street", _versions.street_distance_m)).label(
        "off_m"
    ),
)
_REVIEW_GENERATIONS = select(schema.generations.c.number).where(
    schema.generations.c.cause == "review"
)
_NEARBY_DEGREES = 0.001
_Flags = Row[*tuple[Any, ...]]


class QueueFilter(NamedTuple):
    """Which part of the queue a reviewer asks for."""

    stations: StationFilter = StationFilter()
    reasons: Collection[str] = ()
    withheld: bool = True


class Page(NamedTuple):
    cnpjs: list[str]
    total: int
    by_reason: dict[str, int]
    """Whichever reasons were asked for, so that a reviewer sees what else there is."""
    passed: list[str]
    """The CNPJs before this page."""


class _Place(NamedTuple):
    """Sorts the worst first."""

    rank: int
    negative_gap_m: float
    cnpj: str


def page(view: View, asked: QueueFilter, limit: int | None, after: str | None) -> Page:
    """It reads the flags of the waiting stations, and nothing of the others."""
    wanted = _known_reasons(asked.reasons)
    rows = _flagged(view, asked.stations)
    waiting = _reasons(view, rows, asked.withheld or RULE_WITHHELD in wanted)
    counts = Counter(reason for reasons in waiting.values() for reason in reasons)
    rows = [r for r in rows if r.cnpj in waiting and (not wanted or wanted & {*waiting[r.cnpj]})]
    last = [_flags_of(view, view.get(after).station.cnpj)] if after else []
    places = _places(view, [*rows, *last])
    ordered = sorted(places[row.cnpj] for row in rows)
    start = bisect_right(ordered, places[last[0].cnpj]) if last else 0
    cnpjs = [place.cnpj for place in ordered]
    return Page(
        cnpjs=cnpjs[start:][: checked_limit(limit)],
        total=len(rows),
        by_reason={reason: counts[reason] for reason in sorted(counts, key=_rank)},
        passed=cnpjs[:start],
    )


class Progress(msgspec.Struct):
    number: int | None
    """The station's place in the queue, from 1, if it is in it."""
    total: int
    previous: str | None
    next: str | None
    """After the last station, the first that was skipped."""


def progress(view: View, asked: QueueFilter, cnpj: str) -> Progress:
    found = page(view, asked, 1, cnpj)
    earlier = [each for each in found.passed if each != cnpj]
    return Progress(
        number=len(found.passed) if cnpj in found.passed else None,
        total=found.total,
        previous=earlier[-1] if earlier else None,
        next=next(iter([*found.cnpjs, *earlier]), None),
    )


def count(view: View) -> int:
    """The whole queue's length, as far as this role may read the review log."""
    return len(_reasons(view, _flagged(view, StationFilter()), withheld=True))


def count_in_doubt(view: View) -> int:
    query = select(func.count()).where(_HAS_REASONS, *view.where(StationFilter(in_doubt=True)))
    return view.connection.scalar(query) or 0


def count_reopened(connection: Connection, start: int, end: int) -> int:
    """The stations whose verdict lapsed between two generations."""

    def reopened(generation: int) -> set[str]:
        is_reopened = _versions.review_reasons.contains("review_reopened")
        query = select(_versions.cnpj).where(_HAS_REASONS, is_reopened, in_generation(generation))
        return set(connection.scalars(query))

    return len(reopened(end) - reopened(start))


def l1_matches(view: View) -> list[Explained]:
    is_waiting = and_(_versions.tier == "L1", _versions.location_quality != "reviewed")
    return view.explained(StationFilter(), is_waiting)


def rival_pins(
    view: View, point: tuple[float, float], site_key: str | None
) -> list[tuple[Station, Candidate]]:
    """The pins within about 100 m, and those of the stations that list this site."""
    latitude, longitude = point
    is_rival = and_(
        _versions.latitude.between(latitude - _NEARBY_DEGREES, latitude + _NEARBY_DEGREES),
        _versions.longitude.between(longitude - _NEARBY_DEGREES, longitude + _NEARBY_DEGREES),
    )
    if site_key:
        is_rival = or_(is_rival, _versions.candidates.contains(f'"{site_key}"', autoescape=True))
    return [
        (station, candidate)
        for station, candidates, _ in view.explained(EVERY_STATION, HAS_NO_SUCCESSOR, is_rival)
        for candidate in candidates
        if candidate.outcome == "pin"
    ]


def _known_reasons(given: Collection[str]) -> set[str]:
    wanted = {reason.lower().replace("-", "_") for reason in split_values(given)}
    if unknown := wanted - {*REASONS}:
        raise InputError(f"reason {min(unknown)[:40]!r} is not one of {', '.join(REASONS)}")
    return wanted


def _reads_log(view: View) -> bool:
    return all(may(view.connection, "SELECT", t) for t in (schema.reviews, schema.assertions))


def _read(view: View, wanted: StationFilter, which: ColumnElement[bool]) -> list[_Flags]:
    return list(view.connection.execute(select(*_FLAGS).where(which, *view.where(wanted))))


def _flags_of(view: View, cnpj: str) -> _Flags:
    return _read(view, EVERY_STATION, _versions.cnpj == cnpj)[0]


def _flagged(view: View, wanted: StationFilter) -> list[_Flags]:
    # A statement for each ground, so that each can use its index.
    rows = _read(view, wanted, _HAS_REASONS) + _read(view, wanted, _IS_WITHHELD)
    if _reads_log(view):
        rows += _read(view, wanted, _versions.cnpj.in_(review_log.SUGGESTED))
    return list({row.cnpj: row for row in rows}.values())


def _stored_reasons(row: _Flags, withheld: bool = True) -> list[str]:
    reasons = msgspec.json.decode(row.review_reasons, type=list[str])
    return [*reasons, RULE_WITHHELD] if withheld and row.reason == RULE_WITHHELD else reasons


def _reasons(view: View, rows: list[_Flags], withheld: bool) -> dict[str, list[str]]:
    reads_log = _reads_log(view)
    suggested = review_log.open_suggestions(view.connection) if reads_log else {}
    answered = review_log.answered(view.connection) if reads_log else {}
    waiting = {}
    for row in rows:
        settled = answered.get(row.cnpj, ()) if row.location_quality == "reviewed" else ()
        reasons = [reason for reason in _stored_reasons(row, withheld) if reason not in settled]
        if reasons := [*reasons, SUGGESTION] if row.cnpj in suggested else reasons:
            waiting[row.cnpj] = reasons
    return waiting


def _places(view: View, rows: list[_Flags]) -> dict[str, _Place]:
    """As the last build left each station: a verdict moves none, so paging skips none."""
    by_review = set(view.connection.scalars(_REVIEW_GENERATIONS))
    decided = [row.cnpj for row in rows if row.from_generation in by_review]
    as_built = select(*_FLAGS).where(
        _versions.cnpj.in_(decided),
        _versions.from_generation <= view.generation.number,
        _versions.from_generation.not_in(_REVIEW_GENERATIONS),
    )
    earlier = view.connection.execute(as_built.order_by(_versions.from_generation))
    return {row.cnpj: _place(row) for row in (*rows, *earlier)}


def _place(row: _Flags) -> _Place:
    rank = min(map(_rank, _stored_reasons(row) or [SUGGESTION]))
    candidates = msgspec.json.decode(row.doubted or "[]", type=list[Candidate])
    gaps_m = [each.distance_m or 0 for each in candidates if each.outcome != "set_aside"]
    return _Place(rank, -max([*gaps_m, row.off_m or 0]), row.cnpj)


def _rank(reason: str) -> int:
    """Doubts rank alike, and the distance decides between them."""
    return REASONS.index(reason) if reason in REASONS and reason not in DOUBTS else 0


class ReviewItem(Station, frozen=True, gc=False, kw_only=True):
    review_reasons: Annotated[
        tuple[str, ...], about("Why a person should look at it", ["conflicting_evidence"])
    ]
    conflict: Annotated[
        str | None,
        about(
            "How two registry files disagree about it", "api.json (2026-06-01) gives brand 'ALE'"
        ),
    ]
    candidates: Annotated[tuple[Candidate, ...], described("Best first, then the open suggestions")]
    revision: Annotated[str, about("Send it with a verdict, to overwrite nothing", "0-5e1f09ab")]


def review_item(view: View, key: str) -> tuple[ReviewItem, list[LogEntry]]:
    """Any station, queued or not, and all that reviewers have said of it."""
    cnpj = view.get(key).station.cnpj
    said = review_log.of_stations(view.connection, [cnpj])[cnpj]
    return review_items(view, [cnpj])[0], list(map(review_log.as_shown, said))


def review_items(view: View, cnpjs: Sequence[str]) -> list[ReviewItem]:
    """In the order given."""
    connection, stations = view.connection, schema.stations.c
    suggestions = review_log.open_suggestions(connection)
    items = {}
    for batch in in_parts(cnpjs):
        logs = review_log.of_stations(connection, batch)
        is_asked = _versions.cnpj.in_(batch)
        reasons = _reasons(view, _read(view, EVERY_STATION, is_asked), withheld=True)
        rows = select(stations.cnpj, stations.conflict).where(stations.cnpj.in_(batch))
        conflicts = {row.cnpj: row.conflict or None for row in connection.execute(rows)}
        for found in view.explained(EVERY_STATION, is_asked):
            cnpj = found.station.cnpj
            items[cnpj] = ReviewItem(
                **msgspec.structs.asdict(found.station),
                review_reasons=tuple(reasons.get(cnpj, ())),
                conflict=conflicts.get(cnpj),
                candidates=(*found.candidates, *_measured(found, suggestions.get(cnpj, []))),
                revision=revision(found.station, found.candidates, logs[cnpj]),
            )
    return [items[cnpj] for cnpj in cnpjs]


def _measured(found: Explained, suggestions: list[Candidate]) -> list[Candidate]:
    latitude, longitude = found.station.latitude, found.station.longitude
    if latitude is None or longitude is None:
        return suggestions
    return [
        msgspec.structs.replace(
            each, distance_m=geodesic_m(latitude, longitude, *usable_point(each))
        )
        for each in suggestions
    ]
