"""What remains in force of all that reviewers have said about each station."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from postos.domain.places.geo import haversine_m
from postos.domain.places.location import Listing, Verdict
from postos.locate.geometry import SAME_PLACE_M, Point, distance_m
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

    @property
    def site_keys(self) -> list[str]:
        """The sites in which an acceptance gives the station a stake."""
        keys = [site.key for site in self.fuel_sites]
        chosen = self.accepted and self.accepted.candidate.key
        return [*keys, chosen] if chosen and chosen != "anp" else keys


UNREVIEWED = ReviewState()


def review_states(
    listings: Iterable[Listing], verdicts: Sequence[Verdict], index: EvidenceIndex
) -> dict[str, ReviewState]:
    """By CNPJ, for the stations that have a verdict. `verdicts` is in chronological order."""
    history: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        history[verdict.cnpj].append(verdict)
    return {
        listing.cnpj: _review_state(history[listing.cnpj], listing, index)
        for listing in listings
        if listing.cnpj in history
    }


def _review_state(history: list[Verdict], listing: Listing, index: EvidenceIndex) -> ReviewState:
    in_force = [verdict for verdict in history if not _has_lapsed(verdict, listing)]
    last_words = {verdict.candidate.key: verdict.accepted for verdict in in_force}
    rejected = frozenset(key for key, accepted in last_words.items() if not accepted)
    # An acceptance replaces those before it for good, even if it is itself taken back.
    accepted = next((verdict for verdict in reversed(in_force) if verdict.accepted), None)
    if accepted and accepted.candidate.key in rejected:
        accepted = None
    sites = _fuel_sites_beside(accepted_point(accepted), index) if accepted else ()
    return ReviewState(accepted, rejected, _has_lapsed(history[-1], listing), sites)


def accepted_point(verdict: Verdict) -> Point:
    chosen = verdict.candidate
    if chosen.latitude is None or chosen.longitude is None:
        raise ValueError(f"the accepted candidate {chosen.key} of {verdict.cnpj} has no point")
    return Point(chosen.latitude, chosen.longitude)


def _fuel_sites_beside(point: Point, index: EvidenceIndex) -> list[Site]:
    rows = {row.key: row for row in index.fuel_around([point])}.values()
    return [row.parsed() for row in rows if distance_m(point, row.point) <= SAME_PLACE_M]


def _has_lapsed(verdict: Verdict, listing: Listing) -> bool:
    """With the address; and a rejection of ANP's point also once ANP has corrected it."""
    if verdict.address_key != listing.address_key:
        return True
    then, now = verdict.candidate, listing.anp_point
    if verdict.accepted or then.key != "anp" or now is None:
        return False
    if now.latitude is None or now.longitude is None:
        return False
    if then.latitude is None or then.longitude is None:
        return True
    return haversine_m(then.latitude, then.longitude, now.latitude, now.longitude) > CORRECTED_M
