import random

import msgspec
import pytest

from bench.from_nothing import locate
from bench.generate.country import CNEFE_ERROR_M, OSM_ERROR_M, Plan, generate_country
from bench.stated_error import claims, true_errors_m
from postos.domain.places.geo import haversine_m
from postos.domain.places.location import LocationPolicy
from postos.locate.calibrate import clopper_pearson_lower, summarise
from postos.locate.match import cache

PLAN = Plan(2500, anp_fault_share=0, name_decoy_share=0.3)


@pytest.fixture(scope="module")
def country():
    return generate_country(PLAN)


@pytest.fixture(scope="module")
def located(country):
    return locate(country.listings, country.evidence, [], [], LocationPolicy())


def test_a_good_rule_publishes_with_the_planted_error(located):
    rules = {entry.rule: entry for entry in located.accuracy}
    for rule, planted_m in (("osm_name_street", OSM_ERROR_M), ("cnefe_name_street", CNEFE_ERROR_M)):
        assert rules[rule].gated and rules[rule].published
        assert rules[rule].overall.p50_m == pytest.approx(planted_m * 0.5, rel=0.2)
        assert rules[rule].error_p95_m == pytest.approx(planted_m * 0.95, rel=0.15)
    strata = rules["cnefe_name_street"].strata
    kinds = ("numbered", "unnumbered", "highway")
    assert sum(strata[kind].n for kind in kinds) == rules["cnefe_name_street"].overall.n


def test_each_stated_error_is_within_a_factor_of_two_of_the_planted_one():
    country = generate_country(Plan(3000))
    located = locate(country.listings, country.evidence, [], [], LocationPolicy())
    judged = [claim for claim in claims(country, located) if claim.pins >= 60]
    assert {"anp_point", "l1_address", "cnefe_address"} <= {claim.rule for claim in judged}
    assert [claim for claim in judged if not 0.5 <= claim.stated_m / claim.true_p95_m <= 2] == []
    right = [cnpj for cnpj, error_m in true_errors_m(country, located).items() if error_m <= 150]
    assert sum(bool(located.decisions[cnpj].location_doubt) for cnpj in right) < len(right) / 100


def test_the_present_are_located_as_if_the_absent_had_never_been(country):
    listings = country.listings[:600]
    present = listings[::2]
    absent = [msgspec.structs.replace(s, in_latest_snapshot=False) for s in listings[1::2]]
    fresh = locate(present, country.evidence, [], [], LocationPolicy()).decisions
    with_history = locate(present + absent, country.evidence, [], [], LocationPolicy()).decisions
    assert {cnpj: with_history[cnpj] for cnpj in fresh} == fresh


def test_a_rule_fooled_by_decoys_is_withheld(located):
    (bad,) = [entry for entry in located.accuracy if entry.rule == "osm_name"]
    assert bad.overall.share_within_150_m == pytest.approx(1 - PLAN.name_decoy_share, abs=0.06)
    assert not bad.published and "90% is needed" in bad.note
    decisions = located.decisions.values()
    assert "osm_name" not in {decision.rule for decision in decisions}
    held = [c for d in decisions for c in d.candidates if c.outcome == "withheld"]
    assert sum(candidate.rule == "osm_name" for candidate in held) == bad.matches > 0


def test_pins_from_sites_are_true_and_no_site_pins_twice(country, located):
    pins = {cnpj: d for cnpj, d in located.decisions.items() if d.tier in ("L2", "L4")}
    errors_m = [haversine_m(d.latitude, d.longitude, *country.truth[c]) for c, d in pins.items()]
    assert len(pins) > 250
    assert summarise(errors_m).share_within_150_m >= 0.95
    assert len({decision.candidates[0].key for decision in pins.values()}) == len(pins)


def test_shuffled_inputs_give_the_same_result(country, located):
    def shuffled(rows):
        return random.Random(7).sample(rows, len(rows))

    given = country.evidence
    evidence = msgspec.structs.replace(
        given,
        **{name: shuffled(getattr(given, name)) for name in ("osm", "cnefe", "receita")},
        places={family: shuffled(places) for family, places in given.places.items()},
    )
    assert locate(shuffled(country.listings), evidence, [], [], LocationPolicy()) == located
    assert set(located.decisions) == set(country.truth)


def test_workers_give_what_one_process_does(country, located, monkeypatch):
    monkeypatch.setattr(cache, "_JOB_BYTES", 100_000)
    monkeypatch.setattr(cache, "usable_workers", lambda: 2)
    monkeypatch.setattr(cache, "match_town", None)  # in this process, and not in a worker
    assert locate(country.listings, country.evidence, [], [], LocationPolicy()) == located


def test_without_d1_and_d2_l3_and_l4_are_only_candidates(country, located):
    off = locate(country.listings, country.evidence, [], [], LocationPolicy(False, False))
    assert {decision.tier for decision in off.decisions.values()} == {"L1", "L2", "L5"}
    for cnpj, before in located.decisions.items():
        after = off.decisions[cnpj]
        if before.tier == "L3" or (before.tier == "L4" and after.tier == "L5"):
            withheld = [c.key for c in after.candidates if c.outcome == "withheld"]
            assert after.latitude is None and before.candidates[0].key in withheld


def test_29_matches_without_a_miss_are_the_fewest_that_publish():
    assert clopper_pearson_lower(28, 28) < 0.9 < clopper_pearson_lower(29, 29)


@pytest.mark.parametrize(
    ("successes", "trials", "beta_quantile"),
    [
        (0, 10, 0.0),
        (1, 1, 0.05),
        (1, 500, 0.0001025813269509),
        (8, 8, 0.6876560219336),
        (95, 100, 0.8977466223567),
        (5000, 10000, 0.4917265044037),
        (29700, 30000, 0.9890023889248),
    ],
)
def test_the_lower_bound_is_the_beta_quantile(successes, trials, beta_quantile):
    assert clopper_pearson_lower(successes, trials) == pytest.approx(beta_quantile, rel=1e-11)
