import os
import shutil
import sys
import tempfile
from contextlib import closing
from functools import cache, partial
from pathlib import Path

import pytest
from hypothesis import settings
from sqlalchemy import create_engine
from typer.main import get_command

from postos.cli import commands, tune_process
from postos.directory.stores import postgis, sqlite
from postos.directory.stores.migrations import REVISIONS
from postos.directory.stores.store import Store
from tests.postgres import TEMPLATE, find_binaries, running_server
from tests.reference import unavailable
from tests.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A developer's own directory must be out of the tests' reach.
for variable in [name for name in os.environ if name.startswith("POSTOS_")]:
    del os.environ[variable]

# Else every spawned command compiles the package again, and every new store its migrations.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# SQLite and PostgreSQL make and drop files by the ten thousand. A container has little room here.
_MEMORY = Path("/dev/shm")
if _MEMORY.is_dir() and shutil.disk_usage(_MEMORY).free > 4 << 30:
    tempfile.tempdir = os.environ.setdefault("TMPDIR", str(_MEMORY))

# As in a command's own process.
tune_process()


def pytest_collection_modifyitems(items):
    """The folders with the longest files go first, so that no worker ends alone on one."""
    items.sort(key=lambda item: item.path.parent.name not in ("directory", "web"))


_MAY_TAKE_SPARE_SCHEMA = (
    "SELECT pg_has_role(nspowner, 'USAGE') AND to_regnamespace('postos') IS NULL "
    "FROM pg_namespace WHERE nspname = 'spare'"
)


@pytest.fixture(scope="session", autouse=True)
def _no_waiting_for_the_disk():
    """Only a power cut could tell the difference. Spawned commands still wait."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)
        yield


class _CompiledForAnyEngine(dict):
    """SQLAlchemy's keys begin with the engine's own dialect object."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


@pytest.fixture(scope="session", autouse=True)
def _no_repeated_set_up(tmp_path_factory):
    """A thousand commands in one process need not each declare their options, compile their SQL
    and take a new store through every migration. Spawned commands and stored directories still do.
    """
    with (
        closing(Store(tmp_path_factory.mktemp("schema") / "model.sqlite")) as model,
        model.write() as connection,
    ):
        made = connection.exec_driver_sql(
            "SELECT name, sql FROM sqlite_master WHERE sql NOT NULL"
        ).all()
        seeds = {
            name: connection.exec_driver_sql(f"SELECT * FROM {name}").one()
            for name in ("head", "postos_version")
        }
    virtual = tuple(f"{name}_" for name, sql in made if sql.startswith("CREATE VIRTUAL"))
    migrate, application, compiled = Store._migrate, commands.application, _CompiledForAnyEngine()
    declared = cache(lambda names: get_command(application(names)))

    def copy_or_migrate(store, connection, target):
        if target != REVISIONS[-1] or store._revision(connection):
            return migrate(store, connection, target)
        if connection.dialect.name == "sqlite":
            for sql in (sql for name, sql in made if not name.startswith(virtual)):
                connection.exec_driver_sql(sql)
            for name, row in seeds.items():
                connection.exec_driver_sql(
                    f"INSERT INTO {name} VALUES ({','.join('?' * len(row))})", tuple(row)
                )
        elif connection.exec_driver_sql(_MAY_TAKE_SPARE_SCHEMA).scalar():
            connection.exec_driver_sql("ALTER SCHEMA spare RENAME TO postos")
        else:
            migrate(store, connection, target)
        return True

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Store, "_migrate", copy_or_migrate)
        patch.setattr(commands, "application", lambda names: declared(tuple(names)))
        for backend in (sqlite, postgis):
            patch.setattr(
                backend,
                "create_engine",
                partial(create_engine, execution_options={"compiled_cache": compiled}),
            )
        yield


@pytest.fixture(scope="session")
def postgres():
    """A new database holds no directory, but a migrated schema under another name."""
    binaries = find_binaries() or unavailable("PostgreSQL with PostGIS")
    with running_server(binaries) as server:
        with closing(Store(server.url(TEMPLATE))) as model, model.write() as connection:
            connection.exec_driver_sql("ALTER SCHEMA postos RENAME TO spare")
        yield server


@pytest.fixture
def site(tmp_path):
    """An empty workspace on SQLite."""
    return Site(tmp_path / "workspace")


@pytest.fixture
def postgis_site(tmp_path, postgres):
    database = postgres.new_database()
    yield Site(tmp_path / "postgis-workspace", postgres.url(database))
    postgres.execute(f"DROP DATABASE {database} WITH (FORCE)")


@pytest.fixture(params=["site", "postgis_site"], ids=["sqlite", "postgis"])
def any_site(request):
    """An empty workspace, once on each store."""
    return request.getfixturevalue(request.param)
