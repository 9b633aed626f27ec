"""A station's fields as the cells of a table."""

from collections.abc import Iterable
from typing import Any

import msgspec

from postos.domain.station import Station

Cell = str | float | bool | None


def flat_cells(station: Station, fields: Iterable[str]) -> list[Cell]:
    values = (getattr(station, name) for name in fields)
    return [_list_cell(value) if type(value) is tuple else value for value in values]


def _list_cell(items: tuple[Any, ...]) -> str | None:
    """Words become `a|b` and records JSON; an empty list is an absent value."""
    if all(isinstance(item, str) for item in items):
        return "|".join(items) or None
    return msgspec.json.encode(items).decode()
