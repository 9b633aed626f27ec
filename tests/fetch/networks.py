"""What lies between postos and a publisher, on loopback: certificates, a proxy, a dead line."""

import select
import socket
import ssl
from base64 import b64encode
from contextlib import ExitStack, contextmanager

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from tests.fetch.publishers import Answer, Server, _Handler

PROXY_PASSWORD = "pr0xy@Passw0rd"


class Authority:
    """A root, and an intermediate that signs for servers."""

    def __init__(self, folder, is_lax=False):
        root = _without_key_usage(trustme.CA()) if is_lax else trustme.CA()
        self._intermediate = root.create_child_ca()
        self.root_path, self.intermediate_path = folder / "root.pem", folder / "intermediate.pem"
        root.cert_pem.write_to_path(self.root_path)
        self._intermediate.cert_pem.write_to_path(self.intermediate_path)

    def server(self, *names, sends_intermediate=True):
        leaf = self._intermediate.issue_cert(*names)
        if not sends_intermediate:
            del leaf.cert_chain_pems[1:]
            leaf.private_key_and_cert_chain_pem = trustme.Blob(
                leaf.private_key_pem.bytes() + leaf.cert_chain_pems[0].bytes()
            )
        context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Server()
        leaf.configure_cert(context)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        return server


def _without_key_usage(authority):
    """As many a company's root is: browsers accept it, and strict X.509 checks do not."""
    key = serialization.load_pem_private_key(authority.private_key_pem.bytes(), None)
    root = x509.load_pem_x509_certificate(authority.cert_pem.bytes())
    lax = x509.CertificateBuilder(
        root.issuer,
        root.subject,
        root.public_key(),
        root.serial_number,
        root.not_valid_before_utc,
        root.not_valid_after_utc,
        [extension for extension in root.extensions if extension.oid != x509.KeyUsage.oid],
    ).sign(key, hashes.SHA256())
    pem = lax.public_bytes(serialization.Encoding.PEM)
    return trustme.CA.from_pem(pem, authority.private_key_pem.bytes())


class Proxy(Server):
    """Tunnels to the loopback servers in `servers`, by host name, for one login."""

    def __init__(self, servers):
        super().__init__()
        self.RequestHandlerClass = _Tunnel
        self.servers, self.tunnels = servers, []
        self.setting = f"http://ops:{PROXY_PASSWORD.replace('@', '%40')}@{self.url[7:]}"


class _Tunnel(_Handler):
    def do_CONNECT(self):  # noqa: N802
        host = self.path.removesuffix(":443")
        login = "Basic " + b64encode(f"ops:{PROXY_PASSWORD}".encode()).decode()
        if self.headers["Proxy-Authorization"] != login:
            return self.reply(Answer(status=407))
        if host not in self.server.servers:
            return self.reply(Answer(status=403))
        self.server.tunnels.append(host)
        self.reply(Answer())
        self.close_connection = True
        with socket.create_connection(self.server.servers[host].server_address) as far:
            other_end = {self.connection: far, far: self.connection}
            while True:
                for end in select.select(list(other_end), [], [])[0]:
                    if not (data := end.recv(1 << 16)):
                        return None
                    other_end[end].sendall(data)


@contextmanager
def dead_line(accepts):
    """A port that never answers. Once its queue is full, the kernel drops even the handshake."""
    with ExitStack() as stack:
        listener = stack.enter_context(socket.socket())
        listener.bind(("127.0.0.1", 0))
        listener.listen(64 if accepts else 0)
        if not accepts:
            stack.enter_context(socket.socket()).connect(listener.getsockname())
        yield listener.getsockname()[1]
