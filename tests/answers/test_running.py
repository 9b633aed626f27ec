"""What an operator is told, and what must reach no output."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime

from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text

import postos
from tests.compatibility.store_sample import SAMPLES
from tests.directory.test_prices import build_town
from tests.samples import cnpj, price, row, rows, write_registry, write_survey, write_week
from tests.web.serving import hosting

CPF = "52998224725"


def metrics(server):
    families = text_string_to_metric_families(server.request("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_a_held_file_and_old_prices_are_told_everywhere(any_site, tmp_path):
    today = datetime.now(UTC).date()
    app = postos.asgi(any_site.root, database_url=any_site.database_url)

    def problems():
        health = server.json("/v1/health")
        assert health["status"] == ("degraded" if health["problems"] else "ok")
        any_site.run("status", "--max-age", "36h", code=int(bool(health["problems"])))
        checks = any_site.json("doctor", code=int(bool(health["problems"])))["checks"]
        (check,) = (check for check in checks if check["name"] == "data")
        assert all(problem["cause"] in check["detail"] for problem in health["problems"])
        return [problem["kind"] for problem in health["problems"]]

    with hosting(app) as server:
        assert metrics(server)["postos_up",] == 0
        any_site.run("build", write_registry(tmp_path / "a.csv", rows(9)), "--edition", today)
        assert problems() == []
        bad = write_survey(tmp_path / "bad.csv", [price(1), price(2, "599")])
        any_site.run("build", bad, code=3)
        assert (problems(), metrics(server)["postos_held_inputs",]) == (["held"], 1)
        any_site.run("publish", "--accept-held")
        assert problems() == ["old_prices"]
        any_site.run("status", "--max-age", "9000d")
        server.request(f"/v1/stations/{cnpj(1)}")
        found = metrics(server)
    assert (found["postos_stations", "MT"], found["postos_pins", "MT"]) == (9, 0)
    ages_s = [found["postos_source_age_seconds", source] for source in ("registry", "prices")]
    assert ages_s[0] < 86_400 < ages_s[1]
    counts = {key[1:3] for key in found if key[0] == "postos_request_seconds_count"}
    assert ("/v1/stations/{key:path}", "200") in counts


def test_a_cpf_in_a_name_reaches_no_output(site, tmp_path):
    names = f"FULANO DE TAL {CPF}", "FULANO TAL 529.982.247-25", f"FULANO {CPF} ME"
    for number, (name, day) in enumerate(zip(names, ("01", "02", "02"), strict=True)):
        cells = {"RAZAOSOCIAL": name, "COMPLEMENTO": f"SALA {number}, {name}"}
        path = write_registry(tmp_path / f"{number}.csv", [row(1, **cells)])
        site.run("build", path, "--edition", f"2025-01-{day}")
    site.run("export", tmp_path / "out.csv", "--generation", 1)
    commands = ("list",), ("show", cnpj(1)), ("summary", "--by", "company"), ("review", "list")
    outputs = [json.dumps(site.json(*command)) for command in (*commands, ("changes", "--to", 2))]
    outputs.append((tmp_path / "out.csv").read_text("utf-8"))
    with hosting(postos.asgi(site.root)) as server:
        outputs += [server.request(f"/map/{path}").text for path in ("list", "changes")]
    with site.workspace() as workspace, workspace.store.read() as connection:
        outputs.append(str(connection.execute(text("SELECT * FROM current_stations")).all()))
    for output in outputs:
        assert "FULANO" in output
        assert CPF not in output and "982.247" not in output


def test_a_cpf_that_an_earlier_release_stored_is_masked(site):
    shutil.unpack_archive(SAMPLES / "0.2.0/workspace.zip", site.root)
    name = f"FULANO DE TAL {CPF}"
    texts = ("legal_name", "address", "complement", "district")
    fields = {column: [name, None] for column in texts}
    history = json.dumps([{"edition": "2025-01-01", "fields": fields}])
    with closing(sqlite3.connect(site.root / "directory.sqlite")) as database, database:
        for guard in ("only_close", "no_update"):
            database.execute(f"DROP TRIGGER station_versions_{guard}")
        for column in (*texts, "street"):
            database.execute(f"UPDATE station_versions SET {column} = ?", [name])
        database.execute("UPDATE stations SET conflict = ?, registry_history = ?", [name, history])
    (first,) = site.json("list", "--limit", 1)
    assert first["legal_name"] == "FULANO DE TAL ***.***.***-**"
    assert CPF not in json.dumps(
        [site.json("show", first["cnpj"]), site.json("changes", "--to", 1)]
    )


def test_receita_is_credited_only_with_a_receita_file(site, tmp_path):
    def credited(*options):
        report = site.json("export", tmp_path / "out.csv", *options)
        return "receita" in [credit["family"] for credit in report["attribution"]]

    build_town(site, tmp_path, count=2)
    named = [(1, "POSTO SOL", "ETANOL", 3.99, date(2024, 4, 15))]
    site.run("build", write_week(tmp_path / "week.xlsx", named))
    assert (site.json("list")[0]["trade_name"], credited()) == ("POSTO SOL", False)
    cells = [cnpj(2)[:8], "0001", cnpj(2)[12:], "1", "POSTO LUA", "02", *[""] * 24]
    (path := tmp_path / "a.ESTABELE").write_text(";".join(f'"{cell}"' for cell in cells) + "\n")
    site.run("build", path)
    assert credited() and credited("--as-of", "2024-05-01")
    site.run("retract", path.name, "--reason", "wrong")
    assert not credited()


def test_an_earlier_generation_and_the_feed_have_their_own_prices(any_site, tmp_path):
    build_town(any_site, tmp_path, count=2)
    april = [price(1, "4,10", "08/04/2024", "GNV"), price(1, "4,20", product="GNV")]
    first = any_site.json("build", write_survey(tmp_path / "april.csv", april))["generation"]
    june = [price(2, "4,50", "17/06/2024", "GNV")]
    any_site.run("build", write_survey(tmp_path / "june.csv", june))
    with hosting(postos.asgi(any_site.root, database_url=any_site.database_url)) as server:
        (then,) = server.json(f"/v1/stations?product=gnv&generation={first}")["stations"]
        (group,) = server.json(f"/v1/summary?generation={first}")["groups"]
        page = server.json(f"/v1/changes?product=gnv&full=true&from={first}")
    assert (then["cnpj"], group["median_prices"][0]["price"]) == (cnpj(1), 4.2)
    assert [record["station"]["cnpj"] for record in page["records"]] == [cnpj(2)]
    assert page["dropped"] == [cnpj(1)]


def test_the_prices_table_has_no_retracted_row(any_site, tmp_path):
    build_town(any_site, tmp_path, count=2)
    for number in (1, 2):
        any_site.run("build", write_survey(tmp_path / f"{number}.csv", [price(number)]))
    any_site.run("retract", "1.csv", "--reason", "wrong")
    with any_site.workspace() as workspace, workspace.store.read() as connection:
        assert connection.scalars(text("SELECT cnpj FROM prices")).all() == [cnpj(2)]
