"""Dates as Brazilians and their spreadsheets write them: day first, or ISO."""

import re
from datetime import date
from functools import lru_cache

from postos.domain.errors import InputError
from postos.domain.text import ascii_upper

_TIME = r"(?:[ T]+\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[AP]M|Z|[+-]\d\d:?\d\d)?)?"
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})" + _TIME)
_COMPACT = re.compile(r"(19\d\d|20\d\d)(\d\d)(\d\d)")
_DAY_FIRST = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)" + _TIME)
_NAMED_MONTH = re.compile(r"(\d{1,2})(?: DE |[-/ ])([A-Z]{3})[A-Z]*\.?(?: DE |[-/ ])(\d{4}|\d\d)")
_MONTHS = {
    name: month
    for names in (
        "JAN FEV MAR ABR MAI JUN JUL AGO SET OUT NOV DEZ",
        "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC",
    )
    for month, name in enumerate(names.split(), start=1)
}
_TWO_DIGIT_YEAR_PIVOT = 69  # as in POSIX strptime


@lru_cache(maxsize=32_768)
def iso_date(text: str) -> str:
    """The ISO form of a date; empty text stays empty."""
    if not text:
        return ""
    try:
        year, month, day = _split(ascii_upper(text))
        if year < 100:
            year += 1900 if year >= _TWO_DIGIT_YEAR_PIVOT else 2000
        return date(year, month, day).isoformat()
    except (ValueError, KeyError):
        raise InputError(f"{text[:40]!r} is not a date; write DD/MM/YYYY or YYYY-MM-DD") from None


def _split(text: str) -> tuple[int, int, int]:
    if found := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        return int(found[1]), int(found[2]), int(found[3])
    if found := _DAY_FIRST.fullmatch(text):
        return int(found[3]), int(found[2]), int(found[1])
    if found := _NAMED_MONTH.fullmatch(text):
        return int(found[3]), _MONTHS[found[2]], int(found[1])
    raise ValueError(text)


def refuse_month_first(spellings: set[str], file_name: str) -> None:
    """Refuse a file written month first, in which 03/04 would silently be the wrong day."""
    parts = [(int(m[1]), int(m[2]), m[0]) for m in map(_DAY_FIRST.fullmatch, spellings) if m]
    month_first = sorted(text for first, second, text in parts if first <= 12 < second <= 31)
    day_first = sum(second <= 12 < first for first, second, _ in parts)
    ambiguous = any(first != second and max(first, second) <= 12 for first, second, _ in parts)
    if ambiguous and len(month_first) > day_first:
        raise InputError(
            f"{file_name}: dates such as {month_first[0]} are month first; "
            "save them as DD/MM/YYYY or YYYY-MM-DD"
        )
