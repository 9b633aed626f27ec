"""Streets with a course and a numbering, and the ordinary addresses that the census finds there.

Numbers run at an uneven pace, stretches stand empty, some doors bear a wrong number or none, some
streets share a name, and the census knows some by another.
"""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from bench.generate import places
from bench.generate.places import District, Town, shifted, walked
from postos.domain.places.evidence import CnefePoint
from postos.domain.text import ascii_upper

Point = tuple[float, float]

BLOCKS = 8
NAMESAKE_SHARE = 0.06
RENAMED_SHARE = 0.06
_DOORS_PER_BLOCK = (0, 0, 3, 5, 8, 12)
_STREET_BLOCK_M, _HIGHWAY_BLOCK_M = (50, 220), (300, 600)
_SETBACK_M = 15.0
_STATIONS_FOR_STREET_CEPS = 15


@dataclass(frozen=True)
class Street:
    name: str
    census_name: str
    district: str
    postal_code: str
    corners: Sequence[Point]
    numbers: Sequence[float]
    """The house number at each corner or, on a highway, the kilometre."""
    is_highway: bool

    def point_at(self, blocks: float) -> Point:
        block, share = int(blocks), blocks % 1
        (south, west), (north, east) = self.corners[block : block + 2]
        return round(south + share * (north - south), 7), round(west + share * (east - west), 7)

    def number_at(self, blocks: float) -> int:
        low, high = self.numbers[int(blocks) : int(blocks) + 2]
        return round(low + blocks % 1 * (high - low))


def lay_out_streets(
    town: Town, rng: random.Random, street_name: places.StreetNamer
) -> list[Street]:
    districts = places.districts(town, rng)
    streets: list[Street] = []
    for _ in range(town.stations + 2):
        is_highway = rng.random() < 0.15
        name = places.highway_name(rng) if is_highway else street_name(rng)
        if streets and not is_highway and rng.random() < NAMESAKE_SHARE:
            other = rng.choice(streets)
            name = name if other.is_highway else other.name
        district = rng.choice(districts)
        postal_code = f"{districts[0].postal_sector:05}000"
        if town.stations > _STATIONS_FOR_STREET_CEPS:
            postal_code = f"{district.postal_sector:05}{rng.randrange(1, 1000):03}"
        streets.append(_street(name, district, postal_code, is_highway, rng))
    return streets


def _street(
    name: str, district: District, postal_code: str, is_highway: bool, rng: random.Random
) -> Street:
    block_m = _HIGHWAY_BLOCK_M if is_highway else _STREET_BLOCK_M
    lengths_m = [rng.uniform(*block_m) for _ in range(BLOCKS)]
    bearing = rng.uniform(0, math.tau)
    middle = shifted(district.centre, rng.uniform(0, 600), rng)
    corners = [walked(middle, -sum(lengths_m) / 2, bearing)]
    for length_m in lengths_m:
        corners.append(walked(corners[-1], length_m, bearing + rng.gauss(0, 0.25)))
    if is_highway:
        first, steps = rng.randrange(1, 600), [length_m / 1000 for length_m in lengths_m]
    else:
        first, pace = rng.choice((1, 1, rng.randrange(1, 3000))), rng.choice((0.3, 1, 1, 1))
        steps = [length_m * pace * rng.uniform(0.5, 1.6) for length_m in lengths_m]
    census_name = places.street_name(rng) if rng.random() < RENAMED_SHARE else name
    numbers = list(accumulate(steps, initial=first))
    return Street(name, census_name, district.name, postal_code, corners, numbers, is_highway)


def ordinary_addresses(town: Town, streets: Sequence[Street], seed: int) -> Iterator[CnefePoint]:
    """About 40 homes a street, the same on every call."""
    rng = random.Random(f"{seed} {town.ibge}")
    for row, street in enumerate(streets):
        name, district = ascii_upper(street.census_name), ascii_upper(street.district)
        for door, blocks in enumerate(_doors(rng)):
            number, km, luck = street.number_at(blocks), None, rng.random()
            if street.is_highway:
                number, km = 0, float(number) if luck < 0.2 else None
            elif luck < 0.2:
                number = rng.randrange(1, 4000) if luck < 0.02 else 0
            yield CnefePoint(
                f"{town.ibge}{row:04}{door:03}",
                town.ibge,
                name,
                str(number or ""),
                *shifted(street.point_at(blocks), rng.uniform(5, _SETBACK_M), rng),
                level=1,
                km=km,
                district=district,
                postal_code=street.postal_code,
            )


def _doors(rng: random.Random) -> list[float]:
    counts = rng.choices(_DOORS_PER_BLOCK, k=BLOCKS)
    return [block + rng.random() for block, count in enumerate(counts) for _ in range(count)]
