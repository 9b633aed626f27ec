"""Brands as drivers and mappers say them. ANP lists the distributor, not the sign."""

import re
from functools import lru_cache

from postos.domain.text import ascii_upper, fold

UNBRANDED = "BRANCA"

_SIGNS = {
    "BANDEIRA BRANCA": UNBRANDED,
    "SEM BANDEIRA": UNBRANDED,
    "INDEPENDENTE": UNBRANDED,
    "INDEPENDENT": UNBRANDED,
    "UNBRANDED": UNBRANDED,
    "VIBRA": "PETROBRAS",
    "PETROBRAS": "PETROBRAS",
    "BR": "PETROBRAS",
    "RAIZEN": "SHELL",
    "SABBA": "SHELL",
    "SHELL": "SHELL",
    "IPIRANGA": "IPIRANGA",
    "YPIRANGA": "IPIRANGA",
    "ALE": "ALE",
    "ALESAT": "ALE",
    "ATEM": "ATEM",
    "ATEMS": "ATEM",
    "TOTAL ENERGIES": "TOTALENERGIES",
}
_SIGN_SPELLINGS = {"ALE": "ALE", "ATLANTICA": "Atlântica", "TOTALENERGIES": "TotalEnergies"}
_COMPANY_WORDS = frozenset(
    "POSTO POSTOS REDE DISTRIBUIDORA COMBUSTIVEIS PETROLEO DERIVADOS DE LTDA S A SA".split()
)
_REGIONAL = frozenset(
    "ATLANTICA CHARRUA CIAPETRO DISLUB EQUADOR LARCO MAXSUL PETROBAHIA PETROX POTENCIAL RODOIL "
    "SETTA STANG TAURUS TEMAPE TOTALENERGIES".split()
)
KNOWN_BRANDS = _REGIONAL | frozenset(_SIGNS.values()) - {UNBRANDED}
"""Keys that surely name a distributor. Mappers also put a local chain's name in `brand`."""

_SIGN_IN_NAME = re.compile(r"\b(?:SHELL|[IY]PIRANGA|PETROBRAS|ALE|BR(?![\s-]*\d))\b")


@lru_cache(maxsize=4096)
def brand_key(text: str) -> str:
    """One key for a distributor and its sign: RAIZEN MIME and Shell both give SHELL."""
    words = fold(text).split()
    words = [word for word in words if word not in _COMPANY_WORDS] or words
    name = " ".join(words)
    if words and words[0] in _REGIONAL:
        return words[0]
    return _SIGNS.get(name) or (_SIGNS.get(words[0], name) if words else "")


def brand_in_name(text: str) -> str:
    """The brand key in a name such as `Posto Shell Castelinho`; BR 101 is a road."""
    found = _SIGN_IN_NAME.search(ascii_upper(text))
    return _SIGNS[found[0]] if found else ""


@lru_cache(maxsize=4096)
def sign_of(brand: str) -> str | None:
    """The brand as drivers read it, Shell for RAIZEN; None for an unbranded station."""
    key = brand_key(brand)
    if key in ("", UNBRANDED):
        return None
    return _SIGN_SPELLINGS.get(key) or (key.title() if key in KNOWN_BRANDS else brand)
