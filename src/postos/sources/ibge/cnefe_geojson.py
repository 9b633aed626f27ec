"""CNEFE in IBGE's GeoJSON edition, which has a file for each municipality."""

from itertools import compress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from postos.domain.places.evidence import CnefePoint
from postos.domain.policy import GIB
from postos.domain.reports import Progress, no_progress
from postos.sources.archives import SourceFile
from postos.sources.declaration import Reading
from postos.sources.geojson import read_pieces
from postos.sources.ibge.cnefe import (
    ADDRESS_LEVELS,
    OTHER_ESTABLISHMENT,
    CnefeFilter,
    CnefeRow,
    Wanted,
)
from postos.sources.ibge.cnefe_anchors import SEPARATOR, AnchorCollector

MAX_BYTES = 16 * GIB


class _Properties(msgspec.Struct, gc=False):
    address_id: str | int = msgspec.field(name="COD_UNICO_ENDERECO")
    municipality: int = msgspec.field(name="COD_MUNICIPIO")
    address: str | None = msgspec.field(name="LOGRAD_NUM")
    level: int = msgspec.field(name="NV_GEO_COORD")
    species: int = msgspec.field(name="COD_ESPECIE")
    name: str | int | None = msgspec.field(name="DSC_ESTABELECIMENTO", default=None)
    district: str | int | None = msgspec.field(name="DSC_LOCALIDADE", default=None)
    postal_code: str | int | None = msgspec.field(name="CEP", default=None)
    complement: str | int | None = msgspec.field(name="COMPLEMENTO", default=None)


class _Point(msgspec.Struct, gc=False):
    coordinates: tuple[float, ...]


class _Feature(msgspec.Struct, gc=False):
    properties: _Properties
    geometry: _Point | None


def read_cnefe_geojson(
    source: SourceFile, wanted: Wanted, progress: Progress = no_progress
) -> Reading[CnefePoint]:
    row_filter = CnefeFilter(wanted, source.name)
    collector = AnchorCollector(row_filter, source.name)
    municipalities: set[int] = set()
    rows = 0
    for piece in read_pieces(source, _Feature, MAX_BYTES, progress, errors="replace"):
        rows += len(piece.features)
        municipalities.update(feature.properties.municipality for feature in piece.features)
        located = [f for f in piece.features if f.properties.level in ADDRESS_LEVELS]
        addresses = list(map(_row, located))
        is_business = np.array([f.properties.species for f in located]) == OTHER_ESTABLISHMENT
        for row in compress(addresses, is_business):
            row_filter.offer(row)
        _collect(addresses, is_business, collector)
    return row_filter.reading(rows, set(map(str, municipalities)), anchors=collector.anchors())


def _collect(rows: list[CnefeRow], is_business: Any, collector: AnchorCollector) -> None:
    labels = [_joined(r.municipality_ibge, r.postal_code, r.district, r.street) for r in rows]
    collector.add(
        collector.uses(pa.array(labels, pa.string())),
        np.array([row.latitude for row in rows]),
        np.array([row.longitude for row in rows]),
        pa.array([_joined(row.number, row.modifier) for row in rows], pa.string()),
        is_business,
    )


def _joined(*cells: str) -> str:
    return SEPARATOR.join([cell.replace(SEPARATOR, ",") for cell in cells])


def _row(feature: _Feature) -> CnefeRow:
    fields = feature.properties
    # LOGRAD_NUM is the street, a comma, the number and its modifier: `ESTRADA VELHA, 10 KM`.
    street, comma, rest = (fields.address or "").rpartition(", ")
    number, _, modifier = rest.strip().partition(" ")
    position = feature.geometry.coordinates if feature.geometry else ()
    longitude, latitude = position[:2] if len(position) >= 2 else (0.0, 0.0)
    return CnefeRow(
        address_id=str(fields.address_id),
        municipality_ibge=str(fields.municipality),
        street=street if comma else rest,
        number=number if comma else "",
        modifier=modifier if comma else "",
        latitude=latitude,
        longitude=longitude,
        level=fields.level,
        name=str(fields.name or ""),
        district=str(fields.district or ""),
        postal_code=str(fields.postal_code or ""),
        complement=str(fields.complement or ""),
    )
