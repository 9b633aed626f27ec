"""What a reader asks for, as SQL conditions on `station_versions`."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Double, and_, bindparam, false, or_, select

from postos.directory.stores.schema import station_versions
from postos.domain.brands import brand_key
from postos.domain.errors import InputError
from postos.domain.filters import StationFilter
from postos.domain.geo import EARTH_RADIUS_M, unit_vector
from postos.domain.location import QUALITIES
from postos.domain.municipality import UF_CODES, bundled_table, parse_uf
from postos.domain.products import product_words
from postos.domain.text import compact, fold

MAX_RADIUS_M = 5_000_000
MAX_SEARCH_WORDS = 20
_versions = station_versions.c


def in_generation(number: Any) -> ColumnElement[bool]:
    is_open = or_(_versions.to_generation.is_(None), _versions.to_generation > number)
    return and_(_versions.from_generation <= number, is_open)


def conditions(
    connection: Connection, wanted: StationFilter, product_names: Sequence[str]
) -> list[ColumnElement[bool]]:
    found: list[ColumnElement[bool]] = []
    uf = parse_uf(wanted.uf) if wanted.uf else None
    if uf:
        found.append(_versions.uf == uf)
    if wanted.city:
        codes = _city_codes(connection, wanted.city, uf)
        found.append(or_(*(_versions.municipality_ibge == code for code in codes)))
    if wanted.brand:
        key = brand_key(wanted.brand)
        found.append(_versions.brand_key == key if key else false())
    if wanted.product:
        found.append(_sells(wanted.product, product_names))
    if wanted.search:
        found += _mentions(wanted.search)
    if wanted.min_quality:
        found.append(_versions.location_quality.in_(_qualities_from(wanted.min_quality)))
    if wanted.current:
        found.append(_versions.in_latest_snapshot)
    if not wanted.all:
        found.append(_versions.succeeded_by.is_(None))
    return found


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


def _city_codes(connection: Connection, city: str, uf: str | None) -> list[str]:
    name = compact(city)
    if len(name) == 7 and name.isdigit():
        return [name]
    ufs = [uf] if uf else UF_CODES
    codes = {code for each in ufs for code in bundled_table().codes(name, each)}
    if not codes:
        # A municipality founded after this release is known only to the directory.
        towns = connection.execute(
            select(_versions.municipality_ibge, _versions.municipality).distinct()
        )
        codes = {town.municipality_ibge for town in towns if compact(town.municipality) == name}
    if not codes:
        raise InputError(
            f"no municipality in {uf or 'Brazil'} is named {city[:60]!r}; "
            "check the spelling or give its IBGE code"
        )
    return sorted(codes)


def _sells(product: str, product_names: Sequence[str]) -> ColumnElement[bool]:
    words = product_words(product)
    names = [name for name in product_names if words and words <= product_words(name)]
    needles = (f'"name":{msgspec.json.encode(name).decode()}' for name in names)
    return or_(false(), *(_versions.products.contains(n, autoescape=True) for n in needles))


def _mentions(search: str) -> list[ColumnElement[bool]]:
    words = fold(search).split()
    if len(words) > MAX_SEARCH_WORDS or len(search) > 500:
        raise InputError(f"a search takes at most {MAX_SEARCH_WORDS} words and 500 characters")
    return [_versions.search_text.contains(word) for word in words] or [false()]


def _qualities_from(lowest: str) -> Sequence[str]:
    quality = fold(lowest).lower().replace(" ", "-")
    if quality not in QUALITIES:
        raise InputError(f"quality {lowest[:40]!r} is not one of {', '.join(QUALITIES)}")
    return QUALITIES[: QUALITIES.index(quality) + 1]
