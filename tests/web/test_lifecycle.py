"""A server outlives builds, rollbacks and its store."""

import socket
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import postos
from tests.samples import rows, write_registry
from tests.web.serving import Server, hosting, serving


def build(site, folder, brand, edition):
    registry = write_registry(folder / f"{edition}.csv", rows(40, BANDEIRA=brand))
    site.run("build", registry, "--edition", edition, "--accept-held")


def watch(url, is_done):
    """Each distinct generation with its brands, up to one answer after `is_done`."""
    client, seen, is_last = Server(url), set(), False
    while not is_last:
        is_last = is_done.is_set()
        page = client.json("/v1/stations")
        seen.add((page["generation"], *{station["brand"] for station in page["stations"]}))
    return seen


def test_each_generation_appears_whole_without_a_restart(any_site, tmp_path):
    app = postos.asgi(any_site.root, database_url=any_site.database_url)
    with hosting(app) as server, ThreadPoolExecutor() as pool:
        assert server.error("/v1/health")[:2] == (503, "unavailable")
        assert server.request("/").status_code == 200
        build(any_site, tmp_path, "VIBRA", "2026-01-01")
        tags = [server.request("/v1/stations").headers["etag"]]

        is_done = Event()
        watchers = [pool.submit(watch, server.url, is_done) for _ in range(2)]
        try:
            build(any_site, tmp_path, "ALE", "2026-01-02")
        finally:
            is_done.set()
        for watcher in watchers:
            assert watcher.result() - {(1, "VIBRA")} == {(2, "ALE")}
        tags.append(server.request("/v1/stations").headers["etag"])

        build(any_site, tmp_path, "ALE", "2026-01-03")
        quiet_day = server.request("/v1/stations", headers={"If-None-Match": tags[-1]})
        assert quiet_day.json()["generation"] == 2
        assert quiet_day.json()["stations"][0]["last_seen"] == "2026-01-03"

        any_site.run("rollback")
        assert server.json("/v1/health")["rolled_back"] is True
        assert server.json("/v1/stations")["stations"][0]["brand"] == "VIBRA"
        assert tags[0] != tags[1]


def test_the_map_follows_a_new_generation(site, tmp_path):
    site.run("build", write_registry(tmp_path / "first.csv", rows(3)))
    with hosting(postos.asgi(site.root)) as server:
        assert server.json("/map/points")["unpinned"] == 3
        site.run("build", write_registry(tmp_path / "next.csv", rows(4)), "--edition", "2026-01-01")
        assert server.json("/map/points")["unpinned"] == 4


def test_a_store_that_is_down_is_503_and_keeps_its_address(postgis_site, postgres, tmp_path):
    postgis_site.run("build", write_registry(tmp_path / "registry.csv", rows(3)))
    database = postgis_site.database_url.split("/")[3].partition("?")[0]
    with serving(postgis_site) as server:
        assert server.json("/map/points")["unpinned"] == 3
        assert server.json("/v1/stations/near?lat=-15.6&lon=-56.1")["stations"] == []
        postgres.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS false")
        postgres.execute(
            "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity "
            f"WHERE datname = '{database}'"
        )
        failure = server.error("/v1/stations")
        assert failure == (503, "unavailable", "the directory cannot be reached; try again soon")
        postgres.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS true")
        assert len(server.json("/v1/stations")["stations"]) == 3


def test_a_busy_port_is_one_line(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        line = site.error("serve", "--port", port)
    assert line == f"error: port {port} is already in use; choose another with --port"


def test_a_tile_address_without_its_placeholders_is_one_line(site):
    assert "{z}/{x}/{y}" in site.error("serve", "--tiles", "http://127.0.0.1/tiles")
