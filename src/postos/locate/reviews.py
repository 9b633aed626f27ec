"""What remains in force of all that reviewers have said about each station."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from postos.domain.places.geo import haversine_m
from postos.domain.places.location import Listing, Verdict
from postos.domain.places.review import WITNESS_RADIUS_M, is_corroborated, position
from postos.locate.geometry import SAME_PLACE_M, Point, distance_m
from postos.locate.match.towns import StationMatches
from postos.locate.profile.evidence_index import EvidenceIndex
from postos.locate.profile.records import Site

CORRECTED_M = 50.0


class ReviewState(msgspec.Struct, frozen=True, gc=False):
    accepted: Verdict | None = None
    rejected: frozenset[str] = frozenset()
    """Candidate keys."""
    reopened: bool = False
    """The station's last verdict has lapsed."""
    fuel_sites: Sequence[Site] = ()
    """Those within 50 m of the accepted point, which can be anywhere."""
    is_pin_rejected: bool = False
    """A point was rejected while it was the pin."""

    @property
    def site_keys(self) -> list[str]:
        """The sites in which an acceptance gives the station a stake."""
        keys = [site.key for site in self.fuel_sites]
        chosen = self.accepted and self.accepted.candidate.key
        return [*keys, chosen] if chosen and chosen != "anp" else keys


UNREVIEWED = ReviewState()


def review_state(history: list[Verdict], listing: Listing, index: EvidenceIndex) -> ReviewState:
    """`history` is the station's verdicts, in chronological order."""
    in_force = [verdict for verdict in history if not _has_lapsed(verdict, listing)]
    last_words = {verdict.candidate.key: verdict.accepted for verdict in in_force}
    rejected = frozenset(key for key, accepted in last_words.items() if not accepted)
    # An acceptance replaces those before it for good, even if it is itself taken back.
    accepted = next((verdict for verdict in reversed(in_force) if verdict.accepted), None)
    if accepted and accepted.candidate.key in rejected:
        accepted = None
    sites = _fuel_sites_beside(accepted_point(accepted), index) if accepted else ()
    barred = [verdict.candidate for verdict in in_force if verdict.candidate.key in rejected]
    is_pin_rejected = any(candidate.outcome == "pin" for candidate in barred)
    reopened = _has_lapsed(history[-1], listing)
    return ReviewState(accepted, rejected, reopened, sites, is_pin_rejected)


def as_supported(review: ReviewState, matched: StationMatches) -> ReviewState:
    """An acceptance stands while the inputs hold what it rested on."""
    if (verdict := review.accepted) is None:
        return review
    point, own = accepted_point(verdict), verdict.candidate.family
    families = {
        family
        for family, key, other in _points_on_offer(review, matched)
        # Wider by what a sphere and the gate's ellipsoid can differ.
        if key not in review.rejected and distance_m(point, other) <= 1.01 * WITNESS_RADIUS_M
    }
    # ANP may move its point afterwards, and a review is the defence against that.
    if verdict.candidate.key == "anp" and matched.checked.listing.anp_point:
        families.add(own)
    if verdict.needs_witness:
        stands = own in families and is_corroborated(families)
    else:
        # The evidence vouches for the point, but a source that is gone must take its licence along.
        is_held = {"osm": matched.checked.has_osm, "cnefe": matched.checked.has_cnefe}
        stands = own in families or is_held.get(own, True)
    if not stands:
        return replace(review, accepted=None, reopened=True, fuel_sites=())
    confirmed_by = tuple(family for family in verdict.confirmed_by if family in families)
    return replace(review, accepted=replace(verdict, confirmed_by=confirmed_by))


def _points_on_offer(
    review: ReviewState, matched: StationMatches
) -> Iterator[tuple[str, str, Point]]:
    """The family, key and place of every point that the gate could be shown."""
    entry = matched.checked
    if entry.anp:
        yield "anp", "anp", entry.anp
    yield from (("anp", sample.key, sample.point) for sample in entry.pmqc)
    losers = [site for match in (matched.osm, matched.cnefe) if match for site in match.losers]
    sites = *matched.offered_sites, *losers, *matched.fuel_sites, *review.fuel_sites
    yield from ((site.family, site.key, site.point) for site in sites)


def accepted_point(verdict: Verdict) -> Point:
    if (point := position(verdict.candidate)) is None:
        raise ValueError(f"the candidate accepted for {verdict.cnpj} has no point")
    return Point(*point)


def _fuel_sites_beside(point: Point, index: EvidenceIndex) -> list[Site]:
    rows = {row.key: row for row in index.fuel_around([point])}.values()
    return [row.parsed() for row in rows if distance_m(point, row.point) <= SAME_PLACE_M]


def _has_lapsed(verdict: Verdict, listing: Listing) -> bool:
    """With the address; and a rejection of ANP's point also once ANP has corrected it."""
    if verdict.address_key != listing.address_key:
        return True
    if verdict.accepted or verdict.candidate.key != "anp" or listing.anp_point is None:
        return False
    then, now = position(verdict.candidate), position(listing.anp_point)
    return now is not None and (then is None or haversine_m(*then, *now) > CORRECTED_M)
