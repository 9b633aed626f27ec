"""The one query: from a selection to its rows, to how many have a price, and to why none came."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import dropwhile, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import asdict
from sqlalchemy import (
    ColumnElement,
    Double,
    Select,
    Table,
    bindparam,
    case,
    exists,
    func,
    literal_column,
    select,
    tuple_,
)

from postos.directory.queries.conditions import CHORD, circle, conditions, in_generation, is_among
from postos.directory.queries.findings import missing_source
from postos.directory.queries.view import View, checked_limit
from postos.directory.stores import schema
from postos.directory.stores.store import backend, plain_rows
from postos.domain.errors import InputError, LimitError, NotFoundError
from postos.domain.filters import Box, Circle, Corridor, Selection, split_values
from postos.domain.fuels import PriceCoverage, PricedStation, RoutePrice, fuels_named, price_of
from postos.domain.identity.cnpj import parse_cnpj
from postos.domain.places.geo import MAX_WITHIN_M, haversine_m
from postos.domain.station import NearbyStation, RouteStation, Station

if TYPE_CHECKING:
    from postos.domain.places.route import Passing

# Of a station with a route's segment: a few seconds' work, which bounds what a request can cost.
MAX_COMPARISONS = 50_000_000
# Of the survey's ten thousand or so stations, enough to fill a page from a few thousand prices.
_MANY_WITH_PRICE = 500

_versions, _latest = schema.station_versions.c, schema.latest_prices.c
_IS_ITS_PRICE = _latest.cnpj == _versions.cnpj
_UNINDEXED_AMOUNT = _latest.millireais + literal_column("0")

_Statement = Select[*tuple[Any, ...]]
_Conditions = list[ColumnElement[bool]]


class Answer(NamedTuple):
    rows: list[Any]
    """Each is a `row_type` of the selection."""
    next: str | None
    """The `after` of the next page, if there is one."""


def row_type(selection: Selection) -> type[Station]:
    if selection.order == "price":
        return RoutePrice if isinstance(selection.place, Corridor) else PricedStation
    if isinstance(selection.place, Corridor):
        return RouteStation
    return NearbyStation if isinstance(selection.place, Circle) else Station


def answer(
    view: View, selection: Selection, limit: int | None = None, after: str | None = None
) -> Answer:
    """`after` is a station's CNPJ or id, or of prices CNPJ:PRODUCT."""
    most, place = checked_limit(limit), selection.place
    find: Callable[[View, Selection, int, str | None], list[Any]] = _stations
    if selection.order == "price":
        find = _cheapest
    elif isinstance(place, Corridor):
        find = _in_travel_order
    elif selection.order == "best" and selection.filters.search and not isinstance(place, Circle):
        find = _best_matches
    rows = find(view, selection, checked_limit(most + 1), after)
    if len(rows) <= most:
        return Answer(rows, None)
    last = rows[most - 1]
    return Answer(rows[:most], f"{last.cnpj}:{last.product}" if find is _cheapest else last.cnpj)


def selected(view: View, selection: Selection) -> _Conditions:
    """The conditions on `station_versions`, for a query that counts or draws the same stations."""
    where = view.where(_of_stations(selection).filters)
    if selection.place is None:
        return where
    there = select(_versions.id).where(*_in_place(view, selection)).correlate(None)
    return [_versions.id.in_(there.params(_values(selection))), *where]


def from_the_stations(prices: Table) -> ColumnElement[bool]:
    """A join that no index of the stations serves, so that SQLite starts from them."""
    return prices.c.cnpj == _versions.cnpj.concat("")


def _priced(view: View, selection: Selection) -> _Conditions:
    """The conditions on `latest_prices` that keep the selection's window and, by price, fuels."""
    window, fuels = view.price_window(selection.since), selection.filters.product
    found = [_latest.collected_on >= (window.since if window else "")]
    if selection.order == "price" and fuels is not None:
        found.append(_latest.product.in_(fuels_named(fuels)))
    return found


def _of_stations(selection: Selection) -> Selection:
    """Among prices, `product` names the fuels, whatever the registry says that a station sells."""
    return selection.with_filters(product=None) if selection.order == "price" else selection


def _in_place(view: View, selection: Selection) -> _Conditions:
    """A circle and a box are left to `_values`, so that one statement serves them all."""
    match selection.place:
        case Circle(approximate=approximate):
            around = backend(view.connection.dialect.name).around_point(approximate)
            return [around, bindparam("chord") >= CHORD]
        case Box():
            west, south, east, north = (bindparam(edge, type_=Double) for edge in Box._fields)
            return [
                _versions.latitude.between(south, north),
                _versions.longitude.between(west, east),
            ]
        case Corridor() as corridor:
            return [is_among(view, list(_passings(view, selection, corridor)))]
    return []


def _values(selection: Selection) -> dict[str, float]:
    if isinstance(place := selection.place, Circle):
        return circle(place.latitude, place.longitude, place.radius_m)
    return place._asdict() if isinstance(place, Box) else {}


def _statement(
    view: View, selection: Selection, purpose: str, make: Callable[[_Conditions], _Statement]
) -> _Statement:
    """What `make` builds on the stations' conditions, kept unless it lists stations itself."""

    def build() -> _Statement:
        where, nearby = [*_in_place(view, selection), in_generation(view.generation.number)], None
        if selection.filters.search and isinstance(selection.place, Circle):
            there = select(_versions.cnpj).where(*where)
            nearby = view.connection.scalars(there, _values(selection)).all()
        return make([*where, *conditions(view, _of_stations(selection).filters, nearby)])

    if selection.filters.search or isinstance(place := selection.place, Corridor):
        return build()
    kind_of_place = type(place).__name__, isinstance(place, Circle) and place.approximate
    return view.kept((purpose, kind_of_place, *_asked(selection)), build)


def _asked(selection: Selection) -> tuple[Hashable, ...]:
    return selection.filters, selection.order, selection.since


def _stations(view: View, selection: Selection, limit: int, after: str | None) -> list[Station]:
    place = selection.place if isinstance(selection.place, Circle) else None
    order = [CHORD, _versions.cnpj] if place and selection.order == "best" else [_versions.cnpj]

    def make(where: _Conditions) -> _Statement:
        if not place:
            where.append(_versions.cnpj > bindparam("after"))
        return view.stations_where(*where).order_by(*order).limit(bindparam("limit"))

    statement, last = _statement(view, selection, "rows", make), after and view.cnpj_of(after)
    values = _values(selection) | {"limit": limit, "after": last or ""}
    if place and last:
        is_last = in_generation(view.generation.number) & (_versions.cnpj == last)
        key = view.connection.execute(select(*order).where(is_last), values).first()
        if key is None or None in key:
            raise NotFoundError(f"no pinned station {last!r} to continue after")
        statement = statement.where(tuple_(*order) > tuple(key))
    rows = map(view.fields_of, view.connection.execute(statement, values).all())
    if not place:
        return [Station(**fields) for fields in rows]
    return [NearbyStation(**fields, distance_m=_distance_m(place, fields)) for fields in rows]


def _distance_m(place: Circle, fields: dict[str, Any]) -> float:
    point = fields["latitude"], fields["longitude"]
    if point[0] is None:
        point = fields["approx_latitude"], fields["approx_longitude"]
    return round(haversine_m(place.latitude, place.longitude, *point), 1)


def _best_matches(view: View, selection: Selection, limit: int, after: str | None) -> list[Station]:
    from postos.directory.queries.search import whole_cnpj  # slow to import

    if whole_cnpj(search := " ".join(selection.filters.search or ())):
        return _stations(view, selection, limit, after)
    index = view.search_index()
    query = select(_versions.cnpj).where(*selected(view, selection.with_filters(search=None)))
    first = list(islice(_following(view, index.best_first(search), after), 2 * limit))
    passing = {cnpj for (cnpj,) in plain_rows(view.connection, query.where(is_among(view, first)))}
    cnpjs = [cnpj for cnpj in first if cnpj in passing][:limit]
    if len(cnpjs) < limit and len(first) == 2 * limit:
        # The other filters pass few of the matches, so it is quicker to search what they pass.
        passing = {cnpj for (cnpj,) in plain_rows(view.connection, query)}
        ranked = index.best_first(search, passing | {view.cnpj_of(after)} if after else passing)
        cnpjs = list(islice(_following(view, ranked, after), limit))
    stations = view.by_cnpj(cnpjs)
    return [stations[cnpj] for cnpj in cnpjs]


def _following(view: View, cnpjs: Iterable[str], after: str | None) -> Iterator[str]:
    if not after:
        return iter(cnpjs)
    rest = dropwhile(view.cnpj_of(after).__ne__, cnpjs)
    if next(rest, None) is None:
        raise NotFoundError(f"no station {after[:40]!r} in this answer to continue after")
    return rest


def _in_travel_order(
    view: View, selection: Selection, limit: int, after: str | None
) -> list[RouteStation]:
    assert isinstance(selection.place, Corridor)
    passings = _passings(view, selection, selection.place)
    order = sorted(passings, key=lambda cnpj: (passings[cnpj].route_m, passings[cnpj], cnpj))
    cnpjs = list(islice(_following(view, order, after), limit))
    stations = view.by_cnpj(cnpjs)
    return [RouteStation(**asdict(stations[cnpj]), **_beside(passings[cnpj])) for cnpj in cnpjs]


def _beside(passing: "Passing") -> dict[str, Any]:
    distance_m, route_km = round(passing.distance_m, 1), round(passing.route_m / 1000, 3)
    return {"distance_m": distance_m, "route_km": route_km}


def _passings(view: View, selection: Selection, corridor: Corridor) -> dict[str, "Passing"]:
    """A stretch at a time. A station that is passed twice has the nearer of the two."""
    route, within_m = corridor
    if not 0 <= within_m <= MAX_WITHIN_M:
        raise InputError(f"the distance from the route must be 0 to {MAX_WITHIN_M:,} metres")
    around = backend(view.connection.dialect.name).around_point()
    statement = select(*_versions["cnpj", "x", "y", "z"])
    statement = statement.where(around, *view.where(_of_stations(selection).filters))
    nearest: dict[str, Passing] = {}
    comparisons = 0
    for stretch in route.stretches():
        rows = view.connection.execute(statement, circle(*stretch.circle(within_m))).all()
        if (comparisons := comparisons + len(rows) * len(stretch.starts)) > MAX_COMPARISONS:
            raise LimitError(
                "the route has too many points among too many stations",
                "simplify it, or look within a shorter distance",
            )
        vectors = [(x, y, z) for _, x, y, z in rows]
        for index, passing in stretch.passings(vectors, within_m).items():
            cnpj = rows[index].cnpj
            nearest[cnpj] = min(passing, nearest.get(cnpj, passing))
    return nearest


def _cheapest(
    view: View, selection: Selection, limit: int, after: str | None
) -> list[PricedStation]:
    """Each station's latest price of each fuel. Of equal prices, the nearest comes first."""
    place = selection.place if isinstance(selection.place, Circle) else None
    if not (selection.place or after or coverage(view, selection).with_price):
        return []
    # A walk up the index of prices ends at a full page, which a narrow search may never fill.
    is_broad = _is_broad(view, selection)
    joined = _IS_ITS_PRICE if is_broad else from_the_stations(schema.latest_prices)
    amount = _latest.millireais if is_broad else _UNINDEXED_AMOUNT
    order = [amount, *([CHORD] if place else []), _latest.cnpj, _latest.product]

    def make(where: _Conditions) -> _Statement:
        prices = select(*_latest["cnpj", "product", "millireais", "collected_on"])
        prices = prices.where(joined, *where, *_priced(view, selection))
        return prices.order_by(*order).limit(bindparam("limit"))

    statement = _statement(view, selection, "rows", make)
    values = _values(selection) | {"limit": limit}
    if after:
        cnpj, _, fuel = after.partition(":")
        is_last = _latest.cnpj == parse_cnpj(cnpj), _latest.product == fuel.strip().upper()
        keys = statement.with_only_columns(*order).where(*is_last)
        if (last := view.connection.execute(keys, values).first()) is None:
            raise NotFoundError(f"no price {after[:60]!r} to continue after", "write CNPJ:PRODUCT")
        statement = statement.where(tuple_(*order) > tuple(last))
    rows = view.connection.execute(statement, values).all()
    stations = {cnpj: asdict(s) for cnpj, s in view.by_cnpj({row.cnpj for row in rows}).items()}
    if isinstance(corridor := selection.place, Corridor):
        passings = _passings(view, selection, corridor)
        return [
            RoutePrice(**stations[cnpj], **asdict(price_of(*price)), **_beside(passings[cnpj]))
            for cnpj, *price in rows
        ]
    return [
        PricedStation(
            **stations[cnpj],
            **asdict(price_of(*price)),
            distance_m=_distance_m(place, stations[cnpj]) if place else None,
        )
        for cnpj, *price in rows
    ]


def _is_broad(view: View, selection: Selection) -> bool:
    """Whether the cheapest prices of all are likely to fill a page of this selection."""
    if selection.place:
        return False
    counts = coverage(view, selection)
    every_station = sum(sum(tiers.values()) for tiers in view.generation.coverage.values())
    return counts.with_price >= _MANY_WITH_PRICE or 2 * counts.stations > every_station


def coverage(view: View, selection: Selection) -> PriceCoverage:
    """Of a selection by price: how many stations it searches, and how many have a price."""

    def make(where: _Conditions) -> _Statement:
        has_price = exists().where(_IS_ITS_PRICE, *_priced(view, selection))
        counts = select(func.count(), func.count(case((has_price, 1))))
        return counts.select_from(schema.station_versions).where(*where)

    def count() -> PriceCoverage:
        statement = _statement(view, selection, "counts", make)
        stations, found = view.connection.execute(statement, _values(selection)).one()
        return PriceCoverage(stations=stations, with_price=found, without_price=stations - found)

    # Without a place it reads the whole directory, which every page would do again.
    return count() if selection.place else view.kept(("coverage", *_asked(selection)), count)


def _count(view: View, selection: Selection, *extra: ColumnElement[bool]) -> int:
    def count() -> int:
        query = select(func.count(_versions.cnpj)).where(*extra, *selected(view, selection))
        return view.connection.scalar(query) or 0

    # Without a place it reads the whole directory, which every empty answer would do again.
    return count() if selection.place or extra else view.kept(("count", *_asked(selection)), count)


def without_fuel_data(view: View, selection: Selection) -> int:
    """How many stations of this very selection its `product` leaves out for lack of any fuels."""
    if selection.filters.product is None or selection.order == "price":
        return 0
    lists_none, any_fuel = _versions.products == "[]", selection.with_filters(product=None)
    return _count(view, any_fuel, lists_none) - _count(view, selection, lists_none)


def towns_with_a_pin(view: View) -> set[str]:
    query = select(_versions.municipality_ibge).where(_versions.latitude.is_not(None))
    query = query.where(in_generation(view.generation.number)).distinct()
    return view.kept("towns with a pin", lambda: set(view.connection.scalars(query)))


class Emptiness(NamedTuple):
    reason: str
    message: str
    command_remedy: str = ""
    """Apart from the message, since a client over HTTP has no commands or flags."""

    def __str__(self) -> str:
        if self.command_remedy:
            return f"{self.message.removesuffix('.')}; {self.command_remedy}."
        return self.message


LAST_PAGE = Emptiness("last_page", "Nothing comes after that row.")
NO_PRICES = Emptiness(
    "no_prices", "The directory has no prices.", "`postos sync --with prices` brings them"
)


def why_empty(view: View, selection: Selection) -> Emptiness:
    """Found by asking again with one part of the question relaxed."""
    if stations := _count(view, selection):
        return _why_no_price(view, selection, stations)
    if source := missing_source(view, selection.filters):
        return Emptiness(
            "not_loaded",
            "Nothing was checked, since the directory lacks that data.",
            f"`postos sync --with {source}` brings it",
        )
    held = view.generation.coverage.keys()
    if (ufs := selection.filters.uf) and held.isdisjoint(map(str.upper, split_values(ufs))):
        return Emptiness("other_uf", f"The directory holds only {', '.join(sorted(held))}.")
    if hidden := _count(view, selection.with_filters(all=True)):
        return Emptiness(
            "closed",
            f"All {hidden:,} that match are closed, revoked or taken over.",
            "--all shows them",
        )
    if unknown := without_fuel_data(view, selection):
        return Emptiness(
            "no_fuel_data",
            f"No station is known to sell it: {unknown:,} have no fuels listed. ANP's API, web "
            "export and price survey name fuels.",
        )
    if selection.place and (elsewhere := _count(view, selection._replace(place=None))):
        unpinned = _count(view, selection._replace(place=None).with_filters(unpinned=True))
        return Emptiness(
            "not_here",
            f"No pinned station matches in that area. Of the {elsewhere:,} that match anywhere, "
            f"{unpinned:,} have no pin.",
        )
    return Emptiness("no_match", "No station matches.")


def _why_no_price(view: View, selection: Selection, stations: int) -> Emptiness:
    if selection.order != "price" or coverage(view, selection).with_price:
        return LAST_PAGE
    if (window := view.price_window(selection.since)) is None:
        return NO_PRICES
    at_any_time = _priced(view, selection._replace(since="0001-01-01"))
    latest = select(func.max(_latest.collected_on))
    latest = latest.where(
        from_the_stations(schema.latest_prices), *selected(view, selection), *at_any_time
    )
    if day := view.connection.scalar(latest):
        return Emptiness(
            "older_prices",
            f"None of these {stations:,} stations has a price since {window.since}. Their latest "
            f"is of {day}.",
            f"--since {day} shows it",
        )
    return Emptiness(
        "not_surveyed", f"The surveys given have no such price for these {stations:,} stations."
    )
