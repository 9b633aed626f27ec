"""Folder listings: WebDAV's and S3's. They choose among known names, and never supply a URL."""

from collections.abc import Mapping
from urllib.parse import unquote, urlencode
from xml.etree import ElementTree

from postos.domain.policy import MIB
from postos.fetch.errors import BadContentError
from postos.fetch.transport.client import Client

_MAX_BYTES = 4 * MIB


def webdav_sizes(client: Client, url: str, headers: Mapping[str, str]) -> dict[str, int]:
    """Each name in a folder with its size in bytes, or 0 where none is given."""
    body = client.read(url, _MAX_BYTES, {**headers, "Depth": "1"}, method="PROPFIND")
    return {
        unquote(item.findtext("{DAV:}href", "")).strip().rstrip("/").rpartition("/")[2]: _size(
            item.findtext(".//{DAV:}getcontentlength", "")
        )
        for item in _parse(body).iterfind("{DAV:}response")
    }


def s3_sizes(client: Client, host: str, prefix: str) -> dict[str, int]:
    """Each name under a prefix with its size in bytes."""
    query = urlencode({"list-type": 2, "prefix": prefix})
    listing = _parse(client.read(f"https://{host}/?{query}", _MAX_BYTES))
    if listing.findtext("{*}IsTruncated") == "true":
        raise BadContentError(f"{host} lists too many files under {prefix}")
    return {
        key.removeprefix(prefix): _size(item.findtext("{*}Size", ""))
        for item in listing.iterfind("{*}Contents")
        if (key := item.findtext("{*}Key", "")).startswith(prefix)
    }


def _parse(body: bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(body)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise BadContentError(f"the folder listing is not XML ({error})") from error


def _size(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 19 else 0
