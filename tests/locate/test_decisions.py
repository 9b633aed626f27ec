"""Small scenes on one street. Positions are metres north of its corner."""

import pytest
import shapely
from msgspec.structs import replace

from bench.from_nothing import locate
from postos.domain.addresses.address import parse_address
from postos.domain.identity.cnpj import with_check_digits
from postos.domain.places.evidence import (
    AnpPoint,
    CnefePoint,
    Evidence,
    OsmSite,
    Place,
    PmqcPoint,
    ReceitaEstablishment,
)
from postos.domain.places.location import Listing, LocationPolicy, Verdict

TOWN = "3205309"


def at(north_m):
    return -20.3 + north_m / 111_195, -40.3


def cnpj(n):
    return with_check_digits(f"{n:08}0001")


def api_point(latitude, longitude, srid="4674"):
    return AnpPoint(latitude, longitude, "anp-revendedores-api", srid)


def station(n=1, name="POSTO JACUTINGA LTDA", address="RUA DAS ACACIAS, 10", anp=None, **fields):
    return Listing(
        cnpj=cnpj(n),
        legal_name=name,
        address=parse_address(address),
        municipality="Vitória",
        municipality_ibge=TOWN,
        uf="ES",
        anp_point=api_point(*at(anp)) if isinstance(anp, int) else anp,
        **fields,
    )


def osm(north_m, n=1, **tags):
    return OsmSite("node", n, *at(north_m), **{"city": "Vitória"} | tags)


def osm_at_address(north_m, n=1):
    return osm(north_m, n, name="Posto Jacutinga", street="R. das Acácias", housenumber="10")


def cnefe(north_m, n=1, number="10", **fields):
    return CnefePoint(str(n), TOWN, "RUA DAS ACACIAS", number, *at(north_m), 1, **fields)


def decide(*stations, pmqc=(), verdicts=(), **evidence):
    located = locate(stations, Evidence(**evidence), pmqc, verdicts, LocationPolicy())
    decisions = [located.decisions[listing.cnpj] for listing in stations]
    return decisions if len(decisions) > 1 else decisions[0]


def fates(decision):
    return [(c.key, c.outcome, c.reason) for c in decision.candidates]


def verdict(listing, candidate, accepted):
    return Verdict(
        cnpj=listing.cnpj, accepted=accepted, candidate=candidate, address_key=listing.address_key
    )


@pytest.mark.parametrize(
    ("point", "reason"),
    [
        (api_point(None, None), "missing_coordinates"),
        (api_point(0.0, 0.0), "invalid_point"),
        (api_point(-40.3, -20.3), "suspect_swap"),
        (api_point(48.8, 2.3), "out_of_brazil"),
        (api_point(*at(0), srid="4618"), "srid_invalid"),
        (api_point(*at(2100)), "outside_municipality"),
    ],
)
def test_a_faulty_anp_point_is_set_aside(point, reason):
    town = {TOWN: shapely.box(-40.4, -20.4, -40.2, -20.3).wkb}
    decision = decide(station(anp=point), boundaries_wkb=town)
    assert (decision.tier, decision.reason, decision.latitude) == ("L5", reason, None)
    assert fates(decision) == [("anp", "set_aside", reason)]
    assert decide(station(anp=1900), boundaries_wkb=town).tier == "L3"


def test_five_stations_on_one_point_lose_it():
    assert {d.tier for d in decide(*[station(n, anp=0) for n in range(1, 5)])} == {"L3"}
    assert {d.reason for d in decide(*[station(n, anp=0) for n in range(1, 6)])} == {"shared_point"}


@pytest.mark.parametrize(
    ("anp", "site", "expected", "to_review"),
    [
        (0, osm(190, cnpj=cnpj(1)), ("L1", "l1_cnpj", "cnpj_tag"), ("l1_match",)),
        (0, osm_at_address(40), ("L1", "l1_address", "address_50m"), ("l1_match",)),
        (0, osm_at_address(60), ("L3", "anp_point", "distance_exceeded"), ()),
        (None, osm_at_address(0), ("L2", "osm_address", "address_municipality"), ()),
        (
            0,
            osm(900, cnpj=cnpj(1)),
            ("L2", "osm_cnpj", "distance_exceeded"),
            ("exact_match_far_from_anp",),
        ),
        (None, osm(0), ("L5", None, "missing_osm"), ()),
    ],
)
def test_base_rules(anp, site, expected, to_review):
    decision = decide(station(anp=anp), osm=[site])
    assert (decision.tier, decision.rule, decision.reason) == expected
    assert decision.review_reasons == to_review


def test_a_tie_is_not_broken():
    decision = decide(station(), osm=[osm_at_address(0), osm_at_address(20, n=2)])
    assert (decision.tier, decision.reason) == ("L5", "ambiguous_osm")
    assert {candidate.outcome for candidate in decision.candidates} == {"set_aside"}


def test_a_town_of_the_same_name_in_another_state_is_not_matched():
    tags = {"name": "Posto Jacutinga", "street": "Rua das Acácias", "housenumber": "10"}
    assert (
        decide(station(), osm=[OsmSite("node", 1, -3.2, -45, city="Vitória", **tags)]).tier == "L5"
    )


def test_namesake_streets_are_told_apart_by_district_or_not_at_all():
    rows = [cnefe(0, district="PRAIA"), cnefe(40_000, n=2, district="MORRO")]
    assert decide(station(district="MORRO"), cnefe=rows).candidates[0].key == "cnefe:2"
    assert decide(station(), cnefe=rows).reason == "ambiguous_cnefe"


def test_no_number_is_not_a_number():
    decision = decide(station(address="RUA DAS ACACIAS, S/N"), cnefe=[cnefe(0, number="")])
    assert (decision.reason, decision.candidates) == ("missing_number", ())


def test_one_site_goes_to_one_current_station():
    old, new = station(1, "POSTO SABIA", succeeded=True), station(2)
    assert [d.tier for d in decide(old, new, cnefe=[cnefe(0)])] == ["L5", "L4"]
    assert [d.tier for d in decide(station(3), new, cnefe=[cnefe(0)])] == ["L5", "L5"]


def test_receita_replaces_the_address_and_reports_a_closed_registration():
    company = ReceitaEstablishment(
        cnpj(1), "", "baixada", "", "RUA DAS ACACIAS", "900", "", "", "", "ES", "5705"
    )
    decision = decide(station(), receita=[company], cnefe=[cnefe(0), cnefe(890, 2, "900")])
    assert fates(decision) == [("cnefe:2", "pin", "cnefe_establishment")]
    assert decision.review_reasons == ("registration_closed",)


def test_only_a_distinctive_name_is_a_candidate():
    named = [osm(0, name="Auto Posto Jacutinga")]
    assert fates(decide(station(), osm=named)) == [("osm:node/1", "withheld", "rule_withheld")]
    assert [d.candidates for d in decide(station(1), station(2), osm=named)] == [(), ()]
    assert (
        decide(station(name="POSTO CENTRAL"), osm=[osm(0, name="Posto Central")]).candidates == ()
    )


def test_facing_stations_need_more_than_distance_to_get_a_witness():
    one = station(1, anp=0, brand="RAIZEN")
    other = station(2, "POSTO SABIA", "RUA DAS ACACIAS, 11", anp=30, brand="VIBRA")
    assert decide(one, osm=[osm(10)]).confirmed_by == ("osm",)
    assert decide(one, osm=[osm(30, brand="BR")]).confirmed_by == ()
    assert [d.confirmed_by for d in decide(one, other, osm=[osm(12)])] == [(), ()]
    assert [d.confirmed_by for d in decide(one, other, osm=[osm(10, brand="BR")])] == [(), ("osm",)]


@pytest.mark.parametrize("family", ["overture", "gazetteer"])
def test_places_of_any_family_confirm_but_never_locate(family):
    places = [Place("a", *at(5), "Posto Jacutinga", address="Rua das Acácias, 10")]
    confirmed = decide(station(anp=0), places={family: places})
    assert confirmed.confirmed_by == (family,)
    assert confirmed.candidates[1].source == f"{family}-places"
    assert decide(station(), places={family: places}).candidates == ()


def test_a_site_on_a_border_is_not_won_in_both_towns():
    here, there = station(1), replace(station(2), municipality_ibge="3205002", municipality="Serra")
    evidence = {
        "osm": [replace(osm_at_address(0), city="")],
        "boundaries_wkb": {
            TOWN: shapely.box(-40.4, -20.4, -40.2, -20.3).wkb,
            "3205002": shapely.box(-40.4, -20.3, -40.2, -20.2).wkb,
        },
    }
    assert decide(here, **evidence).tier == decide(there, **evidence).tier == "L2"
    assert [d.reason for d in decide(here, there, **evidence)] == ["ambiguous_osm"] * 2


def test_a_reviewed_pin_far_from_every_known_point_finds_its_witness():
    far = decide(station(anp=9000)).candidates[0]
    places = {"overture": [Place("a", *at(9005), "Posto Jacutinga")]}
    decision = decide(station(), places=places, verdicts=[verdict(station(), far, True)])
    assert decision.confirmed_by == ("overture",)


@pytest.mark.parametrize(
    ("samples", "state"),
    [
        ([("2025-01-01", 0)], "current"),
        ([("2023-12-01", 0)], "predates_evidence"),
        ([("2021-01-01", 0)], "stale_observation"),
        ([("2025-01-01", 0), ("2025-02-01", 1100)], "conflicting_point"),
    ],
)
def test_pmqc_is_only_a_reference(samples, state):
    pmqc = [PmqcPoint(cnpj(1), day, day, *at(north_m)) for day, north_m in samples]
    decision = decide(station(authorized_on="2024-01-01", brand_since="2025-06-01"), pmqc=pmqc)
    assert decision.tier == "L5"
    assert {fate[1:] for fate in fates(decision)} == {("reference", state)}
    assert ("conflicting_pmqc" in decision.review_reasons) == (state == "conflicting_point")


def test_a_rejected_site_neither_pins_nor_confirms():
    sites = [osm_at_address(10)]
    no = [verdict(station(), decide(station(), osm=sites).candidates[0], accepted=False)]
    alone = decide(station(), osm=sites, verdicts=no)
    assert fates(alone) == [("osm:node/1", "rejected", "rejected_by_reviewer")]
    with_point = decide(station(anp=0), osm=sites, verdicts=no)
    assert (with_point.tier, with_point.confirmed_by) == ("L3", ())


def test_taking_back_an_acceptance_does_not_revive_the_one_before():
    first = decide(station(), osm=[osm_at_address(10)]).candidates[0]
    second = decide(station(anp=api_point(*at(900)))).candidates[0]
    words = [(first, True), (second, True), (second, False)]
    assert decide(station(), verdicts=[verdict(station(), *word) for word in words]).tier == "L5"


def test_a_rejection_of_anps_point_lapses_when_anp_corrects_it():
    wrong = station(anp=api_point(*at(0)))
    no = verdict(wrong, decide(wrong).candidates[0], False)
    assert decide(station(anp=api_point(*at(20))), verdicts=[no]).tier == "L5"
    corrected = decide(station(anp=api_point(*at(900))), verdicts=[no])
    assert (corrected.tier, corrected.review_reasons) == ("L3", ("review_reopened",))


def test_an_acceptance_outlives_its_site_but_not_the_address():
    candidate = decide(station(), osm=[osm_at_address(10)]).candidates[0]
    yes, no = verdict(station(), candidate, True), verdict(station(), candidate, False)
    kept = decide(station(), osm=[osm(900, n=2)], verdicts=[no, yes])
    assert (kept.tier, kept.quality, kept.latitude) == ("L1", "reviewed", at(10)[0])
    assert decide(station(), verdicts=[yes, no]).tier == "L5"
    moved = decide(station(address="RUA DAS ACACIAS, 900"), verdicts=[yes])
    assert (moved.tier, moved.review_reasons) == ("L5", ("review_reopened",))
