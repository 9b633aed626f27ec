"""What the databases themselves guarantee."""

import subprocess
import uuid

import psycopg
import pytest
from msgspec.structs import replace
from sqlalchemy import func, select, text

import postos
from postos.directory.inputs import log
from postos.directory.stores import schema
from postos.domain.errors import StoreError
from postos.domain.inputs import Input
from tests.samples import (
    cnpj,
    price,
    row,
    rows,
    write_api_page,
    write_assays,
    write_registry,
    write_survey,
)
from tests.site import Site


@pytest.fixture
def batch(site, tmp_path):
    registry = write_registry(tmp_path / "r.csv", [*rows(200), row(201, CNPJ="1")])
    site.run("prepare", registry, "--out", tmp_path / "batch")
    return tmp_path / "batch"


def execute(site, statement):
    with site.workspace() as workspace, workspace.store.write() as connection:
        connection.execute(text(statement))


def row_counts(site, *tables):
    with site.workspace() as workspace, workspace.store.read() as connection:
        return [connection.scalar(select(func.count()).select_from(table)) for table in tables]


def test_migrations_make_the_tables_that_queries_expect(any_site, batch):
    any_site.run("load", batch)
    with any_site.workspace() as workspace, workspace.store.read() as connection:
        for table in schema.metadata.tables.values():
            stored = connection.execute(text(f"SELECT * FROM {table.name} LIMIT 0")).keys()
            assert set(stored) - {"point"} == set(table.c.keys())


def test_history_cannot_be_rewritten(any_site, batch):
    any_site.run("load", batch)
    execute(any_site, f"INSERT INTO transitions VALUES (1, '{cnpj(1)}', 'm', 's', 'd', 'act', 'r')")
    for statement in (
        "UPDATE assertions SET brand = 'X'",
        "DELETE FROM assertions",
        "UPDATE transitions SET state = 'x'",
        "DELETE FROM transitions",
        "UPDATE station_versions SET brand = 'X', to_generation = 2",
        "DELETE FROM station_versions",
        "UPDATE stations SET cnpj = cnpj || 'x'",
        "DELETE FROM stations",
        *(["TRUNCATE station_versions"] if any_site.database_url else []),
    ):
        with pytest.raises(StoreError, match=r"append-only|keeps its id"):
            execute(any_site, statement)


def test_a_newer_database_is_refused(any_site, batch):
    any_site.run("load", batch)
    execute(any_site, "UPDATE postos_version SET version_num = '9999'")
    assert "upgrade postos" in any_site.error("list")
    assert "upgrade postos" in any_site.error("load", batch)


def test_an_empty_batch_completes(any_site, tmp_path):
    any_site.run("prepare", write_registry(tmp_path / "r.csv", []), "--out", tmp_path / "empty")
    (report,) = any_site.json("load", tmp_path / "empty")["inputs"]
    assert (report["outcome"], report["input"]) == ("applied", 0)


def test_four_concurrent_loads_converge(any_site, batch, tmp_path):
    sites = [
        Site(tmp_path / str(n), any_site.database_url) if any_site.database_url else any_site
        for n in range(4)
    ]
    loads = [site.spawn("load", batch, stdout=subprocess.DEVNULL) for site in sites]
    assert [load.wait() for load in loads] == [0] * 4
    tables = (schema.inputs, schema.assertions, schema.quarantine, schema.generations)
    assert row_counts(any_site, *tables, schema.station_versions) == [1, 200, 1, 1, 200]


def test_a_failure_in_mid_load_completes_nothing(any_site, batch):
    any_site.run("publish")
    execute(any_site, "ALTER TABLE quarantine RENAME TO elsewhere")
    assert "quarantine" in any_site.error("load", batch)
    assert row_counts(any_site, schema.inputs, schema.assertions) == [0, 0]
    execute(any_site, "ALTER TABLE elsewhere RENAME TO quarantine")
    assert any_site.json("load", batch)["stations"] == 200


def test_roles(postgis_site, postgres, batch, tmp_path):
    def login(role):
        user = f"user_{uuid.uuid4().hex}"
        postgres.execute(f"CREATE ROLE {user} LOGIN IN ROLE {role}")
        return Site(tmp_path / user, postgis_site.database_url.replace("postgres@", f"{user}@"))

    postgis_site.run("roles", "--apply")
    with psycopg.connect(postgis_site.database_url) as owner:
        owner.execute(postgis_site.run("roles").out)
    assert "SQLite has no roles" in Site(tmp_path / "plain").error("roles", "--apply")
    loader, reader = login("postos_loader"), login("postos_reader")

    assert loader.json("load", batch)["inputs"][0]["outcome"] == "staged"
    for statement in ("SELECT * FROM stations", "UPDATE head SET pinned = TRUE"):
        with pytest.raises(StoreError, match="permission denied"):
            execute(loader, statement)
    assert postgis_site.json("publish")["stations"] == 200
    assays = write_assays(tmp_path / "pmqc.csv", [(1, "7", "2024-04-02", "Cor", "Azul", "Não")])
    loader.run("prepare", assays, "--out", tmp_path / "samples")
    loader.run("load", tmp_path / "samples")
    postgis_site.run("build", write_survey(tmp_path / "survey.csv", [price(1)]))

    shown = reader.json("show", cnpj(1))
    assert (len(shown["samples"]), len(shown["prices"]), len(reader.json("prices"))) == (1, 1, 1)
    assert len(reader.json("list")) == 200
    for command in (("show", cnpj(1)), ("status",), ("changes",), ("quarantine",), ("accuracy",)):
        reader.run(*command)
    assert "permission denied" in reader.error("rollback", 1)


def test_an_open_directory_outlives_its_connection(postgis_site, batch):
    postgis_site.run("load", batch)
    with postos.open(database_url=postgis_site.database_url) as directory:
        assert directory.generation == 1
        with psycopg.connect(postgis_site.database_url) as admin:
            ended = admin.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid() "
                "AND backend_type = 'client backend'"
            )
            assert (True,) in ended.fetchall()
        assert len(directory.list()) == 200


def test_an_apps_own_tables_are_left_alone(postgres, batch, tmp_path):
    url = postgres.url(postgres.new_database(template="template0"))
    with psycopg.connect(url, autocommit=True) as app:
        app.execute("CREATE TABLE stations (name text); INSERT INTO stations VALUES ('theirs')")
        Site(tmp_path / "workspace", url).run("load", batch)
        assert app.execute("SELECT * FROM stations").fetchall() == [("theirs",)]
        assert app.execute("SELECT count(*) FROM postos.current_stations").fetchone() == (200,)


@pytest.mark.parametrize(
    "url",
    ["postgresql://app:hunter2@/db?host={}", "postgresql://app:x@hunter2@/db?host={}", "hunter2"],
)
def test_a_password_never_reaches_an_error(tmp_path, url):
    assert "hunter2" not in Site(tmp_path, url.format(tmp_path)).error("list")


def test_postgis_may_lie_in_a_schema_off_the_search_path(postgres, tmp_path):
    database = postgres.new_database("template0")
    postgres.execute('CREATE SCHEMA "Geo"; CREATE EXTENSION postgis SCHEMA "Geo"', database)
    postgres.execute(f"CREATE ROLE {database} LOGIN")
    postgres.execute(f"GRANT CREATE ON DATABASE {database} TO {database}")
    site = Site(tmp_path / "hosted", postgres.url(database, user=database))
    page = write_api_page(tmp_path / "api.json", [row(1, point=(-15.6, -56.1))])
    remedy = 'GRANT USAGE ON SCHEMA "Geo"'
    assert remedy in site.error("build", page)
    assert remedy in site.run("doctor", code=1).out

    postgres.execute(f"{remedy} TO {database}", database)
    site.run("build", page)
    assert len(site.json("near", "--lat", "-15.6", "--lon", "-56.1")) == 1
    assert "PostGIS, with a directory" in site.run("doctor").out


def test_a_role_that_only_stages_cannot_apply_an_input(postgis_site, postgres, tmp_path):
    postgis_site.run("roles", "--apply")
    given = Input(input_id="a", run_id="a", kind="registry", file="r.csv", accepted=0)
    with (
        postgis_site.workspace() as workspace,
        pytest.raises(StoreError, match="only stage"),
        workspace.store.write() as connection,
    ):
        connection.exec_driver_sql("SET LOCAL ROLE postos_loader")
        log.add(connection, given, "now")
        log.add(connection, replace(given, state="applied"), "now")
