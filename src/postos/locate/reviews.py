"""What remains in force of all that reviewers have said about each station."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from postos.domain.geo import haversine_m
from postos.domain.location import Listing, Verdict

CORRECTED_M = 50.0


class ReviewState(msgspec.Struct, frozen=True, gc=False):
    accepted: Verdict | None = None
    rejected: frozenset[str] = frozenset()
    """Candidate keys."""
    reopened: bool = False
    """The station's last verdict has lapsed."""


UNREVIEWED = ReviewState()


def review_states(
    listings: Sequence[Listing], verdicts: Sequence[Verdict]
) -> dict[str, ReviewState]:
    """By CNPJ, for the stations that have a verdict. `verdicts` is in chronological order."""
    history: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        history[verdict.cnpj].append(verdict)
    return {
        listing.cnpj: _review_state(history[listing.cnpj], listing)
        for listing in listings
        if listing.cnpj in history
    }


def _review_state(history: list[Verdict], listing: Listing) -> ReviewState:
    in_force = [verdict for verdict in history if not _has_lapsed(verdict, listing)]
    last_words = {verdict.candidate.key: verdict.accepted for verdict in in_force}
    rejected = frozenset(key for key, accepted in last_words.items() if not accepted)
    # An acceptance replaces those before it for good, even if it is itself taken back.
    accepted = next((verdict for verdict in reversed(in_force) if verdict.accepted), None)
    return ReviewState(
        accepted=None if accepted and accepted.candidate.key in rejected else accepted,
        rejected=rejected,
        reopened=_has_lapsed(history[-1], listing),
    )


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
