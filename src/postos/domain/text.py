"""Text as it is compared: without case, accents or punctuation."""

import re
import unicodedata

_NOT_ALPHANUMERIC = re.compile(r"[^A-Z0-9]+")
_DASHES = re.compile("[\u2010-\u2015\u2212]")


def ascii_upper(text: str) -> str:
    """Capitals without accents; punctuation stays."""
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", _DASHES.sub("-", text))
        text = decomposed.encode("ascii", "ignore").decode()
    return text.upper()


def fold(text: str) -> str:
    """Capital ASCII words, single-spaced: `São  João-del-Rei` gives `SAO JOAO DEL REI`."""
    return _NOT_ALPHANUMERIC.sub(" ", ascii_upper(text)).strip()


def compact(text: str) -> str:
    """Letters and digits only, for names in which spacing is not reliable."""
    return _NOT_ALPHANUMERIC.sub("", ascii_upper(text))
