"""CNEFE as IBGE publishes it: zipped CSV, unquoted, with CRLF and stray quotes."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from bench.generate.archive import interleaved, write_zip
from bench.generate.streets import BLOCKS, Street
from bench.generate.words import invented
from postos.domain.places.evidence import CnefePoint
from postos.domain.text import ascii_upper

HEADER = (
    "COD_UNICO_ENDERECO;COD_UF;COD_MUNICIPIO;COD_DISTRITO;COD_SUBDISTRITO;COD_SETOR;NUM_QUADRA;"
    "NUM_FACE;CEP;DSC_LOCALIDADE;NOM_TIPO_SEGLOGR;NOM_TITULO_SEGLOGR;NOM_SEGLOGR;NUM_ENDERECO;"
    "DSC_MODIFICADOR;"
    + "".join(f"NOM_COMP_ELEM{n};VAL_COMP_ELEM{n};" for n in range(1, 6))
    + "LATITUDE;LONGITUDE;NV_GEO_COORD;COD_ESPECIE;DSC_ESTABELECIMENTO;"
    "COD_INDICADOR_ESTAB_ENDERECO;COD_INDICADOR_CONST_ENDERECO;COD_INDICADOR_FINALIDADE_CONST;"
    "COD_TIPO_ESPECI\r\n"
).encode()
DISTINCT_FILLER_ROWS = 200_000
NEIGHBOURS_SHARE = 0.5
"""Of the filler, what lies in the district and CEP of a generated street and so is read."""

_SPECIES_WEIGHTS = (816, 1, 36, 2, 2, 105, 32, 6)
_LEVEL_WEIGHTS = (900, 70, 20, 8, 1, 1)
_BUSINESSES = (
    "BAR",
    "MERCADO",
    "OFICINA",
    "SALAO",
    "LOJA",
    "VAGO",
    "DEPOSITO",
    'BAR "DO',
    "IGREJA",
)
_DECOYS = ("POSTO DE SAUDE", "POSTO POLICIAL", "BORRACHARIA DO POSTO")


def write_cnefe(
    path: Path,
    planted: Sequence[CnefePoint],
    filler_rows: int,
    seed: int,
    municipalities: Sequence[str] = (),
    homes: Iterable[CnefePoint] = (),
    streets: Mapping[str, Sequence[Street]] | None = None,
) -> None:
    """The filler is shared among `municipalities`, by default those of the planted rows."""
    codes = municipalities or sorted(point.municipality_ibge for point in planted)
    distinct = min(filler_rows, DISTINCT_FILLER_ROWS)
    pool = list(islice(_filler(random.Random(seed), codes, distinct, streets or {}), distinct))
    rows = [*map(planted_row, planted), *(planted_row(home, species=1) for home in homes)]
    rows.sort(key=lambda row: row.split(b";", 3)[2])
    blocks = interleaved(rows, pool, filler_rows)
    write_zip(path, f"{path.stem}.csv", chain([HEADER], blocks))


def planted_row(point: CnefePoint, species: int = 6) -> bytes:
    number, hyphen, rest = point.number.partition("-")
    modifier = hyphen + rest if number else "SN"
    if point.km is not None and not number:
        number, modifier = "0", f"KM {point.km:g}"
        if point.km.is_integer() and point.km:
            number, modifier = f"{point.km:g}", "KM"
    kind, _, name = point.street.partition(" ")
    return (
        f"{point.address_id};{_area(point.municipality_ibge, 1)};1;1;{point.postal_code};"
        f"{point.district};{kind};;{name};{number or 0};{modifier};;;;;;;;;;;"
        f"{point.latitude:.6f};{point.longitude:.6f};{point.level};{species};{point.name};1;;;\r\n"
    ).encode()


def _area(code: str, sector: int) -> str:
    return f"{code[:2]};{code};{code}05;{code}0500;{code}0500{sector:04}P"


def _filler(
    rng: random.Random, codes: Sequence[str], rows: int, streets: Mapping[str, Sequence[Street]]
) -> Iterator[bytes]:
    """Block faces of a few addresses each, so that the text is not too easy to compress."""
    made = 0
    while True:
        code = codes[made * len(codes) // rows]
        area = f"{rng.randrange(10**7, 10**8)};JARDIM {invented(rng, 1)}"
        origin = rng.uniform(-30, -3), rng.uniform(-60, -38)
        if code in streets and rng.random() < NEIGHBOURS_SHARE:
            street = rng.choice(streets[code])
            area = f"{street.postal_code};{ascii_upper(street.district)}"
            origin = street.point_at(rng.random() * BLOCKS)
        face = (
            f"{_area(code, rng.randrange(999))};{rng.randint(1, 30)};{rng.randint(1, 8)};"
            f"{area};"
            f"{rng.choice(('RUA', 'RUA', 'AVENIDA'))};{rng.choice(('', '', 'DOUTOR'))};"
            f"{invented(rng)}"
        )
        first_number = int(rng.expovariate(1 / 400))
        for door in range(rng.randint(1, 9)):
            made += 1
            address_id = rng.randrange(3 * 10**8, 10**9)
            yield f"{address_id};{face};{_door(rng, origin, first_number + 10 * door)}\r\n".encode()


def _door(rng: random.Random, origin: tuple[float, float], number: int) -> str:
    species = rng.choices(range(1, 9), _SPECIES_WEIGHTS)[0]
    level = rng.choices(range(1, 7), _LEVEL_WEIGHTS)[0]
    numbered = f"{number + rng.randrange(10)};" if rng.random() < 0.76 else "0;SN"
    complement = f"APARTAMENTO;{rng.randrange(400)}" if rng.random() < 0.25 else ";"
    point = ";".join(f"{degrees + rng.random() / 500:.6f}" for degrees in origin)
    name = ""
    if species == 6:
        is_decoy = rng.random() < 0.005
        name = f"{rng.choice(_DECOYS if is_decoy else _BUSINESSES)} {invented(rng, 1)}"
    indicators = ";;;101" if species == 1 else "1;;;"
    return f"{numbered};{complement};;;;;;;;;{point};{level};{species};{name};{indicators}"
