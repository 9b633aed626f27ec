"""Which establishment names, as census takers wrote them, mean a fuel station.

POSTO alone is any kind of post: health, police, tax, car wash. The words beside it decide.
"""

import re

from postos.domain.text import fold

FUEL_HINT = r"(?i)P.{1,3}STO|BUST|GA[SZ]OL|PETR"
"""Found in every name that `is_fuel_name` accepts, so that a scan can discard the rest in bulk."""

_FUEL = r"(?:CO[MN]BUST[IE]\w*|COMBUST|GA[SZ]OLINAS?|DERIVADOS DE PETROLEO)"
_SELLS_FUEL = re.compile(rf"\b(?:{_FUEL}|AUTO ?POSTOS?)\b")
_POST = re.compile(r"\bPOSTOS?\b")
_POST_OF_SOMETHING_ELSE = re.compile(
    r"\bPOSTOS? DE (?!(?:SERVICOS?|ABASTECIMENTOS?|GNV|GAS NATURAL|DIESEL|ETANOL|ALCOOL)\b)"
)
# As in BORRACHARIA DO POSTO: a neighbour, which would make the station itself look like a tie.
_BESIDE_A_STATION = re.compile(r"\b(?:DO|NO|AO|ANEXO|EX) (?:AUTO ?)?POSTO\b")
_NOT_SELLING = frozenset(
    "ABANDONADO ANTIGO DEMOLIDO DESATIVADO DESATIVADA FECHADO INATIVO VAGO VAZIO "
    "DEPOSITO DISTRIBUIDORA ESCRITORIO GARAGEM REFINARIA TRANSPORTADORA TRR".split()
)
_OTHER_POSTS = frozenset(
    "SAUDE MEDICO ODONTOLOGICO ENFERMAGEM PSF ESF UBS SUS VACINACAO COLETA LABORATORIO FARMACIA "
    "POLICIA POLICIAL POLICIAMENTO PM PRF MILITAR GUARDA SEGURANCA BOMBEIRO BOMBEIROS SALVA "
    "FISCAL FISCALIZACAO PEDAGIO PESAGEM DETRAN INSS CORREIO CORREIOS ELEITORAL INDIGENA FUNAI "
    "ATENDIMENTO AVANCADO BANCARIO BANCO BRADESCO TELEFONICO TELEFONE COMUNITARIO TAXI MOTOTAXI "
    "AGUA ARTESIANO ARTEZIANO MOLAS LAVAGEM AUTORIZADO".split()
)


def is_fuel_name(name: str) -> bool:
    text = fold(name)
    words = text.split()
    if not _NOT_SELLING.isdisjoint(words) or _BESIDE_A_STATION.search(text):
        return False
    if _SELLS_FUEL.search(text):
        return True
    return (
        _POST.search(text) is not None
        and _OTHER_POSTS.isdisjoint(words)
        and not _POST_OF_SOMETHING_ELSE.search(text)
    )
