"""IBGE: the census's addresses (CNEFE), and the municipalities with their boundaries."""

import re
from operator import attrgetter

from postos.domain.fields import Attribution
from postos.domain.places.evidence import Boundary, CensusAnchor, CnefePoint
from postos.domain.places.location import IBGE_LICENSE
from postos.sources.declaration import Credit, Dataset, Format, Reduction, SideTable, json_with
from postos.sources.ibge import cnefe

_MUNICIPALITY = attrgetter("municipality_ibge")

_CNEFE_CSV = Format(
    "cnefe-csv",
    re.compile(rb"[^\n{]{0,2000}COD_UNICO_ENDERECO", re.IGNORECASE).match,
    reader="postos.sources.ibge.cnefe_csv:read_cnefe_csv",
)
_CNEFE_GEOJSON = Format(
    "cnefe-geojson",
    json_with(b'"COD_UNICO_ENDERECO"'),
    reader="postos.sources.ibge.cnefe_geojson:read_cnefe_geojson",
)
_ADDRESSES = Reduction(
    record=CnefePoint,
    identity=attrgetter("municipality_ibge", "address_id"),
    row_scope=_MUNICIPALITY,
    needs="receita",
    search=cnefe.search_terms,
    wanted=cnefe.addresses_of,
    side_table=SideTable("anchors", CensusAnchor, attrgetter("address_key")),
)
_ATTRIBUTION = Attribution(
    "cnefe",
    "Fonte: IBGE, CNEFE 2022",
    IBGE_LICENSE,
    "https://www.ibge.gov.br",
    "IBGE publishes the census addresses as open data.",
)
_CREDIT = Credit(attribution=_ATTRIBUTION, station_field="approx_method")

_MESH = Format(
    "boundaries",
    json_with(b'"features"', b'"FeatureCollection"', b'"Feature"'),
    is_generic=True,
    reader="postos.sources.ibge.boundaries:read_boundaries",
)
_SHAPEFILE = Format(
    "boundaries-shapefile",
    re.compile(rb"\x00\x00\x27\x0a.{24}\xe8\x03\x00\x00", re.DOTALL).match,
    parts=(".dbf", ".prj"),
    reader="postos.sources.ibge.boundaries:read_boundaries_shapefile",
)
_SHAPES = Reduction(record=Boundary, identity=_MUNICIPALITY, row_scope=_MUNICIPALITY)

LOCALIDADES = Format(
    "localidades",
    json_with(b'"municipio-id"', b'"microrregiao"', b'"regiao-imediata"'),
    is_generic=True,
)
DATASETS = (
    Dataset("cnefe", (_CNEFE_CSV, _CNEFE_GEOJSON), _ADDRESSES, _CREDIT),
    Dataset("boundaries", (_MESH, _SHAPEFILE), _SHAPES),
    Dataset("municipalities", (LOCALIDADES,)),
)
