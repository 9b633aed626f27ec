"""Deal the country's stations and evidence out into towns that can be matched apart."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from postos.domain.evidence import (
    CensusAnchor,
    CnefePoint,
    Evidence,
    OsmSite,
    PmqcPoint,
    ReceitaEstablishment,
)
from postos.domain.geo import in_brazil
from postos.domain.location import Listing
from postos.domain.street import parse_street
from postos.domain.text import compact
from postos.locate.approximate import choose_anchor
from postos.locate.geometry import Point, may_be_in_uf
from postos.locate.profile import records
from postos.locate.profile.duplicates import without_duplicates
from postos.locate.profile.grid import SiteGrid
from postos.locate.profile.points import (
    PmqcSample,
    check_anp_points,
    check_pmqc_points,
    is_far_from_town,
)
from postos.locate.profile.records import Site, StationProfile

if TYPE_CHECKING:
    from postos.locate.boundaries import Boundaries

BORDER_MARGIN_M = 1000.0
"""Published boundaries are simplified, so a site this near a town may be in it."""
MIN_PLACE_CONFIDENCE = 0.5
COARSEST_CNEFE_LEVEL = 3
"""Levels 4 to 6 are centroids."""
_SURROUNDINGS_DEGREES = 0.01
"""About a kilometre: over twice as far as a decision looks from any point."""


class CheckedListing(msgspec.Struct, gc=False):
    """A listing with its points checked, and what the rest of the country says about it."""

    listing: Listing
    profile: StationProfile | None
    """None if there are no sites to compare with, or the station has a successor."""
    anp: Point | None
    anp_fault: str
    pmqc: Sequence[PmqcSample]
    is_registration_closed: bool
    has_boundary: bool
    has_osm: bool
    has_cnefe: bool
    osm_tagged: Sequence[Site] = ()
    """The sites that bear its CNPJ, in or near its town."""
    osm_tagged_elsewhere: Sequence[Site] = ()
    """Those far outside it: a head office's CNPJ on a branch, or a slip."""
    osm_at_address: Sequence[Site] = ()
    """The sites at its street and number anywhere in the state."""


class Town(msgspec.Struct):
    """All that matching one municipality needs. A site near a border is in both towns."""

    listings: list[CheckedListing] = []
    osm: list[Site] = []
    cnefe: list[Site] = []
    owners: dict[str, str] = {}
    """By site key, the listed CNPJ that it is tagged with: it is that station's or nobody's."""
    fuel_sites: list[Site] = []
    """The possible witnesses, of every family, around its points."""


def profile(
    listings: Sequence[Listing], evidence: Evidence, pmqc: Sequence[PmqcPoint]
) -> dict[str, Town]:
    """By IBGE code. The code "" holds the fuel sites that are near no town's points."""
    boundaries = None
    if evidence.boundaries_wkb:
        from postos.locate.boundaries import Boundaries  # shapely is slow to import

        boundaries = Boundaries(evidence.boundaries_wkb)
    # A town's stations use the same cached names, so they go together.
    listings = sorted(listings, key=lambda listing: listing.municipality_ibge + listing.cnpj)
    checked = _check(listings, evidence, pmqc, boundaries)
    towns: dict[str, Town] = defaultdict(Town)
    for entry in checked:
        towns[entry.listing.municipality_ibge].listings.append(entry)
    listed = {c.listing.municipality_ibge: c.listing for c in checked if c.listing.is_present}
    osm = _deal_osm(towns, evidence.osm, listed, boundaries)
    _look_up_osm(towns, checked, osm, boundaries)
    cnefe = _deal_cnefe(towns, evidence.cnefe, listed)
    places = [
        records.place_site(family, row)
        for family, rows in evidence.places.items()
        for row in rows
        if in_brazil(row.latitude, row.longitude)
        and (row.confidence is None or row.confidence >= MIN_PLACE_CONFIDENCE)
    ]
    _deal_fuel_sites(towns, [site for site in (*osm, *cnefe, *places) if site.is_fuel])
    return {code: town for code, town in towns.items() if town.listings or town.fuel_sites}


def _check(
    listings: Sequence[Listing],
    evidence: Evidence,
    pmqc: Sequence[PmqcPoint],
    boundaries: "Boundaries | None",
) -> list[CheckedListing]:
    has_sites = evidence.osm or evidence.cnefe or evidence.places or evidence.anchors
    receita = {row.cnpj: row for row in evidence.receita}
    # Apart, so that an absent namesake does not take the distinction from a present one's name.
    present = [listing for listing in listings if has_sites and listing.is_present]
    absent = [s for s in listings if has_sites and not (s.is_present or s.succeeded)]
    profiles = records.profile_stations(present, receita)
    profiles |= records.profile_stations(absent, receita)
    _attach_anchors(profiles, listings, receita, evidence.anchors)
    anp = check_anp_points(listings, boundaries)
    samples = check_pmqc_points(listings, pmqc, boundaries)
    closed = {row.cnpj for row in evidence.receita if row.status not in ("", "ativa")}
    cnefe_towns = {row.municipality_ibge for row in evidence.cnefe}
    return [
        CheckedListing(
            listing=listing,
            profile=profiles.get(listing.cnpj),
            anp=point if isinstance(point := anp.get(listing.cnpj, ""), Point) else None,
            anp_fault=point if isinstance(point, str) else "",
            pmqc=samples.get(listing.cnpj, ()),
            is_registration_closed=listing.cnpj in closed,
            has_boundary=listing.municipality_ibge in evidence.boundaries_wkb,
            has_osm=bool(evidence.osm),
            has_cnefe=listing.municipality_ibge in cnefe_towns,
        )
        for listing in listings
    ]


def _attach_anchors(
    profiles: Mapping[str, StationProfile],
    listings: Sequence[Listing],
    receita: Mapping[str, ReceitaEstablishment],
    anchors: Sequence[CensusAnchor],
) -> None:
    by_key, towns = {a.address_key: a for a in anchors}, {a.municipality_ibge for a in anchors}
    for listing in listings:
        if listing.municipality_ibge in towns and (station := profiles.get(listing.cnpj)):
            station.anchor = choose_anchor(listing, receita.get(listing.cnpj), by_key)


def _deal_osm(
    towns: Mapping[str, Town],
    rows: Iterable[OsmSite],
    listed: Mapping[str, Listing],
    boundaries: "Boundaries | None",
) -> list[Site]:
    """A site goes to the town that it names, if it can lie there; else to the towns around it."""
    codes_by_name: dict[str, list[str]] = defaultdict(list)
    for code, listing in listed.items():
        codes_by_name[compact(listing.municipality)].append(code)
    rows = without_duplicates(row for row in rows if in_brazil(row.latitude, row.longitude))
    points = [Point(row.latitude, row.longitude) for row in rows]
    around = boundaries.towns_near(points, BORDER_MARGIN_M) if boundaries else [[]] * len(rows)
    sites = []
    for row, point, near in zip(rows, points, around, strict=True):
        codes = [
            code
            for code in (codes_by_name.get(compact(row.city), ()) if row.city else ())
            if (
                code in near
                if boundaries and code in boundaries
                else may_be_in_uf(listed[code].uf, point)
            )
        ] or near
        name = listed[codes[0]].municipality if len(codes) == 1 and codes[0] in listed else ""
        sites.append(site := records.osm_site(row, name, has_town=bool(codes or row.city)))
        for code in codes:
            towns[code].osm.append(site)
    return sites


def _look_up_osm(
    towns: Mapping[str, Town],
    checked: Sequence[CheckedListing],
    osm: Sequence[Site],
    boundaries: "Boundaries | None",
) -> None:
    """Tags and addresses reach across the country, so they are looked up before it is split."""
    by_cnpj = {entry.listing.cnpj: entry for entry in checked if entry.profile}
    by_address: dict[tuple[str, str], list[Site]] = defaultdict(list)
    for site in osm:
        if entry := by_cnpj.get(site.cnpj):
            _add_tagged(site, entry, towns[entry.listing.municipality_ibge], boundaries)
        if site.address.street and site.address.number:
            by_address[site.address.street, site.address.number].append(site)
    owned = {key for town in towns.values() for key in town.owners}
    for town in towns.values():
        town.owners.update((site.key, site.cnpj) for site in town.osm if site.key in owned)
    for entry in by_cnpj.values():
        address, uf = entry.listing.address, entry.listing.uf
        if sites := by_address.get((address.street_key, address.number)):
            entry.osm_at_address = [site for site in sites if may_be_in_uf(uf, site.point)]


def _add_tagged(
    site: Site, entry: CheckedListing, town: Town, boundaries: "Boundaries | None"
) -> None:
    town_points = [c.anp for c in town.listings if c.anp and (c.listing.is_present or c is entry)]
    if is_far_from_town(site.point, entry.listing, town_points, boundaries):
        entry.osm_tagged_elsewhere = (*entry.osm_tagged_elsewhere, site)
        return
    entry.osm_tagged = (*entry.osm_tagged, site)
    if entry.listing.is_present:
        town.owners[site.key] = site.cnpj


def _deal_cnefe(
    towns: Mapping[str, Town], rows: Iterable[CnefePoint], listed: Mapping[str, Listing]
) -> list[Site]:
    """The fuel stations, and the other businesses that stand at some station's address."""
    by_town: dict[str, list[CnefePoint]] = defaultdict(list)
    for row in rows:
        if row.level <= COARSEST_CNEFE_LEVEL and in_brazil(row.latitude, row.longitude):
            by_town[row.municipality_ibge].append(row)
    for code, town_rows in by_town.items():
        streets: dict[str, list[str]] = defaultdict(list)
        for entry in towns[code].listings:
            for address in entry.profile.addresses if entry.profile else ():
                if address.number:
                    streets[address.number] += address.streets
        name = listed[code].municipality if code in listed else ""
        towns[code].cnefe = [
            records.cnefe_site(row, name)
            for row in town_rows
            if row.is_fuel or (row.number in streets and _is_on(row.street, streets[row.number]))
        ]
    return [site for code in by_town for site in towns[code].cnefe]


def _is_on(street: str, keys: Sequence[str]) -> bool:
    parsed = parse_street(street)
    return parsed.key in keys or parsed.road in keys


def _deal_fuel_sites(towns: Mapping[str, Town], sites: Sequence[Site]) -> None:
    grid = SiteGrid(sites, _SURROUNDINGS_DEGREES)
    for town in towns.values():
        tagged = [site for entry in town.listings for site in entry.osm_tagged]
        points = [site.point for site in (*town.osm, *town.cnefe, *tagged)]
        town.fuel_sites = grid.around(points + [c.anp for c in town.listings if c.anp])
    dealt = {site for town in towns.values() for site in town.fuel_sites}
    towns[""].fuel_sites += [site for site in sites if site not in dealt]
