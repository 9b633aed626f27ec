"""What a reader asks for, as SQL conditions on `station_versions`."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from operator import add
from typing import Any

import msgspec
from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    Text,
    and_,
    bindparam,
    false,
    func,
    literal_column,
    or_,
    select,
)

from postos.directory.stores.schema import station_versions
from postos.domain.addresses.municipality import (
    UF_CODES,
    bundled_table,
    parse_uf,
    split_city_and_uf,
)
from postos.domain.errors import InputError
from postos.domain.filters import StationFilter, split_values
from postos.domain.fuels import is_aviation_or_marine, products_named
from postos.domain.identity.brands import brand_key
from postos.domain.identity.cnpj import is_valid, parse_cnpj, parse_cnpj_root
from postos.domain.places.geo import EARTH_RADIUS_M, unit_vector
from postos.domain.places.location import QUALITIES
from postos.domain.text import ascii_upper, compact, fold, split_words

MAX_SEARCH_WORDS, MAX_SEARCH_CHARACTERS = 20, 500

_versions = station_versions.c
_PUNCTUATED_NUMBER = re.compile(
    r"\b(?=\S*\d)\w{2}\.\w{3}\.\w{3}\b(?:/\w{1,4}(?:-\d{1,2})?)?"  # a CNPJ, or its start
    r"|\b\d{8}/\d{1,4}(?:-\d{1,2})?"  # the same without dots
    r"|\b\d{2}\.?\d{3}-\d{3}\b"  # a CEP
    r"|\b\d{1,2}\.\d{3}\b"  # thousands
)
_NUMBER_SIGN = re.compile(r"\b(?:N|NO|NUM|NUMERO)\.? ?(?=\d+\b)")
# Longer runs of digits can only be parts of a CNPJ or a CEP.
_HOUSE_NUMBER = re.compile(r"(\d{1,5})([A-Z]?)")
_CEP_PREFIX_DIGITS = 5
# `search_text` has lost the dot that tells 1.120 from 120, and holds the CNPJ and the CEP.
_NUMBERED_FIELDS = ("address", "complement", "district", "legal_name", "trade_name", "brand")
_AS_PUBLISHED = reduce(add, [func.coalesce(_versions[name], "") + " " for name in _NUMBERED_FIELDS])

MAX_RADIUS_M = 5_000_000
_ANY_UF = "|".join(UF_CODES)
_BETWEEN_CITIES = re.compile(rf",(?!\s*(?:{_ANY_UF})\s*(?:,|$))", re.IGNORECASE)
_NO_TANK_OR_NOZZLE = (("0.0", "0"), ("null", "0"), ("0.0", "null"))

# Not the field `cnpj_root`, which is empty in the generations of the first release.
COMPANY = func.substr(_versions.cnpj, literal_column("1"), literal_column("8"))


def mentions(search: str) -> list[ColumnElement[bool]]:
    """Every word is in the station's names, address, brand or CNPJ."""
    if len(search) > MAX_SEARCH_CHARACTERS or len(words := _words(search)) > MAX_SEARCH_WORDS:
        raise InputError(
            f"a search takes at most {MAX_SEARCH_WORDS} words and "
            f"{MAX_SEARCH_CHARACTERS} characters"
        )
    if is_valid(cnpj := compact(search)):
        return [_versions.cnpj == cnpj]
    if len(words) == 1 and len(digits := words[0]) == _CEP_PREFIX_DIGITS and digits.isdigit():
        starts = (_versions[name].startswith(digits) for name in ("cnpj", "postal_code"))
        return [or_(_has_word(digits), *starts)]
    # Numbers cost more, so they are tried on the stations that the words leave.
    return [_has_word(word) for word in sorted(words, key=str.isdigit)] or [false()]


def _words(search: str) -> list[str]:
    text = _PUNCTUATED_NUMBER.sub(lambda found: compact(found[0]), ascii_upper(search))
    return split_words(_NUMBER_SIGN.sub("", text))


def _has_word(word: str) -> ColumnElement[bool]:
    number = _HOUSE_NUMBER.fullmatch(word)
    if number is None:
        return _versions.search_text.contains(word)
    digits, letter = str(int(number[1])), number[2]
    thousands, units = digits[:-3], digits[-3:]
    spelled = f"{thousands}[.]?{units}" if thousands else units
    whole = f"(?<![0-9])(?<![0-9][.])0*{spelled}(?![0-9]|[.][0-9]{{3}})"
    suffix = f"[ -]?[{letter}{letter.lower()}]" if letter else ""
    return _versions.search_text.contains(units) & _AS_PUBLISHED.regexp_match(whole + suffix)


def in_generation(number: Any) -> ColumnElement[bool]:
    is_open = or_(_versions.to_generation.is_(None), _versions.to_generation > number)
    # Nearly every row passes. The sum keeps SQLite from fetching them one by one through an index.
    return and_(_versions.from_generation + literal_column("0") <= number, is_open)


def conditions(
    connection: Connection, wanted: StationFilter, product_names: Sequence[str]
) -> list[ColumnElement[bool]]:
    found = _place_and_owner(connection, wanted)
    if wanted.min_quality:
        found.append(_versions.location_quality.in_(_qualities_from(wanted.min_quality)))
    if wanted.current:
        found.append(_versions.in_latest_snapshot)
    if wanted.in_doubt:
        found.append(_versions.location_doubt.is_not(None))
    if not wanted.all:
        found.append(_versions.succeeded_by.is_(None))
    # SQLite tries conditions in order, and these read long text.
    if wanted.search is not None:
        found += mentions(" ".join(wanted.search))
    if wanted.product is not None:
        found.append(_sells(products_named(wanted.product, product_names)))
    if wanted.road:
        off_road = set(filter(is_aviation_or_marine, product_names))
        found.append(or_(~_sells(off_road), _sells(set(product_names) - off_road)))
    return found


def _place_and_owner(connection: Connection, wanted: StationFilter) -> list[ColumnElement[bool]]:
    found: list[ColumnElement[bool]] = []
    ufs = {parse_uf(uf) for uf in split_values(wanted.uf or ())}
    if wanted.uf is not None:
        found.append(_is_one_of(_versions.uf, ufs))
    if wanted.city is not None:
        codes = (code for text in wanted.city for code in _city_codes(connection, text, ufs))
        found.append(_is_one_of(_versions.municipality_ibge, codes))
    if wanted.brand is not None:
        # Whole too, since a distributor's name may hold a comma.
        keys = map(brand_key, (*wanted.brand, *split_values(wanted.brand)))
        found.append(_is_one_of(_versions.brand_key, filter(None, keys)))
    if wanted.company is not None:
        found.append(_is_one_of(COMPANY, map(parse_cnpj_root, split_values(wanted.company))))
    if wanted.cnpj is not None:
        found.append(_is_one_of(_versions.cnpj, map(parse_cnpj, split_values(wanted.cnpj))))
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


def _is_one_of(column: ColumnElement[str], values: Iterable[str]) -> ColumnElement[bool]:
    # An IN list is rendered anew at each execution, so the usual single value avoids it.
    distinct = sorted(set(values))
    return column == distinct[0] if len(distinct) == 1 else column.in_(distinct)


def _city_codes(connection: Connection, text: str, ufs: Collection[str]) -> set[str]:
    """Of one municipality or of several between commas. `Niterói, RJ` is one."""
    if codes := _bundled_codes(text, ufs):
        return codes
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
        codes |= found
    return codes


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
