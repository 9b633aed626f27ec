"""Where each station stands after all that reviewers have said about it."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from postos.domain.location import Listing, Verdict


class Standing(msgspec.Struct, frozen=True, gc=False):
    accepted: Verdict | None = None
    rejected: frozenset[str] = frozenset()
    """Candidate keys."""
    reopened: bool = False
    """The address has changed since the station was last reviewed."""


UNREVIEWED = Standing()


def standings(listings: Sequence[Listing], verdicts: Sequence[Verdict]) -> dict[str, Standing]:
    """By CNPJ, for the stations that have a verdict. `verdicts` is in chronological order."""
    history: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        history[verdict.cnpj].append(verdict)
    return {
        listing.cnpj: _standing(history[listing.cnpj], listing.address_key)
        for listing in listings
        if listing.cnpj in history
    }


def _standing(history: list[Verdict], address_key: str) -> Standing:
    standing = [verdict for verdict in history if verdict.address_key == address_key]
    last_words = {verdict.candidate.key: verdict.accepted for verdict in standing}
    rejected = frozenset(key for key, accepted in last_words.items() if not accepted)
    # An acceptance replaces those before it for good, even if it is itself taken back.
    accepted = next((verdict for verdict in reversed(standing) if verdict.accepted), None)
    return Standing(
        accepted=None if accepted and accepted.candidate.key in rejected else accepted,
        rejected=rejected,
        reopened=history[-1].address_key != address_key,
    )
