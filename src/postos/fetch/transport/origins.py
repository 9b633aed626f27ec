"""The only hosts that postos contacts, and the mirrors that an operator puts in their place."""

import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import urljoin, urlsplit

from postos.domain.errors import InputError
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

_SHARE_TOKEN = re.compile(r"(/dav/files/|/s/)[^/?\s]+")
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


class Mirrors:
    """Everything else in this package speaks of publishers' URLs, mirrored or not."""

    def __init__(self, mirrors: Mapping[str, str]) -> None:
        self._bases = {host.lower(): _checked_mirror(host, base) for host, base in mirrors.items()}
        self.unknown_hosts = sorted(self._bases.keys() - HOSTS)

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
            allowed = parts.scheme == "https" and parts.netloc.lower().removesuffix(":443") in HOSTS
            shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        except ValueError:
            allowed, shown = False, "a malformed address"
        if not allowed:
            raise ForbiddenTargetError(
                f"{host_of(url)} redirects to {shown[:80]!r}, which is not an approved origin"
            )
        return target

    def _unmirrored(self, target: str, came_from: str) -> str | None:
        host = host_of(came_from)
        base = self._bases.get(host)
        if base and target.startswith(base + "/"):
            return f"https://{host}{target.removeprefix(base)}"
        return None


def _checked_mirror(host: str, base: str) -> str:
    try:
        parts = urlsplit(base)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    # The value is not echoed, since it may hold a password.
    if not usable or re.search(r"[@?#\s]", base):
        raise InputError(
            f'the mirror of {host} in postos.toml must look like "http://127.0.0.1:8000", '
            "with no password or query"
        )
    return base.rstrip("/")
