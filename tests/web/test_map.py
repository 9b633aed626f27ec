"""The map in Chromium, with no internet."""

import csv
import re
import time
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
from tests.web.serving import PHONE, SCRIPT_NAME, accessibility_faults, fits_phone, hosting, tab_to

IPE, IN_DOUBT, APPROXIMATE = "EXEMP001000101", "EXEMP012000191", "EXEMP011000147"
EVERY_PIN = "70 on the map · 2 without a pin"
SOURCE = ROOT / "src/postos"
BESIDE_WEST = {
    "geolocation": {"latitude": -15.7, "longitude": -56.201},
    "permissions": ["geolocation", "clipboard-read", "clipboard-write"],
}


@pytest.fixture(scope="module")
def region(tmp_path_factory):
    folder = tmp_path_factory.mktemp("region")
    return at.add_another_state(at.build_region(Site(folder / "workspace"), folder), folder)


@pytest.fixture(scope="module")
def api(region):
    with hosting(postos.asgi(region.root)) as running:
        yield running


@pytest.fixture(scope="module")
def url(api):
    return api.url


def names(*numbers):
    return [f"Posto Exemplo {number}" for number in numbers]


def listed(page):
    return page.locator(".station-list b")


def suggested(page):
    return page.locator("#suggestions b")


def position(page):
    return parse_qs(page.url.partition("?")[2])["at"]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def search(page, words):
    page.locator("#search").fill(words)
    page.keyboard.press("Enter")


def from_menu(page, choice):
    page.get_by_label("Share or download").click()
    button(page, choice).click()


def downloaded(page, column="cnpj"):
    with page.expect_download() as saving:
        from_menu(page, "Download CSV")
    with saving.value.path().open(encoding="utf-8-sig") as stream:
        return [station[column] for station in csv.DictReader(stream)]


def shared(page):
    expect(page.locator("#shared")).to_contain_text("Link copied")
    return page.evaluate("navigator.clipboard.readText()")


def test_the_map_shows_pins_doubts_areas_and_boundaries_with_their_credits(visit, server):
    page = visit(f"{server.url}/#stations?at=-15.6,-56.08,10")
    expect(page.locator("#count")).to_have_text("29 on the map · 2 without a pin")
    clustered = sum(map(int, page.locator(".cluster").all_inner_texts()))
    assert clustered + page.locator(".pin").count() == 29
    expect(page.locator("path.outlines")).to_have_attribute("d", re.compile(r"^(M[^M]+z){2}$"))
    assert set(page.locator(".leaflet-control-attribution a").all_inner_texts()) == {
        *("Fonte: ANP", "© OpenStreetMap contributors", "Fonte: IBGE, CNEFE 2022", "Malha: IBGE")
    }

    page.goto(f"{server.url}/#stations?city=Várzea Grande&at=-15.7,-56.15,11")
    expect(page.locator("path.boundary")).to_be_in_viewport(ratio=0.99)

    page.goto(f"{server.url}/#stations?search={IN_DOUBT}")
    page.locator(".pin.in-doubt").click()
    expect(page.locator(".whereabouts > p")).to_contain_text("but it may be wrong: the census")
    assert "destination=RUA" in page.get_by_text("Directions", exact=True).get_attribute("href")

    page.goto(f"{server.url}/#stations?search={APPROXIMATE}")
    expect(page.locator("#count")).to_have_text("0 on the map · 1 without a pin")
    expect(page.locator(".area")).to_be_visible()
    expect(page.locator(".pin")).to_have_count(0)
    page.locator("#map").click()
    expect(page.locator(".whereabouts")).to_contain_text("dashed area, 3.6 km in radius")

    page.goto(f"{server.url}/#stations?search=script")
    expect(listed(page)).to_have_text([SCRIPT_NAME])
    page.locator("#search").fill("script ")
    expect(suggested(page).first).to_have_text(SCRIPT_NAME)
    page.get_by_title(SCRIPT_NAME).click()
    expect(page.locator("h2, .open-pin")).to_have_text([SCRIPT_NAME] * 2)
    expect(page.locator("#view")).to_contain_text("<b>centro</b>", ignore_case=True)
    expect(page.locator("body script, img[src=x]")).to_have_count(0)
    assert "default-src 'self'" in server.request("/").headers["content-security-policy"]


def test_a_link_a_reload_and_back_keep_the_view_and_the_place_in_the_list(visit, url):
    def expect_as_left():
        expect(listed(page).nth(40)).to_be_in_viewport()
        assert page.locator("#panel").evaluate("panel => panel.scrollTop") == pytest.approx(
            top, 2e-3
        )
        expect(page.locator("#search")).to_have_value("jatoba")
        expect(page.locator(".leaflet-control-scale-line")).to_have_text(scale)
        assert position(page) == moved_to

    page = visit(url)
    search(page, "jatoba")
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
    for go_back in (page.go_back, page.get_by_label("Back").click):
        listed(page).nth(40).click()
        expect(page.locator("h2")).to_have_text("Posto Jatoba 41")
        go_back()
        expect_as_left()


def test_search_and_filters_speak_as_drivers_do_and_back_undoes_each(visit, url):
    page = visit(url)
    search(page, "jatoba rua das acacias, 70")
    expect(listed(page)).to_have_text(["Posto Jatoba 7"])  # and not 170 or 270
    page.go_back()
    expect(page.locator("#count")).to_have_text(EVERY_PIN)

    page.get_by_text("Filters").click()
    expect(page.locator("#signs option")).to_have_count(3)
    for label, value, number in (
        ("Municipality", "Várzea Grande/MT", at.BARE),
        ("Brand", "Shell", at.REBRANDED),
    ):
        page.locator("#fields").get_by_label(label).fill(value)
        page.keyboard.press("Enter")
        expect(listed(page)).to_have_text(names(number))
        page.go_back()
        expect(page.locator("h2")).to_have_text("In this area")

    page.goto(f"{url}/#stations?uf=MT")
    page.get_by_label("Fuel", exact=True).select_option(label="Natural gas (GNV)")
    expect(listed(page)).to_have_text(names(at.REBRANDED))
    expect(page.locator("#view .notice")).to_contain_text("lack of any fuel data: 1.")
    page.get_by_label("Remove the filter: MT").click()
    expect(page).not_to_have_url(re.compile("uf="))

    page.goto(f"{url}/#stations?product=gnv&at=-22.9,-43.1,14")
    page.get_by_text("Search everywhere").click()
    expect(page.get_by_title(*names(at.REBRANDED))).to_be_in_viewport()


def test_the_box_suggests_stations_a_town_with_its_trend_and_a_district_to_search_around(
    visit, url
):
    page = visit(url)
    page.locator("#search").fill("jardim do p")
    expect(suggested(page)).to_have_text(
        ["Jardim do Porto, Cuiabá/MT", *names(at.WEST), "Search for “jardim do p”"]
    )
    assert accessibility_faults(page) == {}
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(listed(page)).to_have_text(names(at.WEST, at.EAST, at.TWIN, at.OTHER_TWIN, at.REBRANDED))
    expect(page.get_by_label("Town, district or point")).to_have_value("Jardim do Porto, Cuiabá/MT")

    page.locator("#search").fill("cuiab")
    suggested(page).get_by_text("Cuiabá/MT", exact=True).click()
    expect(page.locator("h2")).to_have_text("Cuiabá/MT")
    expect(page.locator(".town-prices > summary")).to_have_text("Petrol: median R$ 6.29")
    expect(page.locator(".chart circle")).to_contain_text(["6.09", "6.09", "6.04", "6.19", "6.29"])
    page.get_by_text("Search around this town").click()
    expect(page.locator("h2")).to_have_text("Nearby")
    expect(page.get_by_label("Within")).to_have_value("10000")


def test_a_card_leads_with_prices_and_the_way_there_and_folds_the_rest(visit, url):
    page = visit(f"{url}/#station/{cnpj(at.WEST)}")
    expect(page.locator(".card-head p")).to_have_text(
        "Petrobras · Rua das Acácias, 610 · Jardim do Porto · Cuiabá/MT"
    )
    expect(page.locator(".prices li > *")).to_have_text(
        ["Petrol", "R$ 6.49", "R$ 0.20 above the town's median", "Jun 18, 2024"]
    )
    way = page.get_by_text("Directions", exact=True).get_attribute("href")
    assert way.endswith("destination=-15.7%2C-56.2")
    expect(page.locator("g.of-station circle")).to_contain_text(["6.19", "6.29", "6.39", "6.49"])
    assert re.findall("[ML]", page.locator("g.of-station path").get_attribute("d")) == [*"MLML"]
    expect(page.locator(".history time:visible")).to_have_text(
        ["Jun 3, 2024", "Apr 2, 2024", "Mar 2, 2024", "Feb 2, 2024"]
    )
    for words in ("Nonconforming · Teor de Metanol", "Boletim de Fisc", "no final judgment"):
        expect(page.locator("#view")).to_contain_text(words)
    expect(page.locator(".open-pin")).to_have_text(names(at.WEST))
    assert not re.search("L3|anp-|POSTO", page.locator("#view").inner_text())
    assert accessibility_faults(page) == {}

    page.goto(f"{url}/#station/{cnpj(at.REVIEWED)}")
    expect(page.locator(".whereabouts > p")).to_contain_text("The pin was checked by a reviewer")
    page.goto(f"{url}/#station/{cnpj(at.REBRANDED)}")
    page.get_by_text("History").click()
    history = page.locator(".history")
    expect(history.locator("time")).to_have_text(
        ["Edition of Jun 20, 2024", "Edition of Mar 20, 2024"]
    )
    expect(history).to_contain_text("Brand: Ipiranga → Shell")
    expect(history).to_contain_text("Now sells: Gás natural veicular")

    page.goto(f"{url}/#station/{cnpj(at.BOUGHT)}")
    for label, number in (("Took over from", at.SOLD), ("Succeeded by", at.BOUGHT)):
        page.locator("p", has_text=label).get_by_role("link").click()
        expect(page.locator("h2")).to_have_text(names(number))


def test_pins_show_price_brand_or_source_and_a_click_opens_the_nearest(visit, url):
    def click(name, off_px=0):
        box = page.get_by_title(name).bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2 + off_px, box["y"] + box["height"] / 2)

    page = visit(f"{url}/#stations?at=-15.7015,-56.2,16")
    expect(page.locator(".pin.dearer")).to_have_text("6.49")
    button(page, "Cheapest").click()
    # The region's cheapest lies a kilometre away.
    expect(listed(page)).to_have_text(names(at.WEST))
    assert downloaded(page, "price") == ["6.49"]
    page.go_back()
    button(page, "Brand").click()
    expect(page.locator(".pin.shell")).to_have_text("S")
    button(page, "Source").click()
    expect(page.locator(".pin.anp-reported")).to_have_count(5)

    # They lie 12 px apart, so each click lands on both.
    for name, off_px in zip(names(at.WEST, at.EAST), (4, -4), strict=True):
        click(name, off_px)
        expect(page.locator("h2")).to_have_text(name)
        page.go_back()
        expect(listed(page)).to_have_count(4)
    click(*names(at.TWIN))
    expect(page.locator(".choices a")).to_have_text(names(at.TWIN, at.OTHER_TWIN))


def test_near_me_gives_distances_and_prices_and_no_link_says_where_i_am(visit, url):
    page = visit(url, **BESIDE_WEST)
    page.get_by_text("Near me").click()
    expect(listed(page)).to_have_text(names(at.WEST, at.EAST, at.TWIN, at.OTHER_TWIN, at.REBRANDED))
    expect(page.locator(".station-list li").first).to_contain_text(re.compile(r"107 m.*6\.49"))
    button(page, "Cheapest").click()
    expect(listed(page)).to_have_text(names(at.REBRANDED, at.WEST))
    page.get_by_label("Within").select_option("1000")
    page.reload()
    expect(listed(page)).to_have_text(names(at.WEST))
    links = page.locator("a[href]").evaluate_all("all => all.map((one) => one.hash)")
    assert not re.search(r"near=|at=|15\.", " ".join(links))
    from_menu(page, "Share")
    assert shared(page) == page.url == f"{url}/#stations?order=price"

    # It lies far outside the circle, and has no price.
    search(page, format_cnpj(cnpj(10)))
    expect(page.locator("h2")).to_have_text("Posto Jatoba 10")
    button(page, "Share").click()
    assert shared(page) == f"{url}/#station/{cnpj(10)}"
    page.go_back()
    page.get_by_label("End the nearby search").click()
    expect(page.locator("h2")).to_have_text("In this area")
    with page.expect_request("**/map/list?*"):
        page.locator("#map").press("ArrowLeft")
    assert page.url == f"{url}/#stations?order=price"


def test_a_typed_or_clicked_point_is_searched_and_a_slip_has_a_way_on(visit, url):
    page = visit(url)
    page.get_by_text("Near a point").click()
    page.keyboard.insert_text("-15,8 -56,0")
    page.get_by_label("Within").select_option("1000")
    expect(listed(page)).to_have_text(names(at.NEW))
    assert downloaded(page) == [cnpj(at.NEW)]
    page.get_by_text("Near a point").click()
    page.locator("#map").click(position={"x": 100, "y": 600})
    expect(page).to_have_url(re.compile(r"near=-15\.80[1-9]\d*,-56\.0[01]"))

    search(page, "-56.0, -15.8")
    expect(page.locator("#view")).to_contain_text("These coordinates look swapped")
    page.get_by_text("Swap them").click()
    expect(listed(page)).to_have_text(names(at.NEW))

    page.goto(f"{url}/#stations?near=-15.8,-56&order=price&search={cnpj(10)}")
    expect(page.locator("#view")).to_contain_text("No pinned station matches in this area")
    page.get_by_text("Search everywhere").click()
    expect(page.locator("#view")).to_contain_text("The survey has no price of this fuel")
    page.get_by_text("Include those without a price").click()
    expect(listed(page)).to_have_text(["Posto Jatoba 10"])

    page.goto(f"{url}/#station/{cnpj(10)[:-1]}")
    expect(page.get_by_role("alert")).to_contain_text("There is no such station")
    page.get_by_text("See all stations").click()
    expect(page.locator("#count")).to_have_text(EVERY_PIN)


def test_a_server_that_hangs_or_stops_is_noticed_and_the_page_recovers(visit, region, url):
    with hosting(postos.asgi(region.root, tiles=url + "/missing/{z}/{x}/{y}")) as first:
        page = visit(first.url, apart=True)  # its clock cannot be put back
        expect(page.locator("path.outlines")).to_be_attached()
        expect(page.locator("h2")).to_have_text("In this area")
        page.clock.install()
        held = []
        page.route("**/map/list?search=*", lambda route: held.append(route), times=1)
        with page.expect_request("**/map/list?search=*"):
            search(page, "exemplo 62")
        page.clock.fast_forward(5000)
        expect(page.get_by_text("The server is slow to answer")).to_be_visible()
        page.get_by_text("Try again").click()
        expect(listed(page)).to_have_text(names(at.EAST))
        expect(page.locator("#slow")).to_be_hidden()
    from_menu(page, "Download CSV")
    expect(page.get_by_role("alert")).to_contain_text("The server is not answering")
    search(page, "exemplo 61")
    expect(page.locator(".station-list, .pin, .cluster")).to_have_count(0)
    with hosting(postos.asgi(region.root), int(first.url.rpartition(":")[2])):
        expect(listed(page)).to_have_text(names(at.WEST))
        expect(page.locator(".pin")).to_have_count(1)
        expect(page.get_by_role("alert")).to_be_hidden()


def test_changes_lead_the_map_to_each_state_with_its_own_editions_and_download(visit, url):
    def editions():
        return page.locator("#menu-start option, #menu-end option")

    page = visit(f"{url}/#stations?at=-22.9,-43.1,14")
    page.get_by_role("link", name="Changes").click()
    expect(page.locator(".pin.absent")).to_be_in_viewport()
    button(page, "RJ").click()
    expect(editions()).to_have_text(["Apr 10, 2024", "May 10, 2024"])
    expect(page.get_by_title(*names(at.FAR_AND_NEW))).to_be_in_viewport()
    assert accessibility_faults(page) == {}
    button(page, "MT").click()
    expect(editions()).to_have_text(["Mar 20, 2024", "Jun 20, 2024"])
    assert downloaded(page, "change") == ["added", "added", "absent", "succeeded", "changed"]
    page.get_by_text("Gone · 1").click()
    expect(listed(page)).to_have_text(names(at.GONE))
    assert downloaded(page) == [cnpj(at.GONE)]


def test_the_whole_page_on_postgis_over_base_tiles(visit, postgis_site, tmp_path):
    site, tile_server = at.build_region(postgis_site, tmp_path), FastAPI()
    tile_server.get("/{z}/{x}/{y}.png")(lambda: FileResponse(SOURCE / "web/static/icon.svg"))
    with hosting(tile_server) as tiles:
        base = {"tiles": tiles.url + "/{z}/{x}/{y}.png", "tiles_credit": "© Tiles"}
        with hosting(postos.asgi(site.root, database_url=site.database_url, **base)) as running:
            page = visit(f"{running.url}/#changes?kind=absent")
            page.locator(".pin.absent").click()
            expect(page.locator("#view .notice")).to_contain_text("Not in the latest registry")

            page.locator("#search").fill("jardim")
            suggested(page).get_by_text(*names(at.WEST)).click()
            expect(page.locator(".prices")).to_contain_text("0.20 above the town's median")
            expect(page.locator("g.of-town circle")).to_have_count(5)
            expect(page.locator(".whereabouts")).to_contain_text("such pins are within 30 m")
            page.get_by_text("How it was placed").click()
            expect(page.locator("img.leaflet-tile-loaded[src*='/19/']").first).to_be_visible()
            # A pixel is 0.288 m at this latitude and zoom.
            width_px = page.locator(".error-circle").evaluate("circle => circle.getBBox().width")
            assert width_px * 0.288 == pytest.approx(60, abs=2)
            expect(page.locator(".leaflet-control-attribution")).to_contain_text("© Tiles")
            expect(page.locator("path.outlines")).to_have_count(0)

            page.get_by_role("link", name="Coverage").click()
            expect(page.locator(".trust li")).to_contain_text(
                [
                    re.compile("Reviewed1.*For 1 of them, the error is not measured"),
                    re.compile("ANP67.*95% lie within 30 m.*another source: 59In doubt: 0"),
                    "No pin2",
                ]
            )
            assert accessibility_faults(page) == {}
            page.locator("tr", has_text="MT").get_by_role("link", name="2").click()
            expect(page.locator(".station-list li")).to_contain_text(
                ["ANP gives no point", "ANP's point is not used (the point is outside Brazil)"]
            )
            assert downloaded(page) == [cnpj(at.BARE), cnpj(at.ABROAD)]


def test_the_keyboard_alone_opens_clusters_pins_and_cards(visit, server):
    page = visit(f"{server.url}/#stations?at=-15.6,-56.08,10")
    page.locator(".cluster").first.press("Enter")
    expect(page.locator("#map")).to_be_focused()
    assert not position(page)[0].endswith(",10")

    search(page, "ipe amarelo")
    expect(listed(page)).to_have_count(1)
    expect(page.locator("#count")).to_have_text("1 on the map · 0 without a pin")
    expect(page.locator("#view")).to_have_attribute("aria-busy", "false")
    tab_to(page.locator(".station-list a")).press("Enter")
    expect(page.locator("h2")).to_be_focused()
    tab_to(page.get_by_text("How it was placed")).press("Enter")
    expect(page.locator(".candidate h4")).to_contain_text(["ANP", "OpenStreetMap", "IBGE CNEFE"])
    expect(page.locator(".candidate-point")).to_have_text(["A", "B", "C"])
    for words in (format_cnpj(IPE), "Gasolina C comum", "12 m from", "error is not measured"):
        expect(page.locator("#view")).to_contain_text(words)
    page.keyboard.press("Escape")
    expect(page.locator(".station-list a")).to_be_focused()
    tab_to(page.locator(".pin")).press("Enter")
    expect(page.locator("h2")).to_have_text("Posto Exemplo Ipe Amarelo")


def test_a_brazilian_phone_keeps_the_results_in_a_sheet_that_drags(visit, url):
    def drag(by_px, leaves_px):
        """The events carry their own times, so that it is a flick on a busy machine too."""
        top, start_s = page.locator("#grip").bounding_box()["y"] + 10, time.time()
        for step, kind in enumerate(("touchStart", *["touchMove"] * 3, "touchEnd")):
            points = [] if kind == "touchEnd" else [{"x": 180, "y": top + by_px * step / 3}]
            touch = {"type": kind, "touchPoints": points, "timestamp": start_s + step * 0.008}
            finger.send("Input.dispatchTouchEvent", touch)
        expect(page.locator("#sheet")).to_have_css("height", f"{leaves_px}px")

    page = visit(url, locale="pt-BR", **PHONE, **BESIDE_WEST)
    finger = page.context.new_cdp_session(page)
    page.get_by_text("Perto de mim").tap()
    expect(listed(page)).to_have_count(5)
    page.get_by_text("Filtros").tap()
    filters, sheet = (page.locator(part).bounding_box() for part in ("#fields", "#sheet"))
    assert filters["y"] + filters["height"] <= sheet["y"]
    expect(listed(page).nth(2)).to_be_in_viewport(ratio=1)
    assert accessibility_faults(page) == {}
    page.get_by_text("Filtros").tap()
    drag(-120, leaves_px=596)
    expect(listed(page).last).to_be_in_viewport(ratio=1)
    drag(480, leaves_px=76)
    assert page.locator("#map").bounding_box()["height"] > 600

    page.get_by_role("button", name="Posto Exemplo 61, R$ 6,49").tap()
    page.locator(".choices a").first.tap()
    for part in (".prices", ".way-there", ".open-pin"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(page.locator(".prices")).to_contain_text("R$ 0,20 acima da mediana da cidade")
    for link, shown in (("Mudanças", ".station-list"), ("Cobertura", "table"), ("MT", ".badge")):
        assert fits_phone(page)
        page.get_by_role("link", name=link, exact=True).tap()
        expect(page.locator(shown).first).to_be_visible()
    page.get_by_text("Filtros").tap()
    page.get_by_label("Município").fill("Atlântida")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Não há município com esse nome")
    page.get_by_label("Switch to English").tap()
    expect(page.get_by_role("alert")).to_contain_text("There is no municipality of that name")
    assert page.url.endswith("lang=en")


def test_names_lose_their_capitals_and_keep_their_abbreviations(visit, server):
    written = {
        "POSTO XV DE NOVEMBRO LTDA - EPP": "Posto XV de Novembro",
        "JK COMÉRCIO E DERIVADOS S/A": "JK Comércio e Derivados",
        "POSTO BA-093 KM 12A": "Posto BA-093 Km 12A",
        "AUTO POSTO D'ÁVILA II EIRELI": "Auto Posto D'Ávila II",
        "POSTO STo ANTONIO LTDA. -": "Posto Sto Antonio",
        "Posto do ZÉ": "Posto do ZÉ",
    }
    page = visit(f"{server.url}/#coverage")
    shorten = "async (all) => all.map((await import('./static/parts.js')).shortName)"
    assert page.evaluate(shorten, list(written)) == list(written.values())


def test_a_price_is_compared_with_the_summary_s_median_unless_few_have_one(api):
    (town,) = api.json("/v1/summary?by=city&city=cuiaba")["groups"]
    rows = api.json("/map/list?order=price&product=gasolina")["stations"]
    assert [row["town"] for row in rows] == town["median_prices"][:1] * 3
    standings = {row["cnpj"]: row["standing"] for row in rows}
    assert list(standings.values()) == ["cheaper", "usual", "dearer"]
    assert {pin[0]: pin[-1] for pin in api.json("/map/points")["pins"] if pin[-2]} == standings
    (alone,) = api.json(f"/map/prices?cnpj={cnpj(at.REBRANDED)}")[1:]
    assert (alone["product"], alone["town"], alone["standing"]) == ("GNV", None, None)


def test_both_languages_have_the_same_words_and_every_review_reason():
    english, portuguese = (
        re.findall(r"^ +([\w\" -]+):", path.read_text("utf-8"), re.MULTILINE)
        for path in sorted(SOURCE.glob("web/static/words-*.js"))
    )
    assert english == portuguese
    assert set(REASONS) <= set(english)
