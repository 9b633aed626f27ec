"""The review screen in Chromium, checked against what the API then says."""

import re

import pytest
from playwright.sync_api import expect

import postos
from tests.reference import ROOT
from tests.samples import cnpj, row, write_registry
from tests.web.serving import PHONE, SCRIPT_NAME, TOKEN, fits_phone, hosting, tab_to

IPE, JATOBA, TUIUIU, UNPINNED = (
    "EXEMP001000101 EXEMP002000156 EXEMP004000145 EXEMP030000173".split()
)


def sign_in(page, token=TOKEN):
    expect(page.locator("[name=reviewer]")).to_be_focused()
    page.keyboard.insert_text("first")
    page.keyboard.press("Tab")
    page.keyboard.insert_text(token)
    page.keyboard.press("Enter")
    return page


@pytest.fixture
def review(visit, review_server):
    def open_screen(place="", token=TOKEN, **options):
        return sign_in(visit(f"{review_server.url}/#review{place}", **options), token)

    return open_screen


@pytest.fixture
def published(review_server):
    def location(key):
        station = review_server.json(f"/v1/stations/{key}")
        return station["location_quality"], station["latitude"], station["longitude"]

    return location


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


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
    page.get_by_role("searchbox").fill("avenida cuiaba")
    expect(rows).to_contain_text(["IPE AMARELO", "BURITI", "PIUVA"])
    expect(page.locator("h2")).to_have_text("3 waiting for review")

    tab_to(rows.first.locator("a")).press("Enter")
    expect(page.locator("h2")).to_have_text("POSTO EXEMPLO IPE AMARELO LTDA")
    tab_to(page.get_by_role("radio").first).press("ArrowDown")
    tab_to(button(page, "Accept B")).press("Enter")
    expect(page.locator("#verdict")).to_contain_text("Accepted: POSTO EXEMPLO IPE AMARELO LTDA")
    expect(page.locator("h2:focus")).to_have_text("POSTO EXEMPLO BURITI LTDA")
    assert published(IPE)[0] == "reviewed"
    page.keyboard.press("Escape")
    expect(page.locator("h2")).to_have_text("2 waiting for review")

    page.get_by_text("Filters").click()
    page.get_by_label("Municipality").fill("Várzea Grande/MT")
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_have_text("0 waiting for review")


def test_a_rejection_is_foreseen_logged_and_undone(review, published):
    before = published(JATOBA)
    page = review(f"/{JATOBA}")
    button(page, "Reject A").click()
    expect(page.locator("#actions .notice")).to_contain_text(
        re.compile(r"Another point becomes the pin: OpenStreetMap, [78]\S* m away")
    )
    assert published(JATOBA) == before
    button(page, "Confirm the rejection").click()
    expect(page.locator("#verdict")).to_contain_text("Rejected")
    assert published(JATOBA)[0] == "osm-mapped"

    button(page, "Undo").click()
    expect(page.locator(".history del")).to_have_text("first rejected a point (ANP)")
    expect(page.locator(".history li").first).to_contain_text("first undid a verdict")
    assert published(JATOBA) == before


def test_the_second_reviewer_is_told_what_changed(review, review_server, published):
    page = review(f"/{TUIUIU}")
    page.get_by_label("Evidence").fill("seen on site")
    review_server.json("/v1/review/reject", {"station": TUIUIU, "reviewer": "second"}, TOKEN)
    button(page, "Accept A").click()
    expect(page.get_by_role("alert")).to_contain_text("second rejected a point (OpenStreetMap)")
    expect(page.get_by_label("Evidence")).to_have_value("seen on site")
    assert published(TUIUIU)[0] == "unknown"


def test_accepting_after_a_move_publishes_the_moved_point(review, published):
    page = review(f"/{cnpj(1)}")
    expect(page.locator("h2")).to_have_text(SCRIPT_NAME)
    page.get_by_label("Move the pin").check()
    fields = page.get_by_label("Latitude", exact=True), page.get_by_label("Longitude", exact=True)
    expect(fields[0]).to_have_value("-15.550000")
    page.locator("#map").click(position={"x": 300, "y": 250})
    expect(fields[0]).not_to_have_value("-15.550000")
    clicked = [float(field.input_value()) for field in fields]
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_role("alert")).to_contain_text("needs written evidence")
    page.get_by_label("Evidence").fill("seen on site")
    page.get_by_role("button", name="Accept").click()
    expect(page.locator("#verdict span")).to_have_text(f"Accepted: {SCRIPT_NAME}")
    expect(page.locator(".own-point")).to_have_count(0)
    assert published(cnpj(1)) == ("reviewed", *clicked)


def test_a_phone_places_a_point_whose_suggestion_needs_evidence(review, published):
    page = review(f"/{UNPINNED}", locale="pt-BR", **PHONE)
    page.get_by_label("Evidência").fill("visita")
    page.get_by_label("Marcar um ponto").tap()
    expect(page.get_by_label("Evidência")).to_have_value("visita")
    page.get_by_text("Mostrar o município: Cuiabá").tap()
    expect(page.locator(".boundary")).to_be_in_viewport(ratio=0.99)
    assert fits_phone(page)

    latitude, longitude = page.locator("[name=latitude]"), page.locator("[name=longitude]")
    latitude.fill("-15.62, -56.06")
    latitude.press("Tab")
    expect(longitude).to_have_value("-56.060000")
    expect(latitude).to_have_value("-15.620000")
    latitude.fill("-15,61")
    button(page, "Apenas sugerir").tap()
    expect(page.locator("#verdict")).to_contain_text("Sugerido")
    expect(page).not_to_have_url(re.compile(UNPINNED))

    page.go_back()
    page.get_by_label("-15.610000, -56.060000").tap()
    page.get_by_role("button", name="Aceitar").tap()
    expect(page.get_by_role("alert")).to_contain_text("exige evidência escrita")
    assert published(UNPINNED)[0] == "unknown"


def test_placing_a_point_with_nothing_to_go_by_frames_the_town(visit, site, tmp_path, monkeypatch):
    registry = write_registry(tmp_path / "registry.csv", [row(1)])
    site.run("build", registry, ROOT / "examples/boundaries.geojson")
    monkeypatch.setenv("POSTOS_REVIEW_TOKEN", TOKEN)
    with hosting(postos.asgi(site.root)) as running:
        page = sign_in(visit(f"{running.url}/#review/{cnpj(1)}"))
        page.get_by_label("Place a pin").check()
        expect(page).to_have_url(re.compile(r"at=-15\.\d+,-56\.\d+,1\d"))
        expect(page.locator(".boundary")).to_be_in_viewport(ratio=0.99)
        expect(page.locator(".own-point")).to_have_count(0)
