"""Editions, absence, succession, holds and generations, on both stores."""

import shutil

import pytest
from sqlalchemy import func, select

from postos.directory.stores import schema
from tests.samples import cnpj, row, rows, write_api_page, write_registry
from tests.site import Site


@pytest.fixture
def build(any_site, tmp_path):
    def run(stations, edition, *flags, write=write_registry, code=0):
        path = write(tmp_path / "snapshot", stations)
        dated = ("--edition", edition) if edition else ()
        return any_site.json("build", path, *dated, *flags, code=code)

    return run


def brands(site):
    return [station["brand"] for station in site.stations().values()]


def test_a_then_b_then_a_ends_as_a(any_site, build):
    for day, brand in enumerate(("VIBRA", "RAIZEN", "VIBRA"), start=1):
        build([row(1, BANDEIRA=brand)], f"2025-01-0{day}")
    shown = any_site.json("show", cnpj(1))
    assert (shown["first_seen"], shown["last_seen"]) == ("2025-01-01", "2025-01-03")
    assert [revision["fields"].get("brand") for revision in shown["history"]] == [
        *(None, ["VIBRA", "RAIZEN"], ["RAIZEN", "VIBRA"])
    ]
    assert any_site.json("changes", "--from", 1, "--to", 3)["changed"] == []
    assert any_site.json("show", shown["station_id"]) == shown


def test_a_quiet_day_costs_no_station_row_and_no_generation(any_site, build):
    def row_counts():
        tables = (schema.assertions, schema.facts, schema.station_versions, schema.generations)
        with any_site.workspace() as workspace, workspace.store.read() as connection:
            return [connection.scalar(select(func.count()).select_from(t)) for t in tables]

    build(rows(3), "2025-01-01", write=write_api_page)
    before = row_counts()
    assert not build(rows(3), "2025-01-02", write=write_api_page)["changed"]
    assert row_counts() == before == [3, 3, 3, 1]
    assert {s["last_seen"] for s in any_site.stations().values()} == {"2025-01-02"}


def test_an_older_snapshot_fills_in_history_and_overwrites_nothing(any_site, build):
    build(rows(2), "2025-02-01")
    older = rows(3, BANDEIRA="ALE", point=(-15.6, -56.1))
    assert "history" in build(older, "2025-01-01", write=write_api_page)["inputs"][0]["note"]
    assert brands(any_site) == ["VIBRA", "VIBRA", "ALE"]
    assert list(any_site.stations("--current")) == [cnpj(1), cnpj(2)]
    assert any_site.json("show", cnpj(1))["registry_history"] == [
        {"edition": "2025-01-01", "fields": {}},
        {"edition": "2025-02-01", "fields": {"brand": ["ALE", "VIBRA"]}},
    ]
    build(rows(2, point=(-15.7, -56.1)), "2024-12-01", write=write_api_page)
    assert {s["latitude"] for s in any_site.stations().values()} == {-15.6}


def test_a_newer_partial_sighting_outlives_an_older_whole_snapshot(any_site, build):
    build(rows(10), "2025-01-01")
    build(rows(2), "2025-03-01", "--partial")
    build(rows(9, start=2, BANDEIRA="ALE"), "2025-02-01")
    assert brands(any_site)[:3] == ["VIBRA", "VIBRA", "ALE"]
    assert len(any_site.stations("--current")) == 10


def test_a_conflict_at_one_edition_waits_for_review_until_the_next(any_site, build):
    build(rows(1), "2025-01-01")
    assert "conflict" in build(rows(1, BANDEIRA="ALE"), "2025-01-01")["inputs"][0]["note"]
    shown = any_site.json("show", cnpj(1))
    assert (shown["brand"], shown["review_reasons"]) == ("VIBRA", ["conflicting_evidence"])
    assert "brand 'ALE'" in shown["conflict"]
    build(rows(1, BANDEIRA="ALE"), "2025-01-02")
    shown = any_site.json("show", cnpj(1))
    assert (shown["brand"], shown["review_reasons"], shown["conflict"]) == ("ALE", [], None)


def test_absence_is_judged_per_uf_and_closes_nothing(any_site, build):
    build([*rows(10), row(11, UF="GO", MUNICIPIO="GOIANIA")], "2025-01-01")
    assert build(rows(9), "2025-02-01")["changes"]["absent"] == 1
    gone = any_site.json("show", cnpj(10))
    assert (gone["in_latest_snapshot"], gone["last_seen"]) == (False, "2025-01-01")
    assert (gone["authorization"], gone["operation"]) == ("unknown", "unknown")
    assert (len(any_site.json("list")), len(any_site.json("list", "--current"))) == (11, 10)
    build(rows(10), "2025-03-01")
    assert len(any_site.json("list", "--current")) == 11


def test_a_quarantined_row_is_not_an_absence(any_site, build):
    build(rows(10), "2025-01-01")
    build([*rows(9), row(10, MUNICIPIO="CUIABAA")], "2025-02-01", "--accept-held")
    assert len(any_site.json("list", "--current")) == 10


def test_csv_and_api_of_one_day_make_one_steady_generation(any_site, tmp_path):
    registry = write_registry(tmp_path / "r.csv", rows(10))
    page = [*rows(9, start=2, BANDEIRA="ALE"), row(11, MUNICIPIO="SINOP")]
    files = write_api_page(tmp_path / "api.json", page), registry
    assert any_site.json("build", *files, "--edition", "2025-01-01")["new_generations"] == [1]
    assert not any_site.json("build", *files, "--edition", "2025-01-02")["changed"]
    assert len(any_site.json("list", "--current", "--brand", "vibra")) == 11


def test_succession_needs_one_new_cnpj_on_the_same_site(any_site, build):
    vague = {"ENDERECO": "RODOVIA BR 364,  S/N"}
    build([*rows(20), row(21), row(22, **vague), row(23)], "2025-01-01")
    at = {number: {"ENDERECO": f"R. das Acacias, {number}0"} for number in (21, 23)}
    heirs = [row(31, **at[21]), row(32, **vague), row(33, **at[23]), row(34, **at[23])]
    build(rows(20) + heirs, "2025-02-01")
    stations = any_site.stations()
    successors = [stations[cnpj(number)]["succeeded_by"] for number in (21, 22, 23)]
    assert successors == [stations[cnpj(31)]["station_id"], None, None]
    assert cnpj(21) not in {station["cnpj"] for station in any_site.json("list")}


@pytest.mark.parametrize("edition", ["2025-02-01", None])
def test_half_a_file_is_held(any_site, build, edition):
    build(rows(10), "2025-01-01")
    before = any_site.stations()
    for _ in range(2):
        assert build(rows(5), edition, code=3)["held"]
    assert any_site.stations() == before
    (held,) = any_site.json("status")["held"]
    assert "5 stations, down from 10" in held["note"]


def test_a_hold_ends_by_acceptance_or_by_a_sound_file(any_site, build):
    build(rows(10), "2025-01-01")
    build(rows(7), "2025-02-01", code=3)
    build(rows(8), "2025-02-02")
    assert any_site.json("status")["held"] == []
    build(rows(4), "2025-03-01", code=3)
    assert any_site.json("publish", "--accept-held")["changes"]["absent"] == 4


def test_over_one_percent_quarantined_is_held(build):
    build([*rows(99), row(100, CNPJ="1")], "2025-01-01")
    build([*rows(98), row(100, CNPJ="1")], "2025-01-02", code=3)


def test_the_contract_setting_accepts_reversed_dates(any_site, build):
    reversed_dates = rows(1, DATAVINCULACAO="01/01/2020")
    assert build(reversed_dates, None, code=3)["inputs"][0]["reasons"] == {"date_reversal": 1}
    (any_site.root / "postos.toml").write_text('[registry]\ncontract = "v2"\n')
    assert build(reversed_dates, None)["stations"] == 1
    (any_site.root / "postos.toml").write_text('[registry]\ncontrato = "v2"\n')
    assert "contrato" in any_site.error("publish")


def test_an_undated_file_can_only_be_a_ufs_first(any_site, build, tmp_path):
    undated = {"DATAPUBLICACAO": "", "DATAVINCULACAO": ""}
    for _ in range(2):
        build(rows(2, **undated), None)
    assert any_site.json("show", cnpj(1))["last_seen"] is None
    later = write_registry(tmp_path / "later.csv", rows(3, **undated))
    assert "--edition" in any_site.error("build", later)


def test_a_mistyped_future_date_is_not_the_edition(build):
    result = build([row(1), row(2, DATAVINCULACAO="15/03/2204")], None)
    assert result["inputs"][0]["edition"] == "2024-03-15"


def test_rollback_pins_until_publish(any_site, build):
    build(rows(1), "2025-01-01")
    first = any_site.stations()
    build(rows(2), "2025-01-02")
    any_site.run("rollback")
    assert build(rows(3), "2025-01-03")["generation"] == 1
    assert any_site.stations() == first
    assert "no generation 9" in any_site.error("rollback", 9)
    assert any_site.run("publish").out.startswith(
        "The rollback has ended; readers see generation 3"
    )
    assert len(any_site.stations()) == 3
    assert any_site.run("publish").out.startswith("Nothing changed")


def test_only_a_later_edition_of_the_same_uf_makes_a_file_history(build):
    build(rows(1), "2025-02-01")
    elsewhere = build(rows(1, start=2, UF="RJ", MUNICIPIO="NITEROI"), "2025-01-02")
    assert elsewhere["inputs"][0]["note"] == ""
    assert build(rows(1), "2025-01-01")["inputs"][0]["note"].endswith("history before 2025-02-01")


def test_a_dry_run_reports_and_keeps_nothing(any_site, build):
    assert build(rows(2), "2025-01-01", "--dry-run")["stations"] == 2
    assert not any_site.root.exists()
    assert any_site.json("status")["generation"] is None
    build(rows(2), "2025-01-01")
    assert build(rows(3), "2025-01-02", "--dry-run")["changes"]["added"] == 1
    assert len(any_site.stations()) == 2
    assert build(rows(3), "2025-01-02")["new_generations"] == [2]


def test_a_pruned_and_moved_workspace_keeps_its_history(any_site, build, tmp_path):
    build(rows(1), "2025-01-01")
    build(rows(2), "2025-01-02")
    assert any_site.json("prune")["freed_bytes"] == 0
    assert any_site.json("prune", "--older-than", "0d")["freed_bytes"] > 0
    moved = Site(shutil.move(any_site.root, tmp_path / "moved"), any_site.database_url)
    assert len(moved.json("changes", "--from", 0, "--to", 1)["added"]) == 1


def test_max_age(any_site, build):
    assert "stale" in any_site.error("status", "--max-age", "2d")
    build(rows(1), "2025-01-01")
    assert "days old" in any_site.error("status", "--max-age", "36h")
    build(rows(1), any_site.json("status")["generations"][0]["published_at"][:10])
    any_site.run("status", "--max-age", "36h")
