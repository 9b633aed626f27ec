"""The only hosts that postos contacts, and the mirrors that an operator puts in their place."""

import ipaddress
import re
from urllib.parse import urljoin, urlsplit

from postos.domain.errors import InputError
from postos.domain.settings import Settings
from postos.fetch.errors import ForbiddenTargetError

GOV_BR = "www.gov.br"
ANP_API = "revendedoresapi.anp.gov.br"
IBGE_API = "servicodados.ibge.gov.br"
IBGE_FILES = "ftp.ibge.gov.br"
RECEITA = "arquivos.receitafederal.gov.br"
GEOFABRIK = "download.geofabrik.de"
OVERTURE_CATALOG = "stac.overturemaps.org"
OVERTURE_FILES = "overturemaps-us-west-2.s3.us-west-2.amazonaws.com"
HOSTS = frozenset(
    {GOV_BR, ANP_API, IBGE_API, IBGE_FILES, RECEITA, GEOFABRIK, OVERTURE_CATALOG, OVERTURE_FILES}
)
CLOSED_TO_CLOUDS = frozenset({IBGE_API, RECEITA})
"""Reported not to answer the addresses of cloud providers."""

_SHARE_TOKEN = re.compile(r"(/dav/files/|/s/)[^/?\s]+")
_HOST_NAME = re.compile(r"[a-z0-9-]+(\.[a-z0-9-]+)+")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def without_secrets(text: str) -> str:
    """A URL as it may be stored or shown: Receita's share token is part of its paths."""
    return _SHARE_TOKEN.sub(r"\1TOKEN", text)


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        # These forms wrap an IPv4 address, and that one is where the packets go.
        translated = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
        if inner := ip.ipv4_mapped or ip.sixtofour or translated:
            return is_public(str(inner))
        if ip.is_site_local:
            return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


class Origins:
    """Which hosts may be asked, and through which mirror or proxy.

    Everything else in this package speaks of publishers' URLs, mirrored or not.
    """

    def __init__(self, settings: Settings) -> None:
        self._bases = {
            host.lower(): _checked_mirror(host, base) for host, base in settings.mirrors.items()
        }
        self._redirect_hosts = set(map(_checked_host, settings.redirect_hosts))
        self.approved_hosts = HOSTS | self._redirect_hosts
        self.unused_mirrors = sorted(self._bases.keys() - self.approved_hosts)
        self.proxy = settings.proxy and _checked_proxy(settings.proxy)

    def mirrored(self, url: str) -> str | None:
        """Where the operator wants this URL to be asked for, if not at its publisher."""
        parts = urlsplit(url)
        base = self._bases.get(host_of(url))
        return base and base + parts._replace(scheme="", netloc="").geturl()

    def redirected(self, url: str, location: str) -> str:
        """The publisher's URL that a redirect from `url` leads to."""
        try:
            target = urljoin(self.mirrored(url) or url, location)
            target = self._unmirrored(target, url) or urljoin(url, location)
            parts = urlsplit(target)
        except ValueError:
            raise ForbiddenTargetError(f"{host_of(url)} redirects to a malformed address") from None
        host = parts.netloc.lower().removesuffix(":443")
        if parts.scheme == "http" and host in self._redirect_hosts:
            parts = parts._replace(scheme="https")
        if parts.scheme == "https" and host in self.approved_hosts:
            return parts.geturl()
        shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        is_approvable = _HOST_NAME.fullmatch(host) and parts.scheme in ("http", "https")
        raise ForbiddenTargetError(
            f"{host_of(url)} redirects to {shown[:80]!r}, which is not an approved origin",
            f'if you trust that host, put redirect_hosts = ["{host[:80]}"] atop postos.toml'
            if is_approvable
            else "",
        )

    def _unmirrored(self, target: str, came_from: str) -> str | None:
        host = host_of(came_from)
        base = self._bases.get(host)
        if base and target.startswith(base + "/"):
            return f"https://{host}{target.removeprefix(base)}"
        return None


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(usable) and not re.search(r"[?#\s]", url)


# No value is echoed below, since it may hold a password.
def _checked_mirror(host: str, base: str) -> str:
    if not _is_http_url(base) or "@" in base:
        raise InputError(
            f"the mirror of {host} in postos.toml cannot be used",
            'write it like "http://127.0.0.1:8000", with no password or query',
        )
    return base.rstrip("/")


def _checked_proxy(url: str) -> str:
    if not (_is_http_url(url) and url.isascii()) or urlsplit(url).path not in ("", "/"):
        raise InputError(
            "the proxy setting cannot be used",
            'write it like "http://user:password@host:3128", with special characters '
            "percent-encoded",
        )
    return url


def _checked_host(name: str) -> str:
    if not _HOST_NAME.fullmatch(name.lower()):
        raise InputError(
            "redirect_hosts in postos.toml holds something that is no host name",
            'write it like ["files.example.org"]',
        )
    return name.lower()
