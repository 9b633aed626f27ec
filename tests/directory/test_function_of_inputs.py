"""Whatever was done on the way, the directory is that of its surviving inputs."""

import random

import pytest

from tests.samples import (
    cnpj,
    price,
    row,
    write_api_page,
    write_osm_sites,
    write_registry,
    write_survey,
)
from tests.site import Site

STATIONS = 8
# Each seed takes every kind of step. Raise this for a deeper search.
SEEDS_PER_STORE = 1
PLACES = {"MT": ("CUIABA", "5103403"), "GO": ("GOIANIA", "5208707")}
# Acts and verdicts need a station that is there, so this one's file is never retracted.
STEADY = row(99, point=(-15.5, -56.1))
SETTINGS = "[states]\nregistry_authorizes = true\nobservation_proves_operation = true\n"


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


class Snapshot:
    def __init__(self, rng, path):
        self.stations = [random_station(rng, n + 1) for n in range(STATIONS) if rng.random() < 0.8]
        self.edition, self.is_partial = f"2025-01-{rng.randint(1, 6):02}", rng.random() < 0.25
        write = rng.choice([write_registry, write_registry, write_api_page, write_normalised])
        self.path, self.is_retracted = write(path, self.stations), False

    def give(self, site):
        flags = ["--edition", self.edition, "--accept-held", *["--partial"] * self.is_partial]
        (self.report,) = site.json("build", self.path, *flags)["inputs"]


class Extract:
    """Editions of two OSM extracts, so that some replace others and some lie side by side."""

    def __init__(self, rng, path):
        self.path, self.is_retracted = path.with_name(rng.choice("aab") + ".geojson"), False
        self.numbers = rng.sample(range(1, STATIONS + 1), rng.randint(1, STATIONS))
        self.latitude = -15.6 - rng.random() / 1000

    def give(self, site):
        write_osm_sites(self.path, self.numbers, latitude=self.latitude)
        (self.report,) = site.json("build", self.path, "--accept-held")["evidence"]


class Samples:
    def __init__(self, rng, path):
        lines = (
            f"{rng.randrange(10**6)};{cnpj(n)};2025-01-01;{-15.6 - rng.random() / 9:.5f};-56.1\n"
            for n in rng.sample(range(1, STATIONS + 1), 4)
        )
        path.write_text("AmostraId;CnpjPosto;DataColeta;Latitude;Longitude\n" + "".join(lines))
        self.path, self.is_retracted = path, False

    def give(self, site):
        (self.report,) = site.json("build", self.path)["inputs"]


class Prices(Samples):
    def __init__(self, rng, path):
        numbers = rng.sample(range(1, STATIONS + 1), 4)
        lines = [
            price(n, f"5,{rng.randint(10, 99)}", f"{rng.randint(13, 28)}/12/2024") for n in numbers
        ]
        self.path, self.is_retracted = write_survey(path, lines), False


class Act:
    def __init__(self, rng, path):
        act = f"{STEADY['CNPJ']},act,suspended,2025-02-01,act {rng.randrange(100)}\n"
        path.write_text("cnpj,kind,state,date,reference\n" + act)
        self.path, self.is_retracted = path, False

    def give(self, site):
        site.run("record", self.path)
        (self.report,) = (g for g in site.json("inputs") if g["file"] == self.path.name)


def give_verdict(site, verdict):
    site.run("publish")
    site.run("review", *verdict, STEADY["CNPJ"], "--reviewer", "ops-team")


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


STEPS = [
    *[Snapshot] * 4,
    *[Extract] * 3,
    *(Samples, Prices, Act, "verdict", "dump", "rollback", "publish", "reinstate"),
    *["retract"] * 3,
]


class Life:
    """One directory, wherever it is restored to, and all that it was given."""

    def __init__(self, rng, site, folder, new_database_url):
        self.rng, self.site, self.folder = rng, site, folder
        self.new_database_url, self.inputs, self.verdicts = new_database_url, [], []

    def take(self, step):
        if isinstance(step, type):
            self.inputs.append(step(self.rng, self.folder / f"{len(self.inputs)}.txt"))
            self.inputs[-1].give(self.site)
        elif step in ("retract", "reinstate"):
            is_retracted = step == "retract"
            others = [given for given in self.inputs if given.is_retracted != is_retracted]
            given = self.rng.choice(others or self.inputs)
            given.is_retracted = is_retracted
            self.site.run(step, given.report["id"], *["--reason", "test"] * is_retracted)
        elif step == "verdict":
            accept = ("accept", "--candidate", "anp", "--evidence", "seen")
            self.verdicts.append(self.rng.choice([accept, ("reject", "--candidate", "anp")]))
            give_verdict(self.site, self.verdicts[-1])
        elif step == "dump":
            self.site.run("dump", self.folder / "dump")
            url = None if self.site.database_url else self.new_database_url()
            self.site = Site(self.site.root.with_name(f"{self.site.root.name}+"), url)
            self.site.run("restore", self.folder / "dump")
        else:
            self.site.run(step, *[1] * (step == "rollback"))


def facts(site):
    shown = (site.json("show", key) for key in site.stations())
    of_generations = ("history", "location_revisions", "reviews")
    return [{k: v for k, v in station.items() if k not in of_generations} for station in shown]


@pytest.mark.parametrize("seed", range(SEEDS_PER_STORE))
def test_any_sequence_ends_as_a_fresh_build_of_what_survives(any_site, postgres, tmp_path, seed):
    rng, fresh = random.Random(f"{seed} {bool(any_site.database_url)}"), Site(tmp_path / "fresh")
    life = Life(rng, any_site, tmp_path, lambda: postgres.url(postgres.new_database()))
    for site in (any_site, fresh):
        site.root.mkdir()
        (site.root / "postos.toml").write_text(SETTINGS)
        page = write_api_page(tmp_path / "steady.json", [STEADY])
        site.run("build", page, "--edition", "2025-01-01", "--partial")
    for step in [Snapshot, *rng.sample(STEPS, len(STEPS)), "publish"]:
        life.take(step)

    site, surviving = life.site, [given for given in life.inputs if not given.is_retracted]
    snapshots = sorted((g for g in surviving if isinstance(g, Snapshot)), key=lambda g: g.edition)
    for given in snapshots + [given for given in surviving if given not in snapshots]:
        given.give(fresh)
    for verdict in life.verdicts:
        give_verdict(fresh, verdict)
    assert facts(site) == facts(fresh)
    assert expected_sightings(snapshots) == {
        key: (s["first_seen"], s["last_seen"], s["in_latest_snapshot"])
        for key, s in site.stations().items()
        if key != STEADY["CNPJ"]
    }
