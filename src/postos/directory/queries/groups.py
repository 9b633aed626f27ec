"""Count a generation's stations by group."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, func, select

from postos.directory.queries.conditions import COMPANY
from postos.directory.queries.prices import medians
from postos.directory.queries.selecting import selected
from postos.directory.queries.view import View, checked_limit
from postos.directory.stores.schema import station_versions
from postos.directory.stores.store import plain_rows
from postos.domain.errors import InputError, NotFoundError
from postos.domain.filters import Selection
from postos.domain.fuels import MedianPrice
from postos.domain.groups import Group, Grouping
from postos.domain.identity.brands import sign_of

_MAX_KEYS_PER_QUERY = 5000
_versions = station_versions.c
_Spelling = Row[*tuple[Any, ...]]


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
        raise InputError(f"cannot group by {by!r:.40}", f"choose one of {', '.join(_GROUPINGS)}")
    return _GROUPINGS[by].key


def summarise(
    view: View, by: Grouping, selection: Selection, limit: int | None = None
) -> list[Group]:
    """The largest group first."""
    return groups_page(view, by, selection, ranked_keys(view, by, selection), limit)


def ranked_keys(view: View, by: Grouping, selection: Selection) -> list[str]:
    """Every group's key, the largest group first."""
    key = group_key(by)
    counts = select(-func.count(), key).where(*selected(view, selection)).group_by(key)
    # Sorted here, since the two stores order text differently.
    return [key for _, key in sorted(plain_rows(view.connection, counts))]


def groups_page(
    view: View,
    by: Grouping,
    selection: Selection,
    ranked: list[str],
    limit: int | None,
    after: str | None = None,
) -> list[Group]:
    """Starting after the group whose key is `after`. Only these are named and priced."""
    if after is not None and after not in ranked:
        raise NotFoundError(f"no group {after[:40]!r} to continue after")
    start = 0 if after is None else ranked.index(after) + 1
    keys = ranked[start : start + checked_limit(limit)]
    key, where = group_key(by), selected(view, selection)
    if len(keys) < min(len(ranked), _MAX_KEYS_PER_QUERY):
        where.append(key.in_(keys))
    labels = key.label("key"), _GROUPINGS[by].name.label("name")
    counts = func.count().label("stations"), func.count(_versions.latitude).label("pinned")
    statement = select(*labels, *counts).where(*where).group_by(*labels)
    spellings: dict[str, list[_Spelling]] = defaultdict(list)
    for row in view.connection.execute(statement).all():
        spellings[row.key].append(row)
    prices = medians(view, key, where, selection.since)
    return [_group(spellings[key], _GROUPINGS[by].present, prices.get(key, [])) for key in keys]


def _group(
    spellings: list[_Spelling], present: Callable[[str], str], prices: list[MedianPrice]
) -> Group:
    """A company's branches may spell its name differently; the commonest spelling names it."""
    commonest = min(spellings, key=lambda row: (-row.stations, row.name or ""))
    return Group(
        key=commonest.key,
        name=commonest.name and present(commonest.name),
        stations=sum(row.stations for row in spellings),
        pinned=sum(row.pinned for row in spellings),
        median_prices=tuple(prices),
    )
