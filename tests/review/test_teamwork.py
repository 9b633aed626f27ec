"""Several reviewers at once: revisions, undoing, previews, and the order of the queue."""

import pytest

from postos.domain.errors import InputError
from postos.domain.text import parse_point
from tests.review import town as t
from tests.review.test_verdicts import SIGNED, VISITED, generation, queued, relocate
from tests.review.town import at, moved, place
from tests.samples import write_api_page


def revision(site, cnpj):
    return site.run("review", "log", cnpj).out.split()[-1].rstrip(".")


def test_the_second_reviewer_is_told_what_changed(town, tmp_path):
    (item,) = town.json("review", "list", "--cnpj", t.BY_ADDRESS)
    seen = ("--revision", item["revision"])
    town.run("review", "accept", t.BY_TAG, *SIGNED)
    town.run("review", "accept", t.BY_ADDRESS, "--reviewer", "first", *seen)
    for action in (["reject"], ["accept"], ["undo"], ["suggest", *at(place(1))]):
        assert "first accepted anp" in town.error("review", *action, t.BY_ADDRESS, *SIGNED, *seen)
    assert len(town.json("review", "log", t.BY_ADDRESS)) == 1

    seen = ("--revision", revision(town, t.ANP_ONLY))
    relocate(town, tmp_path, 4, point=moved(place(4), 80))
    assert "points are different" in town.error("review", "accept", t.ANP_ONLY, *VISITED, *seen)


def test_a_colleague_is_overruled_only_with_the_revision_that_shows_their_verdict(town):
    second = ("--reviewer", "second", "--evidence", "photograph")
    elsewhere = at(moved(place(1), 7700))
    town.run("review", "accept", t.BY_ADDRESS, *SIGNED)
    town.run("review", "reject", t.MAPPED, *SIGNED)
    contradictions = [
        ("reject", t.BY_ADDRESS),
        ("reject", t.BY_ADDRESS, "--candidate", "osm:node/1"),
        ("accept", t.MAPPED, "--candidate", "osm:way/5"),
        ("undo", t.MAPPED),
        ("accept", t.BY_ADDRESS, *elsewhere),
    ]
    refusals = [town.error("review", *each, *second) for each in contradictions]
    assert all("ops-team" in refusal for refusal in refusals)
    assert "7,700 m from this point" in refusals[-1]
    town.run("review", "accept", t.BY_ADDRESS, *second)  # agreeing needs no revision
    town.run("review", "undo", t.BY_ADDRESS, "--reviewer", "Second")

    seen = ("--revision", revision(town, t.BY_ADDRESS))
    town.run("review", "accept", t.BY_ADDRESS, *second, *elsewhere, *seen)

    refusal = town.error("review", "undo", t.BY_ADDRESS, *SIGNED)
    assert "not yours: second accepted" in refusal
    undone = town.run("review", "undo", t.BY_ADDRESS, *SIGNED, *refusal.split()[-2:])
    assert undone.out.startswith("Undone: second accepted")
    assert town.stations()[t.BY_ADDRESS]["longitude"] == place(1)[1]


def test_undo_restores_the_pin_and_each_earlier_verdict(any_town):
    states = [any_town.stations()[t.MAPPED]]
    states.append(any_town.json("review", "accept", t.MAPPED, *VISITED))
    hasty = ("--reviewer", "hasty")
    seen = ("--revision", revision(any_town, t.MAPPED))
    assert any_town.json("review", "reject", t.MAPPED, *hasty, *seen)["latitude"] is None

    undone = [any_town.json("review", "undo", t.MAPPED, *who) for who in (hasty, SIGNED)]
    assert undone == states[::-1]

    assert "no verdict to undo" in any_town.error("review", "undo", t.MAPPED, *SIGNED)
    said = [(e["action"], e["undone_by"]) for e in any_town.json("review", "log")]
    assert said == [("undo", None), ("undo", None), ("reject", 3), ("accept", 4)]
    assert "reject (undone by 3)" in any_town.run("review", "log", "--reviewer", "hasty").out


def test_undo_does_not_give_one_site_to_two_stations(town, tmp_path):
    relocate(town, tmp_path, 7, ENDERECO="RUA PEQUI, 60")
    site = ("--candidate", "cnefe:6", *VISITED)
    town.run("review", "accept", t.CENSUS, *site)
    town.run("review", "reject", t.CENSUS, *site)
    town.run("review", "accept", t.NOWHERE, *site)
    assert f"already pins station {t.NOWHERE}" in town.error("review", "undo", t.CENSUS, *SIGNED)


def test_a_dry_run_names_the_next_pin_and_keeps_nothing(any_town):
    arguments = ("review", "reject", t.BY_ADDRESS, *SIGNED)
    assert (
        "osm:node/1 takes its place as the pin, 20.0 m" in any_town.run(*arguments, "--dry-run").out
    )
    foreseen = any_town.json(*arguments, "--dry-run")["station"]
    assert (any_town.json("review", "log"), generation(any_town)) == ([], 1)
    assert any_town.json(*arguments) == foreseen


def test_a_suggestion_needs_evidence_even_beside_two_sources(town):
    pasted = "{:.6f}, {:.6f}".format(*moved(place(1), 5))
    key = town.json("review", "suggest", t.BY_ADDRESS, *SIGNED, "--point", pasted)["candidate"]
    accept = ("review", "accept", t.BY_ADDRESS, *SIGNED)
    assert "needs written evidence" in town.error(*accept, "--candidate", key)
    assert "either --point" in town.error(*accept, "--point", pasted, *at(place(2)), code=2)
    town.run(*accept)
    assert t.BY_ADDRESS not in queued(town)


def test_the_worst_come_first_and_verdicts_between_pages_skip_none(town, tmp_path):
    stations = t.stations()
    stations[4]["point"], stations[7]["point"] = moved(place(5), 400), moved(place(8), 900)
    stations[6]["point"] = place(7)[::-1]
    town.run("build", write_api_page(tmp_path / "far.json", stations), "--edition", "2025-01-01")
    order = [t.SAMPLED, t.MAPPED, t.NOWHERE, t.NAMED, t.BY_ADDRESS, t.BY_TAG, t.FAR_TAG]
    assert list(queued(town)) == order
    assert list(queued(town, "--reason", "anp_point_set_aside,rule-withheld")) == order[2:4]
    assert "1 of 7 waiting" in town.run("review", "list", "--limit", 1).out

    town.run("review", "accept", t.SAMPLED, *VISITED)
    town.run("review", "reject", t.NOWHERE, *SIGNED, "--candidate", "anp")
    rest = queued(town, "--after", t.SAMPLED)
    assert list(rest) == [t.MAPPED, *order[3:]]
    assert list(queued(town, "--after", t.NOWHERE)) == order[3:]


def test_an_acceptance_answers_the_conflict_that_it_saw_and_no_later_one(town, tmp_path):
    town.run("review", "accept", t.ANP_ONLY, *VISITED)
    rival = t.stations()
    rival[3]["RAZAOSOCIAL"] = "OUTRO NOME LTDA"
    for name, stations in (("one", t.stations()), ("other", rival)):
        page = write_api_page(tmp_path / f"{name}.json", stations)
        town.run("build", page, "--edition", "2025-01-01")
    assert queued(town)[t.ANP_ONLY] == ["conflicting_evidence"]
    town.run("review", "accept", t.ANP_ONLY, *VISITED)
    assert t.ANP_ONLY not in queued(town)


@pytest.mark.parametrize(
    "text",
    [
        *("-22.98, -43.19", "-22.98,-43.19", "-22,98 -43,19", "-22,98, -43,19", "-22,98;-43,19"),
        *("-22,98,-43,19", " (\u221222.98°,\t-43.19°) ", "22°58'48.0\"S 43°11'24.0\"W"),
        *("43,19 O, 22,98 S", "-22:58:48 -43:11:24"),
        "https://www.google.com/maps/place/Posto/@-22.9,-43.1,12z/data=!4m6!8m2!3d-22.98!4d-43.19",
        "https://www.google.com/maps/@-22.98,-43.19,19.5z?entry=ttu",
        "https://www.google.com/maps/@-22.98,-43.19,120m/data=!3m1!1e3",
        "https://www.google.com/maps/@-22.98,-43.19,3a,75y,90.5h,88t/data=!3m6",
        "https://www.google.com/maps/search/?api=1&query=-22.98%2C-43.19",
        "https://www.openstreetmap.org/?mlat=-22.98&mlon=-43.19#map=12/-22.9/-43.1",
        "https://www.openstreetmap.org/way/5#map=19/-22.98/-43.19&layers=N",
        *("https://waze.com/ul?ll=-22.98,-43.19&navigate=yes", "geo:-22.98,-43.19?z=17"),
    ],
)
def test_a_pasted_point_is_understood(text):
    assert parse_point(text) == (-22.98, -43.19)


@pytest.mark.parametrize("text", ["", "-22,98", "-22.98", "1, 2, 3", "22 S 43 S", "22°61'S 43°W"])
def test_what_is_not_one_point_is_refused(text):
    with pytest.raises(InputError, match="is not a point"):
        parse_point(text)


@pytest.mark.parametrize(
    "link",
    [
        "https://maps.app.goo.gl/AbC123",
        "https://www.google.com/maps/@-22.98,-43.19,12z",
        "https://www.google.com/maps/@-22.98,-43.19,9500m/data=!3m1!1e3",
        "https://www.google.com/maps/dir/Centro/Posto/@-22.98,-43.19,18z",
        "https://www.openstreetmap.org/#map=11/-22.98/-43.19",
    ],
)
def test_a_link_to_a_whole_area_is_no_point(link):
    with pytest.raises(InputError, match="no single point"):
        parse_point(link)
