"""Quantities and coordinates, with a decimal point or a decimal comma."""

import re

from postos.domain.errors import InputError

_DECIMAL = re.compile(r"[+-]?(?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:[eE](?:-\d\d?|\+?0?\d))?", re.ASCII)
_SEXAGESIMAL = re.compile(r"([+-]?)(\d{1,3}):(\d\d?):(\d\d?(?:[.,]\d+)?)", re.ASCII)
_FORMATTED_CODE = re.compile(r"(\d+)[.,]0{1,2}|(\d{1,3}(?:[.,\s]\d{3})+)")
_SCIENTIFIC = re.compile(r"(\d)[.,](\d+)E\+(\d\d?)", re.IGNORECASE)


def plain_digits(code: str) -> str:
    """A numeric code without a spreadsheet's 12.0, 1.234 or unrounded 1.23E+2; other text stays."""
    if (found := _SCIENTIFIC.fullmatch(code)) and len(found[2]) == int(found[3]):
        return found[1] + found[2]
    found = _FORMATTED_CODE.fullmatch(code)
    return re.sub(r"\D", "", found[1] or found[2]) if found else code


def parse_decimal(text: str) -> float:
    text = text.replace("\u2212", "-")
    if not _DECIMAL.fullmatch(text):
        raise InputError(f"{text[:40]!r} is not a number")
    return float(text.replace(",", "."))


def parse_degrees(text: str) -> float:
    """Decimal degrees, or ANP's degrees:minutes:seconds such as -22:34:30,180."""
    found = _SEXAGESIMAL.fullmatch(text.replace("\u2212", "-"))
    if not found:
        return parse_decimal(text)
    minutes, seconds = int(found[3]), parse_decimal(found[4])
    # Rounding at the source can give exactly 60 seconds.
    if minutes >= 60 or seconds > 60:
        raise InputError(f"{text[:40]!r} has too many minutes or seconds")
    degrees = round(int(found[2]) + minutes / 60 + seconds / 3600, 8)
    return -degrees if found[1] == "-" else degrees
