"""Free text as SQL conditions: a word may be part of a word, but a number is a whole number."""

import re
from functools import reduce
from operator import add

from sqlalchemy import ColumnElement, false, func, or_

from postos.directory.stores.schema import station_versions
from postos.domain.cnpj import is_valid
from postos.domain.errors import InputError
from postos.domain.text import ascii_upper, compact, split_words

MAX_SEARCH_WORDS, MAX_SEARCH_CHARACTERS = 20, 500

_versions = station_versions.c
_PUNCTUATED_NUMBER = re.compile(
    r"\b(?=\S*\d)\w{2}\.\w{3}\.\w{3}\b(?:/\w{1,4}(?:-\d{1,2})?)?"  # a CNPJ, or its start
    r"|\b\d{8}/\d{1,4}(?:-\d{1,2})?"  # the same without dots
    r"|\b\d{2}\.?\d{3}-\d{3}\b"  # a CEP
    r"|\b\d{1,2}\.\d{3}\b"  # thousands
)
_NUMBER_SIGN = re.compile(r"\b(?:N|NO|NUM|NUMERO)\.? ?(?=\d+\b)")
# Longer runs of digits can only be parts of a CNPJ or a CEP.
_HOUSE_NUMBER = re.compile(r"(\d{1,5})([A-Z]?)")
_CEP_PREFIX_DIGITS = 5
# `search_text` has lost the dot that tells 1.120 from 120, and holds the CNPJ and the CEP.
_NUMBERED_FIELDS = ("address", "complement", "district", "legal_name", "trade_name", "brand")
_AS_PUBLISHED = reduce(add, [func.coalesce(_versions[name], "") + " " for name in _NUMBERED_FIELDS])


def mentions(search: str) -> list[ColumnElement[bool]]:
    """Every word is in the station's names, address, brand or CNPJ."""
    if len(search) > MAX_SEARCH_CHARACTERS or len(words := _words(search)) > MAX_SEARCH_WORDS:
        raise InputError(
            f"a search takes at most {MAX_SEARCH_WORDS} words and "
            f"{MAX_SEARCH_CHARACTERS} characters"
        )
    if is_valid(cnpj := compact(search)):
        return [_versions.cnpj == cnpj]
    if len(words) == 1 and len(digits := words[0]) == _CEP_PREFIX_DIGITS and digits.isdigit():
        starts = (_versions[name].startswith(digits) for name in ("cnpj", "postal_code"))
        return [or_(_has_word(digits), *starts)]
    # Numbers cost more, so they are tried on the stations that the words leave.
    return [_has_word(word) for word in sorted(words, key=str.isdigit)] or [false()]


def _words(search: str) -> list[str]:
    text = _PUNCTUATED_NUMBER.sub(lambda found: compact(found[0]), ascii_upper(search))
    return split_words(_NUMBER_SIGN.sub("", text))


def _has_word(word: str) -> ColumnElement[bool]:
    number = _HOUSE_NUMBER.fullmatch(word)
    if number is None:
        return _versions.search_text.contains(word)
    digits, letter = str(int(number[1])), number[2]
    thousands, units = digits[:-3], digits[-3:]
    spelled = f"{thousands}[.]?{units}" if thousands else units
    whole = f"(?<![0-9])(?<![0-9][.])0*{spelled}(?![0-9]|[.][0-9]{{3}})"
    suffix = f"[ -]?[{letter}{letter.lower()}]" if letter else ""
    return _versions.search_text.contains(units) & _AS_PUBLISHED.regexp_match(whole + suffix)
