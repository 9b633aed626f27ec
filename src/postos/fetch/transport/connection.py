"""One HTTP exchange: with an address that was resolved once and checked, or through the proxy."""

import logging
import os
import re
import socket
import ssl
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import certifi
import requests
import urllib3
from requests.adapters import HTTPAdapter
from urllib3.util import create_urllib3_context

from postos.domain.errors import InputError
from postos.fetch.errors import (
    FetchError,
    ForbiddenTargetError,
    ProxyError,
    SilenceError,
    TransientError,
    UnreachableError,
)
from postos.fetch.transport.origins import (
    CLOSED_TO_CLOUDS,
    IBGE_API,
    Origins,
    host_of,
    is_public,
    without_secrets,
)
from postos.fetch.transport.throttle import Clock

# Browsers fetch a missing intermediate by themselves; Python does not. Valid to 2036-03-21.
MISSING_INTERMEDIATES = {IBGE_API: Path(__file__).with_name("sectigo-dv-r36.pem")}

USER_AGENT = f"postos/{metadata.version('postos')} (open-data client; requests)"
MAX_ADDRESSES = 4
_CHUNK_BYTES = 1 << 20
_TUNNEL_STATUS = re.compile(r"Tunnel connection failed: (\d{3})")
_VERIFY_REASON = re.compile(r"certificate verify failed: ([\w -]+)")
_CONTENT_RANGE = re.compile(r"bytes (\d{1,18})-\d+/(\d{1,18})")
# A time-out per read lets a trickle hold a job for ever, so there is a least speed too.
_TRICKLE_WINDOW_S, _TRICKLE_BYTES = 60, 32 * 1024

Resolver = Callable[[str], Sequence[str]]
"""Gives a host's IP addresses, or raises OSError."""


def trusted_authorities() -> str:
    """The path of the bundle that the environment names, else of certifi's."""
    if not (variable := _bundle_variable()):
        return certifi.where()
    try:
        if not Path(path := os.environ[variable]).is_dir():
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError as error:
        fault = "holds no certificate" if isinstance(error, ssl.SSLError) else "cannot be read"
        raise InputError(
            f"{variable} names {path}, which {fault}", "point it at a PEM bundle, or unset it"
        ) from None
    return path


def unreachable(publisher: str, cause: str) -> UnreachableError:
    if publisher not in CLOSED_TO_CLOUDS:
        return UnreachableError(cause)
    hint = "this publisher is reported not to answer cloud addresses"
    return UnreachableError(cause, f"{UnreachableError.remedy}; {hint}, so try from another")


def _bundle_variable() -> str | None:
    return next(filter(os.environ.get, ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")), None)


def _tls_context(intermediate: Path | None) -> ssl.SSLContext:
    """Both flags are urllib3's defaults from Python 3.13 on."""
    context = create_urllib3_context()
    # It refuses company roots that browsers accept, for lacking an extension.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if intermediate:
        # It would make the intermediate a root, where it should only complete a chain.
        context.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(intermediate)
    return context


def system_resolver(host: str) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=socket.AI_ADDRCONFIG)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


@dataclass(frozen=True)
class Network:
    """The outside world, and how patient to be with it."""

    resolve: Resolver = system_resolver
    clock: Clock = field(default_factory=Clock)
    timeout_s: float = 30.0
    retry_pauses_s: tuple[float, ...] = (1.0, 2.0, 4.0)
    intermediates: Mapping[str, Path] = field(default_factory=MISSING_INTERMEDIATES.copy)
    """By publisher's host, the certificate that its server leaves out of its chain."""


class Reply:
    """A reply whose body is still on the wire. `url` is the publisher's; `host` who answers."""

    def __init__(self, response: requests.Response, url: str, host: str, network: Network) -> None:
        self.url, self.status = url, response.status_code
        self.headers: Mapping[str, str] = response.headers
        self.size_bytes: int | None = response.raw.length_remaining
        self._response, self._host, self._network = response, host, network

    @property
    def content_range(self) -> tuple[int, int] | None:
        """The first byte sent, and the size of the whole file."""
        match = _CONTENT_RANGE.fullmatch(self.headers.get("Content-Range", "").strip())
        return (int(match[1]), int(match[2])) if match else None

    def chunks(self) -> Iterator[bytes]:
        """The bytes as sent, not decompressed."""
        clock = self._network.clock
        window_start, window_bytes = clock.now(), 0
        while chunk := self._read():
            yield chunk
            window_bytes += len(chunk)
            if window_bytes >= _TRICKLE_BYTES:
                window_start, window_bytes = clock.now(), 0
            elif (clock.now() - window_start).total_seconds() > _TRICKLE_WINDOW_S:
                raise TransientError(f"{self._host} slowed to a trickle")

    def close(self) -> None:
        self._response.close()

    def _read(self) -> bytes:
        try:
            return self._response.raw.read1(_CHUNK_BYTES, decode_content=False) or b""
        except urllib3.exceptions.ReadTimeoutError:
            timeout_s = self._network.timeout_s
            raise SilenceError(f"{self._host} sent nothing for {timeout_s:g} s") from None
        except urllib3.exceptions.HTTPError:
            raise _cut(self._host) from None


class _Adapter(HTTPAdapter):
    """Connects to a given address, if any, while TLS checks the certificate against the name."""

    def __init__(self, address: str | None, intermediate: Path | None) -> None:
        super().__init__()
        self._address = address
        self._tls_context = _tls_context(intermediate)

    def build_connection_pool_key_attributes(
        self, request: requests.PreparedRequest, verify: Any, cert: Any = None
    ) -> Any:
        target, options = super().build_connection_pool_key_attributes(request, verify, cert)
        tls = {"server_hostname": target["host"], "ssl_context": self._tls_context}
        pinned = {**target, "host": self._address or target["host"]}
        return pinned, {**options, **tls} if target["scheme"] == "https" else options


class Transport:
    """Uses no Session, which would follow the environment's proxies and .netrc past the checks.

    Library errors quote URLs, and a URL can hold a secret, so none is passed on or chained.
    """

    def __init__(self, origins: Origins, network: Network) -> None:
        self._origins, self._network = origins, network
        self._authorities = trusted_authorities()
        self._adapters: dict[tuple[str, str | None], _Adapter] = {}

    def send(self, method: str, url: str, headers: Mapping[str, str]) -> Reply:
        """`url` is the publisher's, whether or not a mirror answers for it."""
        mirrored = self._origins.mirrored(url)
        host = urlsplit(mirrored or url).netloc
        standard = {"Host": host, "User-Agent": USER_AGENT, "Accept-Encoding": "identity"}
        headers = {"Accept": "*/*", **standard, **headers}
        request = requests.Request(method, mirrored or url, headers).prepare()
        addresses = self._addresses(host_of(mirrored or url), is_mirror=bool(mirrored))
        # However many addresses there are, connecting takes no longer than one time-out.
        timeouts_s = self._network.timeout_s / max(len(addresses), 2), self._network.timeout_s
        failure: FetchError = UnreachableError(f"cannot connect to {host}")
        for address in addresses:
            proxies = {} if address else {"all": self._origins.proxy}
            try:
                response = self._adapter(host_of(url), address).send(
                    request, True, timeouts_s, self._authorities, proxies=proxies
                )
                return Reply(response, url, host, self._network)
            except requests.RequestException as error:
                failure = _explained(error, host)
                if not _never_connected(error):
                    break
        raise failure

    def close(self) -> None:
        for adapter in list(self._adapters.values()):
            adapter.close()

    def _adapter(self, publisher: str, address: str | None) -> _Adapter:
        if (publisher, address) not in self._adapters:
            intermediate = self._network.intermediates.get(publisher)
            self._adapters[publisher, address] = _Adapter(address, intermediate)
        return self._adapters[publisher, address]

    def _addresses(self, name: str, is_mirror: bool) -> Sequence[str | None]:
        """None stands for the proxy, which resolves the name itself."""
        if self._origins.proxy and not is_mirror:
            return [None]
        try:
            addresses = self._network.resolve(name)
        except (OSError, UnicodeError):
            addresses = []
        private = [address for address in addresses if not is_public(address)]
        if self._origins.proxy and not private:
            return [None]
        if not addresses:
            raise UnreachableError(f"the name {name} does not resolve")
        if private and not is_mirror:
            raise ForbiddenTargetError(
                f"{name} resolves to {private[0]}, which is not a public address",
                "if that is meant, list it under [mirrors] in postos.toml",
            )
        # IPv4 goes first, since a broken IPv6 route costs a time-out for each address.
        return sorted(addresses, key=lambda address: ":" in address)[:MAX_ADDRESSES]


def _never_connected(error: requests.RequestException) -> bool:
    # A refused connection is a kind of ConnectTimeoutError to urllib3.
    reason = getattr(error.args[0], "reason", None)
    return isinstance(reason, urllib3.exceptions.ConnectTimeoutError)


def _explained(error: requests.RequestException, host: str) -> FetchError:
    if reason := _VERIFY_REASON.search(str(error)):
        advice = "name its authority's bundle in SSL_CERT_FILE"
        if variable := _bundle_variable():
            advice = f"add its authority's root to the bundle that {variable} names"
        return FetchError(
            f"the certificate of {host} is not trusted ({reason[1].strip()})",
            f"if your network inspects TLS, {advice}",
        )
    if isinstance(error, requests.exceptions.ProxyError):
        return _proxy_failure(error, host)
    if isinstance(error, requests.Timeout):
        return SilenceError(f"{host} does not answer")
    if isinstance(error, requests.exceptions.SSLError):
        return TransientError(f"the TLS handshake with {host} failed")
    return UnreachableError(f"cannot connect to {host}") if _never_connected(error) else _cut(host)


def _proxy_failure(error: Exception, host: str) -> FetchError:
    status = _TUNNEL_STATUS.search(str(error))
    if status is None:
        return ProxyError("cannot connect to the proxy", "check the `proxy` setting")
    if status[1] == "407":
        return ProxyError(
            "the proxy refuses the login (HTTP 407)",
            "check the user and password in the `proxy` setting",
        )
    return ProxyError(
        f"the proxy answered HTTP {status[1]} for {host}", "ask its operator to allow that host"
    )


def _cut(host: str) -> TransientError:
    return TransientError(f"{host} cut the connection")


def _hide_secrets(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_secrets(record.getMessage()), None
    return True


# urllib3 logs every URL that it is asked for.
logging.getLogger("urllib3.connectionpool").addFilter(_hide_secrets)
logging.getLogger("urllib3.connection").addFilter(_hide_secrets)
