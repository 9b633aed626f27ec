"""Names as card statements print them: cut, shortened, without spaces, or behind `PAG*`.

Spaces cannot be trusted, so a printed name is read letter by letter along a station's words.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from postos.domain.identity.names import GENERIC_WORDS, LEGAL_FORMS
from postos.domain.text import compact, fold, split_words

_JOINING_WORDS = frozenset("DE DA DAS DO DOS E".split())
_SHORT_FORMS = {
    "AUTO": "A",
    "AUTOPOSTO": "AP APOSTO APTO AUTOP AUTOPTO",
    "POSTO": "P PT PTO PST PSTO",
    "POSTOS": "P PTO PTOS",
    "COMBUSTIVEIS": "CB CMB COMBS COMBUSTIVEL",
    "COMBUSTIVEL": "CB CMB COMBUSTIVEIS",
    "COMERCIAL": "COML",
    "COMPANHIA": "CIA",
    "EMPREENDIMENTOS": "EMPR",
    "LIMITADA": "LTDA",
    "LTDA": "LIMITADA",
    "SERVICO": "SV SERVICOS",
    "SERVICOS": "SV SERVS",
    "CENTRO": "C CTO CENT",
    "INDUSTRIA": "IND",
    "IRMAOS": "IRM",
    "JARDIM": "JD JARD",
    "NOSSA": "N NSA",
    "PARQUE": "PQ",
    "SANTA": "S STA",
    "SANTO": "S STO",
    "SAO": "S",
    "SENHORA": "S SRA",
    "VILA": "VL",
}
_FEWEST_LETTERS_OF_A_STEM = 3
_ADDED_WORDS = re.compile("AUTO|POSTOS?|PTO|REDE|LTDA|EIRELI|EPP$|ME$")
_ENDS_AS_COMPANY = re.compile("(?:LTDA|LIMITADA|EIRELI)(?:ME|EPP)?$")
_CORPORATION = re.compile(r"\bS A$")
_NARROWEST_FIELD = 13
"""The fewest characters to which a card network cuts a name."""
USUAL_WIDTHS = range(20, 26)
"""Most cut at 22 or 25, and a last space or two are lost."""
_LETTERS_AFTER_A_CUT = 3
_LETTERS_IN_A_NARROW_FIELD = 9
"""There the name may as well be whole, and another's: MARIA is not MARIANA."""


class Printed(NamedTuple):
    letters: str
    width: int
    """Of the field as it was printed."""

    @property
    def may_be_cut(self) -> bool:
        return self.width >= USUAL_WIDTHS.start


class Spelling(NamedTuple):
    """A station's legal or trade name."""

    words: tuple[str, ...]
    stem: str
    """Letters that any telling print of it has, to pass over most names quickly."""


class Fit(NamedTuple):
    changed_words: int = 0
    """Generic words that one name has and the other lacks."""
    is_shortened: bool = False
    """By a short form, or a DE or LTDA more or less."""
    lost_words: int = 0
    """Telling words of which the cut left a part, or nothing."""
    lacks_legal_form: bool = True
    telling_letters: int = 0

    @property
    def rank(self) -> tuple[int, bool]:
        """The least is the best. What a cut hid speaks for no name above another."""
        return self.changed_words, self.is_shortened

    def says_enough(self, printed: Printed) -> bool:
        """Whether the cut left so much that a station which the directory lacks would differ."""
        if not self.lost_words:
            return bool(self.telling_letters) or not self.lacks_legal_form
        fewest = _LETTERS_AFTER_A_CUT if printed.may_be_cut else _LETTERS_IN_A_NARROW_FIELD
        return not self.changed_words and self.telling_letters >= fewest


def readings(text: str, town: str) -> Iterator[Printed]:
    """The likeliest first. A processor's mark may come before the name, and the town after it."""
    place = re.compile(rf" {fold(town)}(?: [A-Z]{{2}})?(?: BRA?)?$")
    before, star, after = text.partition("*")
    for name, width in ((after, len(text)), (before, 0)) if star else ((text, len(text)),):
        yield Printed(compact(name), width)
        if found := place.search(fold(name)):
            yield Printed(compact(fold(name)[: found.start()]), width - len(found[0]))


def spelling(name: str) -> Spelling:
    words = tuple(split_words(_CORPORATION.sub("SA", fold(name))))
    first = next((word for word in words if word not in GENERIC_WORDS), "")
    return Spelling(words, first[: 1 if first in _SHORT_FORMS else _LETTERS_AFTER_A_CUT])


def best_fit(printed: Printed, name: Spelling) -> Fit | None:
    return min(_fits(printed, name.words), default=None)


def _fits(printed: Printed, words: tuple[str, ...]) -> Iterator[Fit]:
    """Every way to read the letters as these words, from each place that a reading reaches."""
    waiting, seen = [(printed.letters, words, 0, False, 0)], set()
    while waiting:
        rest, words, changed, is_short, telling = place = waiting.pop()
        if place in seen:
            continue
        seen.add(place)
        if added := _ADDED_WORDS.match(rest):
            changes = changed + (added[0] not in LEGAL_FORMS)
            waiting.append((rest[added.end() :], words, changes, True, telling))
        if not words:
            if not rest:
                yield Fit(
                    changed, is_short, 0, not _ENDS_AS_COMPANY.search(printed.letters), telling
                )
            continue
        word, later = words[0], words[1:]
        if word in GENERIC_WORDS:
            is_slight = word in LEGAL_FORMS or word in _JOINING_WORDS
            shortens = bool(rest) or word not in LEGAL_FORMS
            waiting.append((rest, later, changed + (not is_slight), is_short or shortens, telling))
        for form in _forms(word):
            read = telling + (0 if word in GENERIC_WORDS else min(len(form), len(rest)))
            if rest.startswith(form):
                waiting.append((rest[len(form) :], later, changed, is_short or form != word, read))
            if _is_cut_in(form, rest, printed.width):
                lost = sum(w not in GENERIC_WORDS for w in (later if rest == form else words))
                yield Fit(changed, is_short or form != word, lost, word not in LEGAL_FORMS, read)


def _is_cut_in(word: str, rest: str, width: int) -> bool:
    """A short name that ends where a word does is taken to be whole."""
    narrowest = USUAL_WIDTHS.start if rest == word else _NARROWEST_FIELD
    return bool(rest) and word.startswith(rest) and width >= narrowest


@cache
def _forms(word: str) -> tuple[str, ...]:
    stems = range(_FEWEST_LETTERS_OF_A_STEM, len(word) - 1) if word in GENERIC_WORDS else ()
    return word, *_SHORT_FORMS.get(word, "").split(), *(word[:length] for length in stems)
