"""Read a one-line Brazilian address, as people type it. The published text is always kept."""

import re

import msgspec

from postos.domain.addresses.street import (
    BLOCK_WORD,
    HIGHWAY_KINDS,
    STREET_TYPES,
    StreetReader,
    find_road,
    literal_street,
    parse_street,
)
from postos.domain.text import ascii_upper, fold, split_words

_NAME = re.compile(r"[A-Za-zÀ-ÿ][A-Za-zÀ-ÿ ]*[A-Za-zÀ-ÿ]")
_MARKER_WORDS = frozenset(
    "KM KMS KLM QUILOMETRO QUADRA QUAD QD QDA QDR LOTE LOTES LOT LT LTS LTE LOJA LOJAS LJ SALA "
    "SALAS BLOCO BOX GALPAO GLEBA MODULO CHACARA CONJUNTO CONJ TERREO FUNDOS ANEXO PARTE BAIRRO "
    "LOTEAMENTO ZONA PROXIMO PROX FRENTE LADO ESQUINA ESQ ESQU CRUZAMENTO ENTRONCAMENTO COM X E "
    "N NO NR NRO NUM NUMERO SN SNR SNO SEM CONFLUENCIA PAVIMENTO PAVMTO CEP".split()
)

_SIGN = r"(?:N\.?[º°]|N[UÚ]MERO|NUM|NRO?|NO|N(?=\.))[.:]?"
_UNIT = r"LOJAS?|LJ|SALAS?|BLOCO|BOX|GALP[AÃ]O|GLEBA|M[OÓ]DULO"
_COUNTED = rf"KM|QUADRA|QDA?|LOTES?|LOT|LTS?|CH[AÁ]CARA|CONJ(?:UNTO)?|{_UNIT}"
_KIND = r"RUA|R\.|AVENIDA|AV\b|TRAVESSA|TRAV\b|TV\b|ALAMEDA|RODOVIA|ROD\b|ESTRADA|PRA[CÇ]A"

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
_NAME_AND_NUMBER = re.compile(r"([^,]+),(?: ([0-9]{1,7}))?")
_FIGURE = r"\d{1,3}\.\d{3}|\d{1,5}"
_NEXT_NUMBER = re.compile(rf"({_FIGURE})[A-Z]? ?([;/&-]|E|AO?|ATE) ?(?=({_FIGURE})(?!\d))")
_MAX_FRONTAGE_NUMBERS = 200
"""Most towns number by the metre, and no plot is wider."""
_MAX_LINE_CHARACTERS = 300
"""Twice the longest real address. A longer line is not searched for remarks, which is slow."""
_EDGE_MARKS = " ,;:-/(+"


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_MARKS = (
    (_pattern(r"(?<=\d)(?=(?:KM|QD|QUADRA|LT|LOTE)[ .]?\d)"), " "),
    (_pattern(r"\b(?:KLM|KMS|K\.M|QUIL[OÔ]METRO|KN(?= ?\d))(?![A-Z])"), "KM"),
    (_pattern(r"\b(?:QDR|QUAD)(?![A-Z])"), "QD"),
    (_pattern(r"\bLTE(?![A-Z])"), "LT"),
    (_pattern(r"\b(QUADRA|QDA?|LOTES?|LTS?) ?- ?(?=\d)"), r"\1 "),
    (_pattern(r", ?(\d{1,4}) ?KM$"), r", KM \1"),
    (_pattern(r"(?:\b(?:N[UÚ]MERO|NUM|NRO?)\b[.:]?|#) ?(?=\d)"), "Nº "),
    (_pattern(r"\b(Q[A-Z]{0,5}[ .:]{0,2}\d{1,5})[ ,/-]{0,3}L(?=[ .:]{0,2}\d)"), r"\1 LT"),
    (_pattern(rf"\b({_COUNTED})[ .:]{{1,2}}(?:{_SIGN} ?(?=,? ?\d)|N (?=\d))"), r"\1 "),
    # Of several lots, the first stands for the plot.
    (
        _pattern(
            r"\b((?:LOTES?|LTS?)[ .:]{0,2}\d{1,4}[A-Z]?)"
            r"(?:(?:, ?\d{1,4}){0,20} E \d{1,4}|(?: ?/ ?|-| AO? )\d{1,4})+"
        ),
        r"\1",
    ),
)
_FIGURE_AFTER_COMMA = _pattern(
    rf"(.*)\b({_COUNTED})[.:]? ?, ?(\d{{1,3}}(?!\.?\d{{3}}|-?\d)(?:[^,]|,\d)*)"
)
"""Four figures, or 19-70, are a house number even so."""
_ENDS_IN_BLOCK_WORD = _pattern(rf"\b{BLOCK_WORD}$")
_ENDS_IN_BLOCK = _pattern(rf"\b(?:{BLOCK_WORD}|CONJUNTO|PLL|PAC)[ .-]*(?:\d+ ?/ ?)?\d*$")
_CORNER = _pattern(
    r"\b(?:ESQ(?:UINA|U)?|CRUZAMENTO)\b[ .]*(?:(?:COM|C|D[AEO])\b[ ./]*)?(?:[AO] )?"
    r"(\w[^,;()]*?)(?= (?:E |QUADRA|QD|LOTE|LT|N[º°])|[,;()]|$)"
)
_LEADING_CORNER = _pattern(rf"^(?:ESQUINA|ESQ\.?|CRUZAMENTO) (?:D[AEO]S? |ENTRE )?(?={_KIND})")
_REMARK = _pattern(
    r"\([^()]*\)?|"
    r"(?:\b(?:(?:NA )?ESQ(?:UINA|U)?|CRUZAMENTO|ENTRONCAMENTO|CONFLU[EÊ]NCIA|COM"
    r"|BAIRRO|LOTEAMENTO|ZONA (?:RURAL|URBANA)|CEP|PAVIMENTO|PAVMTO"
    rf"|T[EÉ]RREO|FUNDOS|ANEXO|PARTE|PR[OÓ]X(?:IMO)?|EM FRENTE|LADO [IÍ]?M?PAR|{_UNIT})\b"
    r"|\bC/|\b(?:CASA|CH[AÁ]CARA|ANDAR|(?:CAIXA|CX\.?) POSTAL) \d|\bCONJ(?:UNTO)?\.? [A-Z]{3}"
    rf"|(?:\b[XE] |[/&] ?)(?:{_KIND})"
    r"|(?: [-\u2013] ?|- |, ?)"
    r"(?:CENTRO|JARDIM|JD|VILA|VL|PARQUE|PQ|DISTRITO|SETOR|POSTO|PISTA|(?:DE|AT[EÉ]) \d+)\b)"
    rf"(?:KM[ .]?\d+,\d+|(?! {_SIGN} ?\d)[^,])*"
)
_SPARE_COMMAS = re.compile(r"[ ,-]*, ?(?=,|$)")
_DOOR = _pattern(rf" ?(?:(?:{_SIGN}|N)? ?\d|KM|S\W{{0,3}}N(?![A-Z]{{2}})|SEM N|S/|X*\W*$)")
_CEP = _pattern(r" ?(?:CEP\W{0,2})?\d\d\.?\d{3}-?\d{3}")
_NUMBERS_WITH_COMMAS = _pattern(r"([^,]+), ?(?!\d\d?,\d{1,3}$)(\d{1,5}(?:, ?\d{1,5})+(?: E \d+)?)")
_NUMBER_IN_NAME = _pattern(
    rf"(.*?)[ ,-]+(?:{_SIGN} ?[\d.]*(?:-?[A-Z])?|(?<=[A-Z]{{3}} )N|(?:N ?)?(\d[\d.]+))"
    r" ?, ?(\d[\d.]*)([^,]*)"
)
_LETTER_AND_FIGURE = _pattern(rf"(?:{_KIND})\.? [A-Z]{{1,2}}[ -]\d{{1,3}}(?: (?:Q|L)[^,]*)?")
_NAMELESS = STREET_TYPES.union(
    "MUNICIPAL ESTADUAL FEDERAL VICINAL ACESSO LOCALIDADE LOTEAMENTO SITIO FAZENDA".split()
)
_PARTICLES = frozenset({"DE", "DA", "DO", "DAS", "DOS"})


def _is_only_a_name(street: str) -> bool:
    """Most streets are, and need none of the searches for a remark, a kilometre or a plot."""
    if not _NAME.fullmatch(street):
        return False
    words = ascii_upper(street).split()
    return _MARKER_WORDS.isdisjoint(words) and not (words and _ENDS_IN_BLOCK_WORD.match(words[-1]))


def _with_plain_marks(text: str) -> str:
    """One spelling of the marks for a kilometre, a block and a lot: LOTE Nº 7 gives LOTE 7."""
    text = " ".join(text.split())
    if any(map(str.isdigit, text)):
        for pattern, plain in _MARKS:
            text = pattern.sub(plain, text)
    return text


def _plain_line(text: str) -> tuple[str, str]:
    """The street with its number; and the rest, which may hold a kilometre, plot or road."""
    name, _, door = text.rpartition(", ")
    if (door.isdigit() or door in ("S/N", "SN")) and _is_only_a_name(name):
        return text, ""
    text = _LEADING_CORNER.sub("", _with_plain_marks(text))
    # A form's street box ended in KM or LOTE, and its number box took the figure.
    if (found := _FIGURE_AFTER_COMMA.fullmatch(text)) and _is_named(found[1]):
        text = f"{found[1]}{found[2]} {found[3]}, S/N"
    text, after_number = _split_after_number(text)
    text, after_name = _split_remarks(text)
    if (found := _NUMBERS_WITH_COMMAS.fullmatch(text)) and "KM" not in text.upper():
        text = f"{found[1]}, {found[2].replace(',', ';')}"
    if _LETTER_AND_FIGURE.fullmatch(text):  # RUA C 125 is a name
        text += ", S/N"
    text = _with_blocks_number(_without_second_number(text))
    return text, " ".join(after_name + after_number)


def _with_blocks_number(text: str) -> str:
    """In QI, 5 the form's number box took the block's number. RUA DO TRECHO is a street."""
    name, _, door = text.rpartition(", ")
    is_block = door.isdigit() and _ENDS_IN_BLOCK_WORD.search(name) and not parse_street(name).kind
    return f"{name} {door}, S/N" if is_block else text


def _is_named(text: str) -> bool:
    """Whether a street's name can end here. RUA DA ESQUINA and RUA COM. SILVA go on."""
    words = split_words(text)
    return not _NAMELESS.issuperset(words) and words[-1] not in _PARTICLES


def _split_after_number(text: str) -> tuple[str, list[str]]:
    """RUA A, 10, CENTRO, 13480-000 ends at 10."""
    parts = text.split(",")
    end = len(parts)
    if end > 2 and parts[1].strip() and _DOOR.match(parts[1]):
        while end > 2 and (_CEP.match(parts[end - 1]) or not _DOOR.match(parts[end - 1])):
            end -= 1
    return ",".join(parts[:end]), parts[end:]


def _split_remarks(text: str) -> tuple[str, list[str]]:
    """Takes out a corner's second street, a shop, a district, and brackets but for a road's."""
    remarks: list[str] = []
    position = 0
    while found := _REMARK.search(text, position):
        head = text[: found.start()]
        if _is_named(head) and not (found[0].startswith("(") and find_road(head + found[0])):
            remarks.append(found[0])
            text, position = head + text[found.end() :], found.start()
        else:
            position = found.start() + 1
    return (_SPARE_COMMAS.sub("", " ".join(text.split())) if remarks else text), remarks


def _without_second_number(text: str) -> str:
    """RUA A Nº 10, 10. A bare figure must repeat the number, and not count a road or a plot."""
    found = _NUMBER_IN_NAME.fullmatch(text)
    if not found or not _is_named(name := found[1]) or find_road(name) != find_road(text):
        return text
    last_word = split_words(name)[-1]
    if found[2] and (len(last_word) < 2 or last_word in _MARKER_WORDS):
        return text
    is_repeated = not found[2] or found[2].replace(".", "") == found[3].replace(".", "")
    return f"{name}, {found[3]}{found[4]}" if is_repeated else text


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
    def is_highway(self) -> bool:
        return bool(self.road) or self.street_kind in HIGHWAY_KINDS or self.km is not None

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
    plain = None if complement else _NAME_AND_NUMBER.fullmatch(text)
    if plain and _is_only_a_name(street := plain[1]):
        (kind, key, road), number = parse_street(street), (plain[2] or "").lstrip("0")
        return Address(line, street, kind, key, number, "", road, None, "", "", "", "")
    text, remark = _plain_line(text) if len(text) <= _MAX_LINE_CHARACTERS else (text, "")
    address = _read(line, text, f"{remark} {_with_plain_marks(complement)}".strip(), parse_street)
    if address.weak_number and _ENDS_IN_BLOCK.search(address.street):
        return msgspec.structs.replace(address, weak_street_key="", weak_number="")
    return address


def cross_street(line: str, complement: str) -> str:
    """The second street of an address on a corner, as written; else empty."""
    for text in (line, complement):
        plain = _LEADING_CORNER.sub("", " ".join(text.split())[:_MAX_LINE_CHARACTERS])
        if found := _CORNER.search(plain):
            return found[1]
    return ""


def review_key(line: str, complement: str) -> str:
    """The address that a verdict is stored with, which must be the same in every release.

    So it is read literally. The parser learns new spellings in `_plain_line` and `respelled`,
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
    return parse_address(f"{street}, {number}", complement)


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
