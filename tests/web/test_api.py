"""The read-only routes, against what the command line says of the same directory."""

import pytest

from tests.samples import cnpj, format_cnpj

IPE = "EXEMP001000101"
NEAR = "/v1/stations/near?lat=-15.6036&lon=-56.0858"


def every_page(server, path):
    pages = [server.json(path)]
    while pages[-1]["truncated"]:
        pages.append(server.json(f"{path}&after={pages[-1]['next']}"))
    assert pages[-1]["next"] is None
    return pages


def test_a_station_answers_to_its_cnpj_masked_or_not_and_to_its_id(server, town):
    shown = town.json("show", IPE)
    masked = format_cnpj(IPE)
    for key in (IPE, IPE.lower(), masked, masked.replace("/", "%2F"), shown["station_id"]):
        station = server.json(f"/v1/stations/{key}")
        credited = [entry["family"] for entry in station.pop("attribution")]
        assert station == shown | {"generation": 2}
        assert credited == ["anp", "osm", "cnefe"]


def test_pages_hold_each_station_once(server, town):
    pages = every_page(server, "/v1/stations?city=cuiaba&limit=9")
    assert [len(page["stations"]) for page in pages] == [9, 9, 9]
    assert [s for page in pages for s in page["stations"]] == town.json("list", "--city", "cuiaba")


def test_nearby_pages_go_outwards(server, town):
    pages = every_page(server, f"{NEAR}&radius=5000&limit=4")
    found = [station for page in pages for station in page["stations"]]
    assert found == town.json("near", "--lat=-15.6036", "--lon=-56.0858", "--radius", 5000)
    assert len(pages) > 1
    assert (found[0]["cnpj"], found[0]["distance_m"]) == (IPE, 2.1)


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("search=ipê amarelo", 1),
        ("brand=shell", 5),
        ("min_quality=osm-mapped", 4),
        ("uf=sp", 0),
        ("generation=1", 30),
        ("bbox=-180,-90,180,90", 29),
        ("bbox=-56.0501,-15.5501,-56.0499,-15.5499", 1),
    ],
)
def test_filters(server, query, count):
    assert len(server.json(f"/v1/stations?{query}")["stations"]) == count


def test_a_box_says_when_it_is_cut_short(server):
    flags = [server.json(f"/v1/stations?bbox=-60,-20,-50,-10&limit={n}") for n in (28, 29)]
    assert [page["truncated"] for page in flags] == [True, False]


def test_geojson_has_the_same_stations_and_cursor(server):
    plain = server.json(f"{NEAR}&radius=5000&limit=2")
    response = server.request(f"{NEAR}&radius=5000&limit=2&format=geojson")
    collection, first = response.json(), plain["stations"][0]
    features = collection.pop("features")
    assert response.headers["content-type"] == "application/geo+json"
    assert [feature["properties"] for feature in features] == plain.pop("stations")
    assert features[0]["geometry"]["coordinates"] == [first["longitude"], first["latitude"]]
    assert collection == plain | {"type": "FeatureCollection"}


def test_changes_are_paged(server, town):
    told = town.json("changes") | {"truncated": False, "next": None}
    assert server.json("/v1/changes").items() >= told.items()
    pages = every_page(server, "/v1/changes?from=0&limit=20")
    assert [len(page["added"]) for page in pages] == [20, 11]


def test_coverage_accuracy_and_health(server, town):
    report = town.json("accuracy")
    assert server.json("/v1/accuracy") == report
    del report["rules"], report["approximate"]
    assert server.json("/v1/coverage") == report
    health = server.json("/v1/health")
    assert (health["generation"], health["editions"]) == (2, {"MT": "2026-06-27"})
    assert health["age_s"] > 0


@pytest.mark.parametrize("path", [NEAR, f"/v1/stations/{IPE}", "/v1/coverage", "/map/points"])
def test_an_unchanged_answer_is_not_sent_again(server, path):
    tag = server.request(path).headers["etag"]
    again = server.request(path, headers={"If-None-Match": f'"other", {tag}'})
    assert (again.status_code, again.content, again.headers["etag"]) == (304, b"", tag)
    assert server.request(path, headers={"If-None-Match": '"other"'}).status_code == 200


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/v1/stations/near?lat=1", 400, "lon: Field required"),
        ("/v1/stations/near?lat=nan&lon=0", 400, "lat: "),
        (f"{NEAR}&radius=inf", 400, "radius: "),
        (f"{NEAR}&radius=100001", 400, "100000"),
        ("/v1/stations?limit=0", 400, "limit: "),
        (f"/v1/stations?limit={'9' * 5000}", 400, "limit: "),
        (f"/v1/changes?to={2**63}", 400, "to: "),
        ("/v1/stations?search=a%00b", 400, "search: "),
        ("/v1/stations?bbox=nan,0,1,1", 400, "west,south,east,north"),
        ("/v1/stations?bbox=1,2,3", 400, "west,south,east,north"),
        ("/v1/stations?cidade=cuiaba", 400, "cidade: "),
        ("/v1/stations?city=atlantida", 400, "no municipality"),
        ("/v1/stations/EXEMP001000102", 400, "check digits"),
        ("/v1/stations/%00", 400, "CNPJ"),
        (f"/v1/stations/{cnpj(999)}", 404, "no station"),
        ("/v1/stations?generation=9", 404, "the newest is 2"),
        ("/v2/stations", 404, "Not Found"),
        ("/static/%2e%2e/app.py", 404, "Not Found"),
        ("/v1/check-capture", 405, "Not Allowed"),
        ("/v1/review/queue", 403, "POSTOS_REVIEW_TOKEN"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_bad_request_says_what_is_wrong(server, path, status, words):
    found_status, _, message = server.error(path)
    assert found_status == status
    assert words in message


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b'{"latitude": NaN}', 400),
        (b'{"latitude": 1e999}', 400),
        (b'{"station": "\xff"}', 400),
        (b"[" * 10_000, 400),
        (b" " * 20_000, 413),
        (iter([b" " * 10_000] * 2), 413),
    ],
    ids=["empty", "nan", "huge", "not-utf-8", "deep", "long", "chunked"],
)
def test_a_bad_body_is_refused(server, body, status):
    assert server.error("/v1/check-capture", data=body)[0] == status


def test_without_a_token_nothing_can_be_written(server):
    body = {"station": IPE, "reviewer": "tests"}
    for verdict in ("accept", "reject", "suggest"):
        assert server.error(f"/v1/review/{verdict}", body, "any")[:2] == (403, "review_disabled")
