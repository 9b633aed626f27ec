"""The review screen in Chromium, checked against what the API then says."""

import re

import pytest
from fastapi import FastAPI
from fastapi.responses import FileResponse
from playwright.sync_api import expect

from postos.web.app import create_app
from postos.web.middleware import parse_tiles
from tests.reference import ROOT
from tests.review.town import CNEFE_HEADER
from tests.samples import cnpj, row, write_registry
from tests.web.serving import (
    PHONE,
    SCRIPT_NAME,
    TOKEN,
    accessibility_faults,
    fits_phone,
    hosting,
    tab_to,
)

IPE, JATOBA, TUIUIU, UNPINNED = (
    "EXEMP001000101 EXEMP002000156 EXEMP004000145 EXEMP030000173".split()
)
ARARA, WITHHELD, CUMBARU = "EXEMP008000123", "EXEMP011000147", "EXEMP015000125"
# In the page, since a click sent from here may come too late to be half of a double one.
CLICK_THE_NEXT_ACCEPT = """() => new MutationObserver((_, observer) => {
  if (!document.querySelector("h2")?.textContent.includes("TAMANDUA")) return;
  observer.disconnect();
  document.querySelector("#actions .primary").click();
}).observe(document.body, { childList: true, subtree: true })"""
STATIC = ROOT / "src/postos/web/static"


def sign_in(page, token=TOKEN, name="first"):
    expect(page.locator("[name=reviewer]")).to_be_focused()
    page.keyboard.insert_text(name)
    page.keyboard.press("Tab")
    page.keyboard.insert_text(token)
    page.keyboard.press("Enter")
    return page


@pytest.fixture
def review(visit, review_server):
    def open_screen(place="", token=TOKEN, name="first", **options):
        return sign_in(visit(f"{review_server.url}/#review{place}", **options), token, name)

    return open_screen


@pytest.fixture
def published(review_server):
    def location(key):
        station = review_server.json(f"/v1/stations/{key}")
        return station["location_quality"], station["latitude"], station["longitude"]

    return location


@pytest.fixture
def logged(review_server):
    def actions(query=""):
        entries = review_server.json(f"/v1/review/log?{query}", token=TOKEN)["entries"]
        return [entry["action"] for entry in entries]

    return actions


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, key, name):
    """A key, once the button that it works is ready."""
    expect(button(page, name)).to_be_enabled()
    page.keyboard.press(key)


def drawn_stations(page):
    counts = page.locator(".pin, .cluster").all_text_contents()
    return sum(int(count or 1) for count in counts)


def test_a_wrong_token_or_none_has_a_way_forward(review, server):
    page, urls = review(token="wrong"), []
    page.on("request", lambda request: urls.append(request.url))
    expect(page.get_by_role("alert")).to_contain_text("That is not the review token")
    expect(page.get_by_label("Review token")).to_be_focused()
    page.keyboard.insert_text(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_contain_text("waiting for review")
    assert urls
    assert not any(TOKEN in url for url in [*urls, page.url])

    page.goto(f"{server.url}/#review")
    expect(page.locator("#view")).to_contain_text("Reviewing is off on this server")
    expect(page.locator("pre")).to_contain_text("POSTOS_REVIEW_TOKEN")
    page.get_by_text("See the pins in doubt").click()
    expect(page.locator(".station-list .in-doubt")).to_have_count(6)


def test_the_queue_is_counted_filtered_and_worked_through_by_keyboard(review, published):
    page = review()
    rows = page.locator(".station-list li")
    expect(rows.first).to_contain_text("In doubt")
    expect(rows.last).to_contain_text("ANP and OSM agree")
    expect(page.locator("h2")).to_have_text(f"{rows.count()} waiting for review")
    for reason, name in (("anp_point_set_aside", "ACURI"), ("rule_withheld", "BOCAIUVA")):
        page.get_by_label("Reason").select_option(reason)
        expect(rows).to_have_text([re.compile(name)])
    page.get_by_label("Reason").select_option("l1_match")
    page.locator("#search").fill("avenida cuiaba")
    page.keyboard.press("Enter")
    expect(rows).to_contain_text(["IPE AMARELO", "BURITI", "PIUVA"])
    expect(page.locator("h2")).to_have_text("3 waiting for review")

    expect(page.locator(".pin, .cluster").first).to_be_visible()
    assert drawn_stations(page) == 3
    assert accessibility_faults(page) == {}

    tab_to(rows.first.locator("a")).press("Enter")
    expect(page.locator("h2")).to_have_text("POSTO EXEMPLO IPE AMARELO LTDA")
    for key, place in (("n", "2 of 3"), ("p", "1 of 3")):
        page.keyboard.press(key)
        expect(page.locator("#place")).to_have_text(place)
    page.keyboard.press("b")
    press(page, "Enter", "Accept B")
    expect(page.locator("#verdict")).to_contain_text("Accepted: POSTO EXEMPLO IPE AMARELO LTDA")
    expect(page.locator("h2:focus")).to_have_text("POSTO EXEMPLO BURITI LTDA")
    expect(page.locator("#place")).to_have_text("1 of 2")
    assert published(IPE)[0] == "reviewed"
    page.keyboard.press("Escape")
    expect(page.locator("h2")).to_have_text("2 waiting for review")

    page.get_by_text("Filters").click()
    page.get_by_label("Municipality").fill("Várzea Grande/MT")
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_have_text("0 waiting for review")


def test_a_case_shows_what_decides_it_and_a_letter_on_the_map_selects(review):
    page = review(f"/{ARARA}")
    page.locator("#map .letter", has_text="B").click()
    expect(button(page, "Accept B")).to_be_visible()
    expect(page.locator(".record")).to_contain_text("EX.EMP.008/0001-23")
    selected = page.locator(".point:has(:checked)")
    for shown in ("Witness: A, C", "A: 9", "Within 150 m in 100% of"):
        expect(selected).to_contain_text(shown)
    expect(selected.get_by_role("row", name="Name")).to_contain_text("AZUL LTDAPosto Arara Azul")
    links = selected.get_by_role("link").evaluate_all("all => all.map((one) => one.href)")
    assert all(map(re.search, ("openstreetmap.org/node/8", "satellite", "pano"), links))
    assert len(links) == 3
    expect(page.locator("path.boundary, path.address")).to_have_count(2)
    assert accessibility_faults(page) == {}

    page.goto(page.url.split("#")[0] + f"#review/{WITHHELD}")
    expect(page.locator(".point:has(:checked)")).to_contain_text("Needs evidence")
    expect(button(page, "Accept A")).to_be_visible()


def test_a_rejection_is_foreseen_stays_open_and_is_undone(review, published):
    before = published(JATOBA)
    page = review(f"/{JATOBA}")
    press(page, "x", "Reject A")
    expect(page.locator("#actions .notice")).to_contain_text(
        re.compile(r"Another point becomes the pin: OpenStreetMap, [78]\S* m away")
    )
    assert published(JATOBA) == before
    press(page, "Enter", "Confirm the rejection")
    expect(page.locator("#view")).to_contain_text("Its pin was rejected, and another point remains")
    assert published(JATOBA)[0] == "osm-mapped"

    press(page, "u", "Undo")
    expect(page.locator(".log del")).to_have_text("first rejected a point (ANP)")
    assert published(JATOBA) == before


def test_a_colleague_s_verdict_is_told_and_named_before_it_is_undone(
    review, review_server, published
):
    page = review(f"/{TUIUIU}")
    page.get_by_label("Evidence: how").fill("seen on site")
    review_server.json("/v1/review/reject", {"station": TUIUIU, "reviewer": "second"}, TOKEN)
    button(page, "Accept A").click()
    expect(page.get_by_role("alert")).to_contain_text("second rejected a point (OpenStreetMap)")
    expect(page.locator("#verdict")).to_contain_text("is not saved")
    expect(page.get_by_label("Evidence: how")).to_have_value("seen on site")
    page.get_by_role("radio").first.check()
    button(page, "Accept A").click()
    expect(page.locator("#actions")).to_contain_text("Your verdict will stand over theirs")
    assert published(TUIUIU)[0] == "unknown"

    page.get_by_text("← Queue").click()
    page.get_by_text("Team log").click()
    expect(page.locator(".log li").first).to_contain_text("TUIUIU")
    assert accessibility_faults(page) == {}
    button(page, "Undo the verdict of second").click()
    expect(page.locator(".log li").first).to_contain_text("first undid a verdict")
    assert published(TUIUIU)[0] == "osm-mapped"


def test_a_verdict_whose_answer_is_lost_is_saved_and_says_so(review, logged):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page = review(f"/{CUMBARU}")
    page.get_by_label("Evidence: how").fill("seen on site")
    for handler, outcome in (
        (lambda route: route.abort(), "not saved"),
        (lose_the_answer, "Saved."),
    ):
        page.route("**/v1/review/accept", handler, times=1)
        button(page, "Accept A").click()
        expect(page.locator("#verdict")).to_contain_text(outcome)
    assert logged(f"station={CUMBARU}") == ["accept"]


def test_a_double_click_is_one_verdict_and_signing_out_leaves_nothing(review, logged):
    page = review("/EXEMP013000136?reason=l1_match", name="clicker")
    expect(page.locator("h2")).to_contain_text("PIUVA")
    page.evaluate(CLICK_THE_NEXT_ACCEPT)
    button(page, "Accept A").click()
    expect(page.locator("h2")).to_contain_text("TAMANDUA")
    page.get_by_label("Evidence: how").fill("half a thought")
    page.get_by_text("← Queue").click()
    page.get_by_text("Sign out").click()
    assert logged("reviewer=clicker") == ["accept"]

    sign_in(page, name="second").get_by_role("link", name="TAMANDUA").click()
    expect(page.get_by_label("Evidence: how")).to_have_value("")
    expect(page.locator("#verdict")).to_be_empty()


def test_accepting_after_a_move_publishes_the_moved_point(review, published):
    page = review(f"/{cnpj(1)}")
    expect(page.locator("h2")).to_have_text(SCRIPT_NAME)
    page.get_by_label("Move the pin").check()
    field = page.get_by_label("Coordinates")
    expect(field).to_have_value("-15.550000, -56.050000")
    page.locator("#map").click(position={"x": 300, "y": 250})
    expect(field).not_to_have_value("-15.550000, -56.050000")
    clicked = map(float, field.input_value().split(","))
    button(page, "Accept this point").click()
    expect(page.get_by_role("alert")).to_contain_text("needs written evidence")
    page.keyboard.type("a bold x-shaped canopy, seen on site")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#verdict span")).to_have_text(f"Saved. Accepted: {SCRIPT_NAME}")
    expect(page.locator(".own-point")).to_have_count(0)
    assert published(cnpj(1)) == ("reviewed", *clicked)


def test_a_phone_pastes_a_link_whose_suggestion_needs_evidence(review, published):
    page = review(f"/{UNPINNED}", locale="pt-BR", **PHONE)
    page.get_by_label("Marcar um ponto").tap()
    field = page.get_by_label("Coordenadas")
    field.fill("https://www.openstreetmap.org/#map=11/-15.61/-56.06")
    field.press("Tab")
    expect(page.get_by_role("alert")).to_contain_text("não mostra um ponto")
    field.fill(f"https://www.google.com/maps/place/{'Posto+' * 40}/data=!3d-15.61!4d-56.06")
    field.press("Tab")
    expect(field).to_have_value("-15.610000, -56.060000")
    assert fits_phone(page)
    assert accessibility_faults(page) == {}
    button(page, "Apenas sugerir").tap()
    expect(page.locator("#verdict")).to_contain_text("Sugerido")
    expect(page).not_to_have_url(re.compile(UNPINNED))

    page.go_back()
    page.get_by_label("first").tap()
    page.get_by_role("button", name="Aceitar").tap()
    expect(page.get_by_role("alert")).to_contain_text("exige evidência escrita")
    assert published(UNPINNED)[0] == "unknown"


def test_a_point_is_placed_only_from_close_by(visit, postgis_site, tmp_path, monkeypatch):
    registry = write_registry(tmp_path / "registry.csv", [row(1)])
    census = tmp_path / "cnefe.csv"
    home = "{0};5103403;78005000;CENTRO;RUA;;DAS ACACIAS;0;SN;-15.6;{1:.4f};1;1;"
    homes = [home.format(n, -56.1 + n / 2500) for n in range(1, 30)]
    census.write_text("\n".join([CNEFE_HEADER, *homes]))
    postgis_site.run("build", registry, census, ROOT / "examples/boundaries.geojson")
    monkeypatch.setenv("POSTOS_REVIEW_TOKEN", TOKEN)
    tile_app = FastAPI()
    tile_app.get("/{tile:path}")(lambda: FileResponse(STATIC / "icon.svg"))
    with hosting(tile_app) as tile_server, postgis_site.workspace() as workspace:
        tiles = parse_tiles(tile_server.url + "/{z}/{x}/{y}", "Test tiles")
        with hosting(create_app(workspace, tiles)) as running:
            page = sign_in(visit(f"{running.url}/#review/{cnpj(1)}"))
            page.get_by_label("Place a pin").check()
            expect(page.locator("path.street")).to_be_in_viewport()
            button(page, "Show the town").click()
            expect(page.locator("path.boundary")).to_be_in_viewport(ratio=0.99)
            expect(page.locator("#map")).to_contain_text("Test tiles")
            page.locator("#map").click()
            expect(page.get_by_role("alert")).to_contain_text("Zoom in")
            expect(page.get_by_label("Coordinates")).to_have_value("")
            page.goto(re.sub(r",\d+$", ",17", page.url))
            page.locator("#map").click()
            page.get_by_label("Evidence: how").fill("seen from above")
            button(page, "Accept this point").click()
            expect(page.locator("h2")).to_have_text("0 waiting for review")
    assert postgis_site.stations()[cnpj(1)]["location_quality"] == "reviewed"


def test_both_languages_have_the_same_words():
    languages = (STATIC / "review/words.js").read_text("utf-8").split("const portuguese")
    english, portuguese = (re.findall(r"^ +\w+:", words, re.MULTILINE) for words in languages)
    assert english == portuguese
