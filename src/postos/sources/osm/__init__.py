"""OpenStreetMap: the fuel stations that mappers have drawn."""

import re
from operator import attrgetter

from postos.domain.fields import Attribution
from postos.domain.places.evidence import OsmSite
from postos.domain.places.location import OSM_LICENSE
from postos.sources.declaration import Credit, Dataset, Format, Reduction, json_with

_PBF = Format(
    "osm-pbf",
    re.compile(rb".{4}\n\tOSMHeader", re.DOTALL).match,
    reader="postos.sources.osm.pbf:read_osm_pbf",
)
_XML = Format(
    "osm-xml",
    re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<[?!][^>]*>\s*)*<osm[\s>]").match,
    reader="postos.sources.osm.osm_xml:read_osm_xml",
)
_OVERPASS = Format(
    "osm-overpass",
    lambda head: json_with(b'"elements"')(head) and b'"features"' not in head,
    reader="postos.sources.osm.osm_json:read_overpass_json",
)
_GEOJSON = Format(
    "osm-geojson",
    json_with(b'"amenity', b'"@id"', b'"other_tags"', b'"all_tags"', b"overpass"),
    reader="postos.sources.osm.osm_json:read_osm_geojson",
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
DATASETS = (
    Dataset("osm", (_PBF, _XML, _OVERPASS, _GEOJSON), _REDUCTION, Credit(attribution=_ATTRIBUTION)),
)
