"""CNEFE as IBGE publishes it: zipped CSV, unquoted, with CRLF and stray quotes.

The filler has the proportions of one real town's census, Porto Ferreira's, and repeats nothing.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.generate.archive import write_zip
from bench.generate.streets import BLOCKS, Street
from bench.generate.words import StreetName, invented, invented_streets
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
ROWS_PER_FACE, ROWS_PER_STREET, ROWS_PER_DISTRICT, ROWS_PER_SECTOR = 8, 41, 170, 288
NEIGHBOURS_SHARE = 0.22
"""Of the filler, what lies in the district of a generated street and so is read."""

_PART_ROWS = 50_000
_SPECIES_WEIGHTS = (22187, 8, 171, 46, 111, 3462, 970, 88)
_LEVEL_WEIGHTS = (900, 70, 20, 8, 1, 1)
_MODIFIERS = {"": 24135, "SN": 2270, "KM": 150, "FUNDOS": 134, "A": 67, "B": 54, "FRENTE": 51}
_FLATS_SHARE = 0.2
_DECOY_SHARE = 0.005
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
    names: Iterator[StreetName] | None = None,
) -> None:
    """The filler is shared among `municipalities`, by default those of the planted rows.

    Files that are given the same `names` have no street in common.
    """
    shares = Counter(municipalities or [point.municipality_ibge for point in planted])
    filler = _Filler(seed, names or invented_streets(random.Random(seed)))
    given = defaultdict(list)
    for species, points in ((6, planted), (1, homes)):
        for point in points:
            given[point.municipality_ibge].append(planted_row(point, species))

    def blocks() -> Iterator[bytes]:
        yield HEADER
        rows_left, shares_left = filler_rows, shares.total()
        for code in sorted({*shares, *given}):
            rows = rows_left * shares[code] // max(shares_left, 1)
            rows_left, shares_left = rows_left - rows, shares_left - shares[code]
            yield b"".join(given[code])
            for start in range(0, rows, _PART_ROWS):
                yield filler.text(
                    code, min(rows - start, _PART_ROWS), (streets or {}).get(code, ())
                )

    write_zip(path, f"{path.stem}.csv", blocks())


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


class _Filler:
    """Makes columns rather than rows, since a country has a hundred million."""

    def __init__(self, seed: int, names: Iterator[StreetName]) -> None:
        self._names, self._rng, self._draw = names, random.Random(seed), np.random.default_rng(seed)
        self._businesses = pa.array([self._business() for _ in range(5000)])

    def text(self, code: str, rows: int, streets: Sequence[Street]) -> bytes:
        """Runs of one block face each, district by district."""
        draw = self._draw
        starts_face = draw.random(rows) < 1 / ROWS_PER_FACE
        starts_face[0] = True
        face, first_row = np.cumsum(starts_face) - 1, np.flatnonzero(starts_face)
        door = np.arange(rows) - first_row[face]
        labels, corners = self._faces(code, first_row, streets)
        points = corners[face] + door[:, None] * 1e-4 + draw.random((rows, 2)) * 1e-4
        modifier = self._weighted(list(_MODIFIERS.values()), rows)
        number = draw.exponential(400, len(first_row)).astype(int)[face] + 10 * door + 1
        species = self._weighted(_SPECIES_WEIGHTS, rows) + 1
        is_flat = draw.random(rows) < _FLATS_SHARE
        lines = _joined(
            draw.integers(3 * 10**8, 10**9, rows),
            labels.take(face),
            np.where(modifier == list(_MODIFIERS).index("SN"), 0, number),
            pa.array(list(_MODIFIERS)).take(modifier),
            pc.if_else(is_flat, _joined("APARTAMENTO", draw.integers(1, 400, rows)), ";"),
            ";;;;;;;",
            *points.round(6).T,
            self._weighted(_LEVEL_WEIGHTS, rows) + 1,
            species,
            pc.if_else(species == 6, self._businesses.take(draw.integers(0, 5000, rows)), ""),
            pc.if_else(species == 1, ";;;101\r\n", "1;;;\r\n"),
        )
        return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()].to_pybytes()

    def _faces(
        self, code: str, first_row: np.ndarray, streets: Sequence[Street]
    ) -> tuple[pa.Array, np.ndarray]:
        """Each face's columns from the state to the street's name, and its first corner."""
        draw, count = self._draw, len(first_row)
        district, sector = first_row // ROWS_PER_DISTRICT, first_row // ROWS_PER_SECTOR
        # The faces of a block lie on different streets, and a street crosses districts.
        street = first_row // ROWS_PER_STREET + draw.integers(0, 6, count)
        names = [";".join(name) for name in islice(self._names, int(street.max()) + 1)]
        districts, centres = zip(
            *(self._district(streets) for _ in range(district[-1] + 1)), strict=True
        )
        labels = _joined(
            pa.array([_area(code, number) for number in range(sector[-1] + 1)]).take(sector),
            np.arange(count) // 4 % 30 + 1,
            np.arange(count) % 4 + 1,
            draw.integers(10**7, 10**8, len(names))[street],
            pa.array(districts).take(district),
            pa.array(names).take(street),
        )
        return labels, np.array(centres)[district] + draw.normal(0, 0.002, (count, 2))

    def _district(self, streets: Sequence[Street]) -> tuple[str, tuple[float, float]]:
        rng = self._rng
        if streets and rng.random() < NEIGHBOURS_SHARE:
            street = rng.choice(streets)
            return ascii_upper(street.district), street.point_at(rng.random() * BLOCKS)
        words = rng.choice(("JARDIM", "VILA", "PARQUE")), *next(self._names)[2].split()[-2:]
        return " ".join(words), (rng.uniform(-30, -3), rng.uniform(-60, -38))

    def _business(self) -> str:
        kinds = _DECOYS if self._rng.random() < _DECOY_SHARE else _BUSINESSES
        return f"{self._rng.choice(kinds)} {invented(self._rng, 1)}"

    def _weighted(self, weights: Sequence[int], count: int) -> np.ndarray:
        return self._draw.choice(len(weights), count, p=np.divide(weights, sum(weights)))


def _joined(*columns: str | np.ndarray | pa.Array) -> pa.Array:
    texts = (pa.array(c).cast(pa.string()) if isinstance(c, np.ndarray) else c for c in columns)
    return pc.binary_join_element_wise(*texts, ";")
