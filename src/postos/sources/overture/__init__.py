"""Overture Maps: a directory of businesses, whose fuel stations are witnesses to pins."""

from operator import attrgetter

from postos.domain.fields import Attribution
from postos.domain.places.evidence import Place
from postos.sources.declaration import Credit, Dataset, Format, Reduction

LICENSE = "CDLA-Permissive-2.0"

_PARQUET = Format(
    "overture",
    lambda head: head.startswith(b"PAR1"),
    reader="postos.sources.overture.places:read_overture",
)
_REDUCTION = Reduction(
    record=Place,
    identity=attrgetter("place_id"),
    needs="boundaries",
    wanted=lambda boundaries: [boundary.wkb for boundary in boundaries],
)
_ATTRIBUTION = Attribution(
    "overture",
    "Overture Maps Foundation",
    LICENSE,
    "https://docs.overturemaps.org/attribution/",
    "Places from Foursquare are under Apache-2.0, and those from AllThePlaces under CC0-1.0.",
)
_CREDIT = Credit(attribution=_ATTRIBUTION, other_licenses=("Apache-2.0", "CC0-1.0"))
DATASETS = (Dataset("overture", (_PARQUET,), _REDUCTION, _CREDIT),)
