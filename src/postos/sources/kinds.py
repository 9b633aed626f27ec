"""The published formats that postos reads."""

from enum import StrEnum


class Kind(StrEnum):
    REGISTRY = "registry"
    ANP_API = "anp-api"
    PMQC = "pmqc"
    LOCALIDADES = "localidades"
    BOUNDARIES = "boundaries"
    OSM_PBF = "osm-pbf"
    OSM_GEOJSON = "osm-geojson"
    CNEFE_CSV = "cnefe-csv"
    CNEFE_GEOJSON = "cnefe-geojson"
    RECEITA = "receita"
    OVERTURE = "overture"
