"""Read a one-line Brazilian address. The published text is always kept."""

import re

import msgspec

from postos.domain.address_line import is_only_a_name, plain_line, with_plain_marks
from postos.domain.street import (
    STREET_TYPES,
    StreetReader,
    find_road,
    literal_street,
    parse_street,
)
from postos.domain.text import ascii_upper, fold

_FLAGS = re.IGNORECASE | re.ASCII
_KM = re.compile(
    r"\bKM[\s.:-]{0,9}(\d{1,4})(?:[.,](\d{1,3})(?!\d))?"
    r"(?:\s{0,3}\+\s{0,3}(\d{1,3})(?:,\d\b)?)?(?:\s?(?:METROS|MTS|M)\b\.?)?",
    _FLAGS,
)
_PLOT_NAME = r"(?:[\s.:]{0,9}(\d{1,5}[A-Z]?)|[\s.:]{1,9}([A-Z]{1,2}-?\d{1,4}|[A-Z]))(?!\w)"
_BLOCK = re.compile(r"\b(?:QUADRA|QDA?|Q(?=[.\s]*\d))" + _PLOT_NAME, _FLAGS)
_LOT = re.compile(r"\b(?:LOTES?|LOT|LTS?)" + _PLOT_NAME, _FLAGS)
_NUMBER = re.compile(
    r"(?:N(?:UMERO|RO|R|O)?[\s.:]*)?(\d{1,3}(?:\.\d{3})+|\d{1,7})(?!\d)"
    r"(?:\s*-\s*(\d{1,7})(?!\d)|[\s-]*([A-Z])\b(?!\s*\d))?"
)
_NO_NUMBER = re.compile(r"(?:^|[\s,-])(?:S\s?/\s?N|SN|SEM N[UÚ]MERO)[RO.º°]*(?=[\s,]|$)", _FLAGS)
_NUMBER_AFTER_NAME = re.compile(
    r"(.*?[^\s,])(?:\s?,\s?|\s)((?:N[º°O.]{0,2}\s?)?\d[\d.]{0,8}(?:-\d{1,4}|-?[A-Z])?)"
    r"(?:(?<=\d)\s[A-Z])?",
    _FLAGS,
)
_NUMBER_AFTER_COMMA = re.compile(r"([^,]+),\s?(\d[^,]*).*", _FLAGS)
_COMMA_IN_NUMBER = re.compile(r"([^,]+), (\d{1,2}),(\d{1,3})", _FLAGS)
_NAME_AND_NUMBER = re.compile(r"([^,]+), ([0-9]{1,7})")
_FIGURE = r"\d{1,3}\.\d{3}|\d{1,5}"
_NEXT_NUMBER = re.compile(rf"({_FIGURE})[A-Z]? ?([;/&-]|E|AO?|ATE) ?(?=({_FIGURE})(?!\d))")
_MAX_FRONTAGE_NUMBERS = 200
"""Most towns number by the metre, and no plot is wider."""
_MAX_LINE_CHARACTERS = 300
"""Twice the longest real address. A longer line is not searched for remarks, which is slow."""
_EDGE_MARKS = " ,;:-/(+"


class Address(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """An absent part is empty text, or None for `km`."""

    published: str
    street: str
    street_kind: str
    street_key: str
    number: str
    """Digits without leading zeros, or a block-style pair such as 7-70."""
    suffix: str
    road: str
    km: float | None
    block: str
    lot: str
    weak_street_key: str
    weak_number: str
    """A second reading of `AV. DAS ACACIAS 15, S/N`, where 15 may be the house or the name."""
    other_numbers: tuple[str, ...] = ()
    """What a list or a range, such as 620/640 or 620 A 640, holds besides `number`."""

    @property
    def site_key(self) -> str:
        """Equal for two addresses of one town that name the same plot; empty if too vague."""
        if self.number and self.street_key:
            return f"{self.street_key}|{self.number}{self.suffix}"
        if self.km is not None and self.street_key:
            return f"{self.road or self.street_key}|KM {self.km:g}"
        if self.block and self.lot:
            return f"{self.street_key}|QD {self.block} LT {self.lot}"
        return ""


def parse_number(text: str) -> tuple[str, str]:
    """A house number field as (number, suffix); both are empty for S/N, 0, XXX and the like."""
    if text.isascii() and text.isdigit() and len(text) <= 7:
        return text.lstrip("0"), ""
    found = _NUMBER.match(ascii_upper(text).strip())
    if not found:
        return "", ""
    number = int(found[1].replace(".", ""))
    if found[2] and (number or int(found[2])):
        return f"{number}-{int(found[2])}", ""
    return (str(number), found[3] or "") if number else ("", "")


def parse_address(line: str, complement: str = "") -> Address:
    text = " ".join(line.split())
    if not complement and (plain := _NAME_AND_NUMBER.fullmatch(text)) and is_only_a_name(plain[1]):
        return _plain_address(line, plain[1], plain[2])
    text, remark = plain_line(text) if len(text) <= _MAX_LINE_CHARACTERS else (text, "")
    return _read(line, text, f"{remark} {with_plain_marks(complement)}".strip(), parse_street)


def review_key(line: str, complement: str) -> str:
    """The address that a verdict is stored with, which must be the same in every release.

    So it is read literally. The parser learns new spellings in `address_line` and `street_words`,
    which rewrite the text first and are left out here.
    """
    address = _read(line, " ".join(line.split()), complement, literal_street)
    return address.site_key or address.street_key


def _read(line: str, text: str, complement: str, read_street: StreetReader) -> Address:
    km, text = _take_km(text)
    block, text = _take_plot(_BLOCK, text)
    lot, text = _take_plot(_LOT, text)
    name, number_text = _split_number(text, read_street)
    number, suffix = parse_number(number_text)
    name = _NO_NUMBER.sub("", name).strip(_EDGE_MARKS)
    weak_name, weak_text = ("", "") if number else _number_in_name(name, read_street)
    street = read_street(name)
    road = street.road or ("" if number else find_road(number_text, read_street))
    if complement:
        km = _take_km(complement)[0] if km is None else km
        block = block or _take_plot(_BLOCK, complement)[0]
        lot = lot or _take_plot(_LOT, complement)[0]
        road = road or find_road(complement, read_street)
    return Address(
        published=line,
        street=name,
        street_kind=street.kind,
        street_key=street.key,
        number=number,
        suffix=suffix,
        road=road,
        km=km,
        block=block,
        lot=lot,
        weak_street_key=read_street(weak_name).key if weak_name else "",
        weak_number=parse_number(weak_text)[0] if weak_name else "",
        other_numbers=_other_numbers(number_text, number) if number else (),
    )


def _other_numbers(text: str, number: str) -> tuple[str, ...]:
    """A range keeps to one side of the street, unless its ends are on both."""
    held: list[int] = []
    text = ascii_upper(text)
    position = len(text) - len(text.lstrip("NUMERO.: "))
    while found := _NEXT_NUMBER.match(text, position):
        first, second = found[1].replace(".", ""), found[3].replace(".", "")
        is_short = found[2] == "/" and len(second) > 1  # 876/80
        low, high = int(first), int(first[: -len(second)] + second if is_short else second)
        is_near = low < high <= low + _MAX_FRONTAGE_NUMBERS
        if found[2] not in ("-", "A", "AO", "ATE"):
            held += [high] if is_near or found[2] != "/" else []
        elif is_near and (found[2] != "-" or high <= 2 * low):  # 7-70 is a block and a door
            held += range(low, high + 1, 1 if (high - low) % 2 else 2)
        position = found.end()
    return tuple(other for other in map(str, dict.fromkeys(held)) if other not in (number, "0"))


def join_address(street: str, number: str, complement: str = "") -> Address:
    """The address of a source that gives street and number apart."""
    line = f"{street}, {number}"
    is_plain = not number or (number.isascii() and number.isdigit() and len(number) <= 7)
    if complement or not is_plain or not is_only_a_name(street):
        return parse_address(line, complement)
    return _plain_address(line, street, number)


def _plain_address(line: str, street: str, number: str) -> Address:
    kind, key, road = parse_street(street)
    return Address(line, street, kind, key, number.lstrip("0"), "", road, None, "", "", "", "")


def postal_code(text: str) -> str:
    """A CEP as eight digits, with the zero that spreadsheets drop; empty if it is not one."""
    if len(text) == 8 and text.isascii() and text.isdigit():
        return text if text != "00000000" else ""
    digits = re.sub(r"[.,]0$|[\s.,-]", "", text)
    is_cep = len(digits) in (7, 8) and digits.isascii() and digits.isdigit() and int(digits) > 0
    return digits.zfill(8) if is_cep else ""


def _take_km(text: str) -> tuple[float | None, str]:
    found = _KM.search(text)
    if not found:
        return None, text
    km = float(f"{found[1]}.{found[2] or 0}") + int(found[3] or 0) / 1000
    return round(km, 3), text[: found.start()] + text[found.end() :]


def _take_plot(pattern: re.Pattern[str], text: str) -> tuple[str, str]:
    found = pattern.search(text)
    if not found:
        return "", text
    name = (found[1] or found[2]).upper().lstrip("0")
    return name, text[: found.start()] + text[found.end() :]


def _split_number(text: str, read_street: StreetReader) -> tuple[str, str]:
    """ANP writes the number after the last comma; people often write no comma at all."""
    if found := _COMMA_IN_NUMBER.fullmatch(text):
        return found[1], found[2] + (found[3] if len(found[3]) == 3 else "")
    name, comma, number_text = text.rpartition(",")
    if comma:
        return name, number_text.strip()
    name, number_text = _number_in_name(text.strip(_EDGE_MARKS), read_street)
    return (name, number_text) if name else (text, "")


def _number_in_name(text: str, read_street: StreetReader) -> tuple[str, str]:
    found = _NUMBER_AFTER_COMMA.fullmatch(text) or _NUMBER_AFTER_NAME.fullmatch(text)
    if not found or not parse_number(found[2])[0]:
        return "", ""
    # In RUA 44 and ROD. BR 282 the digits are the street's own name.
    is_named = not STREET_TYPES.issuperset(fold(found[1]).split())
    if is_named and read_street(found[1]).road == read_street(text).road:
        return found[1].strip(_EDGE_MARKS), found[2]
    return "", ""
