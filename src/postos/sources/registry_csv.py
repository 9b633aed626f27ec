"""ANP's open-data registry: 13 columns, one row per station."""

from collections.abc import Iterator

from postos.domain.registry import RegistryRow
from postos.sources.tables import Layout, Row, Table

LAYOUT = Layout(
    "ANP's registry",
    tuple(
        "CODIGOISIMP AUTORIZACAO DATAPUBLICACAO RAZAOSOCIAL CNPJ ENDERECO COMPLEMENTO BAIRRO CEP "
        "UF MUNICIPIO BANDEIRA DATAVINCULACAO".split()
    ),
)


def read_rows(table: Table) -> Iterator[RegistryRow]:
    return map(registry_row, table.rows)


def registry_row(row: Row) -> RegistryRow:
    """For any layout whose first 13 columns are in this one's order."""
    return RegistryRow(row.locator, *row.values[:13], fault=row.fault)  # type: ignore[arg-type, misc]
