"""Which fuel sites beside a pin confirm it, and why the others do not."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from postos.locate.decide.pins import Offer
from postos.locate.decide.state import Region, StationState
from postos.locate.geometry import SAME_PLACE_M, SAME_PLOT_M, Point, distance_m, within
from postos.locate.match import compare
from postos.locate.profile.records import Site

# What links a site to a station besides distance, weakest first.
_LINKS = ("only_neighbour", "same_brand", "same_address", "same_name", "matched")
_UNLINKED, _BRAND, _ADDRESS, _NAME, _MATCHED = range(len(_LINKS))

ON_FORECOURT_M = 25.0
"""Two points this near are one forecourt, not two sides of an avenue."""
CLEARLY_NEARER_M = 10.0
"""A smaller lead than this is within the scatter of the points."""


class Neighbour(msgspec.Struct, frozen=True, gc=False):
    site: Site
    is_witness: bool
    reason: str


class Witnesses:
    """The sites within 50 m of each station's pin, and the stations within 50 m of each site."""

    def __init__(self, region: Region, pins: Mapping[str, Offer]) -> None:
        self._owners = region.owners | region.reviewed_owners
        self._points: dict[str, Point] = {}
        self._sites: dict[str, Sequence[Site]] = {}
        self._stations: dict[str, list[StationState]] = defaultdict(list)
        for station in region.stations:
            cnpj, sites = station.listing.cnpj, station.around_anp
            point = pins[cnpj].point if cnpj in pins else station.anp
            if station.profile is None or point is None:
                continue
            if station.review.accepted:
                sites = station.review.fuel_sites
            elif point != station.anp:
                sites = within(station.matched.fuel_sites, point, SAME_PLACE_M)
            self._points[cnpj], self._sites[cnpj] = point, sites
            for site in sites:
                self._stations[site.key].append(station)

    def of(self, station: StationState, pin: Offer) -> Iterator[Neighbour]:
        """The pin's neighbours from other families, with at most one witness from each."""
        by_family: dict[str, list[Site]] = {}
        for site in self._sites.get(station.listing.cnpj, ()):
            if site.family != pin.candidate.family:
                by_family.setdefault(site.family, []).append(site)
        for _, sites in sorted(by_family.items(), reverse=True):
            if len(sites) > 1:
                sites.sort(
                    key=lambda s: (-_link(station, s), distance_m(pin.point, s.point), s.key)
                )
            has_witness = False
            for site in sites:
                link = _link(station, site)
                objection = (
                    self._contradiction(station, pin.point, site, link)
                    or ("" if self._wins(station, site, link, sites) else "not_only_neighbour")
                    or ("other_witness" if has_witness else "")
                )
                has_witness = has_witness or not objection
                reason = objection or self._grounds(station, site, link, sites)
                yield Neighbour(site, not objection, reason)

    def _contradiction(self, station: StationState, point: Point, site: Site, link: int) -> str:
        cnpj = station.listing.cnpj
        if site.key in station.review.rejected:
            return "rejected_by_reviewer"
        if link == _MATCHED:
            return ""
        if site.cnpj not in ("", cnpj):
            return "other_cnpj"
        owner = self._owners.get(site.key, cnpj)
        if (
            owner != cnpj
            and distance_m(self._points.get(owner, site.point), site.point) <= SAME_PLOT_M
        ):
            return "site_taken"
        # Signs change faster than maps, so another brand on the forecourt itself is an old one.
        if (
            link == _UNLINKED
            and _has_other_brand(station, site)
            and distance_m(point, site.point) > ON_FORECOURT_M
        ):
            return "other_brand"
        own = (m.site for m in station.matches if m.site.family == site.family and m.site.is_fuel)
        is_elsewhere = any(distance_m(point, other.point) > SAME_PLOT_M for other in own)
        return "matched_elsewhere" if is_elsewhere else ""

    def _rivals(self, station: StationState, site: Site) -> list[StationState]:
        """The other stations beside the site. An absent one is no rival to a present one."""
        return [
            rival
            for rival in self._stations[site.key]
            if rival is not station
            and site.key not in rival.review.rejected
            and (rival.listing.is_present or not station.listing.is_present)
        ]

    def _wins(self, station: StationState, site: Site, link: int, sites: Sequence[Site]) -> bool:
        """The stronger link wins a site, and between equal links the clearly nearer station."""
        point, against = self._points[station.listing.cnpj], []
        for rival in self._rivals(station, site):
            theirs = _link(rival, site)
            if theirs > link or rival.listing.is_present != station.listing.is_present:
                return False
            if theirs == link:
                against.append(distance_m(self._points[rival.listing.cnpj], site.point))
        if link == _UNLINKED:
            against += [distance_m(point, other.point) for other in _others(station, site, sites)]
        return not against or _is_clearly_nearer(distance_m(point, site.point), min(against))

    def _grounds(self, station: StationState, site: Site, link: int, sites: Sequence[Site]) -> str:
        if link != _UNLINKED:
            return _LINKS[link]
        if _has_other_brand(station, site):
            return "same_forecourt"
        is_alone = not (self._rivals(station, site) or _others(station, site, sites))
        return "only_neighbour" if is_alone else "nearest_neighbour"


def _others(station: StationState, site: Site, sites: Sequence[Site]) -> list[Site]:
    return [s for s in sites if s is not site and s.key not in station.review.rejected]


def _is_clearly_nearer(gap_m: float, next_m: float) -> bool:
    return gap_m <= ON_FORECOURT_M and next_m > gap_m + max(gap_m, CLEARLY_NEARER_M)


def _has_other_brand(station: StationState, site: Site) -> bool:
    return station.profile is not None and compare.brand(station.profile, site) < 0


def _link(station: StationState, site: Site) -> int:
    match = (station.l1 or station.osm) if site.family == "osm" else station.cnefe
    if match and match.site.key == site.key:
        return _MATCHED
    assert station.profile is not None
    if compare.name(station.profile, site):
        return _NAME
    if compare.same_address(station.profile, site):
        return _ADDRESS
    return _BRAND if compare.brand(station.profile, site) > 0 else _UNLINKED
