"""One decision for every station, in four stages: profile, match, calibrate, decide."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from postos.domain.places.evidence import Evidence, PmqcPoint
from postos.domain.places.location import Listing, Located, LocationPolicy, Verdict
from postos.locate.calibrate import calibrate
from postos.locate.decide.decisions import counted, decide, located
from postos.locate.match.towns import match_town, rival_groups
from postos.locate.profile.country import StationSummary, town_contexts, town_names
from postos.locate.profile.evidence_index import index_evidence
from postos.locate.profile.towns import gather, profile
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
    """From nothing and in memory; `incremental` takes the same steps for what has changed.

    Only the order of `verdicts`, which is chronological, affects the result.
    """
    by_cnpj = {listing.cnpj: listing for listing in listings}
    summaries = {listing.cnpj: StationSummary.of(listing) for listing in listings}
    index = index_evidence(evidence, pmqc, town_names(summaries))
    towns = {
        code: profile(gather([by_cnpj[cnpj] for cnpj in context.cnpjs], context, index))
        for code, context in town_contexts(summaries, index.overview).items()
    }

    match = cache(lambda group: match_town(*(towns[code] for code in group)))
    matches = list(map(match, rival_groups(towns, lambda group: match(group).claimed_osm)))

    reviews = review_states(listings, verdicts, index)
    observations = [seen for town in matches for seen in town.observations]
    calibration = calibrate(observations, reviews, policy)

    stations = [station for town in matches for station in town.stations]
    decisions = decide(stations, calibration, reviews)
    totals = Counter(item for each in stations for item in counted(each, decisions[each.cnpj]))
    return located(decisions, calibration, totals)
