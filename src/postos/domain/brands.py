"""Brands as drivers and mappers say them. ANP lists the distributor, not the sign."""

from functools import lru_cache

from postos.domain.text import fold

UNBRANDED = "BRANCA"

_SIGNS = {
    "BANDEIRA BRANCA": UNBRANDED,
    "SEM BANDEIRA": UNBRANDED,
    "INDEPENDENTE": UNBRANDED,
    "UNBRANDED": UNBRANDED,
    "VIBRA": "PETROBRAS",
    "PETROBRAS": "PETROBRAS",
    "BR": "PETROBRAS",
    "RAIZEN": "SHELL",
    "SABBA": "SHELL",
    "SHELL": "SHELL",
    "IPIRANGA": "IPIRANGA",
    "ALE": "ALE",
    "ALESAT": "ALE",
    "ATEM": "ATEM",
    "ATEMS": "ATEM",
    "TOTAL ENERGIES": "TOTALENERGIES",
}
_COMPANY_WORDS = frozenset(
    "POSTO POSTOS REDE DISTRIBUIDORA COMBUSTIVEIS PETROLEO DERIVADOS DE LTDA S A SA".split()
)


@lru_cache(maxsize=4096)
def brand_key(text: str) -> str:
    """One key for a distributor and its sign: RAIZEN MIME and Shell both give SHELL."""
    words = fold(text).split()
    words = [word for word in words if word not in _COMPANY_WORDS] or words
    name = " ".join(words)
    return _SIGNS.get(name) or (_SIGNS.get(words[0], name) if words else "")
