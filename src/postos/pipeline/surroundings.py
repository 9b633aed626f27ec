"""What the evidence holds around a station, for the review gate and for the reviewer's eyes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from postos.directory.queries.view import View
from postos.directory.stations.records import stored_listing
from postos.domain.identity.cnpj import without_cpf
from postos.domain.places.evidence import CensusAnchor, CnefePoint, OsmSite, Place
from postos.domain.places.geo import in_brazil
from postos.domain.places.location import Candidate, Listing
from postos.domain.places.review import position
from postos.locate.approximate import choose_anchors, spread_m
from postos.locate.decide.pins import site_candidate
from postos.locate.geometry import SAME_PLACE_M, Point, within
from postos.locate.profile.evidence_index import (
    EvidenceIndex,
    SiteRow,
    TownEvidence,
    TownName,
    index_evidence,
)
from postos.locate.stages import Locator
from postos.pipeline.basis import evidence_of
from postos.pipeline.cache import DAMAGE, Cache
from postos.pipeline.workspace import Workspace


class SourceRecord(msgspec.Struct):
    """What a source says of a site, in the registry's terms. Absent text is empty."""

    name: str
    address: str
    postal_code: str
    brand: str = ""
    cnpj: str = ""
    district: str = ""
    complement: str = ""

    def __post_init__(self) -> None:
        self.name, self.address = without_cpf(self.name), without_cpf(self.address)


class Surroundings(NamedTuple):
    boundary_wkb: bytes
    anchor: CensusAnchor | None
    """Where the census puts the station's address, with the course of its street."""
    sites: list[SiteRow]
    """Those within 50 m of the points asked about, whether or not they are its candidates."""

    def candidates(self) -> list[Candidate]:
        return [
            site_candidate(row.parsed(), "neighbour", "reference", "", None) for row in self.sites
        ]

    def records(self) -> dict[str, SourceRecord]:
        """By candidate key."""
        return {row.key: _record(row) for row in self.sites}


def surroundings(
    workspace: Workspace, view: View, cnpj: str, candidates: Sequence[Candidate]
) -> Surroundings:
    """From the cache if it can be, which spares reading all the country's evidence."""
    listing = stored_listing(view.connection, cnpj)
    points = [Point(*at) for at in map(position, candidates) if at and in_brazil(*at)]
    with suppress(*DAMAGE), Cache(workspace.cache_dir) as cache:
        if cache.describes(view.head.fingerprint):
            return _around(Locator(cache.table).index, listing, points)
    names = {listing.municipality_ibge: TownName(listing.municipality, listing.uf)}
    return _around(index_evidence(evidence_of(view.connection), (), names), listing, points)


def _around(index: EvidenceIndex, listing: Listing, points: Sequence[Point]) -> Surroundings:
    town = index.towns.get(listing.municipality_ibge) or TownEvidence()
    anchor = choose_anchors([listing], index.companies, town.anchors).get(listing.cnpj)
    anchor = anchor and msgspec.structs.replace(anchor, spread_m=spread_m(anchor))
    rows = [*index.fuel_around(points), *town.cnefe]
    sites = {row.key: row for point in points for row in within(rows, point, SAME_PLACE_M)}
    return Surroundings(town.boundary_wkb, anchor, list(sites.values()))


def _record(row: SiteRow) -> SourceRecord:
    if row.key.startswith("osm:"):
        site = OsmSite(*row.values)
        return SourceRecord(
            name=" · ".join(filter(None, (site.name, site.operator))),
            address=_address(site.street, site.housenumber, site.km),
            postal_code=site.postal_code,
            brand=site.brand,
            cnpj=site.cnpj,
            district=site.district,
        )
    if row.key.startswith("cnefe:"):
        door = CnefePoint(*row.values)
        plot = (door.block and f"QUADRA {door.block}", door.lot and f"LOTE {door.lot}")
        return SourceRecord(
            name=door.name,
            address=_address(door.street, door.number, door.km),
            postal_code=door.postal_code,
            district=door.district,
            complement=" ".join(filter(None, plot)),
        )
    place = Place(*row.values)
    return SourceRecord(place.name, place.address, place.postal_code, place.brand)


def _address(street: str, number: str, km: float | None) -> str:
    return ", ".join(filter(None, (street, number, "" if km is None else f"km {km:g}")))
