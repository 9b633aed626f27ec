"""What the map asks for: pins in the fewest columns, prices beside their town's, and places."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

import msgspec
from sqlalchemy import func, select

from postos.directory.queries.conditions import is_among
from postos.directory.queries.prices import medians, recent_prices
from postos.directory.queries.selecting import from_the_stations, selected
from postos.directory.queries.view import EVERY_STATION, View
from postos.directory.stores import schema
from postos.directory.stores.store import plain_rows
from postos.domain.fields import Attribution
from postos.domain.filters import EVERYTHING, Selection
from postos.domain.fuels import FUELS, MedianPrice, Price, reais, surveyed_fuels
from postos.domain.identity.brands import sign_of
from postos.domain.places.location import QUALITIES, stated_error_m
from postos.domain.station import Station
from postos.domain.text import fold

_versions = schema.station_versions.c
NAME = func.coalesce(_versions.trade_name, _versions.legal_name).label("name")
_PINS = select(
    _versions.location_license,
    _versions.confirmed_by,
    _versions.brand,
    _versions.cnpj,
    NAME,
    *_versions["latitude", "longitude", "location_quality", "municipality", "uf", "location_doubt"],
)
_AREAS = select(
    _versions.cnpj, NAME, *_versions["approx_latitude", "approx_longitude", "approx_radius_m"]
)
_UNBRANDED = "Bandeira branca"
_LISTED_OF_A_PRICE = ("price", "collected_on", "town", "standing")
_USUAL_FUEL = "GASOLINA COMUM"
# With fewer prices, a town's median is mostly the station's own.
_MIN_PRICES_TO_COMPARE = 3
_USUAL_WITHIN_SHARE = Decimal("0.01")

Standing = Literal["cheaper", "usual", "dearer"]


class MapPin(msgspec.Struct, array_like=True, gc=False):
    cnpj: str
    name: str
    latitude: float | None
    longitude: float | None
    location_quality: str
    municipality: str
    uf: str
    location_doubt: str | None
    sign: str | None = None
    price: Decimal | None = None
    standing: Standing | None = None


class MapArea(NamedTuple):
    """An approximate position."""

    cnpj: str
    name: str
    latitude: float
    longitude: float
    radius_m: float


class MapPoints(msgspec.Struct):
    pins: list[MapPin]
    areas: list[MapArea]
    unpinned: int
    fuel: str
    """Whose price the pins have."""
    has_prices: bool
    attribution: list[Attribution]


class ComparedPrice(Price, frozen=True, kw_only=True):
    town: MedianPrice | None
    """Absent, like `standing`, where too few stations have a price."""
    standing: Standing | None


class Choices(msgspec.Struct):
    towns: list[str]
    signs: dict[str, str]
    """What the forecourt shows, by ANP's name for the distributor; the commonest first."""


def map_points(
    view: View,
    selection: Selection,
    attributions: Callable[[Iterable[str | None], Iterable[str]], list[Attribution]],
) -> MapPoints:
    where = selected(view, selection)
    rows = plain_rows(view.connection, _PINS.where(*where))
    prices = compared_prices(view, fuel := fuel_shown(selection))
    pins, licenses, witnesses = [], set(), set()
    for license_name, confirmed_by, brand, *drawn in rows:
        licenses.add(license_name)
        witnesses.add(confirmed_by)
        if (pin := MapPin(*drawn)).latitude is not None:
            pin.sign = brand and sign_of(brand)
            if compared := prices.get(pin.cnpj):
                pin.price, pin.standing = compared.price, compared.standing
            pins.append(pin)
    approximate = _AREAS.where(_versions.approx_latitude.is_not(None), *where)
    areas = [MapArea(*row) for row in plain_rows(view.connection, approximate)]
    families = [family for listed in witnesses for family in msgspec.json.decode(listed)]
    credits = attributions(licenses, [*families, "cnefe"] if areas else families)
    return MapPoints(pins, areas, len(rows) - len(pins), fuel, bool(prices), credits)


def fuel_shown(selection: Selection) -> str:
    """The fuel asked for, else petrol."""
    return next(iter(surveyed_fuels(selection.filters.product or ())), _USUAL_FUEL)


def compared_prices(view: View, fuel: str) -> dict[str, ComparedPrice]:
    """By CNPJ, each current price of a fuel beside the median that `summary` gives its town."""

    def compare() -> dict[str, ComparedPrice]:
        if (window := view.price_window()) is None:
            return {}
        (table, counts), town = view.price_rows(), _versions.municipality_ibge
        is_of_fuel = table.c.product == fuel
        by_town = medians(view, town, [*selected(view, EVERYTHING), is_of_fuel], None)
        usual = {code: m for code, [m] in by_town.items() if m.stations >= _MIN_PRICES_TO_COMPARE}
        is_current = counts, is_of_fuel, table.c.collected_on >= window.since
        query = select(_versions.cnpj, town, table.c.millireais, table.c.collected_on)
        query = query.where(from_the_stations(table), *view.where(EVERY_STATION), *is_current)
        # A station's latest comes last, and stays.
        query = query.order_by(table.c.collected_on)
        return {
            cnpj: ComparedPrice(
                product=fuel,
                price=reais(millireais),
                unit=FUELS[fuel].unit,
                collected_on=day,
                town=usual.get(code),
                standing=_standing(reais(millireais), usual.get(code)),
            )
            for cnpj, code, millireais, day in plain_rows(view.connection, query)
        }

    return view.kept(("compared", fuel), compare)


def _standing(price: Decimal, town: MedianPrice | None) -> Standing | None:
    if town is None:
        return None
    if abs(price - town.price) <= _USUAL_WITHIN_SHARE * town.price:
        return "usual"
    return "cheaper" if price < town.price else "dearer"


def prices_at(view: View, cnpj: str) -> list[ComparedPrice]:
    sold = {price.product for price in recent_prices(view, cnpj)}
    return [compared_prices(view, fuel)[cnpj] for fuel in FUELS if fuel in sold]


def as_listed(view: View, rows: Sequence[Station], fuel: str) -> list[dict[str, object]]:
    """Each with its current price of this fuel, and without a pin its candidates, which say why."""
    listed = [msgspec.structs.asdict(row) for row in rows]
    unpinned = is_among(view, [row.cnpj for row in rows if row.latitude is None])
    candidates = {
        each.station.cnpj: each.candidates for each in view.explained(EVERY_STATION, unpinned)
    }
    for fields in listed:
        # A row of a list by price names its own fuel.
        if price := compared_prices(view, fields.get("product", fuel)).get(fields["cnpj"]):
            fields |= {name: getattr(price, name) for name in _LISTED_OF_A_PRICE}
        fields["candidates"] = candidates.get(fields["cnpj"])
    return listed


def choices(view: View) -> Choices:
    towns = select(*_versions["municipality", "uf"]).where(*view.where(EVERY_STATION)).distinct()
    # Of every generation, since a history names brands that no station has any more.
    brands = select(_versions.brand).where(_versions.brand.is_not(None))
    brands = brands.group_by(_versions.brand).order_by(func.count().desc())
    return Choices(
        towns=sorted(f"{name}/{uf}" for name, uf in view.connection.execute(towns)),
        signs={brand: sign_of(brand) or _UNBRANDED for brand in view.connection.scalars(brands)},
    )


class NamedPlace(msgspec.Struct, gc=False):
    """A town, or one of its districts."""

    town: str
    """As the `city` filter takes it: Niterói/RJ."""
    district: str | None
    stations: int
    centre: tuple[float, float] | None
    """The middle of its stations' pins, to search around. It is nobody's pin."""


def places_named(view: View, typed: str, limit: int) -> list[NamedPlace]:
    """Those whose words start as typed: whole names first, then towns, then the larger."""
    if not (words := fold(typed).split()):
        return []
    phrase, starts = " ".join(words), [f" {word}" for word in words]
    known = view.kept("places", lambda: _places(view))
    found = [
        (name != phrase, bool(place.district), not name.startswith(phrase), -place.stations, rank)
        for rank, (name, in_full, place) in enumerate(known)
        if starts[0] in f" {name}" and all(start in in_full for start in starts)
    ]
    return [known[rank][2] for *_, rank in sorted(found)[:limit]]


def _places(view: View) -> list[tuple[str, str, NamedPlace]]:
    """Each with its folded name, alone and followed by its town's."""
    query = select(*_versions["municipality", "uf", "district", "latitude", "longitude"])
    points: dict[tuple[str, str], list[tuple[float, float] | None]] = defaultdict(list)
    spellings: dict[tuple[str, str], str] = {}
    rows = plain_rows(view.connection, query.where(*selected(view, EVERYTHING)))
    for name, uf, district, latitude, longitude in rows:
        town, point = f"{name}/{uf}", None if latitude is None else (latitude, longitude)
        points[town, ""].append(point)
        if point and (folded := fold(district or "")):
            points[town, folded].append(point)
            # Of two spellings, the one with accents sorts last.
            spellings[town, folded] = max(district, spellings.get((town, folded), ""))
    return [
        (
            district or fold(town.rpartition("/")[0]),
            f" {district} {fold(town)}",
            NamedPlace(town, spellings.get((town, district)), len(there), _middle(there)),
        )
        for (town, district), there in sorted(points.items())
    ]


def _middle(points: list[tuple[float, float] | None]) -> tuple[float, float] | None:
    """By medians, which a stray pin does not move."""
    if not (pinned := list(filter(None, points))):
        return None
    latitude, longitude = map(statistics.median, zip(*pinned, strict=True))
    return latitude, longitude


class PinKind(msgspec.Struct):
    """How far the pins of one location quality can be trusted."""

    pins: int = 0
    confirmed: int = 0
    in_doubt: int = 0
    unmeasured: int = 0
    """Without those in doubt, of which no error is stated either."""
    by_error_p95_m: Counter[float] = msgspec.field(default_factory=Counter)


class Trust(msgspec.Struct):
    kinds: dict[str, PinKind]
    """By location quality, the best first."""
    approximate: int
    by_uf: dict[str, Counter[str]]
    """Stations by location quality."""


def trust(view: View) -> Trust:
    """Of the stations that a list without filters holds, with the errors that their cards state."""
    alike = _versions["uf", "location_quality", "rule", "confirmed_by", "location_doubt"]
    query = select(*alike, func.count(), func.count(_versions.approx_method))
    query = query.where(*selected(view, EVERYTHING)).group_by(*alike).order_by(_versions.uf)
    kinds = {quality: PinKind() for quality in QUALITIES if quality != "unknown"}
    by_uf: dict[str, Counter[str]] = defaultdict(Counter)
    errors, approximate = view.generation.errors_p95_m, 0
    for uf, quality, rule, witnesses, doubt, count, areas in plain_rows(view.connection, query):
        by_uf[uf][quality] += count
        approximate += areas
        if not (kind := kinds.get(quality)):
            continue
        is_confirmed = witnesses != "[]"
        error_m = stated_error_m(errors, rule, is_confirmed=is_confirmed, is_in_doubt=bool(doubt))
        kind.pins += count
        kind.confirmed += count if is_confirmed else 0
        if doubt:
            kind.in_doubt += count
        elif error_m is None:
            kind.unmeasured += count
        else:
            kind.by_error_p95_m[error_m] += count
    return Trust(kinds, approximate, by_uf)
