"""Receita Federal: every company's registered address, trade name and standing."""

import re
from operator import attrgetter

from postos.domain.fields import Attribution
from postos.domain.places.evidence import ReceitaEstablishment
from postos.sources.declaration import ANY_SCOPE, Credit, Dataset, Format, Reduction

_DAY_IN_NAME = re.compile(r"\.D(\d{5})\.ESTABELE")
_TOWN_NAMES = re.compile(rb'"\d{4}";"[^";]+"\r?\n')


def _is_later(name: str, other_name: str) -> bool:
    day, other_day = _DAY_IN_NAME.search(name), _DAY_IN_NAME.search(other_name)
    # Only the year's last digit is given, so later means less than five years on.
    return bool(day and other_day and 0 < (int(day[1]) - int(other_day[1])) % 100_000 < 50_000)


_CSV = Format(
    "receita",
    re.compile(rb'"\w{8}";"\w{4}";"\d\d";').match,
    reader="postos.sources.receita.establishments:read_receita",
)
_REDUCTION = Reduction(
    record=ReceitaEstablishment,
    identity=attrgetter("cnpj"),
    is_later=_is_later,
    dated_part=lambda name: day[0] if (day := _DAY_IN_NAME.search(name)) else "",
    search=lambda listings, _: {ANY_SCOPE: [(listing.cnpj,) for listing in listings]},
)
_ATTRIBUTION = Attribution(
    "receita",
    "Fonte: Receita Federal",
    "Receita-open-data",
    "https://www.gov.br/receitafederal/dados",
    "Trade names that ANP does not give are from the open CNPJ data.",
)
_CREDIT = Credit(attribution=_ATTRIBUTION, station_field="trade_name")
DATASETS = (Dataset("receita", (_CSV,), _REDUCTION, _CREDIT, companion=_TOWN_NAMES.match),)
