"""Fuels as people ask for them."""

from functools import lru_cache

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


@lru_cache(maxsize=1024)
def product_words(text: str) -> frozenset[str]:
    """A request matches a product when its words are a subset of the product's."""
    name = fold(text)
    for phrase, word in _PHRASES.items():
        name = name.replace(phrase, word)
    return frozenset(_WORDS.get(word, word) for word in name.split())
