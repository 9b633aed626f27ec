"""One HTTP exchange with an address that was resolved once and checked."""

import logging
import os
import re
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from postos.fetch.errors import FetchError, ForbiddenTargetError, TransientError, UnreachableError
from postos.fetch.transport.clock import Clock
from postos.fetch.transport.origins import is_public, without_secrets

USER_AGENT = f"postos/{metadata.version('postos')} (open-data client; requests)"
MAX_ADDRESSES = 4
_CHUNK_BYTES = 1 << 20
_CONTENT_RANGE = re.compile(r"bytes (\d{1,18})-\d+/(\d{1,18})")
# A time-out per read lets a trickle hold a job for ever, so there is a least speed too.
_TRICKLE_WINDOW_S, _TRICKLE_BYTES = 60, 32 * 1024

Resolver = Callable[[str], Sequence[str]]
"""Gives a host's IP addresses, or raises OSError."""


def system_resolver(host: str) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=socket.AI_ADDRCONFIG)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


@dataclass(frozen=True)
class Network:
    """The outside world, in the three places where a test stands in for it."""

    resolve: Resolver = system_resolver
    clock: Clock = field(default_factory=Clock)
    timeout_s: float = 30.0


class Reply:
    """A reply whose body is still on the wire."""

    def __init__(self, response: requests.Response, host: str, network: Network) -> None:
        self.status = response.status_code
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
            raise _stalled(self._host, self._network) from None
        except urllib3.exceptions.HTTPError:
            raise _cut(self._host) from None


class _PinnedAdapter(HTTPAdapter):
    """Connects to a given address, while TLS still checks the certificate against the name."""

    def __init__(self, address: str) -> None:
        super().__init__()
        self._address = address

    def build_connection_pool_key_attributes(
        self, request: requests.PreparedRequest, verify: Any, cert: Any = None
    ) -> Any:
        target, options = super().build_connection_pool_key_attributes(request, verify, cert)
        tls = {"server_hostname": target["host"]} if target["scheme"] == "https" else {}
        return {**target, "host": self._address}, {**options, **tls}


class Transport:
    """Uses no Session, which would follow the environment's proxies and .netrc past the checks.

    Library errors quote URLs, and a URL can hold a secret, so none is passed on or chained.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self.hosts_heard: set[str] = set()
        self._adapters: dict[str, _PinnedAdapter] = {}

    def send(self, method: str, url: str, headers: Mapping[str, str], *, trusted: bool) -> Reply:
        """`trusted` lifts the address check, for the operator's own mirror."""
        parts = urlsplit(url)
        host = parts.netloc
        standard = {"Host": host, "User-Agent": USER_AGENT, "Accept-Encoding": "identity"}
        request = requests.Request(method, url, {"Accept": "*/*", **standard, **headers}).prepare()
        try:
            response = self._first_to_answer(request, self._addresses(url, trusted), host)
        except UnreachableError as error:
            # A host that spoke a moment ago is worth a retry; one that never did is not.
            if host in self.hosts_heard:
                raise TransientError(str(error)) from None
            raise
        self.hosts_heard.add(host)
        return Reply(response, host, self.network)

    def close(self) -> None:
        for adapter in self._adapters.values():
            adapter.close()

    def _addresses(self, url: str, trusted: bool) -> Sequence[str]:
        name = urlsplit(url).hostname or ""
        try:
            addresses = self.network.resolve(name)
        except (OSError, UnicodeError):
            raise UnreachableError(f"the name {name} does not resolve") from None
        for address in addresses:
            if not (trusted or is_public(address)):
                raise ForbiddenTargetError(
                    f"{name} resolves to {address}, which is not a public address "
                    "(if that is meant, list it under [mirrors] in postos.toml)"
                )
        # IPv4 goes first, since a broken IPv6 route costs a time-out for each address.
        return sorted(addresses, key=lambda address: ":" in address)[:MAX_ADDRESSES]

    def _first_to_answer(
        self, request: requests.PreparedRequest, addresses: Sequence[str], host: str
    ) -> requests.Response:
        failure: FetchError = UnreachableError(f"cannot connect to {host}")
        for address in addresses:
            adapter = self._adapters.setdefault(address, _PinnedAdapter(address))
            try:
                return adapter.send(
                    request, stream=True, timeout=self.network.timeout_s, verify=_authorities()
                )
            except requests.ConnectTimeout:
                failure = _stalled(host, self.network)
            except requests.Timeout:
                raise _stalled(host, self.network) from None
            except requests.exceptions.SSLError as error:
                raise _tls_failure(host, error) from None
            except requests.RequestException as error:
                reason = getattr(error.args[0], "reason", None)
                if not isinstance(reason, urllib3.exceptions.NewConnectionError):
                    raise _cut(host) from None
        raise failure


def _authorities() -> str | bool:
    return os.environ.get("REQUESTS_CA_BUNDLE") or True


def _stalled(host: str, network: Network) -> TransientError:
    return TransientError(f"{host} sent nothing for {network.timeout_s:g} s")


def _cut(host: str) -> TransientError:
    return TransientError(f"{host} cut the connection")


def _tls_failure(host: str, error: Exception) -> FetchError:
    if "CERTIFICATE_VERIFY_FAILED" not in str(error):
        return TransientError(f"the TLS handshake with {host} failed")
    return FetchError(
        f"the certificate of {host} is not trusted (REQUESTS_CA_BUNDLE names other authorities)"
    )


def _hide_secrets(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_secrets(record.getMessage()), None
    return True


# urllib3 logs every URL that it is asked for.
logging.getLogger("urllib3.connectionpool").addFilter(_hide_secrets)
logging.getLogger("urllib3.connection").addFilter(_hide_secrets)
