"""Which fuel sites beside a pin confirm it, and why the others do not."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from postos.locate.decide.pins import Offer
from postos.locate.decide.state import Region, StationState
from postos.locate.geometry import SAME_PLACE_M, SAME_PLOT_M, Point, distance_m
from postos.locate.match import compare
from postos.locate.profile.records import Site

# What links a site to a station besides distance, weakest first.
_LINKS = ("only_neighbour", "same_brand", "same_address", "same_name", "matched")
_UNLINKED, _BRAND, _ADDRESS, _NAME, _MATCHED = range(len(_LINKS))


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
            if point != station.anp:
                sites = region.fuel_sites.within(point, SAME_PLACE_M)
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
                    or self._rivalry(station, site, link, len(sites))
                    or ("other_witness" if has_witness else "")
                )
                has_witness = has_witness or not objection
                yield Neighbour(site, not objection, objection or _LINKS[link])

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
        if link == _UNLINKED and station.profile and compare.brand(station.profile, site) < 0:
            return "other_brand"
        own = (m.site for m in station.matches if m.site.family == site.family and m.site.is_fuel)
        is_elsewhere = any(distance_m(point, other.point) > SAME_PLOT_M for other in own)
        return "matched_elsewhere" if is_elsewhere else ""

    def _rivalry(self, station: StationState, site: Site, link: int, sites_near_pin: int) -> str:
        stations = self._stations[site.key]
        if link == _UNLINKED:
            return "" if sites_near_pin == len(stations) == 1 else "not_only_neighbour"
        is_contested = any(
            rival is not station and _link(rival, site) >= link for rival in stations
        )
        return "not_only_neighbour" if is_contested else ""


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
