import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

import postos
from tests.reference import ROOT, unavailable
from tests.samples import row, write_api_page
from tests.site import Site
from tests.web.serving import (
    SCRIPT_NAME,
    TOKEN,
    find_chromium,
    hosting,
    new_page,
    running_chromium,
    serving,
)

_PATIENCE_MS = 30_000


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """The example town, and in generation 2 a station named as an attack. Read only."""
    folder = tmp_path_factory.mktemp("town")
    site = Site(folder / "workspace")
    site.run("build", ROOT / "examples")
    hostile = row(1, RAZAOSOCIAL=SCRIPT_NAME, BAIRRO="<b>CENTRO</b>", point=(-15.55, -56.05))
    page = write_api_page(folder / "page.json", [hostile])
    site.run("build", page, "--partial", "--edition", "2026-07-01")
    return site


@pytest.fixture(scope="session")
def server(town):
    with serving(town) as running:
        yield running


@pytest.fixture(scope="module")
def review_server(town, tmp_path_factory):
    """On a copy of the town. Each test that writes to it takes stations of its own."""
    root = shutil.copytree(town.root, tmp_path_factory.mktemp("reviewed") / "workspace")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POSTOS_REVIEW_TOKEN", TOKEN)
        app = postos.asgi(root)
    with hosting(app) as running:
        yield running


# Not for the whole session: Playwright keeps an event loop running in the tests' thread.
@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=_PATIENCE_MS)
    with running_chromium(find_chromium() or unavailable("chromium")) as running:
        yield running


@pytest.fixture(scope="module")
def _tab(browser):
    """A new profile costs four times what a visit does, and the pages store nothing in one."""
    return new_page(browser, locale="en-GB")


@pytest.fixture
def visit(browser, request):
    """Opens a page: in the module's tab, or with any option in a profile of its own.

    A script error or a breach of the security policy fails the test.
    """
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda line: "Security Policy" in line.text and faults.append(line.text),
    }

    def open_page(url, apart=False, **options):
        if apart or options:
            page = new_page(browser, **{"locale": "en-GB"} | options)
            leaving.callback(page.context.close)
        else:
            page = request.getfixturevalue("_tab")
            leaving.callback(page.goto, "about:blank")
            leaving.callback(page.unroute_all)
        for event, listener in listeners.items():
            page.on(event, listener)
            leaving.callback(page.remove_listener, event, listener)
        page.goto(url)
        return page

    with ExitStack() as leaving:
        yield open_page
    assert faults == []
