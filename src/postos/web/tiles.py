"""The optional base map. Browsers fetch it; the server only names it."""

import re

import msgspec

from postos.domain.errors import InputError

_TEMPLATE = re.compile(r"(https?://[A-Za-z0-9.-]+(?::\d+)?)/\S*")


class Tiles(msgspec.Struct, frozen=True):
    url: str
    origin: str
    credit: str


def parse_tiles(url: str, credit: str) -> Tiles | None:
    if url.lower() == "none":
        return None
    found = _TEMPLATE.fullmatch(url)
    if not found or not all(part in url for part in ("{z}", "{x}", "{y}")):
        raise InputError("--tiles must look like https://host/{z}/{x}/{y}.png, or be `none`")
    return Tiles(url, found[1], credit)
