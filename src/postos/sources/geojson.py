"""A GeoJSON FeatureCollection, decoded a few megabytes at a time.

msgspec decodes only whole documents, so the text is cut between two features and each piece is
closed into a collection of its own. A cut in the wrong place cannot decode, which makes it safe.
"""

import codecs
import re
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import msgspec

from postos.domain.errors import InputError
from postos.domain.policy import MIB
from postos.domain.reports import Progress
from postos.sources.archives import SourceFile, reporting_bad_json, unpacked_blocks

PIECE_BYTES = 4 * MIB
MAX_FEATURE_BYTES = 64 * MIB
_CUTS_TRIED = 4
_BETWEEN_OBJECTS = re.compile(rb"\}\s*(,)\s*\{")
_DEGREES = re.compile(r"4326|4674|CRS:?84", re.IGNORECASE)

Feature = TypeVar("Feature")


class _CrsName(msgspec.Struct):
    name: str = "CRS84"


class Crs(msgspec.Struct):
    properties: _CrsName


class Piece(msgspec.Struct, Generic[Feature]):
    """Some features, and whichever members of the collection stand beside them in the text."""

    features: list[Feature]
    crs: Crs | None = None
    timestamp: str | None = None


def read_pieces(
    source: SourceFile,
    feature: type[Feature],
    max_bytes: int,
    progress: Progress,
    errors: str = "strict",
) -> Iterator[Piece[Feature]]:
    piece_type: Any = Piece
    # Not strict, since GIS programs save the same attribute as a number or as text.
    decoder = msgspec.json.Decoder(piece_type[feature], strict=False)
    texts = codecs.iterdecode(unpacked_blocks(source, max_bytes, progress), "utf-8-sig", errors)
    with reporting_bad_json(source.name):
        for piece in _decode(map(str.encode, texts), decoder):
            require_degrees(piece.crs, source.name)
            yield piece


def require_degrees(crs: Crs | None, name: str) -> None:
    if crs and not _DEGREES.search(crs.properties.name):
        raise InputError(
            f"{name} is in {crs.properties.name[:40]!r}", "save it in EPSG:4674 or EPSG:4326"
        )


def _decode(blocks: Iterator[bytes], decoder: msgspec.json.Decoder[Any]) -> Iterator[Piece[Any]]:
    text = bytearray()
    piece_bytes = PIECE_BYTES
    for block in blocks:
        text += block
        if len(text) < piece_bytes:
            continue
        if found := _leading_piece(text, decoder):
            piece, cut = found
            yield piece
            text[: cut + 1] = b'{"features":['
            piece_bytes = PIECE_BYTES
        elif len(text) > MAX_FEATURE_BYTES:
            raise ValueError(f"no feature ends within {MAX_FEATURE_BYTES // MIB} MiB")
        else:
            piece_bytes *= 2
    yield decoder.decode(text)


def _leading_piece(
    text: bytearray, decoder: msgspec.json.Decoder[Any]
) -> tuple[Piece[Any], int] | None:
    """The features before some comma late in the text, and that comma's offset."""
    commas = _BETWEEN_OBJECTS.finditer(text, len(text) * 3 // 4)
    for _, comma in zip(range(_CUTS_TRIED), commas, strict=False):
        try:
            return decoder.decode(text[: comma.start(1)] + b"]}"), comma.start(1)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            continue
    return None
