"""One decision for every station, in four stages: profile, match, calibrate, decide."""

from collections.abc import Sequence

from postos.domain.evidence import Evidence, PmqcPoint
from postos.domain.location import Listing, Located, LocationPolicy, Verdict
from postos.locate.calibrate import calibrate
from postos.locate.decide.decisions import decide
from postos.locate.match.towns import match
from postos.locate.profile.towns import profile
from postos.locate.reviews import review_states
from postos.runtime.collector import without_collector


@without_collector()
def locate(
    listings: Sequence[Listing],
    evidence: Evidence,
    pmqc: Sequence[PmqcPoint],
    verdicts: Sequence[Verdict],
    policy: LocationPolicy,
) -> Located:
    """Only the order of `verdicts`, which is chronological, affects the result."""
    towns = profile(listings, evidence, pmqc)
    matches = match(towns)
    reviews = review_states(listings, verdicts)
    observations = [observation for town in matches for observation in town.observations]
    calibration = calibrate(observations, reviews, policy)
    return decide(matches, calibration, reviews)
