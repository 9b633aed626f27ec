"""Find stations by words, the best match first.

A generation's text is held in memory, where the whole country is searched in a few milliseconds,
alike for both stores and for the generations of every release.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, compress, repeat, tee
from operator import contains
from typing import Any

from postos.domain.addresses.street import other_spellings
from postos.domain.errors import InputError
from postos.domain.identity.cnpj import is_valid, without_cpf
from postos.domain.text import ascii_upper, compact, split_words

MAX_SEARCH_WORDS, MAX_SEARCH_CHARACTERS = 40, 500

SEARCHED = (
    *("cnpj", "postal_code", "municipality", "uf", "legal_name", "trade_name", "address"),
    *("complement", "district", "brand", "brand_key"),
)
_PUNCTUATED_NUMBER = re.compile(
    r"\b(?=\S*\d)\w{2}\.\w{3}\.\w{3}\b(?:/\w{1,4}(?:-\d{1,2})?)?"  # a CNPJ, or its start
    r"|\b\d{8}/\d{1,4}(?:-\d{1,2})?"  # the same without dots
    r"|\b\d{2}\.?\d{3}-\d{3}\b"  # a CEP
    r"|\b\d{1,2}\.\d{3}\b"  # thousands
)
_NUMBER_SIGN = re.compile(r"\b(?:N|NO|NUM|NUMERO|CEP|CNPJ)[.:]? ?(?=\d+\b)")
# Longer runs of digits can only be parts of a CNPJ or a CEP.
_HOUSE_NUMBER = re.compile(r"(\d{1,5})([A-Z]?)")
_CEP_PREFIX_DIGITS = 5
# Each text starts with the CNPJ and the CEP, in which no house number is sought.
_CEP_AT, _WORDS_AT = 15, 23
_GAP = r"[^A-Z0-9\t]"


class SearchIndex:
    def __init__(self, rows: Iterable[Sequence[Any]]) -> None:
        """`rows` have the columns of `SEARCHED`."""
        self._texts: dict[str, str] = {}
        self._exact: dict[str, list[tuple[str, str]]] = defaultdict(list)
        plain_town = cache(ascii_upper)
        for cnpj, cep, town, uf, legal_name, trade_name, address, *rest in sorted(map(tuple, rows)):
            own = ascii_upper("\t".join(filter(None, (legal_name, trade_name, address, *rest))))
            text = f"{cnpj} {cep or '':8}\t{own}\t{plain_town(town)} {uf}\t"
            self._texts[cnpj] = text
            for name in filter(None, (legal_name, trade_name, address)):
                self._exact[compact(name)].append((text, name))

    def best_first(self, search: str, among: Collection[str] | None = None) -> Iterator[str]:
        """The CNPJs that have every word. Lazily, since a page needs only the first few.

        A whole name or address comes first, then one that starts so, then the words in a row.
        """
        search = " ".join(without_cpf(search).split())
        if not (words := _words(search)):
            return
        starting, in_a_row, anywhere = tee(_having(self._of(among), words), 3)
        phrase = f"{_GAP}+".join(map(_any_spelling, split_words(search))) + "(?![A-Z0-9])"
        ranked = chain(
            self._named(search),
            filter(re.compile(f"\t{phrase}").search, starting),
            filter(re.compile(f"[^A-Z0-9]{phrase}").search, in_a_row),
            anywhere,
        )
        seen = set()
        for text in ranked:
            if (cnpj := text[:14]) not in seen and (among is None or cnpj in among):
                seen.add(cnpj)
                yield cnpj

    def matching(self, search: str, among: Collection[str] | None = None) -> set[str]:
        """The same in no order, which costs less."""
        words = _words(search := without_cpf(search))
        found = chain(self._named(search), _having(self._of(among), words)) if words else ()
        cnpjs = {text[:14] for text in found}
        return cnpjs if among is None else cnpjs.intersection(among)

    def _of(self, among: Collection[str] | None) -> Collection[str]:
        return self._texts.values() if among is None else [self._texts[c] for c in sorted(among)]

    def _named(self, search: str) -> list[str]:
        """Of names that differ only in case, accents or punctuation, the one as typed is first."""
        first, *rest = split_words(search)
        keys = (compact("".join([word, *rest])) for word in (first, *other_spellings(first)))
        found = (entry for key in keys for entry in self._exact.get(key, ()))
        ranked = sorted(
            (" ".join(name.split()) != search, split_words(name) != [first, *rest], text)
            for text, name in found
        )
        return [text for *_, text in ranked]


def whole_cnpj(search: str) -> str | None:
    """Such a search names one station, and needs no index."""
    return cnpj if is_valid(cnpj := compact(search)) else None


def _words(search: str) -> list[str]:
    text = _PUNCTUATED_NUMBER.sub(lambda found: compact(found[0]), ascii_upper(search))
    words = split_words(_NUMBER_SIGN.sub("", text))
    if len(search) > MAX_SEARCH_CHARACTERS or len(words) > MAX_SEARCH_WORDS:
        raise InputError(
            f"a search takes at most {MAX_SEARCH_WORDS} words and "
            f"{MAX_SEARCH_CHARACTERS} characters"
        )
    return words


def _having(texts: Collection[str], words: list[str]) -> Iterator[str]:
    if len(words) == 1 and len(digits := words[0]) == _CEP_PREFIX_DIGITS and digits.isdigit():
        starts = re.compile(f"(?:.{{{_CEP_AT}}})?{digits}").match
        return iter(
            sorted({*filter(starts, _containing(texts, digits)), *_with_word(texts, digits)})
        )
    found = iter(texts)
    # The dearer tests are tried on the stations that the plain, long words leave.
    for word in sorted(words, key=lambda w: (bool(other_spellings(w)), w.isdigit(), -len(w))):
        found = _with_word(found, word)
    return found


def _containing(texts: Iterable[str], part: str) -> Iterator[str]:
    kept, tested = tee(texts)
    return compress(kept, map(contains, tested, repeat(part)))


def _with_word(texts: Iterable[str], word: str) -> Iterator[str]:
    """A word may be part of a word, but a short form and a house number must be whole."""
    if number := _HOUSE_NUMBER.fullmatch(word):
        digits, letter = str(int(number[1])), number[2]
        thousands, units = digits[:-3], digits[-3:]
        spelled = f"{thousands}[.]?{units}" if thousands else units
        whole = f"(?<![0-9])(?<![0-9][.])0*{spelled}(?![0-9]|[.][0-9]{{3}})"
        find = re.compile(whole + (f"[ -]?{letter}" if letter else "")).search
        return (text for text in _containing(texts, units) if find(text, _WORDS_AT))
    if others := other_spellings(word):
        find = re.compile(f"[^A-Z0-9](?:{'|'.join(others)})(?![A-Z0-9])").search
        return (text for text in texts if word in text or find(text))
    return _containing(texts, word)


def _any_spelling(word: str) -> str:
    return f"(?:{'|'.join([word, *other_spellings(word)])})"
