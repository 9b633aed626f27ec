"""One decision for every station: check, match, calibrate, choose, confirm, explain."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from postos.domain.evidence import Evidence, PmqcPoint
from postos.domain.location import Candidate, Decision, Listing, Located, LocationPolicy, Verdict
from postos.locate import reasons
from postos.locate.calibration import Calibration
from postos.locate.candidates import Ledger
from postos.locate.cases import Case, attach_matches
from postos.locate.points import check_anp_points, judge_pmqc, pmqc_references
from postos.locate.search import Search
from postos.locate.tiers import Offer, offers
from postos.locate.verdicts import UNREVIEWED, standings
from postos.locate.witnesses import Neighbourhoods
from postos.runtime.collector import without_collector

if TYPE_CHECKING:
    from postos.locate.boundaries import Boundaries


@without_collector()
def locate(
    listings: Sequence[Listing],
    evidence: Evidence,
    pmqc: Sequence[PmqcPoint],
    verdicts: Sequence[Verdict],
    policy: LocationPolicy,
) -> Located:
    """Only the order of `verdicts`, which is chronological, affects the result."""
    # A town's stations use the same indexes and cached names, so they go together.
    listings = sorted(listings, key=lambda listing: listing.municipality_ibge + listing.cnpj)
    boundaries = _boundaries(evidence)
    cases = _open_cases(listings, pmqc, verdicts, boundaries)
    search = Search(listings, evidence, boundaries)
    attach_matches(cases, search)
    references = pmqc_references(_unrejected_pmqc(cases), listings, boundaries)
    calibration = Calibration(cases, search, references, policy)
    judge = _Judge(cases, search, calibration.withheld, evidence)
    return Located(
        decisions={case.listing.cnpj: judge.decide(case) for case in cases},
        accuracy=calibration.report(judge.matches_by_rule()),
        points_without_boundary=sum(
            case.anp is not None and case.listing.municipality_ibge not in evidence.boundaries_wkb
            for case in cases
        ),
    )


def _boundaries(evidence: Evidence) -> "Boundaries | None":
    if not evidence.boundaries_wkb:
        return None
    from postos.locate.boundaries import Boundaries  # shapely is slow to import

    return Boundaries(evidence.boundaries_wkb)


def _open_cases(
    listings: Sequence[Listing],
    pmqc: Sequence[PmqcPoint],
    verdicts: Sequence[Verdict],
    boundaries: "Boundaries | None",
) -> list[Case]:
    points, faults = check_anp_points(listings, boundaries)
    samples, reviews = judge_pmqc(listings, pmqc), standings(listings, verdicts)
    cases = []
    for listing in listings:
        cnpj = listing.cnpj
        standing = reviews.get(cnpj, UNREVIEWED)
        point = None if "anp" in standing.rejected else points.get(cnpj)
        cases.append(Case(listing, standing, point, faults.get(cnpj, ""), samples.get(cnpj, ())))
    return cases


def _unrejected_pmqc(cases: Sequence[Case]) -> dict[str, list[tuple[PmqcPoint, str]]]:
    return {
        case.listing.cnpj: [
            (point, state)
            for point, state in case.pmqc
            if f"pmqc:{point.sample_ref}" not in case.standing.rejected
        ]
        for case in cases
        if case.pmqc and case.station
    }


class _Judge:
    def __init__(
        self, cases: Sequence[Case], search: Search, withheld: Mapping[str, str], evidence: Evidence
    ) -> None:
        self._search, self._withheld = search, withheld
        self._closed = {row.cnpj for row in evidence.receita if row.status not in ("", "ativa")}
        self._pins: dict[str, Offer] = {}
        self._held: dict[str, list[Offer]] = {}
        for case in cases:
            offered = offers(case)
            if published := [offer for offer in offered if offer.rule not in withheld]:
                self._pins[case.listing.cnpj] = published[0]
            elif offered:
                self._held[case.listing.cnpj] = offered
        self._neighbourhoods = Neighbourhoods(cases, self._pins, search)

    def matches_by_rule(self) -> Counter[str]:
        held = [offer.rule for offered in self._held.values() for offer in offered]
        return Counter([pin.rule for pin in self._pins.values()] + held)

    def decide(self, case: Case) -> Decision:
        cnpj = case.listing.cnpj
        pin = self._pins.get(cnpj)
        reason = self._reason(case, pin)
        candidates = self._candidates(case, pin, reason)
        to_review = tuple(reasons.review_reasons(case, pin, cnpj in self._closed))
        if pin is None:
            return Decision(
                tier="L5",
                quality="unknown",
                reason=reason,
                candidates=candidates,
                review_reasons=to_review,
            )
        return Decision(
            tier=pin.tier,
            quality=pin.quality,
            reason=reason,
            rule=pin.rule,
            latitude=pin.point[0],
            longitude=pin.point[1],
            source=pin.source,
            license=pin.license,
            confirmed_by=_confirmed_by(case, pin, candidates),
            candidates=candidates,
            review_reasons=to_review,
        )

    def _reason(self, case: Case, pin: Offer | None) -> str:
        if pin:
            return pin.reason or reasons.why_unconfirmed(case, self._search)
        if held := self._held.get(case.listing.cnpj):
            return self._withheld[held[0].rule]
        return reasons.why_unpinned(case, self._search)

    def _candidates(self, case: Case, pin: Offer | None, reason: str) -> tuple[Candidate, ...]:
        ledger = Ledger(case, pin)
        if pin:
            ledger.add_offer(pin, "pin", reason)
        else:
            for offer in self._held.get(case.listing.cnpj, ()):
                ledger.add_offer(offer, "withheld", self._withheld[offer.rule])
        ledger.add_anp_point()
        if case.station:
            neighbours = self._neighbourhoods.judge(case, pin) if pin else []
            ledger.add_sites(neighbours, reasons.unsettled_ties(case, self._search))
        ledger.add_pmqc_points()
        return ledger.best_first()


def _confirmed_by(case: Case, pin: Offer, candidates: Sequence[Candidate]) -> tuple[str, ...]:
    families: set[str] = {entry.family for entry in candidates if entry.outcome == "witness"}
    if case.standing.accepted:
        families.update(case.standing.accepted.confirmed_by)
        families.discard(pin.family)
    return tuple(sorted(families))
