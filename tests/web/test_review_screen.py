"""The review screen in Chromium, checked against what the API then says."""

from playwright.sync_api import expect

from tests.samples import cnpj
from tests.web.serving import SCRIPT_NAME, TOKEN

IPE, JATOBA = "EXEMP001000101", "EXEMP002000156"


def sign_in(page, token=TOKEN):
    expect(page.locator("#count")).to_contain_text("on the map")
    page.get_by_label("Your name").fill("tests")
    page.get_by_label("Review token").fill(token)
    page.keyboard.press("Enter")
    return page


def test_a_reviewer_signs_in_and_accepts_a_candidate(visit, review_server):
    page, urls = visit(f"{review_server.url}/#review"), []
    page.on("request", lambda request: urls.append(request.url))
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_have_text("That is not the review token.")
    sign_in(page).locator("#desk").get_by_text("IPE AMARELO").click()
    page.locator(".candidate", has_text="OpenStreetMap").get_by_text("Accept").click()
    expect(page.locator("#verdict")).to_have_text("Accepted: POSTO EXEMPLO IPE AMARELO LTDA")
    expect(page.locator("#desk .station-list")).not_to_contain_text("IPE AMARELO")
    station = review_server.json(f"/v1/stations/{IPE}")
    assert (station["location_quality"], station["location_license"]) == ("reviewed", "ODbL-1.0")
    assert urls
    assert not any(TOKEN in url for url in [*urls, page.url])


def test_rejecting_the_pin_lets_the_next_candidate_in(visit, review_server):
    page = sign_in(visit(f"{review_server.url}/#review/{JATOBA}"))
    page.locator(".candidate", has=page.locator(".is-pin")).get_by_text("Reject").click()
    expect(page.locator("#verdict")).to_contain_text("Rejected")
    assert review_server.json(f"/v1/stations/{JATOBA}")["location_quality"] == "osm-mapped"


def test_moving_a_pin_needs_evidence(visit, review_server):
    page = sign_in(visit(f"{review_server.url}/#review/{cnpj(1)}"))
    expect(page.locator("#desk h2")).to_have_text(SCRIPT_NAME)
    page.get_by_text("Move the pin").click()
    latitude = page.get_by_label("Latitude")
    expect(latitude).to_have_value("-15.550000")
    page.locator("#map").click(position={"x": 300, "y": 250})
    expect(latitude).not_to_have_value("-15.550000")
    clicked = float(latitude.input_value())
    page.get_by_text("Accept this point").click()
    expect(page.get_by_role("alert")).to_contain_text("needs written evidence")
    page.get_by_label("Evidence").fill("seen on site")
    page.get_by_text("Accept this point").click()
    expect(page.locator("#verdict")).to_have_text(f"Accepted: {SCRIPT_NAME}")
    expect(page.locator(".own-point")).to_have_count(0)
    station = review_server.json(f"/v1/stations/{cnpj(1)}")
    assert (station["location_quality"], station["latitude"]) == ("reviewed", clicked)
