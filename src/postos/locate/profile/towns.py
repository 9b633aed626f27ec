"""Gather what concerns one town, and describe its stations and sites in comparable terms."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from postos.domain.addresses.street import parse_street
from postos.domain.places.evidence import CnefePoint, PmqcPoint, ReceitaEstablishment
from postos.domain.places.location import Listing
from postos.locate.approximate import choose_anchors
from postos.locate.geometry import Point, may_be_in_uf
from postos.locate.profile import records
from postos.locate.profile.country import TownContext
from postos.locate.profile.evidence_index import EvidenceIndex, SiteRow, TownEvidence
from postos.locate.profile.points import (
    PmqcSample,
    check_anp_points,
    check_pmqc_points,
    read_anp_point,
)
from postos.locate.profile.records import Site, StationProfile


class TownInputs(msgspec.Struct, frozen=True, array_like=True):
    """All that a town's matches follow from, still unparsed, so that its digest is their key."""

    listings: list[Listing]
    context: TownContext
    evidence: TownEvidence
    has_sites: bool
    has_osm: bool
    has_osm_in_uf: bool
    companies: dict[str, ReceitaEstablishment]
    samples: dict[str, list[PmqcPoint]]
    osm_at_address: dict[str, list[SiteRow]]
    other_fuel_sites: list[SiteRow]
    """Those around its points that are not among its own."""


class CheckedListing(msgspec.Struct, gc=False, array_like=True):
    """A listing with its points checked, and what the rest of the country says about it."""

    listing: Listing
    profile: StationProfile | None
    """None if there are no sites to compare with, or the station has a successor."""
    anp: Point | None
    anp_fault: str
    pmqc: Sequence[PmqcSample]
    receita_trade_name: str
    """Here so that a new one makes the station count as changed."""
    is_registration_closed: bool
    has_boundary: bool
    has_osm: bool
    osm_may_cover_town: bool
    has_cnefe: bool
    osm_tagged: Sequence[Site]
    """The sites that bear its CNPJ, in or near its town."""
    osm_tagged_elsewhere: Sequence[Site]
    osm_at_address: Sequence[Site]
    """The sites at its street and number anywhere in the state."""


class Town(msgspec.Struct):
    """All that matching one municipality needs."""

    listings: list[CheckedListing]
    osm: list[Site]
    cnefe: list[Site]
    owners: dict[str, str]
    fuel_sites: list[Site]
    """The possible witnesses, of every family, around its points."""


def gather(listings: list[Listing], context: TownContext, index: EvidenceIndex) -> TownInputs:
    """`listings` are those of `context.cnpjs`."""
    evidence = index.towns.get(listings[0].municipality_ibge) or TownEvidence()
    companies, samples, at_address, points = {}, {}, {}, []
    for listing in listings:
        cnpj, address = listing.cnpj, listing.address
        if company := index.companies.get(cnpj):
            companies[cnpj] = company
        if own := index.samples.get(cnpj):
            samples[cnpj] = own
        if rows := index.osm_at(address.street_key, address.number):
            at_address[cnpj] = [row for row in rows if may_be_in_uf(listing.uf, row.point)]
        if isinstance(point := read_anp_point(listing.anp_point), Point):
            points.append(point)
    own_rows = evidence.osm + evidence.cnefe
    points += [row.point for rows in (own_rows, *context.tagged.values()) for row in rows]
    own_keys = {row.key for row in own_rows}
    others = [row for row in index.fuel_around(points) if row.key not in own_keys]
    overview = index.overview
    loaded = overview.has_sites, overview.has_osm, listings[0].uf in overview.osm_ufs
    return TownInputs(listings, context, evidence, *loaded, companies, samples, at_address, others)


def profile(town: TownInputs) -> Town:
    osm = {row.key: row.parsed() for row in town.evidence.osm}
    checked = _check(town, osm)
    cnefe = _census_sites(town.evidence.cnefe, checked)
    fuel_sites = [*osm.values(), *(site for site in cnefe if site.is_fuel)]
    fuel_sites += [row.parsed() for row in town.other_fuel_sites]
    return Town(checked, list(osm.values()), cnefe, town.context.owners, fuel_sites)


def _check(town: TownInputs, osm: Mapping[str, Site]) -> list[CheckedListing]:
    context, boundary_wkb = town.context, town.evidence.boundary_wkb
    profiles = _profiles(town) if town.has_sites else {}
    anp = check_anp_points(town.listings, context.on_placeholders, boundary_wkb)
    samples = check_pmqc_points(town.listings, town.samples, boundary_wkb)
    # Without a boundary or a point, nothing says which of its state's sites lie in the town.
    is_placed = bool(boundary_wkb) or any(isinstance(point, Point) for point in anp.values())

    def sites(rows: Iterable[SiteRow] | None) -> list[Site]:
        return [osm.get(row.key) or row.parsed() for row in rows] if rows else []

    checked = []
    for listing in town.listings:
        cnpj = listing.cnpj
        point, company, station = anp[cnpj], town.companies.get(cnpj), profiles.get(cnpj)
        entry = CheckedListing(
            listing=listing,
            profile=station,
            anp=point if isinstance(point, Point) else None,
            anp_fault=point if isinstance(point, str) else "",
            pmqc=samples.get(cnpj, ()),
            receita_trade_name=company.trade_name if company else "",
            is_registration_closed=company is not None and company.status not in ("", "ativa"),
            has_boundary=bool(boundary_wkb),
            has_osm=town.has_osm,
            osm_may_cover_town=bool(osm) or (town.has_osm_in_uf and not is_placed),
            has_cnefe=town.evidence.has_cnefe,
            osm_tagged=sites(context.tagged.get(cnpj)),
            osm_tagged_elsewhere=sites(context.tagged_elsewhere.get(cnpj)),
            osm_at_address=sites(town.osm_at_address.get(cnpj)) if station else (),
        )
        checked.append(entry)
    return checked


def _profiles(town: TownInputs) -> dict[str, StationProfile]:
    # Apart, so that an absent namesake does not take the distinction from a present one's name.
    present = [listing for listing in town.listings if listing.is_present]
    absent = [s for s in town.listings if not (s.is_present or s.succeeded)]
    chains = set(town.context.in_chains)
    profiles = records.profile_stations(present, town.companies, chains)
    if absent:
        profiles |= records.profile_stations(absent, town.companies, chains)
    anchors = choose_anchors(present + absent, town.companies, town.evidence.anchors)
    for cnpj, anchor in anchors.items():
        profiles[cnpj].anchor = anchor
    return profiles


def _census_sites(rows: Iterable[SiteRow], checked: Iterable[CheckedListing]) -> list[Site]:
    """The fuel stations, and the other businesses that stand at some station's address."""
    streets: dict[str, list[str]] = defaultdict(list)
    for entry in checked:
        for address in entry.profile.addresses if entry.profile else ():
            if address.number:
                streets[address.number] += address.streets
    return [
        records.cnefe_site(given, row.town_name)
        for row in rows
        if (given := CnefePoint(*row.values)).is_fuel
        or (given.number in streets and _is_on(given.street, streets[given.number]))
    ]


def _is_on(street: str, keys: Sequence[str]) -> bool:
    parsed = parse_street(street)
    return parsed.key in keys or parsed.road in keys
