"""`sync --with prices`, from a stand-in for gov.br."""

import json

from tests.fetch import publishers as at
from tests.fetch import samples
from tests.fetch.publishers import Answer
from tests.fetch.test_sync import run_sync
from tests.reference import hard_file
from tests.samples import rows, write_registry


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
