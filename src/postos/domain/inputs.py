"""A file that the directory was given. Every kind has this one record, and these states."""

import hashlib
from typing import Literal, NamedTuple

import msgspec

REGISTRY, API, PMQC, PRICES, ACTS = "registry", "anp-api", "pmqc", "prices", "acts"
LOCALIDADES, INSPECTIONS = "localidades", "inspections"

State = Literal["staged", "applied", "held", "replaced", "retracted"]
"""The first three are stored. The others follow from later inputs, and from retractions."""


class Gone(msgspec.Struct, frozen=True):
    """The sites of one extract that a newer one lacks in its own area. Both by their input ids."""

    older: str
    newer: str
    sites: list[str]


class Scan(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one pass over an evidence file kept. Rows are named by the digest of their content."""

    dataset: str
    rows: str
    side_rows: str = ""
    """Its rows of the data set's side table."""
    sought: str = ""
    """What the scan looked for."""
    rows_read: int = 0
    note: str = ""
    scopes: list[str] = []
    """The municipalities or the partition that it speaks for; none for a free-form extract."""
    path_digest: str = ""
    series: str = ""
    """Stands for the file's name where a release has withheld that."""
    replaces: list[str] = []
    """The earlier inputs that give way to it: wholly, or in the scopes that they share."""
    reader_version: int = 0
    """0 if it was made before this was noted."""
    gone: list[Gone] = []
    """Found by comparing it with the extracts that it overlaps, older or newer."""


class Details(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What only some kinds of input have."""

    stations_by_uf: dict[str, int] = {}
    unstated: tuple[str, ...] = ()
    """The fields of an assertion for which the file's layout has no column."""
    manifest_sha256: str = ""
    """Of the batch that it was loaded from."""
    scan: Scan | None = None
    passed_over: int = 0
    """The rows of a table of inspections that are of no station."""


class Input(msgspec.Struct, frozen=True, kw_only=True):
    """One reading of one file: a snapshot's bytes with another edition are another input."""

    id: int = 0
    """Its place in the order given."""
    input_id: str
    """Short enough to type, and the same in every workspace. A file that is scanned again keeps
    it, so several rows may have one, and the last of them counts."""
    run_id: str
    """The same for the same bytes read in the same way, so that a rerun is recognised."""
    kind: str
    file: str
    sha256: str = ""
    edition: str = ""
    given_at: str = ""
    partial: bool = False
    accepted: int
    duplicates: int = 0
    quarantined: int = 0
    details: Details = Details()
    state: State = "staged"
    note: str = ""
    """Why it is held or retracted, or what else is worth knowing."""

    @property
    def rows(self) -> int:
        return self.accepted + self.duplicates + self.quarantined

    @property
    def is_snapshot(self) -> bool:
        return self.kind in (REGISTRY, API)

    @property
    def ufs(self) -> dict[str, int]:
        """How many stations a snapshot lists in each."""
        return self.details.stations_by_uf

    @property
    def scan(self) -> Scan:
        assert self.details.scan, "only evidence is scanned"
        return self.details.scan

    @property
    def rank(self) -> tuple[bool, bool, int, tuple[str, ...], int]:
        """Within an edition the lowest stands: whole before partial, the CSV before the API."""
        unstated = self.details.unstated
        return self.partial, self.kind == API, len(unstated), unstated, self.id


class RejectedRow(NamedTuple):
    row_locator: str
    reason: str
    detail: str
    cnpj: str | None


def input_id(run_id: str, part: str) -> str:
    """`part` tells apart the inputs of one run, such as the registry and the samples of a batch."""
    return hashlib.sha256(f"{run_id} {part}".encode()).hexdigest()[:12]
