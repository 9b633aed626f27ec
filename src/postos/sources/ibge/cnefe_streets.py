"""Which of the census's three million street names could be one that a station gave.

Parsing and comparing a name takes about 50 µs, and almost none is a station's. So a name is first
screened by its words, of which there are far fewer, and what each could become is worked out once.
"""

import re
from collections import defaultdict
from functools import lru_cache, reduce
from itertools import chain
from operator import or_
from typing import NamedTuple

from postos.domain.addresses.street import (
    is_rearranged,
    may_split_a_name,
    spellings_in_keys,
    written_words,
)
from postos.domain.identity.names import loose_street_key, rare_street_words
from postos.domain.places.anchors import CensusStreet, is_like_street
from postos.sources.ibge.cnefe import read_place

_END_LETTERS = 3
_ROAD_PREFIX = re.compile(r"^[A-Z]+-0{0,2}")
"""Without it, BR-050 ends as the written BR 50 does."""
_CACHED_WORDS = 65_536


class Match(NamedTuple):
    street: CensusStreet
    names: set[str]
    """Those sought that it is, or is like."""


class _Word(NamedTuple):
    """All that a written word can put into a key."""

    initials: int
    """A bit for each."""
    rare_words: tuple[str, ...]
    ends: tuple[str, ...]
    may_split_name: bool
    """Any word may then be the name's last."""


class SoughtStreets:
    """The loose keys of the streets, blocks and roads that are sought in one municipality."""

    def __init__(self, names: set[str]) -> None:
        self._names_by_hint: dict[str, set[str]] = defaultdict(set)
        # Alike names share a rare word, or their initial and an end of their last word.
        self._rare_words = set(chain(*map(rare_street_words, names)))
        self._initials_by_end: dict[str, int] = defaultdict(int)
        for name in names:
            for hint in _hints(name):
                self._names_by_hint[hint].add(name)
            for end in _ends(_ROAD_PREFIX.sub("", name)):
                self._initials_by_end[end] |= _initial(name)

    def match(self, text: str) -> Match | None:
        return self.compare(text) if self.may_have(text) else None

    def compare(self, text: str) -> Match | None:
        street = CensusStreet.parse(read_place(text, "", "")[0])
        keys = {street.name, street.whole_name, street.road, *street.blocks}
        near = {n for h in (*_hints(street.name), *keys) for n in self._names_by_hint.get(h, ())}
        names = {name for name in near if name in keys or is_like_street(name, street.name)}
        return Match(street, names) if names else None

    def may_have(self, text: str) -> bool:
        """True of every street for which `compare` finds something, and of few others."""
        written = written_words(text)
        if not written:
            return False
        initials, rare_words, ends, may_split_name = zip(*map(_word, written), strict=True)
        if not self._rare_words.isdisjoint(chain(*rare_words)):
            return True
        for end in chain(*ends) if any(may_split_name) else ends[-1]:
            if (wanted := self._initials_by_end.get(end)) and wanted & reduce(or_, initials):
                return True
        return is_rearranged(written)


@lru_cache(maxsize=_CACHED_WORDS)
def _word(written: str) -> _Word:
    spellings = spellings_in_keys(written)
    forms = set(map(loose_street_key, spellings))
    return _Word(
        initials=reduce(or_, map(_initial, forms), 0),
        rare_words=tuple(word for form in forms for word in rare_street_words(form)),
        ends=tuple(end for form in forms for end in _ends(form)),
        may_split_name=not forms or any(map(may_split_a_name, spellings)),
    )


def _hints(key: str) -> tuple[str, ...]:
    return (key, *rare_street_words(key), *_ends(key)) if key else ()


def _ends(key: str) -> tuple[str, str]:
    """Both ends of the last word, of which a slip of the pen leaves one."""
    word = key.rpartition(" ")[2]
    return f"{word[:_END_LETTERS]}.", f".{word[-_END_LETTERS:]}"


def _initial(key: str) -> int:
    return 1 << ord(key[0]) % 64
