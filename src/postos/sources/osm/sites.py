"""What an OpenStreetMap element says about a fuel station, in whichever file it came."""

import math
from collections.abc import Collection, Mapping

import msgspec

from postos.domain.address import parse_address, postal_code
from postos.domain.cnpj import is_valid
from postos.domain.evidence import OsmSite, OsmType
from postos.domain.geo import in_brazil
from postos.domain.text import compact
from postos.sources.reading import Reading, join_notes, refuse_over, tidy

MAX_SITES = 200_000
_CNPJ_TAGS = ("ref:vatin", "ref:CNPJ", "ref:cnpj", "cnpj", "CNPJ")

Tags = Mapping[str, str]
Point = tuple[float, float]
"""Latitude, then longitude."""


def is_fuel_site(osm_type: OsmType, tags: Tags) -> bool:
    """Other relations only group features that are already sites of their own."""
    is_place = osm_type != "relation" or tags.get("type", "multipolygon") == "multipolygon"
    return is_place and tags.get("amenity") == "fuel"


class SiteCollector:
    """Makes sites of elements, and counts those that cannot be placed in Brazil."""

    def __init__(self, file_name: str) -> None:
        self._file_name = file_name
        self._sites: dict[tuple[OsmType, int], OsmSite] = {}
        self._without_point = self._abroad = 0

    def add(self, osm_type: OsmType, osm_id: int, tags: Tags, points: Collection[Point]) -> None:
        """`points` are the element's distinct nodes; their mean stands for it."""
        if not points:
            self._without_point += 1
            return
        latitude, longitude = (
            round(math.fsum(axis) / len(points), 7) for axis in zip(*points, strict=True)
        )
        if not in_brazil(latitude, longitude):
            self._abroad += 1
            return
        self._sites[osm_type, osm_id] = _site(osm_type, osm_id, (latitude, longitude), tags)
        refuse_over(len(self._sites), MAX_SITES, "fuel sites", self._file_name)

    def reading(self, elements: int, extracted_at: str) -> Reading[OsmSite]:
        sites = [
            msgspec.structs.replace(site, extracted_at=extracted_at)
            for _, site in sorted(self._sites.items())
        ]
        note = join_notes(
            f"{self._without_point:,} fuel sites have no position" if self._without_point else "",
            f"{self._abroad:,} fuel sites lie outside Brazil" if self._abroad else "",
        )
        return Reading(sites, elements, note=note)


def _site(osm_type: OsmType, osm_id: int, point: Point, tags: Tags) -> OsmSite:
    def first(*keys: str) -> str:
        return next((tidy(tags[key]) for key in keys if key in tags), "")

    street, number = first("addr:street", "addr:place"), first("addr:housenumber")
    if not number and (whole := first("addr:full")):
        street = whole if not street or parse_address(whole).site_key else street
    return OsmSite(
        osm_type,
        osm_id,
        *point,
        name=first("name", "name:pt", "official_name"),
        brand=first("brand"),
        brand_wikidata=first("brand:wikidata"),
        operator=first("operator"),
        street=street,
        housenumber=number,
        district=first("addr:suburb", "addr:district", "addr:neighbourhood"),
        city=first("addr:city"),
        postal_code=postal_code(first("addr:postcode")),
        cnpj=_cnpj(tags),
        km=_km(first("addr:milestone", "addr:km")),
    )


def _km(milestone: str) -> float | None:
    """Mappers write 48, 48.5, km 48 and 48+500."""
    return parse_address("", f"KM {milestone}").km if milestone else None


def _cnpj(tags: Tags) -> str:
    for key in _CNPJ_TAGS:
        if key in tags:
            text = compact(tags[key].partition(";")[0])
            # An alphanumeric CNPJ may itself start with BR, so the length decides.
            cnpj = text.removeprefix("BR") if len(text) == 16 else text
            if is_valid(cnpj):
                return cnpj
    return ""
