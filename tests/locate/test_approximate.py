"""What anchors do once they are evidence: positions, the search window, and doubt."""

import pytest
from msgspec.structs import replace

from bench import approximate as benchmark
from bench.from_nothing import locate
from bench.generate.places import DEGREE_M
from postos.domain.places.anchors import sought_addresses
from postos.domain.places.evidence import AnpPoint, CensusAnchor, Evidence, OsmSite
from postos.domain.places.location import LocationPolicy
from tests.evidence.samples import TOWN, listing
from tests.reference import real_data

PORTO_FERREIRA = "porto-ferreira/qg_810_endereco_Munic3540705.json.zip"


def north(metres):
    return round(-21.85 + metres / DEGREE_M, 7), -47.48


def station(serial=1, anp_m=None, brand="RAIZEN"):
    point = None if anp_m is None else AnpPoint(*north(anp_m), "anp-web-export")
    found = listing(serial, f"RUA DAS ACACIAS, {serial}")
    return replace(found, municipality="Porto Ferreira", brand=brand, anp_point=point)


def anchor(of, at_m=0, spread_m=60.0, method="between_numbers"):
    return CensusAnchor(TOWN, sought_addresses(of, None)[0].key, method, *north(at_m), spread_m)


def mapped(at_m, serial=1, **tags):
    return OsmSite("node", serial, *north(at_m), city="Porto Ferreira", **tags)


def located(stations, anchors, sites=()):
    return locate(stations, Evidence(osm=list(sites), anchors=anchors), [], [], LocationPolicy())


ONE, TWO = station(1), station(2)


def test_a_position_is_no_pin_and_is_at_least_50_m_wide():
    pinned = station(2, anp_m=10)
    decisions = located([ONE, pinned], [anchor(ONE, spread_m=41), anchor(pinned)]).decisions
    decision = decisions[ONE.cnpj]
    assert (decision.tier, decision.latitude, decision.approximate.radius_m) == ("L5", None, 50)
    assert decisions[pinned.cnpj].approximate is None


@pytest.mark.parametrize(("references", "radius_m"), [(59, 100), (60, 210)])
def test_60_references_scale_the_radius_of_their_method(references, radius_m):
    known = [station(n, anp_m=1000 * n + (200 if n % 2 else 20)) for n in range(3, 3 + references)]
    anchors = [anchor(s, 1000 * n, 100) for n, s in enumerate(known, start=3)]
    anchors += [anchor(ONE, spread_m=100), anchor(TWO, spread_m=100, method="street")]
    result = located([ONE, TWO, *known], anchors)
    radii_m = [result.decisions[s.cnpj].approximate.radius_m for s in (ONE, TWO)]
    assert radii_m == [radius_m, 100]
    between, street = result.approximate
    assert (between.overall.n, between.positions, street.overall.n) == (references, 1, 0)
    assert between.overall.p95_m == pytest.approx(200, abs=1)


@pytest.mark.parametrize(
    ("method", "cep", "areas", "chosen"),
    [
        ("between_numbers", "13660120", [(0, 100), (0, 200)], "between_numbers"),
        ("street", "13660120", [(0, 100), (0, 200)], "postal_code"),
        ("street", "13660120", [(0, 200), (0, 100)], "district"),
        ("street", "13660000", [(0, 100), (0, 200)], "district"),
        ("street", "13660120", [(0, 900), (0, 900)], "street"),
        ("street", "13660120", [(600, 100), (0, 200)], "street"),
    ],
)
def test_a_small_area_narrows_down_a_street_that_it_lies_on(method, cep, areas, chosen):
    one = replace(ONE, postal_code=cep, district="AURORA")
    kinds = zip((method, "postal_code", "district"), [(0, 500), *areas], strict=True)
    anchors = [
        CensusAnchor(TOWN, sought.key, kind, *north(at_m), spread_m)
        for sought, (kind, (at_m, spread_m)) in zip(sought_addresses(one, None), kinds, strict=True)
    ]
    assert located([one], anchors).decisions[one.cnpj].approximate.method == chosen


WINDOWS = {
    "bare": (True, [anchor(ONE)], [mapped(90)]),
    "its brand": (True, [anchor(ONE)], [mapped(90, brand="Shell")]),
    "outside": (False, [anchor(ONE)], [mapped(130)]),
    "wide": (False, [anchor(ONE, spread_m=200)], [mapped(10)]),
    "a district": (False, [anchor(ONE, method="district")], [mapped(10)]),
    "another brand": (False, [anchor(ONE)], [mapped(10, brand="Ipiranga")]),
    "another name": (False, [anchor(ONE)], [mapped(10, name="Posto Camatta")]),
    "another street": (False, [anchor(ONE)], [mapped(10, street="Rua Nova")]),
    "two sites": (False, [anchor(ONE)], [mapped(10), mapped(-80, 2)]),
    "left over": (False, [anchor(ONE)], [mapped(10), mapped(-80, 2, cnpj=TWO.cnpj)]),
    "in two windows": (False, [anchor(ONE), anchor(TWO, 100)], [mapped(10)]),
}


@pytest.mark.parametrize(("matches", "anchors", "sites"), WINDOWS.values(), ids=WINDOWS)
def test_the_window_finds_a_lone_bare_site_and_must_earn_its_pin(matches, anchors, sites):
    decision = located([ONE, TWO], anchors, sites).decisions[ONE.cnpj]
    offered = [c.rule for c in decision.candidates if c.outcome == "withheld"]
    assert (decision.tier, offered) == ("L5", ["osm_window"] * matches)


def test_29_references_let_the_window_pin():
    known = [station(n, anp_m=1000 * n) for n in range(1, 30)]
    stations = [station(30), *known]
    anchors = [anchor(s, 1000 * n) for n, s in enumerate(stations)]
    sites = [mapped(1000 * n + 20, n + 1) for n in range(30)]
    decision = located(stations, anchors, sites).decisions[stations[0].cnpj]
    assert (decision.tier, decision.rule, decision.approximate) == ("L2", "osm_window", None)


@pytest.mark.parametrize(
    ("anp_m", "spread_m", "sites", "doubt"),
    [
        (1000, 60, [], "far_from_address"),
        (600, 60, [], None),
        (1000, 400, [], None),
        (1000, 60, [mapped(1010)], None),
        (1000, 60, [mapped(1100, street="Rua das Acácias", housenumber="1")], None),
    ],
    ids=["far", "near", "wide", "witnessed", "matched"],
)
def test_a_pin_far_outside_its_window_is_in_doubt(anp_m, spread_m, sites, doubt):
    one = station(1, anp_m)
    decision = located([one], [anchor(one, spread_m=spread_m)], sites).decisions[one.cnpj]
    assert (decision.rule, decision.location_doubt) == ("anp_point", doubt)
    assert ("far_from_address" in decision.review_reasons) == bool(doubt)


def test_only_anps_point_is_doubted_by_the_window():
    sites = [mapped(5000, cnpj=ONE.cnpj)]
    decision = located([ONE], [anchor(ONE)], sites).decisions[ONE.cnpj]
    assert (decision.rule, decision.location_doubt) == ("osm_cnpj", None)


def shares(counts):
    return {what: count / total for what, (count, total) in counts.items() if total}


def test_hidden_establishments_of_a_real_town_are_placed(tmp_path):
    found = shares(benchmark.hidden(real_data(PORTO_FERREIRA), tmp_path, 300, seed=1))
    assert found["unpinned with a position"] >= 0.95
    assert found["positions within 150 m"] >= 0.85
    assert found["positions inside their radius"] >= 0.90


def test_all_of_porto_ferreiras_stations_are_placed(site):
    site.run("build", real_data(PORTO_FERREIRA).parent)
    report = site.json("status")
    assert report["pinned"] + sum(report["approximate"].values()) == 12
