import shutil

import pytest

from tests.review.town import write_town
from tests.site import Site


@pytest.fixture(scope="session")
def town_files(tmp_path_factory):
    return write_town(tmp_path_factory.mktemp("review") / "town")


@pytest.fixture(scope="session")
def _built_town(town_files):
    built = Site(town_files.with_name("workspace"))
    built.run("build", town_files)
    return built.root


@pytest.fixture
def town(_built_town, tmp_path):
    """The invented town on SQLite, copied rather than built again."""
    return Site(shutil.copytree(_built_town, tmp_path / "town-workspace"))


@pytest.fixture(scope="session")
def _built_postgis_town(town_files, postgres):
    database = postgres.new_database()
    built = Site(town_files.with_name("postgis-workspace"), postgres.url(database))
    built.run("build", town_files)
    return built.root, database


@pytest.fixture
def postgis_town(_built_postgis_town, postgres, tmp_path):
    root, template = _built_postgis_town
    database = postgres.new_database(template)
    yield Site(shutil.copytree(root, tmp_path / "postgis-workspace"), postgres.url(database))
    postgres.execute(f"DROP DATABASE {database} WITH (FORCE)")


@pytest.fixture(params=["town", "postgis_town"], ids=["sqlite", "postgis"])
def any_town(request):
    return request.getfixturevalue(request.param)
