"""Count a generation's stations by group."""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import ColumnElement, case, func, select

from postos.directory.queries.conditions import COMPANY, KEYS
from postos.directory.queries.prices import medians
from postos.directory.queries.selecting import selected
from postos.directory.queries.view import View, checked_limit
from postos.directory.stores.schema import station_versions
from postos.directory.stores.store import plain_rows
from postos.domain.errors import InputError, NotFoundError
from postos.domain.filters import Selection
from postos.domain.fuels import MedianPrice
from postos.domain.groups import Group, Grouping, company_hhi, ethanol_petrol_ratio
from postos.domain.identity.brands import UNBRANDED, sign_of

_MAX_KEYS_PER_QUERY = 5000
_versions = station_versions.c


class _Part(NamedTuple):
    """A group's stations of one company, under one spelling of the group's name."""

    key: str
    name: str | None
    company: str
    stations: int
    pinned: int
    with_brand: int
    unbranded: int


_NAMES: dict[str, ColumnElement[str]] = {
    "uf": _versions.uf,
    "city": _versions.municipality.concat("/") + _versions.uf,
    "brand": _versions.brand,
    "company": _versions.legal_name,
}


def _key_of(by: Grouping) -> ColumnElement[str]:
    """What gives a row of `station_versions` its `Group.key`."""
    if by not in _NAMES:
        raise InputError(f"cannot group by {by!r:.40}", f"choose one of {', '.join(_NAMES)}")
    return KEYS[by]


def summarise(
    view: View, by: Grouping, selection: Selection, limit: int | None = None
) -> list[Group]:
    """The largest group first."""
    return groups_page(view, by, selection, ranked_keys(view, by, selection), limit)


def ranked_keys(view: View, by: Grouping, selection: Selection) -> list[str]:
    """Every group's key, the largest group first."""
    key = _key_of(by)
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
    key, where = _key_of(by), selected(view, selection)
    if len(keys) < min(len(ranked), _MAX_KEYS_PER_QUERY):
        where.append(key.in_(keys))
    labels = key.label("key"), _NAMES[by].label("name"), COMPANY.label("company")
    brand = _versions.brand_key
    counts = func.count(), func.count(_versions.latitude)
    of_brands = (func.count(case((is_it, 1))) for is_it in (brand != "", brand == UNBRANDED))
    statement = select(*labels, *counts, *of_brands).where(*where).group_by(*labels)
    parts: dict[str, list[_Part]] = defaultdict(list)
    for row in plain_rows(view.connection, statement):
        parts[row[0]].append(_Part(*row))
    prices = medians(view, key, where, selection.since)
    return [_group(by, parts[key], prices.get(key, [])) for key in keys]


def _group(by: Grouping, parts: list[_Part], prices: list[MedianPrice]) -> Group:
    """A company's branches may spell its name differently; the commonest spelling names it."""
    by_name, by_company = defaultdict[str, int](int), defaultdict[str, int](int)
    for part in parts:
        by_name[part.name or ""] += part.stations
        by_company[part.company] += part.stations
    name = min(by_name, key=lambda name: (-by_name[name], name))
    sign = sign_of(name) if by == "brand" else None
    stated, unbranded = sum(p.with_brand for p in parts), sum(p.unbranded for p in parts)
    return Group(
        key=parts[0].key,
        name=sign or name or None,
        stations=sum(by_name.values()),
        pinned=sum(part.pinned for part in parts),
        median_prices=tuple(prices),
        unbranded_share=round(unbranded / stated, 4) if stated else None,
        company_hhi=company_hhi(by_company.values()),
        ethanol_petrol_ratio=ethanol_petrol_ratio(prices),
    )
