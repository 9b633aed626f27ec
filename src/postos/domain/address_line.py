"""Rewrite an address as people type it into the plain `STREET, NUMBER` and a remark."""

import re
from typing import NamedTuple

from postos.domain.street import STREET_TYPES, find_road
from postos.domain.text import ascii_upper, split_words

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


class PlainLine(NamedTuple):
    line: str
    remark: str
    """What was not the street or its number. It may hold a kilometre, a plot or a road."""


def is_only_a_name(street: str) -> bool:
    """Most streets are, and need none of the searches for a remark, a kilometre or a plot."""
    return bool(_NAME.fullmatch(street)) and _MARKER_WORDS.isdisjoint(ascii_upper(street).split())


def with_plain_marks(text: str) -> str:
    """One spelling of the marks for a kilometre, a block and a lot: LOTE Nº 7 gives LOTE 7."""
    text = " ".join(text.split())
    if any(map(str.isdigit, text)):
        for pattern, plain in _MARKS:
            text = pattern.sub(plain, text)
    return text


def plain_line(text: str) -> PlainLine:
    name, _, door = text.rpartition(", ")
    if (door.isdigit() or door in ("S/N", "SN")) and is_only_a_name(name):
        return PlainLine(text, "")
    text = _LEADING_CORNER.sub("", with_plain_marks(text))
    # A form's street box ended in KM or LOTE, and its number box took the figure.
    if (found := _FIGURE_AFTER_COMMA.fullmatch(text)) and _is_named(found[1]):
        text = f"{found[1]}{found[2]} {found[3]}, S/N"
    text, after_number = _split_after_number(text)
    text, after_name = _split_remarks(text)
    if (found := _NUMBERS_WITH_COMMAS.fullmatch(text)) and "KM" not in text.upper():
        text = f"{found[1]}, {found[2].replace(',', ';')}"
    if _LETTER_AND_FIGURE.fullmatch(text):  # RUA C 125 is a name
        text += ", S/N"
    return PlainLine(_without_second_number(text), " ".join(after_name + after_number))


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
