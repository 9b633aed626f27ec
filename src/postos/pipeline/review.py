"""The review queue, and the verdicts that empty it. A verdict and its generation commit as one."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Annotated

import msgspec
from sqlalchemy import Connection

from postos.directory.inputs.reconcile import current_stations
from postos.directory.inputs.stations import Stations
from postos.directory.queries.view import Explained, Reader, View, view_within
from postos.directory.reviews import review_log, review_queue
from postos.directory.reviews.review_queue import RULE_WITHHELD
from postos.domain.crs import geodesic_m
from postos.domain.errors import RefusedError
from postos.domain.fields import about, described
from postos.domain.filters import StationFilter
from postos.domain.location import Candidate, Listing
from postos.domain.policy import SHARED_BY_STATIONS
from postos.domain.review import Review, acceptance, choose, entry, own_point, sign, usable_point
from postos.domain.station import Station
from postos.locate.geometry import Point
from postos.locate.profile.points import MAX_OUTSIDE_TOWN_M
from postos.pipeline.given_evidence import current_evidence
from postos.pipeline.publishing import Publisher
from postos.pipeline.workspace import Workspace, utc_now

_FAMILIES_WITHOUT_SITES = ("anp", "review")


class ReviewItem(Station, frozen=True, gc=False):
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


class BulkAcceptance(msgspec.Struct, frozen=True):
    accepted: list[str]
    refused: dict[str, str]
    """By CNPJ, why a match stays in the queue."""
    generation: int


def queue(
    workspace: Workspace,
    wanted: StationFilter,
    limit: int | None = None,
    after: str | None = None,
    *,
    withheld: bool = False,
) -> list[ReviewItem]:
    """The stations that a person should look at, in CNPJ order.

    `withheld` adds those whose only match comes from a rule that has not earned publication.
    """
    with Reader(workspace.store).view() as view:
        return [
            _item(*queued) for queued in review_queue.page(view, wanted, limit, after, withheld)
        ]


def accept(
    workspace: Workspace,
    key: str,
    *,
    reviewer: str,
    candidate: str | None = None,
    point: tuple[float, float] | None = None,
    evidence: str = "",
) -> Station:
    """Make `reviewed` the pin, or the best or named candidate, or the reviewer's own point."""
    signature = sign(reviewer, evidence, utc_now())
    if point is not None and candidate is not None:
        raise RefusedError("a candidate and a point were both given; accept one or the other")
    if point is not None and not signature.evidence:
        raise RefusedError("a point of your own needs written evidence; say how you know it")
    with _reviewing(workspace) as review:
        station, candidates = review.station_and_candidates(key)
        chosen = choose(candidates, candidate) if point is None else own_point(point, "review")
        # A suggestion's label names its author, which stays in the log.
        if chosen.family == "review":
            chosen = msgspec.structs.replace(chosen, label="", observed_at="")
        _check_place(workspace, review.view, station, chosen)
        verdict = acceptance(review.listing(station), chosen, candidates, signature)
        return review.publish([verdict]).get(key).station


def reject(
    workspace: Workspace,
    key: str,
    *,
    reviewer: str,
    candidate: str | None = None,
    evidence: str = "",
) -> Station:
    """Bar the pin, or the best or named candidate, for as long as the address stands."""
    signature = sign(reviewer, evidence, utc_now())
    with _reviewing(workspace) as review:
        station, candidates = review.station_and_candidates(key)
        verdict = entry("reject", review.listing(station), choose(candidates, candidate), signature)
        return review.publish([verdict]).get(key).station


def accept_all_l1(workspace: Workspace, *, reviewer: str, evidence: str = "") -> BulkAcceptance:
    """Accept each queued L1 match that a second family backs; `evidence` excuses none of them."""
    signature = sign(reviewer, evidence, utc_now())
    verdicts, refused = [], {}
    with _reviewing(workspace) as review:
        for station, candidates, _ in review_queue.l1_matches(review.view):
            case = review.listing(station), candidates[0], candidates
            try:
                acceptance(*case, msgspec.structs.replace(signature, evidence=""))
                verdicts.append(acceptance(*case, signature))
            except RefusedError as error:
                refused[station.cnpj] = str(error)
        view = review.publish(verdicts) if verdicts else review.view
        return BulkAcceptance([each.cnpj for each in verdicts], refused, view.generation.number)


def suggest(
    workspace: Workspace, key: str, *, reviewer: str, point: tuple[float, float], evidence: str = ""
) -> str:
    """Put a point in the queue, and nowhere else. Returns its candidate key."""
    signature = sign(reviewer, evidence, utc_now())
    suggestion = own_point(point, "suggestion")
    workspace.store.require()
    with workspace.store.write() as connection:
        view = view_within(connection)
        station = view.get(key).station
        _check_place(workspace, view, station, suggestion)
        listing = review_log.listing(connection, station.cnpj)
        review_log.append(connection, [entry("suggest", listing, suggestion, signature)])
    return suggestion.key


class _ReviewTransaction:
    """One write transaction, in which verdicts are reached on the newest generation."""

    def __init__(self, workspace: Workspace, connection: Connection) -> None:
        self._workspace, self._connection = workspace, connection
        self.view = view_within(connection)
        if self.view.head.rolled_back:
            raise RefusedError(
                f"readers are rolled back to generation {self.view.generation.number} and would "
                "not see a verdict; run `postos publish` first"
            )

    def station_and_candidates(self, key: str) -> tuple[Station, tuple[Candidate, ...]]:
        station, candidates, _ = self.view.get(key)
        suggestions = review_log.open_suggestions(self._connection, station.cnpj)
        return station, (*candidates, *suggestions.get(station.cnpj, ()))

    def listing(self, station: Station) -> Listing:
        return self._stations.listing(self._stations.records[station.cnpj])

    def publish(self, verdicts: list[Review]) -> View:
        review_log.append(self._connection, verdicts)
        Publisher(self._workspace).publish(self._connection, self._stations, "review")
        return view_within(self._connection)

    @cached_property
    def _stations(self) -> Stations:
        return current_stations(self._connection)


@contextmanager
def _reviewing(workspace: Workspace) -> Iterator[_ReviewTransaction]:
    workspace.store.require()
    with workspace.lock(), workspace.store.write() as connection:
        yield _ReviewTransaction(workspace, connection)


def _item(found: Explained, suggestions: list[Candidate], conflict: str | None) -> ReviewItem:
    station = found.station
    if station.latitude is not None and station.longitude is not None:
        pin = station.latitude, station.longitude
        suggestions = [
            msgspec.structs.replace(each, distance_m=geodesic_m(*pin, *usable_point(each)))
            for each in suggestions
        ]
    reasons = [*found.review_reasons]
    reasons += [RULE_WITHHELD] if station.reason == RULE_WITHHELD else []
    reasons += ["suggestion"] if suggestions else []
    return ReviewItem(
        **msgspec.structs.asdict(station),
        review_reasons=tuple(reasons),
        conflict=conflict,
        candidates=(*found.candidates, *suggestions),
    )


def _check_place(workspace: Workspace, view: View, station: Station, chosen: Candidate) -> None:
    """The checks that ANP's points get, and one site to a station."""
    latitude, longitude = usable_point(chosen)
    outside_m = _outside_town_m(workspace, station.municipality_ibge, latitude, longitude)
    if outside_m > MAX_OUTSIDE_TOWN_M:
        raise RefusedError(
            f"the point lies {outside_m / 1000:,.1f} km outside {station.municipality}; "
            "check its coordinates"
        )
    site_key = chosen.key if chosen.family not in _FAMILIES_WITHOUT_SITES else None
    pins = review_queue.rival_pins(view, latitude, longitude, site_key)
    pins.pop(station.cnpj, None)
    shared = [
        c for c, pin in pins.items() if (pin.latitude, pin.longitude) == (latitude, longitude)
    ]
    for cnpj, pin in pins.items():
        is_same_site = pin.key == chosen.key or (chosen.family == "review" and cnpj in shared)
        if pin.family not in _FAMILIES_WITHOUT_SITES and is_same_site:
            raise RefusedError(f"{pin.key} already pins station {cnpj}; reject it there first")
    if len(shared) + 1 >= SHARED_BY_STATIONS:
        raise RefusedError(f"{len(shared)} other stations are pinned at this point; give its own")


def _outside_town_m(workspace: Workspace, town: str, latitude: float, longitude: float) -> float:
    polygon = current_evidence(workspace).boundaries_wkb.get(town)
    if polygon is None:
        return 0.0
    from postos.locate.boundaries import Boundaries  # shapely is slow to import

    return Boundaries({town: polygon}).outside_m([town], [Point(latitude, longitude)])[0]
