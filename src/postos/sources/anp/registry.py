"""A registry table in any of its layouts: the open data, the normalised one or the web export."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

import msgspec

from postos.domain.dates import iso_date
from postos.domain.errors import InputError
from postos.domain.identity.cnpj import cnpj_or_none
from postos.domain.places.evidence import AnpPoint
from postos.domain.places.geo import haversine_m
from postos.domain.policy import MAX_MOVE_M
from postos.domain.registry import Facts, Fault, RegistryRow
from postos.domain.station import Product
from postos.domain.text import (
    compact,
    fold,
    is_rounded_code,
    parse_decimal,
    parse_degrees,
    plain_digits,
)
from postos.sources.archives import SourceFile
from postos.sources.layouts import Layout, Row, Table

_OF_NEWER_EXPORTS = ("Latitude (ANP4C)", "Longitude (ANP4C)", "SRC", "Data da Obtenção", "Origem")
WEB_EXPORT = Layout(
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
        *_OF_NEWER_EXPORTS,
    ),
    optional=frozenset(_OF_NEWER_EXPORTS),
    ignored=("Delivery", "Data Autorização Delivery", "Número Despacho Delivery", "Status PMQC"),
)
_LISTING_COLUMNS = 13
_CNPJ_POSITION = WEB_EXPORT.columns.index("CNPJ")

OPEN_DATA = Layout(
    "ANP's registry",
    tuple(
        "CODIGOISIMP AUTORIZACAO DATAPUBLICACAO RAZAOSOCIAL CNPJ ENDERECO COMPLEMENTO BAIRRO CEP "
        "UF MUNICIPIO BANDEIRA DATAVINCULACAO".split()
    ),
    is_frozen=True,
)
_REQUIRED = "CNPJ RAZAO_SOCIAL COD_IBGE UF SITUACAO".split()
_OPTIONAL = (
    "NOME_FANTASIA LOGRADOURO NUMERO COMPLEMENTO BAIRRO CEP MUNICIPIO ATO_AUTORIZACAO "
    "DATA_PUBLICACAO PRODUTOS"
).split()
NORMALISED = Layout(
    "the normalised registry", (*_REQUIRED, *_OPTIONAL), frozenset(_OPTIONAL), is_frozen=True
)
_COLUMN_BY_FIELD = {
    **dict.fromkeys(("brand", "brand_since", "simp_ref")),
    "address": "LOGRADOURO",
    "complement": "COMPLEMENTO",
    "district": "BAIRRO",
    "postal_code": "CEP",
    "authorization_ref": "ATO_AUTORIZACAO",
    "authorized_on": "DATA_PUBLICACAO",
}
LAYOUTS = (OPEN_DATA, NORMALISED, WEB_EXPORT)

_AUTHORIZATION_BY_STATUS = {
    stem + ending: state
    for stem, state in (
        ("ATIV", "authorized"),
        ("AUTORIZAD", "authorized"),
        ("SUSPENS", "suspended"),
        ("CANCELAD", "revoked"),
        ("REVOGAD", "revoked"),
    )
    for ending in "AO"
}


def read_registry(source: SourceFile, encoding: str | None) -> Iterator[RegistryRow]:
    table = Table(source, LAYOUTS, encoding)
    if table.layout is OPEN_DATA:
        yield from map(_registry_row, table.rows())
    elif table.layout is NORMALISED:
        yield from _normalised_rows(table)
    else:
        yield from _export_rows(table)


def _registry_row(row: Row) -> RegistryRow:
    """For any layout that starts with the open data's 13 columns, in their order."""
    return RegistryRow(row.locator, *row.values[:_LISTING_COLUMNS], fault=row.fault)  # type: ignore[arg-type, misc]


@lru_cache(maxsize=8192)
def parse_product(name: str, tank_m3: str, nozzles: str) -> Product:
    try:
        tank = parse_decimal(tank_m3) if tank_m3 else None
        count = parse_decimal(nozzles) if nozzles else None
    except InputError as error:
        raise InputError(
            f"tank or nozzles of {name[:40]!r}: {error.cause}", error.remedy
        ) from error
    if count is not None and not count.is_integer():
        raise InputError(f"nozzles of {name[:40]!r}: {nozzles!r} is not a whole number")
    return Product(
        " ".join(name.replace("–", "-").split()), tank, None if count is None else int(count)
    )


def sorted_products(products: Iterable[Product]) -> tuple[Product, ...]:
    return tuple(sorted(products, key=lambda p: (p.name, p.tank_m3 or -1, p.nozzles or -1)))


def read_point(latitude: str, longitude: str) -> tuple[float | None, float | None]:
    """An unreadable point costs the station its pin, with that reason, but not its row."""
    try:
        return parse_degrees(latitude), parse_degrees(longitude)
    except InputError:
        return None, None


class _StationRows(msgspec.Struct, gc=False):
    """What all the rows of one CNPJ say together."""

    rows: dict[tuple[str, ...], RegistryRow] = {}
    products: set[Product] = set()
    positions: set[tuple[str, ...]] = set()
    fault: Fault | None = None


def _export_rows(table: Table) -> Iterator[RegistryRow]:
    """One record per station, located at its first row; more only if its rows disagree."""
    stations: dict[str, _StationRows] = defaultdict(_StationRows)
    for row in table.rows():
        listing = tuple(row.values[:_LISTING_COLUMNS])
        product, tank_m3, nozzles, *position = row.values[_LISTING_COLUMNS:]
        station = stations[cnpj_or_none(listing[_CNPJ_POSITION]) or listing[_CNPJ_POSITION]]
        if listing not in station.rows:
            station.rows[listing] = _registry_row(row)
        station.fault = station.fault or row.fault
        station.positions.add(tuple(position))
        try:
            if product:
                station.products.add(parse_product(product, tank_m3, nozzles))
        except InputError as error:
            station.fault = station.fault or Fault("invalid_field", str(error))
    for station in stations.values():
        yield from _records(station)


def _export_points(*position: str) -> list[AnpPoint]:
    """Newer exports write a point twice. Two that disagree are both given, and pin nothing."""
    crs_name, obtained_on, origin = position[4:]
    written = [read_point(*pair) for pair in (position[2:4], position[:2]) if any(pair)]
    readable = [(lat, lon) for lat, lon in written if lat and lon]
    if len(readable) == 2 and haversine_m(*readable[0], *readable[1]) <= MAX_MOVE_M:
        del readable[1]
    # Older exports state no datum; ANP's API gives the same points in SIRGAS 2000.
    srid = "4674" if compact(crs_name) in ("", "SIRGAS2000") else ""
    details = (srid, crs_name, optional_date(obtained_on), origin)
    return [AnpPoint(*pair, "anp-web-export", *details) for pair in readable or written[:1]]


def optional_date(text: str) -> str:
    """A detail that is not worth a row: empty if it is unreadable."""
    with suppress(InputError):
        return iso_date(text)
    return ""


def _records(station: _StationRows) -> Iterator[RegistryRow]:
    points = {
        (point.latitude, point.longitude): point
        for position in sorted(station.positions)
        for point in _export_points(*position)
    }
    in_order = tuple(points[degrees] for degrees in sorted(points, key=repr))
    facts = Facts(in_order, sorted_products(station.products))
    rows: Iterable[RegistryRow] = station.rows.values()
    if len(station.rows) > 1:
        spellings = sorted(station.rows, reverse=True)
        rows = {
            tuple(map(compact, listing)): station.rows[listing] for listing in spellings
        }.values()
    for row in rows:
        row.fault, row.facts = station.fault, facts
        yield row


def _normalised_rows(table: Table) -> Iterator[RegistryRow]:
    unstated = tuple(
        name for name, column in _COLUMN_BY_FIELD.items() if column not in table.positions
    )
    for row in table.rows():
        cell, fault = dict(zip(NORMALISED.columns, row.values, strict=True)), row.fault
        status = _AUTHORIZATION_BY_STATUS.get(fold(cell["SITUACAO"]))
        if cell["SITUACAO"] and not status:
            detail = f"SITUACAO {cell['SITUACAO'][:40]!r} is not ATIVA, SUSPENSA or CANCELADA"
            fault = fault or Fault("invalid_field", detail)
        if is_rounded_code(cell["NUMERO"]):
            detail = f"NUMERO {cell['NUMERO'][:40]!r} was rounded by a spreadsheet"
            fault = fault or Fault("invalid_field", detail)
        yield RegistryRow(
            locator=row.locator,
            simp_ref="",
            authorization_ref=cell["ATO_AUTORIZACAO"],
            authorized_on=cell["DATA_PUBLICACAO"],
            legal_name=cell["RAZAO_SOCIAL"],
            cnpj=cell["CNPJ"],
            address=", ".join(filter(None, (cell["LOGRADOURO"], plain_digits(cell["NUMERO"])))),
            complement=cell["COMPLEMENTO"],
            district=cell["BAIRRO"],
            postal_code=cell["CEP"],
            uf=cell["UF"],
            municipality=cell["MUNICIPIO"],
            brand="",
            brand_since="",
            fault=fault,
            municipality_ibge=plain_digits(cell["COD_IBGE"]),
            facts=Facts(
                products=_products(cell["PRODUTOS"]) if "PRODUTOS" in table.positions else None,
                trade_name=cell["NOME_FANTASIA"] if "NOME_FANTASIA" in table.positions else None,
                status=status,
            ),
            unstated=unstated,
        )


def _products(text: str) -> tuple[Product, ...]:
    names = {name.strip() for name in re.split(r"[/;,|]", text)}
    return tuple(Product(name) for name in sorted(names) if name)
