"""Which fuel sites beside a pin confirm it, and why the others do not."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import msgspec

from postos.locate import compare
from postos.locate.cases import SAME_PLACE_M, SAME_PLOT_M, Case, distance_m, reviewed_sites
from postos.locate.points import Point
from postos.locate.profiles import Site, Station
from postos.locate.search import Search
from postos.locate.tiers import Offer

# What ties a site to a station besides distance, weakest first.
_TIES = ("only_neighbour", "same_brand", "same_address", "same_name", "matched")
_UNTIED, _BRAND, _ADDRESS, _NAME, _MATCHED = range(len(_TIES))


class Neighbour(msgspec.Struct, frozen=True, gc=False):
    site: Site
    is_witness: bool
    reason: str


class Neighbourhoods:
    """The sites within 50 m of each station's pin, and the stations within 50 m of each site."""

    def __init__(self, cases: Sequence[Case], pins: Mapping[str, Offer], search: Search) -> None:
        self._owners = search.osm.owners | search.cnefe.owners | reviewed_sites(cases)
        self._points: dict[str, Point] = {}
        self._sites: dict[str, Sequence[Site]] = {}
        self._stations: dict[str, list[Case]] = defaultdict(list)
        for case in cases:
            cnpj = case.listing.cnpj
            point = pins[cnpj].point if cnpj in pins else case.anp
            if case.station is None or point is None:
                continue
            self._points[cnpj] = point
            sites = case.around_anp
            if point != case.anp:
                sites = search.fuel_sites.within(*point, SAME_PLACE_M)
            self._sites[cnpj] = sites
            for site in sites:
                self._stations[site.key].append(case)

    def judge(self, case: Case, pin: Offer) -> list[Neighbour]:
        """The pin's neighbours from other families, with at most one witness from each."""
        sites = self._sites.get(case.listing.cnpj)
        if not sites or case.station is None:
            return []
        by_family: dict[str, list[Site]] = {}
        for site in sites:
            if site.family != pin.family:
                by_family.setdefault(site.family, []).append(site)
        neighbours: list[Neighbour] = []
        for family in sorted(by_family, reverse=True):
            neighbours += self._judge_family(case, case.station, pin.point, by_family[family])
        return neighbours

    def _judge_family(
        self, case: Case, station: Station, point: Point, sites: list[Site]
    ) -> list[Neighbour]:
        ranked = [(_tie(case, site), site) for site in sites]
        if len(ranked) > 1:
            ranked.sort(key=lambda pair: (-pair[0], distance_m(point, pair[1]), pair[1].key))
        neighbours: list[Neighbour] = []
        has_witness = False
        for tie, site in ranked:
            objection = (
                self._contradiction(case, station, point, site, tie)
                or self._rivalry(case, site, tie, len(sites))
                or ("other_witness" if has_witness else "")
            )
            has_witness = has_witness or not objection
            neighbours.append(Neighbour(site, not objection, objection or _TIES[tie]))
        return neighbours

    def _contradiction(
        self, case: Case, station: Station, point: Point, site: Site, tie: int
    ) -> str:
        cnpj = case.listing.cnpj
        if site.key in case.standing.rejected:
            return "rejected_by_reviewer"
        if tie == _MATCHED:
            return ""
        if site.cnpj not in ("", cnpj):
            return "other_cnpj"
        owner = self._owners.get(site.key, cnpj)
        if owner != cnpj and not self._lies_elsewhere(owner, site):
            return "site_taken"
        if tie == _UNTIED and compare.brand(station, site) < 0:
            return "other_brand"
        match = case.osm if site.family == "osm" else case.cnefe if site.family == "cnefe" else None
        if match and match.site.is_fuel and distance_m(point, match.site) > SAME_PLOT_M:
            return "matched_elsewhere"
        return ""

    def _lies_elsewhere(self, cnpj: str, site: Site) -> bool:
        return cnpj in self._points and distance_m(self._points[cnpj], site) > SAME_PLOT_M

    def _rivalry(self, case: Case, site: Site, tie: int, sites_near_pin: int) -> str:
        stations = self._stations[site.key]
        if tie == _UNTIED:
            return "" if sites_near_pin == len(stations) == 1 else "not_only_neighbour"
        is_contested = any(other is not case and _tie(other, site) >= tie for other in stations)
        return "not_only_neighbour" if is_contested else ""


def _tie(case: Case, site: Site) -> int:
    match = (case.l1 or case.osm) if site.family == "osm" else case.cnefe
    if match and match.site is site:
        return _MATCHED
    station = case.station
    assert station is not None
    if compare.name(station, site):
        return _NAME
    if compare.same_address(station, site):
        return _ADDRESS
    return _BRAND if compare.brand(station, site) > 0 else _UNTIED
