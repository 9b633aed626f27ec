import socket
from dataclasses import dataclass, field, replace

import pytest

from postos.fetch.cache.store import RawStore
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
    for name in ("POSTOS_DATABASE_URL", "POSTOS_RECEITA_SHARE_URL"):
        monkeypatch.delenv(name, raising=False)
    return ports


@pytest.fixture
def server(open_ports):
    server = Server().start()
    open_ports.add(server.server_port)
    yield server
    server.stop()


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

    def configure(self, mirrors, share_url=f"https://arquivos.receitafederal.gov.br/s/{TOKEN}"):
        lines = [f'"{host}" = "{url}"' for host, url in mirrors.items()]
        text = "\n".join(["[receita]", f'share_url = "{share_url}"', "[mirrors]", *lines])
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
