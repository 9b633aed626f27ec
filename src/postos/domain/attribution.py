"""The credits and licences that must travel with a set of stations."""

from collections.abc import Collection, Iterable

import msgspec

from postos.domain.location import ANP_LICENSE, IBGE_LICENSE, OSM_LICENSE, OVERTURE_LICENSE
from postos.domain.station import Station


class Attribution(msgspec.Struct, frozen=True):
    family: str
    credit: str
    """The words to show wherever the data is shown."""
    license: str
    url: str
    terms: str

    def __str__(self) -> str:
        return f"{self.credit} ({self.license}). {self.terms} {self.url}".rstrip()


_ANP = Attribution(
    "anp",
    "Fonte: ANP",
    ANP_LICENSE,
    "https://www.gov.br/anp/pt-br/centrais-de-conteudo/dados-abertos",
    "Published as open data with no licence of its own; ANP's site states CC BY-ND 3.0.",
)
_OSM = Attribution(
    "osm",
    "© OpenStreetMap contributors",
    OSM_LICENSE,
    "https://www.openstreetmap.org/copyright",
    "If you publish this data or a database made from it, keep this credit and the ODbL.",
)
_CNEFE = Attribution(
    "cnefe",
    "Fonte: IBGE, CNEFE 2022",
    IBGE_LICENSE,
    "https://www.ibge.gov.br",
    "IBGE publishes the census addresses as open data.",
)
_OVERTURE = Attribution(
    "overture",
    "Overture Maps Foundation",
    OVERTURE_LICENSE,
    "https://docs.overturemaps.org/attribution/",
    "Places from Foursquare are under Apache-2.0, and those from AllThePlaces under CC0-1.0.",
)
_RECEITA = Attribution(
    "receita",
    "Fonte: Receita Federal",
    "Receita-open-data",
    "https://www.gov.br/receitafederal/dados",
    "Trade names that the registry does not give are from the open CNPJ data.",
)
_FAMILY_OF_LICENSE = {
    OSM_LICENSE: "osm",
    IBGE_LICENSE: "cnefe",
    **dict.fromkeys((OVERTURE_LICENSE, "Apache-2.0", "CC0-1.0"), "overture"),
}


def attributions(
    location_licenses: Iterable[str | None], families: Iterable[str]
) -> list[Attribution]:
    """ANP always, since every station is from its registry; another source only if it was used.

    `families` are those that confirm a pin or are shown beside it, which counts as use.
    """
    stated = set(filter(None, location_licenses)) - {ANP_LICENSE}
    # An Overture place that merges several datasets joins their licences with AND.
    licenses = {name for expression in stated for name in expression.split(" AND ")}
    used = {*families, *(_FAMILY_OF_LICENSE.get(name) for name in licenses)}
    others = [
        Attribution("other", "Other points", name, "", "See each station's location_source.")
        for name in sorted(licenses - _FAMILY_OF_LICENSE.keys())
    ]
    known = (_OSM, _CNEFE, _OVERTURE, _RECEITA)
    return [_ANP, *(entry for entry in known if entry.family in used), *others]


def attributions_of(stations: Collection[Station]) -> list[Attribution]:
    families = {family for station in stations for family in station.confirmed_by}
    # Of ANP's own layouts none has trade names.
    if any(station.trade_name for station in stations):
        families.add("receita")
    return attributions((station.location_license for station in stations), families)
