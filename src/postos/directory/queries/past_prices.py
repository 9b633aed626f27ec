"""Every price of a selection, and their trend. Neither needs a station in the directory.

A price belongs to the town and brand that the survey gave on its day, so `uf`, `city` and `brand`
ask about those, and a station that has closed since still counts.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date
from decimal import Decimal
from functools import cache, lru_cache
from string import ascii_uppercase, digits
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, ColumnElement, Table, Text, cast, func, select

from postos.directory.head import covered_ids
from postos.directory.queries.conditions import (
    codes_of_each_city,
    in_generation,
    is_among,
    wanted_keys,
)
from postos.directory.queries.selecting import LAST_PAGE, NO_PRICES, Answer, Emptiness, selected
from postos.directory.queries.view import View, checked_limit
from postos.directory.stores import schema
from postos.directory.stores.store import plain_rows
from postos.domain.errors import InputError
from postos.domain.filters import Selection, StationFilter
from postos.domain.fuels import BOTTLED_GAS, FUELS, PriceWindow, Seller, fuels_named, reais
from postos.domain.identity.brands import brand_key, sign_of
from postos.domain.identity.cnpj import parse_cnpj, without_cpf
from postos.domain.trends import PastPrice, Period, Trend, TrendGrouping, TrendPoint, period_start

_Numbers = NDArray[np.int64]
FUEL_NAMES = sorted(FUELS)
_ABOVE_EVERY_VALUE = 2**24
_BASE_36 = bytes.maketrans(f"{digits}{ascii_uppercase}".encode(), bytes(range(36)))
_AFTER_EVERY_DAY = date.max.toordinal() + 1
_PIN_FIELDS = ("station_id", "latitude", "longitude", "location_quality", "location_license")
_OF_THE_SELLER = ("uf", "city", "brand", "company")
# Above this share of the sellers, it is quicker to read every price than to look theirs up.
_MOST_LOOKED_UP = 0.15

_versions = schema.station_versions.c


class _Grouping(NamedTuple):
    key: Callable[[Seller], str]
    name: Callable[[Seller], str]


def _town(seller: Seller) -> str:
    return "/".join(filter(None, (seller.municipality, seller.uf))) if seller.municipality else ""


_GROUPINGS = {
    "all": _Grouping(lambda s: "all", lambda s: ""),
    "uf": _Grouping(lambda s: s.uf, lambda s: s.uf),
    "city": _Grouping(lambda s: s.municipality_ibge or _town(s), _town),
    "brand": _Grouping(lambda s: brand_key(s.brand), lambda s: sign_of(s.brand) or s.brand),
    "company": _Grouping(lambda s: s.cnpj[:8], lambda s: s.legal_name),
    "cnpj": _Grouping(lambda s: s.cnpj, lambda s: s.legal_name),
}


class PriceColumns(NamedTuple):
    """Prices in no order, as arrays of one length, since a year has a million."""

    sellers: list[Seller]
    """In CNPJ order. A CNPJ has one for each way in which it was described."""
    seller: _Numbers
    """The place in `sellers`."""
    station: _Numbers
    """The same for the same CNPJ, and in their order."""
    day: _Numbers
    """As `date.toordinal` gives it."""
    fuel: _Numbers
    """The place in `FUEL_NAMES`."""
    millireais: _Numbers

    def window(self) -> PriceWindow | None:
        if not len(self.day):
            return None
        return PriceWindow(since=_iso(self.day.min()), until=_iso(self.day.max()), is_old=False)

    def in_order(self) -> "PriceColumns":
        """By day, CNPJ and fuel."""
        order = np.lexsort((self.fuel, self.station, self.day))
        return PriceColumns(self.sellers, *(column[order] for column in self[1:]))


def price_columns(view: View, selection: Selection) -> PriceColumns:
    """From `since` to `as_of`, by default all. Bottled gas only if `product` names it."""
    if selection.since and selection.as_of and selection.since > selection.as_of:
        raise InputError(f"since, {selection.since}, is after {selection.as_of}", "swap the days")
    every = view.kept("sellers by id", lambda: _sellers(view))
    chosen = _chosen(view, selection, every)
    sellers, cnpjs = list(chosen.values()), sorted({seller.cnpj for seller in chosen.values()})
    days = selection.since or date.min.isoformat(), selection.as_of or date.max.isoformat()

    def read(table: Table, value: str, **equal: Collection[str]) -> list[Any]:
        where: list[ColumnElement[bool]] = [table.c.collected_on.between(*days)]
        if len(chosen) < _MOST_LOOKED_UP * len(every):
            # The days are left for later, since their index would mislead either planner.
            where = [is_among(view, cnpjs, table.c.cnpj)]
            if view.connection.dialect.name == "sqlite":  # to fetch them in the order stored
                where = [table.c.id.in_(select(table.c.id).where(*where).correlate(None))]
        return _read(view, table, value, _as_numbers(cnpjs), where, equal)

    product = selection.filters.product
    fuels = set(FUELS) - {BOTTLED_GAS} if product is None else fuels_named(product)
    station, day, millireais, fuel = read(schema.price_observations, "millireais", product=fuels)
    visited, visit_day, seller_id = read(schema.survey_visits, "seller_id")
    # A price without a visit has the seller that the registry describes.
    numbers = {cnpj: number for number, cnpj in enumerate(cnpjs)}
    stand_ins = np.zeros(len(cnpjs), np.int64)
    for id_ in (id_ for id_ in chosen if id_ < 0):
        stand_ins[numbers[chosen[id_].cnpj]] = id_
    visit = _places(visit_day * len(cnpjs) + visited, day * len(cnpjs) + station)
    ids = np.where(visit < 0, stand_ins[station], np.append(seller_id, 0)[visit])
    seller = _places(np.fromiter(chosen, np.int64), ids)
    is_kept = (seller >= 0) & (day >= _ordinal(days[0])) & (day <= _ordinal(days[1]))
    return PriceColumns(sellers, *(c[is_kept] for c in (seller, station, day, fuel, millireais)))


def _sellers(view: View) -> dict[int, Seller]:
    """In CNPJ order, by id. A negative id is the registry's stand-in for a CNPJ that has a price.

    The registry also stands in for whatever a file left unsaid.
    """
    connection, priced = view.connection, select(schema.latest_prices.c.cnpj).distinct()
    listed = select(*_versions[Seller._fields]).where(in_generation(view.generation.number))
    registry = {cnpj: Seller(cnpj) for (cnpj,) in plain_rows(connection, priced)}
    for cnpj, name, brand, *town in plain_rows(
        connection, listed.where(_versions.cnpj.in_(priced))
    ):
        registry[cnpj] = Seller(cnpj, without_cpf(name), brand or "", *town)
    found = {-number: seller for number, seller in enumerate(registry.values(), 1)}
    for id_, *values in plain_rows(connection, select(schema.sellers)):
        said = Seller(*values)
        found[id_] = said.completed_by(registry.get(said.cnpj, said))
    return dict(sorted(found.items(), key=lambda item: item[1]))


def _chosen(view: View, selection: Selection, sellers: dict[int, Seller]) -> dict[int, Seller]:
    wanted = wanted_keys(view.connection, selection.filters)
    if of_stations := _of_stations(selection):
        query = select(_versions.cnpj).where(*selected(view, of_stations))
        cnpjs = {cnpj for (cnpj,) in plain_rows(view.connection, query)}
        wanted["cnpj"] = cnpjs & wanted.get("cnpj", cnpjs)
    for name, keys in wanted.items():
        key_of = _GROUPINGS[name].key
        sellers = {id_: seller for id_, seller in sellers.items() if key_of(seller) in keys}
    return sellers


def _of_stations(selection: Selection) -> Selection | None:
    """The part of the question that only a station of the directory can meet, if there is one."""
    rest = selection.with_filters(**dict.fromkeys((*_OF_THE_SELLER, "cnpj", "product")), all=True)
    is_asked = rest.place or rest.filters != StationFilter(all=True)
    return Selection(rest.filters, rest.place) if is_asked else None


def _read(
    view: View,
    table: Table,
    value: str,
    cnpjs: _Numbers,
    where: Iterable[ColumnElement[bool]],
    equal: dict[str, Collection[str]],
) -> list[_Numbers]:
    """The place in `cnpjs`, the day, the value and any fuel, of the rows that count.

    A day's rows come joined as text, which takes a quarter of the time of one tuple each.
    """
    keys = [table.c.collected_on, *(table.c[name] for name in equal)]
    id_and_value = cast(cast(table.c.id, BigInteger) * _ABOVE_EVERY_VALUE + table.c[value], Text)
    joined = func.aggregate_strings(table.c.cnpj, ""), func.aggregate_strings(id_and_value, " ")
    query = select(func.count(), *joined, *keys)
    query = query.where(*where, *(table.c[name].in_(equal[name]) for name in equal))
    rows = plain_rows(view.connection, query.group_by(*keys))
    counts, cnpj_texts, number_texts, days, *fuels = (
        zip(*rows, strict=True) if rows else [()] * (3 + len(keys))
    )
    station = _places(cnpjs, _as_numbers(cnpj_texts))
    numbers = np.fromstring(" ".join(number_texts), np.int64, sep=" ")
    ids, values = np.divmod(numbers, _ABOVE_EVERY_VALUE)
    of_rows = [map(_ordinal, days), *(map(FUEL_NAMES.index, names) for names in fuels)]
    day, *fuel = (np.fromiter(each, np.int64).repeat(counts) for each in of_rows)
    edges = covered_ids(view.connection, table, view.generation.number).edges
    is_kept = (station >= 0) & (np.searchsorted(edges, ids, "right") % 2 == 1)
    return [column[is_kept] for column in (station, day, values, *fuel)]


def _as_numbers(cnpjs: Iterable[str]) -> _Numbers:
    """Which are quicker to look up. Without its two check digits, a CNPJ fits 64 bits."""
    characters = np.frombuffer("".join(cnpjs).encode().translate(_BASE_36), np.uint8)
    return np.asarray(
        np.einsum("ij,j", characters.reshape(-1, 14)[:, :12], 36 ** np.arange(12)[::-1])
    )


def _places(among: _Numbers, sought: _Numbers) -> _Numbers:
    """Where each is, or -1."""
    if not len(among):
        return np.full(len(sought), -1)
    order = among.argsort(kind="stable")
    places = order[among[order].searchsorted(sought).clip(max=len(among) - 1)]
    return np.where(among[places] == sought, places, -1)


@lru_cache(maxsize=16_384)
def _ordinal(day: str) -> int:
    return date.fromisoformat(day).toordinal()


def _iso(ordinal: int) -> str:
    return date.fromordinal(ordinal).isoformat()


def prices_in_order(view: View, selection: Selection) -> PriceColumns:
    """Kept, since each page would otherwise read them all again."""
    return view.kept("history", lambda: price_columns(view, selection).in_order(), selection)


def history(
    view: View, selection: Selection, limit: int | None = None, after: str | None = None
) -> Answer:
    """Oldest first, and then by CNPJ and fuel. `after` is DAY:CNPJ:PRODUCT."""
    found = prices_in_order(view, selection)
    start = _place_after(found, after) if after else 0
    page = slice(start, start + checked_limit(limit))
    used = {number: found.sellers[number] for number in np.unique(found.seller[page]).tolist()}
    stations = view.by_cnpj({seller.cnpj for seller in used.values()})
    described: dict[int, dict[str, Any]] = {
        number: {name: value or None for name, value in seller._asdict().items()}
        | {name: getattr(stations.get(seller.cnpj), name, None) for name in _PIN_FIELDS}
        for number, seller in used.items()
    }
    columns = (column[page].tolist() for column in (found.seller, *found[3:]))
    day_of, amount_of = cache(_iso), cache(reais)
    rows = [
        PastPrice(
            collected_on=day_of(day),
            product=FUEL_NAMES[fuel],
            price=amount_of(millireais),
            unit=FUELS[FUEL_NAMES[fuel]].unit,
            **described[seller],
        )
        for seller, day, fuel, millireais in zip(*columns, strict=True)
    ]
    if page.stop >= len(found.day):
        return Answer(rows, None)
    return Answer(rows, f"{rows[-1].collected_on}:{rows[-1].cnpj}:{rows[-1].product}")


def _place_after(found: PriceColumns, after: str) -> int:
    try:
        day, cnpj, fuel = after.split(":")
        last = _ordinal(day.strip()), parse_cnpj(cnpj), FUEL_NAMES.index(fuel.strip().upper())
    except ValueError:
        raise InputError(f"{after[:60]!r} names no price", "write DAY:CNPJ:PRODUCT") from None

    def key(at: int) -> tuple[int, str, int]:
        return found.day[at], found.sellers[found.seller[at]].cnpj, found.fuel[at]

    return bisect_right(range(len(found.day)), last, key=key)


def history_window(view: View, selection: Selection) -> PriceWindow | None:
    return prices_in_order(view, selection).window()


def why_no_price(view: View, selection: Selection) -> Emptiness:
    if not view.connection.scalar(select(schema.latest_prices.c.id).limit(1)):
        return NO_PRICES
    if _of_stations(selection) and not view.has_stations():
        return Emptiness("no_stations", "There is no station yet, which those filters need.")
    if len(price_columns(view, selection).day):
        return LAST_PAGE
    if window := price_columns(view, selection._replace(since=None, as_of=None)).window():
        return Emptiness("other_days", f"Such prices are of {window.since} to {window.until} only.")
    return Emptiness("not_surveyed", "The surveys given have no such price.")


def trend(
    view: View, selection: Selection, by: TrendGrouping = "all", per: Period = "week"
) -> Trend:
    """Plain figures of each period's prices, as ANP's own are for a town."""
    for value, choices in ((by, get_args(TrendGrouping)), (per, get_args(Period))):
        if value not in choices:
            raise InputError(f"no trend by {value!r:.40}", f"choose one of {', '.join(choices)}")
    found = price_columns(view, selection)
    if not len(found.day):
        return Trend([], per, None)
    if selection.filters.city and by not in ("city", "uf"):
        _refuse_namesakes(view, selection.filters, _names(found, "city"))
    asked = [name for name in _OF_THE_SELLER if getattr(selection.filters, name) and name != by]
    scope = tuple(name for each in asked for name in sorted(_names(found, each).values()))
    is_subset = bool(_of_stations(selection) or selection.filters.cnpj)
    return Trend(trend_points(found, by, per), per, found.window(), scope, is_subset)


def _refuse_namesakes(view: View, wanted: StationFilter, priced_towns: dict[str, str]) -> None:
    """One figure for two towns of a name would pass for that of the town that was meant."""
    for codes in codes_of_each_city(view.connection, wanted):
        if len(towns := sorted(priced_towns[code] for code in codes & priced_towns.keys())) > 1:
            raise InputError(
                f"{' and '.join(towns)} share that name, and their prices would be mixed",
                f"give the state too, as {towns[0]}, or group by city",
                code="ambiguous_town",
            )


def trend_points(found: PriceColumns, by: TrendGrouping, per: Period) -> list[TrendPoint]:
    """Of at least one price."""
    names, key_of = _names(found, by), _GROUPINGS[by].key
    numbers = {key: number for number, key in enumerate(names)}
    group = np.array([numbers.get(key_of(seller), 0) for seller in found.sellers])[found.seller]
    days = range(found.day.min(), found.day.max() + 1)
    starts = np.array([period_start(date.fromordinal(day), per).toordinal() for day in days])
    shape = len(names), len(FUEL_NAMES), _AFTER_EVERY_DAY
    cell = np.ravel_multi_index((group, found.fuel, starts[found.day - days.start]), shape)
    cells, *figures = _figures(cell, found)
    keys, day_of, amount = list(names), cache(_iso), cache(reais)
    columns = (column.tolist() for column in (*np.unravel_index(cells, shape), *figures))
    return [
        TrendPoint(
            key=keys[number],
            name=names[keys[number]] or None,
            product=FUEL_NAMES[fuel],
            unit=FUELS[FUEL_NAMES[fuel]].unit,
            period_start=day_of(start),
            stations=stations,
            prices=count,
            mean=amount((2 * total + count) // (2 * count)),
            median=amount(Decimal(middles) / 2),
            min=amount(lowest),
            max=amount(highest),
        )
        for number, fuel, start, stations, count, total, middles, lowest, highest in zip(
            *columns, strict=True
        )
    ]


def _names(found: PriceColumns, by: str) -> dict[str, str]:
    """By key and in that order. Of several spellings, that of the most prices."""
    key_of, name_of = _GROUPINGS[by]
    counts: Counter[tuple[str, str]] = Counter()
    for seller, count in zip(found.sellers, np.bincount(found.seller).tolist(), strict=False):
        if count:
            counts[key_of(seller), name_of(seller)] += count
    return dict(sorted(counts, key=lambda pair: (pair[0], counts[pair], pair[1])))


def _figures(cell: _Numbers, found: PriceColumns) -> Sequence[_Numbers]:
    """Each cell with its stations, prices, total, the sum of its middle two, lowest and highest."""

    def sorted_within_cells(values: _Numbers) -> tuple[_Numbers, _Numbers]:
        span = values.max() + 1
        return np.divmod(np.sort(cell * span + values), span)

    cells, amounts = sorted_within_cells(found.millireais)
    is_first = np.diff(cells, prepend=-1) != 0
    first = np.flatnonzero(is_first)
    counts = np.diff(first, append=len(cells))
    is_new_station = is_first | (np.diff(sorted_within_cells(found.station)[1], prepend=-1) != 0)
    return (
        cells[first],
        np.add.reduceat(is_new_station.astype(np.int64), first),
        counts,
        np.add.reduceat(amounts, first),
        amounts[first + (counts - 1) // 2] + amounts[first + counts // 2],
        amounts[first],
        amounts[first + counts - 1],
    )
