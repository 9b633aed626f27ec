"""Count a generation's stations by group."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Row, func, select

from postos.directory.queries.conditions import COMPANY
from postos.directory.queries.prices import medians
from postos.directory.queries.view import View, checked_limit
from postos.directory.stores.schema import station_versions
from postos.domain.brands import sign_of
from postos.domain.errors import InputError, NotFoundError
from postos.domain.filters import StationFilter
from postos.domain.groups import Group, Grouping

_versions = station_versions.c


class _Columns(NamedTuple):
    key: ColumnElement[str]
    name: ColumnElement[str]
    present: Callable[[str], str] = str


_GROUPINGS = {
    "uf": _Columns(_versions.uf, _versions.uf),
    "city": _Columns(
        _versions.municipality_ibge, _versions.municipality.concat("/") + _versions.uf
    ),
    "brand": _Columns(_versions.brand_key, _versions.brand, lambda brand: sign_of(brand) or brand),
    "company": _Columns(COMPANY, _versions.legal_name),
}


def group_key(by: Grouping) -> ColumnElement[str]:
    """What gives a row of `station_versions` its `Group.key`."""
    if by not in _GROUPINGS:
        raise InputError(f"cannot group by {by!r:.40}; choose one of {', '.join(_GROUPINGS)}")
    return _GROUPINGS[by].key


def summarise(
    view: View,
    by: Grouping,
    wanted: StationFilter,
    limit: int | None = None,
    after: str | None = None,
) -> list[Group]:
    """The largest group first, starting after the one whose key is `after`."""
    key, name = group_key(by).label("key"), _GROUPINGS[by].name.label("name")
    counts = func.count().label("stations"), func.count(_versions.latitude).label("pinned")
    statement = select(key, name, *counts).where(*view.where(wanted)).group_by(key, name)
    spellings: dict[str, list[Row[*tuple[Any, ...]]]] = {}
    for row in view.connection.execute(statement).all():
        spellings.setdefault(row.key, []).append(row)
    # Sorted here, since the two stores order text differently.
    groups = [_group(rows, _GROUPINGS[by].present) for rows in spellings.values()]
    groups.sort(key=lambda group: (-group.stations, group.key))
    prices = medians(view, group_key(by), wanted)
    return [
        replace(group, median_prices=tuple(prices.get(group.key, ())))
        for group in groups_after(groups, after, limit)
    ]


def groups_after(groups: list[Group], after: str | None, limit: int | None) -> list[Group]:
    start = 0
    if after is not None:
        start = next((n for n, group in enumerate(groups, 1) if group.key == after), 0)
        if not start:
            raise NotFoundError(f"no group {after[:40]!r} to continue after")
    return groups[start : start + checked_limit(limit)]


def _group(spellings: list[Row[*tuple[Any, ...]]], present: Callable[[str], str]) -> Group:
    """A company's branches may spell its name differently; the commonest spelling names it."""
    commonest = min(spellings, key=lambda row: (-row.stations, row.name or ""))
    return Group(
        key=commonest.key,
        name=commonest.name and present(commonest.name),
        stations=sum(row.stations for row in spellings),
        pinned=sum(row.pinned for row in spellings),
    )
