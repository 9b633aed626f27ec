"""The server as it is deployed: with workers and a log, for other origins, and mounted."""

import mimetypes
import pickle
import re
import subprocess
import sys

import psutil
import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

import postos
from postos.web.server import Deployment
from tests.web.serving import TOKEN, hosting, serving

APP = "https://app.example.com"


@pytest.fixture(scope="module")
def mounted(town):
    app = postos.asgi(town.root, cors="HTTPS://App.example.com:443/, capacitor://localhost")
    with hosting(Starlette(routes=[Mount("/fuel/postos", app)])) as server:
        server.url += "/fuel/postos"
        yield server


def test_workers_share_a_port_and_log_no_token_or_position(town, capfd):
    with serving(town, TOKEN, options=("--workers", 2, "--access-log", "--cors", "*")) as server:
        server.json("/v1/review/queue", token=TOKEN)
        near = server.request("/v1/stations/near?lat=-15.6&lon=-56.1", headers={"Origin": APP})
        server.request(f"/v1/{TOKEN}%0Aforged?token={TOKEN}")
        lines = [server.process.stdout.readline() for _ in range(3)]
        children = psutil.Process(server.process.pid).children()
        first, _ = (child for child in children if "spawn_main" in " ".join(child.cmdline()))
        first.kill()
        first.wait(30)
    assert f"warning: worker {first.pid} " in capfd.readouterr().err
    assert near.headers["access-control-allow-origin"] == "*"
    assert [re.fullmatch(r"\S+Z (.*) [\d.]+ms\n", line)[1] for line in lines] == [
        "GET /v1/review/queue 200",
        "GET /v1/stations/near 200",
        "GET /v1/***%0Aforged 404",
    ]
    assert server.process.returncode == 0


def test_a_worker_answers_its_health_check_before_it_loads_the_application():
    """Until it has unpickled this it cannot answer, and on a busy machine would be replaced."""
    factory = pickle.dumps(Deployment(None, "none", "", (), False).application)
    script = "import pickle, sys; pickle.load(sys.stdin.buffer); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], input=factory).split()
    assert not {b"fastapi", b"pydantic", b"sqlalchemy", b"numpy"} & set(loaded)


def test_the_map_loads_where_the_system_calls_scripts_plain_text(town, visit):
    for suffix in (".js", ".css"):
        mimetypes.add_type("text/plain", suffix)
    with hosting(postos.asgi(town.root)) as server:
        expect(visit(server.url).locator("#count")).to_contain_text("29")
        stylesheet = server.request("/lib/leaflet/leaflet.css")
    assert stylesheet.headers["content-type"].startswith("text/css")


@pytest.mark.parametrize("path", ["/", "/docs", "/v1/health", "/v1/stations", "/v1/stations/1"])
def test_head_gives_the_headers_of_get(mounted, path):
    head, get = mounted.session.head(mounted.url + path), mounted.request(path)
    assert (head.status_code, head.content) == (get.status_code, b"")
    for name in ("content-type", "content-length", "etag"):
        assert head.headers.get(name) == get.headers.get(name)


def test_only_the_named_origins_may_call(mounted, server):
    def allowed(to, origin, path="/v1/coverage"):
        headers = to.request(path, headers={"Origin": origin}).headers
        return headers.get("access-control-allow-origin")

    assert allowed(mounted, APP) == allowed(mounted, APP, "/v1/stations?limit=0") == APP
    assert allowed(mounted, "https://other.example.com") is allowed(server, APP) is None
    asking = {
        "Origin": "capacitor://localhost",
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization, content-type, if-none-match",
    }
    assert mounted.session.options(f"{mounted.url}/v1/check-capture", headers=asking).ok


@pytest.mark.parametrize("origin", ["app.example.com", f"{APP}/map", "https://*.example.com"])
def test_an_origin_that_no_browser_sends_is_one_line(site, origin):
    assert "a scheme and a host" in site.error("serve", "--port", 0, "--cors", origin)


def test_the_map_and_the_reference_work_offline_and_under_a_prefix(mounted, visit):
    page = visit(mounted.url)
    expect(page.locator("#count")).to_contain_text("29")
    page.goto(f"{mounted.url}/docs")
    page.locator("#operations-Directory-health .opblock-summary-control").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".request-url")).to_contain_text(f"{mounted.url}/v1/health")
    expect(page.locator(".live-responses-table")).to_contain_text('"age_s"')
    page.get_by_text("Nearby Stations").click()
    expect(page.get_by_text("Latitude in degrees.")).to_be_visible()
