import pytest

from tests.review.town import write_town
from tests.samples import row, write_api_page
from tests.site import Site

HOSTILE_NAMES = ("=1+1", "@SUM(A1)", "+55 POSTO", "-2+3", "POSTO;=1+1", "<r>A & B</r>", "{=1+1}")


@pytest.fixture(scope="session")
def export_files(tmp_path_factory):
    return write_town(tmp_path_factory.mktemp("export") / "town")


@pytest.fixture(scope="session")
def town(export_files):
    """A station of every tier. These tests only read it."""
    built = Site(export_files.with_name("workspace"))
    built.run("build", export_files)
    return built


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """ANP's data alone, with names that a spreadsheet would run."""
    folder = tmp_path_factory.mktemp("hostile")
    stations = [
        row(number, RAZAOSOCIAL=name, point=(-15.6 - number / 100, -56.1))
        for number, name in enumerate(HOSTILE_NAMES, 1)
    ]
    built = Site(folder / "workspace")
    built.run("build", write_api_page(folder / "api.json", stations))
    return built
