"""Fuels as people ask for them."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from postos.domain.filters import split_values
from postos.domain.text import fold

_PHRASES = {"GAS NATURAL VEICULAR": "GNV", "GAS NATURAL": "GNV", "S 10": "S10", "S 500": "S500"}
_WORDS = {
    "CNG": "GNV",
    "ALCOOL": "ETANOL",
    "ETHANOL": "ETANOL",
    "GASOLINE": "GASOLINA",
    "PETROL": "GASOLINA",
    "ADITIVADO": "ADITIVADA",
}
_AVIATION_OR_MARINE = frozenset("AVIACAO AVGAS GAV JET QAV DMA DMB MGO MARITIMO".split())


@lru_cache(maxsize=1024)
def product_words(text: str) -> frozenset[str]:
    """A request matches a product when its words are a subset of the product's."""
    name = fold(text)
    for phrase, word in _PHRASES.items():
        name = name.replace(phrase, word)
    return frozenset(_WORDS.get(word, word) for word in name.split())


def products_named(requests: Iterable[str], names: Sequence[str]) -> list[str]:
    """Those of `names` that any request asks for."""
    found: set[str] = set()
    for request in requests:
        parts = [product_words(part) for part in split_values([request])]
        whole = product_words(request)
        # "diesel, s10" is one fuel; "gasolina comum, gasolina aditivada" repeats a word.
        if sum(map(len, parts)) == len(whole) and _having(whole, names):
            parts = [whole]
        found.update(name for words in parts for name in _having(words, names))
    return sorted(found)


def is_aviation_or_marine(name: str) -> bool:
    return not _AVIATION_OR_MARINE.isdisjoint(product_words(name))


def _having(words: frozenset[str], names: Sequence[str]) -> list[str]:
    return [name for name in names if words and words <= product_words(name)]
