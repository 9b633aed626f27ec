"""Hand-off folders, loaded as the contract says."""

from types import SimpleNamespace

import msgspec
import pytest

from postos.domain.errors import RefusedError
from postos.domain.places.evidence import OsmSite
from postos.export.handoff.contract import FileLimit, LoaderLimits, checked_lines
from postos.export.handoff.pins import LocationRow, _assertion
from postos.pipeline.reading.handoff import hand_off
from tests.reference import ROOT, real_data
from tests.review import town as t
from tests.review.loaders import apply_plan
from tests.review.town import at, place
from tests.samples import cnpj, row, write_api_page
from tests.site import Site

SIGNED = ("--reviewer", "ops-team")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def column(rows, name):
    return {cnpj: row[name] for cnpj, row in rows.items()}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_without_a_reviewer_no_review_is_claimed_and_every_pin_is_delivered(town, out):
    assert "3 L1 matches have no reviewer" in town.run("handoff", out).err
    plan, loaded = apply_plan(out)
    assert not plan["station_review"]["ready"]
    assert not (out / "reviews.ndjson").exists()
    assert column(loaded["station_locate"], "tier") == {
        **dict.fromkeys((t.BY_ADDRESS, t.BY_TAG, t.FAR_TAG, t.ANP_ONLY), "L3_ANP"),
        **dict.fromkeys((t.MAPPED, t.SAMPLED), "L2_ADDRESS"),
        t.CENSUS: "L4_ADDRESS",
    }
    assert list(column(loaded["decisions"], "tier").values()) == (
        "L1_ADDRESS L1_CNPJ L1_CNPJ L3_ANP L2_ADDRESS L4_ADDRESS L5 L2_ADDRESS L5".split()
    )
    assert list(plan["coverage"].values()) == [9, 3, 2, 1, 1, 2, 5, 2, 2]
    assert loaded["station_locate"][t.ANP_ONLY]["source_reference"] == "anp-api|srid=4674"
    assert loaded["map_load"][t.MAPPED]["name"].startswith("Posto <b>&</b> Longo")
    assert loaded["map_load"][t.MAPPED]["clocks"]["observed_at"] == "2024-07-01T00:00:00Z"
    assert loaded["candidates"][t.CENSUS]["latitude_deg"] == place(6)[0]


def test_each_review_carries_the_name_of_whoever_made_it(any_town, out):
    any_town.run("review", "accept", t.BY_ADDRESS, "--reviewer", "field-crew")
    before = any_town.stations()
    assert "1 L1 matches have no reviewer" in any_town.run("handoff", out, *SIGNED).err
    _, loaded = apply_plan(out)
    reviewed = loaded["station_review"]
    assert column(reviewed, "reviewer") == {t.BY_ADDRESS: "field-crew", t.BY_TAG: "ops-team"}
    assert reviewed[t.BY_TAG]["evidence"] == "anp-registry-api:15/06/2024;node:2;ref-cnpj"
    assert reviewed[t.BY_TAG]["match_distance_m"] == pytest.approx(120, abs=0.5)
    tiers = column(loaded["station_locate"], "tier")
    assert list(tiers.values())[:3] == ["L1_ADDRESS", "L1_CNPJ", "L3_ANP"]
    assert any_town.stations() == before
    assert "named reviewer" in any_town.error("handoff", out, "--reviewer", " ")


def test_what_an_older_format_cannot_name_goes_only_where_it_fits(town, out):
    town.run("review", "accept", t.NAMED, *SIGNED, "--evidence", "private note")
    town.run("review", "suggest", t.NOWHERE, *SIGNED, *at(place(7)))
    assert "1 reviewed pins are not in reviews.ndjson" in town.run("handoff", out).err
    _, loaded = apply_plan(out)
    row, decision = loaded["station_locate"][t.NAMED], loaded["decisions"][t.NAMED]
    assert (row["quality"], row["provider"]) == ("reviewed", "openstreetmap")
    assert row["source_reference"] == "osm:node/9|ODbL-1.0|rule=review"
    assert (decision["tier"], decision["reason"]) == ("L5", "outside_format")
    assert (loaded["station_review"], t.NOWHERE in loaded["station_locate"]) == ({}, False)
    assert b"private note" not in b"".join(contents(out).values())


def test_a_further_rule_s_pin_is_mapped_and_located_but_not_decided(site, out, tmp_path):
    syllables = "BA CU DI FO GUE JA".split()
    names = [f"POSTO {one}{two}{one}{two}" for one in syllables for two in syllables]
    stations = [
        row(n, RAZAOSOCIAL=name, ENDERECO="ZONA RURAL, S/N", point=place(n) if n > 1 else ("", ""))
        for n, name in enumerate(names, 1)
    ]
    sites = [
        t.osm_site(n, 10, name=name, **{"addr:city": "Cuiabá"}) for n, name in enumerate(names, 1)
    ]
    page = write_api_page(tmp_path / "api.json", stations)
    site.run("build", page, t.write_osm(tmp_path / "osm.geojson", sites))
    site.run("handoff", out)
    _, loaded = apply_plan(out)
    assert list(loaded["map_load"]) == [cnpj(1)]
    assert loaded["station_locate"][cnpj(1)]["source_reference"].endswith("|rule=osm_name")
    assert loaded["decisions"][cnpj(1)]["reason"] == "outside_format"


def test_with_d1_and_d2_off_l3_and_l4_are_candidates_only(town, out):
    settings = "[locations]\nd1_anp_reported = false\nd2_address_point = false\n"
    (town.root / "postos.toml").write_text(settings)
    town.run("handoff", out)
    assert t.CENSUS in apply_plan(out)[1]["station_locate"], "not yet published"

    town.run("publish")
    town.run("handoff", out, *SIGNED)

    for key, reason in ((t.ANP_ONLY, "d1_off"), (t.CENSUS, "d2_off")):
        station = town.json("show", key)
        assert (station["latitude"], station["reason"]) == (None, reason)
        assert station["candidates"][0]["outcome"] == "withheld"
    plan, loaded = apply_plan(out)
    assert list(plan["blocked"].values())[:3] == [1, 1, ["D1_anp_reported", "D2_address_point"]]
    assert set(loaded["station_locate"]) == {t.BY_ADDRESS, t.BY_TAG, t.MAPPED, t.SAMPLED}
    tiers = column(loaded["decisions"], "tier")
    assert (tiers[t.ANP_ONLY], tiers[t.CENSUS]) == ("L3_ANP", "L4_ADDRESS")


def test_a_rollback_gives_the_earlier_bytes_and_no_stale_file(town, out):
    town.run("handoff", out)
    first = contents(out)
    town.run("review", "accept", "--all-l1", *SIGNED)
    town.run("handoff", out)
    assert len(apply_plan(out)[1]["station_review"]) == 2
    town.run("rollback")
    town.run("handoff", out)
    assert contents(out) == first
    assert sorted(path.name for path in out.parent.iterdir()) == ["out", "town-workspace"]


def test_past_a_cap_the_rows_go_in_numbered_parts(town, out):
    caps = LoaderLimits(
        reviews=FileLimit(10_000, 1000), assertions=FileLimit(1), locations=FileLimit(3)
    )
    with town.workspace() as workspace:
        notes = hand_off(workspace, out, "ops-team", caps).notes
    plan, loaded = apply_plan(out)
    steps = ("station_review", "map_load", "station_locate")
    assert [(len(plan[step]["files"]), len(loaded[step])) for step in steps] == [
        (4, 2),
        (4, 2),
        (6, 7),
    ]
    assert "station_locate is split into 3 parts" in notes[-1]
    town.run("handoff", out)
    assert not (out / "part-2").exists()


def test_a_folder_with_other_files_is_left_alone(town, out):
    out.mkdir()
    (out / "manifest.json").write_text("{}")
    assert "not from a hand-off" in town.error("handoff", out)
    assert "is a file" in town.error("handoff", out / "manifest.json")
    assert list(contents(out).values()) == [b"{}"]


def test_pins_are_delivered_without_the_evidence_behind_them(town, out):
    (osm,) = (given["id"] for given in town.json("inputs") if given["kind"] == "osm-geojson")
    town.run("retract", osm, "--reason", "wrong")
    town.run("rollback")
    assert "2 L2 pins have no map assertion" in town.run("handoff", out, *SIGNED).err
    assert len(apply_plan(out)[1]["station_locate"]) == 7


def test_a_row_that_breaks_the_contract_is_refused():
    row = LocationRow(
        cnpj=t.MAPPED,
        tier="L2_ADDRESS",
        quality="osm-mapped",
        latitude_deg="-15.6",
        longitude_deg="-56.1",
        provider="openstreetmap",
        source_reference="osm:node/1",
    )
    replace = msgspec.structs.replace
    abroad = replace(row)
    abroad.latitude_deg = "15.6"
    for rows in (
        [row, row],
        [abroad],
        [replace(row, quality="unknown")],
        [replace(row, provider="")],
    ):
        with pytest.raises(RefusedError, match=f"{t.MAPPED} breaks the hand-off contract"):
            checked_lines(rows)


def test_a_reader_role_can_run_all_but_the_queue(postgis_town, postgres, out):
    postgis_town.run("review", "accept", t.BY_ADDRESS, *SIGNED)
    database = postgis_town.database_url.split("/")[3].partition("?")[0]
    postgres.execute((ROOT / "sql" / "roles.sql").read_text(), database)
    postgres.execute("CREATE ROLE handoff_reader LOGIN IN ROLE postos_reader")
    url = postgres.url(database, "handoff_reader:s3cret")
    reader = Site(postgis_town.root, url)
    assert "cannot read the log" in reader.run("handoff", out).err
    assert apply_plan(out)[1]["station_locate"][t.BY_ADDRESS]["quality"] == "reviewed"
    assert b"s3cret" not in b"".join(contents(out).values())
    reader.run("check-capture", t.BY_ADDRESS, *at(place(1)), "--accuracy", 5, "--age", 0)
    assert reader.json("accuracy")["pinned"] == 7
    assert "permission denied" in reader.error("review", "list")


@pytest.mark.parametrize("uf", ["es", "rj"])
def test_real_data(site, out, uf):
    site.run("build", real_data(uf))
    site.run("handoff", out)
    plan, loaded = apply_plan(out)
    stations = {row["cnpj"]: row for row in site.json("list")}
    pins = {
        cnpj: (f"{row['latitude']:.7f}", f"{row['longitude']:.7f}", row["location_quality"])
        for cnpj, row in stations.items()
        if row["latitude"]
    }
    assert pins
    assert pins == {
        cnpj: (row["latitude_deg"], row["longitude_deg"], row["quality"])
        for cnpj, row in loaded["station_locate"].items()
    }
    assert set(loaded["map_load"]) == {c for c, row in stations.items() if row["tier"] == "L2"}
    assert plan["coverage"]["stations"] == len(stations)


def test_an_assertion_needs_the_sha256_of_its_extract():
    station = SimpleNamespace(cnpj="11222333000181", legal_name="POSTO SOL LTDA")
    site = OsmSite("node", 1, -15.6, -56.1, source_sha256="withheld")
    with pytest.raises(RefusedError, match="source_sha256"):
        checked_lines([_assertion(station, site, "2026-01-01T00:00:00Z")], key="id")
