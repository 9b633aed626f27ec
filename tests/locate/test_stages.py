"""Whatever changed on the way, locating from the cache gives what locating from nothing does."""

import random
from collections import Counter

import pytest
import shapely
from msgspec.structs import replace

from bench.from_nothing import locate
from postos.domain.addresses.address import parse_address
from postos.domain.identity.cnpj import with_check_digits
from postos.domain.places.evidence import (
    CnefePoint,
    Evidence,
    OsmSite,
    Place,
    PmqcPoint,
    ReceitaEstablishment,
)
from postos.domain.places.location import Candidate, LocationPolicy
from postos.domain.reports import no_progress
from postos.locate.calibrate import FEWEST_TO_PUBLISH
from postos.locate.match import cache as match_cache
from postos.locate.stages import Changes, Locator
from postos.pipeline.cache import Cache
from tests.locate import test_approximate as anchored
from tests.locate.test_decisions import api_point, at, station, verdict

# Three towns along one road, 300 m each. Everything is crowded, so that changes reach far.
TOWNS = {"3205309": "Vitória", "3205200": "Vila Velha", "3205002": "Serra"}
TOWN_M = 300
BOUNDARIES = {
    code: shapely.box(-40.31, at(n * TOWN_M)[0], -40.29, at((n + 1) * TOWN_M)[0]).wkb
    for n, code in enumerate(TOWNS)
}
NAMES = ("JACUTINGA", "SABIA", "TUCANO", "ARARA", "CURIO", "GAVIAO")
STREETS = ("RUA DAS ACACIAS", "AVENIDA DOS IPES")
CNPJS = [with_check_digits(f"{n % 12 + 1:08}{n // 12 + 1:04}") for n in range(16)]
SITES = 14
STEPS = 150


def named_town(size):
    """Far away, stations that only their names can match: just enough to publish that rule."""
    names = [f"POSTO {a}{b}RUMA" for a in "BCDFGJ" for b in ("AL", "ET", "IP", "OD", "UV")][:size]
    stations = [
        replace(station(100 + n, name, "RUA B, S/N", 50_000 + 500 * n), municipality_ibge="3200607")
        for n, name in enumerate(names)
    ]
    stations = [replace(each, municipality="Aracruz") for each in stations]
    sites = [
        OsmSite("node", 100 + n, *at(50_000 + 500 * n), name=name, city="Aracruz")
        for n, name in enumerate(names)
    ]
    return stations, sites


class World:
    def __init__(self, rng):
        self.rng, self.verdicts, self.policy = rng, [], LocationPolicy()
        self.anchors = []
        self.listings = {cnpj: self.random_listing(cnpj) for cnpj in CNPJS}
        self.osm = {n: self.random_osm(n) for n in range(SITES)}
        self.cnefe = {n: self.random_cnefe(n) for n in range(SITES)}
        self.places, self.pmqc, self.receita, self.boundaries = {}, {}, {}, BOUNDARIES
        self.named, self.named_sites = named_town(FEWEST_TO_PUBLISH)
        self.listings |= {each.cnpj: each for each in self.named}

    def north_m(self):
        return self.rng.choice([450] * 6 + list(range(0, 3 * TOWN_M, 30)))

    def door(self):
        return self.rng.choice(STREETS), str(self.rng.randint(1, 4))

    def random_listing(self, cnpj):
        rng, code = self.rng, self.rng.choice(list(TOWNS))
        is_listed = rng.random() < 0.85
        return replace(
            station(name=f"POSTO {rng.choice(NAMES)} LTDA"),
            cnpj=cnpj,
            address=parse_address(", ".join(self.door())),
            municipality=TOWNS[code],
            municipality_ibge=code,
            brand=rng.choice(["VIBRA", "RAIZEN", ""]),
            anp_point=rng.choice(
                [None, *[api_point(*at(self.north_m()))] * 2, api_point(*at(450))]
            ),
            in_latest_snapshot=is_listed,
            succeeded=not is_listed and rng.random() < 0.3,
        )

    def random_osm(self, n):
        rng, (street, number) = self.rng, self.door()
        tags = {"name": f"Posto {rng.choice(NAMES)}", "brand": rng.choice(["BR", "Shell"])}
        tags = {tag: value for tag, value in tags.items() if rng.random() < 0.6}
        tags |= {"street": street, "housenumber": number} if rng.random() < 0.7 else {}
        tags |= {"city": rng.choice(list(TOWNS.values()))} if rng.random() < 0.6 else {}
        tags |= {"cnpj": rng.choice(CNPJS)} if rng.random() < 0.2 else {}
        return OsmSite("node", n, *at(self.north_m()), **tags)

    def random_cnefe(self, n):
        rng, point = self.rng, at(self.north_m())
        name, town = f"POSTO {rng.choice(NAMES)}", rng.choice(list(TOWNS))
        return CnefePoint(str(n), town, *self.door(), *point, 1, name, rng.random() < 0.7)

    def evidence(self):
        evidence = Evidence(
            osm=[*self.osm.values(), *self.named_sites],
            cnefe=list(self.cnefe.values()),
            anchors=self.anchors,
            receita=list(self.receita.values()),
            places={"overture": list(self.places.values())},
            boundaries_wkb=self.boundaries,
        )
        return evidence, list(self.pmqc.values())

    def edit_stations(self):
        for cnpj in self.rng.sample(CNPJS, self.rng.randint(1, 2)):
            self.listings[cnpj] = self.random_listing(cnpj)
            if self.rng.random() < 0.2:
                del self.listings[cnpj]

    def edit_evidence(self):
        rng, n, cnpj = self.rng, self.rng.randrange(SITES), self.rng.choice(CNPJS)
        company = ReceitaEstablishment(
            cnpj, rng.choice(NAMES), "ativa", "", *self.door(), "", "", "", "ES", ""
        )
        rows, row = rng.choice(
            [
                (self.osm, self.random_osm(n)),
                (self.cnefe, self.random_cnefe(n)),
                (self.places, Place(str(n), *at(self.north_m()))),
                (self.pmqc, PmqcPoint(cnpj, str(n), "2025-01-01", *at(self.north_m()))),
                (self.receita, company),
            ]
        )
        rows[cnpj if rows is self.receita else n] = row

    def toggle_boundaries(self):
        self.boundaries = {} if self.boundaries else BOUNDARIES

    def toggle_setting(self):
        self.policy = LocationPolicy(self.rng.random() < 0.7, self.rng.random() < 0.7)

    def toggle_last_reference(self):
        last = self.named[-1]
        self.listings[last.cnpj] = (
            last if self.listings[last.cnpj] != last else replace(last, anp_point=None)
        )

    def give_verdict(self, decisions):
        rng = self.rng
        cnpj = rng.choice([cnpj for cnpj in CNPJS if cnpj in self.listings])
        latitude, longitude = at(self.north_m())
        own = Candidate(
            key=f"review:{latitude}", family="review", source="review", license="",
            latitude=latitude, longitude=longitude, rule="review", outcome="pin", reason="",
        )  # fmt: skip
        source = decisions[cnpj if rng.random() < 0.8 else rng.choice(list(decisions))]
        candidate = rng.choice([own, *source.candidates * 3])
        self.verdicts.append(verdict(self.listings[cnpj], candidate, rng.random() < 0.3))
        return cnpj


class Directory:
    """What has been published of a world, step by step."""

    def __init__(self, world, folder):
        self.world, self.folder, self.listings, self.decisions = world, folder, {}, {}

    def update(self):
        world, listings = self.world, self.world.listings
        changed = [cnpj for cnpj in listings if listings[cnpj] != self.listings.get(cnpj)]
        digest, self.listings = repr(world.evidence()), dict(listings)
        changes = Changes(
            changed, (), listings, lambda of: [listings[c] for c in of], digest, world.evidence
        )
        return self._with(lambda it: it.update(changes, world.verdicts, world.policy, no_progress))

    def apply_verdict(self, cnpj):
        def verdicts_on(cnpjs):
            return [each for each in self.world.verdicts if each.cnpj in cnpjs]

        return self._with(lambda locator: locator.after_verdicts({cnpj}, verdicts_on))

    def _with(self, step):
        with Cache(self.folder) as cache:
            located = step(Locator(cache.table))
            cache.save()
        decisions = self.decisions | located.decisions
        self.decisions = {cnpj: decisions[cnpj] for cnpj in self.listings}
        return located


@pytest.fixture
def matched_groups(monkeypatch):
    """The IBGE codes of each town, or group of towns, that is matched from now on."""
    groups, match_town = [], match_cache.match_town

    def noting(*towns):
        groups.append([town.listings[0].listing.municipality_ibge for town in towns])
        return match_town(*towns)

    monkeypatch.setattr(match_cache, "match_town", noting)
    return groups


def test_any_sequence_of_changes_ends_as_locating_from_nothing(tmp_path, matched_groups):
    world = World(rng := random.Random(0))
    directory, gates = Directory(world, tmp_path / "cache"), Counter()
    directory.update()
    steps = [world.edit_stations] * 8 + [world.edit_evidence] * 4 + ["verdict"] * 6
    steps += [world.toggle_boundaries, world.toggle_setting, world.toggle_last_reference]
    for _ in range(STEPS):
        if (step := rng.choice(steps)) == "verdict":
            directory.apply_verdict(world.give_verdict(directory.decisions))
        else:
            step()
        located = replace(directory.update(), decisions=directory.decisions)
        listings = list(world.listings.values())
        assert located == locate(listings, *world.evidence(), world.verdicts, world.policy)
        gates.update(entry.published for entry in located.accuracy if entry.rule == "osm_name")
    assert gates.keys() == {True, False}, "no rule gained and lost publication"
    assert any(len(group) > 1 for group in matched_groups), "no site on a border was contested"


def test_work_follows_the_change(tmp_path, matched_groups):
    world = World(random.Random(0))
    directory, first = Directory(world, tmp_path / "cache"), world.named[0]
    directory.update()
    matched_groups.clear()
    assert directory.update().decisions == {}

    pin = directory.decisions[first.cnpj].candidates[0]
    world.verdicts.append(verdict(first, pin, accepted=True))
    assert directory.apply_verdict(first.cnpj).decisions.keys() == {first.cnpj}
    assert matched_groups == []

    world.listings[first.cnpj] = replace(first, brand="RODOIL")
    assert directory.update().decisions.keys() == {first.cnpj}
    assert matched_groups == [[first.municipality_ibge]]

    world.osm = {n: replace(site, source_sha256="newer") for n, site in world.osm.items()}
    world.named_sites[1] = replace(world.named_sites[1], brand="BR")
    assert directory.update().decisions.keys() == {first.cnpj, world.named[1].cnpj}
    assert matched_groups == [[first.municipality_ibge]] * 2


def test_a_town_gets_its_own_matches_back_when_its_rival_for_a_site_leaves(tmp_path):
    world, (code, name) = World(random.Random(0)), list(TOWNS.items())[1]
    ours = station(1, address="RUA DAS ACACIAS, 1")
    rival = replace(
        station(2, address="RUA DAS ACACIAS, 1"), municipality_ibge=code, municipality=name
    )
    world.listings, world.cnefe = {each.cnpj: each for each in (ours, rival)}, {}
    world.osm = {1: OsmSite("node", 1, *at(TOWN_M - 1), street=STREETS[0], housenumber="1")}
    directory = Directory(world, tmp_path / "cache")
    directory.update()
    assert directory.decisions[ours.cnpj].reason != "rule_withheld"
    world.listings[rival.cnpj] = replace(rival, address=parse_address("RUA B, 9"))
    directory.update()
    assert directory.decisions[ours.cnpj].reason == "rule_withheld"


def test_a_new_scale_changes_the_radius_of_a_station_that_nothing_else_reached(tmp_path):
    world, unpinned = World(random.Random(0)), anchored.ONE
    known = {n: anchored.station(n, anp_m=1000 * n + 200) for n in range(2, 62)}
    world.anchors = [anchored.anchor(each, 1000 * n, 100) for n, each in known.items()]
    world.anchors.append(anchored.anchor(unpinned, spread_m=100))
    world.listings = {each.cnpj: each for each in (unpinned, *known.values())}
    sixtieth = world.listings.pop(known[61].cnpj)
    directory = Directory(world, tmp_path / "cache")
    directory.update()
    assert directory.decisions[unpinned.cnpj].approximate.radius_m == 100
    world.listings[sixtieth.cnpj] = sixtieth
    directory.update()
    assert directory.decisions[unpinned.cnpj].approximate.radius_m == 210
