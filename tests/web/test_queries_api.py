"""Routes, counts and several values over HTTP, each equal to the command's answer."""

import json

ROUTE = {"type": "LineString", "coordinates": [[-56.12, -15.59], [-56.04, -15.61]]}


def walk(server, path, member, body=None):
    pages = [server.json(f"{path}&limit=2", body)]
    while pages[-1]["truncated"]:
        pages.append(server.json(f"{path}&limit=2&after={pages[-1]['next']}", body))
    assert len(pages) > 1
    return [item for page in pages for item in page[member]]


def test_along(server, town, tmp_path):
    (path := tmp_path / "trip.geojson").write_text(json.dumps(ROUTE))
    expected = town.json("along", path, "--within", 5000)
    assert walk(server, "/v1/stations/along?within=5000", "stations", ROUTE) == expected
    drawn = server.json("/v1/stations/along?within=5000&format=geojson", ROUTE)
    assert [feature["properties"] for feature in drawn["features"]] == expected
    assert server.error("/v1/stations/along?within=50001", ROUTE)[0] == 400
    assert "no line" in server.error("/v1/stations/along", data="<kml/>")[2]
    assert server.error("/v1/stations/along", data=b" " * (4 * 2**20 + 1))[0] == 413


def test_a_route_that_was_mended_says_so(server):
    start, end = ROUTE["coordinates"]
    unfixed = ROUTE | {"coordinates": [start, [0, 0], end]}
    for path in ("stations/along", "stations/along?format=geojson", "prices/along"):
        assert server.json(f"/v1/{path}", ROUTE)["warnings"] == []
        (warning,) = server.json(f"/v1/{path}", unfixed)["warnings"]
        assert "without a fix" in warning


def test_an_empty_answer_says_why(server):
    causes = {
        "stations?uf=sp": "other_uf",
        "stations?search=zzz&format=geojson": "no_match",
        "stations/near?lat=-10&lon=-50": "not_here",
        "summary?interdicted_since=2020-01-01": "not_loaded",
        "prices?uf=sp": "other_uf",
        "prices/history?as_of=2001-01-01": "other_days",
        "trend?uf=sp": "not_surveyed",
    }
    said = {path: server.json(f"/v1/{path}")["why_empty"] for path in causes}
    assert {path: why["reason"] for path, why in said.items()} == causes
    assert [why for why in said.values() if "--" in str(why) or "postos" in str(why)] == []
    assert server.json("/v1/stations")["why_empty"] is None


def test_summary(server, town):
    expected = town.json("summary", "--by", "brand")
    assert walk(server, "/v1/summary?by=brand", "groups") == expected
    for brand in ("shell", "br"):
        of_brand = server.json(f"/v1/summary?by=brand&brand={brand}")["groups"]
        assert of_brand == town.json("summary", "--by", "brand", "--brand", brand) != expected
    assert server.error("/v1/summary?by=town")[0] == 400
    assert server.error("/v1/summary?after=XX")[0] == 404


def test_a_filter_takes_several_values(server):
    def brands(query):
        return {station["brand"] for station in server.json(f"/v1/stations?{query}")["stations"]}

    assert brands("brand=shell&brand=br") == brands("brand=shell,br") == {"RAIZEN", "VIBRA"}
    assert brands("brand=") == brands("")
