"""The guarded HTTP client: approved origins, checked redirects, bounded retries and bodies."""

import gzip
import io
import random
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import partial
from typing import IO, TypeVar
from xml.etree import ElementTree

from postos.domain.policy import GIB, MIB
from postos.domain.text import is_web_page
from postos.fetch.errors import (
    BadContentError,
    FetchError,
    ForbiddenTargetError,
    ProxyError,
    SilenceError,
    StatusError,
    TransientError,
    UnreachableError,
)
from postos.fetch.transport.connection import Network, Reply, Transport, unreachable
from postos.fetch.transport.origins import Origins, host_of
from postos.runtime.threads import finished_within

GZIP_MAGIC = b"\x1f\x8b"

MAX_REDIRECTS = 5
# A stall every few dozen MB of the largest file needs a tenth of this.
MAX_RESUMES = 1_000
MAX_RETRY_AFTER_S = 120.0
MAX_LISTING_BYTES = 4 * MIB
_REDIRECTS = (301, 302, 303, 307, 308)

Result = TypeVar("Result")


def format_size(size_bytes: int) -> str:
    for unit, unit_bytes in (("GiB", GIB), ("MiB", MIB), ("KiB", 1 << 10)):
        if size_bytes >= unit_bytes:
            return f"{size_bytes / unit_bytes:,.1f} {unit}"
    return f"{size_bytes} bytes"


def listed_size(text: str) -> int:
    """A size in a folder's listing; 0 if it gives none."""
    return int(text) if text.isdecimal() and len(text) < 19 else 0


def refuse_oversize(size_bytes: int, max_bytes: int) -> None:
    if size_bytes > max_bytes:
        raise BadContentError(f"the reply is over the limit of {format_size(max_bytes)}")


def refuse_web_page(head: bytes) -> None:
    if is_web_page(head):
        raise BadContentError("the server sent a web page instead of data")


def capped(chunks: Iterable[bytes], max_bytes: int, held_bytes: int = 0) -> Iterator[bytes]:
    for chunk in chunks:
        held_bytes += len(chunk)
        refuse_oversize(held_bytes, max_bytes)
        yield chunk


def gunzipped(packed: IO[bytes], max_bytes: int) -> Iterator[bytes]:
    """No source is a .gz, so gzip is always a wrapping, whether or not a header declares it."""
    try:
        with gzip.open(packed) as stream:
            yield from capped(iter(lambda: stream.read(MIB), b""), max_bytes)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise BadContentError(f"the reply's gzip is damaged ({error})") from error


class Client:
    """Asks for publishers' URLs. `hosts` are those that the run expects to ask."""

    def __init__(self, origins: Origins, network: Network, hosts: Collection[str] = ()) -> None:
        self.clock = network.clock
        self._origins, self._network = origins, network
        self._transport = Transport(origins, network)
        self._heard: set[str] = set()
        self._untested = set(hosts)
        self._unreachable: dict[str, UnreachableError] = {}

    @property
    def has_reached_a_server(self) -> bool:
        return bool(self._heard)

    def close(self) -> None:
        self._transport.close()

    @contextmanager
    def open(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        *,
        method: str = "GET",
        accept: Collection[int] = (200,),
        until: Callable[[str], object] = lambda url: False,
    ) -> Iterator[Reply]:
        """One attempt, through any redirects, short of one to a URL that satisfies `until`.

        A status outside `accept` is a StatusError.
        """
        headers = dict(headers or {})
        for _ in range(MAX_REDIRECTS + 1):
            with closing(self._send(method, url, headers)) as reply:
                if not (target := self._next_url(reply, accept)) or until(target):
                    yield reply
                    return
            if host_of(target) != host_of(url):
                headers.pop("Authorization", None)
            url = target
        raise FetchError(f"{host_of(url)} redirects more than {MAX_REDIRECTS} times")

    def follow(self, url: str, until: Callable[[str], object]) -> str:
        """Where `url` leads, with retries. The first URL that satisfies `until` is not visited."""

        def attempt() -> str:
            with self.open(url, until=until) as reply:
                return self._next_url(reply, (200,)) or reply.url

        return self.with_retries(attempt)

    def read(
        self,
        url: str,
        max_bytes: int,
        headers: Mapping[str, str] | None = None,
        *,
        method: str = "GET",
        expects_page: bool = False,
    ) -> bytes:
        """A small document, such as a listing or a checksum, with retries."""

        def attempt() -> bytes:
            with self.open(url, headers, method=method, accept=(200, 207)) as reply:
                return read_body(reply, max_bytes)

        body = self.with_retries(attempt)
        if not expects_page:
            refuse_web_page(body)
        return body

    def read_listing(
        self, url: str, headers: Mapping[str, str] | None = None, *, method: str = "GET"
    ) -> ElementTree.Element:
        """A folder's listing, as WebDAV and S3 give it."""
        body = self.read(url, MAX_LISTING_BYTES, headers, method=method)
        try:
            return ElementTree.fromstring(body)
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise BadContentError(f"the folder listing is not XML ({error})") from error

    def with_retries(
        self, attempt: Callable[[], Result], kept_bytes: Callable[[], int] = lambda: 0
    ) -> Result:
        """An attempt after which more bytes are kept than ever before restores the budget."""
        pauses_s, most_bytes = list(self._network.retry_pauses_s), kept_bytes()
        for _ in range(MAX_RESUMES):
            try:
                return attempt()
            except FetchError as error:
                if kept_bytes() > most_bytes:
                    pauses_s, most_bytes = list(self._network.retry_pauses_s), kept_bytes()
                if not (pauses_s and error.may_pass) or error.retry_after_s > MAX_RETRY_AFTER_S:
                    raise
                jittered_s = pauses_s.pop(0) * random.uniform(0.5, 1.5)
                self.clock.sleep(max(jittered_s, error.retry_after_s))
        return attempt()

    def _send(self, method: str, url: str, headers: Mapping[str, str]) -> Reply:
        host = host_of(url)
        if not url.startswith("https://") or host not in self._origins.approved_hosts:
            raise ForbiddenTargetError(f"{host} is not an approved HTTPS origin")
        if host in self._unreachable:
            raise self._unreachable[host]
        try:
            reply = self._transport.send(method, url, headers)
        except (UnreachableError, SilenceError) as error:
            # A host that has spoken is worth a retry; one that never did is not.
            if host not in self._heard:
                self._test_hosts()
            if host in self._heard:
                raise TransientError(error.cause) from None
            raise _as_unreachable(host, error) from None
        self._heard.add(host)
        return reply

    def _test_hosts(self) -> None:
        """Where packets are dropped, one wait for all hosts saves a time-out for each file."""
        hosts, self._untested = self._untested - self._heard, set()
        knocks = {host: partial(self._knock, host) for host in hosts}
        ended = finished_within(self._network.timeout_s / 3, knocks)
        for host in hosts:
            error = ended[host].exception() if host in ended else None
            if host not in ended:
                self._unreachable[host] = unreachable(host, f"{host} does not answer")
            elif isinstance(error, UnreachableError | SilenceError):
                self._unreachable[host] = _as_unreachable(host, error)
            elif error is None:
                self._heard.add(host)

    def _knock(self, host: str) -> None:
        self._transport.send("HEAD", f"https://{host}/", {}).close()

    def _next_url(self, reply: Reply, accept: Collection[int]) -> str | None:
        if reply.status in _REDIRECTS and "Location" in reply.headers:
            return self._origins.redirected(reply.url, reply.headers["Location"])
        if reply.status not in accept:
            raise StatusError(host_of(reply.url), reply.status, self._retry_after_s(reply))
        return None

    def _retry_after_s(self, reply: Reply) -> float:
        """The header holds either seconds or a date."""
        text = reply.headers.get("Retry-After", "").strip()
        if text.isdecimal():
            return float(text)
        try:
            moment = parsedate_to_datetime(text)
        except (ValueError, OverflowError):
            return 0
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - self.clock.now()).total_seconds()


def read_body(reply: Reply, max_bytes: int) -> bytes:
    refuse_oversize(reply.size_bytes or 0, max_bytes)
    body = b"".join(capped(reply.chunks(), max_bytes))
    if body.startswith(GZIP_MAGIC):
        return b"".join(gunzipped(io.BytesIO(body), max_bytes))
    return body


def _as_unreachable(host: str, error: UnreachableError | SilenceError) -> UnreachableError:
    """A fault of the proxy keeps its own remedy."""
    return error if isinstance(error, ProxyError) else unreachable(host, error.cause)
