"""One decision for every station, with each point that was considered, and the national counts."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from postos.domain.places.location import ANP_LICENSE, Candidate, Decision, Located, Outcome
from postos.locate import approximate
from postos.locate.calibrate import Calibration
from postos.locate.decide import pins
from postos.locate.decide.pins import Offer, doubt_about
from postos.locate.decide.state import Region, StationState
from postos.locate.decide.witnesses import Neighbour, Witnesses
from postos.locate.geometry import SAME_PLACE_M, SAME_PLOT_M, Point, distance_m, nearest_on_courses
from postos.locate.match.towns import StationMatches
from postos.locate.profile.records import Site
from postos.locate.reviews import ReviewState

MAX_CANDIDATES = 16
MAX_RIVALS = 4
MAX_PMQC_POINTS = 4

_ORDER = ("pin", "witness", "withheld", "outranked", "set_aside", "rejected", "reference")

_WITHOUT_BOUNDARY = "without_boundary"


def decide(
    stations: Iterable[StationMatches], calibration: Calibration, reviews: Mapping[str, ReviewState]
) -> dict[str, Decision]:
    """By CNPJ. Any stations will do, if those with `site_keys` in common come together."""
    region, withheld = Region(stations, reviews), calibration.withheld
    offers = {s.listing.cnpj: pins.offers(s, region.owners) for s in region.stations}
    # Later entries overwrite earlier ones, which leaves the best offer that is published.
    chosen = {c: o for c in offers for o in reversed(offers[c]) if o.candidate.rule not in withheld}
    witnesses, from_street_m = Witnesses(region, chosen), _street_distances_m(region, chosen)
    decisions = {}
    for station in region.stations:
        cnpj = station.listing.cnpj
        if pin := chosen.get(cnpj):
            decisions[cnpj] = _pinned(station, pin, witnesses, from_street_m.get(cnpj), calibration)
        else:
            decisions[cnpj] = _unpinned(station, offers[cnpj], calibration, region.owners)
    return decisions


def _street_distances_m(region: Region, chosen: Mapping[str, Offer]) -> dict[str, float]:
    """By CNPJ, from the pin. In whole metres, which is finer than any course."""
    profiles = (s.profile for s in region.stations if s.profile and s.listing.cnpj in chosen)
    courses = {profile.cnpj: profile.course_wkb for profile in profiles if profile.course_wkb}
    points = [chosen[cnpj].point for cnpj in courses]
    gaps_m = map(distance_m, points, nearest_on_courses(list(courses.values()), points))
    return {cnpj: float(round(gap_m)) for cnpj, gap_m in zip(courses, gaps_m, strict=True)}


def _pinned(
    station: StationState,
    pin: Offer,
    witnesses: Witnesses,
    from_street_m: float | None,
    calibration: Calibration,
) -> Decision:
    best = pin.candidate
    candidates = _CandidateList(station, pin, [best]).complete(witnesses.of(station, pin))
    families = {entry.family for entry in candidates if entry.outcome == "witness"}
    if station.review.accepted:
        families = families.union(station.review.accepted.confirmed_by) - {best.family}
    if "osm" in families and best.reason == "missing_osm":
        best = replace(best, reason="osm_without_address")
        candidates = (best, *candidates[1:])
    decision = Decision(
        tier=pin.tier,
        quality=pin.quality,
        reason=best.reason,
        rule=best.rule,
        latitude=best.latitude,
        longitude=best.longitude,
        source=best.source,
        license=best.license,
        confirmed_by=tuple(sorted(families)),
        candidates=candidates,
        review_reasons=tuple(pins.review_reasons(station, pin, candidates)),
        street_distance_m=from_street_m,
    )
    if doubt := doubt_about(station, pin, decision, calibration):
        reasons = (*decision.review_reasons, doubt)
        return replace(decision, location_doubt=doubt, review_reasons=reasons)
    return decision


def _unpinned(
    station: StationState, offers: list[Offer], calibration: Calibration, owners: dict[str, str]
) -> Decision:
    withheld, anchor = calibration.withheld, station.profile.anchor if station.profile else None
    scale = calibration.methods[anchor.method].radius_scale if anchor else None
    held = [
        replace(o.candidate, outcome="withheld", reason=withheld[o.candidate.rule], distance_m=None)
        for o in offers
    ]
    candidates = _CandidateList(station, None, held).complete(())
    return Decision(
        tier="L5",
        quality="unknown",
        reason=held[0].reason if held else pins.why_unpinned(station, owners),
        candidates=candidates,
        review_reasons=tuple(pins.review_reasons(station, None, candidates)),
        approximate=approximate.position(anchor, scale) if anchor else None,
    )


class _CandidateList:
    """One station's candidates. The first thing said of a site stands, unless it is rejected."""

    def __init__(self, station: StationState, pin: Offer | None, offered: list[Candidate]) -> None:
        self._station, self._pin = station, pin
        self._entries = {candidate.key: candidate for candidate in offered}

    def complete(self, neighbours: Iterable[Neighbour]) -> tuple[Candidate, ...]:
        self._add_anp_point()
        self._add_sites(neighbours)
        self._add_unmatched_sites()
        self._add_pmqc_points()
        for key in self._station.review.rejected & self._entries.keys():
            entry = self._entries[key]
            self._entries[key] = replace(entry, outcome="rejected", reason="rejected_by_reviewer")
        entries = sorted(self._entries.values(), key=lambda entry: _ORDER.index(entry.outcome))
        return tuple(entries[:MAX_CANDIDATES])

    def _add_anp_point(self) -> None:
        station, pin, given = self._station, self._pin, self._station.listing.anp_point
        if given is None:
            return
        is_listed, best = "anp" in self._entries, pin.candidate if pin else None
        if is_listed and (
            not best or (best.latitude, best.longitude) == (given.latitude, given.longitude)
        ):
            return
        gap_m = self._from_pin_m(station.anp) if station.anp else None
        outcome: Outcome = "outranked"
        if best is None or gap_m is None:
            outcome, reason = "set_aside", station.matched.checked.anp_fault
        elif is_listed:
            reason = "moved_since_review"
        elif gap_m <= SAME_PLACE_M and best.family != "anp":
            outcome, reason = "witness", "matched"
        else:
            reason = _why_outranked(gap_m)
        candidate = pins.anp_candidate(station, "anp_point", outcome, reason, gap_m)
        self._entries["anp:now" if is_listed else "anp"] = candidate

    def _add_sites(self, neighbours: Iterable[Neighbour]) -> None:
        station, pin, matches = self._station, self._pin, self._station.matches
        if station.l1 and pin and pin.candidate.key == "anp" and pin.point == station.anp:
            self._add(station.l1.site, station.l1.rule, "witness", "matched")
        for match in station.barred:
            self._add(match.site, match.rule, "set_aside", "site_taken")
        rules = {match.site.key: match.rule for match in matches}
        for near in neighbours:
            rule = rules.get(near.site.key, "neighbour")
            self._add(near.site, rule, "witness" if near.is_witness else "set_aside", near.reason)
        point = pin.point if pin else station.anp
        for match in matches:
            if point is None:
                self._add(match.site, match.rule, "set_aside", "sources_disagree")
            elif match.site.key not in self._entries:
                reason = _why_outranked(distance_m(point, match.site.point))
                self._add(match.site, match.rule, "outranked", reason)
            for site in match.losers and _first(match.losers):
                self._add(site, match.rule, "outranked", "weaker_evidence")

    def _add_unmatched_sites(self) -> None:
        station = self._station
        for reason, tie in pins.unsettled_ties(station).items():
            for site in _first(tie.sites):
                self._add(site, tie.rule, "set_aside", reason)
        for site in _first(station.matched.checked.osm_tagged_elsewhere):
            self._add(site, "osm_cnpj", "set_aside", "outside_municipality")

    def _add(self, site: Site, rule: str, outcome: Outcome, reason: str) -> None:
        if site.key not in self._entries:
            gap_m = self._from_pin_m(site.point)
            self._entries[site.key] = pins.site_candidate(site, rule, outcome, reason, gap_m)

    def _add_pmqc_points(self) -> None:
        for sample in self._station.matched.checked.pmqc[:MAX_PMQC_POINTS]:
            candidate = Candidate(
                key=sample.key,
                family="anp",
                source="pmqc",
                license=ANP_LICENSE,
                latitude=sample.point.latitude,
                longitude=sample.point.longitude,
                rule="pmqc_point",
                outcome="reference",
                reason=sample.state,
                observed_at=sample.observed_at,
                distance_m=self._from_pin_m(sample.point),
            )
            self._entries.setdefault(sample.key, candidate)

    def _from_pin_m(self, point: Point) -> float | None:
        return round(distance_m(self._pin.point, point), 1) if self._pin else None


def _why_outranked(gap_m: float) -> str:
    return "distance_exceeded" if gap_m > SAME_PLOT_M else "stronger_rule"


def _first(sites: Sequence[Site]) -> Sequence[Site]:
    return sorted(sites, key=lambda site: (site.key, site.label))[:MAX_RIVALS]


def tally_keys(station: StationMatches, decision: Decision) -> list[str]:
    """What a station counts for: the rules that pin it or would, and its position's method."""
    if decision.rule:
        items = [decision.rule]
    else:
        items = [each.rule for each in decision.candidates if each.outcome == "withheld"]
    if decision.approximate:
        items.append(decision.approximate.method)
    if station.checked.anp and not station.checked.has_boundary:
        items.append(_WITHOUT_BOUNDARY)
    return items


def with_totals(
    decisions: dict[str, Decision], calibration: Calibration, totals: Mapping[str, int]
) -> Located:
    return Located(
        decisions=decisions,
        accuracy=[
            replace(entry, matches=totals.get(entry.rule, 0))
            for entry in calibration.accuracy
            if entry.rule in calibration.measured or totals.get(entry.rule)
        ],
        approximate=[
            replace(entry, positions=totals.get(method, 0))
            for method, entry in calibration.methods.items()
            if entry.overall.n or totals.get(method)
        ],
        points_without_boundary=totals.get(_WITHOUT_BOUNDARY, 0),
    )
