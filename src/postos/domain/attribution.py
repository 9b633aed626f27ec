"""The credit and licence that travel with the data of one source."""

import msgspec


class Attribution(msgspec.Struct, frozen=True):
    family: str
    credit: str
    """The words to show wherever the data is shown."""
    license: str
    url: str
    terms: str

    def __str__(self) -> str:
        return f"{self.credit} ({self.license}). {self.terms} {self.url}".rstrip()
