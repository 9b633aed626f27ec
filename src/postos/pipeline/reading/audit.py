"""Set each price that a fleet paid beside what ANP's survey saw, at that station and around it."""

import math
from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from functools import cache, cached_property, lru_cache
from itertools import chain
from statistics import median
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from postos.directory.queries.past_prices import FUEL_NAMES, price_columns
from postos.directory.queries.prices import samples_by_cnpj
from postos.directory.queries.view import View
from postos.domain.addresses.municipality import UF_CODES
from postos.domain.errors import InputError
from postos.domain.filters import DEFAULT_RADIUS_M, Selection, StationFilter
from postos.domain.fuels import FUELS, Sample, reais
from postos.domain.places.geo import EARTH_RADIUS_M, unit_vector
from postos.domain.purchases import day_bought, doubtful_days, fuel_bought, price_paid
from postos.domain.station import Station

_NEAR_DAYS = 7
_DAYS_AWAY = sorted(range(-_NEAR_DAYS, _NEAR_DAYS + 1), key=abs)
"""The nearest first, and of two as near the earlier."""
_FEWEST_STATIONS = 3
"""For a median nearby or of a town. With fewer, one station would set it."""
_MAX_TIMES_REFERENCE = 3
"""Under the root of ten, so that a misplaced decimal mark never passes for a price."""
_RATIO_STEP = Decimal("0.001")
_DAYS_PER_FUEL = 2 * date.max.toordinal()
"""Room enough that no day near one fuel's is taken for another's."""
_UFS = {code: uf for uf, code in UF_CODES.items()}
_reais = lru_cache(maxsize=32_768)(reais)

_Value = TypeVar("_Value")
Basis = Literal["nearby", "city", "uf"]


class Purchase(NamedTuple):
    """The cells of a row as they were written, and what is known of its station."""

    date: str
    product: str
    price: str
    cnpj: str
    municipality_ibge: str


class Audit(NamedTuple):
    """The columns that a row gains."""

    surveyed_product: str | None = None
    surveyed_price: Decimal | None = None
    surveyed_on: str | None = None
    reference_price: Decimal | None = None
    reference_basis: Basis | None = None
    reference_stations: int | None = None
    price_ratio: Decimal | None = None
    failed_samples: int | None = None
    failed_samples_on: str | None = None
    audit_note: str | None = None


class _Reading(NamedTuple, Generic[_Value]):
    value: _Value | None
    fault: str = ""


class _Reference(NamedTuple):
    price: Decimal
    basis: Basis
    stations: int


def audit(
    view: View, purchases: Collection[Purchase], known: Sequence[Station]
) -> dict[Purchase, Audit]:
    """`known` are the directory's stations, whose pins say which are nearby."""
    days = _read_days({purchase.date for purchase in purchases})
    fuels = _read_each({purchase.product for purchase in purchases}, fuel_bought)
    prices = _read_each({purchase.price for purchase in purchases}, price_paid)
    survey = _Survey(view, _values(days), _values(fuels), known)
    samples = samples_by_cnpj(view, {purchase.cnpj for purchase in purchases})
    failures = {cnpj: _failures(taken) for cnpj, taken in samples.items()}
    audits = {}
    # In the order of their days, so that only a few weeks are laid out at a time.
    for purchase in sorted(purchases, key=lambda purchase: days[purchase.date].value or date.min):
        day, fuel, paid = days[purchase.date], fuels[purchase.product], prices[purchase.price]
        notes = [day.fault, fuel.fault, paid.fault]
        own = reference = ratio = None
        if day.value and fuel.value:
            own = survey.own_price(purchase.cnpj, fuel.value, day.value)
            reference, why_not = survey.reference(purchase, fuel.value, day.value)
            notes.append(why_not)
        if reference and paid.value:
            ratio, why_not = _ratio(paid.value, reference.price)
            notes.append(why_not)
        surveyed_price, surveyed_on = own or (None, None)
        reference_price, basis, stations = reference or (None, None, None)
        failed, failed_on = failures.get(purchase.cnpj, (None, None))
        audits[purchase] = Audit(
            surveyed_product=fuel.value,
            surveyed_price=surveyed_price,
            surveyed_on=surveyed_on,
            reference_price=reference_price,
            reference_basis=basis,
            reference_stations=stations,
            price_ratio=ratio,
            failed_samples=failed,
            failed_samples_on=failed_on,
            audit_note="; ".join(filter(None, notes)) or None,
        )
    return audits


def _read_each(texts: set[str], read: Callable[[str], _Value]) -> dict[str, _Reading[_Value]]:
    readings: dict[str, _Reading[_Value]] = {}
    for text in texts:
        try:
            readings[text] = _Reading(read(text))
        except InputError as error:
            readings[text] = _Reading(None, str(error))
    return readings


def _read_days(texts: set[str]) -> dict[str, _Reading[date]]:
    why = "may be month first, as other dates of its column show"
    return _read_each(texts, day_bought) | {
        text: _Reading(None, f"{text[:40]!r} {why}") for text in doubtful_days(texts)
    }


def _values(readings: Mapping[str, _Reading[_Value]]) -> set[_Value]:
    return {reading.value for reading in readings.values() if reading.value}


def _ratio(paid: Decimal, reference: Decimal) -> _Reading[Decimal]:
    ratio = paid / reference
    if max(ratio, 1 / ratio) > _MAX_TIMES_REFERENCE:
        return _Reading(
            None, f"the price is {ratio:.2f} times the reference, so not that of a unit"
        )
    return _Reading(ratio.quantize(_RATIO_STEP, ROUND_HALF_UP))


def _failures(samples: Sequence[Sample]) -> tuple[int, str | None]:
    days = [sample.collected_on for sample in samples if sample.conforming is False]
    return len(days), "|".join(days) or None


class _Week:
    """One fuel's prices from Sunday to Saturday, as `trend` groups them, in the order of towns."""

    def __init__(self, towns: list[str], cnpjs: list[str], millireais: list[int]) -> None:
        self._towns, self._cnpjs, self._millireais = towns, cnpjs, millireais
        self.of_area = cache(self._of_area)

    def nearby(self, cnpjs: Collection[str]) -> _Reference | None:
        seen = list(filter(None, map(self._by_cnpj.get, cnpjs)))
        return _reference(list(chain(*seen)), "nearby", len(seen))

    def _of_area(self, basis: Basis, code: str) -> _Reference | None:
        """A town's code begins with its UF's, so either is one stretch of the prices."""
        area = slice(bisect_left(self._towns, code), bisect_left(self._towns, f"{code}~"))
        return _reference(self._millireais[area], basis, len(set(self._cnpjs[area])))

    @cached_property
    def _by_cnpj(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for cnpj, millireais in zip(self._cnpjs, self._millireais, strict=True):
            found.setdefault(cnpj, []).append(millireais)
        return found


def _reference(millireais: Sequence[int], basis: Basis, stations: int) -> _Reference | None:
    if stations < (1 if basis == "uf" else _FEWEST_STATIONS):
        return None
    return _Reference(_reais(Decimal(median(millireais))), basis, stations)


class _Survey:
    """The prices of these fuels from a week before the first day to a week after the last."""

    def __init__(
        self, view: View, days: Collection[date], fuels: Collection[str], known: Sequence[Station]
    ) -> None:
        ordinals = [day.toordinal() for day in days] or [1]
        since = date.fromordinal(max(min(ordinals) - _NEAR_DAYS, 1))
        until = date.fromordinal(min(max(ordinals) + _NEAR_DAYS, date.max.toordinal()))
        asked = Selection(StationFilter(product=sorted(fuels)), since=str(since), as_of=str(until))
        self._columns = price_columns(view, asked)
        cells = self._columns.fuel * _DAYS_PER_FUEL + self._columns.day
        self._order = cells.argsort()
        self._cells = cells[self._order]
        sellers = self._columns.sellers
        self._sellers = {seller.cnpj: seller for seller in sellers}
        self._cnpjs = np.array([seller.cnpj for seller in sellers], object)
        towns = [seller.municipality_ibge or UF_CODES.get(seller.uf, "") for seller in sellers]
        self._towns, self._town_ranks = np.array(towns, object), np.argsort(towns).argsort()
        self._points = {
            station.cnpj: unit_vector(station.latitude, station.longitude)
            for station in known
            if station.latitude is not None and station.longitude is not None
        }
        pinned = [cnpj for cnpj in self._sellers if cnpj in self._points]
        self._pinned = np.array(pinned, object)
        self._pins = np.array([self._points[cnpj] for cnpj in pinned]).reshape(-1, 3)
        self._day = lru_cache(len(_DAYS_AWAY) * len(FUELS) * 2)(self._prices_of_day)
        self._week = lru_cache(len(FUELS))(self._prices_of_week)
        self._neighbours = cache(self._surveyed_near)

    def own_price(self, cnpj: str, fuel: str, day: date) -> tuple[Decimal, str] | None:
        for days_away in _DAYS_AWAY if cnpj in self._sellers else ():
            seen_on = day.toordinal() + days_away
            if seen := self._day(fuel, seen_on).get(cnpj):
                return _reais(seen), date.fromordinal(seen_on).isoformat()
        return None

    def reference(self, purchase: Purchase, fuel: str, day: date) -> _Reading[_Reference]:
        """The survey knows the town of a station that the directory lacks."""
        seller = self._sellers.get(purchase.cnpj)
        town = purchase.municipality_ibge or (seller.municipality_ibge if seller else "")
        if not town:
            return _Reading(None, "no reference, since the town is not known")
        week, uf = self._week(fuel, day.toordinal() - day.isoweekday() % 7), _UFS[town[:2]]
        found = (
            week.nearby(self._neighbours(purchase.cnpj))
            or week.of_area("city", town)
            or week.of_area("uf", UF_CODES[uf])
        )
        return _Reading(found, "" if found else f"no price of {fuel} in {uf} in the week of {day}")

    def _rows(self, fuel: str, first_day: int, days: int) -> NDArray[np.intp]:
        first = FUEL_NAMES.index(fuel) * _DAYS_PER_FUEL + first_day
        return self._order[slice(*self._cells.searchsorted([first, first + days]))]

    def _prices_of_day(self, fuel: str, ordinal: int) -> dict[str, int]:
        rows = self._rows(fuel, ordinal, days=1)
        cnpjs = self._cnpjs[self._columns.seller[rows]].tolist()
        return dict(zip(cnpjs, self._columns.millireais[rows].tolist(), strict=True))

    def _prices_of_week(self, fuel: str, sunday: int) -> _Week:
        rows = self._rows(fuel, sunday, days=7)
        rows = rows[self._town_ranks[self._columns.seller[rows]].argsort()]
        sellers, amounts = self._columns.seller[rows], self._columns.millireais[rows]
        return _Week(self._towns[sellers].tolist(), self._cnpjs[sellers].tolist(), amounts.tolist())

    def _surveyed_near(self, cnpj: str) -> list[str]:
        if cnpj not in self._points:
            return []
        cosines = np.einsum("ij,j", self._pins, self._points[cnpj])
        return list(self._pinned[cosines >= math.cos(DEFAULT_RADIUS_M / EARTH_RADIUS_M)])
