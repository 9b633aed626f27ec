"""What a reader asks for, as SQL conditions on `station_versions`."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    Text,
    and_,
    any_,
    bindparam,
    false,
    func,
    literal_column,
    or_,
    select,
)

from postos.directory.queries.findings import with_findings
from postos.directory.stores.schema import station_versions
from postos.domain.addresses.municipality import (
    UF_CODES,
    bundled_table,
    parse_uf,
    split_city_and_uf,
)
from postos.domain.errors import InputError
from postos.domain.filters import StationFilter, split_values
from postos.domain.fuels import is_aviation_or_marine, products_named, surveyed_fuels
from postos.domain.identity.brands import brand_key
from postos.domain.identity.cnpj import parse_cnpj, parse_cnpj_root
from postos.domain.places.geo import EARTH_RADIUS_M, unit_vector
from postos.domain.places.location import QUALITIES
from postos.domain.text import compact, fold

if TYPE_CHECKING:
    from postos.directory.queries.view import View

_versions = station_versions.c

MAX_RADIUS_M = 5_000_000
_MAX_LOOKED_UP = 10_000
_ANY_UF = "|".join(UF_CODES)
_BETWEEN_CITIES = re.compile(rf",(?!\s*(?:{_ANY_UF})\s*(?:,|$))", re.IGNORECASE)
_NO_TANK_OR_NOZZLE = (("0.0", "0"), ("null", "0"), ("0.0", "null"))

# Not the field `cnpj_root`, which is empty in the generations of the first release.
COMPANY = func.substr(_versions.cnpj, literal_column("1"), literal_column("8"))
KEYS: dict[str, ColumnElement[str]] = {
    "uf": _versions.uf,
    "city": _versions.municipality_ibge,
    "brand": _versions.brand_key,
    "company": COMPANY,
    "cnpj": _versions.cnpj,
}
HAS_NO_SUCCESSOR = _versions.succeeded_by.is_(None)
_IS_OPEN = (_versions.operation != "closed") & (_versions.authorization != "revoked")


def in_generation(number: Any) -> ColumnElement[bool]:
    is_open = or_(_versions.to_generation.is_(None), _versions.to_generation > number)
    # Nearly every row passes. The sum keeps SQLite from fetching them one by one through an index.
    return and_(_versions.from_generation + literal_column("0") <= number, is_open)


def conditions(
    view: "View", wanted: StationFilter, searched: Collection[str] | None = None
) -> list[ColumnElement[bool]]:
    """`searched` are the only CNPJs that a search need try, where the caller knows them."""
    keys, names = wanted_keys(view.connection, wanted), view.generation.product_names
    found, named = [_is_one_of(KEYS[name], keys[name]) for name in keys], None
    if wanted.search is not None:
        from postos.directory.queries.search import whole_cnpj  # slow to import

        named = whole_cnpj(search := " ".join(wanted.search))
        matches = [named] if named else view.search_index().matching(search, searched)
        found.append(is_among(view, matches))
    if wanted.min_quality:
        found.append(_versions.location_quality.in_(_qualities_from(wanted.min_quality)))
    if wanted.current:
        found.append(_versions.in_latest_snapshot)
    if wanted.in_doubt:
        found.append(_versions.location_doubt.is_not(None))
    if wanted.unpinned:
        found.append(_versions.latitude.is_(None))
    found += [is_among(view, cnpjs) for cnpjs in with_findings(view, wanted)]
    # An old receipt bears the former owner's CNPJ, and leads to the successor.
    if not (wanted.all or named):
        found.append(HAS_NO_SUCCESSOR)
    if not wanted.all:
        found.append(_IS_OPEN)
    # SQLite tries conditions in order, and these read long text.
    if wanted.product is not None:
        equipped = _sells(products_named(wanted.product, names))
        surveyed = sellers_by_price_alone(view, wanted)
        found.append(is_among(view, surveyed) | equipped if surveyed else equipped)
    if wanted.road:
        off_road = set(filter(is_aviation_or_marine, names))
        found.append(or_(~_sells(off_road), _sells(set(names) - off_road)))
    return found


def sellers_by_price_alone(view: "View", wanted: StationFilter) -> list[str]:
    """The CNPJs with a current price of a fuel asked for, which the registry does not give them."""
    fuels = surveyed_fuels(wanted.product or ())
    if not (fuels and (window := view.price_window())):
        return []
    names = products_named(wanted.product or (), view.generation.product_names)

    def find() -> list[str]:
        table, counts = view.price_rows()
        is_current = table.c.product.in_(fuels), table.c.collected_on >= window.since
        priced = select(table.c.cnpj).where(counts, *is_current)
        query = select(_versions.cnpj).where(in_generation(view.generation.number))
        query = query.where(_versions.cnpj.in_(priced), ~_sells(names))
        return sorted(view.connection.scalars(query))

    return view.kept(("sellers", *fuels), find, tuple(names))


def is_among(
    view: "View", cnpjs: Collection[str], column: ColumnElement[str] = _versions.cnpj
) -> ColumnElement[bool]:
    """Any number of them, as one bound value."""
    if view.connection.dialect.name == "postgresql":
        return column == any_(func.string_to_array(",".join(cnpjs), ","))
    listed = func.json_each(msgspec.json.encode(cnpjs).decode()).table_valued("value")
    # No index serves the expression, and for so many one scan is quicker than a look-up each.
    key = column.concat("") if len(cnpjs) > _MAX_LOOKED_UP else column
    return key.in_(select(listed.c.value))


def wanted_keys(connection: Connection, wanted: StationFilter) -> dict[str, set[str]]:
    """For each filter of place or owner that is given, the keys that it asks for."""
    found: dict[str, set[str]] = {}
    if wanted.uf is not None:
        found["uf"] = _ufs(wanted)
    if wanted.city is not None:
        found["city"] = set().union(*codes_of_each_city(connection, wanted))
    if wanted.brand is not None:
        # Whole too, since a distributor's name may hold a comma.
        found["brand"] = set(map(brand_key, (*wanted.brand, *split_values(wanted.brand)))) - {""}
    if wanted.company is not None:
        found["company"] = set(map(parse_cnpj_root, split_values(wanted.company)))
    if wanted.cnpj is not None:
        found["cnpj"] = set(map(parse_cnpj, split_values(wanted.cnpj)))
    return found


def codes_of_each_city(connection: Connection, wanted: StationFilter) -> list[set[str]]:
    """A name without its UF has the code of every municipality that bears it."""
    ufs = _ufs(wanted)
    return [codes for text in wanted.city or () for codes in _city_codes(connection, text, ufs)]


def _ufs(wanted: StationFilter) -> set[str]:
    return {parse_uf(uf) for uf in split_values(wanted.uf or ())}


def _squared_chord() -> ColumnElement[float]:
    """From a station to (:x, :y, :z) through the unit sphere; it grows with the distance."""
    x, y, z = (_versions[axis] - bindparam(f"to_{axis}", type_=Double) for axis in "xyz")
    return x * x + y * y + z * z


CHORD = _squared_chord()


def circle(latitude: float, longitude: float, radius_m: float) -> dict[str, float]:
    """The values that `CHORD` and each store's `around_point` bind."""
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise InputError("latitude must be within ±90 and longitude within ±180 degrees")
    if not 0 <= radius_m <= MAX_RADIUS_M:
        raise InputError(f"the radius must be between 0 and {MAX_RADIUS_M:,} metres")
    angle = radius_m / EARTH_RADIUS_M
    spread = math.sin(angle) / max(math.cos(math.radians(latitude)), 1e-12)
    half_height = math.degrees(angle)
    half_width = math.degrees(math.asin(spread)) if spread < 1 else 360
    x, y, z = unit_vector(latitude, longitude)
    return {
        "latitude": latitude, "longitude": longitude, "radius_m": radius_m,
        "to_x": x, "to_y": y, "to_z": z, "chord": (2 * math.sin(angle / 2)) ** 2,
        "south": latitude - half_height, "north": latitude + half_height,
        "west": longitude - half_width, "east": longitude + half_width,
    }  # fmt: skip


def _is_one_of(column: ColumnElement[str], values: Iterable[str]) -> ColumnElement[bool]:
    # An IN list is rendered anew at each execution, so the usual single value avoids it.
    distinct = sorted(set(values))
    return column == distinct[0] if len(distinct) == 1 else column.in_(distinct)


def _city_codes(connection: Connection, text: str, ufs: Collection[str]) -> Iterator[set[str]]:
    """Of one name or of each of several between commas. `Niterói, RJ` is one."""
    if codes := _bundled_codes(text, ufs):
        yield codes
        return
    for city in filter(None, (part.strip() for part in _BETWEEN_CITIES.split(text))):
        name, within = city, ufs
        if not _bundled_codes(city, ufs) and (qualified := split_city_and_uf(city)):
            name, within = qualified[0], qualified[1:]
        found = _bundled_codes(name, within) or _published_codes(connection, name, within)
        if not found:
            raise InputError(
                f"no municipality in {', '.join(sorted(within)) or 'Brazil'} is named "
                f"{name[:60]!r}",
                "check the spelling or give its IBGE code",
                code="no_town",
            )
        yield found


def _bundled_codes(city: str, ufs: Collection[str]) -> set[str]:
    name = compact(city)
    if name.isdigit() and len(name) == 7:
        return {name}
    return bundled_table().codes_as_typed(city, ufs or UF_CODES)


def _published_codes(connection: Connection, city: str, ufs: Collection[str]) -> set[str]:
    """A municipality founded after this release is known only to the directory."""
    towns = select(_versions.municipality_ibge, _versions.municipality, _versions.uf).distinct()
    return {
        code
        for code, name, uf in connection.execute(towns)
        if compact(city) in (compact(name), code[:6]) and uf in (ufs or UF_CODES)
    }


def _sells(names: Iterable[str]) -> ColumnElement[bool]:
    """Any of these products, unless it is listed with neither a tank nor a nozzle.

    Read from the stored JSON, so that it holds for the generations of every release.
    """
    equipped: ColumnElement[str] = _versions.products
    for tank_m3, nozzles in _NO_TANK_OR_NOZZLE:
        # Without its closing quote, the name before these counts is no longer found.
        counts = f'","tank_m3":{tank_m3},"nozzles":{nozzles}}}'
        equipped = func.replace(equipped, counts, "|", type_=Text)
    quoted = (msgspec.json.encode(name).decode() for name in sorted(names))
    # The first test is the cheap one, the more so for not starting with JSON's commonest character.
    sold = (
        _versions.products.contains(name[1:], autoescape=True)
        & equipped.contains(f'"name":{name}', autoescape=True)
        for name in quoted
    )
    return or_(false(), *sold)


def _qualities_from(lowest: str) -> Sequence[str]:
    quality = fold(lowest).lower().replace(" ", "-")
    if quality not in QUALITIES:
        raise InputError(f"quality {lowest[:40]!r} is not one of {', '.join(QUALITIES)}")
    return QUALITIES[: QUALITIES.index(quality) + 1]
