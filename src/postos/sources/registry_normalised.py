"""The normalised registry: split addresses, IBGE codes and a SITUACAO column."""

import re
from collections.abc import Iterator

from postos.domain.numbers import plain_digits
from postos.domain.registry import Facts, Fault, RegistryRow
from postos.domain.station import Product
from postos.domain.text import fold
from postos.sources.tables import Layout, Table

_REQUIRED = "CNPJ RAZAO_SOCIAL COD_IBGE UF SITUACAO".split()
_OPTIONAL = (
    "NOME_FANTASIA LOGRADOURO NUMERO COMPLEMENTO BAIRRO CEP MUNICIPIO ATO_AUTORIZACAO "
    "DATA_PUBLICACAO PRODUTOS"
).split()
LAYOUT = Layout("the normalised registry", (*_REQUIRED, *_OPTIONAL), frozenset(_OPTIONAL))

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


def read_rows(table: Table) -> Iterator[RegistryRow]:
    for locator, values, fault in table.rows:
        cell = dict(zip(LAYOUT.columns, values, strict=True))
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
            address=", ".join(filter(None, (cell["LOGRADOURO"], cell["NUMERO"]))),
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
        )


def _products(text: str) -> tuple[Product, ...]:
    names = {name.strip() for name in re.split(r"[/;,|]", text)}
    return tuple(Product(name) for name in sorted(names) if name)
