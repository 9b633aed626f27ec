"""Dates as Brazilians and their spreadsheets write them: day first, or ISO."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple, Self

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


class _Spelling(NamedTuple):
    order: str
    year_digits: int = 0
    has_time: bool = False
    is_padded: bool | None = None
    """None where neither day nor month is under 10, so that it cannot be told."""

    def agrees_with(self, other: Self) -> bool:
        padding = {self.is_padded, other.is_padded} - {None}
        return self[:3] == other[:3] and len(padding) < 2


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
        raise InputError(f"{text[:40]!r} is not a date", "write DD/MM/YYYY or YYYY-MM-DD") from None


def _split(text: str) -> tuple[int, int, int]:
    if found := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        return int(found[1]), int(found[2]), int(found[3])
    if found := _DAY_FIRST.fullmatch(text):
        return int(found[3]), int(found[2]), int(found[1])
    if found := _NAMED_MONTH.fullmatch(text):
        return int(found[3]), _MONTHS[found[2]], int(found[1])
    raise ValueError(text)


def swapped(text: str) -> str:
    """The ISO date with day and month exchanged; empty if the text cannot be meant so."""
    with suppress(InputError, ValueError):
        if not _NAMED_MONTH.fullmatch(ascii_upper(text)):
            read = date.fromisoformat(iso_date(text))
            return date(read.year, read.day, read.month).isoformat()
    return ""


def last_possible_day(today: str) -> str:
    """Tomorrow, since it is already tomorrow somewhere."""
    return (date.fromisoformat(today) + timedelta(days=1)).isoformat()


def refuse_future(day: str, today: str, what: str) -> None:
    if day > last_possible_day(today):
        raise InputError(
            f"{what}, {day}, is in the future", "check the year and the order of day and month"
        )


def refuse_early_edition(edition: str | None, latest_day: str, file_name: str) -> None:
    if edition and edition < latest_day:
        raise InputError(
            f"{file_name}: the edition {edition} is earlier than its own dates, which run to "
            f"{latest_day}",
            "check the year and the order of day and month, in the edition and in that date",
        )


def refuse_swapped_dates(columns: Collection[Collection[str]], file_name: str) -> None:
    """Refuse a file in which 03/04 would silently be the wrong day, given its date columns."""
    _refuse_month_first({text for column in columns for text in column}, file_name)
    for column in columns:
        _refuse_two_spellings(column, file_name)


def _refuse_month_first(spellings: set[str], file_name: str) -> None:
    parts = [(int(m[1]), int(m[2]), m[0]) for m in map(_DAY_FIRST.fullmatch, spellings) if m]
    month_first = sorted(text for first, second, text in parts if first <= 12 < second <= 31)
    day_first = sum(second <= 12 < first for first, second, _ in parts)
    ambiguous = any(first != second and max(first, second) <= 12 for first, second, _ in parts)
    # A lone slip among dates that cannot be misread costs only its row.
    is_habit = ambiguous or 2 * len(month_first) >= len(spellings - {""})
    if is_habit and len(month_first) > day_first:
        raise InputError(
            f"{file_name}: dates such as {month_first[0]} are month first",
            "save them as DD/MM/YYYY or YYYY-MM-DD",
        )


def _refuse_two_spellings(column: Collection[str], file_name: str) -> None:
    """A spreadsheet set to English converts the dates that it can read month first, and leaves
    those with a day over 12 as text. The first kind then has a spelling that the second lacks.
    """
    swappable: dict[_Spelling, str] = {}
    fixed: dict[_Spelling, str] = {}
    for text in sorted(column):
        with suppress(ValueError, KeyError):
            _, month, day = _split(plain := ascii_upper(text))
            # A month's name cannot be misread, and a spreadsheet does not write one unasked.
            if month <= 12 and day != month and not _NAMED_MONTH.fullmatch(plain):
                (swappable if day <= 12 else fixed).setdefault(_spelling(text), text)
    as_text = [spelling for spelling in fixed if spelling.order == "day first"]
    if not as_text or len(as_text) < len(fixed):
        return
    # 25/11 agrees with any padding, so it has no say where 25/03 shows what the padding is.
    as_text = [
        s for s in as_text if s.is_padded is not None or s._replace(is_padded=True) not in fixed
    ]
    converted = [s for s in swappable if not any(map(s.agrees_with, as_text))]
    if converted and not any(s in fixed and s.is_padded is not None for s in swappable):
        raise InputError(
            f"{file_name}: a column mixes dates such as {swappable[converted[0]]} and "
            f"{fixed[as_text[0]]}",
            "a spreadsheet set to English has probably swapped day and month where the day is up "
            "to 12. Give the file as it was downloaded",
        )


def _spelling(text: str) -> _Spelling:
    found = _DAY_FIRST.fullmatch(text)
    if not found:
        return _Spelling("other")
    small = [part for part in found.group(1, 2) if int(part) < 10]
    is_padded = all(len(part) == 2 for part in small) if small else None
    return _Spelling("day first", len(found[3]), ":" in text, is_padded)


def optional_day(given: object) -> str | None:
    """Of a date or its text, in a question that may leave it out."""
    return iso_date(str(given or "")) or None
