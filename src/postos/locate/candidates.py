"""Every point considered for a station, with what became of it."""

from collections.abc import Mapping, Sequence

from postos.domain.geo import haversine_m
from postos.domain.location import ANP_LICENSE, Candidate, Outcome
from postos.locate.cases import SAME_PLACE_M, SAME_PLOT_M, Case, distance_m
from postos.locate.matching import Tie
from postos.locate.points import Point
from postos.locate.profiles import Site
from postos.locate.tiers import PROVIDERS, Offer
from postos.locate.witnesses import Neighbour

MAX_CANDIDATES = 16
MAX_RIVALS = 4
MAX_PMQC_POINTS = 4

_ORDER = ("pin", "witness", "withheld", "outranked", "set_aside", "rejected", "reference")
_RANKS = {outcome: rank for rank, outcome in enumerate(_ORDER)}


class Ledger:
    """One station's candidates. The first thing said of a site stands."""

    def __init__(self, case: Case, pin: Offer | None) -> None:
        self._case, self._pin = case, pin
        self._entries: dict[str, Candidate] = {}

    def best_first(self) -> tuple[Candidate, ...]:
        if len(self._entries) < 2:
            return tuple(self._entries.values())
        entries = sorted(self._entries.values(), key=lambda entry: _RANKS[entry.outcome])
        return tuple(entries[:MAX_CANDIDATES])

    def add_offer(self, offer: Offer, outcome: Outcome, reason: str) -> None:
        self._entries[offer.key] = Candidate(
            key=offer.key,
            family=offer.family,
            source=offer.source,
            license=offer.license,
            latitude=offer.point[0],
            longitude=offer.point[1],
            rule=offer.rule,
            outcome=outcome,
            reason=reason,
            label=offer.label,
            observed_at=offer.observed_at,
            distance_m=0.0 if self._pin else None,
        )

    def add_anp_point(self) -> None:
        given, pin = self._case.listing.anp_point, self._pin
        if given is None:
            return
        is_listed = "anp" in self._entries
        if is_listed and (pin is None or pin.point == (given.latitude, given.longitude)):
            return
        point = self._case.anp
        gap_m = self._from_pin_m(*point) if point else None
        outcome, reason = self._fate_of_anp_point(gap_m, has_moved=is_listed)
        self._entries["anp:now" if is_listed else "anp"] = Candidate(
            key="anp",
            family="anp",
            source=given.source,
            license=ANP_LICENSE,
            latitude=given.latitude,
            longitude=given.longitude,
            rule="anp_point",
            outcome=outcome,
            reason=reason,
            observed_at=given.observed_at,
            distance_m=gap_m,
        )

    def _fate_of_anp_point(self, gap_m: float | None, has_moved: bool) -> tuple[Outcome, str]:
        if "anp" in self._case.standing.rejected:
            return "rejected", "rejected_by_reviewer"
        if self._pin is None or gap_m is None:
            return "set_aside", self._case.anp_fault
        if has_moved:
            return "outranked", "moved_since_review"
        if gap_m <= SAME_PLACE_M and self._pin.family != "anp":
            return "witness", "matched"
        return "outranked", _loss(gap_m)

    def add_sites(self, neighbours: Sequence[Neighbour], ties: Mapping[str, Tie]) -> None:
        case, pin = self._case, self._pin
        if case.l1 and pin and pin.key == "anp" and pin.point == case.anp:
            self._add_site(case.l1.site, case.l1.rule, "witness", "matched")
        for match, reason in case.barred:
            self._add_site(match.site, match.rule, "set_aside", reason)
        matches = case.matches
        rules = {match.site.key: match.rule for match in matches}
        for neighbour in neighbours:
            rule = rules.get(neighbour.site.key, "neighbour")
            outcome: Outcome = "witness" if neighbour.is_witness else "set_aside"
            self._add_site(neighbour.site, rule, outcome, neighbour.reason)
        for match in matches:
            if match.site.key not in self._entries:
                self._add_site(match.site, match.rule, *self._fate_of_match(match.site))
            for site in match.losers and _first(match.losers):
                self._add_site(site, match.rule, "outranked", "weaker_evidence")
        for reason, tie in ties.items():
            for site in _first(tie.sites):
                self._add_site(site, tie.rule, "set_aside", reason)

    def _fate_of_match(self, site: Site) -> tuple[Outcome, str]:
        point: Point | None = self._pin.point if self._pin else self._case.anp
        if point is None:
            return "set_aside", "sources_disagree"
        return "outranked", _loss(distance_m(point, site))

    def _add_site(self, site: Site, rule: str, outcome: Outcome, reason: str) -> None:
        if site.key in self._entries:
            return
        if site.key in self._case.standing.rejected:
            outcome, reason = "rejected", "rejected_by_reviewer"
        self._entries[site.key] = Candidate(
            key=site.key,
            family=site.family,
            source=PROVIDERS[site.family],
            license=site.license,
            latitude=site.latitude,
            longitude=site.longitude,
            rule=rule,
            outcome=outcome,
            reason=reason,
            label=site.label,
            distance_m=self._from_pin_m(site.latitude, site.longitude),
        )

    def add_pmqc_points(self) -> None:
        for point, state in self._case.pmqc[:MAX_PMQC_POINTS]:
            key = f"pmqc:{point.sample_ref}"
            is_rejected = key in self._case.standing.rejected
            candidate = Candidate(
                key=key,
                family="anp",
                source="pmqc",
                license=ANP_LICENSE,
                latitude=point.latitude,
                longitude=point.longitude,
                rule="pmqc_point",
                outcome="rejected" if is_rejected else "reference",
                reason="rejected_by_reviewer" if is_rejected else state,
                observed_at=point.observed_at,
                distance_m=self._from_pin_m(point.latitude, point.longitude),
            )
            self._entries.setdefault(key, candidate)

    def _from_pin_m(self, latitude: float, longitude: float) -> float | None:
        return round(haversine_m(*self._pin.point, latitude, longitude), 1) if self._pin else None


def _loss(gap_m: float) -> str:
    return "distance_exceeded" if gap_m > SAME_PLOT_M else "stronger_rule"


def _first(sites: Sequence[Site]) -> Sequence[Site]:
    return sorted(sites, key=lambda site: (site.key, site.label))[:MAX_RIVALS]
