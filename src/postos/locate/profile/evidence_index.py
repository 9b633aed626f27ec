"""The country's evidence, filed so that one town's share is found without reading the rest."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple, replace

from postos.domain.addresses.address import join_address
from postos.domain.identity.brands import brand_key
from postos.domain.identity.names import parse_name
from postos.domain.places.evidence import (
    CensusAnchor,
    CnefePoint,
    Evidence,
    OsmSite,
    Place,
    PmqcPoint,
    ReceitaEstablishment,
)
from postos.domain.places.geo import haversine_m, in_brazil
from postos.domain.text import compact
from postos.locate.geometry import SAME_PLACE_M, UF_BOXES, Grid, Point, may_be_in_uf, towns_near
from postos.locate.profile import records
from postos.locate.profile.points import MAX_OUTSIDE_TOWN_M

SAME_FORECOURT_M = 30.0
"""From a node to the middle of its outline. Stations that face each other are further apart."""
SAME_DOOR_M = 60.0
"""The same when both state one address or CNPJ, which rules out the station opposite."""

_WINDOW_DEGREES = SAME_DOOR_M / 110_000
_TAGS = "name brand operator street housenumber km district city postal_code cnpj".split()
_ABSENT = ("", None)

BORDER_MARGIN_M = 1000.0
"""Published boundaries are simplified, so a site this near a town may be in it."""
MIN_PLACE_CONFIDENCE = 0.5
COARSEST_CNEFE_LEVEL = 3
"""Levels 4 to 6 are centroids."""


def without_duplicates(rows: Iterable[OsmSite]) -> list[OsmSite]:
    """In the order given. The element with more tags stands for both, and gains the other's."""
    kept = {row.element: row for row in rows}
    by_latitude = sorted(kept.values(), key=attrgetter("latitude", "element"))
    for index, row in enumerate(by_latitude):
        for earlier in map(by_latitude.__getitem__, range(index - 1, -1, -1)):
            if row.latitude - earlier.latitude > _WINDOW_DEGREES:
                break
            other = kept.get(earlier.element)
            if other and _are_one_station(row, other):
                main, spare = sorted((row, other), key=_precedence)
                gained = {tag: getattr(spare, tag) for tag in _missing_tags(main)}
                del kept[spare.element]
                kept[main.element] = replace(main, **gained)
                break
    return list(kept.values())


def _missing_tags(row: OsmSite) -> list[str]:
    return [tag for tag in _TAGS if getattr(row, tag) in _ABSENT]


def _precedence(row: OsmSite) -> tuple[bool, int, str]:
    return not row.cnpj, len(_missing_tags(row)), row.osm_type


def _are_one_station(one: OsmSite, other: OsmSite) -> bool:
    """Two nodes are two stations, and so are two outlines unless they bear one name."""
    if abs(one.longitude - other.longitude) > 2 * _WINDOW_DEGREES:
        return False
    ours, theirs = _identity(one), _identity(other)
    stated = {tag: ours[tag] == theirs[tag] for tag in ours if ours[tag] and theirs[tag]}
    if one.osm_type == other.osm_type and (one.osm_type == "node" or "name" not in stated):
        return False
    reach_m = SAME_DOOR_M if stated.keys() & {"cnpj", "door"} else SAME_FORECOURT_M
    gap_m = haversine_m(one.latitude, one.longitude, other.latitude, other.longitude)
    return gap_m <= reach_m and all(stated.values())


def _identity(row: OsmSite) -> dict[str, str]:
    name, address = parse_name(row.name), join_address(row.street, row.housenumber)
    return {
        "cnpj": row.cnpj,
        "brand": brand_key(row.brand),
        "name": name.key if name else "",
        "street": address.street_key,
        "door": address.number,
    }


class TownName(NamedTuple):
    name: str
    uf: str


class SiteRow(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """A site as its source gave it. Parsing waits until it is used."""

    key: str
    point: Point
    values: tuple[Any, ...]
    """Of its source's record, without the file's hash and date: a new file keeps a town's key."""
    town_name: str = ""
    has_town: bool = True

    def parsed(self) -> records.Site:
        family = self.key.partition(":")[0]
        if family == "osm":
            return records.osm_site(OsmSite(*self.values), self.town_name, self.has_town)
        if family == "cnefe":
            return records.cnefe_site(CnefePoint(*self.values), self.town_name)
        return records.place_site(family, Place(*self.values))


class TownEvidence(msgspec.Struct, array_like=True):
    """A site near a border is in both towns."""

    osm: list[SiteRow] = []
    cnefe: list[SiteRow] = []
    anchors: list[CensusAnchor] = []
    has_cnefe: bool = False
    boundary_wkb: bytes = b""


class TaggedSite(msgspec.Struct, frozen=True, array_like=True):
    """An OSM site that bears a CNPJ."""

    cnpj: str
    row: SiteRow
    assigned_towns: list[str]
    """Those among whose sites it is."""
    near_towns: list[str]
    """Those whose boundary is as near as a station's own point must be."""


class Overview(msgspec.Struct, frozen=True):
    """The little of the evidence that concerns every town."""

    has_sites: bool
    has_osm: bool
    osm_ufs: frozenset[str]
    """The states whose extent holds an OSM site."""
    bounded_towns: frozenset[str]
    tagged: list[TaggedSite]


class EvidenceIndex(NamedTuple):
    overview: Overview
    towns: Mapping[str, TownEvidence]
    companies: Mapping[str, ReceitaEstablishment]
    """By CNPJ, as are the samples."""
    samples: Mapping[str, list[PmqcPoint]]
    osm_by_door: Mapping[str, list[SiteRow]]
    fuel_by_cell: Mapping[int, list[SiteRow]]

    def osm_at(self, street_key: str, number: str) -> list[SiteRow]:
        return self.osm_by_door.get(_door(street_key, number), []) if number else []

    def fuel_around(self, points: Iterable[Point]) -> list[SiteRow]:
        """At least the fuel sites, of every source, within 50 m of any of the points."""
        return Grid(self.fuel_by_cell).around(points, SAME_PLACE_M)


def index_evidence(
    evidence: Evidence, pmqc: Sequence[PmqcPoint], names: Mapping[str, TownName]
) -> EvidenceIndex:
    """`names` are, by IBGE code, those of the towns that have stations."""
    towns: dict[str, TownEvidence] = defaultdict(TownEvidence)
    for code, boundary_wkb in evidence.boundaries_wkb.items():
        towns[code].boundary_wkb = boundary_wkb
    for anchor in evidence.anchors:
        towns[anchor.municipality_ibge].anchors.append(anchor)
    osm, tagged = _assign_osm(towns, evidence, names)
    by_door, samples = defaultdict(list), defaultdict(list)
    for row in osm:
        address = records.osm_address(OsmSite(*row.values))
        if address.street and address.number:
            by_door[_door(address.street, address.number)].append(row)
    fuel = Grid.of([*osm, *_assign_cnefe(towns, evidence.cnefe, names), *_places(evidence.places)])
    for sample in pmqc:
        samples[sample.cnpj].append(sample)
    overview = Overview(
        has_sites=bool(evidence.osm or evidence.cnefe or evidence.places or evidence.anchors),
        has_osm=bool(evidence.osm),
        osm_ufs=frozenset(uf for uf in UF_BOXES if any(may_be_in_uf(uf, r.point) for r in osm)),
        bounded_towns=frozenset(evidence.boundaries_wkb),
        tagged=tagged,
    )
    companies = {row.cnpj: row for row in evidence.receita}
    return EvidenceIndex(overview, dict(towns), companies, samples, by_door, fuel.cells)


def _door(street_key: str, number: str) -> str:
    return f"{street_key}|{number}"


def _assign_osm(
    towns: Mapping[str, TownEvidence], evidence: Evidence, names: Mapping[str, TownName]
) -> tuple[list[SiteRow], list[TaggedSite]]:
    """A site goes to the town that it names, if it can lie there; else to the towns around it."""
    codes_by_name = defaultdict(list)
    for code, town in sorted(names.items()):
        codes_by_name[compact(town.name)].append(code)
    sites = without_duplicates(s for s in evidence.osm if in_brazil(s.latitude, s.longitude))
    points = [Point(site.latitude, site.longitude) for site in sites]
    around = towns_near(points, evidence.boundaries_wkb, BORDER_MARGIN_M)
    tagged_points = [point for site, point in zip(sites, points, strict=True) if site.cnpj]
    around_tagged = towns_near(tagged_points, evidence.boundaries_wkb, MAX_OUTSIDE_TOWN_M)
    rows: list[SiteRow] = []
    tagged: list[TaggedSite] = []
    for site, point, near in zip(sites, points, around, strict=True):
        codes = [
            code
            for code in (codes_by_name.get(compact(site.city), ()) if site.city else ())
            if (
                code in near
                if code in evidence.boundaries_wkb
                else may_be_in_uf(names[code].uf, point)
            )
        ] or near
        name = names[codes[0]].name if len(codes) == 1 and codes[0] in names else ""
        values = astuple(replace(site, source_sha256="", extracted_at=""))
        row = SiteRow(site.candidate_key, point, values, name, bool(codes or site.city))
        rows.append(row)
        for code in codes:
            towns[code].osm.append(row)
        if site.cnpj:
            tagged.append(TaggedSite(site.cnpj, row, codes, around_tagged[len(tagged)]))
    return rows, tagged


def _assign_cnefe(
    towns: Mapping[str, TownEvidence], given: Iterable[CnefePoint], names: Mapping[str, TownName]
) -> list[SiteRow]:
    """Returns the fuel stations among them."""
    fuel = []
    for each in given:
        town, listed = towns[each.municipality_ibge], names.get(each.municipality_ibge)
        town.has_cnefe = True
        if each.level <= COARSEST_CNEFE_LEVEL and in_brazil(each.latitude, each.longitude):
            key, point = f"cnefe:{each.address_id}", Point(each.latitude, each.longitude)
            values = astuple(replace(each, source_sha256=""))
            town.cnefe.append(row := SiteRow(key, point, values, listed.name if listed else ""))
            if each.is_fuel:
                fuel.append(row)
    return fuel


def _places(by_family: Mapping[str, Sequence[Place]]) -> list[SiteRow]:
    return [
        SiteRow(f"{family}:{each.place_id}", Point(each.latitude, each.longitude), astuple(each))
        for family, places in by_family.items()
        for each in places
        if in_brazil(each.latitude, each.longitude)
        and (each.confidence is None or each.confidence >= MIN_PLACE_CONFIDENCE)
    ]
