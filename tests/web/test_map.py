"""The map and the reference page in Chromium, with no internet."""

import json
import re

from playwright.sync_api import expect

from tests.samples import cnpj, row, write_api_page
from tests.web.serving import SCRIPT_NAME, serving

IPE = "EXEMP001000101"
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


def test_the_map_shows_every_pin_with_a_legend_and_credits(visit, server):
    page = visit(server.url)
    expect(page.locator("#count")).to_have_text("29 on the map · 2 without a pin")
    clustered = sum(map(int, page.locator(".cluster").all_inner_texts()))
    assert clustered + page.locator(".pin").count() == 29
    expect(page.locator(".legend .quality")).to_have_count(4)
    expect(page.locator(".leaflet-control-attribution a")).to_have_text(
        ["Fonte: ANP", "© OpenStreetMap contributors", "Fonte: IBGE, CNEFE 2022"]
    )
    expect(page.get_by_role("link", name="Review", exact=True)).to_be_hidden()


def test_a_cluster_opens_by_keyboard_into_its_stations(visit, server):
    page = visit(server.url, **PHONE)
    expect(page.locator("#count")).to_contain_text("29")
    scale = page.locator(".leaflet-control-scale-line")
    before = scale.inner_text()
    page.locator(".cluster").first.press("Enter")
    expect(scale).not_to_have_text(before)
    expect(page.locator("#map")).to_be_focused()


def test_filters_narrow_the_pins_and_the_list(visit, server):
    page = visit(server.url)
    expect(page.locator("#count")).to_contain_text("29")
    page.get_by_text("Filters").click()
    page.get_by_label("Least location quality").select_option("osm-mapped")
    expect(page.locator(".station-list li")).to_have_count(4)
    expect(page.locator("#count")).to_have_text("4 on the map · 0 without a pin")
    page.get_by_label("Municipality").fill("Atlântida")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("no municipality")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#count")).to_have_text("29 on the map · 2 without a pin")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_the_keyboard_alone_reaches_a_card_from_the_list_and_from_a_pin(visit, server):
    page = visit(server.url)
    expect(page.locator("#count")).to_contain_text("29")
    page.get_by_role("searchbox").fill("ipe amarelo")
    expect(page.locator(".station-list li")).to_have_count(1)
    expect(page.locator("#count")).to_have_text("1 on the map · 0 without a pin")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#station h2")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("#station")).to_be_hidden()
    page.locator(".pin").press("Enter")
    expect(page.locator("#station h2")).to_have_text("POSTO EXEMPLO IPE AMARELO LTDA")


def test_a_card_shows_facts_products_history_and_every_candidate(visit, server):
    card = visit(f"{server.url}/#station/{IPE}").locator("#station")
    expect(card.locator(".candidate h4")).to_have_text(["AANP", "BOpenStreetMap", "CIBGE CNEFE"])
    expect(card.page.locator(".candidate-point")).to_have_text(["A", "B", "C"])
    for words in ("EX.EMP.001/0001-01", "GASOLINA C COMUM", "Added to the directory", "12 m from"):
        expect(card).to_contain_text(words)
    expect(card).to_contain_text("error has not been measured")


def test_a_measured_error_is_a_circle_around_the_pin(visit, server, site, tmp_path):
    """Sixty stations that OSM maps 30 m from ANP's point measure the error of that point."""
    stations = [
        row(n, RAZAOSOCIAL=f"POSTO JATOBA {n} LTDA", point=(-15.6 + n / 200, -56.1))
        for n in range(1, 61)
    ]
    sites = [mapped(n, station["point"][0] + 0.00027) for n, station in enumerate(stations, 1)]
    osm = tmp_path / "osm.geojson"
    osm.write_text(json.dumps({"type": "FeatureCollection", "features": sites}))
    site.run("build", write_api_page(tmp_path / "page.json", stations), osm)
    # The other server has no tiles, so this also shows the map working when they all fail.
    with serving(site, tiles=server.url + "/{z}/{x}/{y}.png") as measured:
        page = visit(f"{measured.url}/#station/{cnpj(1)}")
        expect(page.locator(".whereabouts")).to_contain_text("within 30 m of the reference")
        expect(page.locator(".error-circle")).to_be_visible()


def mapped(number, latitude):
    tags = {"@id": f"node/{number}", "amenity": "fuel", "addr:city": "Cuiabá"}
    tags |= {"addr:street": "Rua das Acácias", "addr:housenumber": str(10 * number)}
    tags["name"] = f"Posto Jatobá {number}"
    point = {"type": "Point", "coordinates": [-56.1, latitude]}
    return {"type": "Feature", "id": f"node/{number}", "properties": tags, "geometry": point}


def test_markup_in_a_name_stays_text(visit, server):
    page = visit(server.url)
    expect(page.locator("#count")).to_contain_text("29")
    page.get_by_role("searchbox").fill("script")
    expect(page.locator(".station-list b")).to_have_text([SCRIPT_NAME])
    expect(page.locator("#count")).to_have_text("1 on the map · 0 without a pin")
    expect(page.locator(".pin")).to_have_attribute("title", SCRIPT_NAME)
    page.locator(".pin").click()
    expect(page.locator("#station h2")).to_have_text(SCRIPT_NAME)
    expect(page.locator("#station")).to_contain_text("<b>CENTRO</b>")
    expect(page.locator("body script, img[src=x]")).to_have_count(0)
    assert "default-src 'self'" in server.request("/").headers["content-security-policy"]


def test_a_brazilian_phone_gets_portuguese_and_coverage_by_uf(visit, server):
    page = visit(server.url, locale="pt-BR", **PHONE)
    expect(page.locator("#count")).to_have_text("29 no mapa · 2 sem localização")
    page.get_by_role("link", name="Cobertura").tap()
    expect(page.locator("#coverage tbody tr").last.locator("td")).to_have_text(
        ["MT", "31", "93,5%", ""]
    )
    assert page.evaluate("document.querySelector('#panel').scrollWidth") == 360
    page.get_by_role("link", name="MT", exact=True).tap()
    expect(page.locator("[name=uf]")).to_have_value("MT")
    expect(page.locator("#results h3")).to_have_text("Resultados")


def test_both_languages_have_the_same_words(server):
    english, portuguese = (
        re.findall(r"^ +(\S+):", server.request(f"/static/words-{language}.js").text, re.MULTILINE)
        for language in ("en", "pt")
    )
    assert english == portuguese
    assert "search_hint" in english


def test_the_reference_page_works_offline(visit, server):
    page = visit(f"{server.url}/docs")
    page.get_by_text("Nearby Stations").click()
    expect(page.get_by_text("Latitude in degrees.")).to_be_visible()
