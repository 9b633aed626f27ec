"""ANP's fuel-quality samples (PMQC), in the published 19 columns or the batch contract's 5."""

from collections.abc import Iterator

from postos.domain.registry import PmqcRow
from postos.sources.archives.files import SourceFile
from postos.sources.tabular.layouts import Layout, open_table

LAYOUT = Layout(
    "PMQC",
    ("AmostraId|IdNumeric", "CnpjPosto", "DataColeta", "Latitude", "Longitude"),
    ignored=tuple(
        "GrupoProduto Produto RazaoSocialPosto Distribuidora Endereço Complemento Bairro "
        "Município Uf RegiaoPolitica Ensaio Resultado UnidadeEnsaio Conforme".split()
    ),
)


def read_pmqc(source: SourceFile, encoding: str | None) -> Iterator[PmqcRow]:
    with open_table(source, [LAYOUT], encoding) as table:
        for locator, (sample_ref, cnpj, observed_at, latitude, longitude), fault in table.rows:
            yield PmqcRow(
                locator, source.name, sample_ref, cnpj, observed_at, latitude, longitude, fault
            )
