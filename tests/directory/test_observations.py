"""Fuel samples in `show`, and the states that settings infer from prices and samples."""

import sqlite3
from contextlib import closing

from tests.samples import cnpj, price, row, rows, write_assays, write_registry, write_survey
from tests.site import Site

ASSAYS = [
    (1, "71", "2024-04-02", "Aspecto", "Límpido", "Sim"),
    (1, "71", "2024-04-02", "Teor de Metanol", "3.1", "Não"),
    (1, "71", "2024-04-02", "Teor de Metanol", "3.1", "NAO"),
    (1, "72", "2024-04-16", "Aspecto", "Límpido", "Sim"),
    (1, "70", "2024-03-19", "Aspecto", "", ""),
]


def build(site, folder, stations, edition="2024-04-20"):
    site.run("build", write_registry(folder / f"{edition}.csv", stations), "--edition", edition)


def outcomes(site):
    return [(s["sample_ref"], s["conforming"]) for s in site.json("show", cnpj(1))["samples"]]


def test_show_lists_each_sample_once_as_monitoring(any_site, tmp_path):
    build(any_site, tmp_path, rows(2))
    any_site.run("build", write_assays(tmp_path / "month.csv", ASSAYS[:3]))
    any_site.run("build", write_assays(tmp_path / "year.csv", ASSAYS))
    assert outcomes(any_site) == [("72", True), ("71", False), ("70", None)]
    failed = any_site.json("show", cnpj(1))["samples"][1]["failed_assays"]
    assert failed == [{"assay": "Teor de Metanol", "result": "3.1", "unit": ""}]
    text = any_site.run("show", cnpj(1)).out
    assert "nonconforming: Teor de Metanol (3.1)" in text
    assert "monitoring" in text
    any_site.run("retract", "year.csv", "--reason", "wrong")
    assert outcomes(any_site) == [("71", False)]


def test_results_travel_beside_a_batch_and_reach_a_run_that_lacks_them(site, tmp_path):
    build(site, tmp_path, rows(2))
    assays, batch = write_assays(tmp_path / "pmqc.csv", ASSAYS), tmp_path / "batch"
    site.run("prepare", assays, "--out", batch)
    with (batch / "results.jsonl").open("a") as stream:
        stream.write("\n")
    assert "results.jsonl differs" in site.error("load", batch)
    # Without them it is the batch that version 0.1 wrote.
    for path in batch.glob("results*"):
        path.unlink()
    site.run("load", batch)
    assert outcomes(site) == []
    for _ in range(2):
        site.run("build", assays)
    assert (len(outcomes(site)), len(site.json("inputs"))) == (3, 2)
    with closing(sqlite3.connect(site.root / "directory.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM pmqc_results").fetchone() == (3,)


def choose(site, *settings):
    lines = "".join(f"{name} = true\n" for name in settings)
    (site.root / "postos.toml").write_text(f"[states]\n{lines}")
    site.run("publish")


def states(site, name, *options):
    return [station[name] for station in site.json("list", *options)]


def test_the_registry_authorizes_only_while_asked_and_while_it_lists(any_site, tmp_path):
    build(any_site, tmp_path, [*rows(5), row(6, AUTORIZACAO="")])
    assert set(states(any_site, "authorization")) == {"unknown"}
    choose(any_site, "registry_authorizes")
    assert states(any_site, "authorization") == ["authorized"] * 5 + ["unknown"]
    assert states(any_site, "eligibility")[0] == "eligible"
    (step,) = any_site.json("show", cnpj(1))["transitions"]
    assert (step["source"], "PR/MT0000001" in step["reference"]) == ("registry", True)

    acts = tmp_path / "acts.csv"
    acts.write_text(f"cnpj,kind,new_state,date,reference\n{cnpj(2)},act,suspended,2024-02-01,D 1\n")
    any_site.run("record", acts)
    build(any_site, tmp_path, [*rows(4, start=2), row(6, AUTORIZACAO="")], "2024-04-21")
    assert states(any_site, "authorization")[:3] == ["unknown", "suspended", "authorized"]
    choose(any_site)
    assert states(any_site, "authorization")[:3] == ["unknown", "suspended", "unknown"]
    assert any_site.json("show", cnpj(3))["transitions"] == []


def test_another_workspace_cannot_undo_the_settings_unasked(postgis_site, tmp_path):
    build(postgis_site, tmp_path, rows(1))
    choose(postgis_site, "registry_authorizes")
    elsewhere = Site(tmp_path / "elsewhere", postgis_site.database_url)
    assert "registry_authorizes = true under [states]" in elsewhere.error("publish")


def test_an_observation_proves_operation_within_90_days(site, tmp_path):
    build(site, tmp_path, rows(5))
    days = {2: "21/01/2024", 3: "20/01/2024", 4: "19/07/2024", 5: "20/07/2024"}
    survey = write_survey(tmp_path / "survey.csv", [price(n, day=day) for n, day in days.items()])
    site.run("build", survey, write_assays(tmp_path / "pmqc.csv", ASSAYS))

    def operating(*options):
        found = states(site, "operation", *options)
        return [number for number, state in enumerate(found, 1) if state == "operating"]

    assert operating() == []
    choose(site, "observation_proves_operation")
    assert (operating(), operating("--as-of", "2024-05-01")) == ([1, 2, 4], [1, 2])
    steps = [site.json("show", cnpj(number))["transitions"][0] for number in (1, 2)]
    assert [(step["effective_on"], step["reference"]) for step in steps] == [
        ("2024-04-16", "PMQC sample 72 in pmqc.csv"),
        ("2024-01-21", "price of DIESEL S10 in survey.csv"),
    ]
    build(site, tmp_path, rows(5), "2024-04-21")
    assert operating() == [1, 4, 5]
    site.run("retract", "survey.csv", "--reason", "wrong")
    assert operating() == [1]
