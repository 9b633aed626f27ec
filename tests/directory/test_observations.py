"""Fuel samples in `show`, and the states that settings infer from prices and samples."""

from tests.samples import cnpj, price, row, rows, write_assays, write_registry, write_survey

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


def test_results_travel_beside_a_batch(site, tmp_path):
    build(site, tmp_path, rows(2))
    assays, batch = write_assays(tmp_path / "pmqc.csv", ASSAYS), tmp_path / "batch"
    site.run("prepare", assays, "--out", batch)
    site.run("load", batch)
    assert len(outcomes(site)) == 3
    with (batch / "results.jsonl").open("a") as stream:
        stream.write("\n")
    assert "results.jsonl differs" in site.error("load", batch)


def test_a_generation_covers_prices_and_samples_and_the_later_file_stands(any_site, tmp_path):
    def seen():
        with any_site.workspace() as workspace, workspace.store.read() as connection:
            tables = [
                connection.exec_driver_sql(f"SELECT millireais FROM {name}").scalars().all()
                for name in ("prices", "latest_prices")
            ]
        shown = any_site.json("show", cnpj(1))
        assert tables == [[round(1000 * each["price"]) for each in shown["prices"]]] * 2
        return tables[0], [sample["conforming"] for sample in shown["samples"]]

    build(any_site, tmp_path, rows(1))
    for name, amount, outcome in (("first", "5,10", "Não"), ("later", "5,20", "Sim")):
        assays = [(1, "7", "2024-04-15", "pH", "7", outcome)]
        samples = write_assays(tmp_path / f"{name}-samples.csv", assays)
        any_site.run("build", write_survey(tmp_path / f"{name}.csv", [price(1, amount)]), samples)
    assert seen() == ([5200], [True])
    for generation, expected in ((1, ([], [])), (2, ([5100], [False]))):
        any_site.run("rollback", generation)
        assert seen() == expected
    any_site.run("publish")
    assert seen() == ([5200], [True])
    any_site.run("retract", "later.csv", "later-samples.csv", "--reason", "wrong")
    assert seen() == ([5100], [False])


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
