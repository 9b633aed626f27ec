import os
import sys

import pytest
from hypothesis import settings

from tests.postgres import find_binaries, running_server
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


@pytest.fixture(scope="session", autouse=True)
def _no_waiting_for_the_disk():
    """Only a power cut could tell the difference. Spawned commands still wait."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)
        yield


@pytest.fixture(scope="session")
def postgres():
    binaries = find_binaries() or unavailable("PostgreSQL with PostGIS")
    with running_server(binaries) as server:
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
