"""A registry table in any of its layouts: the open data, the normalised one or the web export."""

import re
from collections.abc import Iterator

from postos.domain.numbers import plain_digits
from postos.domain.registry import Facts, Fault, RegistryRow
from postos.domain.station import Product
from postos.domain.text import fold
from postos.sources.anp import web_export
from postos.sources.anp.registry_values import registry_row
from postos.sources.archives.files import SourceFile
from postos.sources.tabular.layouts import Layout, Table, open_table

OPEN_DATA = Layout(
    "ANP's registry",
    tuple(
        "CODIGOISIMP AUTORIZACAO DATAPUBLICACAO RAZAOSOCIAL CNPJ ENDERECO COMPLEMENTO BAIRRO CEP "
        "UF MUNICIPIO BANDEIRA DATAVINCULACAO".split()
    ),
)
_REQUIRED = "CNPJ RAZAO_SOCIAL COD_IBGE UF SITUACAO".split()
_OPTIONAL = (
    "NOME_FANTASIA LOGRADOURO NUMERO COMPLEMENTO BAIRRO CEP MUNICIPIO ATO_AUTORIZACAO "
    "DATA_PUBLICACAO PRODUTOS"
).split()
NORMALISED = Layout("the normalised registry", (*_REQUIRED, *_OPTIONAL), frozenset(_OPTIONAL))
_COLUMN_BY_FIELD = {
    **dict.fromkeys(("brand", "effective_at", "simp_ref")),
    "address": "LOGRADOURO",
    "complement": "COMPLEMENTO",
    "district": "BAIRRO",
    "postal_code": "CEP",
    "authorization_ref": "ATO_AUTORIZACAO",
    "published_at": "DATA_PUBLICACAO",
}
LAYOUTS = (OPEN_DATA, NORMALISED, web_export.LAYOUT)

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
    with open_table(source, LAYOUTS, encoding) as table:
        if table.layout is OPEN_DATA:
            yield from map(registry_row, table.rows)
        elif table.layout is NORMALISED:
            yield from _normalised_rows(table)
        else:
            yield from web_export.read_rows(table)


def _normalised_rows(table: Table) -> Iterator[RegistryRow]:
    unstated = tuple(
        name for name, column in _COLUMN_BY_FIELD.items() if column not in table.present
    )
    for locator, values, fault in table.rows:
        cell = dict(zip(NORMALISED.columns, values, strict=True))
        status = _AUTHORIZATION_BY_STATUS.get(fold(cell["SITUACAO"]))
        if cell["SITUACAO"] and not status:
            detail = f"SITUACAO {cell['SITUACAO'][:40]!r} is not ATIVA, SUSPENSA or CANCELADA"
            fault = fault or Fault("invalid_field", detail)
        yield RegistryRow(
            locator=locator,
            simp_ref="",
            authorization_ref=cell["ATO_AUTORIZACAO"],
            published_at=cell["DATA_PUBLICACAO"],
            legal_name=cell["RAZAO_SOCIAL"],
            cnpj=cell["CNPJ"],
            address=", ".join(filter(None, (cell["LOGRADOURO"], plain_digits(cell["NUMERO"])))),
            complement=cell["COMPLEMENTO"],
            district=cell["BAIRRO"],
            postal_code=cell["CEP"],
            uf=cell["UF"],
            municipality=cell["MUNICIPIO"],
            brand="",
            brand_linked_at="",
            fault=fault,
            municipality_ibge=plain_digits(cell["COD_IBGE"]),
            facts=Facts(
                products=_products(cell["PRODUTOS"]) if "PRODUTOS" in table.present else None,
                trade_name=cell["NOME_FANTASIA"] if "NOME_FANTASIA" in table.present else None,
                status=status,
            ),
            unstated=unstated,
        )


def _products(text: str) -> tuple[Product, ...]:
    names = {name.strip() for name in re.split(r"[/;,|]", text)}
    return tuple(Product(name) for name in sorted(names) if name)
