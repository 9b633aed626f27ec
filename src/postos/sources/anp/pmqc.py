"""ANP's fuel-quality samples (PMQC), in the published 19 columns or the batch contract's 5."""

from collections.abc import Iterator

from postos.domain.registry import Assay, PmqcRow
from postos.domain.text import compact
from postos.sources.archives.files import SourceFile
from postos.sources.tabular.layouts import Layout, open_table

_OF_THE_ASSAY = ("Produto", "Ensaio", "Resultado", "UnidadeEnsaio", "Conforme")
LAYOUT = Layout(
    "PMQC",
    ("AmostraId|IdNumeric", "CnpjPosto", "DataColeta", "Latitude", "Longitude", *_OF_THE_ASSAY),
    optional=frozenset(_OF_THE_ASSAY),
    ignored=tuple(
        "GrupoProduto RazaoSocialPosto Distribuidora Endereço Complemento Bairro Município Uf "
        "RegiaoPolitica".split()
    ),
)
_CONFORMING = {
    **dict.fromkeys(("SIM", "S", "TRUE", "VERDADEIRO"), True),
    **dict.fromkeys(("NAO", "N", "FALSE", "FALSO"), False),
}


def read_pmqc(source: SourceFile, encoding: str | None) -> Iterator[PmqcRow]:
    with open_table(source, [LAYOUT], encoding) as table:
        has_assays = "Conforme" in table.present
        for locator, values, fault in table.rows:
            sample_ref, cnpj, observed_at, latitude, longitude, *of_the_assay = values
            product, name, result, unit, conforming = of_the_assay
            assay = Assay(product, name, result, unit, _CONFORMING.get(compact(conforming)))
            yield PmqcRow(
                *(locator, source.name, sample_ref, cnpj, observed_at, latitude, longitude),
                fault,
                assay if has_assays else None,
            )
