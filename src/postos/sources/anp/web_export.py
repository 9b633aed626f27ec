"""The export of ANP's web consultation: one row per product, with ANP's point."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec

from postos.domain.cnpj import parse_cnpj
from postos.domain.errors import InputError
from postos.domain.evidence import AnpPoint
from postos.domain.registry import Facts, Fault, RegistryRow
from postos.domain.station import Product
from postos.domain.text import compact
from postos.sources.anp.registry_values import (
    parse_product,
    read_point,
    registry_row,
    sorted_products,
)
from postos.sources.tabular.layouts import Layout, Table

LAYOUT = Layout(
    "ANP's web export",
    (
        "Código Instalação i-Simp",
        "Nº Autorizacao|N Autorizacao",
        "Data Publicação DOU - Autorização",
        "Razão Social",
        "CNPJ",
        "Endereço",
        "COMPLEMENTO",
        "BAIRRO",
        "CEP",
        "UF",
        "MUNICÍPIO",
        "Vinculação a Distribuidor",
        "Data de Vinculação a Distribuidor",
        "Produto",
        "Tancagem (m³)|Tancagem (m)",
        "Qtde de Bico",
        "LATITUDE",
        "LONGITUDE",
    ),
    ignored=("Delivery", "Data Autorização Delivery", "Número Despacho Delivery", "Status PMQC"),
)
_CNPJ_POSITION = LAYOUT.columns.index("CNPJ")


class _StationRows(msgspec.Struct, gc=False):
    """What all the rows of one CNPJ say together."""

    rows: dict[tuple[str, ...], RegistryRow] = {}
    products: set[Product] = set()
    coordinates: set[tuple[str, str]] = set()
    fault: Fault | None = None


def read_rows(table: Table) -> Iterator[RegistryRow]:
    """One record per station, located at its first row; more only if its rows disagree."""
    stations: dict[str, _StationRows] = defaultdict(_StationRows)
    for row in table.rows:
        *listing, product, tank_m3, nozzles, latitude, longitude = row.values
        station = stations[_cnpj_key(listing[_CNPJ_POSITION])]
        if tuple(listing) not in station.rows:
            station.rows[tuple(listing)] = registry_row(row)
        station.fault = station.fault or row.fault
        station.coordinates.add((latitude, longitude))
        try:
            if product:
                station.products.add(parse_product(product, tank_m3, nozzles))
        except InputError as error:
            station.fault = station.fault or Fault("invalid_field", str(error))
    for station in stations.values():
        yield from _records(station)


@lru_cache(maxsize=1024)
def _cnpj_key(text: str) -> str:
    try:
        return parse_cnpj(text)
    except InputError:
        return text


def _records(station: _StationRows) -> Iterator[RegistryRow]:
    degrees = {read_point(*pair) for pair in station.coordinates if any(pair)}
    # The export states no datum; ANP's API gives the same points in SIRGAS 2000.
    points = (AnpPoint(*pair, "anp-web-export", "4674") for pair in sorted(degrees, key=repr))
    facts = Facts(tuple(points), sorted_products(station.products))
    rows: Iterable[RegistryRow] = station.rows.values()
    if len(station.rows) > 1:
        spellings = sorted(station.rows, reverse=True)
        rows = {
            tuple(map(compact, listing)): station.rows[listing] for listing in spellings
        }.values()
    for row in rows:
        row.fault, row.facts = station.fault, facts
        yield row
