"""Everything known about one station, gathered before its pin is chosen."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import msgspec

from postos.domain.evidence import PmqcPoint
from postos.domain.geo import haversine_m
from postos.domain.location import Listing
from postos.locate.matching import Match
from postos.locate.points import Point
from postos.locate.profiles import Site, Station
from postos.locate.search import Search
from postos.locate.verdicts import Standing

SAME_PLACE_M = 50.0
SAME_PLOT_M = 200.0
"""A truck stop's canopy and its gate can be this far apart; two points further off disagree."""
L1_RIVALS_M = 400.0


class Case(msgspec.Struct, gc=False):
    listing: Listing
    standing: Standing
    anp: Point | None
    """ANP's point, if it passed its checks and no reviewer rejected it."""
    anp_fault: str
    pmqc: Sequence[tuple[PmqcPoint, str]]
    station: Station | None = None
    """None if there are no sites to compare with, or the station has a successor."""
    osm: Match | None = None
    cnefe: Match | None = None
    barred: Sequence[tuple[Match, str]] = ()
    """Matches that a review took away, and why."""
    around_anp: Sequence[Site] = ()
    l1: Match | None = None

    @property
    def matches(self) -> list[Match]:
        return [match for match in (self.osm, self.cnefe) if match]


def distance_m(point: Point, site: Site) -> float:
    return haversine_m(point[0], point[1], site.latitude, site.longitude)


def reviewed_sites(cases: Sequence[Case]) -> dict[str, str]:
    """The CNPJ to which a reviewer gave each site."""
    accepted = [c.standing.accepted for c in cases if c.standing.accepted and c.station]
    return {
        verdict.candidate.key: verdict.cnpj
        for verdict in sorted(accepted, key=lambda verdict: verdict.cnpj)
        if verdict.candidate.family in ("osm", "cnefe", "overture")
    }


def attach_matches(cases: Sequence[Case], search: Search) -> None:
    for case in cases:
        case.station = search.stations.get(case.listing.cnpj)
    reviewed = reviewed_sites(cases)
    claims: dict[str, list[tuple[Case, Match]]] = defaultdict(list)
    for case in cases:
        if case.station is None:
            continue
        cnpj = case.listing.cnpj
        case.osm = _unless_barred(search.osm.matches.get(cnpj), case, reviewed)
        case.cnefe = _unless_barred(search.cnefe.matches.get(cnpj), case, reviewed)
        if case.anp:
            case.around_anp = search.fuel_sites.within(*case.anp, SAME_PLACE_M)
            match = _l1_cnpj(case, case.anp) or _l1_address(case, case.anp, search)
            if match and not _bar(match, case, reviewed):
                claims[match.site.key].append((case, match))
    for (case, match), *rivals in claims.values():
        if not rivals:
            case.l1 = match


def _bar(match: Match, case: Case, reviewed: Mapping[str, str]) -> str:
    if match.site.key in case.standing.rejected:
        return "rejected_by_reviewer"
    is_anothers = reviewed.get(match.site.key, case.listing.cnpj) != case.listing.cnpj
    return "site_taken" if is_anothers else ""


def _unless_barred(match: Match | None, case: Case, reviewed: Mapping[str, str]) -> Match | None:
    if match and (reason := _bar(match, case, reviewed)):
        case.barred = (*case.barred, (match, reason))
        return None
    return match


def _l1_cnpj(case: Case, point: Point) -> Match | None:
    match = case.osm
    if match and match.rule == "osm_cnpj" and distance_m(point, match.site) <= SAME_PLOT_M:
        return Match("l1_cnpj", match.site, is_base=True)
    return None


def _l1_address(case: Case, point: Point, search: Search) -> Match | None:
    near = [site for site in case.around_anp if has_registry_address(case, site)]
    cnpj = case.listing.cnpj
    if len(near) != 1 or search.osm.owners.get(near[0].key, cnpj) != cnpj:
        return None
    around = search.fuel_sites.within(*point, L1_RIVALS_M)
    is_alone = sum(has_registry_address(case, site) for site in around) == 1
    return Match("l1_address", near[0], is_base=True) if is_alone else None


def has_registry_address(case: Case, site: Site) -> bool:
    """Whether an OSM site states the street and number that the registry does."""
    address = case.listing.address
    return (
        site.family == "osm"
        and "" != site.spot.number == address.number
        and "" != site.spot.street == address.street_key
    )
