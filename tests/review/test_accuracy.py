"""The accuracy report as JSON, a table and a page."""

import re

import msgspec
import pytest

from postos.export.accuracy import AccuracyReport, write_page
from tests.samples import rows, write_registry


def test_json_and_table_give_the_planted_errors_and_the_coverage(town):
    report = town.json("accuracy")
    tiers = {"L1": 3, "L2": 2, "L3": 1, "L4": 1, "L5": 2}
    assert report["coverage"] == {"MT": {"stations": 9, "pinned": 7, "tiers": tiers}}
    by_tag = next(rule for rule in report["rules"] if rule["rule"] == "osm_cnpj")
    planted = {"n": 2, "p50_m": 120, "p95_m": 180, "max_m": 180, "share_within_150_m": 0.5}
    assert by_tag["overall"] == by_tag["strata"]["MT"] == pytest.approx(planted, abs=0.4)
    table = town.run("accuracy").out
    assert re.search(r"osm_cnpj +0 +2 +119\.8 +179\.\d +179\.\d +50\.0 +yes", table)
    assert re.search(r"MT +9 +3 +2 +1 +1 +2 +77\.8", table)
    assert re.search(r"osm_cnpj +not measured +n = 2 in MT, against ANP points \(2\)", table)
    assert "Rule osm_name is withheld" in table


def test_the_page_is_self_contained_and_keeps_text_as_text(town, tmp_path):
    path = tmp_path / "accuracy.html"
    report = town.json("accuracy", "--html", path)
    page = path.read_text("utf-8")
    assert "7 of 9 stations are pinned (77.8%)" in page
    assert 'aria-label="p50 120 m, p95 180 m, max 180 m"' in page
    assert "not measured" in page and "n = 2 in MT, against ANP points (2)" in page
    assert not re.search(r"<script|<link|src=|href=|url\(|https?:", page)
    report["rules"][-1]["note"] = "<script>alert(1)</script>"
    write_page(msgspec.convert(report, AccuracyReport), path)
    assert "&lt;script&gt;alert(1)" in path.read_text("utf-8")


def test_a_registry_alone_has_a_report_and_a_hand_off(site, tmp_path):
    site.run("build", write_registry(tmp_path / "registry.csv", rows(2)))
    assert "0 of 2 stations" in site.run("accuracy", "--html", tmp_path / "page.html").out
    assert "No rule has matched" in (tmp_path / "page.html").read_text("utf-8")
    steps = site.json("handoff", tmp_path / "out")["steps"]
    assert [step["ready"] for step in steps.values()] == [False, False, False]


def test_status_sums_up_the_withheld_rules_in_one_line(town):
    matches = sum(r["matches"] for r in town.json("accuracy")["rules"] if not r["published"])
    (line,) = [line for line in town.run("status").out.splitlines() if "ithheld" in line]
    assert line.startswith(f"Withheld rules leave {matches} of their matches as candidates")
    assert "PMQC's samples" in line
