"""OpenStreetMap: the fuel stations that mappers have drawn."""

import re
from operator import attrgetter

from postos.domain.attribution import Attribution
from postos.domain.evidence import OsmSite
from postos.domain.location import OSM_LICENSE
from postos.sources.declaration import Credit, Dataset, Format, Reduction, json_with

_PBF = Format(
    "osm-pbf",
    re.compile(rb".{4}\n\tOSMHeader", re.DOTALL).match,
    reader="postos.sources.osm.pbf:read_osm_pbf",
)
_GEOJSON = Format(
    "osm-geojson",
    json_with(b'"amenity"', b'"@id"', b"overpass"),
    reader="postos.sources.osm.geojson:read_osm_geojson",
)
_REDUCTION = Reduction(
    record=OsmSite,
    identity=attrgetter("osm_type", "osm_id"),
    extracted_at=attrgetter("extracted_at"),
)
_ATTRIBUTION = Attribution(
    "osm",
    "© OpenStreetMap contributors",
    OSM_LICENSE,
    "https://www.openstreetmap.org/copyright",
    "If you publish this data or a database made from it, keep this credit and the ODbL.",
)
DATASETS = (Dataset("osm", (_PBF, _GEOJSON), _REDUCTION, Credit(attribution=_ATTRIBUTION)),)
