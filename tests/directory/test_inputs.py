"""Any input can be taken back, and any edition added later or looked at again."""

import csv
import json
from datetime import UTC, datetime, timedelta

import pytest

from postos.pipeline import publishing
from tests.samples import cnpj, row, rows, write_api_page, write_registry
from tests.site import Site

PMQC_HEADER = "AmostraId;CnpjPosto;DataColeta;Latitude;Longitude\n"
TODAY = datetime.now(UTC).date()


def give(site, stations, edition, *flags, write=write_registry, code=0):
    path = write(site.root.with_name(f"{edition}.txt"), stations)
    return site.json("build", path, "--edition", edition, *flags, code=code)["inputs"][0]


def retract(site, name, *flags):
    return site.json("retract", name, "--reason", "a mistake", *flags)


def states(site):
    return [given["state"] for given in site.json("inputs")]


def write_acts(site, *lines):
    path = site.root.with_name("acts.csv")
    path.write_text("cnpj,kind,state,date,reference\n" + "".join(f"{x}\n" for x in lines))
    return path


def test_retracting_undoes_every_effect_and_reinstating_redoes_it(any_site):
    give(any_site, rows(5), "2025-01-01")
    before = any_site.stations()
    wrong = give(any_site, rows(5, start=2, BANDEIRA="ALE"), "2025-02-01")
    after = any_site.stations()

    previewed = retract(any_site, wrong["id"], "--dry-run")
    assert (any_site.stations(), states(any_site)) == (after, ["applied", "applied"])
    result = retract(any_site, wrong["id"][:6])
    assert result["changes"] == previewed["changes"]
    assert (result["generation"], result["changes"]["removed"]) == (3, 1)
    assert (any_site.stations(), states(any_site)) == (before, ["applied", "retracted"])
    assert [change["cnpj"] for change in any_site.json("changes")["removed"]] == [cnpj(6)]
    assert "no station" in any_site.error("show", cnpj(6))
    assert not retract(any_site, wrong["id"])["changed"]

    any_site.run("reinstate", wrong["file"])
    assert any_site.stations() == after


def test_a_directory_can_be_emptied(site):
    retract(site, give(site, rows(2), "2025-01-01")["id"])
    assert (site.stations(), site.json("status")["stations"]) == ({}, 0)
    site.run("rollback", 1)
    assert site.json("status")["stations"] == 2


def test_a_wrong_name_retracts_nothing(site):
    first = give(site, rows(2), "2025-01-01")
    give(site, rows(2), "2025-01-01", "--partial")
    assert "postos inputs" in site.error("retract", first["id"], "abcdef12", "--reason", "x")
    assert "postos inputs" in site.error("retract", first["id"][:2], "--reason", "x")
    assert "fits 2 inputs" in site.error("retract", first["file"], "--reason", "x")
    assert "reason is empty" in site.error("retract", first["id"], "--reason", " ")
    assert states(site) == ["applied", "applied"]


def test_a_path_names_only_the_file_that_was_given(site, tmp_path):
    paths = [tmp_path / month / "r.csv" for month in ("jan", "feb", "mar")]
    for count, path in enumerate(paths[:2], 2):
        path.parent.mkdir()
        write_registry(path, rows(count))
    (first,) = site.json("build", paths[0])["inputs"]
    for never_given in paths[1:]:
        assert first["id"] in site.error("retract", never_given, "--reason", "x")
    site.run("build", paths[1], "--edition", "2025-02-01")
    site.run("record", acts := write_acts(site, f"{cnpj(1)},act,revoked,2025-02-01,act 1"))
    site.run("retract", paths[1], acts, "--reason", "x")
    assert states(site) == ["applied", "retracted", "retracted"]


def test_a_retracted_file_stays_so_until_its_edition_is_corrected(site):
    give(site, rows(3), "2025-01-01")
    retract(site, give(site, rows(4), "2025-12-03")["id"])
    for flags in ((), ("--encoding", "utf-8")):
        again = give(site, rows(4), "2025-12-03", *flags)
        assert (again["outcome"], "a mistake" in again["note"]) == ("retracted", True)
    assert len(site.stations()) == 3
    assert give(site, rows(4), "2025-03-12")["outcome"] == "applied"


def test_a_retracted_quiet_edition_leaves_no_date_behind(site, tmp_path):
    give(site, rows(2), "2025-01-01")
    wrong = give(site, rows(2), "2025-09-09")
    site.run("record", write_acts(site, f"{cnpj(1)},act,suspended,2025-01-05,act 1"))
    retract(site, wrong["id"])
    site.run("export", tmp_path / "out.csv")
    assert "2025-09-09" not in (tmp_path / "out.csv").read_text()


def test_retracting_what_a_file_was_held_against_frees_it(site):
    wrong = give(site, rows(20), "2025-01-01")
    give(site, rows(10), "2025-02-01", code=3)
    assert [report["outcome"] for report in retract(site, wrong["id"])["inputs"]] == ["applied"]
    assert len(site.stations()) == 10


def test_samples_go_with_the_last_file_that_holds_them(any_site, tmp_path):
    def sampled():
        shown = (any_site.json("show", cnpj(number)) for number in (1, 2))
        return [len(station["candidates"]) for station in shown]

    give(any_site, rows(2), "2025-01-01")
    lines = [f"{n};{cnpj(n)};2024-05-0{n};-15.6;-56.{n}\n" for n in (1, 2)]
    for name, count in (("one.csv", 1), ("both.csv", 2)):
        (tmp_path / name).write_text(PMQC_HEADER + "".join(lines[:count]))
        any_site.run("build", tmp_path / name)
    retract(any_site, "one.csv")
    assert sampled() == [1, 1]
    retract(any_site, "both.csv")
    assert sampled() == [0, 0]


def test_a_table_of_acts_is_retracted_like_any_input(any_site):
    give(any_site, rows(1), "2025-01-01")
    table = write_acts(any_site, f"{cnpj(1)},act,revoked,2025-02-01,act 1")
    any_site.run("record", table)
    retract(any_site, "acts.csv")
    assert "retracted" in any_site.run("record", table).err
    shown = any_site.json("show", cnpj(1))
    assert (shown["authorization"], shown["transitions"]) == ("unknown", [])
    any_site.run("record", write_acts(any_site, f"{cnpj(1)},act,suspended,2025-01-15,act 2"))
    assert any_site.json("show", cnpj(1))["authorization"] == "suspended"


def test_retracted_acts_given_after_a_broken_build_leave_nothing_unpublished(site, monkeypatch):
    give(site, rows(1), "2025-01-02")
    table = write_acts(site, f"{cnpj(1)},act,revoked,2025-02-01,act 1")
    site.run("record", table)
    retract(site, "acts.csv")
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(publishing, "publish", None)
        give(site, rows(1), "2025-01-01")
    site.run("record", table)
    site.run("publish")
    assert site.json("show", cnpj(1))["first_seen"] == "2025-01-01"


def test_nothing_may_be_dated_after_tomorrow(site, tmp_path):
    tomorrow, later = (str(TODAY + timedelta(days)) for days in (1, 2))
    give(site, rows(1), tomorrow)
    registry = write_registry(tmp_path / "r.csv", rows(2))
    assert "future" in site.error("build", registry, "--edition", later)
    assert "future" in site.error("record", write_acts(site, f"{cnpj(1)},act,revoked,{later},a"))
    (tmp_path / "pmqc.csv").write_text(f"{PMQC_HEADER}1;{cnpj(1)};{later};-15.6;-56.1\n")
    assert site.json("build", tmp_path / "pmqc.csv")["inputs"][0]["quarantined"] == 1

    site.run("prepare", registry, "--out", tmp_path / "batch", "--edition", "2025-01-01")
    manifest = tmp_path / "batch/manifest.json"
    manifest.write_text(manifest.read_text().replace("2025-01-01", later))
    assert "future" in site.error("load", tmp_path / "batch")


@pytest.fixture
def three_editions(site):
    """Station 3 changes hands in February, and station 1 its brand in March."""
    heir = row(13, ENDERECO=row(3)["ENDERECO"])
    give(site, [row(1, BANDEIRA="ALE", DATAVINCULACAO="20/02/2025"), row(2), heir], "2025-03-01")
    give(site, rows(3), "2025-01-01")
    give(site, [*rows(2), heir], "2025-02-01")
    return site


def test_as_of_is_a_fresh_directory_of_the_editions_up_to_that_day(three_editions, tmp_path):
    fresh = Site(tmp_path / "fresh")
    give(fresh, rows(3), "2025-01-01")
    assert three_editions.stations("--as-of", "31/01/2025") == fresh.stations()
    assert three_editions.stations("--as-of", "2025-03-01") == three_editions.stations()
    after = "--after", fresh.stations()[cnpj(2)]["station_id"]
    assert list(three_editions.stations("--as-of", "2025-01-31", *after)) == [cnpj(3)]
    three_editions.run("export", tmp_path / "then.csv", "--as-of", "2025-01-31")
    fresh.run("export", tmp_path / "fresh.csv")
    assert (tmp_path / "then.csv").read_bytes() == (tmp_path / "fresh.csv").read_bytes()
    assert "earliest is of 2025-01-01" in three_editions.error("list", "--as-of", "2024-12-31")
    assert three_editions.json("status")["newest_generation"] == 3


def test_history_and_the_new_fields_are_dated_by_edition(three_editions):
    stations = three_editions.stations()
    assert stations[cnpj(13)]["predecessor"] == stations[cnpj(3)]["station_id"]
    shown = three_editions.json("show", cnpj(1))
    assert (shown["authorized_on"], shown["brand_since"]) == ("2024-03-01", "2025-02-20")
    assert [(r["edition"], list(r["fields"])) for r in shown["registry_history"]] == [
        *(("2025-01-01", []), ("2025-03-01", ["brand", "brand_since"]))
    ]
    assert shown["history"][0]["edition"] == "2025-03-01"


def test_changes_between_two_days(three_editions, tmp_path):
    def kinds(*arguments):
        found = three_editions.json("changes", *arguments)
        return {k: [c["cnpj"] for c in v] for k, v in found.items() if v and isinstance(v, list)}

    january = "--from", "2025-01-01"
    assert kinds(*january, "--to", "2025-02-15") == {
        "added": [cnpj(13)],
        "succeeded": [cnpj(3)],
    }
    assert (
        kinds("--to", "2025-03-09") == kinds(*january, "--brand", "ale") == {"changed": [cnpj(1)]}
    )
    assert len(kinds("--from", "2020-01-01", "--to", "2025-01-01")["added"]) == 3
    for name in ("c.csv", "c.json"):
        three_editions.run("changes", *january, "--out", tmp_path / name)
    written = csv.DictReader((tmp_path / "c.csv").read_text().splitlines())
    assert [line["change"] for line in written] == ["added", "succeeded", "changed"]
    assert json.loads((tmp_path / "c.json").read_text())["from"] == "2025-01-01"
    assert "one of each" in three_editions.error("changes", *january, "--to", 2)
    assert "earlier day" in three_editions.error("changes", *january, "--to", "2024-01-01")


def test_a_point_that_is_only_rounded_otherwise_has_not_moved(site):
    for day, north in enumerate((-15.6, -15.600004, -15.6001), start=1):
        give(site, [row(1, point=(north, -56.1))], f"2025-01-0{day}", write=write_api_page)
    assert [len(site.json("changes", "--to", n)["moved"]) for n in (2, 3)] == [0, 1]


def test_stations_on_a_shared_point_do_not_succeed_each_other(site):
    centre = {"point": (-15.6, -56.1)}
    sinop = row(30, MUNICIPIO="SINOP")
    give(site, [*rows(6, **centre), sinop], "2025-01-01", write=write_api_page)
    give(site, [*rows(6, start=2, **centre), sinop], "2025-02-01", write=write_api_page)
    gone = site.json("show", cnpj(1))
    assert (gone["in_latest_snapshot"], gone["succeeded_by"]) == (False, None)
