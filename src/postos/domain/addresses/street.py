"""One comparable key for the many ways in which a street or highway is written."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from importlib import resources
from itertools import filterfalse, pairwise
from typing import NamedTuple

import enderecobr
import msgspec

from postos.domain.addresses.municipality import UF_CODES
from postos.domain.policy import CACHED_TEXTS
from postos.domain.text import ascii_upper, fold

STREET_TYPES = frozenset(
    "RUA AVENIDA RODOVIA ESTRADA ALAMEDA TRAVESSA PRACA LARGO VIA VIADUTO LADEIRA BECO "
    "BOULEVARD ROD AV R EST ETR ESTR".split()
)
HIGHWAY_KINDS = frozenset({"RODOVIA", "ROD", "ESTRADA"})
_PARTICLES = frozenset({"DE", "DA", "DO", "DAS", "DOS", "E"})
_ROAD_QUALIFIERS = frozenset({"FEDERAL", "ESTADUAL"})
_NO_NAME = frozenset({"SEM DENOMINACAO", "SEM NOME", "PROJETADA"})
# What people type when a form insists on a street. In a key, S/NOME has become SAO NOME.
_FILLER = re.compile(
    rf"(?:(?:{'|'.join(sorted(STREET_TYPES))}) )?(?:0|S [ND]|N [ACDI])"
    r"|S[ND]|N[ADI]|([A-Z])\1{2,}|NULL|NENHUMA?|INEXISTENTE|OUTR[AO]S?|(?:ZONA|AREA) RURAL"
    r"|(?:SEM|SAO) (?:NOME|DENOM|IDENT|INFORM|ENDERECO|LOGRADOURO|NUMERO).*|DESCONHECID[AO]"
    r"|NAO (?:INFORM|CONSTA|IDENTIF|CADASTR|DEFINID|DENOMIN|ESPECIF|POSSUI|TEM|HA\b).*"
    r"|A (?:DEFINIR|INFORMAR|DENOMINAR)|IGNORAD[AO]|INDEFINID[AO]|INOMINAD[AO]"
)
_ONLY_XS = re.compile(r"(?:[A-Z]+\W+)?XX+\W*")
_ABBREVIATIONS = {"JR": "JUNIOR", "PROFO": "PROFESSOR", "ENGO": "ENGENHEIRO"}
_NUMBER_WORDS = {
    enderecobr.numero_por_extenso(value): value
    for value in (*range(20), *range(20, 100, 10), *range(100, 1000, 100))
} | {"CENTO": 100, "PRIMEIRO": 1, "CATORZE": 14, "QUATORZE": 14}
# Streets count popes, kings and days, so I, V and X suffice, and DI and MIL stay words.
_ROMAN = {
    "X" * tens + units: 10 * tens + value
    for tens in range(4)
    for value, units in enumerate(("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"))
    if tens or units
}


class _WordLists(msgspec.Struct):
    """Each maps a word to its other forms, with spaces between them."""

    kinds: dict[str, str]
    leading: dict[str, str]
    """Short forms that are also words or initials, and so count only at the start of a name."""
    short: dict[str, str]
    trailing: dict[str, str]
    """Short forms that count only at the end of a name."""
    numbers: dict[str, str]
    """Old spellings of numbers."""
    ordinals: dict[str, int]
    """By stem, without the final O or A."""
    state_roads: dict[str, str]
    """Prefixes that share the state's numbering. São Paulo's SPA and SPI have their own."""


def _by_form(words: Mapping[str, str]) -> dict[str, str]:
    return {form: word for word, forms in words.items() for form in forms.split()}


_LISTS = msgspec.json.decode(
    (resources.files("postos.domain") / "data" / "street_words.json").read_bytes(), type=_WordLists
)
_KINDS, _LEADING, _SHORT, _STATE_ROADS = map(
    _by_form, (_LISTS.kinds, _LISTS.leading, _LISTS.short, _LISTS.state_roads)
)
_TRAILING, _NUMBERS = _by_form(_LISTS.trailing), _by_form(_LISTS.numbers)
_ORDINALS = {stem + end: value for stem, value in _LISTS.ordinals.items() for end in "OA"}
_OUR_LADY = {
    (first, second) for first in ("N", "NA", "NS", "NOSSA") for second in ("S", "SA", "SRA")
}
_PREFIXED_ROAD = re.compile(rf"\b({'|'.join(_STATE_ROADS)})[ .-]{{0,3}}(?=\d{{2,3}}\b)")
_ORDINAL_MARKS = ("A", "O", "ANDAR")  # enderecobr reads 4A as the fourth floor
_COUNTED_KINDS = ("AVENIDA", "RUA", "TRAVESSA")
_COMPASS = frozenset({"NORTE", "SUL", "LESTE", "OESTE"})

RESPELLED_WORDS = frozenset({*_LEADING, *_SHORT, *_TRAILING, *_NUMBERS, *_ORDINALS, "NA"})
"""A name of whole words with none of these is spelled one way already."""


def other_spellings(word: str) -> set[str]:
    """AV, AVN and so on for AVENIDA; and AVENIDA too for any of those."""
    tables = _KINDS, _SHORT, _LEADING
    in_full = {word, *(table[word] for table in tables[:2] if word in table)}
    short = {form for table in tables for form, full in table.items() if full in in_full}
    return (in_full | short) - {word}


def respelled(words: list[str], kinds: Collection[str]) -> list[str]:
    """`words` are in capitals, letters and digits apart; `kinds` are RUA, AVENIDA and so on."""
    words = _with_ordinals_as_figures(words)
    if len(words) < 2:
        return words
    if len(words) == 3 and words[0] in kinds and words[1].isdigit() and words[2] in _COUNTED_KINDS:
        words = words[1:]  # a form's own RUA before 2ª TRAVESSA
    if words[0].isdigit() and _KINDS.get(words[1], words[1]) in kinds and len(words[1]) > 1:
        words = [words[1], words[0], *words[2:]]  # 2ª TRAVESSA
    # PR 151 is a road of Paraná, and PR TIRADENTES a square.
    if len(words[0]) != 2 or words[0] == "AV" or not words[1].isdigit():
        words = [_KINDS.get(words[0], words[0]), *words[1:]]
    start = int(words[0] in kinds)
    return words[:start] + _in_full(words[start:])


def _is_a_word(text: str) -> bool:
    """As opposed to the figures, letters and compass points of a planned town's grid."""
    is_long = len(text) > 2 or text in ("DE", "DA", "DO", "AV")
    return is_long and text.isalpha() and text not in _COMPASS


def _in_full(name: list[str]) -> list[str]:
    """A short form stands before a word: PE 75 is a road, and RUA D a street."""
    if len(name) > 2 and (name[0], name[1]) in _OUR_LADY:
        name = ["NOSSA", "SENHORA", *name[2:]]
    full: list[str] = []
    for word, following in pairwise(name):
        if _is_a_word(following):
            word = _SHORT.get(word, word) if full else _SHORT.get(word) or _LEADING.get(word, word)
        full += word.split()
    if full and _is_a_word(full[-1]):
        return [*full, _TRAILING.get(name[-1], name[-1])]
    return full + name[-1:]


def with_modern_numbers(words: list[str]) -> list[str]:
    return [_NUMBERS.get(word, word) for word in words]


def _with_ordinals_as_figures(words: list[str]) -> list[str]:
    """QUARTA and 4A become 4, and DECIMA QUARTA 14. In RUA 4 A the letter is no ordinal mark."""
    result: list[str] = []
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        is_mark = word in _ORDINAL_MARKS and before.isdigit() and len(before) < 3
        if is_mark and _is_a_word(after):
            continue
        value = 1 if word == "1" else _ORDINALS.get(word)  # PRIMEIRO is a figure already
        if value and value < 10 <= _ORDINALS.get(before, 0):
            value += int(result.pop())
        result.append(str(value) if value else word)
    return result


def with_state_roads(capitals: str) -> str:
    """ERS-122 becomes RODOVIA RS 122."""
    return _PREFIXED_ROAD.sub(lambda found: f"RODOVIA {_STATE_ROADS[found[1]]} ", capitals)


def _other_forms() -> dict[str, list[str]]:
    """Every table that can change a word. The census scan misses a street if one is left out."""
    forms: dict[str, list[str]] = {}
    blocks = _by_form({"QUADRA": "Q QD QDA QDR", "TRECHO": "TR"})
    for table in (_KINDS, _LEADING, _SHORT, _TRAILING, _ABBREVIATIONS, _STATE_ROADS, blocks):
        for word, form in table.items():
            forms.setdefault(word, []).extend(form.split())
    old_numbers = {old: _NUMBER_WORDS[word] for old, word in _NUMBERS.items()}
    for word, value in (_NUMBER_WORDS | old_numbers | _ROMAN | _ORDINALS).items():
        forms.setdefault(word, []).append(str(value))
    return forms


_SPECIAL_WORDS = STREET_TYPES.union(_NUMBER_WORDS, _ROMAN, _ABBREVIATIONS, RESPELLED_WORDS)
_ANY_NUMBER_WORD = frozenset({*_NUMBER_WORDS, *_NUMBERS, *_ORDINALS})
_OTHER_FORMS = _other_forms()
_PLAIN_NAME = re.compile(r"[A-Z]{2,}(?: [A-Z]{2,})*")
_DIGITS_AND_LETTERS = re.compile(r"\d+|[A-Z]+")
_ORDINAL_MARK = re.compile(r"[ºª°O](?:(?<=\d[ºª°])|(?<=\b1O)\b)")
_STATES = "|".join(UF_CODES)
# With fewer than three digits, AL 5 is an alameda unless a highway word comes before it.
_ROAD = re.compile(
    rf"\b(?:(BR)|({_STATES})(?= (?:0 \d\d|\d{{3}})\b)|(?:RODOVIA|ESTRADA|ROD) ({_STATES}))"
    r" (?:0 )*(\d{1,3})\b"
)

_WHOLE_KINDS = "RUA|AVENIDA|ALAMEDA|TRAVESSA|RODOVIA|ESTRADA|PRACA"
# ANP's form demands a type, and has one for an address whose own is typed into the name.
_FORMS_OWN_KIND = re.compile(rf"^(?:LOC|LOCALIDADE|OUTROS)\W+(?=(?:{_WHOLE_KINDS}|AV|ROD)\b)")
_GLUED_KIND = re.compile(r"^(AVENIDA|RODOVIA|TRAVESSA|RUA)(?=[A-Z]{5})")

# Planned towns name blocks by acronyms that no Portuguese word resembles: QNN, SQS, SHIS, ARSE.
_ACRONYM = (
    r"(?!(?:STA|STO|SRA|SGTO?|SPA|SPI|SNR|SNO)\b)"
    r"(?:E?Q(?!U)[A-Z]{1,3}|EQ|S[BCGHMPQRT][A-Z]{1,3}|SIA|SIG|SOF|SEP[NS]"
    r"|C[NS][A-Z]{1,2}|C[LR](?:[NS]W?)?|A[CR][NS][EO])"
)
BLOCK_WORD = rf"(?:{_ACRONYM}|(?:SUPER)?QUADRA|SQ|TRECHO|FOLHA)"
"""What a block's number follows."""
_BLOCK_SPELLINGS = tuple(
    (re.compile(rf"\b{pattern}\b"), plain)
    for pattern, plain in (
        (r"QUADRA(?!S\b|D[AO])([A-Z]{2,})", r"QUADRA \1"),
        (r"(?:QDA?|QDR|Q)", "QUADRA"),
        (r"(?:QUADRA )+(?=QUADRA|\d+ (?:NORTE|SUL)\b)", ""),
        (r"QUADRA ([EINRS])(?:XTERNA|NTERNA|ORTE|ESIDENCIAL|UL)", r"Q\1"),
        (r"COMERCIO LOCAL", "CL"),
        (r"TR(?= \d)", "TRECHO"),
        (r"(SH[CI]|SQ|SUPERQUADRA) (?:(N)ORTE|(S)UL|([NS]W?))", r"\1\2\3\4"),
        (r"(?:SHC([NS]W?) (?:SQ|SUPERQUADRA)|SUPERQUADRA([NS]W?))", r"SQ\1\2"),
    )
)
_BY_COMPASS = r"(?<!\b[A-Z]{2} )\d{3,4} (?:NORTE|SUL)"
"""As Palmas numbers its blocks. BR 101 NORTE is a road."""
_BLOCK = re.compile(rf"\b(?:({BLOCK_WORD}) (\d{{1,4}})|{_BY_COMPASS})\b")
_SECTOR = re.compile(rf"\b(?=S){_ACRONYM}\b(?! \d)")
_IN_MANY_SECTORS = ("QUADRA", "TRECHO", "QI", "QL")
_PLOT = re.compile(r"\b(?:LOTES?|LTS?|CONJ(?:UNTO)?|CJ|PAC|P A C|PAG|PLL|APM|AREA ESPECIAL)\b")
_BREAK = re.compile(r"[,()]")
_WORDS_AND_BREAKS = re.compile(rf"{_DIGITS_AND_LETTERS.pattern}|{_BREAK.pattern}")
_BLOCK_HINT = re.compile(rf"{BLOCK_WORD}|{_PLOT.pattern}|Q|QUADRA.*|TR|NORTE|SUL|LOCAL|ESPECIAL")
_NAMED_STREET = re.compile(rf"(?:^\d (?:A )?)?\b(?:{_WHOLE_KINDS}|AV|ROD) \w.*")


class Street(NamedTuple):
    kind: str
    """RUA, AVENIDA and so on; empty when not given."""
    key: str
    """The name without kind or particles, numbers as digits; empty for an unnamed street."""
    road: str
    """A highway code such as BR-101. It is the key too, when the road has no other name."""


StreetReader = Callable[[str], Street]


@lru_cache(maxsize=CACHED_TEXTS)
def parse_street(text: str) -> Street:
    return _parse_capitals(ascii_upper(_ORDINAL_MARK.sub("", text)))


def literal_street(text: str) -> Street:
    """Without respelling. Stored reviews rely on this reading: see `review_key`."""
    capitals = ascii_upper(_ORDINAL_MARK.sub("", text))
    standard = enderecobr.padronizar_logradouros(capitals)
    return _parse_words(_with_digits(_DIGITS_AND_LETTERS.findall(standard)))


@lru_cache(maxsize=CACHED_TEXTS)
def _parse_capitals(text: str) -> Street:
    text = _GLUED_KIND.sub(r"\1 ", _FORMS_OWN_KIND.sub("", text))
    standard = enderecobr.padronizar_logradouros(with_state_roads(text))
    kind, _, rest = standard.partition(" ")
    words = rest.split()
    is_plain = kind in STREET_TYPES and _PLAIN_NAME.fullmatch(rest)
    if is_plain and _SPECIAL_WORDS.isdisjoint(words) and words[-1] not in _PARTICLES:
        # Most streets are a person's name, with nothing to convert.
        key = " ".join(filterfalse(_PARTICLES.__contains__, words))
        return Street(kind, "" if key in _NO_NAME or _FILLER.fullmatch(key) else key, "")
    words = _with_digits(with_modern_numbers(_DIGITS_AND_LETTERS.findall(standard)))
    street = _parse_words(respelled(words, STREET_TYPES))
    # XX counts in RUA PIO XX, and is a filler alone.
    is_xs = _ONLY_XS.fullmatch(standard) and street.key.removeprefix(f"{street.kind} ").isdigit()
    return street._replace(key=street.road) if is_xs or _FILLER.fullmatch(street.key) else street


def _parse_words(written: list[str]) -> Street:
    name = " ".join(written)
    first_word = name.partition(" ")[0]
    kind = first_word if first_word in STREET_TYPES else ""
    road = ""
    if found := _ROAD.search(name):
        road = f"{found[1] or found[2] or found[3]}-{int(found[4]):03}"
        name = name[: found.start()] + name[found.end() :]
    words = name.split()
    if road:
        words = [word for word in words if word not in STREET_TYPES | _ROAD_QUALIFIERS]
    return Street(kind, _name_key(kind, words) or road, road)


class StreetAndBlocks(NamedTuple):
    street: str
    """Without the block and the plot that were written into its name."""
    blocks: tuple[str, ...]
    """Such as QNN 28 and SHIS QI 13. One of a named sector is given bare too, after it."""


@lru_cache(maxsize=CACHED_TEXTS)
def split_blocks(text: str) -> StreetAndBlocks:
    """Q ARSE 14 AVENIDA NS 8 and AVENIDA NS-008 ARSE 14 are one street beside one block."""
    words = _WORDS_AND_BREAKS.findall(ascii_upper(_ORDINAL_MARK.sub("", text)))
    if not any(map(_may_mark_a_block, words)):
        return StreetAndBlocks(text, ())
    line = " ".join([word.lstrip("0") or word for word in words])
    for pattern, plain in _BLOCK_SPELLINGS:
        line = pattern.sub(plain, line)
    blocks = []
    for found in _BLOCK.finditer(line):
        if found[1] in _IN_MANY_SECTORS and (sector := _SECTOR.search(line, 0, found.start())):
            blocks.append(f"{sector[0]} {found[0]}")
        blocks.append(found[0])
    parts = _BREAK.split(_PLOT.sub(",", _BLOCK.sub(",", line)))
    named = next(filter(None, (_NAMED_STREET.search(part.strip()) for part in parts)), None)
    if named and len(parts) > 1:
        return StreetAndBlocks(named[0], tuple(blocks))
    return StreetAndBlocks("" if blocks else text, tuple(blocks))


@lru_cache(maxsize=65_536)
def _may_mark_a_block(word: str) -> bool:
    return bool(_BLOCK_HINT.fullmatch(word))


def find_road(text: str, read_street: StreetReader = parse_street) -> str:
    """The highway code in free text, such as an address complement."""
    return read_street(text).road if any(map(str.isdigit, text)) else ""


@lru_cache(maxsize=65_536)
def district_key(text: str) -> str:
    return fold(enderecobr.padronizar_bairros(text))


def _name_key(kind: str, words: list[str]) -> str:
    while words and words[0] in STREET_TYPES and (len(words) > 1 or len(words[0]) > 1):
        words = words[1:]
    if len(words) > 1:
        words = [word for word in words[:-1] if word not in _PARTICLES] + words[-1:]
    if len(words) > 1 or (words and len(words[0]) > 1):
        words = [str(_ROMAN.get(word, _ABBREVIATIONS.get(word, word))) for word in words]
    words = [str(int(word)) if word.isdigit() and len(word) < 9 else word for word in words]
    key = " ".join(words)
    if key in _NO_NAME:
        return ""
    # Planned towns have both a RUA 4 and an AVENIDA 4.
    if key and kind and all(word.isdigit() or len(word) == 1 for word in words):
        return f"{kind} {key}"
    return key


def written_words(text: str) -> list[str]:
    """What any key of this street is made of. Figures and letters may still be joined."""
    if not text.isascii() or not text.isupper():
        text = ascii_upper(_ORDINAL_MARK.sub("", text))
    standard = enderecobr.padronizar_logradouros(text)
    return (text if standard == text else f"{text} {standard}").split()


def is_rearranged(words: list[str]) -> bool:
    """VINTE E UM becomes none of its words, and QUINTA AVENIDA ends with its first."""
    return len(_ANY_NUMBER_WORD.intersection(words)) > 1 or not STREET_TYPES.isdisjoint(words[-1:])


def may_split_a_name(word: str) -> bool:
    """A block, a plot, a road's code or a kilometre is cut out of the name that holds it."""
    return word in UF_CODES or word in ("BR", "KM") or _may_mark_a_block(word)


def spellings_in_keys(written: str) -> set[str]:
    """Every word that may stand for this one in a key, whatever the words around it."""
    parts = _DIGITS_AND_LETTERS.findall(_ORDINAL_MARK.sub("", written))
    parts += [rest for part in parts for rest in _GLUED_KIND.split(part)[1:]]
    words = {part.lstrip("0") or "0" for part in parts}
    words.update([form for word in words for form in _OTHER_FORMS.get(word, ())])
    return words


def _with_digits(words: list[str]) -> list[str]:
    """VINTE E QUATRO becomes 24."""
    result: list[str] = []
    room = 0  # a following number word below this still belongs to the same number
    for word in words:
        value = _NUMBER_WORDS.get(word)
        if value is None:
            room = room if word == "E" and result[-1:] != ["E"] else 0
            result.append(word)
            continue
        if 0 < value < room:
            if result[-1] == "E":
                result.pop()
            result[-1] = str(int(result[-1]) + value)
        else:
            result.append(str(value))
        room = 100 if value >= 100 else 10 if value >= 20 else 0
    return result
