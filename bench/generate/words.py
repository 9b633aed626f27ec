"""Words for filler: invented ones, and the census's real street names where they are at hand."""

import random
import zipfile
from collections.abc import Iterator
from functools import cache
from itertools import count

import pyarrow as pa
import pyarrow.csv

from tests.reference import SHARED

REAL_STREETS = SHARED / "data" / "streets"
_SYLLABLES = "BA CE DU FA GI JO KA LU MI NE QUI RA SU TE VO XA ZE LHO NHA CRI".split()
_NAME_COLUMNS = ["NOM_TIPO_SEGLOGR", "NOM_TITULO_SEGLOGR", "NOM_SEGLOGR"]

StreetName = tuple[str, str, str]
"""Kind, title and name."""


def invented(rng: random.Random, words: int = 2) -> str:
    """It names no planted street or station."""
    return " ".join(
        "".join(rng.choices(_SYLLABLES, k=rng.randint(2, 4))) + "Y" for _ in range(words)
    )


@cache
def real_streets() -> dict[StreetName, int]:
    """Each name with its rows, which tell how long the street is. Empty without the real data."""
    tables = []
    for path in sorted(REAL_STREETS.glob("*.zip")):
        with zipfile.ZipFile(path) as archive, archive.open(archive.namelist()[0]) as member:
            layout = pyarrow.csv.ParseOptions(delimiter=";", quote_char=False)
            columns = pyarrow.csv.ConvertOptions(
                include_columns=_NAME_COLUMNS,
                column_types=dict.fromkeys(_NAME_COLUMNS, pa.string()),
            )
            tables.append(pyarrow.csv.read_csv(member, None, layout, columns))
    if not tables:
        return {}
    counted = pa.concat_tables(tables).group_by(_NAME_COLUMNS).aggregate([([], "count_all")])
    names = zip(*(counted[column].to_pylist() for column in _NAME_COLUMNS), strict=True)
    return dict(sorted(zip(names, counted["count_all"].to_pylist(), strict=True)))


def invented_streets(rng: random.Random) -> Iterator[StreetName]:
    while True:
        yield rng.choice(("RUA", "RUA", "AVENIDA")), rng.choice(("", "", "DOUTOR")), invented(rng)


def unrepeated_streets(rng: random.Random) -> Iterator[StreetName]:
    """The real names, and then each again behind another name's first word, since Brazil has
    twenty times as many. No cache of parsed names is of any use against them.
    """
    names = rng.sample(list(real_streets()), len(real_streets()))
    if not names:
        yield from invented_streets(rng)
    yield from names
    words = sorted({word for *_, name in names if (word := name.partition(" ")[0]).isalpha()})
    for turn in count():
        for place, (kind, title, name) in enumerate(names):
            yield kind, title, f"{words[(place + turn) % len(words)]} {name}"
