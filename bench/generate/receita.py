"""Receita's Estabelecimentos: zipped latin-1, all quoted, with NULs and quoted separators."""

import random
from collections.abc import Sequence
from pathlib import Path

from bench.generate.archive import interleaved, write_zip
from bench.generate.words import invented
from postos.domain.identity.cnpj import with_check_digits
from postos.domain.places.evidence import ReceitaEstablishment

DISTINCT_FILLER_ROWS = 100_000
PHONE, EMAIL = "55550123", "CONTATO@EXAMPLE.COM"
"""Every planted row has these, so that a test can look for them where they must not be."""

_STATUS_CODES = {"nula": "01", "ativa": "02", "suspensa": "03", "inapta": "04", "baixada": "08"}
_COMPLEMENTS = ("",) * 120 + ("CASA", "SALA 2", "LOJA A; FUNDOS", "TÉRREO") * 20
_RARE_DIRT = ("SALA\0 2", "BLOCO\nB", 'GALPÃO "C"', "FUNDOS\\")


def write_receita(
    path: Path,
    planted: Sequence[ReceitaEstablishment],
    filler_rows: int,
    seed: int,
    partition: int = 0,
) -> None:
    rng = random.Random(seed)
    taken = {entry.cnpj for entry in planted}
    pool = [_filler(rng, taken) for _ in range(min(filler_rows, DISTINCT_FILLER_ROWS))]
    blocks = interleaved([row(entry) for entry in planted], pool, filler_rows)
    write_zip(path, f"K3241.K03200Y{partition}.D61010.ESTABELE", blocks)


def row(
    entry: ReceitaEstablishment, activities: str = "4732600", phone: str = PHONE, email: str = EMAIL
) -> bytes:
    cnpj, opened = entry.cnpj, entry.opened_on.replace("-", "")
    kind, _, street = entry.street.partition(" ")
    fields = (
        *(cnpj[:8], cnpj[8:12], cnpj[12:], "1", entry.trade_name, _STATUS_CODES[entry.status]),
        *(opened, "00", "", "", opened, "4731800", activities, kind, street, entry.number),
        *(entry.complement, entry.district, entry.postal_code, entry.uf),
        *(entry.municipality_code_receita, "11", phone, "", "", "", "", email, "", ""),
    )
    line = ";".join('"' + field.replace('"', '""') + '"' for field in fields)
    return f"{line}\n".encode("latin-1")


def _filler(rng: random.Random, taken: set[str]) -> bytes:
    # A branch number that stations do not have, so that filler is never a station of another file.
    while (cnpj := with_check_digits(f"{rng.randrange(10**8):08}9{rng.randrange(10):03}")) in taken:
        pass
    entry = ReceitaEstablishment(
        cnpj=cnpj,
        trade_name=invented(rng) if rng.random() < 0.4 else "",
        status=rng.choice(("ativa", "baixada", "baixada", "inapta")),
        opened_on=f"{rng.randint(1970, 2026)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
        street=f"{rng.choice(('RUA', 'AVENIDA', 'PRAÇA'))} {invented(rng)}",
        number=str(rng.randint(1, 3000)),
        complement=rng.choice(_RARE_DIRT if rng.random() < 0.0005 else _COMPLEMENTS),
        district=invented(rng, 1),
        postal_code=f"{rng.randrange(10**6, 10**8):08}",
        uf=rng.choice(("SP", "MG", "RJ", "BA", "PR", "RS")),
        municipality_code_receita=f"{rng.randrange(10**4):04}",
    )
    activities = ",".join(
        str(4_500_000 + 997 * rng.randrange(500)) for _ in range(rng.randrange(4))
    )
    email = f"{invented(rng, 1)}@EXAMPLE.COM" if rng.random() < 0.7 else ""
    return row(entry, activities, str(rng.randrange(10**7, 10**8)), email)
