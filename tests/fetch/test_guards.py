"""Where the client will and will not go."""

import socket
import ssl

import pytest
import trustme

from postos.domain.errors import InputError, PostosError
from postos.fetch.transport.origins import GOV_BR, HOSTS, is_public
from tests.fetch.publishers import MUNICIPALITIES, REGISTRY, Answer, Server, redirect
from tests.reference import real_data

DAILY = ("municipalities", "boundaries", "registry", "api")


@pytest.fixture
def registry():
    return Answer(real_data("es/registry.csv").read_bytes())


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1", "10.1.2.3", "172.16.0.9", "192.168.1.1", "169.254.0.7", "100.64.0.1",
        "0.0.0.0", "224.0.0.1", "::1", "::", "fe80::1%eth0", "fd00::1", "fec0::1",
        "::ffff:10.1.2.3", "::10.1.2.3", "64:ff9b::7f00:1", "2002:c0a8:101::1",
    ],
)  # fmt: skip
def test_inner_addresses_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["161.148.164.31", "2804:151::1", "64:ff9b::a194:a41f"])
def test_ordinary_addresses_are_public(address):
    assert is_public(address)


@pytest.mark.parametrize("address", ["10.1.2.3", "127.0.0.1", "fe80::1"])
def test_a_publisher_that_resolves_to_a_private_address_is_refused(site, clock, address):
    site.configure({})
    site.use(resolve=lambda host: [address])
    (report,) = site.fetch("registry")
    assert report.error.startswith(f"www.gov.br resolves to {address}, which is not a public")
    assert clock.slept_s == []


def test_a_mirrors_trust_does_not_follow_a_redirect_to_another_publisher(site, server):
    site.configure({GOV_BR: server.url})
    site.use(resolve=lambda host: ["127.0.0.1"])
    server.routes[REGISTRY] = redirect("https://ftp.ibge.gov.br/x.csv")
    (report,) = site.fetch("registry")
    assert report.error.startswith("ftp.ibge.gov.br resolves to 127.0.0.1")


@pytest.mark.parametrize(
    "location",
    [
        "https://files.invalid/registry.csv",
        "//files.invalid/registry.csv",
        "http://www.gov.br/moved",
        "https://www.gov.br:8443/moved",
        "https://www.gov.br.files.invalid/moved",
        "https://www.gov.br@files.invalid/moved",
        "https://user@www.gov.br/moved",
        "file:///registry.csv",
        "https://[broken/",
    ],
)
def test_a_redirect_off_the_allow_list_is_not_followed(site, server, location):
    server.routes[REGISTRY] = redirect(location)
    (report,) = site.fetch("registry")
    assert "not an approved origin" in report.error or "a malformed address" in report.error
    assert "postos build FILE" in report.error
    assert len(server.requests) == 1


def test_a_redirect_to_another_port_of_the_mirrors_host_is_not_followed(site, server, open_ports):
    other = Server().start()
    open_ports.add(other.server_port)
    server.routes[REGISTRY] = redirect(other.url + REGISTRY)
    (report,) = site.fetch("registry")
    other.stop()
    assert (report.state, other.requests) == ("failed", [])


@pytest.mark.parametrize("location", ["/moved", "https://www.gov.br/moved", "{mirror}/moved"])
def test_a_redirect_within_the_publisher_stays_on_its_mirror(site, server, registry, location):
    server.routes = {REGISTRY: redirect(location.format(mirror=server.url)), "/moved": registry}
    assert site.fetch("registry")[0].state == "new"


def test_a_redirect_loop_ends(site, server):
    server.routes[REGISTRY] = redirect(REGISTRY)
    assert "redirects more than 5 times" in site.fetch("registry")[0].error
    assert len(server.requests) == 6


def test_a_mirror_may_have_a_path_and_proxies_are_ignored(site, server, registry, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://proxy.invalid:3128")
    site.configure({GOV_BR: f"{server.url}/gov/", "www.gov.bt": server.url})
    server.routes["/gov" + REGISTRY] = registry
    assert site.fetch("registry")[0].state == "new"
    assert server.requests[0].headers["User-Agent"].startswith("postos/")
    assert site.announced[0] == "warning: [mirrors] names www.gov.bt, which postos never contacts"


@pytest.mark.parametrize(
    "url", ["127.0.0.1:8000", "ftp://m.invalid", "http://me:hunter2@m.invalid"]
)
def test_a_malformed_mirror_is_refused_without_being_echoed(site, url):
    site.configure({GOV_BR: url})
    with pytest.raises(InputError, match=r"the mirror of www\.gov\.br") as refusal:
        site.fetch("registry")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(("certified", "state"), [("mirror.test", "new"), ("other.test", "failed")])
def test_tls_goes_to_the_resolved_address_and_checks_the_name(
    site, registry, open_ports, monkeypatch, tmp_path, certified, state
):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(certified).configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    server, asked = Server(), []
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.routes[REGISTRY] = registry
    open_ports.add(server.start().server_port)
    site.configure({GOV_BR: f"https://mirror.test:{server.server_port}"})
    site.use(resolve=lambda host: asked.append(host) or ["127.0.0.1"])

    (report,) = site.fetch("registry")
    server.stop()

    assert (report.state, asked) == (state, ["mirror.test"])
    if state == "new":
        assert server.requests[0].headers["Host"] == f"mirror.test:{server.server_port}"
    else:
        assert "is not trusted" in report.error


def test_with_no_network_there_is_one_line_and_no_wait(site, clock):
    site.configure({})
    with pytest.raises(PostosError) as failure:
        site.fetch(*DAILY)
    assert str(failure.value) == (
        "no publisher can be reached (the name www.gov.br does not resolve); "
        "check the network (behind a proxy, set `proxy` in postos.toml), "
        "or download the files elsewhere and run `postos build PATH`"
    )
    assert (clock.slept_s, site.announced) == ([], [])


def test_a_mirror_that_is_not_listening_fails_at_once(site, clock, open_ports):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        port = silent.getsockname()[1]
        open_ports.add(port)
        site.configure(dict.fromkeys(HOSTS, f"http://127.0.0.1:{port}"))
        with pytest.raises(PostosError, match="no publisher can be reached"):
            site.fetch(*DAILY)
    assert clock.slept_s == []


def test_one_unreachable_host_leaves_the_others_alone(site, server, registry):
    site.configure({GOV_BR: server.url})
    server.routes[REGISTRY] = registry
    reports = site.fetch("municipalities", "registry")
    assert [report.state for report in reports] == ["failed", "new"]
    assert f"https://servicodados.ibge.gov.br{MUNICIPALITIES}" in reports[0].error


def test_what_is_announced_cannot_steer_a_terminal(site, server, registry, postos):
    site.configure({GOV_BR: server.url, r"www.\u001b[2jgov.br": server.url})
    server.routes[REGISTRY] = registry
    assert "[mirrors] names www. [2jgov.br" in postos("fetch", "registry")[2][0]
