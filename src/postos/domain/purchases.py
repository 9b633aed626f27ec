"""A purchase of fuel in a fleet's own table: its day, fuel and price, as people write them."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache

from postos.domain.dates import iso_date, refuse_swapped_dates, swapped
from postos.domain.errors import InputError
from postos.domain.fuels import product_words, surveyed_fuels
from postos.domain.text import ascii_upper, fold, parse_decimal

_WEEKDAY = re.compile(r"^(?:SEG|TER|QUA|QUI|SEX|SAB|DOM)[A-Z.-]*,? ")
_HOUR = re.compile(r"(?:,| -| AS)? \d\d?[:H].*")
_SERIAL = re.compile(r"([3-6]\d{4})(?:[.,]\d+)?")
"""A date in a cell that lost its format. The days from 1982 to 2091."""
_DAY_ZERO = date(1899, 12, 30)
_AROUND_A_PRICE = re.compile(r"^(?:R?\$|BRL) ?| ?(?:R\$|BRL|REAIS)? ?(?:/ ?(?:L|LT|LITRO|M3))?$")
_FUEL_SPELLINGS = [
    (re.compile(pattern), word)
    for pattern, word in (
        (r"B? ?S ?(10|50|500)\b", r" S\1"),
        (r"(?<=[A-Z])(?=COMUM|ADITIV)", " "),
        (r"\bCOM$", "COMUM"),
        (r"\b(?:AD|ADT|ADIT|ADITIV|V ?POWER|GRID|DT CLEAN)\b", "ADITIVADA"),
        (r"\b(?:GASOL|GASO|GAS(?= (?:C|COMUM|ADITIVADA)\b))\b", "GASOLINA"),
        (r"\b(?:ALC|ETAN)\b", "ETANOL"),
        (r"\bHIDR?(?:AT)?\b", "HIDRATADO"),
        (r"\b(?:DIES|DSL)\b", "DIESEL"),
        (r"\b(?:OLEO|OL|O|TIPO|ETILICO|COMBUSTIVEL)\b", ""),
        (r"COMUM (?=ADITIVADA)", ""),
    )
]
_AT_THE_PUMP = {
    product_words("GASOLINA"): "GASOLINA COMUM",
    product_words("GASOLINA C"): "GASOLINA COMUM",
    product_words("DIESEL COMUM"): "DIESEL S500",
}
"""What words that would fit several fuels mean to anyone who buys one."""


def doubtful_days(texts: Collection[str]) -> set[str]:
    """Those of a column that can be read both ways, if the column shows that some are swapped."""
    plain = {text: _without_weekday_and_hour(text) for text in texts}
    with suppress(InputError):
        refuse_swapped_dates([set(plain.values())], "")
        return set()
    both_ways = {
        day for day in set(plain.values()) if swapped(day) and swapped(day) != iso_date(day)
    }
    return {text for text, day in plain.items() if day in both_ways}


def day_bought(text: str) -> date:
    if not text:
        raise InputError("the date is empty")
    if serial := _SERIAL.fullmatch(text):
        return _DAY_ZERO + timedelta(days=int(serial[1]))
    try:
        return date.fromisoformat(iso_date(_without_weekday_and_hour(text)))
    except (InputError, ValueError):
        raise InputError(f"{text[:40]!r} is not a date as DD/MM/YYYY or YYYY-MM-DD") from None


@lru_cache(maxsize=131_072)
def _without_weekday_and_hour(text: str) -> str:
    return _HOUR.sub("", _WEEKDAY.sub("", " ".join(ascii_upper(text[:80]).split())))


def fuel_bought(text: str) -> str:
    """The one fuel of the survey that is meant. A word that it does not know may name another."""
    if not text:
        raise InputError("the fuel is empty")
    name = fold(text[:80])
    for spelling, word in _FUEL_SPELLINGS:
        name = spelling.sub(word, name)
    if usual := _AT_THE_PUMP.get(product_words(name)):
        return usual
    match surveyed_fuels([name]):
        case []:
            raise InputError(f"{text[:40]!r} is not a fuel of the survey")
        case [fuel]:
            return fuel
        case several:
            raise InputError(f"{text[:40]!r} may be {' or '.join(several)}")


def price_paid(text: str) -> Decimal:
    """For one litre, so 5.799 and 5,799 are the same, and neither has thousands."""
    if not text:
        raise InputError("the price is empty")
    with suppress(InputError):
        amount = parse_decimal(_AROUND_A_PRICE.sub("", " ".join(ascii_upper(text[:80]).split())))
        if amount > 0:
            return Decimal(str(amount))
    raise InputError(f"{text[:40]!r} is not a price")
