"""The queue and its verdicts, through the command line."""

import hashlib
import shutil

import msgspec
import pytest

from postos.directory import review_log
from postos.domain.places.review import Review
from tests.review import town as t
from tests.review.town import at, moved, place
from tests.samples import row, write_api_page

SIGNED = ("--reviewer", "ops-team")
VISITED = (*SIGNED, "--evidence", "site visit")


def log(site):
    with site.workspace() as workspace, workspace.store.read() as connection:
        return review_log.log(connection)


def queued(site, *options):
    items = site.json("review", "list", *options)
    return {item["cnpj"]: item["review_reasons"] for item in items}


def generation(site):
    return site.json("status")["generation"]


def relocate(site, tmp_path, number, **changes):
    """Build a later edition in which station `number` differs."""
    stations = t.stations()
    stations[number - 1] |= changes
    page = write_api_page(tmp_path / "later.json", stations)
    site.run("build", page, "--edition", f"2025-01-{generation(site):02}")


def test_an_l1_match_waits_as_anp_reported_until_it_is_accepted(any_town):
    (item,) = any_town.json("review", "list", "--reason", "l1_match", "--limit", 1)
    assert (item["cnpj"], item["location_quality"]) == (t.BY_ADDRESS, "anp-reported")
    assert [each["key"] for each in item["candidates"]] == ["anp", "osm:node/1"]

    station = any_town.json("review", "accept", item["station_id"], *SIGNED)

    assert (station["location_quality"], station["confirmed_by"]) == ("reviewed", ["osm"])
    assert (station["latitude"], station["longitude"]) == place(1)
    assert any_town.stations()[t.BY_ADDRESS] == station
    assert list(queued(any_town)) == [t.NAMED, t.BY_TAG, t.FAR_TAG]
    (entry,) = log(any_town)
    assert (entry.reviewer, entry.crs_operation[:22]) == ("ops-team", "EPSG:4674 to EPSG:4326")
    row = {name: getattr(entry, name) for name in Review.__struct_fields__ if name != "answered"}
    unsealed = msgspec.json.encode(row | {"checksum": ""})
    assert entry.checksum == hashlib.sha256(b"review-v1|" + unsealed).hexdigest()


def test_the_queue_pages_filters_and_holds_withheld_matches(town):
    assert queued(town, "--after", t.BY_ADDRESS, "--limit", 1) == {t.BY_TAG: ["l1_match"]}
    assert queued(town, "--uf", "SP") == {}
    assert queued(town, "--limit", 1) == {t.NAMED: ["rule_withheld"]}
    assert t.NAMED not in queued(town, "--no-withheld")
    assert "osm:node/2 (120 m)" in town.run("review", "list").out


def test_all_l1_publishes_once_and_leaves_what_fails_the_gate(any_town):
    result = any_town.json("review", "accept", "--all-l1", *VISITED)
    assert (result["accepted"], result["generation"]) == ([t.BY_ADDRESS, t.BY_TAG], 2)
    assert list(result["refused"]) == list(queued(any_town, "--no-withheld")) == [t.FAR_TAG]
    again = any_town.json("review", "accept", "--all-l1", *SIGNED)
    assert (again["accepted"], again["generation"]) == ([], 2)


def test_a_refusal_is_one_line_and_writes_nothing(town):
    refusals = {
        "no independent source backs anp": (t.ANP_ONLY, *SIGNED),
        "named reviewer": (t.BY_ADDRESS, "--reviewer", " "),
        "no candidate point": (t.NOWHERE, *VISITED),
        "it has anp, osm:node/1": (t.BY_ADDRESS, *SIGNED, "--candidate", "osm:node/2"),
        "needs written evidence": (t.BY_ADDRESS, *SIGNED, *at(place(1))),
        "look swapped": (t.NOWHERE, *VISITED, *at(place(7)[::-1])),
        "outside Brazil": (t.NOWHERE, *VISITED, *at((48.85, 2.35))),
        "km outside Cuiabá": (t.NOWHERE, *VISITED, *at((-15.9, -56.1))),
        f"already pins station {t.CENSUS}": (t.NOWHERE, *VISITED, *at(place(6))),
        f"station {t.ANP_ONLY}, 20 m from": (t.NOWHERE, *VISITED, *at(moved(place(4), 20))),
    }
    for reason, arguments in refusals.items():
        assert reason in town.error("review", "accept", *arguments)
    assert "outside" in town.error("review", "suggest", t.NOWHERE, *SIGNED, *at((-15.9, -56.1)))
    assert (log(town), generation(town)) == ([], 1)


@pytest.mark.parametrize(
    "arguments",
    [(t.BY_TAG,), SIGNED, (t.BY_TAG, "--all-l1", *SIGNED), (t.BY_TAG, "--lat", -15, *SIGNED)],
)
def test_wrong_usage(site, arguments):
    site.error("review", "accept", *arguments, code=2)


def test_pmqc_vouches_for_an_osm_pin(town):
    station = town.json("review", "accept", t.SAMPLED, *SIGNED)
    assert (station["location_quality"], station["confirmed_by"]) == ("reviewed", ["anp"])
    assert station["location_license"] == "ODbL-1.0"


def test_a_site_given_to_one_station_is_refused_to_its_rival(town, tmp_path):
    relocate(town, tmp_path, 7, ENDERECO="RUA PEQUI, 60")
    site = ("--candidate", "cnefe:6", *VISITED)
    assert town.json("review", "accept", t.CENSUS, *site)["location_source"] == "ibge-cnefe-2022"
    assert f"already pins station {t.CENSUS}" in town.error("review", "accept", t.NOWHERE, *site)


def test_stations_that_share_a_forecourt_can_both_be_reviewed(town, tmp_path):
    relocate(town, tmp_path, 7, point=place(4))
    town.run("review", "accept", t.ANP_ONLY, *VISITED)
    town.run("review", "accept", t.NOWHERE, *VISITED, *at(moved(place(4), 15)))


def test_without_boundaries_a_point_must_lie_in_the_state(site, tmp_path):
    site.run("build", write_api_page(tmp_path / "api.json", [row(1)]))
    assert "outside MT" in site.error("review", "accept", t.BY_ADDRESS, *VISITED, *at((-23, -46)))


@pytest.mark.parametrize("decimals", [7, 5, 4])
def test_a_source_s_coordinates_given_as_one_s_own_stay_that_source_s(town, decimals):
    copied = "{1:.{0}f}, {2:.{0}f}".format(decimals, *moved(place(2), 120))
    station = town.json("review", "accept", t.BY_TAG, *VISITED, "--point", copied)
    assert (station["location_license"], station["confirmed_by"]) == ("ODbL-1.0", ["anp"])


def test_so_do_those_of_a_site_that_is_no_candidate_even_without_the_cache(town):
    shutil.rmtree(town.root / "cache")
    station = town.json("review", "accept", t.NOWHERE, *VISITED, *at(place(9)))
    assert (station["location_license"], station["confirmed_by"]) == ("ODbL-1.0", [])


def test_a_rejected_pin_stays_queued_while_another_point_could_replace_it(town):
    assert town.json("review", "reject", t.SAMPLED, *SIGNED)["latitude"] is None
    assert town.json("review", "reject", t.BY_TAG, *SIGNED)["tier"] == "L2"
    assert queued(town, "--reason", "pin_rejected").keys() == {t.BY_TAG, t.SAMPLED}
    town.run("review", "reject", t.SAMPLED, *SIGNED, "--candidate", "pmqc:A8")
    town.run("review", "accept", t.BY_TAG, *VISITED)
    assert not {t.BY_TAG, t.SAMPLED} & queued(town).keys()


def test_a_verdict_falls_with_what_it_rested_on_and_returns_with_it(any_town):
    any_town.run("review", "accept", t.BY_ADDRESS, *VISITED)
    any_town.run("review", "accept", t.MAPPED, *VISITED)
    any_town.run("review", "accept", t.SAMPLED, *SIGNED)
    any_town.run("review", "accept", "--all-l1", *VISITED)
    before = any_town.stations()

    def reopened():
        return sorted(queued(any_town, "--reason", "review_reopened"))

    said = any_town.run("retract", "osm.geojson", "--reason", "a bad extract").err
    assert "queued again, since what their verdicts rested on is gone: 3;" in said
    assert reopened() == [t.BY_TAG, t.MAPPED, t.SAMPLED]
    after = any_town.stations()
    assert [c for c in after if after[c]["location_quality"] == "reviewed"] == [t.BY_ADDRESS]
    assert not any(s["confirmed_by"] or "ODbL" in str(s) for s in after.values())

    any_town.run("reinstate", "osm.geojson")
    assert (any_town.stations(), reopened()) == (before, [])
    any_town.run("retract", "pmqc.csv", "--reason", "a bad file")
    assert reopened() == [t.SAMPLED]


def test_a_verdict_outlives_anp_s_next_point_but_not_the_rejection_of_its_witness(town, tmp_path):
    town.run("review", "accept", t.BY_ADDRESS, *SIGNED)
    relocate(town, tmp_path, 1, point=moved(place(1), 900))
    assert town.stations()[t.BY_ADDRESS]["longitude"] == place(1)[1]
    town.run("review", "reject", t.BY_ADDRESS, *SIGNED, "--candidate", "osm:node/1")
    assert queued(town)[t.BY_ADDRESS] == ["review_reopened"]


def test_a_rejected_match_stays_rejected_after_a_rebuild(any_town, tmp_path):
    assert any_town.json("review", "reject", t.MAPPED, *SIGNED)["latitude"] is None
    relocate(any_town, tmp_path, 5, RAZAOSOCIAL="POSTO RENOMEADO LTDA")
    station = any_town.json("show", t.MAPPED)
    assert (station["legal_name"], station["tier"]) == ("POSTO RENOMEADO LTDA", "L5")
    assert [(c["key"], c["outcome"]) for c in station["candidates"]] == [("osm:way/5", "rejected")]


def test_a_rejected_witness_closes_the_gate(town):
    town.run("review", "reject", t.BY_ADDRESS, *SIGNED, "--candidate", "osm:node/1")
    assert "no independent source" in town.error("review", "accept", t.BY_ADDRESS, *SIGNED)


def test_a_verdict_outlives_a_new_spelling_and_reopens_at_a_new_address(town, tmp_path):
    gate = moved(place(4), 300)
    town.run("review", "accept", t.ANP_ONLY, *VISITED, *at(gate))
    relocate(town, tmp_path, 4, ENDERECO="R. FIGUEIRA, 040")
    station = town.stations()[t.ANP_ONLY]
    assert (station["location_quality"], station["location_source"]) == ("reviewed", "review")
    assert (station["latitude"], station["longitude"]) == pytest.approx(gate, abs=1e-8)

    relocate(town, tmp_path, 4, ENDERECO="AVENIDA NOVA, 900")

    assert town.stations()[t.ANP_ONLY]["location_quality"] == "anp-reported"
    assert queued(town)[t.ANP_ONLY] == ["review_reopened"]


def test_a_suggestion_is_private_until_accepted_and_its_author_stays_so(any_town, town_files):
    before = any_town.json("show", t.NOWHERE)
    note = ("--reviewer", "field-crew", "--evidence", "seen from the road")
    key = any_town.json("review", "suggest", t.NOWHERE, *note, *at(place(7)))["candidate"]
    any_town.run("build", town_files)
    assert (any_town.json("show", t.NOWHERE), generation(any_town)) == (before, 1)
    (item,) = any_town.json("review", "list", "--reason", "suggestion")
    assert item["review_reasons"] == ["suggestion"]
    assert [(c["key"], c["label"]) for c in item["candidates"]] == [
        (key, "field-crew: seen from the road")
    ]

    station = any_town.json("review", "accept", t.NOWHERE, "--candidate", key, *VISITED)

    assert (station["latitude"], station["location_quality"]) == (place(7)[0], "reviewed")
    assert t.NOWHERE not in queued(any_town)
    assert "field-crew" not in any_town.run("show", t.NOWHERE, "--json").out


def test_status_counts_the_stations_that_the_queue_lists(any_town):
    before = len(queued(any_town))
    for station, number in ((t.NOWHERE, 7), (t.BY_ADDRESS, 1)):
        any_town.run("review", "suggest", station, *SIGNED, *at(moved(place(number), 30)))
    assert any_town.json("status")["to_review"] == len(queued(any_town)) == before + 1


def test_a_suggestion_leaves_no_trace_when_turned_down_or_outdated(town, tmp_path):
    town.run("review", "suggest", t.NOWHERE, *SIGNED, *at(place(7)))
    town.run("review", "reject", t.NOWHERE, *SIGNED)
    assert (t.NOWHERE in queued(town), generation(town)) == (False, 1)
    town.run("review", "suggest", t.NOWHERE, *SIGNED, *at(moved(place(7), 30)))
    relocate(town, tmp_path, 7, ENDERECO="AVENIDA NOVA, 900")
    assert t.NOWHERE not in queued(town)


def test_no_verdict_is_taken_while_readers_are_rolled_back(town):
    town.run("review", "accept", t.BY_ADDRESS, *SIGNED)
    town.run("rollback")
    assert "run `postos publish` first" in town.error("review", "accept", t.BY_TAG, *SIGNED)
