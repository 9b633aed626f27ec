"""What the hand-off formats share: field rules, limits, hashing, and a station in their terms."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

from postos.domain.errors import RefusedError
from postos.domain.identity.cnpj import without_cpf
from postos.domain.places.evidence import AnpPoint, CnefePoint, Evidence, OsmSite
from postos.domain.places.geo import EAST, NORTH, SOUTH, WEST
from postos.domain.places.location import Candidate
from postos.domain.places.review import pin_among
from postos.domain.policy import MIB
from postos.domain.station import Station

Cnpj = Annotated[str, Meta(pattern=r"^[0-9A-Z]{12}[0-9]{2}$")]
Filled = Annotated[str, Meta(pattern=r"\S")]
Latitude = Annotated[float, Meta(ge=SOUTH, le=NORTH)]
Longitude = Annotated[float, Meta(ge=WEST, le=EAST)]

L1_TIERS = {"l1_cnpj": "L1_CNPJ", "l1_address": "L1_ADDRESS"}
L2_TIERS = {"osm_cnpj": "L2_CNPJ", "osm_address": "L2_ADDRESS"}
L4_RULES = ("cnefe_address", "cnefe_business")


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
                f"{type(row).__name__} {getattr(row, key)} breaks the hand-off contract ({error})",
                "nothing was written, so mend or review that station",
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


class LocatedStation(msgspec.Struct, frozen=True, gc=False):
    """A station with every point that was considered for it."""

    station: Station
    candidates: tuple[Candidate, ...]
    anp_details: AnpPoint | None = None
    """What ANP states beside its point, if that could be read."""
    reviewer: str = ""
    """Who vouches for the pin, if that is known."""

    @property
    def pin(self) -> Candidate | None:
        return pin_among(self.candidates)

    @property
    def anp(self) -> Candidate | None:
        return next((each for each in self.candidates if each.key == "anp"), None)

    @property
    def has_valid_anp_point(self) -> bool:
        return self.anp is not None and self.anp.outcome not in ("set_aside", "rejected")

    @property
    def l1_site(self) -> Candidate | None:
        """The OSM site that makes ANP's point an L1 match."""
        witnesses = (each for each in self.candidates if each.outcome == "witness")
        return next((each for each in witnesses if each.rule in L1_TIERS), None)

    @property
    def is_reviewed(self) -> bool:
        return bool(self.reviewer) or self.station.location_quality == "reviewed"

    def offered_by(self, *rules: str) -> Candidate | None:
        """The rules' point, if it is the pin or would be but for D1 or D2."""
        offered = (each for each in self.candidates if each.outcome in ("pin", "withheld"))
        return next((c for c in offered if c.rule in rules and c.reason != "rule_withheld"), None)

    def is_blocked(self, *rules: str) -> bool:
        return self.pin is None and self.offered_by(*rules) is not None


class PinSources:
    """The evidence behind the candidates. After a rollback it may no longer hold them all."""

    def __init__(self, evidence: Evidence) -> None:
        self._osm = {site.candidate_key: site for site in evidence.osm}
        self._cnefe: dict[tuple[str, float | None, float | None], CnefePoint] = {}
        self._by_address: dict[tuple[str, str, str], list[CnefePoint]] = defaultdict(list)
        for row in evidence.cnefe:
            self._cnefe.setdefault((f"cnefe:{row.address_id}", row.latitude, row.longitude), row)
            self._by_address[row.municipality_ibge, row.street, row.number].append(row)
        self.receita = {row.cnpj: row for row in evidence.receita}

    def osm_site(self, candidate: Candidate) -> OsmSite | None:
        site = self._osm.get(candidate.key)
        point = candidate.latitude, candidate.longitude
        if site is None or (site.latitude, site.longitude) != point:
            return None
        name, operator = without_cpf(site.name), without_cpf(site.operator)
        return msgspec.structs.replace(site, name=name, operator=operator)

    def cnefe_row(self, candidate: Candidate) -> CnefePoint | None:
        return self._cnefe.get((candidate.key, candidate.latitude, candidate.longitude))

    def at_same_address(self, row: CnefePoint) -> Sequence[CnefePoint]:
        return self._by_address[row.municipality_ibge, row.street, row.number]


def osm_identity(candidate: Candidate) -> tuple[str, int]:
    osm_type, _, osm_id = candidate.key.removeprefix("osm:").partition("/")
    return osm_type, int(osm_id)


def point_of(candidate: Candidate) -> tuple[float, float]:
    """Of a pin or a site, which always has one."""
    assert candidate.latitude is not None
    assert candidate.longitude is not None
    return candidate.latitude, candidate.longitude
