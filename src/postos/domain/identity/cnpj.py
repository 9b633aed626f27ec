"""The CNPJ, Brazil's company number: twelve digits or letters, then two check digits."""

import re
from functools import lru_cache
from operator import mul

from postos.domain.errors import InputError
from postos.domain.text import plain_digits

_SHAPE = re.compile(r"[0-9A-Z]{12}[0-9]{2}")
_MASK = re.compile(r"[./\-\s]")
_SCIENTIFIC = re.compile(r"\d(?:[.,]\d+)?E\+\d+", re.IGNORECASE)
_CPF_IN_TEXT = re.compile(r"(?<!\d)\d{3}([. ]?)\d{3}\1\d{3}[-./ ]?\d\d(?!\d)")
_MASKED_CPF = "***.***.***-**"
_CPF = re.compile(r"\d{3}\.?\d{3}\.?\d{3}-\d\d")
_SPREADSHEET_WRAPPING = re.compile(r"""^'|^="(.*)"$|^(\d{12,14})[.,]0+$""")
_WEIGHTS = (6, 5, 4, 3, 2, 9, 8, 7, 6, 5, 4, 3, 2)
_FIRST_WEIGHTS = _WEIGHTS[1:]
_VALUES = bytes((code - ord("0")) % 256 for code in range(256))
_DIGIT_BY_REMAINDER = "00987654321"


def _check_digit(characters: str, weights: tuple[int, ...]) -> str:
    values = characters.encode().translate(_VALUES)
    return _DIGIT_BY_REMAINDER[sum(map(mul, values, weights)) % 11]


def with_check_digits(base: str) -> str:
    """The full CNPJ that starts with these twelve characters."""
    first = base + _check_digit(base, _FIRST_WEIGHTS)
    return first + _check_digit(first, _WEIGHTS)


@lru_cache(maxsize=65_536)  # a build meets each station several times
def is_valid(cnpj: str) -> bool:
    """Whether the text is a bare, upper-case CNPJ whose check digits hold."""
    # All zeros passes the arithmetic, but it is a placeholder that names no company.
    return (
        _SHAPE.fullmatch(cnpj) is not None
        and with_check_digits(cnpj[:12]) == cnpj
        and cnpj != "00000000000000"
    )


def parse_cnpj(text: str) -> str:
    """The bare CNPJ in masked, lower-case or spreadsheet-damaged text."""
    if is_valid(text):
        return text
    text = plain_digits(_SPREADSHEET_WRAPPING.sub(r"\1\2", text.strip()))
    if _SCIENTIFIC.fullmatch(text):
        raise InputError(
            f"CNPJ {text[:40]!r} was rounded by a spreadsheet",
            "format the column as text and save again",
        )
    bare = _MASK.sub("", text).upper()
    if bare.isascii() and bare.isdigit() and len(bare) < 14 and not _CPF.fullmatch(text):
        padded = bare.zfill(14)
        # Branches count from 0001, which rules out most short numbers that pass by chance.
        if is_valid(padded) and padded[8:12] != "0000":
            return padded
    if not _SHAPE.fullmatch(bare):
        raise InputError(f"CNPJ {text[:40]!r} is not 12 digits or letters and 2 check digits")
    if not is_valid(bare):
        raise InputError(f"CNPJ {text[:40]!r} fails its check digits")
    return bare


@lru_cache(maxsize=65_536)  # a table gives each station several rows
def cnpj_or_none(text: str) -> str | None:
    try:
        return parse_cnpj(text)
    except InputError:
        return None


def parse_cnpj_root(text: str) -> str:
    """The eight characters that a company's CNPJs share, given alone or in one of them."""
    bare = _MASK.sub("", text).upper()
    if len(bare) >= 12 and bare[-2:].isdigit():
        return parse_cnpj(text)[:8]
    root = bare.zfill(8) if bare.isdigit() else bare
    # A name such as IPIRANGA has a root's shape, and would find nothing without saying why.
    if not _SHAPE.fullmatch(f"{root}000100") or root.isalpha():
        raise InputError(
            f"company {text[:40]!r} is not a CNPJ or its first 8 characters",
            "use search for a name",
        )
    return root


def is_cpf(digits: str) -> bool:
    """Whether these are the eleven digits of a person's number, check digits and all."""
    return (
        len(digits) == 11
        and digits.isascii()
        and digits.isdigit()
        and all(_check_digit(digits[:n], tuple(range(n + 1, 1, -1))) == digits[n] for n in (9, 10))
    )


def without_cpf(text: str) -> str:
    """A sole trader's legal name ends with the owner's CPF, which is personal data."""
    return _CPF_IN_TEXT.sub(_MASKED_CPF, text)


def without_valid_cpf(text: str) -> str:
    """For free text, where eleven digits are as often a telephone or an OpenStreetMap id."""
    return _CPF_IN_TEXT.sub(
        lambda found: _MASKED_CPF if is_cpf(re.sub(r"\D", "", found[0])) else found[0], text
    )
