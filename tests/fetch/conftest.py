import json
import socket
import sys
from dataclasses import dataclass, field, replace

import pytest

from postos.cli import commands
from postos.fetch.raw_store import RawStore
from postos.fetch.transport.connection import Network
from postos.fetch.transport.origins import HOSTS
from postos.pipeline.sync import FetchRequest, Listener, fetch
from postos.pipeline.workspace import Workspace
from tests.fetch.publishers import TOKEN, FakeClock, Server


@pytest.fixture(autouse=True)
def open_ports(monkeypatch):
    """The safety net: every connection starts with this look-up, and only our servers pass it."""
    ports, look_up = set(), socket.getaddrinfo

    def own_servers_only(host, port, *args, **options):
        if host != "127.0.0.1" or port not in {None, *ports}:
            pytest.fail(f"a test tried to reach {host}:{port}")
        return look_up(host, port, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", own_servers_only)
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "HTTPS_PROXY", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    return ports


@pytest.fixture
def start(open_ports):
    """Starts a server, lets the test reach it, and stops it afterwards."""
    started = []

    def start_one(server):
        started.append(server.start())
        open_ports.add(server.server_port)
        return server

    yield start_one
    for server in started:
        server.stop()


@pytest.fixture
def server(start):
    return start(Server())


@pytest.fixture
def clock():
    return FakeClock()


def _loopback_only(host):
    if host != "127.0.0.1":
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return [host]


@dataclass
class Site:
    """A workspace whose every publisher is mirrored to the test's server."""

    root: object
    network: Network
    announced: list = field(default_factory=list)

    @property
    def raw(self):
        return RawStore(self.root / "raw")

    def configure(
        self, mirrors, share_url=f"https://arquivos.receitafederal.gov.br/s/{TOKEN}", **keys
    ):
        top = [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
        lines = [f'"{host}" = "{url}"' for host, url in mirrors.items()]
        text = "\n".join([*top, "[receita]", f'share_url = "{share_url}"', "[mirrors]", *lines])
        (self.root / "postos.toml").write_text(text)

    def use(self, **changes):
        self.network = replace(self.network, **changes)

    def fetch(self, *sources, progress=lambda *_: None, **request):
        with Workspace(self.root) as workspace:
            listener = Listener(progress, self.announced.append)
            return fetch(workspace, FetchRequest(sources, **request), listener, self.network)


@pytest.fixture
def site(tmp_path, server, clock):
    site = Site(tmp_path / "workspace", Network(_loopback_only, clock))
    site.root.mkdir()
    site.configure(dict.fromkeys(HOSTS, server.url))
    return site


@pytest.fixture
def postos(site, monkeypatch, capsys):
    """Runs a command line; returns its exit code, output and error lines."""

    def run(*arguments):
        monkeypatch.setenv("POSTOS_WORKSPACE", str(site.root))
        monkeypatch.setattr(sys, "argv", ["postos", *arguments])
        with pytest.raises(SystemExit) as ending:
            commands.run()
        out, err = capsys.readouterr()
        return ending.value.code or 0, out, err.splitlines()

    return run
