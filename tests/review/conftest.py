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


@pytest.fixture
def postgis_town(postgis_site, town_files):
    postgis_site.run("build", town_files)
    return postgis_site


@pytest.fixture(params=["town", "postgis_town"], ids=["sqlite", "postgis"])
def any_town(request):
    return request.getfixturevalue(request.param)
