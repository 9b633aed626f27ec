"""What the formats share: field rules, limits, hashing, and the check made before any writing."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

from postos.domain.errors import RefusedError
from postos.domain.geo import EAST, NORTH, SOUTH, WEST, in_brazil
from postos.domain.policy import MIB

Cnpj = Annotated[str, Meta(pattern=r"^[0-9A-Z]{12}[0-9]{2}$")]
Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$")]
Filled = Annotated[str, Meta(pattern=r"\S")]
Latitude = Annotated[float, Meta(ge=SOUTH, le=NORTH)]
Longitude = Annotated[float, Meta(ge=WEST, le=EAST)]


class FileLimit(NamedTuple):
    """The most that a loader takes in one file."""

    rows: int
    size_bytes: float = float("inf")


class LoaderLimits(NamedTuple):
    reviews: FileLimit = FileLimit(10_000, 4 * MIB)
    assertions: FileLimit = FileLimit(10_000)
    locations: FileLimit = FileLimit(200_000, 64 * MIB)


class LoaderInput(NamedTuple):
    """One run of a loader. `files` is in the order of the command's options."""

    count_rows: int
    files: dict[str, bytes]


def checked_lines(rows: Iterable[msgspec.Struct], key: str = "cnpj") -> list[bytes]:
    """Each row as compact JSON, in order of `key`, once it has read back under its own rules."""
    ordered = sorted(rows, key=lambda row: getattr(row, key))
    uses = Counter(getattr(row, key) for row in ordered)
    lines = [msgspec.json.encode(row) for row in ordered]
    for row, line in zip(ordered, lines, strict=True):
        try:
            if uses[getattr(row, key)] > 1:
                raise msgspec.ValidationError(f"its {key} is repeated")
            msgspec.json.decode(line, type=type(row))
        except msgspec.ValidationError as error:
            raise RefusedError(
                f"{type(row).__name__} {getattr(row, key)} breaks the hand-off contract "
                f"({error}); nothing was written, so mend or review that station"
            ) from error
    return lines


def split_to_fit(limit: FileLimit, lines: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
    """The lines in runs, each as long as the limit allows."""
    start = size_bytes = 0
    for end, line in enumerate(lines):
        if end - start == limit.rows or size_bytes + len(line) + 1 > limit.size_bytes:
            yield lines[start:end]
            start, size_bytes = end, 0
        size_bytes += len(line) + 1
    if lines:
        yield lines[start:]


def require_brazil(latitude_deg: str, longitude_deg: str) -> None:
    if not in_brazil(float(latitude_deg), float(longitude_deg)):
        raise ValueError("its point is outside Brazil")


def degrees(value: float) -> str:
    return f"{value:.7f}"


def ndjson(lines: Iterable[bytes]) -> bytes:
    return b"".join(line + b"\n" for line in lines)


def document(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def sha256_of_all(digests: Iterable[str]) -> str:
    """One file's own digest, or the digest of several in order, a line each."""
    distinct = sorted(set(digests))
    return distinct[0] if len(distinct) == 1 else sha256(ndjson(map(str.encode, distinct)))


def fingerprint(content: bytes) -> dict[str, object]:
    return {"bytes": len(content), "sha256": sha256(content)}
