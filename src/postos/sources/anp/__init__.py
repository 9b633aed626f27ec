"""ANP: the registry of stations, as a table or from its API, samples, prices and inspections."""

from postos.domain.fields import Attribution
from postos.domain.places.location import ANP_LICENSE
from postos.sources.anp import inspections, registry, surveys
from postos.sources.declaration import Credit, Dataset, Format, json_with

REGISTRY = Format("registry", layouts=registry.LAYOUTS)
API = Format("anp-api", json_with(b'"succeeded"', b'"searchPageFilter"', b'"razaoSocial"'))
PMQC = Format("pmqc", layouts=[surveys.SAMPLES_LAYOUT])
PRICES = Format("prices", layouts=[surveys.PRICES_LAYOUT, surveys.AVERAGES])
INSPECTIONS = Format("inspections", layouts=[inspections.LAYOUT])
is_pmqc_json = json_with(b'"amostras"')

_ATTRIBUTION = Attribution(
    "anp",
    "Fonte: ANP",
    ANP_LICENSE,
    "https://www.gov.br/anp/pt-br/centrais-de-conteudo/dados-abertos",
    "Published as open data with no licence of its own; ANP's site states CC BY-ND 3.0.",
)
DATASETS = (
    Dataset("registry", (REGISTRY, API), credit=Credit(attribution=_ATTRIBUTION, always=True)),
    Dataset("pmqc", (PMQC,)),
    Dataset("prices", (PRICES,)),
    Dataset("inspections", (INSPECTIONS,)),
)
