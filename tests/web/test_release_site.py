"""A release's site, in a real browser, from a plain file server and under a path prefix."""

import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from postos.export.site import pages
from tests.samples import cnpj, format_cnpj
from tests.web.serving import PHONE, SCRIPT_NAME, accessibility_faults, fits_phone

PREFIX = "some/prefix"


@pytest.fixture(scope="module")
def host_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("host")


@pytest.fixture(scope="module")
def home(town, host_folder):
    """With limits so low that the example town has several pages, and words that are too common."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pages, "STATIONS_PER_PAGE", 10)
        patch.setattr(pages, "_MOST_PER_PREFIX", 20)
        town.run("release", host_folder / PREFIX)
    handler = partial(SimpleHTTPRequestHandler, directory=host_folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/{PREFIX}/"
        server.shutdown()


@pytest.fixture(scope="module")
def cheapest(town):
    return town.json("prices", "--city", "cuiaba", "--product", "etanol")[0]


def expect_first_ethanol(page, cheapest):
    first = page.locator("#etanol li").first
    expect(first).to_contain_text(f"R$ {cheapest['price']:.2f}".replace(".", ","))
    expect(first).to_contain_text(cheapest["trade_name"] or cheapest["legal_name"])
    return first


def test_a_driver_finds_a_station_and_the_cheapest_ethanol_of_its_town(visit, home, cheapest):
    page, replies = visit("about:blank", **PHONE), []
    page.on("requestfailed", lambda request: replies.append((request.url, None)))
    page.on("response", lambda reply: replies.append((reply.url, reply.status)))
    page.goto(home)
    search = page.get_by_role("searchbox")
    search.fill("posto")
    expect(page.get_by_role("status")).to_contain_text("Digite mais")
    search.fill(cheapest["legal_name"].lower())
    search.press("Enter")
    expect(page.locator(":target")).to_contain_text(format_cnpj(cheapest["cnpj"]))
    expect(page.locator(":target")).to_be_in_viewport()

    search.fill("várzea gr")
    expect(page.locator(".found a").first).to_contain_text("Várzea Grande/MT")
    page.goto(f"{home}mt/cuiaba.html")
    expect_first_ethanol(page, cheapest)
    expect(page.locator("#mapa canvas")).to_be_visible()
    expect(page.get_by_text("Estes preços são antigos")).to_be_visible()
    assert fits_phone(page) and accessibility_faults(page) == {}
    assert [r for r in replies if not r[0].startswith(home) or r[1] not in (200, 304)] == []


def test_tiles_come_from_the_host_that_was_chosen(visit, town, home, host_folder):
    template, credit = f"{home}tiles/{{z}}/{{x}}/{{y}}.png", "<i>Our</i> tiles"
    town.run("release", host_folder / "tiled", "--tiles", template, "--tiles-credit", credit)
    page = visit(f"{home.removesuffix(PREFIX + '/')}tiled/mt/cuiaba.html")
    expect(page.locator(f"img[src^='{home}tiles/']").first).to_be_attached()
    expect(page.locator("#mapa")).to_contain_text(credit)


def test_a_name_stays_text(visit, home):
    page = visit(home)
    page.get_by_role("searchbox").fill(format_cnpj(cnpj(1)))
    page.get_by_role("link", name=SCRIPT_NAME).click()
    expect(page.locator(":target h3")).to_contain_text(SCRIPT_NAME)
    assert cnpj(1) in page.url and page.title() != "run"


def test_the_pages_read_without_javascript(visit, home, town, cheapest):
    page = visit(home, java_script_enabled=False)
    page.get_by_role("link", name="Mato Grosso").click()
    page.get_by_role("link", name="Cuiabá", exact=True).click()
    first, listed = expect_first_ethanol(page, cheapest), []
    expect(page.locator("#historico img")).to_be_visible()
    first.get_by_role("link").click()
    expect(page.locator(":target")).to_contain_text(format_cnpj(cheapest["cnpj"]))
    for link in dict.fromkeys(re.findall(r'href="([^"]+)#postos"', page.content())):
        page.goto(f"{home}mt/{link}")
        listed += re.findall(r'<li id="(\w+)"', page.content())
    assert sorted(listed) == [station["cnpj"] for station in town.json("list", "--city", "cuiaba")]
