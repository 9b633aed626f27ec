"""The export of ANP's web consultation: one row per product, with ANP's point."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec

from postos.domain.cnpj import parse_cnpj
from postos.domain.errors import InputError
from postos.domain.evidence import AnpPoint
from postos.domain.numbers import parse_decimal, parse_degrees
from postos.domain.registry import Facts, Fault, RegistryRow
from postos.domain.station import Product
from postos.domain.text import compact
from postos.sources.tabular.layouts import Layout, Row, Table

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


def registry_row(row: Row) -> RegistryRow:
    """For any layout that starts with the open data's 13 columns, in their order."""
    return RegistryRow(row.locator, *row.values[:13], fault=row.fault)  # type: ignore[arg-type, misc]


@lru_cache(maxsize=1024)
def _cnpj_key(text: str) -> str:
    try:
        return parse_cnpj(text)
    except InputError:
        return text


def _records(station: _StationRows) -> Iterator[RegistryRow]:
    degrees = {read_degrees(*pair) for pair in station.coordinates if any(pair)}
    # The export states no datum; ANP's API gives the same points in SIRGAS 2000.
    points = (AnpPoint(*pair, "anp-web-export", "4674") for pair in sorted(degrees, key=repr))
    facts = Facts(tuple(points), in_order(station.products))
    rows: Iterable[RegistryRow] = station.rows.values()
    if len(station.rows) > 1:
        spellings = sorted(station.rows, reverse=True)
        rows = {
            tuple(map(compact, listing)): station.rows[listing] for listing in spellings
        }.values()
    for row in rows:
        row.fault, row.facts = station.fault, facts
        yield row


@lru_cache(maxsize=8192)
def parse_product(name: str, tank_m3: str, nozzles: str) -> Product:
    try:
        tank = parse_decimal(tank_m3) if tank_m3 else None
        count = parse_decimal(nozzles) if nozzles else None
    except InputError as error:
        raise InputError(f"tank or nozzles of {name[:40]!r}: {error}") from error
    if count is not None and not count.is_integer():
        raise InputError(f"nozzles of {name[:40]!r}: {nozzles!r} is not a whole number")
    return Product(
        " ".join(name.replace("–", "-").split()), tank, None if count is None else int(count)
    )


def in_order(products: Iterable[Product]) -> tuple[Product, ...]:
    return tuple(sorted(products, key=lambda p: (p.name, p.tank_m3 or -1, p.nozzles or -1)))


def read_degrees(latitude: str, longitude: str) -> tuple[float | None, float | None]:
    """An unreadable point costs the station its pin, with that reason, but not its row."""
    try:
        return parse_degrees(latitude), parse_degrees(longitude)
    except InputError:
        return None, None
