"""Which stations a reader asks for."""

import msgspec


class StationFilter(msgspec.Struct, frozen=True):
    """Values are as people type them: any case, with or without accents."""

    uf: str | None = None
    city: str | None = None
    """A name or an IBGE code."""
    brand: str | None = None
    product: str | None = None
    search: str | None = None
    min_quality: str | None = None
    current: bool = False
    """Only stations in their UF's latest snapshot."""
    all: bool = False
    """Also stations that have a successor."""
