"""Invented geography and names for the real municipalities."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

from bench.generate.words import real_streets
from postos.domain.addresses.municipality import bundled_table
from postos.locate.geometry import UF_BOXES

StreetNamer = Callable[[random.Random], str]

DEGREE_M = 111_195.0
_CELL_DEGREES = 0.125
_DISTRICT_MARGIN_DEGREES = 0.033  # keeps a district's longest highway inside its town

# Stations per 46,000, roughly as in the real registry; the other towns share a long tail.
_BIG_CITIES = {
    "3550308": 1600, "3304557": 720, "5300108": 340, "2304400": 330, "4106902": 330,
    "1302603": 320, "3106200": 310, "5208707": 300, "4314902": 260, "2927408": 260,
    "2211001": 240, "2611606": 220, "5002704": 190, "3509502": 190, "5103403": 170,
}  # fmt: skip
_TAIL_SHAPE, _TAIL_SCALE, _TAIL_MAX = 1.2, 2.0, 160

_FIRST_NAMES = (
    "José João Antônio Francisco Pedro Manoel Joaquim Luiz Carlos Maria Miguel Henrique Mário "
    "Paulo Alberto Fernando Domingos Júlio Guilherme Raimundo Benedito Osvaldo Horácio Bernardo "
    "Álvaro Vicente Emílio Alfredo Raul Cláudio Eduardo Afonso Cecília Helena Teresa Olívia"
).split()
_TITLES = "Doutor Coronel Professor Padre Prefeito Engenheiro Deputado General Senador".split()
_COMMON_STREETS = (
    "Brasil", "Sete de Setembro", "Quinze de Novembro", "Getúlio Vargas", "Tiradentes",
    "Santos Dumont", "Rui Barbosa", "São Paulo", "da Independência", "das Nações",
)  # fmt: skip
_SYLLABLES = (
    "ba be bi bo bra ca co cu da de di do fa fe fi ga go gua ja ju la le li lo ma me mi mo na ne "
    "ni no pa pe pi po ra re ri ro ta te ti to tu va ve vi xa"
).split()
_ENDINGS = "res lho nha ndes ra tti dor ma ção rim ri po".split()
_ROADS = (101, 116, 153, 163, 222, 230, 262, 277, 316, 364, 381)


@dataclass(frozen=True)
class Town:
    ibge: str
    name: str
    uf: str
    stations: int
    south: float
    west: float
    side_degrees: float


@dataclass(frozen=True)
class District:
    name: str
    postal_sector: int
    centre: tuple[float, float]


def lay_out_towns(stations: int, rng: random.Random, whole_towns: bool = False) -> list[Town]:
    """Square towns that do not overlap, each inside its UF's box."""
    table = sorted(bundled_table().by_code.values(), key=lambda town: town.ibge)
    weights = [
        _BIG_CITIES.get(town.ibge) or min(_TAIL_SCALE * rng.paretovariate(_TAIL_SHAPE), _TAIL_MAX)
        for town in table
    ]
    if whole_towns and (step := round(sum(weights) / stations)) > 1:
        # From the second city down, which gives big cities about their share of the country.
        kept = set(sorted(range(len(table)), key=lambda row: -weights[row])[1::step])
        weights = [weight if row in kept else 0 for row, weight in enumerate(weights)]
    counts = [0] * len(table)
    for row in rng.choices(range(len(table)), weights, k=stations):
        counts[row] += 1
    occupied: set[tuple[int, int]] = set()
    towns = []
    for row in sorted(range(len(table)), key=lambda row: -weights[row]):
        if counts[row]:
            town, cells = table[row], math.ceil(math.sqrt(weights[row] / 120))
            south, west = _free_square(town.uf, cells, occupied, rng)
            side = cells * _CELL_DEGREES
            towns.append(Town(town.ibge, town.aliases[0], town.uf, counts[row], south, west, side))
    return towns


def _free_square(
    uf: str, side_cells: int, occupied: set[tuple[int, int]], rng: random.Random
) -> tuple[float, float]:
    south, north, west, east = (degrees / _CELL_DEGREES for degrees in UF_BOXES[uf])
    while True:
        row = rng.randint(math.ceil(south), math.floor(north) - side_cells)
        column = rng.randint(math.ceil(west), math.floor(east) - side_cells)
        cells = {(row + r, column + c) for r in range(side_cells) for c in range(side_cells)}
        if occupied.isdisjoint(cells):
            occupied |= cells
            return row * _CELL_DEGREES, column * _CELL_DEGREES


def point_in(town: Town, rng: random.Random, margin_degrees: float = 0.001) -> tuple[float, float]:
    north, east = (rng.uniform(margin_degrees, town.side_degrees - margin_degrees) for _ in "ne")
    return round(town.south + north, 7), round(town.west + east, 7)


def shifted(point: tuple[float, float], by_m: float, rng: random.Random) -> tuple[float, float]:
    return walked(point, by_m, rng.uniform(0, math.tau))


def walked(point: tuple[float, float], by_m: float, bearing: float) -> tuple[float, float]:
    east_degree_m = DEGREE_M * math.cos(math.radians(point[0]))
    return (
        round(point[0] + by_m * math.cos(bearing) / DEGREE_M, 7),
        round(point[1] + by_m * math.sin(bearing) / east_degree_m, 7),
    )


def surname(rng: random.Random) -> str:
    syllables = rng.choices(_SYLLABLES, k=rng.choice((1, 2, 2, 3)))
    return ("".join(syllables) + rng.choice(_ENDINGS)).capitalize()


def street_name(rng: random.Random) -> str:
    kind = rng.choice(("Avenida", "Avenida", "Rua"))
    if rng.random() < 0.12:
        return f"{kind} {rng.choice(_COMMON_STREETS)}"
    title = f"{rng.choice(_TITLES)} " if rng.random() < 0.3 else ""
    return f"{kind} {title}{rng.choice(_FIRST_NAMES)} {surname(rng)}"


def street_namer(is_real: bool) -> StreetNamer:
    """A real street is drawn by its length, as a station's is."""
    lengths = real_streets() if is_real else {}
    named = {" ".join(filter(None, parts)): rows for parts, rows in lengths.items()}
    names = [name for name in named if name.startswith(("RUA ", "AVENIDA "))]
    weights = list(accumulate(named[name] for name in names))
    return (lambda rng: rng.choices(names, cum_weights=weights)[0]) if names else street_name


def highway_name(rng: random.Random) -> str:
    return f"Rodovia BR-{rng.choice(_ROADS)}"


def districts(town: Town, rng: random.Random) -> list[District]:
    first_sector = rng.randrange(1_000, 90_000)
    names = ["Centro"] + [
        f"{rng.choice(('Jardim', 'Vila', 'Parque'))} {surname(rng)}"
        for _ in range(2 + town.stations // 3)
    ]
    return [
        District(name, first_sector + row, point_in(town, rng, _DISTRICT_MARGIN_DEGREES))
        for row, name in enumerate(names)
    ]
