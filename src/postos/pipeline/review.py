"""Verdicts, suggestions and undoing. A verdict and its generation commit as one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, NamedTuple

import msgspec

from postos.directory import review_log, review_queue
from postos.directory.queries.view import EVERY_STATION, View, view_within
from postos.directory.review_queue import ReviewItem, review_item
from postos.directory.stations.records import stored_listing
from postos.directory.stores import schema
from postos.domain.errors import RefusedError
from postos.domain.fields import about, described
from postos.domain.places.geo import geodesic_m
from postos.domain.places.location import Candidate, Listing
from postos.domain.places.review import (
    COPIED_WITHIN_M,
    L1_MATCH,
    LogEntry,
    Review,
    Signature,
    acceptance,
    choose,
    entry,
    original_of,
    overturned_by,
    own_point,
    pin_among,
    position,
    require_revision,
    sign,
    usable_point,
)
from postos.domain.policy import SHARED_BY_STATIONS
from postos.domain.station import Station
from postos.locate.decide.witnesses import ON_FORECOURT_M
from postos.locate.geometry import Point, may_be_in_uf, outside_town_m
from postos.locate.profile.points import MAX_OUTSIDE_TOWN_M
from postos.pipeline.basis import published_basis
from postos.pipeline.publishing import Job, publish
from postos.pipeline.surroundings import surroundings
from postos.pipeline.workspace import Workspace, utc_now

_FAMILIES_WITHOUT_SITES = ("anp", "review")


class Submission(NamedTuple):
    """What comes with any verdict or suggestion."""

    key: str
    """The station's CNPJ or id."""
    reviewer: str
    evidence: str
    revision: str | None
    """The station's, as the reviewer saw it."""

    def signed(self) -> Signature:
        return sign(self.reviewer, self.evidence, utc_now())


class Rejected(msgspec.Struct, frozen=True):
    """What a rejection leads to."""

    rejected: Annotated[Candidate, described("The point that is barred")]
    station: Annotated[Station, described("The station as it is afterwards")]
    pin: Annotated[Candidate | None, described("Its pin afterwards")]
    moved_m: Annotated[float | None, about("From the pin before to that one, if both exist", 3.6)]
    others: Annotated[list[Station], described("The other stations whose pin changes with it")]


class BulkAcceptance(msgspec.Struct, frozen=True):
    accepted: list[str]
    refused: dict[str, str]
    """By CNPJ, why a match stays in the queue."""
    generation: int


def accept(
    workspace: Workspace, said: Submission, candidate: str | None, point: tuple[float, float] | None
) -> Station:
    """Make `reviewed` the pin, or the best or named candidate, or the reviewer's own point."""
    signature = said.signed()
    if point is not None and candidate is not None:
        raise RefusedError("a candidate and a point were both given", "accept one or the other")
    with _reviewing(workspace) as view:
        item, listing = _opened(view, said)
        chosen = choose(item.candidates, candidate) if point is None else own_point(point, "review")
        around = surroundings(workspace, view, item.cnpj, [chosen])
        if signature.evidence:  # without it, the gate takes no point that a person gave
            chosen = original_of(chosen, [*item.candidates, *around.candidates()])
        # A suggestion's label names its author, which stays in the log.
        if chosen.family == "review":
            chosen = msgspec.structs.replace(chosen, label="", observed_at="")
        _check_place(view, item, chosen, around.boundary_wkb)
        reasons = view.get(item.cnpj).review_reasons
        verdict = acceptance(listing, chosen, item.candidates, signature, reasons)
        if said.revision is None:
            _spare_colleagues(view, item, verdict)
        return _publish(workspace, view, [verdict]).get(item.cnpj).station


def reject(
    workspace: Workspace, said: Submission, candidate: str | None, dry_run: bool = False
) -> Rejected:
    """Bar the pin, or the best or named candidate, for as long as the address stands.

    A dry run decides with this verdict in the same way, and then commits nothing.
    """
    signature = said.signed()
    with _reviewing(workspace) as view:
        item, listing = _opened(view, said)
        chosen = choose(item.candidates, candidate)
        verdict = entry("reject", listing, chosen, signature)
        if said.revision is None and not dry_run:
            _spare_colleagues(view, item, verdict)
        after = _publish(workspace, view, [verdict], dry_run)
        station, candidates, _ = after.get(item.cnpj)
        was, now = pin_among(item.candidates), pin_among(candidates)
        moved_m = geodesic_m(*usable_point(was), *usable_point(now)) if was and now else None
        others = [each for each in _repinned(view, after) if each.cnpj != station.cnpj]
        if dry_run:
            view.connection.rollback()
        return Rejected(chosen, station, now, moved_m, others)


def undo(workspace: Workspace, said: Submission) -> tuple[Station, LogEntry]:
    """Take back the station's last verdict, and give it too. Those before it count again."""
    signature = said.signed()
    with _reviewing(workspace) as view:
        item, listing = _opened(view, said)
        verdicts = _standing_verdicts(view, item)
        if not verdicts:
            raise RefusedError(f"{item.cnpj} has no verdict to undo", "see `postos review log`")
        if said.revision is None and not verdicts[-1].is_by(signature.reviewer):
            raise _colleagues_verdict(f"the last verdict is not yours: {verdicts[-1]}", item)
        taken_back = entry("undo", listing, verdicts[-1].candidate, signature)
        station, candidates, _ = _publish(workspace, view, [taken_back]).get(item.cnpj)
        if (pin := pin_among(candidates)) and station.location_quality == "reviewed":
            # Its site may have been given to another station meanwhile.
            _check_rivals(view, item, pin)
        return station, verdicts[-1]


def accept_all_l1(workspace: Workspace, reviewer: str, evidence: str) -> BulkAcceptance:
    """Accept each queued L1 match that a second family backs; `evidence` excuses none of them."""
    signature = sign(reviewer, evidence, utc_now())
    verdicts, refused = [], {}
    with _reviewing(workspace) as view:
        for station, candidates, reasons in review_queue.l1_matches(view):
            match = msgspec.structs.replace(candidates[0], reason=L1_MATCH)
            case = stored_listing(view.connection, station.cnpj), match, candidates
            try:
                acceptance(*case, msgspec.structs.replace(signature, evidence=""))
                verdicts.append(acceptance(*case, signature, reasons))
            except RefusedError as error:
                refused[station.cnpj] = str(error)
        after = _publish(workspace, view, verdicts) if verdicts else view
        return BulkAcceptance([each.cnpj for each in verdicts], refused, after.generation.number)


def suggest(workspace: Workspace, said: Submission, point: tuple[float, float]) -> str:
    """Put a point in the queue, and nowhere else. Returns its candidate key."""
    signature, suggestion = said.signed(), own_point(point, "suggestion")
    workspace.store.require()
    with workspace.store.write() as connection:
        view = view_within(connection)
        item, listing = _opened(view, said)
        around = surroundings(workspace, view, item.cnpj, [])
        _check_place(view, item, suggestion, around.boundary_wkb)
        review_log.append(connection, [entry("suggest", listing, suggestion, signature)])
    return suggestion.key


@contextmanager
def _reviewing(workspace: Workspace) -> Iterator[View]:
    """One write transaction, in which verdicts are reached on the newest generation."""
    workspace.store.require()
    with workspace.lock(), workspace.store.write() as connection:
        view = view_within(connection)
        if view.head.rolled_back:
            raise RefusedError(
                f"readers are rolled back to generation {view.generation.number} and would "
                "not see a verdict",
                "run `postos publish` first",
                code="rolled_back",
            )
        yield view


def _opened(view: View, said: Submission) -> tuple[ReviewItem, Listing]:
    """The station as it stands, provided that the reviewer saw it so."""
    item, log = review_item(view, said.key)
    require_revision(said.revision, item.revision, log)
    return item, stored_listing(view.connection, item.cnpj)


def _publish(
    workspace: Workspace, view: View, verdicts: list[Review], dry_run: bool = False
) -> View:
    before = published_basis(view.connection)
    review_log.append(view.connection, verdicts)
    publish(Job(workspace, is_dry_run=dry_run), view.connection, before, "review")
    return view_within(view.connection)


def _standing_verdicts(view: View, station: Station) -> list[LogEntry]:
    said = review_log.of_stations(view.connection, [station.cnpj])[station.cnpj]
    return [each for each in review_log.standing(said) if each.action != "suggest"]


def _spare_colleagues(view: View, item: ReviewItem, verdict: Review) -> None:
    """Only a revision shows that the reviewer has seen the verdict that this one replaces."""
    theirs = overturned_by(verdict, item, _standing_verdicts(view, item))
    if theirs is None or theirs.is_by(verdict.reviewer):
        return
    there, here = position(theirs.candidate), position(verdict.candidate)
    gap_m = geodesic_m(*there, *here) if there and here else 0
    apart = f", {gap_m:,.0f} m from this point" if gap_m > COPIED_WITHIN_M else ""
    raise _colleagues_verdict(f"this contradicts a verdict: {theirs}{apart}", item)


def _colleagues_verdict(cause: str, item: ReviewItem) -> RefusedError:
    remedy = f"to overrule it, give --revision {item.revision}"
    return RefusedError(cause, remedy, code="colleagues_verdict")


def _repinned(before: View, after: View) -> list[Station]:
    versions, number = schema.station_versions.c, after.generation.number
    if number == before.generation.number:
        return []
    closed = before.explained(EVERY_STATION, versions.to_generation == number)
    points = {old.cnpj: (old.latitude, old.longitude) for old, _, _ in closed}
    opened = after.explained(EVERY_STATION, versions.from_generation == number)
    return [new for new, _, _ in opened if points.get(new.cnpj) != (new.latitude, new.longitude)]


def _check_place(view: View, station: Station, chosen: Candidate, boundary_wkb: bytes) -> None:
    """The checks that ANP's points get, and one site to a station."""
    latitude, longitude = usable_point(chosen)
    (outside_m,) = outside_town_m([Point(latitude, longitude)], boundary_wkb)
    if outside_m > MAX_OUTSIDE_TOWN_M:
        raise RefusedError(
            f"the point lies {outside_m / 1000:,.1f} km outside {station.municipality}",
            "check its coordinates",
            code="outside_town",
        )
    if not (boundary_wkb or may_be_in_uf(station.uf, Point(latitude, longitude))):
        raise RefusedError(
            f"the point lies outside {station.uf}", "check its coordinates", code="outside_town"
        )
    _check_rivals(view, station, chosen)


def _check_rivals(view: View, station: Station, chosen: Candidate) -> None:
    """A verdict gives no site to a second station, and brings no pin onto another's forecourt."""
    point, present = usable_point(chosen), position(station)
    site_key = chosen.key if chosen.family not in _FAMILIES_WITHOUT_SITES else None
    sharing = 0
    for rival, pin in review_queue.rival_pins(view, point, site_key):
        if rival.cnpj == station.cnpj:
            continue
        theirs = usable_point(pin)
        gap_m = geodesic_m(*point, *theirs)
        # Some stations do share a forecourt, and the sources then pin them together.
        was_beside = present and geodesic_m(*present, *theirs) <= ON_FORECOURT_M
        intrudes = rival.in_latest_snapshot and gap_m <= ON_FORECOURT_M and not was_beside
        if pin.key == site_key or intrudes:
            raise RefusedError(
                f"{pin.key} already pins station {rival.cnpj}, {gap_m:,.0f} m from this point",
                "check the point, or reject that pin first",
                code="site_taken",
            )
        sharing += gap_m <= COPIED_WITHIN_M
    if sharing + 1 >= SHARED_BY_STATIONS:
        raise RefusedError(
            f"{sharing} other stations are pinned at this point",
            "give its own",
            code="shared_point",
        )
