"""From stand-in publishers to a published generation, and the two commands."""

import json
import shlex
import signal
import threading

import osmium
import pytest

import postos as postos_library
from bench.generate.cnefe import HEADER, planted_row
from postos.cli.sync import DAILY_SOURCES, OPTIONAL_SOURCES
from postos.domain.places.evidence import CnefePoint
from postos.fetch.publishers import REMOTE_SOURCES
from postos.fetch.transport.origins import HOSTS
from postos.pipeline.sync import FetchRequest, Listener, sync
from postos.pipeline.workspace import Workspace
from tests.fetch import publishers as at
from tests.fetch import samples
from tests.fetch.publishers import TOKEN, Answer, static
from tests.samples import rows, write_registry
from tests.site import Site


def run_sync(site, sources=DAILY_SOURCES):
    with Workspace(site.root) as workspace:
        request = FetchRequest(sources, ["DF"])
        return sync(workspace, request, Listener(), site.network)


def failed(result):
    return {report.source: report.edition for report in result.sources if report.state == "failed"}


@pytest.fixture
def small_routes():
    """One API page, since the commands run on the real clock."""
    return {
        at.REGISTRY: Answer(samples.real("es/registry.csv")),
        at.API: at.api(samples.api_records()),
        at.MUNICIPALITIES: Answer(b'[{"municipio-id":5300108,"municipio-nome":"Brasilia"}]'),
        at.BOUNDARIES: Answer(samples.real("es/boundaries.geojson")),
    }


def test_every_source_can_be_named():
    assert tuple(REMOTE_SOURCES) == DAILY_SOURCES + OPTIONAL_SOURCES


def test_an_extract_that_lost_its_sites_is_held(site, server, clock, tmp_path):
    server.routes = at.geofabrik(samples.real("rj/niteroi.osm.pbf"))
    assert not run_sync(site, ("osm",)).build.held
    with osmium.SimpleWriter(str(tmp_path / "empty.osm.pbf")) as writer:
        writer.add_node(osmium.osm.mutable.Node(id=1, location=(-43.1, -22.9)))
    server.routes = at.geofabrik((tmp_path / "empty.osm.pbf").read_bytes(), day="261026")
    for _ in range(2):
        clock.advance(days=40)
        assert run_sync(site, ("osm",)).build.held
    assert [given["state"] for given in Site(site.root).json("inputs")] == ["applied", "held"]


@pytest.mark.parametrize("twin", [b'[{"IdNumeric": 1}]', b"", b"<html>Request Rejected</html>"])
def test_a_pmqc_month_does_not_depend_on_its_unused_json(site, server, twin):
    server.routes[f"{at.ANP}/pmqc/pmqc_2026_09.zip"] = static(samples.pmqc_archive(twin))
    result = run_sync(site, ("pmqc",))
    assert (failed(result), [report.kind for report in result.build.inputs]) == ({}, ["pmqc"])


def test_a_registry_that_lost_a_column_is_held(site, server, clock, tmp_path):
    def sync_of(stations):
        server.routes[at.REGISTRY] = Answer(write_registry(tmp_path / "r", stations).read_bytes())
        clock.advance(days=1)
        return run_sync(site, ("registry",)).build

    assert not sync_of(rows(12)).held
    for _ in range(2):
        assert sync_of(rows(12, ENDERECO="")).held
    assert "12 would lose their address" in Site(site.root).run("status").out
    assert all(station["address"] for station in Site(site.root).json("list"))
    assert not sync_of(rows(13)).held
    assert not Site(site.root).json("status")["held"]


def test_all_sources_publish_and_later_runs_change_nothing(site, server, clock):
    server.routes = samples.daily_routes() | samples.optional_routes()
    first = run_sync(site, tuple(REMOTE_SOURCES))
    assert {(report.state, report.error) for report in first.sources} == {("new", None)}
    assert {report.source for report in first.sources} == set(REMOTE_SOURCES)
    assert (first.build.stations, first.build.failures) == (2_052 + 6, ())
    kinds = {report.kind for report in first.build.evidence}
    assert kinds == {"boundaries", "osm-pbf", "cnefe-csv", "receita", "overture"}

    for later in ({"minutes": 5}, {"days": 1}):
        clock.advance(**later)
        server.requests.clear()
        again = run_sync(site, tuple(REMOTE_SOURCES))
        assert {report.state for report in again.sources} == {"unchanged"}
        assert (again.build.generation, again.build.changed) == (first.build.generation, False)
        asked = " ".join(request.path for request in server.requests)
        assert not any(big in asked for big in ("261025", "53_DF", "Estabelecimentos", ".parquet"))

    for path in site.root.rglob("*"):
        if path.is_file() and path.name != "postos.toml":
            assert TOKEN.encode() not in path.read_bytes()


def test_readers_get_pins_and_a_file_is_scanned_while_the_census_downloads(
    site, server, small_routes
):
    """The second census file is not sent until the first has been scanned."""
    reader, seen, is_scanned = Site(site.root), {}, threading.Event()
    server.routes = samples.optional_routes() | small_routes
    brasilia = server.routes[f"{at.CNEFE}/53_DF.zip"]
    acre = planted_row(CnefePoint("1", "1200401", "RUA A", "1", -9.97, -67.8, level=1))
    server.routes[f"{at.CNEFE}/12_AC.zip"] = static(at.zipped({"12_AC.csv": HEADER + acre}))

    def slowly(request):
        seen["scanned"] = is_scanned.wait(25)
        with postos_library.open(site.root) as directory:
            seen["pins"] = sum(station.latitude is not None for station in directory.list())
        return brasilia(request)

    def progress(label, done, total):
        if label == "12_AC.csv":
            is_scanned.set()

    server.routes[f"{at.CNEFE}/53_DF.zip"] = slowly
    with Workspace(site.root) as workspace:
        request = FetchRequest(tuple(REMOTE_SOURCES), ["AC", "DF"])
        listener = Listener(progress, site.announced.append)
        result = sync(workspace, request, listener, site.network)

    assert seen == {"scanned": True, "pins": result.build.pinned} and result.build.pinned
    assert f"published generation 1: 164 stations, {seen['pins']} pinned" in site.announced
    assert result.build.changes["added"] == 164
    census = [report for report in result.build.evidence if report.kind == "cnefe-csv"]
    assert [(r.file, r.outcome) for r in census] == [
        ("12_AC.csv", "applied"),
        ("41_PR.csv", "applied"),
    ]
    assert {given["state"] for given in reader.json("inputs")} == {"applied"}


def test_a_file_that_fails_its_early_scan_is_disowned_and_the_rest_published(
    site, server, small_routes
):
    is_scanned, sound = threading.Event(), static(samples.cnefe_archive())
    cut = samples.real("other/cnefe-layout.csv")[:-60]
    server.routes = small_routes | {
        f"{at.CNEFE}/12_AC.zip": static(at.zipped({"12_AC.csv": cut})),
        f"{at.CNEFE}/53_DF.zip": lambda request: is_scanned.wait(25) and sound(request),
    }
    listener = Listener(lambda label, *_: label == "12_AC.csv" and is_scanned.set())
    with Workspace(site.root) as workspace:
        request = FetchRequest(("registry", "cnefe"), ["AC", "DF"])
        result = sync(workspace, request, listener, site.network)
    assert [report.state for report in result.sources] == ["new", "failed", "new"]
    assert (len(result.build.failures), site.raw.last_good("cnefe", "AC")) == (1, None)
    assert [report.outcome for report in result.build.evidence] == ["applied"]


def test_ctrl_c_does_not_wait_for_a_stalled_download(postos, server, small_routes):
    def press_ctrl_c(request):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        server.closing.wait()

    server.routes = small_routes | {f"{at.CNEFE}/53_DF.zip": press_ctrl_c}
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    code = postos("sync", "--uf", "DF", "--with", "cnefe")[0]
    signal.signal(signal.SIGINT, before)
    assert (code, len(server.asked(f"{at.CNEFE}/53_DF.zip"))) == (130, 1)


def test_a_failed_source_keeps_its_stations_while_the_rest_moves_on(
    site, server, clock, small_routes
):
    server.routes = small_routes | {at.API: at.api(samples.api_records()[:5])}
    assert run_sync(site).build.stations == 158 + 5
    clock.advance(days=1)
    server.routes = small_routes | {at.REGISTRY: Answer(b"<html>Em manutencao</html>")}
    result = run_sync(site)
    assert failed(result) == {"registry": "2026-10-27"}
    assert (result.build.stations, result.build.changes["added"]) == (158 + 6, 1)
    assert not result.build.changes.get("absent")


def test_damage_that_only_the_build_finds_disowns_the_download(site, server, clock, small_routes):
    server.routes = small_routes
    good = run_sync(site).sources[2]
    clock.advance(days=1)
    server.routes[at.REGISTRY] = static(small_routes[at.REGISTRY].body[:-60])
    result = run_sync(site)
    assert (failed(result), result.build.changed) == ({"registry": "2026-10-27"}, False)
    assert str(site.raw.path(site.raw.last_good("registry", "").files[0])) == good.paths[0]


def test_yesterdays_download_is_compressed_and_todays_is_not(site, server, clock, small_routes):
    paths = []
    for body in (small_routes[at.REGISTRY].body, small_routes[at.REGISTRY].body + b"\r\n"):
        server.routes[at.REGISTRY] = Answer(body)
        paths += run_sync(site, ["registry"]).sources[0].paths
        clock.advance(days=1)
    assert set(map(str, site.root.glob("raw/*/*.csv*"))) == {f"{paths[0]}.gz", paths[1]}


def test_big_downloads_survive_a_first_run_without_stations(site, server):
    server.routes = samples.optional_routes()
    assert failed(run_sync(site, ("registry", "cnefe"))) == {"registry": None, "cnefe": None}
    assert site.fetch("cnefe", ufs=["DF"])[0].state == "unchanged"


def test_sync_prints_each_source_and_the_build(postos, server, small_routes):
    server.routes = small_routes
    code, out, err = postos("sync", "--uf", "df")
    assert code == 0
    assert [line.split()[:2] for line in out.splitlines()[1:5]] == [
        [source, "new"] for source in DAILY_SOURCES
    ]
    assert "164 stations" in out
    assert any(line.endswith("automoveis.csv (19.8 KiB)") for line in err)
    assert postos("status", "--max-age", "36h")[0] == 0


def test_sync_publishes_the_rest_and_exits_1_when_a_source_fails(postos, server, small_routes):
    server.routes = small_routes
    code, out, err = postos("sync", "--uf", "DF", "--with", "osm,cnefe", "--json")
    result = json.loads(out)
    assert (code, result["build"]["stations"]) == (1, 164)
    assert [source["state"] for source in result["sources"]] == ["new"] * 4 + ["failed"] * 2
    assert err[-1].startswith("error: cnefe DF: ftp.ibge.gov.br answered HTTP 404; ")


def test_where_no_link_can_be_found_all_skips_receita_but_naming_it_fails(
    postos, site, server, small_routes, monkeypatch
):
    monkeypatch.setattr("postos.cli.sync.OPTIONAL_SOURCES", ("receita",))
    server.routes = small_routes
    site.configure(dict.fromkeys(HOSTS, server.url), share_url="")
    code, _, err = postos("sync", "--uf", "DF", "--with", "all")
    assert code == 0 and err[-1].startswith("skipped: receita: Receita's share link was not found")
    assert postos("sync", "--uf", "DF", "--with", "all,receita")[0] == 1


def test_a_stopped_api_is_skipped_with_exit_3(postos, server, small_routes):
    server.routes = small_routes | {at.API: Answer(status=429, headers={"Retry-After": 7200})}
    assert postos("fetch", "api", "--uf", "DF")[0] == 3
    code, out, err = postos("sync", "--uf", "DF")
    assert (code, len(server.asked(at.API))) == (3, 1)
    assert "158 stations" in out and err[-1].endswith("run `postos fetch api --resume`")


def test_ctrl_c_says_so_and_keeps_the_sources_already_fetched(postos, server, small_routes):
    def press_ctrl_c(request):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return Answer(b"{}", cut_at=1)

    server.routes = small_routes | {at.API: [press_ctrl_c, small_routes[at.API]]}
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    code, _, err = postos("sync", "--uf", "DF")
    signal.signal(signal.SIGINT, before)
    assert code == 130
    assert "interrupted: what had arrived is kept; run the same command to go on" in err
    assert postos("fetch", "registry")[1].splitlines()[1].split()[:2] == ["registry", "unchanged"]


def test_a_look_up_prints_the_command_that_builds_it(postos, server, small_routes):
    server.routes = small_routes
    code, out, _ = postos("fetch", "api", "--cnpj", "48.386.351/0001-09")
    command = shlex.split(out.splitlines()[-1].removeprefix("To use it: postos "))
    assert (code, command[:2]) == (0, ["build", "--partial"])
    assert "1 stations" in postos(*command)[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("sync --with google", "'google' is not one of pmqc, prices"),
        ("sync --uf XX", "'XX' is not a UF"),
        ("fetch https://files.invalid/x.csv", "is not one of municipalities"),
        ("fetch api --cnpj 11222333000180", "fails its check digits"),
        ("fetch osm --resume", "belong to `fetch api`"),
        ("fetch api --uf SP --cnpj 11222333000181", "not both"),
    ],
)
def test_wrong_usage_is_one_line_and_no_request(postos, server, arguments, cause):
    code, _, err = postos(*arguments.split())
    assert (code, len(err), server.requests) == (2, 1, [])
    assert cause in err[0]
