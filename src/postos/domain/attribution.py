"""The credit and licence that travel with the data of one source."""

from typing import Annotated

import msgspec

from postos.domain.fields import about


class Attribution(msgspec.Struct, frozen=True):
    family: Annotated[str, about("Which source", "osm")]
    credit: Annotated[
        str, about("The words to show wherever the data is shown", "© OpenStreetMap contributors")
    ]
    license: Annotated[str, about("The licence's short name", "ODbL-1.0")]
    url: Annotated[str, about("Where to read the terms", "https://www.openstreetmap.org/copyright")]
    terms: Annotated[str, about("What the licence asks of you", "Credit the source.")]

    def __str__(self) -> str:
        return f"{self.credit} ({self.license}). {self.terms} {self.url}".rstrip()
