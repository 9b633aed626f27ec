"""A station's fields as the cells of a table."""

from collections.abc import Sequence

import msgspec

from postos.domain.station import Station

Cell = str | float | bool | None


def flat_cells(station: Station, fields: Sequence[str]) -> list[Cell]:
    """Products become JSON and witnesses `a|b`; an empty list is an absent value."""
    lists = {
        "products": msgspec.json.encode(station.products).decode() if station.products else None,
        "confirmed_by": "|".join(station.confirmed_by) or None,
    }
    return [lists[name] if name in lists else getattr(station, name) for name in fields]
