"""Names of businesses and streets: the words that tell one from another, or mean a fuel station.

POSTO alone is any kind of post: health, police, tax, car wash. The words beside it decide.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from importlib import resources
from itertools import filterfalse

import msgspec
from rapidfuzz.distance import OSA

from postos.domain.identity.cnpj import without_cpf
from postos.domain.policy import CACHED_TEXTS, is_many
from postos.domain.text import fold, split_words

FUEL_HINT = r"(?i)P.{1,3}STO|BUST|GA[SZ]OL|PETR"
"""Found in every name that `is_fuel_name` accepts, so that a scan can discard the rest in bulk."""

_FUEL = r"(?:CO[MN]BUST[IE]\w*|COMBUST|GA[SZ]OLINAS?|DERIVADOS DE PETROLEO)"
_SELLS_FUEL = re.compile(rf"\b(?:{_FUEL}|AUTO ?POSTOS?)\b")
_POST = re.compile(r"\bPOSTOS?\b")
_POST_OF_SOMETHING_ELSE = re.compile(
    r"\bPOSTOS? DE "
    r"(?!(?:SERVICOS?|ABASTECIMENTOS?|GNV|GAS NATURAL|PETROLEO|DIESEL|ETANOL|ALCOOL)\b)"
)
# BORRACHARIA DO POSTO is a neighbour, and PECAS PARA POSTOS a supplier. Either would make the
# station itself look like a tie.
_BESIDE_A_STATION = re.compile(
    r"\b(?:DOS?|NO|AO|ANEXO|EX|PARA|PRA|P|EM|(?<!REDE )DE) (?:AUTO ?)?POSTOS?\b"
)
_NOT_SELLING = frozenset(
    "ABANDONADO ANTIGO DEMOLIDO DESATIVADO DESATIVADA FECHADO INATIVO VAGO VAZIO "
    "DEPOSITO DISTRIBUIDORA ESCRITORIO GARAGEM REFINARIA TRANSPORTADORA TRR".split()
)
_OTHER_POSTS = frozenset(
    "SAUDE MEDICO ODONTOLOGICO ENFERMAGEM PSF ESF UBS SUS VACINACAO COLETA LABORATORIO FARMACIA "
    "POLICIA POLICIAL POLICIAMENTO PM PRF MILITAR GUARDA SEGURANCA BOMBEIRO BOMBEIROS SALVA "
    "FISCAL FISCALIZACAO PEDAGIO PESAGEM DETRAN INSS CORREIO CORREIOS ELEITORAL INDIGENA FUNAI "
    "IBGE CENSO INCRA IBAMA EMATER SINE SEBRAE PROCON PREFEITURA MUNICIPAL CARTORIO RECEITA "
    "ATENDIMENTO AVANCADO BANCARIO BANCO BRADESCO TELEFONICO TELEFONE COMUNITARIO TAXI MOTOTAXI "
    "AGUA ARTESIANO ARTEZIANO MOLAS LAVAGEM AUTORIZADO".split()
)


class _WordLists(msgspec.Struct):
    generic: frozenset[str]
    """Said of any fuel station or company."""
    signs: frozenset[str]
    common: frozenset[str]
    """Too frequent to identify a station alone."""
    numerals: dict[str, str]
    street_titles: frozenset[str]
    common_in_streets: frozenset[str]
    """Besides `common`: names and words that many streets of any town share."""


_WORDS = msgspec.json.decode(
    (resources.files("postos.domain") / "data" / "name_words.json").read_bytes(), type=_WordLists
)
GENERIC_WORDS = _WORDS.generic
_IGNORED = GENERIC_WORDS | _WORDS.signs
_SAME_SOUND = str.maketrans("YZWK", "ISVC")
_SILENT = re.compile(r"([A-Z])(?=\1)|(?<![CLN])H")
_NASAL_M = re.compile(r"M(?![AEIOU])")
_CORPORATION = re.compile(r"S[/.]A\b")
_ROAD_CODE = re.compile(r"BR[ -](?=\d)")
_GLUED = re.compile(r"\b(Rede|Posto|Auto)(?=[A-Z][a-z])")
_DIGITS = re.compile(r"\d+")
_LETTERS_PER_TYPO = 8
_MAX_TYPOS = 2
_LETTERS_FOR_TYPO_IN_WORD = 5
_MAX_DROPPED_WORDS = 2
LEGAL_FORMS = ("LTDA", "LTD", "LIMITADA", "EIRELI", "ME", "EPP", "SA", "S A")
_ENDING_LEGAL_FORMS = re.compile(rf"(?: (?:{'|'.join(LEGAL_FORMS)}))+$")


class Name(msgspec.Struct, frozen=True, gc=False, array_like=True):
    key: str
    """Equal for two spellings of one name, however spaced."""
    rare_words: tuple[str, ...]
    words: tuple[str, ...]
    is_distinctive: bool
    """Whether the name could identify a station with no other evidence."""
    is_network: bool
    """Whether it says that it is a chain's."""


@lru_cache(maxsize=65_536)
def _sound(word: str) -> str:
    """One spelling for words that sound alike: SOUZA and SOUSA, CAMATTA and CAMATA."""
    if len(word) < 4:
        return word
    word = _SILENT.sub("", word.replace("PH", "F").translate(_SAME_SOUND))
    return _NASAL_M.sub("N", word) if "M" in word else word


_COMMON = frozenset(map(_sound, _WORDS.common))
_COMMON_IN_STREETS = _COMMON.union(map(_sound, _WORDS.common_in_streets | _WORDS.street_titles))
_SAINTS = frozenset(map(_sound, ("SAO", "SANTO", "SANTA", "NOSSA")))


def parse_name(text: str, town: str = "") -> Name | None:
    """None if the text holds only generic words. The town's own name identifies nobody in it."""
    # A release masks it, and a directory restored from one must match alike.
    text = without_cpf(text)
    if "BR" in text or "/" in text or "." in text:
        text = _ROAD_CODE.sub("BR", _CORPORATION.sub("", text))
    written = split_words(text if text.isupper() else _GLUED.sub(r"\1 ", text))
    telling = tuple(filterfalse(_IGNORED.__contains__, written))
    return _name(telling, town, "REDE" in written or "GRUPO" in written) if telling else None


@lru_cache(maxsize=CACHED_TEXTS)
def _name(written: tuple[str, ...], town: str, is_network: bool) -> Name:
    words = own = tuple(map(_name_word, written))
    town_words = _town_words(town)
    if not set(town_words).isdisjoint(words):
        if len(words) > len(town_words) and words[-len(town_words) :] == town_words:
            words = words[: -len(town_words)]
        own = tuple([word for word in words if word not in town_words])
    key = "".join(words)
    uncommon = [word for word in own if word not in _COMMON and not word.isdigit()]
    rare = tuple([word for word in uncommon if len(word) > 2])
    is_distinctive = len(key) > 1 and bool(uncommon or len(own) > 1) and not is_network
    return Name(key, rare, words, is_distinctive, is_network)


def _name_word(word: str) -> str:
    return _WORDS.numerals.get(word) or _sound(word)


@lru_cache(maxsize=8192)
def _town_words(town: str) -> tuple[str, ...]:
    return tuple(_name_word(word) for word in split_words(town) if word not in _IGNORED)


def share_rare_word(one: Name, other: Name) -> bool:
    return not set(one.rare_words).isdisjoint(other.rare_words)


def one_contains_other(one: Name, other: Name) -> bool:
    """CAMATTA and IRMAOS CAMATTA; never by common words alone."""
    return share_rare_word(one, other) and (
        set(one.words).issubset(other.words) or set(other.words).issubset(one.words)
    )


@lru_cache(maxsize=CACHED_TEXTS)
def loose_street_key(street_key: str) -> str:
    """A street key by sound and without titles, which writers add and drop freely."""
    words = street_key.split()
    while len(words) > 2 and words[0] in _WORDS.street_titles:
        del words[0]
    return " ".join(map(_sound, words))


def nearly_same_street(one: str, other: str) -> bool:
    """Whether two loose keys differ by a slip of the pen or a dropped middle name."""
    if one[:1] != other[:1] or _DIGITS.findall(one) != _DIGITS.findall(other):
        return False
    short, long = sorted((one.split(), other.split()), key=len)
    if [word for word in short if len(word) == 1] != [word for word in long if len(word) == 1]:
        return False
    if 1 < len(short) < len(long) and short[-1] == long[-1] and set(short) <= set(long):
        return _is_telling(short)
    typos = min(min(len(one), len(other)) // _LETTERS_PER_TYPO, _MAX_TYPOS)
    return OSA.distance("".join(short), "".join(long), score_cutoff=typos) <= typos


@lru_cache(maxsize=CACHED_TEXTS)
def rare_street_words(key: str) -> frozenset[str]:
    return frozenset(w for w in key.split() if len(w) > 3 and w.isalpha()) - _COMMON_IN_STREETS


def _is_telling(words: list[str]) -> bool:
    """JOAO SILVA could be any of a dozen Joãos, and SAO PAULO is not SAO VICENTE DE PAULO."""
    return words[0] not in _SAINTS and (len(words) > 2 or bool(rare_street_words(" ".join(words))))


def is_abridged_street(one: str, other: str) -> bool:
    """Whether a loose key is the other but for a title or a name at either end, or for initials."""
    if rare_street_words(one).isdisjoint(rare_street_words(other)):
        return False
    short, long = sorted((one.split(), other.split()), key=len)
    if len(long) > len(short) + _MAX_DROPPED_WORDS or not _is_telling(short):
        return False
    if sum(len(word) > 1 for word in short) < 2:
        return False
    remaining = iter(long)
    return all(any(_is_same_word(word, full) for full in remaining) for word in short)


def _is_same_word(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    if not long.isalpha():
        return one == other
    if len(short) < _LETTERS_FOR_TYPO_IN_WORD:
        return one == other or (long.startswith(short) and short not in _COMMON_IN_STREETS)
    return OSA.distance(short, long, score_cutoff=1) <= 1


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


def company_key(legal_name: str) -> str:
    """Without the legal form, which a company changes and a file abbreviates."""
    return _ENDING_LEGAL_FORMS.sub("", fold(legal_name)).replace(" ", "")


def loose_names(cnpjs_and_names: Iterable[tuple[str, str]]) -> str:
    """A company's branches share their CNPJ's root and their name. Why these do not, or nothing."""
    by_root: dict[str, list[str]] = defaultdict(list)
    for cnpj, name in cnpjs_and_names:
        by_root[cnpj[:8]].append(name)
    every = [name for names in by_root.values() for name in names]
    # Sorting parts the repeats of a name from their root, and leaves as many of them.
    if 2 * (len(every) - len(set(every))) < len(every) - len(by_root):
        return ""
    chains = [names for names in by_root.values() if names[1:]]
    mixed = sum(_are_unrelated(*names[:2]) for names in chains)
    if not is_many(mixed, len(chains), share=0.5):
        return ""
    return (
        f"the branches of {mixed:,} of {len(chains):,} companies differ in their legal_name, so "
        "the column of CNPJs or of names was probably sorted alone"
    )


def _are_unrelated(text: str, other_text: str) -> bool:
    if text == other_text or not ((one := parse_name(text)) and (other := parse_name(other_text))):
        return False
    return one.key != other.key and not share_rare_word(one, other)
