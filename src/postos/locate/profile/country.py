"""The three things that reach across towns: chains, placeholder points and CNPJ tags."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Self

import msgspec

from postos.domain.places.location import Listing
from postos.locate.geometry import Point, distance_m, may_be_in_uf
from postos.locate.profile.evidence_index import Overview, SiteRow, TaggedSite, TownName
from postos.locate.profile.points import (
    MAX_FROM_TOWN_POINTS_M,
    in_microdegrees,
    placeholders,
    read_anp_point,
)
from postos.locate.profile.records import in_chains


class StationSummary(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """As much of a listing as can matter outside its town."""

    municipality_ibge: str
    municipality: str
    uf: str
    is_present: bool
    succeeded: bool
    point: Point | None

    @classmethod
    def of(cls, listing: Listing) -> Self:
        point = read_anp_point(listing.anp_point)
        return cls(
            listing.municipality_ibge,
            listing.municipality,
            listing.uf,
            listing.is_present,
            listing.succeeded,
            point if isinstance(point, Point) else None,
        )


class TownContext(msgspec.Struct, array_like=True):
    """A town's stations, and what the rest of the country says about them. Keys are CNPJs."""

    cnpjs: list[str] = []
    in_chains: list[str] = []
    on_placeholders: list[str] = []
    tagged: dict[str, list[SiteRow]] = {}
    """The sites that bear each CNPJ, in or near the town."""
    tagged_elsewhere: dict[str, list[SiteRow]] = {}
    """Those far outside it: a head office's CNPJ on a branch, or a slip."""
    owners: dict[str, str] = {}
    """By site key, the listed CNPJ that it is tagged with: it is that station's or nobody's."""


def town_names(stations: Mapping[str, StationSummary]) -> dict[str, TownName]:
    """As each town's last present station by CNPJ has it."""
    last = {s.municipality_ibge: s for cnpj in sorted(stations) if (s := stations[cnpj]).is_present}
    return {code: TownName(station.municipality, station.uf) for code, station in last.items()}


def town_contexts(
    stations: Mapping[str, StationSummary], overview: Overview
) -> dict[str, TownContext]:
    """By IBGE code."""
    towns: dict[str, TownContext] = defaultdict(TownContext)
    for cnpj in sorted(stations):
        towns[stations[cnpj].municipality_ibge].cnpjs.append(cnpj)
    present = {cnpj for cnpj, station in stations.items() if station.is_present}
    absent = {cnpj for cnpj in stations.keys() - present if not stations[cnpj].succeeded}
    # Apart, so that an absent branch does not make a chain of a present station.
    for cnpj in sorted(in_chains(present) | in_chains(absent)):
        towns[stations[cnpj].municipality_ibge].in_chains.append(cnpj)
    for cnpj in sorted(_on_placeholders(stations)):
        towns[stations[cnpj].municipality_ibge].on_placeholders.append(cnpj)
    for site in overview.tagged:
        if site.cnpj in present or site.cnpj in absent:
            _add_tagged(towns, site, stations, overview)
    return {code: town for code, town in towns.items() if town.cnpjs}


def _on_placeholders(stations: Mapping[str, StationSummary]) -> list[str]:
    """Absent stations count only against each other, and a plot's former owners against nobody."""
    ever = placeholders(s.point for s in stations.values() if s.point and not s.succeeded)
    if not ever:
        return []
    sharing = {c: s for c, s in stations.items() if s.point and in_microdegrees(s.point) in ever}
    today = placeholders(s.point for s in sharing.values() if s.point and s.is_present)
    return [
        cnpj
        for cnpj, station in sharing.items()
        if not station.is_present or (station.point and in_microdegrees(station.point) in today)
    ]


def _add_tagged(
    towns: Mapping[str, TownContext],
    site: TaggedSite,
    stations: Mapping[str, StationSummary],
    overview: Overview,
) -> None:
    station = stations[site.cnpj]
    code = station.municipality_ibge
    is_near = (
        code in site.near_towns
        if code in overview.bounded_towns
        else _is_near_its_stations(site, towns[code], stations)
    )
    sites = towns[code].tagged if is_near else towns[code].tagged_elsewhere
    sites.setdefault(site.cnpj, []).append(site.row)
    for holder in (code, *site.assigned_towns) if is_near and station.is_present else ():
        towns[holder].owners[site.row.key] = site.cnpj


def _is_near_its_stations(
    site: TaggedSite, town: TownContext, stations: Mapping[str, StationSummary]
) -> bool:
    """Without the town's boundary, its state's extent and its stations' points stand in."""
    points = [
        point
        for cnpj in town.cnpjs
        if (point := stations[cnpj].point)
        and (stations[cnpj].is_present or cnpj == site.cnpj)
        and cnpj not in town.on_placeholders
    ]
    is_near = not points or any(
        distance_m(site.row.point, point) <= MAX_FROM_TOWN_POINTS_M for point in points
    )
    return is_near and may_be_in_uf(stations[site.cnpj].uf, site.row.point)
