"""Locate stations that lie in no directory, as a first build does with its empty cache."""

from collections import defaultdict
from collections.abc import Sequence

from postos.domain.places.evidence import Evidence, PmqcPoint
from postos.domain.places.location import Listing, Located, LocationPolicy, Verdict
from postos.domain.reports import no_progress
from postos.locate.stages import Changes, Locator
from postos.runtime.collector import without_collector


@without_collector()
def locate(
    listings: Sequence[Listing],
    evidence: Evidence,
    pmqc: Sequence[PmqcPoint],
    verdicts: Sequence[Verdict],
    policy: LocationPolicy,
) -> Located:
    """From nothing: every station is a change, and the tables are in memory."""
    by_cnpj = {listing.cnpj: listing for listing in listings}
    tables: dict[str, dict[object, object]] = defaultdict(dict)
    changes = Changes(
        stations=by_cnpj,
        reviewed=(),
        every_station=by_cnpj,
        listings=lambda cnpjs: [by_cnpj[cnpj] for cnpj in cnpjs],
        evidence_digest="",
        evidence=lambda: (evidence, pmqc),
    )
    return Locator(lambda name, _: tables[name]).update(changes, verdicts, policy, no_progress)
