"""Where OSM's extracts and the directory each know enough for a gap to mean something."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import shapely

from postos.domain.evidence import OsmSite
from postos.domain.station import Station


class ExtractExtent:
    """An extract states no outline, so its extent is what its own fuel sites prove.

    That is the hull around them, in the municipalities where one of them is a known station.
    The hull alone would take in the neighbours of any state that is not convex.
    """

    def __init__(self, sites: Sequence[OsmSite], pairs: Iterable[tuple[Station, OsmSite]]) -> None:
        self._hulls = _hulls((site.source_sha256, site) for site in sites)
        self._extracts_by_town: dict[str, set[str]] = defaultdict(set)
        for station, site in pairs:
            self._extracts_by_town[station.municipality_ibge].add(site.source_sha256)

    def covers(self, town: str, latitude: float, longitude: float) -> bool:
        return any(
            shapely.intersects_xy(self._hulls[extract], longitude, latitude)
            for extract in self._extracts_by_town.get(town, ())
        )


def towns_of_sites(
    sites: Sequence[OsmSite], stations: Sequence[Station], boundaries_wkb: Mapping[str, bytes]
) -> dict[OsmSite, str]:
    """The IBGE code for each site in a municipality that has stations in the directory.

    Without its boundary, a municipality is the hull around its pins.
    """
    areas = _hulls((station.municipality_ibge, station) for station in stations)
    for town in {station.municipality_ibge for station in stations} & boundaries_wkb.keys():
        areas[town] = shapely.from_wkb(boundaries_wkb[town])
    if not (areas and sites):
        return {}
    towns = sorted(areas)
    tree = shapely.STRtree([shapely.Point(site.longitude, site.latitude) for site in sites])
    pairs = tree.query([areas[town] for town in towns], "intersects")
    return {sites[site_row]: towns[town_row] for town_row, site_row in pairs.T.tolist()}


def _hulls(places: Iterable[tuple[str, Station | OsmSite]]) -> dict[str, shapely.Geometry]:
    points = defaultdict(list)
    for key, place in places:
        if place.latitude is not None and place.longitude is not None:
            points[key].append((place.longitude, place.latitude))
    return {key: shapely.MultiPoint(group).convex_hull for key, group in points.items()}
