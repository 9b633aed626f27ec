"""Whatever was done on the way, the directory is that of its surviving inputs."""

import random

import pytest

from tests.samples import row, write_api_page, write_registry
from tests.site import Site

STEPS, STATIONS = 12, 8
PLACES = {"MT": ("CUIABA", "5103403"), "GO": ("GOIANIA", "5208707")}


def write_normalised(path, stations):
    lines = (
        f"{s['CNPJ']};{s['RAZAOSOCIAL']};{PLACES[s['UF']][1]};{s['UF']};{s['status']}\n"
        for s in stations
    )
    path.write_text("CNPJ;RAZAO_SOCIAL;COD_IBGE;UF;SITUACAO\n" + "".join(lines))
    return path


def random_station(rng, number):
    """Numbers 1 and 7, and 2 and 8, share an address, so that one may succeed the other."""
    uf = "GO" if number in (5, 6) else "MT"
    return row(
        number,
        UF=uf,
        MUNICIPIO=PLACES[uf][0],
        ENDERECO=f"RUA UM, {number % 6 + 1}",
        BANDEIRA=rng.choice(["VIBRA"] * 5 + ["ALE"]),
        point=(-15.6 - number / 100 - rng.choice([0] * 5 + [0.001]), -56.1),
        products=rng.choice([["GASOLINA"]] * 3 + [["GNV"], ["GASOLINA", "ETANOL"]]),
        status=rng.choice(["", "", "SUSPENSA"]),
    )


class Given:
    def __init__(self, rng, path):
        self.stations = [random_station(rng, n + 1) for n in range(STATIONS) if rng.random() < 0.8]
        self.edition, self.is_partial = f"2025-01-{rng.randint(1, 6):02}", rng.random() < 0.25
        write = rng.choice([write_registry, write_registry, write_api_page, write_normalised])
        self.path, self.is_retracted = write(path, self.stations), False

    def give(self, site):
        flags = ["--edition", self.edition, "--accept-held", *["--partial"] * self.is_partial]
        (self.report,) = site.json("build", self.path, *flags)["inputs"]


def expected_sightings(surviving):
    """First seen, last seen and presence, worked out from the files alone."""
    days, ufs, judged = {}, {}, {}
    for given in surviving:
        for station in given.stations:
            days.setdefault(station["CNPJ"], []).append(given.edition)
            ufs[station["CNPJ"]] = station["UF"]
            if not given.report["partial"]:
                judged[station["UF"]] = max(judged.get(station["UF"], ""), given.edition)
    return {
        key: (min(seen), max(seen), max(seen) >= judged.get(ufs[key], ""))
        for key, seen in days.items()
    }


def take_a_step(rng, site, inputs, folder):
    step = rng.choice(["build"] * 5 + ["retract", "retract", "reinstate", "rollback", "publish"])
    if step == "build" or not inputs:
        inputs.append(Given(rng, folder / f"{len(inputs)}.txt"))
        inputs[-1].give(site)
    elif step in ("retract", "reinstate"):
        given = rng.choice(inputs)
        given.is_retracted = step == "retract"
        site.run(step, given.report["id"], *["--reason", "test"] * given.is_retracted)
    else:
        site.run(step, *[1] * (step == "rollback"))
    return site


def facts(site):
    shown = (site.json("show", key) for key in site.stations())
    of_generations = ("history", "location_revisions")
    return [{k: v for k, v in station.items() if k not in of_generations} for station in shown]


@pytest.mark.parametrize("seed", range(2))
def test_any_sequence_ends_as_a_fresh_build_of_what_survives(any_site, tmp_path, seed):
    rng, inputs, site = random.Random(f"{seed} {bool(any_site.database_url)}"), [], any_site
    for _ in range(STEPS):
        site = take_a_step(rng, site, inputs, tmp_path)
    site.run("publish")

    fresh = Site(tmp_path / "fresh")
    surviving = sorted((g for g in inputs if not g.is_retracted), key=lambda g: g.edition)
    for given in surviving:
        given.give(fresh)
    assert facts(site) == facts(fresh)
    assert expected_sightings(surviving) == {
        key: (s["first_seen"], s["last_seen"], s["in_latest_snapshot"])
        for key, s in site.stations().items()
    }
