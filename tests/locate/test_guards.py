"""The guards of calibrating and deciding, each beside its near miss. Positions are metres north."""

import random

import pytest
import shapely
from msgspec.structs import replace

from bench.from_nothing import locate
from postos.domain.places.evidence import Evidence, Place, PmqcPoint
from postos.domain.places.location import LocationPolicy
from postos.locate.calibrate import calibrate
from postos.locate.geometry import Point
from postos.locate.match.towns import Observation
from postos.locate.profile.points import PmqcSample
from postos.locate.reviews import ReviewState
from tests.locate.test_decisions import (
    TOWN,
    at,
    cnefe,
    cnpj,
    decide,
    fates,
    osm,
    osm_at_address,
    station,
    verdict,
)

BOUNDARY = {TOWN: shapely.box(-40.4, -20.4, -40.2, -20.3).wkb}


def seen(n, anp=0, beside=None, pmqc=(), **north_m_by_rule):
    points = {rule: Point(*at(north_m)) for rule, north_m in north_m_by_rule.items()}
    keys = {rule: rule for rule in points}
    reference = None if anp is None else Point(*at(anp))
    return Observation(str(n), "ES", "numbered", points, reference, pmqc, keys, beside or {})


def many(*counts_and_fields):
    fields = [each for count, each in counts_and_fields for _ in range(count)]
    return [seen(n, **each) for n, each in enumerate(fields)]


def measured(observations, rejected=(), key=""):
    reviews = {str(n): ReviewState(rejected=frozenset([key])) for n in rejected}
    return {e.rule: e for e in calibrate(observations, reviews, LocationPolicy()).accuracy}


@pytest.mark.parametrize(
    ("rule", "hits", "misses", "is_published"),
    [
        ("cnefe_address", 0, 1, True),
        ("cnefe_address", 85, 15, True),
        ("cnefe_address", 84, 16, False),
        ("cnefe_business", 84, 16, False),
        ("osm_address", 84, 16, False),
        ("osm_cnpj", 50, 50, True),
        ("osm_name", 28, 0, False),
        ("osm_name", 29, 0, True),
    ],
)
def test_a_base_rule_pins_until_shown_bad_and_a_further_one_once_proven(
    rule, hits, misses, is_published
):
    unchecked = 1000, {"anp": None, rule: 0}
    entry = measured(many((hits, {rule: 149}), (misses, {rule: 151}), unchecked))[rule]
    assert (entry.published, bool(entry.note)) == (is_published, not is_published)


@pytest.mark.parametrize(
    ("anp", "matches", "rejections", "share", "is_published"),
    [(0, 40, 30, 0.25, False), (None, 40, 30, 0, False), (None, 1000, 5, 0, True)],
)
def test_a_rejection_is_a_miss(anp, matches, rejections, share, is_published):
    observations = many((matches, {"anp": anp, "osm_address": 5}))
    entry = measured(observations, range(rejections), "osm_address")["osm_address"]
    assert (entry.overall.share_within_150_m, entry.published) == (share, is_published)
    assert (entry.references["review"], entry.overall.max_m) == (rejections, None)


def test_a_rejected_point_is_no_reference():
    observations = many((1, {"osm_address": 900}))
    rules = measured(observations, [0], "anp")
    assert (rules["osm_address"].overall.n, rules["anp_point"].references) == (0, {"review": 1})
    assert measured(observations, [0], "osm_address")["anp_point"].overall.n == 0


@pytest.mark.parametrize(
    ("rule", "references"),
    [
        ("osm_address", {"osm": 1}),
        ("cnefe_address", {"cnefe": 1}),
        ("cnefe_business", {}),
        ("osm_name", {}),
    ],
)
def test_anp_is_measured_only_against_a_fuel_site_at_its_address(rule, references):
    assert measured([seen(1, **{rule: 10})])["anp_point"].references == references


@pytest.mark.parametrize(
    ("fault", "stations", "n"),
    [
        ({}, 4, 4),
        ({}, 5, 0),
        ({"is_exact": False}, 1, 0),
        ({"is_in_town": False}, 1, 0),
        ({"state": "conflicting_point"}, 1, 0),
        ({"key": "pmqc:rejected"}, 1, 0),
    ],
)
def test_only_a_sound_sample_is_a_reference(fault, stations, n):
    sample = replace(PmqcSample("pmqc:1", Point(*at(0)), "", "current", True, True), **fault)
    observations = many((stations, {"anp": None, "pmqc": [sample], "osm_name": 5}))
    assert measured(observations, [0], "pmqc:rejected")["osm_name"].overall.n == n


def test_a_figure_needs_60_observations():
    assert measured(many((59, {"osm_name": 20})))["osm_name"].error_p95_m is None
    assert measured(many((60, {"osm_name": 20})))["osm_name"].error_p95_m == 20


def test_confirmed_pins_are_measured_apart_and_never_by_their_reference():
    beside_own = {"osm_address": ["osm"], "anp_point": ["osm"]}
    beside_other = {rule: ["osm", "overture"] for rule in beside_own}
    rules = measured(
        many(
            (1500, {"osm_address": 10, "beside": beside_other}),
            (60, {"osm_address": 90, "beside": beside_own}),
        )
    )
    assert (rules["osm_address"].confirmed_error_p95_m, rules["osm_address"].error_p95_m) == (
        10,
        90,
    )
    assert (rules["anp_point"].confirmed.n, rules["anp_point"].error_p95_m) == (1500, 10)


def test_a_figure_leaves_out_anps_mistakes_and_the_pins_that_would_be_in_doubt():
    right = 90, {"osm_name": 10, "cnefe_name": 20}
    anp_is_wrong = 10, {"anp": 5000, "osm_name": 10, "cnefe_name": 20}
    contradicted = 10, {"osm_name": 5000, "cnefe_name": 20}
    unexplained = 30, {"osm_name": 5000}
    entry = measured(many(right, anp_is_wrong, contradicted))["osm_name"]
    assert (entry.error_p95_m, entry.overall.p95_m) == (10, 5000)
    assert measured(many(right, anp_is_wrong, unexplained))["osm_name"].error_p95_m == 5000


@pytest.mark.parametrize(("anp_sd_m", "reference_sd_m"), [(5, 20), (30, 10)])
def test_anps_figure_is_its_own_scatter_and_not_the_references(anp_sd_m, reference_sd_m):
    gauss = random.Random(1).gauss
    scattered = [
        seen(
            n,
            gauss(0, anp_sd_m),
            osm_address=gauss(0, reference_sd_m),
            cnefe_name=gauss(0, reference_sd_m),
        )
        for n in range(1000)
    ]
    assert 0.9 < measured(scattered)["anp_point"].error_p95_m / (1.96 * anp_sd_m) < 2
    alone = measured([*scattered[:59], *many((60, {"osm_address": 40}))])["anp_point"]
    assert alone.error_p95_m == alone.overall.p95_m
    mistaken = measured([*scattered, *many((100, {"osm_address": 900}))])["anp_point"]
    assert mistaken.error_p95_m == 900


def test_anps_points_stay_when_the_address_rule_is_shown_bad():
    doors = range(1, 9)
    stations = [station(n, address=f"RUA DAS ACACIAS, {n}", anp=n * 10) for n in doors]
    stations.append(station(9, address="RUA DAS ACACIAS, 9"))
    rows = [cnefe(n * 3000, n, str(n)) for n in range(1, 10)]
    *pointed, pointless = decide(*stations, cnefe=rows)
    assert {(d.rule, d.location_doubt) for d in pointed} == {("anp_point", None)}
    assert fates(pointless) == [("cnefe:9", "withheld", "rule_withheld")]


@pytest.mark.parametrize(("is_fuel", "rule"), [(True, "cnefe_address"), (False, "cnefe_business")])
def test_the_census_other_businesses_are_a_rule_of_their_own(is_fuel, rule):
    decision = decide(station(), cnefe=[cnefe(0, is_fuel=is_fuel)])
    assert (decision.tier, decision.rule, decision.reason) == ("L4", rule, "cnefe_establishment")


def sample(north_m, n=1, day="2025-01-01"):
    latitude, longitude = at(north_m)
    return PmqcPoint(cnpj(n), f"{n}-{north_m}", day, latitude + 1e-6, longitude + 1e-6)


WITNESS = {"overture": [Place("a", *at(5), "Posto")]}


@pytest.mark.parametrize(
    ("evidence", "doubt"),
    [
        ({"osm": [osm_at_address(190)]}, None),
        ({"osm": [osm_at_address(210)]}, "far_from_match"),
        ({"osm": [osm_at_address(900)], "places": WITNESS}, "far_from_match"),
        ({"osm": [osm_at_address(900)], "cnefe": [cnefe(80)]}, None),
        ({"cnefe": [cnefe(900)]}, "far_from_match"),
        ({"cnefe": [cnefe(900)], "places": WITNESS}, None),
        ({"osm": [osm(900, name="Posto Jacutinga")]}, None),
        ({"pmqc": [sample(140)]}, None),
        ({"pmqc": [sample(160)]}, "far_from_samples"),
        ({"pmqc": [sample(95_000)], "boundaries_wkb": BOUNDARY}, "far_from_samples"),
        ({"pmqc": [sample(900), sample(20)]}, None),
        ({"pmqc": [PmqcPoint(cnpj(1), "coarse", "2025-01-01", at(900)[0], -40.3)]}, None),
    ],
)
def test_doubt(evidence, doubt):
    decision = decide(station(anp=0), **evidence)
    assert (decision.rule, decision.location_doubt) == ("anp_point", doubt)
    assert doubt is None or doubt in decision.review_reasons


def test_a_point_logged_for_many_stations_raises_no_doubt():
    for count, doubt in ((4, "far_from_samples"), (5, None)):
        stations = [station(n, anp=n * 100) for n in range(1, count + 1)]
        decisions = decide(*stations, pmqc=[sample(9000, n) for n in range(1, count + 1)])
        assert {decision.location_doubt for decision in decisions} == {doubt}


def test_a_verdict_on_either_side_ends_the_doubt():
    listing, pmqc = station(anp=0), [sample(900)]
    pin, logged = decide(listing, pmqc=pmqc).candidates
    for word in (verdict(listing, pin, True), verdict(listing, logged, False)):
        decision = decide(listing, pmqc=pmqc, verdicts=[word])
        assert (decision.location_doubt, decision.review_reasons) == (None, ())


@pytest.mark.parametrize(
    ("anp", "north_m", "boundaries", "rule"),
    [
        (None, 1900, BOUNDARY, "osm_cnpj"),
        (None, 2100, BOUNDARY, None),
        (0, 400_000, BOUNDARY, "anp_point"),
        (0, 90_000, {}, "osm_cnpj"),
        (0, 110_000, {}, "anp_point"),
        (None, 110_000, {}, "osm_cnpj"),
        (None, 400_000, {}, None),
    ],
)
def test_a_tag_far_outside_the_town_does_not_pin(anp, north_m, boundaries, rule):
    sites = [osm(north_m, cnpj=cnpj(1), city="")]
    decision = decide(station(anp=anp), osm=sites, boundaries_wkb=boundaries)
    assert decision.rule == rule
    if rule != "osm_cnpj":
        assert ("osm:node/1", "set_aside", "outside_municipality") in fates(decision)
        assert decision.reason == "municipality_mismatch"
        assert decision.review_reasons == ("cnpj_tag_elsewhere",)


def shell(n, anp):
    return station(n, f"POSTO {'SABIA' if n > 1 else 'TUCANO'}", f"RUA A, {n}", anp, brand="RAIZEN")


@pytest.mark.parametrize(
    ("stations_m", "sites", "reasons"),
    [
        ([0], [osm(49)], ["only_neighbour"]),
        ([0], [osm(51)], [None]),
        ([0], [osm(24, brand="BR")], ["same_forecourt"]),
        ([0], [osm(26, brand="BR")], [None]),
        ([0], [osm(5, cnpj=cnpj(77))], [None]),
        ([0], [osm(5), osm(-40, 2)], ["nearest_neighbour"]),
        ([0], [osm(15), osm(-20, 2)], [None]),
        ([0], [osm(15, brand="Shell"), osm(-20, 2, brand="Shell")], ["same_brand"]),
        ([0], [osm(5), osm(900, 2, name="Posto Tucano")], [None]),
        ([0, 40], [osm(10)], ["nearest_neighbour", None]),
        ([0, 40], [osm(10, brand="Shell")], ["same_brand", None]),
        ([0, 40], [osm(14)], [None, None]),
        ([0, 10], [osm(1)], [None, None]),
        ([0, 40], [osm(14, brand="BR")], [None, None]),
        ([0, 40], [osm(5), osm(35, 2)], ["nearest_neighbour", "nearest_neighbour"]),
        ([0, 40], [osm(5, name="Posto Sabiá")], [None, "matched"]),
        ([0, 150], [osm(5, name="Posto Sabiá")], [None, None]),
        ([0, 900], [osm(5, name="Posto Sabiá")], ["only_neighbour", None]),
        ([0], [osm(40, name="Tucano Sul", brand="BR")], ["same_name"]),
        ([0], [osm(40, street="Rua A", housenumber="1", brand="BR")], ["matched"]),
        ([0], [osm(40, name="Posto Tucano", cnpj=cnpj(77))], ["matched"]),
        (
            [0],
            [osm(n * 40, n + 2, street="Rua A", housenumber="1") for n in (1, 9)],
            ["same_address"],
        ),
        ([0], [osm(5, brand="Shell"), osm(-40, 2, name="Tucano Sul", brand="BR")], ["same_name"]),
    ],
)
def test_witnesses(stations_m, sites, reasons):
    stations = [shell(n, north_m) for n, north_m in enumerate(stations_m, 1)]
    decisions = locate(stations, Evidence(osm=sites), [], [], LocationPolicy()).decisions
    found = [
        [c.reason for c in decisions[listing.cnpj].candidates if c.outcome == "witness"]
        for listing in stations
    ]
    assert found == [[reason] if reason else [] for reason in reasons]


def test_only_a_fuel_site_of_its_own_source_elsewhere_silences_a_witness():
    beside = cnefe(5, 2, number="", is_fuel=True)
    assert decide(station(anp=0), cnefe=[cnefe(900, is_fuel=True), beside]).confirmed_by == ()
    assert decide(station(anp=0), cnefe=[cnefe(900), beside]).confirmed_by == ("cnefe",)
    assert decide(station(anp=0), osm=[osm_at_address(900)], cnefe=[beside]).confirmed_by == (
        "cnefe",
    )


def test_a_rejected_site_takes_no_other_witness_place():
    listing, sites = shell(1, 0), [osm(5, brand="Shell"), osm(-20, 2, brand="Shell")]
    decision = decide(listing, osm=sites, verdicts=[rejecting(listing, "osm:node/1")])
    assert ("osm:node/2", "witness", "same_brand") in fates(decision)


def test_a_site_confirms_the_nearer_of_two_absent_stations_and_none_beside_a_present_one():
    near, far = (replace(shell(n, at_m), in_latest_snapshot=False) for n, at_m in ((1, 0), (2, 40)))
    assert [d.confirmed_by for d in decide(near, far, osm=[osm(5)])] == [("osm",), ()]
    assert [d.confirmed_by for d in decide(near, shell(2, 40), osm=[osm(5)])] == [(), ("osm",)]


def test_a_site_pin_that_the_other_source_contradicts_is_in_doubt():
    decision = decide(station(), osm=[osm_at_address(0)], cnefe=[cnefe(900, is_fuel=True)])
    assert (decision.rule, decision.location_doubt) == ("osm_address", "far_from_match")


def test_two_sites_with_one_tag_are_never_told_apart_by_score():
    tagged = [
        replace(osm_at_address(0), cnpj=cnpj(1)),
        *(osm(n * 900, n, cnpj=cnpj(1)) for n in (2, 3)),
    ]
    decision = decide(station(), osm=tagged, verdicts=[rejecting(station(), "osm:node/3")])
    assert decision.reason == "ambiguous_osm"


def test_a_source_gives_one_witness_and_says_why_the_others_are_none():
    sites = [osm(n * 10, n, brand="Shell") for n in (1, 2, 3)] + [osm(-40, 4, brand="BR")]
    reasons = [reason for _, _, reason in fates(decide(shell(1, 0), osm=sites))[1:]]
    assert reasons == ["same_brand", "other_witness", "other_witness", "other_brand"]


def test_an_l1_pin_is_not_doubted_for_the_censuss_match():
    tied, far = [osm_at_address(5), osm_at_address(410, 2)], [cnefe(900, is_fuel=True)]
    decision = decide(station(anp=0), osm=tied, cnefe=far)
    assert (decision.rule, decision.location_doubt) == ("l1_address", None)


def test_a_rejection_leaves_the_other_sites_to_be_scored():
    listing = station(district="PRAIA", postal_code="29010100")
    here = {"district": "Praia", "postal_code": "29010100"}
    sites = [replace(osm_at_address(n * 900, n), **here) for n in (1, 2)] + [osm_at_address(0, 3)]
    decision = decide(listing, osm=sites, verdicts=[rejecting(listing, "osm:node/1")])
    assert (decision.rule, decision.candidates[0].key) == ("osm_address", "osm:node/2")


def rejecting(listing, key):
    candidate = replace(decide(station(anp=0)).candidates[0], key=key)
    return verdict(listing, candidate, accepted=False)


def test_a_rejected_neighbour_stands_in_nobodys_way():
    one, other = shell(1, 0), shell(2, 30)
    no = [rejecting(other, "osm:node/1")]
    assert [d.confirmed_by for d in decide(one, other, osm=[osm(15)], verdicts=no)] == [
        ("osm",),
        (),
    ]
    no = [rejecting(one, "osm:node/1")]
    assert decide(one, osm=[osm(15), osm(-20, 2)], verdicts=no).confirmed_by == ("osm",)


@pytest.mark.parametrize(
    ("anp", "evidence", "rule"),
    [
        (None, {"osm": [osm_at_address(n * 300, n) for n in (1, 2, 3)]}, "osm_address"),
        (900, {"osm": [osm_at_address(n * 300, n) for n in (1, 2, 3)]}, "l1_address"),
        (None, {"osm": [osm(n * 300, n, cnpj=cnpj(1)) for n in (1, 2, 3)]}, "osm_cnpj"),
        (None, {"cnefe": [cnefe(n * 300, n) for n in (1, 2, 3)]}, "cnefe_business"),
    ],
)
def test_the_last_of_the_tied_sites_is_judged_alone(anp, evidence, rule):
    listing, prefix = station(anp=anp), "osm:node/" if "osm" in evidence else "cnefe:"
    no = [rejecting(listing, f"{prefix}{n}") for n in (1, 2)]
    assert decide(listing, **evidence, verdicts=no[:1]).reason.startswith("ambiguous")
    decision = decide(listing, **evidence, verdicts=no)
    assert (decision.rule, decision.latitude) == (rule, at(900)[0])
    assert [c.outcome for c in decision.candidates].count("rejected") == 2


def test_a_contested_site_goes_to_one_station_only_when_the_other_rejects_it():
    one, other, sites = station(1), station(2), [osm_at_address(0), osm_at_address(900, 2)]
    no = [rejecting(one, "osm:node/2")]
    assert [d.tier for d in decide(one, other, osm=sites, verdicts=no)] == ["L5", "L5"]
    no.append(rejecting(other, "osm:node/1"))
    pins = decide(one, other, osm=sites, verdicts=no)
    assert [d.candidates[0].key for d in pins if d.rule] == ["osm:node/1", "osm:node/2"]


def test_the_site_left_of_a_tie_must_convince_by_itself():
    sites = [osm(0, name="Posto Jacutinga"), osm(900, 2, name="Posto Jacutinga Dourada")]
    listing = station(address="RUA JACUTINGA, 10")  # or its name would be a lone one
    assert decide(listing, osm=sites).reason == "ambiguous_osm"
    decision = decide(listing, osm=sites, verdicts=[rejecting(listing, "osm:node/1")])
    assert "withheld" not in {candidate.outcome for candidate in decision.candidates}


def test_a_site_accepted_for_one_station_pins_no_other():
    one, other, sites = station(1), shell(2, None), [osm_at_address(0)]
    yes = verdict(other, decide(one, osm=sites).candidates[0], accepted=True)
    assert decide(one, other, osm=sites, verdicts=[yes])[0].reason == "site_taken"
    gone = replace(other, in_latest_snapshot=False)
    assert decide(one, gone, osm=sites, verdicts=[yes])[0].rule == "osm_address"


def test_l1_needs_a_site_that_is_alone_and_that_one_station_claims():
    assert decide(station(anp=0), osm=[osm_at_address(5), osm_at_address(390, 2)]).tier == "L3"
    assert decide(station(anp=0), osm=[osm_at_address(5), osm_at_address(410, 2)]).tier == "L1"
    both = decide(station(1, anp=0), station(2, anp=10), osm=[osm_at_address(5)])
    assert [(d.tier, d.confirmed_by) for d in both] == [("L3", ())] * 2


def test_a_further_match_yields_when_the_sources_disagree():
    named = {"name": "Posto Jacutinga"}
    for north_m, reason in ((190, "rule_withheld"), (210, "sources_disagree")):
        rows = [cnefe(north_m, number="", is_fuel=True, **named)]
        assert decide(station(), osm=[osm(0, **named)], cnefe=rows).reason == reason


@pytest.mark.parametrize(
    ("anp", "evidence"),
    [
        (None, {"cnefe": [cnefe(0)]}),
        (None, {"osm": [osm(0, name="Posto Jacutinga")]}),
        (None, {"osm": [replace(osm_at_address(0), cnpj=cnpj(2))]}),
        (0, {"osm": [osm(10)]}),
        (0, {"osm": [osm_at_address(10)]}),
        (0, {"pmqc": [sample(900, n) for n in range(1, 7)]}),
    ],
)
def test_absent_stations_change_nothing_for_a_present_one(anp, evidence):
    absent = [station(n, anp=anp, in_latest_snapshot=False) for n in range(2, 7)]
    alone = decide(station(anp=anp), **evidence)
    for count in (1, 5):
        present, *others = decide(station(anp=anp), *absent[:count], **evidence)
        assert present == alone
        assert {(d.tier in ("L3", "L5"), d.confirmed_by) for d in others} == {(True, ())}


def test_an_absent_station_keeps_a_site_that_no_present_one_claims():
    gone, rows = station(in_latest_snapshot=False), [cnefe(0)]
    assert decide(gone, shell(2, None), cnefe=rows)[0].tier == "L4"
    assert decide(gone, station(2), station(3), cnefe=rows)[0].tier == "L5"
    placeholder = [station(n, anp=0, in_latest_snapshot=False) for n in range(1, 6)]
    assert {decision.reason for decision in decide(*placeholder)} == {"shared_point"}


@pytest.mark.parametrize("wrong_day", ["2052-01-01", "0025-01-01"])
def test_a_wrong_date_makes_no_other_stations_sample_stale(wrong_day):
    other, pmqc = station(2, brand_since=wrong_day), [sample(0), sample(0, 2, wrong_day)]
    assert decide(station(), other, pmqc=pmqc)[0] == decide(station(), pmqc=pmqc)


def test_a_sample_is_stale_beside_its_stations_newer_one():
    decision = decide(station(), pmqc=[sample(0), sample(5, day="2021-01-01")])
    assert [candidate.reason for candidate in decision.candidates] == [
        "current",
        "stale_observation",
    ]
