"""Text as it is compared: without case, accents or punctuation."""

import re
import unicodedata

_MARKS = bytes(code for code in range(128) if not chr(code).isalnum())
_MARKS_AS_SPACES = bytes.maketrans(_MARKS, b" " * len(_MARKS))
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_WEB_PAGE = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|!--|html|head|body)", re.IGNORECASE)


def ascii_upper(text: str) -> str:
    """Capitals without accents; punctuation stays."""
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", _DASHES.sub("-", text))
        text = decomposed.encode("ascii", "ignore").decode()
    return text.upper()


def split_words(text: str) -> list[str]:
    return ascii_upper(text).encode().translate(_MARKS_AS_SPACES).decode().split()


def fold(text: str) -> str:
    """Capital ASCII words, single-spaced: `São  João-del-Rei` gives `SAO JOAO DEL REI`."""
    return " ".join(split_words(text))


def compact(text: str) -> str:
    """Letters and digits only, for names in which spacing is not reliable."""
    return ascii_upper(text).encode().translate(None, _MARKS).decode()


def is_web_page(head: bytes) -> bool:
    return _WEB_PAGE.match(head) is not None
