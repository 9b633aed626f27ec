"""`sync --with prices`, from a stand-in for gov.br."""

import json

import pytest

from postos.pipeline.sync import FetchRequest, Listener, sync
from postos.pipeline.workspace import Workspace
from tests.fetch import publishers as at
from tests.fetch import samples
from tests.fetch.publishers import Answer
from tests.fetch.test_sync import run_sync
from tests.reference import hard_file
from tests.samples import cnpj, price, rows, write_registry, write_survey


def states(result):
    return {report.key: report.state for report in result.sources if report.source == "prices"}


def test_sync_brings_prices_and_names_and_a_retraction_outlasts_it(
    site, server, clock, postos, tmp_path
):
    registry = write_registry(tmp_path / "registry.csv", rows(2)).read_bytes()
    server.routes = {at.REGISTRY: Answer(registry), **samples.price_routes()}
    first = run_sync(site, ("registry", "prices"))
    assert states(first) == dict.fromkeys(("gasolina-etanol", "diesel-gnv", "week"), "new")
    found = json.loads(postos("prices", "--json")[1])
    assert [(row["product"], row["trade_name"]) for row in found] == [
        (product, "POSTO SOL") for product in ("ETANOL", "GASOLINA COMUM", "GNV")
    ]

    assert postos("retract", "ultimas-4-semanas-diesel-gnv.csv", "--reason", "wrong")[0] == 0
    clock.advance(days=1)
    again = run_sync(site, ("registry", "prices"))
    assert (set(states(again).values()), again.build.changed) == ({"unchanged"}, False)
    assert len(json.loads(postos("prices", "--json")[1])) == 2


def test_each_file_fails_alone(site, server):
    server.routes = samples.price_routes()
    server.routes[f"{at.PRICES}-diesel-gnv.csv"] = Answer(b"<html>Em manutencao</html>")
    del server.routes[at.PRICES_PAGE]
    result = run_sync(site, ("prices",))
    assert states(result) == {"gasolina-etanol": "new", "diesel-gnv": "failed", "week": "empty"}
    assert [report.outcome for report in result.build.inputs] == ["applied"]


def test_a_workbook_at_a_csv_address(site, server):
    server.routes = samples.price_routes()
    workbook = hard_file("workbook-at-a-csv-address.csv").read_bytes()
    server.routes[f"{at.PRICES}-gasolina-etanol.csv"] = Answer(workbook)
    reports = run_sync(site, ("prices",)).build.inputs
    assert [report.accepted for report in reports if "gasolina" in report.file] == [11]


@pytest.mark.parametrize(
    ("listed", "taken"),
    [
        ("revendas_lpc-1 revendas_lpc_2026-10-04_2026-10-10 revendas_lpc_2026-09-27", [1, 0]),
        ("revendas_lpc_2026-09-27 revendas_lpc_2026-10-04 revendas_lpc", [1, 2]),
        ("revendas_lpc_2026-10-04 revendas_lpc revendas_lpc_2026-09-20", [0]),
        ("revendas_lpc_2026-10-04_2026-10-10 revendas_lpc-11102026-a-17102026", [1]),
        ("revendas-lpc-2026-10-04-2026-10-10 Revendas_LPC_2026.10.11_2026.10.17", [1]),
        ("revendas_lpc_2026-17-10", [0]),
    ],
)
def test_the_newest_workbook_is_taken_however_it_is_named(site, server, listed, taken):
    server.routes = samples.price_routes()
    workbook = next(route for path, route in server.routes.items() if path.endswith(".xlsx"))
    paths = [f"{at.WEEKLY_PRICES}/arquivos-lpc/2026/{name}.xlsx" for name in listed.split()]
    page = "".join(f'<a href="{path}">xlsx</a><a href="{path}/view">xlsx</a>' for path in paths)
    server.routes |= dict.fromkeys(paths, workbook) | {at.PRICES_PAGE: Answer(page.encode())}
    assert {report.state for report in site.fetch("prices")} == {"new"}
    asked = [request.path for request in server.requests if request.path in paths]
    assert asked == [paths[index] for index in taken]


def test_a_firewalls_page_is_a_failure_and_not_an_empty_week(site, server):
    rejected = Answer(b"<html><head><title>Request Rejected</title></head></html>")
    server.routes = samples.price_routes() | {at.PRICES_PAGE: rejected}
    week = site.fetch("prices")[-1]
    assert (week.key, week.state) == ("week", "failed") and at.PRICES_PAGE in week.error


def test_a_backfill_takes_half_years_and_the_weeks_that_have_none(site, server, postos, tmp_path):
    def survey(day):
        return write_survey(tmp_path / "survey.csv", [price(1, day=day)]).read_bytes()

    halves, lpc = f"{at.ANP}/shpc/dsas/ca", f"{at.WEEKLY_PRICES}/arquivos-lpc/2026"
    weeks = {"2026-06-20": "16/06/2026", "2026-07-04": "01/07/2026", "2026-10-17": "14/10/2026"}
    listed = {f"{lpc}/revendas_lpc_{end}.xlsx": Answer(survey(day)) for end, day in weeks.items()}
    listed[f"{lpc}/revendas_lpc-1.xlsx"] = Answer(survey("12/08/2026"))
    server.routes = samples.price_routes() | listed
    server.routes |= {
        at.PRICES_PAGE: Answer(" ".join(listed).encode()),
        f"{halves}/ca-2025-01.csv": Answer(survey("14/01/2025")),
        f"{halves}/ca-2025-02.csv": Answer(survey("14/08/2025")),
        f"{halves}/ca-2026-01.zip": Answer(survey("14/01/2026")),
    }

    def backfill():
        server.requests.clear()
        with Workspace(site.root) as workspace:
            request = FetchRequest(["prices"], since="2025-12-01")
            sync(workspace, request, Listener(), site.network)
        return [request.path for request in server.requests]

    assert len(set(asked := backfill())) == len(asked)
    days = {row["collected_on"] for row in json.loads(postos("prices", "--history", "--json")[1])}
    assert days == {*"2025-08-14 2026-01-14 2026-07-01 2026-08-12 2026-10-13 2026-10-14".split()}
    assert not [path for path in backfill() if halves in path or "07-04" in path]
    assert postos("sync", "--since", "2026-01-01")[0] == 2


def test_inspections_are_kept_without_peoples_numbers(site, server, postos, tmp_path):
    registry = write_registry(tmp_path / "registry.csv", rows(2)).read_bytes()
    server.routes = {at.REGISTRY: Answer(registry), at.INSPECTIONS: Answer(samples.inspections())}
    report = run_sync(site, ("registry", "inspections")).build.inputs[-1]
    assert (report.kind, report.accepted, report.passed_over) == ("inspections", 1, 1)
    assert (
        json.loads(postos("show", cnpj(1), "--json")[1])["inspections"][0]["document_ref"] == "101"
    )
    (kept,) = site.root.rglob("dados-fisc*")
    assert cnpj(1) in kept.read_text() and "52998224725" not in kept.read_text()
    assert not run_sync(site, ("registry", "inspections")).build.changed
