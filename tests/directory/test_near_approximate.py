"""Approximate positions as users ask for them, on both stores."""

import json
import shutil

import pytest
from sqlalchemy import event

import postos
from bench.generate.cnefe import HEADER, planted_row
from postos.directory.queries.selecting import answer
from postos.directory.queries.view import Reader
from postos.domain.filters import Circle, Selection
from postos.evidence import scanning
from tests.compatibility.store_sample import SAMPLES
from tests.evidence.samples import census_point
from tests.reference import ROOT
from tests.samples import cnpj, row, write_api_page
from tests.web.serving import hosting

CIRCLE = ("--lat", "-15.6", "--lon", "-56.1")


def census(folder):
    homes = [
        census_point(n, "", "RUA DAS ACACIAS", str(n), "5103403", latitude=at, longitude=-56.1)
        for n, at in ((2, -15.601), (38, -15.602))
    ]
    path = folder / "cnefe.csv"
    path.write_bytes(HEADER + b"".join(planted_row(home, species=1) for home in homes))
    return path


def build(site, folder):
    """Station 2 has no point, and lies between the other two."""
    stations = [row(1, point=(-15.6001, -56.1)), row(2), row(3, point=(-15.603, -56.1))]
    site.run("build", write_api_page(folder / "page.json", stations), census(folder))


def test_near_adds_them_only_when_asked_and_by_an_index(any_site, tmp_path):
    build(any_site, tmp_path)

    def near(*flags):
        return [station["cnpj"] for station in any_site.json("near", *CIRCLE, *flags)]

    assert near() == [cnpj(1), cnpj(3)]
    assert near("--approximate") == [cnpj(1), cnpj(2), cnpj(3)]
    assert near("--approximate", "--after", cnpj(2)) == [cnpj(3)]
    assert near("--approximate", "--radius", "150") == [cnpj(1)]
    assert "approximate, 100 m" in any_site.run("near", *CIRCLE, "--approximate").out
    index = "station_versions_by_approx_point" if any_site.database_url else "VIRTUAL TABLE INDEX 2"
    assert plan_of_near(any_site).count(index) == (1 if any_site.database_url else 2)


def plan_of_near(site):
    sent = []
    with site.workspace() as workspace, Reader(workspace.store).view() as view:
        connection = view.connection
        event.listen(connection, "before_cursor_execute", lambda *call: sent.append(call[2:4]))
        answer(view, Selection(place=Circle(-15.6, -56.1, 1000, approximate=True)))
        statement, values = sent[-1]
        if site.database_url:  # three rows would be scanned whatever the indexes
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
        explain = "EXPLAIN" if site.database_url else "EXPLAIN QUERY PLAN"
        return str(connection.exec_driver_sql(f"{explain} {statement}", values).all())


def test_every_answer_says_that_it_is_approximate_and_credits_ibge(site, tmp_path):
    build(site, tmp_path)
    with postos.open(site.root) as directory:
        found = directory.near(-15.6, -56.1, approximate=True)[1]
    assert (found.latitude, found.tier, found.approx_method) == (None, "L5", "between_numbers")
    assert (found.approx_latitude, found.distance_m) == (-15.6015, pytest.approx(167, abs=1))
    with hosting(postos.asgi(site.root)) as server:
        for path, is_credited in (
            ("near?lat=-15.6&lon=-56.1", False),
            ("near?lat=-15.6&lon=-56.1&approximate=true", True),
            (cnpj(2), True),
        ):
            credits = server.json(f"/v1/stations/{path}")["attribution"]
            assert ("CNEFE" in json.dumps(credits)) == is_credited
    site.run("export", tmp_path / "out.geojson")
    assert "CNEFE 2022" in (tmp_path / "out.geojson").read_text()
    assert "Approximate positions: 1 (between_numbers 1)" in site.run("status").out
    assert "between_numbers" in site.run("accuracy", "--html", tmp_path / "page.html").out
    assert "between_numbers" in (tmp_path / "page.html").read_text()


def test_evidence_of_the_first_release_gains_anchors_when_extracted_again(site, tmp_path):
    shutil.unpack_archive(SAMPLES / "0.1.0/workspace.zip", site.root)
    assert "no census anchors or street courses. Extracting again" in site.run("status").out
    site.run("build", ROOT / "examples/cnefe.csv")
    assert "Extracting again" not in site.run("status").out


def street_census(folder):
    homes = [
        census_point(n, "", "RUA DAS ACACIAS", "", "5103403", latitude=at, longitude=-56.1)
        for n, at in enumerate(-15.6 - step / 3000 for step in range(10))
    ]
    path = folder / "street.csv"
    path.write_bytes(HEADER + b"".join(planted_row(home, species=1) for home in homes))
    return path


def test_pins_state_their_street_distance_and_the_furthest_is_reviewed_first(any_site, tmp_path):
    stations = [row(n, point=(-15.601, -56.1 + east)) for n, east in ((1, 0), (2, 0.01), (3, 0.02))]
    any_site.run("build", write_api_page(tmp_path / "page.json", stations), street_census(tmp_path))
    distances_m = [station["street_distance_m"] for station in any_site.json("list")]
    assert distances_m == pytest.approx([0, 1071, 2142], abs=2)
    queue = [(item["cnpj"], item["location_doubt"]) for item in any_site.json("review", "list")]
    assert queue == [(cnpj(3), "far_from_street"), (cnpj(2), "far_from_street")]


def test_status_says_what_a_scan_from_before_courses_lacks(site, tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(scanning, "READER_VERSION", 2)
        build(site, tmp_path)
    assert "cnefe.csv has no street courses. Extracting again" in site.run("status").out
    site.run("build", tmp_path / "cnefe.csv")
    assert "Extracting again" not in site.run("status").out
