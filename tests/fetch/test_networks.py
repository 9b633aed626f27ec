"""Broken chains of certificates, company proxies and dropped packets."""

import logging
import ssl

import certifi
import pytest
from cryptography import x509

from postos.domain.errors import InputError, PostosError
from postos.fetch.publishers import REMOTE_SOURCES
from postos.fetch.transport.connection import MISSING_INTERMEDIATES, Network, Transport
from postos.fetch.transport.origins import GEOFABRIK, GOV_BR, HOSTS, IBGE_API
from tests.fetch import publishers as at
from tests.fetch import samples
from tests.fetch.networks import PROXY_PASSWORD, Authority, Proxy, dead_line
from tests.fetch.publishers import TOKEN, Answer, redirect, static

OTHER_HOST = "files.mirror.test"


@pytest.fixture
def authority(tmp_path, monkeypatch):
    authority = Authority(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.root_path))
    return authority


@pytest.fixture
def ibge(site, authority, start):
    """IBGE's server, which leaves its intermediate out, as a mirror of itself and of gov.br."""
    server = start(authority.server("127.0.0.1", sends_intermediate=False))
    server.routes[at.BOUNDARIES] = Answer(samples.real("es/boundaries.geojson"))
    site.configure(dict.fromkeys((IBGE_API, GOV_BR), f"https://127.0.0.1:{server.server_port}"))
    return server


def test_the_intermediate_completes_the_chain_of_its_host_alone(site, authority, ibge):
    assert "unable to get local issuer certificate" in site.fetch("boundaries")[0].error
    site.use(intermediates={IBGE_API: authority.intermediate_path})
    boundaries, registry = site.fetch("boundaries", "registry")
    assert boundaries.state == "new"
    assert "is not trusted" in registry.error and "SSL_CERT_FILE" in registry.error


@pytest.fixture
def python_3_13(monkeypatch):
    """The flags that urllib3 sets from that version on."""

    def context(**_):
        made = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        made.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN | ssl.VERIFY_X509_STRICT
        return made

    for module in ("postos.fetch.transport.connection", "urllib3.connection"):
        monkeypatch.setattr(f"{module}.create_urllib3_context", context)


def test_a_companys_lax_root_is_trusted_once_it_is_named(
    site, start, tmp_path, monkeypatch, python_3_13
):
    company = Authority(tmp_path, is_lax=True)
    server = start(company.server("127.0.0.1"))
    server.routes[at.REGISTRY] = Answer(samples.real("es/registry.csv"))
    site.configure({GOV_BR: f"https://127.0.0.1:{server.server_port}"})
    assert "name its authority's bundle in SSL_CERT_FILE" in site.fetch("registry")[0].error
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", certifi.where())
    assert "the bundle that REQUESTS_CA_BUNDLE names" in site.fetch("registry")[0].error
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(company.root_path))
    assert site.fetch("registry")[0].state == "new"


def test_the_intermediate_is_no_root(site, authority, ibge, monkeypatch, python_3_13):
    monkeypatch.delenv("SSL_CERT_FILE")
    site.use(intermediates={IBGE_API: authority.intermediate_path})
    assert "is not trusted" in site.fetch("boundaries")[0].error


@pytest.mark.filterwarnings("ignore:Parsed a serial number")
def test_the_shipped_intermediate_is_signed_by_a_root_in_certifi():
    assert Network().intermediates == MISSING_INTERMEDIATES
    shipped = x509.load_pem_x509_certificate(MISSING_INTERMEDIATES[IBGE_API].read_bytes())
    roots = x509.load_pem_x509_certificates(certifi.contents().encode())
    (root,) = (root for root in roots if root.subject == shipped.issuer)
    shipped.verify_directly_issued_by(root)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
@pytest.mark.parametrize(("name", "fault"), [("gone", "cannot be read"), ("text", "holds no cert")])
def test_a_bad_bundle_is_named(site, monkeypatch, tmp_path, variable, name, fault):
    (tmp_path / "text").write_text("no certificate")
    monkeypatch.setenv(variable, str(tmp_path / name))
    with pytest.raises(InputError, match=f"{variable} names .*{name}, which {fault}"):
        site.fetch("registry")


@pytest.mark.parametrize("accepts", [True, False], ids=["silent", "dropped"])
def test_a_dead_line_costs_one_time_out_and_one_test_of_all_hosts(
    site, clock, open_ports, monkeypatch, accepts
):
    methods, send = [], Transport.send
    monkeypatch.setattr(Transport, "send", lambda *call: methods.append(call[1]) or send(*call))
    site.use(timeout_s=0.3)
    with dead_line(accepts) as port:
        open_ports.add(port)
        site.configure(dict.fromkeys(HOSTS, f"http://127.0.0.1:{port}"))
        with pytest.raises(PostosError, match=r"no publisher .* does not answer.* set `proxy`"):
            site.fetch(*REMOTE_SOURCES)
    assert (methods, clock.slept_s) == (["GET"] + ["HEAD"] * 7, [])


def test_a_host_that_is_only_slow_to_begin_is_asked_again(site, server):
    registry = Answer(samples.real("es/registry.csv"))
    server.routes[at.REGISTRY] = [lambda _: server.closing.wait(), registry]
    site.use(timeout_s=0.9)
    assert site.fetch("registry")[0].state == "new"


def test_a_host_that_dies_midway_is_not_asked_for_every_file(site, server):
    for name in ("12_AC", "27_AL", "13_AM"):
        server.routes[f"{at.CNEFE}/{name}.zip"] = Answer(b"PK", cut_at=0)
    reports = site.fetch("cnefe")
    assert [report.key for report in reports] == ["AC", "AL", ""]
    assert "is down, so 25 more were not asked" in reports[-1].error


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("login", "the proxy refuses the login"),
        ("host", "the proxy answered HTTP 403 for www.gov.br"),
        ("port", "cannot connect to the proxy"),
        ("scheme", "the proxy setting cannot be used"),
    ],
)
def test_a_proxys_faults_are_named_without_its_password(site, start, caplog, fault, cause):
    caplog.set_level(logging.DEBUG)
    proxy = start(Proxy({}))
    wrong = {"login": ("ops", "dev"), "scheme": ("http", "socks5")}.get(fault, ("", ""))
    site.configure({}, proxy=proxy.setting.replace(*wrong))
    if fault == "port":
        proxy.stop()
    with pytest.raises(PostosError, match=cause) as failure:
        site.fetch("registry")
    assert PROXY_PASSWORD[-8:] not in f"{failure.value} {caplog.text}"


def test_a_proxy_keeps_the_host_list_and_is_not_used_for_a_private_mirror(
    site, server, authority, start
):
    gov = start(authority.server(GOV_BR, OTHER_HOST))
    gov.routes[at.REGISTRY] = redirect(f"https://{OTHER_HOST}/registry.csv")
    server.routes[at.BOUNDARIES] = Answer(samples.real("es/boundaries.geojson"))
    proxy = start(Proxy({GOV_BR: gov, OTHER_HOST: gov}))
    site.configure({IBGE_API: server.url}, proxy=proxy.setting)
    boundaries, registry = site.fetch("boundaries", "registry")
    assert (boundaries.state, proxy.tunnels) == ("new", [GOV_BR])
    assert f'put redirect_hosts = ["{OTHER_HOST}"] atop postos.toml' in registry.error


def test_an_approved_redirect_host_still_needs_a_public_address(site, server):
    server.routes[at.REGISTRY] = redirect(f"http://{OTHER_HOST}/registry.csv")
    site.configure({GOV_BR: server.url}, redirect_hosts=[OTHER_HOST])
    site.use(resolve=lambda host: ["127.0.0.1"])
    assert site.fetch("registry")[0].error.startswith(f"{OTHER_HOST} resolves to 127.0.0.1")


def test_a_first_sync_gets_through_every_reported_trouble_at_once(
    site, authority, start, postos, monkeypatch
):
    """Behind a proxy: a broken chain, a share with a folder, cuts, a stall, and another host."""
    ibge = start(authority.server(IBGE_API, sends_intermediate=False))
    others = start(authority.server(*HOSTS, OTHER_HOST))
    routes = samples.daily_routes() | samples.optional_routes()
    routes[at.REGISTRY] = Answer(samples.real("es/registry.csv"))
    partitions, folder = samples.receita_partitions(2), "/Dados/Cadastros/CNPJ"
    routes |= at.receita({"2026-10": partitions}, folder, cut_at=7_000)
    stalling = f"/public.php/webdav{folder}/2026-10/Estabelecimentos0.zip"
    routes[stalling] = [static(partitions["Estabelecimentos0.zip"], stall_at=9), routes[stalling]]
    dated = f"{at.OSM}/brazil-261025.osm.pbf"
    routes |= {"/pub/brazil.pbf": routes[dated]}
    routes |= {dated: redirect(f"http://{OTHER_HOST}/pub/brazil.pbf")}
    ibge.routes = others.routes = routes
    proxy = start(Proxy(dict.fromkeys((*HOSTS, OTHER_HOST), others) | {IBGE_API: ibge}))
    link = f"https://arquivos.receitafederal.gov.br/index.php/s/{TOKEN}?dir={folder}"
    site.configure({}, link, proxy=proxy.setting, redirect_hosts=[OTHER_HOST])
    site.use(intermediates={IBGE_API: authority.intermediate_path}, timeout_s=2)
    monkeypatch.setattr("postos.pipeline.sync.Network", lambda: site.network)

    code, out, err = postos("sync", "--uf", "DF", "--with", "all")

    assert code == 0, err
    assert [line.split()[:2] for line in out.splitlines()[1 : len(REMOTE_SOURCES) + 1]] == [
        [source, "new"] for source in REMOTE_SOURCES
    ]
    assert len(others.asked(stalling)) > 5
    assert {GEOFABRIK, OTHER_HOST, IBGE_API} <= set(proxy.tunnels)
    assert not any(secret in f"{out} {err}" for secret in (TOKEN, PROXY_PASSWORD[-8:]))
