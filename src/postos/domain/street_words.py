"""The words of a street's name in one spelling: no short forms, ordinals or road prefixes."""

import re
from collections.abc import Collection, Mapping
from importlib import resources
from itertools import pairwise

import msgspec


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
