"""Invented words for filler, which name no planted street or station."""

import random

_SYLLABLES = "BA CE DU FA GI JO KA LU MI NE QUI RA SU TE VO XA ZE LHO NHA CRI".split()


def invented(rng: random.Random, words: int = 2) -> str:
    return " ".join(
        "".join(rng.choices(_SYLLABLES, k=rng.randint(2, 4))) + "Y" for _ in range(words)
    )
