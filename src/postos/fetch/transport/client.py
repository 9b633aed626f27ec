"""The guarded HTTP client: approved origins, checked redirects, bounded retries and sizes."""

import io
import random
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import TypeVar

from postos.fetch.errors import FetchError, ForbiddenTargetError, StatusError, TransientError
from postos.fetch.transport.bodies import (
    GZIP_MAGIC,
    capped,
    gunzipped,
    refuse_over,
    refuse_web_page,
)
from postos.fetch.transport.connection import Network, Reply, Transport
from postos.fetch.transport.origins import HOSTS, Mirrors, host_of

MAX_REDIRECTS = 5
RETRY_PAUSES_S = (1.0, 2.0, 4.0)
MAX_RETRY_AFTER_S = 120.0
_REDIRECTS = (301, 302, 303, 307, 308)

Result = TypeVar("Result")


class Client:
    def __init__(self, mirrors: Mirrors, network: Network) -> None:
        self.clock = network.clock
        self._mirrors = mirrors
        self._transport = Transport(network)

    @property
    def has_reached_a_server(self) -> bool:
        return bool(self._transport.hosts_heard)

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
    ) -> Iterator[Reply]:
        """One attempt, through any redirects. A status outside `accept` is a StatusError."""
        headers = dict(headers or {})
        for _ in range(MAX_REDIRECTS + 1):
            with closing(self._send(method, url, headers)) as reply:
                if not (target := self._next_url(url, reply, accept)):
                    yield reply
                    return
            if host_of(target) != host_of(url):
                headers.pop("Authorization", None)
            url = target
        raise _redirect_loop(url)

    def follow(self, url: str, until: Callable[[str], object]) -> str:
        """Where `url` leads. The first URL that satisfies `until` is returned unvisited."""
        for _ in range(MAX_REDIRECTS + 1):
            with closing(self._send("GET", url, {})) as reply:
                target = self._next_url(url, reply, (200,))
            if not target or until(target):
                return target or url
            url = target
        raise _redirect_loop(url)

    def read(
        self,
        url: str,
        max_bytes: int,
        headers: Mapping[str, str] | None = None,
        *,
        method: str = "GET",
    ) -> bytes:
        """A small document, such as a listing or a checksum, with retries."""

        def attempt() -> bytes:
            with self.open(url, headers, method=method, accept=(200, 207)) as reply:
                return read_body(reply, max_bytes)

        body = self.with_retries(attempt)
        refuse_web_page(body)
        return body

    def with_retries(self, attempt: Callable[[], Result]) -> Result:
        for pause_s in RETRY_PAUSES_S:
            asked_s = 0.0
            try:
                return attempt()
            except StatusError as error:
                asked_s = error.retry_after_s
                if not error.may_pass or asked_s > MAX_RETRY_AFTER_S:
                    raise
            except TransientError:
                pass
            self.clock.sleep(max(pause_s * random.uniform(0.5, 1.5), asked_s))
        return attempt()

    def _send(self, method: str, url: str, headers: Mapping[str, str]) -> Reply:
        if not url.startswith("https://") or host_of(url) not in HOSTS:
            raise ForbiddenTargetError(f"{host_of(url)} is not an approved HTTPS origin")
        mirrored = self._mirrors.mirrored(url)
        return self._transport.send(method, mirrored or url, headers, trusted=bool(mirrored))

    def _next_url(self, url: str, reply: Reply, accept: Collection[int]) -> str | None:
        if reply.status in _REDIRECTS and "Location" in reply.headers:
            return self._mirrors.redirected(url, reply.headers["Location"])
        if reply.status not in accept:
            raise StatusError(host_of(url), reply.status, self._retry_after_s(reply))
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
    refuse_over(reply.size_bytes or 0, max_bytes)
    body = b"".join(capped(reply.chunks(), max_bytes))
    if body.startswith(GZIP_MAGIC):
        return b"".join(gunzipped(io.BytesIO(body), max_bytes))
    return body


def _redirect_loop(url: str) -> FetchError:
    return FetchError(f"{host_of(url)} redirects more than {MAX_REDIRECTS} times")
