"""Look for every station in OSM and CNEFE, by tag, address and name alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from postos.domain.evidence import CnefePoint, Evidence, OsmSite
from postos.domain.geo import in_brazil
from postos.domain.location import Listing
from postos.domain.street import parse_street
from postos.domain.text import compact
from postos.locate.index import Grid, TownIndex
from postos.locate.matching import Matching
from postos.locate.profiles import (
    Site,
    Station,
    cnefe_site,
    describe_stations,
    osm_site,
    overture_site,
)
from postos.locate.rules import CNEFE_RULES, OSM_RULES, is_compatible
from postos.locate.uf_boxes import may_be_in_uf

if TYPE_CHECKING:
    from postos.locate.boundaries import Boundaries

BORDER_MARGIN_M = 1000.0
"""Published boundaries are simplified, so a site this near a town may be in it."""
MIN_OVERTURE_CONFIDENCE = 0.5
COARSEST_CNEFE_LEVEL = 3
"""Levels 4 to 6 are centroids."""


class Search:
    """What the sources offer. It never sees ANP's points, so those can measure it."""

    def __init__(
        self, listings: Sequence[Listing], evidence: Evidence, boundaries: "Boundaries | None"
    ) -> None:
        has_sites = evidence.osm or evidence.cnefe or evidence.places
        competing = [listing for listing in listings if not listing.succeeded] if has_sites else []
        stations = describe_stations(competing, {row.cnpj: row for row in evidence.receita})
        self.stations = {station.listing.cnpj: station for station in stations}
        self._towns = {listing.municipality_ibge: listing for listing in competing}
        self._osm_by_address: dict[tuple[str, str], list[tuple[Site, bool]]] = defaultdict(list)
        self.osm, self.cnefe = Matching(), Matching()
        self.cnefe_towns = {row.municipality_ibge for row in evidence.cnefe}
        self.has_osm = bool(evidence.osm)
        sites = [
            *self._match_osm(stations, evidence.osm, boundaries),
            *self._match_cnefe(stations, evidence.cnefe),
            *_overture_sites(evidence),
        ]
        self.fuel_sites = Grid((s.latitude, s.longitude, s) for s in sites if s.is_fuel)

    def osm_outside_town(self, station: Station) -> str:
        """Why a site with the station's address was never tried, if there is one."""
        spot = station.registry_spot
        sites = self._osm_by_address.get((spot.street, spot.number), ())
        placed = [
            is_placed
            for site, is_placed in sites
            if site.key not in self.osm.owners
            and may_be_in_uf(station.listing.uf, site.latitude, site.longitude)
            and is_compatible(station, site)
        ]
        if not placed:
            return ""
        return "municipality_mismatch" if all(placed) else "missing_municipality"

    def _match_osm(
        self, stations: list[Station], rows: list[OsmSite], boundaries: "Boundaries | None"
    ) -> list[Site]:
        rows = [row for row in rows if in_brazil(row.latitude, row.longitude)]
        sites: list[Site] = []
        by_town: dict[str, list[Site]] = defaultdict(list)
        for row, towns in zip(rows, self._towns_of(rows, boundaries), strict=True):
            site = osm_site(row, self._town_name(towns[0]) if len(towns) == 1 else "")
            sites.append(site)
            for town in towns:
                by_town[town].append(site)
            if site.spot.street and site.spot.number:
                address = site.spot.street, site.spot.number
                self._osm_by_address[address].append((site, bool(towns or row.city)))
        self.osm.match_tags("osm_cnpj", stations, sites)
        self.osm.match_rules(OSM_RULES, stations, {t: TownIndex(s) for t, s in by_town.items()})
        return sites

    def _towns_of(
        self, rows: list[OsmSite], boundaries: "Boundaries | None"
    ) -> Iterator[list[str]]:
        """The town that a site names, if it can lie there; else the towns on the map around it."""
        codes_by_name: dict[str, list[str]] = defaultdict(list)
        for code, listing in self._towns.items():
            codes_by_name[compact(listing.municipality)].append(code)
        points = [(row.latitude, row.longitude) for row in rows]
        around = boundaries.towns_near(points, BORDER_MARGIN_M) if boundaries else None
        for position, row in enumerate(rows):
            near = around[position] if around else []
            named = [
                code
                for code in (codes_by_name.get(compact(row.city), ()) if row.city else ())
                if (
                    code in near
                    if boundaries and code in boundaries
                    else may_be_in_uf(self._towns[code].uf, row.latitude, row.longitude)
                )
            ]
            yield named or near

    def _match_cnefe(self, stations: list[Station], rows: list[CnefePoint]) -> list[Site]:
        if not rows:
            return []
        streets_by_door: dict[tuple[str, str], tuple[str, ...]] = defaultdict(tuple)
        for station in stations:
            for spot in station.spots:
                if spot.number:
                    door = station.listing.municipality_ibge, spot.number
                    streets_by_door[door] += (spot.street,)
        by_town: dict[str, list[Site]] = defaultdict(list)
        for row in rows:
            town = row.municipality_ibge
            streets = streets_by_door.get((town, row.number))
            wanted = row.is_fuel or (streets and parse_street(row.street).key in streets)
            if wanted and _is_address_point(row):
                by_town[town].append(cnefe_site(row, self._town_name(town)))
        self.cnefe.match_rules(CNEFE_RULES, stations, {t: TownIndex(s) for t, s in by_town.items()})
        return [site for sites in by_town.values() for site in sites]

    def _town_name(self, code: str) -> str:
        return self._towns[code].municipality if code in self._towns else ""


def _is_address_point(row: CnefePoint) -> bool:
    return row.level <= COARSEST_CNEFE_LEVEL and in_brazil(row.latitude, row.longitude)


def _overture_sites(evidence: Evidence) -> list[Site]:
    return [
        overture_site(row)
        for row in evidence.places.get("overture", ())
        if in_brazil(row.latitude, row.longitude)
        and (row.confidence is None or row.confidence >= MIN_OVERTURE_CONFIDENCE)
    ]
