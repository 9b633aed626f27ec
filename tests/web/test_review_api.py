"""Verdicts over HTTP: the token, the gate, and what stays private."""

import shutil
from datetime import UTC, datetime

import pytest

import postos
from tests.web.serving import TOKEN, hosting

IPE, JATOBA, AROEIRA, UNPINNED = (
    "EXEMP001000101 EXEMP002000156 EXEMP005000190 EXEMP011000147".split()
)


def signed(station, **more):
    return {"station": station, "reviewer": "tests", **more}


@pytest.mark.parametrize("token", [None, "wrong", TOKEN[:-1], TOKEN + "x", "senha-é"])
def test_the_queue_and_the_verdicts_need_the_token(review_server, token):
    assert review_server.error(f"/v1/review/queue?token={TOKEN}", token=token)[0] == 401
    for verdict in ("accept", "reject", "reject/preview", "suggest", "undo"):
        failure = review_server.error(f"/v1/review/{verdict}", signed(IPE), token)
        assert failure[:2] == (401, "unauthorized")


def test_accepting_empties_the_queue_and_lets_a_capture_pass(review_server):
    def capture(latitude):
        fix = {"latitude": latitude, "longitude": -56.0858, "accuracy_m": 10}
        fix |= {"station": IPE, "taken_at": datetime.now(UTC).isoformat()}
        return review_server.json("/v1/check-capture", fix)["reason"]

    def first_queued():
        return review_server.json("/v1/review/queue?limit=1&reason=l1_match", token=TOKEN)["next"]

    assert (first_queued(), capture(-15.6036)) == (IPE, "not_reviewed")
    station = review_server.json("/v1/review/accept", signed(IPE), TOKEN)
    assert (station["location_quality"], station["confirmed_by"]) == ("reviewed", ["cnefe", "osm"])
    assert first_queued() == JATOBA
    assert (capture(-15.6036), capture(-15.606)) == ("within_radius", "too_far")


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"reviewer": " "}, "named reviewer"),
        ({"evidence": "a\0b"}, "printable"),
        ({"candidate": "osm:node/0"}, "no candidate"),
        ({"point": {"latitude": -15.6, "longitude": -56.1}}, "needs written evidence"),
        ({"point": {"latitude": -56.1, "longitude": -15.6}, "evidence": "seen"}, "swapped"),
    ],
)
def test_the_gate_refuses_as_it_does_on_the_command_line(review_server, more, words):
    status, code, message = review_server.error("/v1/review/accept", signed(AROEIRA, **more), TOKEN)
    assert (status, code) == (409, "refused")
    assert words in message


def test_a_suggestion_shows_only_in_the_queue(review_server):
    body = signed(UNPINNED, point={"latitude": -15.61, "longitude": -56.07})
    key = review_server.json("/v1/review/suggest", body, TOKEN)["candidate"]
    queue = review_server.request(f"/v1/review/queue?search={UNPINNED}", token=TOKEN)
    assert queue.json()["stations"][0]["candidates"][-1]["key"] == key
    assert queue.headers["cache-control"] == "no-store"
    assert key not in review_server.request(f"/v1/stations/{UNPINNED}").text


def test_a_stale_verdict_gets_409_and_a_mistake_is_previewed_logged_and_undone(review_server):
    def get(path):
        return review_server.json(f"/v1/review/{path}", token=TOKEN)

    def post(path, **more):
        return review_server.json(f"/v1/review/{path}", signed(AROEIRA, **more), TOKEN)

    before = get(f"stations/{AROEIRA}")["station"]
    foreseen = post("reject/preview")["station"]
    assert post("reject", revision=before["revision"]) == foreseen

    late = signed(AROEIRA, revision=before["revision"], point="-15,6 -56,1", evidence="seen")
    status, code, message = review_server.error("/v1/review/accept", late, TOKEN)
    assert (status, code) == (409, "stale_revision")
    assert "tests rejected" in message

    assert post("undo")["latitude"] == before["latitude"]
    newest = get(f"log?station={AROEIRA}&limit=1")
    (older,) = get(f"log?station={AROEIRA}&after={newest['next']}")["entries"]
    assert (older["action"], older["undone_by"]) == ("reject", newest["entries"][0]["id"])


def test_the_reference_s_examples_succeed_on_the_example_town(town, tmp_path, monkeypatch):
    """In the page's order, each filled in as the page does it."""
    monkeypatch.setenv("POSTOS_REVIEW_TOKEN", TOKEN)
    with hosting(postos.asgi(shutil.copytree(town.root, tmp_path / "copy"))) as server:
        document, statuses = server.json("/openapi.json"), {}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                required = [each for each in operation.get("parameters", ()) if each["required"]]
                values = {each["name"]: _parameter_example(each) for each in required}
                query = {name: value for name, value in values.items() if f"{{{name}}}" not in path}
                body = _body_example(operation, document) if "requestBody" in operation else None
                answer = server.request(path.format(**values), body, TOKEN, params=query)
                statuses[path] = answer.status_code
    assert statuses == dict.fromkeys(document["paths"], 200)


def _parameter_example(parameter):
    if "examples" in parameter:
        return next(iter(parameter["examples"].values()))["value"]
    return parameter["schema"]["example"]


def _body_example(operation, document):
    content = next(iter(operation["requestBody"]["content"].values()))
    if "example" in content:
        return content["example"]
    shape = document["components"]["schemas"][content["schema"]["$ref"].rpartition("/")[2]]
    return {name: field["examples"][0] for name, field in shape["properties"].items()}
