"""Text and numbers as people write them, in the form in which they are compared."""

import re
import unicodedata
from contextlib import suppress
from urllib.parse import unquote_plus

from postos.domain.errors import InputError

_MARKS = bytes(code for code in range(128) if not chr(code).isalnum())
_MARKS_AS_SPACES = bytes.maketrans(_MARKS, b" " * len(_MARKS))
_FULL_WIDTH_DIGITS = {0xFF10 + digit: str(digit) for digit in range(10)}
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_WEB_PAGE = re.compile(
    rb"[\xef\xbb\xbf\xfe\xff]*\s*<(?:!doctype html|!--|(?:html|head|body|meta|link|title|style"
    rb"|script|form|div|span|table|center|font|h\d|p|b|br)[\s/>])",
    re.IGNORECASE,
)

_DECIMAL = re.compile(r"[+-]?(?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:[eE](?:-\d\d?|\+?0?\d))?", re.ASCII)
_SEXAGESIMAL = re.compile(r"([+-]?)(\d{1,3}):(\d\d?):(\d\d?(?:[.,]\d+)?)", re.ASCII)
_FORMATTED_CODE = re.compile(r"(\d+)[.,]0{1,2}|(\d{1,3}(?:[.,\s]\d{3})+)")
_SCIENTIFIC = re.compile(r"(\d)(?:[.,](\d+))?E\+(\d\d?)", re.IGNORECASE)
_COMPASS = re.compile(
    r"(\d{1,3}(?:[.,]\d+)?) ?[°º]? ?(?:(\d\d?(?:[.,]\d+)?) ?['\u2019\u2032] ?)?"
    r"(?:(\d\d?(?:[.,]\d+)?) ?(?:[\"\u201d\u2033]|'') ?)?([NSEWLO])",
    re.IGNORECASE,
)
# In this order, since a bare comma may also be the decimal mark.
_PAIR_SEPARATORS = (r" ?[;/] ?", r" ?, ", " ", r",(?=[-+])", r",(?=\d+\.)")

_LINK = re.compile(r"https?://|geo:|www\.", re.IGNORECASE)
_DEGREES = r"(-?\d{1,3}\.\d+)"
_LINKED_POINTS = (
    # A marker, and the last one, since the view around it may have been dragged away.
    rf".*!3d{_DEGREES}!4d{_DEGREES}",
    rf"mlat={_DEGREES}&mlon={_DEGREES}",
    rf"(?:[?&](?:q|query|ll|coordinate|viewpoint)=|/place/|/search/|geo:){_DEGREES}, ?{_DEGREES}",
    # Else the middle of the view, if that is close: from zoom 17, under 1 km, or from the street.
    rf"/@{_DEGREES},{_DEGREES},(?:(?:1[7-9]|2\d)(?:\.\d+)?z|\d{{1,3}}m|[\d.]+a,[\d.]+y,[\d.]+h)",
    rf"map=(?:1[7-9]|2\d)(?:\.\d+)?/{_DEGREES}/{_DEGREES}",
)


def ascii_upper(text: str) -> str:
    """Capitals without accents; punctuation stays."""
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", _DASHES.sub("-", text))
        text = decomposed.encode("ascii", "ignore").decode()
    return text.upper()


def split_words(text: str) -> list[str]:
    return ascii_upper(text).encode().translate(_MARKS_AS_SPACES).decode().split()


def fold(text: str) -> str:
    """Capital ASCII words, single-spaced: `São  João-del-Rei` gives `SAO JOAO DEL REI`."""
    return " ".join(split_words(text))


def compact(text: str) -> str:
    """Letters and digits only, for names in which spacing is not reliable."""
    return ascii_upper(text).encode().translate(None, _MARKS).decode()


def is_web_page(head: bytes) -> bool:
    """Or a part of one, which web systems serve as .xls, in UTF-16 too."""
    return _WEB_PAGE.match(head.replace(b"\0", b"")) is not None


def plain_digits(code: str) -> str:
    """A numeric code without a spreadsheet's 12.0, 1.234 or unrounded 1.23E+2; other text stays."""
    code = code if code.isascii() else code.translate(_FULL_WIDTH_DIGITS)
    if found := _SCIENTIFIC.fullmatch(code):
        digits, length = found[1] + (found[2] or ""), int(found[3]) + 1
        return digits[:length] if len(digits.rstrip("0")) <= length <= len(digits) else code
    found = _FORMATTED_CODE.fullmatch(code)
    return re.sub(r"\D", "", found[1] or found[2]) if found else code


def is_rounded_code(code: str) -> bool:
    """Like 1.2E+03, which may have been 1200 or 1234."""
    return bool(_SCIENTIFIC.fullmatch(plain_digits(code)))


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


def parse_point(text: str) -> tuple[float, float]:
    """As pasted: `-22.98, -43.19`, `-22,98 -43,19`, `22°58'S 43°11'W`, or a link to a map."""
    if _LINK.match(text.strip()):
        return _linked_point(unquote_plus(text))
    pair = " ".join(text.replace("\u2212", "-").split()).strip("()[] ")
    with suppress(InputError, ValueError):
        if not _COMPASS.sub("", pair).strip(",; "):
            return _compass_point(pair)
        parts = (re.split(separator, pair) for separator in _PAIR_SEPARATORS)
        latitude, longitude = next((found for found in parts if len(found) > 1), [pair])
        return parse_degrees(latitude.rstrip("°º")), parse_degrees(longitude.rstrip("°º"))
    raise InputError(
        f"{text[:60]!r} is not a point",
        "write latitude, longitude as -22.98, -43.19",
        code="not_a_point",
    )


def _linked_point(link: str) -> tuple[float, float]:
    for pattern in _LINKED_POINTS:
        # A route's link has several places.
        if "/dir/" not in link and (found := re.search(pattern, link)):
            return float(found[1]), float(found[2])
    raise InputError(
        "this link shows no single point",
        "open it, mark the place or zoom in on it, and copy the whole address",
        code="link_without_point",
    )


def _compass_point(pair: str) -> tuple[float, float]:
    """L and O are the Portuguese east and west."""
    by_axis = {}
    first, second = _COMPASS.findall(pair.upper())
    for *parts, side in (first, second):
        degrees, minutes, seconds = (parse_decimal(part or "0") for part in parts)
        if minutes >= 60 or seconds > 60:
            raise ValueError(pair)
        size = round(degrees + minutes / 60 + seconds / 3600, 8)
        by_axis[side in "NS"] = -size if side in "SWO" else size
    longitude, latitude = (by_axis[axis] for axis in sorted(by_axis))
    return latitude, longitude
