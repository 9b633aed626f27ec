"""The map and the reference page in Chromium, with no internet."""

import csv
import re
from urllib.parse import parse_qs

import pytest
from fastapi import FastAPI
from fastapi.responses import FileResponse
from playwright.sync_api import expect

import postos
from postos.domain.places.review import REASONS
from tests.reference import ROOT
from tests.samples import cnpj, format_cnpj
from tests.site import Site
from tests.web import region as at
from tests.web.serving import PHONE, SCRIPT_NAME, fits_phone, hosting, tab_to

IPE, IN_DOUBT, APPROXIMATE = "EXEMP001000101", "EXEMP012000191", "EXEMP011000147"
EVERY_PIN = "68 on the map · 2 without a pin"
SOURCE = ROOT / "src/postos"


@pytest.fixture(scope="module")
def region(tmp_path_factory):
    folder = tmp_path_factory.mktemp("region")
    return at.build_region(Site(folder / "workspace"), folder)


@pytest.fixture(scope="module")
def url(region):
    with hosting(postos.asgi(region.root)) as running:
        yield running.url


def names(*numbers):
    return [f"POSTO EXEMPLO {number} LTDA" for number in numbers]


def listed(page):
    return page.locator(".station-list b")


def position(page):
    return parse_qs(page.url.partition("?")[2])["at"]


def downloaded(page):
    page.get_by_text("Download").click()
    with page.expect_download() as saving:
        page.get_by_role("link", name="CSV").click()
    with saving.value.path().open(encoding="utf-8-sig") as stream:
        return [station["cnpj"] for station in csv.DictReader(stream)]


def test_the_map_shows_pins_doubts_and_areas_with_their_credits(visit, server):
    page = visit(server.url)
    expect(page.locator("#count")).to_have_text("29 on the map · 2 without a pin")
    clustered = sum(map(int, page.locator(".cluster").all_inner_texts()))
    assert clustered + page.locator(".pin").count() == 29
    expect(page.locator(".leaflet-control-attribution a")).to_have_text(
        ["Fonte: ANP", "© OpenStreetMap contributors", "Fonte: IBGE, CNEFE 2022"]
    )

    page.goto(f"{server.url}/#station/{IN_DOUBT}?search={IN_DOUBT}")
    expect(page.locator(".whereabouts")).to_contain_text("This pin may be wrong: the census")
    expect(page.locator(".pin.in-doubt")).to_have_count(1)

    page.goto(f"{server.url}/#stations?search={APPROXIMATE}")
    expect(page.locator("#count")).to_have_text("0 on the map · 1 without a pin")
    expect(page.locator(".area")).to_be_visible()
    expect(page.locator(".pin")).to_have_count(0)
    page.locator("#map").click()
    expect(page.locator(".whereabouts")).to_contain_text("dashed area, 3.6 km in radius")


def test_a_link_a_reload_and_back_keep_the_view_and_the_place_in_the_list(visit, url):
    def expect_as_left():
        expect(listed(page).nth(40)).to_be_in_viewport()
        assert page.locator("#panel").evaluate("panel => panel.scrollTop") == pytest.approx(
            top, 2e-3
        )
        expect(page.locator("[name=search]")).to_have_value("jatoba")
        expect(page.locator(".leaflet-control-scale-line")).to_have_text(scale)
        assert position(page) == moved_to

    page = visit(url)
    page.get_by_role("searchbox").fill("jatoba")
    expect(page.locator("#count")).to_contain_text("60 on the map")
    page.get_by_label("Zoom in").click()
    expect(page).to_have_url(re.compile(r"at=.*,12$"))
    page.get_by_text("Show more").click()
    listed(page).nth(40).evaluate("name => name.scrollIntoView({block: 'center'})")
    expect(page).to_have_url(re.compile(r"row=3\d"))
    top = page.locator("#panel").evaluate("panel => panel.scrollTop")
    moved_to, scale = position(page), page.locator(".leaflet-control-scale-line").inner_text()

    page.reload()
    expect_as_left()
    for go_back in (page.go_back, page.get_by_text("← Back").click):
        listed(page).nth(40).click()
        expect(page.locator("h2")).to_have_text("POSTO JATOBA 41 LTDA")
        go_back()
        expect_as_left()


def test_a_stopped_server_is_noticed_and_the_page_recovers(visit, region):
    with hosting(postos.asgi(region.root)) as first:
        page = visit(first.url)
        expect(listed(page)).to_have_count(30)
    page.get_by_role("searchbox").fill("exemplo 61")
    expect(page.get_by_role("alert")).to_contain_text("The server is not answering")
    expect(page.locator(".station-list, .pin, .cluster")).to_have_count(0)
    with hosting(postos.asgi(region.root), int(first.url.rpartition(":")[2])):
        expect(listed(page)).to_have_text(names(at.WEST))
        expect(page.locator(".pin")).to_have_count(1)
        expect(page.get_by_role("alert")).to_be_hidden()


def test_a_click_opens_the_nearest_pin_and_offers_a_choice_on_one_spot(visit, url):
    def click(name, off_px=0):
        box = page.get_by_title(name).bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2 + off_px, box["y"] + box["height"] / 2)

    page = visit(f"{url}/#stations?at=-15.7015,-56.2,16")
    # They lie 12 px apart, so each click lands on both.
    for name, off_px in zip(names(at.WEST, at.EAST), (4, -4), strict=True):
        click(name, off_px)
        expect(page.locator("h2")).to_have_text(name)
        page.go_back()
        expect(listed(page)).to_have_count(4)
    click(*names(at.TWIN))
    expect(page.locator(".choices a")).to_have_text(names(at.TWIN, at.OTHER_TWIN))


def test_search_and_filters_speak_as_drivers_do(visit, url):
    def suggested(name):
        return page.locator(f"#{name} option").evaluate_all("all => all.map((one) => one.value)")

    page = visit(url)
    for words, name in (
        (format_cnpj(cnpj(10)), "POSTO JATOBA 10 LTDA"),
        ("jatoba rua das acacias, 70", "POSTO JATOBA 7 LTDA"),  # and not 170 or 270
    ):
        page.get_by_role("searchbox").fill(words)
        expect(listed(page)).to_have_text([name])
    page.get_by_role("searchbox").clear()
    expect(page.locator("#count")).to_have_text(EVERY_PIN)

    page.get_by_text("Filters").click()
    expect(page.locator("#signs option")).to_have_count(3)
    assert sorted(suggested("signs")) == ["Ipiranga", "Petrobras", "Shell"]
    assert suggested("towns") == ["Cuiabá/MT", "Várzea Grande/MT"]
    for label, value, number in (
        ("Municipality", "Várzea Grande/MT", at.BARE),
        ("Brand", "Shell", at.REBRANDED),
    ):
        page.get_by_label(label).fill(value)
        page.keyboard.press("Enter")
        expect(listed(page)).to_have_text(names(number))
        page.get_by_label(f"Remove the filter: {value}").click()

    page.locator("[name=product]").select_option(label="Natural gas (GNV)")
    expect(listed(page)).to_have_text(names(at.REBRANDED))
    expect(page.locator(".station-list .tag")).to_have_text("Shell")
    expect(page.locator("#view .notice")).to_contain_text("lack of any fuel data: 1.")


def test_near_me_and_near_a_point_give_distances_and_prices(visit, url):
    here = {"latitude": -15.7, "longitude": -56.201}
    page = visit(url, geolocation=here, permissions=["geolocation"])
    page.get_by_text("Near me").click()
    expect(listed(page)).to_have_text(names(at.WEST, at.EAST, at.TWIN, at.OTHER_TWIN, at.REBRANDED))
    expect(page.locator(".station-list li").first).to_contain_text(re.compile(r"107 m.*R\$ 6\.49"))
    page.get_by_label("Order").select_option("price")
    expect(listed(page)).to_have_text(names(at.REBRANDED, at.WEST))
    page.get_by_label("Within").select_option("1000")
    expect(listed(page)).to_have_text(names(at.WEST))
    expect(page.get_by_text("R$ 6.49", exact=True).and_(page.locator("#map *"))).to_be_visible()

    page.get_by_label("Order").select_option("")
    page.get_by_label("Point: latitude").fill("-15,8 -56,0")
    page.keyboard.press("Enter")
    expect(listed(page)).to_have_text(names(at.NEW))
    assert downloaded(page) == [cnpj(at.NEW)]
    page.get_by_text("Near a point").click()
    page.locator("#map").click(position={"x": 100, "y": 600})
    expect(page).to_have_url(re.compile(r"near=-15\.80[1-9]\d*,-56\.0[01]"))


def test_a_history_gives_editions_and_links_the_owners(visit, url):
    page = visit(f"{url}/#station/{cnpj(at.REBRANDED)}")
    history = page.locator(".history")
    expect(history.locator("time")).to_have_text(
        ["Edition of Jun 20, 2024", "Edition of Mar 20, 2024"]
    )
    expect(history).to_contain_text("Brand: Ipiranga → Shell")
    expect(history).to_contain_text("Now sells: Gás natural veicular")
    expect(page.locator(".prices")).to_contain_text("R$ 5.99")

    page.goto(f"{url}/#station/{cnpj(at.BOUGHT)}")
    page.locator("p", has_text="Took over from").get_by_text(*names(at.SOLD)).click()
    expect(page.locator("h2")).to_have_text(names(at.SOLD))
    page.locator("p", has_text="Succeeded by").get_by_text(*names(at.BOUGHT)).click()
    expect(page.locator("h2")).to_have_text(names(at.BOUGHT))


def test_changes_the_unpinned_and_a_download_on_postgis(visit, postgis_site, tmp_path):
    site = at.build_region(postgis_site, tmp_path)
    with hosting(postos.asgi(site.root, database_url=site.database_url)) as running:
        page = visit(f"{running.url}/#changes")
        expect(listed(page)).to_have_text(names(at.BOUGHT, at.NEW, at.GONE, at.SOLD, at.REBRANDED))
        page.get_by_text("Gone · 1").click()
        expect(listed(page)).to_have_text(names(at.GONE))
        page.locator(".pin.absent").click()
        expect(page.locator("#view .notice")).to_contain_text("Not in the latest registry")

        page.get_by_role("link", name="Coverage").click()
        page.locator("tr", has_text="MT").get_by_role("link", name="2").click()
        expect(page.locator(".station-list li")).to_contain_text(
            ["ANP gives no point", "ANP's point is not used (the point is outside Brazil)"]
        )
        expect(page.locator("#count")).to_have_text(EVERY_PIN)
        assert downloaded(page) == [cnpj(at.BARE), cnpj(at.ABROAD)]


def test_a_measured_error_is_a_circle_over_the_base_tiles(visit, region):
    tile_server = FastAPI()
    tile_server.get("/{z}/{x}/{y}.png")(lambda: FileResponse(SOURCE / "web/static/icon.svg"))
    with hosting(tile_server) as tiles:
        template = tiles.url + "/{z}/{x}/{y}.png"
        with hosting(postos.asgi(region.root, tiles=template, tiles_credit="© Tiles")) as running:
            page = visit(f"{running.url}/#station/{cnpj(1)}")
            expect(page.locator(".whereabouts")).to_contain_text("within 30 m of the reference")
            # A pixel is 0.288 m at this latitude and zoom.
            assert position(page)[0].endswith(",19")
            width_px = page.locator(".error-circle").evaluate("circle => circle.getBBox().width")
            assert width_px * 0.288 == pytest.approx(60, abs=2)
            expect(page.locator("img.leaflet-tile-loaded[src*='/19/']").first).to_be_visible()
            expect(page.locator(".leaflet-control-attribution")).to_contain_text("© Tiles")


def test_the_keyboard_alone_opens_clusters_pins_and_cards(visit, server):
    page = visit(server.url)
    expect(page.locator("#count")).to_contain_text("29")
    before = position(page)
    page.locator(".cluster").first.press("Enter")
    expect(page.locator("#map")).to_be_focused()
    assert position(page) != before

    page.get_by_role("searchbox").press_sequentially("ipe amarelo")
    expect(listed(page)).to_have_count(1)
    expect(page.locator("#count")).to_have_text("1 on the map · 0 without a pin")
    tab_to(page.locator(".station-list a")).press("Enter")
    expect(page.locator("h2")).to_be_focused()
    expect(page.locator(".candidate h4")).to_contain_text(["ANP", "OpenStreetMap", "IBGE CNEFE"])
    expect(page.locator(".candidate-point")).to_have_text(["A", "B", "C"])
    for words in (format_cnpj(IPE), "Gasolina C comum", "12 m from", "has not been measured"):
        expect(page.locator("#view")).to_contain_text(words)
    page.keyboard.press("Escape")
    expect(page.locator(".station-list a")).to_be_focused()
    tab_to(page.locator(".pin")).press("Enter")
    expect(page.locator("h2")).to_have_text("POSTO EXEMPLO IPE AMARELO LTDA")


def test_a_brazilian_phone_gets_portuguese_even_for_mistakes(visit, url):
    page = visit(url, locale="pt-BR", **PHONE)
    expect(page.locator("#count")).to_have_text("68 no mapa · 2 sem localização")
    for link, shown in (
        ("Mudanças", ".station-list"),
        ("Cobertura", "table"),
        ("MT", ".station-list"),
        ("POSTO JATOBA 1 LTDA", ".history"),
    ):
        page.get_by_role("link", name=link).tap()
        expect(page.locator(shown)).to_be_visible()
        assert fits_phone(page)
    page.go_back()
    page.get_by_text("Filtros").tap()
    page.get_by_label("Município").fill("Atlântida")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Não há município com esse nome")
    assert fits_phone(page)
    page.get_by_label("Switch to English").tap()
    expect(page.get_by_role("alert")).to_contain_text("There is no municipality of that name")
    assert page.url.endswith("lang=en")


def test_markup_in_a_name_stays_text(visit, server):
    page = visit(f"{server.url}/#stations?search=script")
    expect(listed(page)).to_have_text([SCRIPT_NAME])
    expect(page.locator(".pin")).to_have_attribute("title", SCRIPT_NAME)
    page.locator(".pin").click()
    expect(page.locator("h2")).to_have_text(SCRIPT_NAME)
    expect(page.locator("#view")).to_contain_text("<b>CENTRO</b>")
    expect(page.locator("body script, img[src=x]")).to_have_count(0)
    assert "default-src 'self'" in server.request("/").headers["content-security-policy"]


def test_the_reference_page_works_offline(visit, server):
    page = visit(f"{server.url}/docs")
    page.get_by_text("Nearby Stations").click()
    expect(page.get_by_text("Latitude in degrees.")).to_be_visible()


def test_both_languages_have_the_same_words_and_every_review_reason():
    english, portuguese = (
        re.findall(r"^ +([\w\" -]+):", path.read_text("utf-8"), re.MULTILINE)
        for path in sorted(SOURCE.glob("web/static/words-*.js"))
    )
    assert english == portuguese
    assert set(REASONS) <= set(english)


def test_the_cheapest_are_of_the_area_in_view_and_the_download_holds_them(region, visit):
    with hosting(postos.asgi(region.root)) as running:
        page = visit(f"{running.url}/#stations?at=-15.7,-56.2,17")
        page.locator("#menu-order").select_option("price")
        # The region's cheapest lies a kilometre away.
        expect(listed(page)).to_have_text(names(at.WEST))
        link = page.locator("a[download]", has_text="GeoJSON").get_attribute("href")
        (feature,) = running.json(f"/{link}")["features"]
    assert (feature["properties"]["cnpj"], feature["properties"]["price"]) == (cnpj(at.WEST), 6.49)
