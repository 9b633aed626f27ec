"""`postos doctor`: each fault is found and has a remedy, and no secret is shown."""

import json
from types import SimpleNamespace

import pytest

from postos.fetch.publishers import REMOTE_SOURCES
from postos.fetch.transport.origins import GOV_BR, HOSTS
from postos.pipeline.reading.doctor import diagnose
from postos.pipeline.workspace import Workspace
from tests.fetch import publishers as at
from tests.fetch import samples
from tests.fetch.networks import PROXY_PASSWORD, Proxy, dead_line
from tests.fetch.publishers import TOKEN, Answer, redirect


def faults(site):
    with Workspace(site.root) as workspace:
        checks = diagnose(workspace, True, site.network).checks
    assert all(bool(check.remedy) == (check.state != "ok") for check in checks)
    return {check.name: f"{check.detail}; {check.remedy}" for check in checks if check.remedy}


def test_a_workspace_that_does_not_exist_yet_passes_and_is_not_made(postos, tmp_path):
    code, out, _ = postos("doctor", "--workspace", str(tmp_path / "new"))
    assert (code, (tmp_path / "new").exists()) == (0, False)
    assert "Remedy" not in out


@pytest.mark.parametrize(
    ("path", "content", "name", "cause"),
    [
        ("postos.toml", 'proxy = "ops:hunter2@host"', "settings", "proxy setting cannot be used"),
        ("postos.toml", 'proxy = "http://ops:hunter2@host', "settings", "postos.toml"),
        ("postos.toml", '[mirrors]\nproxy = "http://ops:hunter2@h"', "settings", "mirror of proxy"),
        ("postos.toml", '[receita]\nshare_url = "hunter2"', "receita", "does not end in /s/"),
        ("directory.sqlite", "no database" * 99, "store", "not a database"),
        ("raw/.index.jsonl", '{"version":99}', "raw files", "newer postos"),
    ],
)
def test_a_local_fault_fails_alone(site, postos, server, path, content, name, cause):
    (site.root / path).parent.mkdir(exist_ok=True)
    (site.root / path).write_text(content)
    code, out, _ = postos("doctor", "--json")
    (failed,) = (check for check in json.loads(out)["checks"] if check["state"] == "failed")
    assert (code, failed["name"], server.requests) == (1, name, [])
    assert cause in failed["detail"] and failed["remedy"] and "hunter2" not in out


def test_faults_of_the_environment_are_found(postos, monkeypatch, tmp_path):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=1 << 20))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
    monkeypatch.setenv("POSTOS_DATABASE_URL", f"postgresql://ops:hunter2@/db?host={tmp_path}")
    (tmp_path / "file").touch()
    out = postos("doctor", "--json", "--workspace", str(tmp_path / "file"))[1]
    failed = [check["name"] for check in json.loads(out)["checks"] if check["state"] == "failed"]
    assert failed == ["workspace", "disk", "store", "certificates"]
    assert "check POSTOS_DATABASE_URL" in out and "hunter2" not in out


def test_each_publisher_is_asked_and_nothing_is_kept(site, server):
    server.routes = samples.daily_routes() | samples.optional_routes()
    server.routes[f"{at.CNEFE}/12_AC.zip"] = Answer(b"PK")
    server.routes[f"{at.ANP}/pmqc/pmqc_2025_01.zip"] = Answer(b"PK")
    assert faults(site) == {}
    assert [path.name for path in site.root.iterdir()] == ["postos.toml"]

    server.routes |= {
        at.REGISTRY: Answer(status=403),
        at.BOUNDARIES: Answer(b"<html>Sign in to the guest network</html>"),
        f"{at.OSM}/brazil-261025.osm.pbf": redirect("https://files.mirror.test/brazil.pbf"),
        "/public.php/webdav/": Answer(status=401),
    }
    (site.raw.raw_dir / ".api").mkdir(parents=True)
    (site.raw.raw_dir / ".api" / "STOP.json").touch()
    found = faults(site)
    assert list(found) == ["boundaries", "registry", "api", "osm", "receita"]
    assert 'redirect_hosts = ["files.mirror.test"]' in found["osm"]
    assert "copy the link anew" in found["receita"] and TOKEN not in str(found)
    assert len(server.asked(at.API)) == 1


def test_an_extract_that_is_already_kept_is_asked_for_all_the_same(site, server):
    server.routes = samples.optional_routes()
    assert site.fetch("osm")[0].state == "new"
    server.routes[f"{at.OSM}/brazil-261025.osm.pbf"] = Answer(status=403)
    assert "HTTP 403" in faults(site)["osm"]


def test_a_dead_line_fails_every_publisher(site, open_ports):
    site.use(timeout_s=0.2)
    with dead_line(accepts=True) as port:
        open_ports.add(port)
        site.configure(dict.fromkeys(HOSTS, f"http://127.0.0.1:{port}"))
        found = faults(site)
    assert list(found) == list(REMOTE_SOURCES)
    in_clouds = [source for source, fault in found.items() if "cloud addresses" in fault]
    assert in_clouds == ["municipalities", "boundaries", "receita"]


def test_a_proxy_is_shown_without_its_login(site, postos, start, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://ops:hunter2@proxy.invalid")
    out = postos("doctor")[1]
    assert "HTTPS_PROXY is set, and postos ignores it" in out and "hunter2" not in out
    proxy = start(Proxy({}))
    site.configure({})
    monkeypatch.setenv("POSTOS_PROXY", proxy.setting)
    code, out, _ = postos("doctor", "--network")
    assert code == 1 and f"the proxy answered HTTP 403 for {GOV_BR}" in out
    assert proxy.url[7:] in out and PROXY_PASSWORD[-8:] not in out and TOKEN not in out
