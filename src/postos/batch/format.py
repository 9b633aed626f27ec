"""The records of station-batch-v1. Field order here is key order in the files."""

import hashlib
from typing import Annotated, Literal

import msgspec

from postos.domain.fuels import Sample
from postos.domain.registry import Facts

Contract = Literal["v1", "v2"]
VERSIONS: dict[Contract, tuple[str, str]] = {
    "v1": ("station-prep-v0.2.0", "station-policy-v1"),
    "v2": ("station-prep-v0.3.0", "station-policy-v2"),
}

MANIFEST = "manifest.json"
ASSERTIONS, CANDIDATES, QUARANTINE = STREAMS = (
    "assertions.jsonl",
    "candidates.jsonl",
    "quarantine.jsonl",
)
FACTS, FACTS_MANIFEST = "facts.jsonl", "facts-manifest.json"
RESULTS, RESULTS_MANIFEST = "results.jsonl", "results-manifest.json"
REGISTRY_KEY, PMQC_KEY = "registry-13col", "pmqc"
UNDATED = "undated"
CONTRACT_NAMES = {"authorized_on": "published_at", "brand_since": "effective_at"}
"""Of the fields of an assertion that the contract calls otherwise."""

MAX_MANIFEST_BYTES = MAX_LINE_BYTES = 1 << 20
MAX_STREAM_BYTES = 100 << 20
MAX_STREAM_LINES = 500_000

Hash = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Filled = Annotated[str, msgspec.Meta(pattern=r"\S")]
UnstatedField = Annotated[
    str,
    msgspec.Meta(
        pattern=r"\A(address|authorization_ref|brand|complement|district|effective_at|postal_code"
        r"|published_at|simp_ref)\Z"
    ),
]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class _Strict(msgspec.Struct, forbid_unknown_fields=True, kw_only=True, gc=False):
    pass


class AssertionLine(_Strict, kw_only=True):
    schema_version: Literal["station-assertion-v1", "station-assertion-v2"]
    source: Literal["registry-13col"]
    source_key: str
    checksum: Hash
    simp_ref: str | None = ""
    authorization_ref: str | None = ""
    business_name_raw: str | None = ""
    business_name_normalized: Filled
    address_raw: str | None = ""
    address_normalized: dict[str, str] | None = None
    uf: Annotated[str, msgspec.Meta(min_length=2, max_length=2)]
    municipality_name_raw: str | None = ""
    municipality_ibge: Filled
    brand_raw: str | None = ""
    published_at: str | None = ""
    effective_at: str | None = ""
    brand_linked_at: str | msgspec.UnsetType | None = msgspec.UNSET
    auth_state: Literal["unknown", "authorized", "suspended", "revoked"]
    eligibility: Literal["ineligible", "pending", "eligible", "withdrawn"]
    auth_evidence: str | None = ""
    location_quality: Literal["unknown"]
    latitude: None = None
    longitude: None = None
    crs: str | None = ""
    supersedes: Hash | None = None
    """Despite its name, the checksum of the newer row that replaces this one."""


class CandidateLine(_Strict, kw_only=True):
    schema_version: Literal["station-coordinate-candidate-v1"]
    source: Literal["pmqc"]
    source_key: str
    sample_ref: Filled
    observed_at: Filled
    latitude: float | None = None
    longitude: float | None = None
    original_crs: str | None = "EPSG:4674"
    accuracy_m: None = None
    evidence_ref: str | None = ""
    review_state: Literal["pending"]
    staleness_note: str | None = ""


class QuarantineLine(_Strict, kw_only=True):
    schema_version: Literal["station-quarantine-v1"]
    source: str
    row_locator: Filled
    reason: Literal[
        "invalid_cnpj",
        "unknown_city",
        "ambiguous_municipality",
        "invalid_point",
        "suspect_swap",
        "out_of_brazil",
        "date_reversal",
        "header_mismatch",
        "record_too_large",
        "older_conflicting_evidence",
        "invalid_field",
    ]
    detail: str | None = ""
    source_key: str | None = None


class MunicipalityReference(_Strict, kw_only=True):
    reference: str
    reference_hash: Hash


class ManifestInput(_Strict, kw_only=True):
    key: Filled
    reference: str = ""
    edition: Filled
    edition_seq: Count = 0
    sha256: Hash
    bytes: Count
    rows: Count
    encoding: str = ""


class Counts(_Strict, kw_only=True):
    input: Count
    accepted: Count
    duplicates: Count
    quarantined: Count


class Completeness(_Strict, kw_only=True):
    eof_validated: bool
    expected_manifest: bool


class Output(_Strict, kw_only=True):
    path: str
    sha256: Hash
    bytes: Count
    rows: Count


class Manifest(_Strict, kw_only=True):
    format_version: Literal["station-batch-v1"]
    run_id: Annotated[
        str, msgspec.Meta(pattern=r"\A[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\Z")
    ]
    parser_version: Filled
    policy_version: Filled
    municipality_reference: MunicipalityReference
    started_at: str | None = None
    ended_at: str | None = None
    inputs: Annotated[list[ManifestInput], msgspec.Meta(min_length=1, max_length=16)]
    counts: dict[str, Counts]
    completeness: Completeness
    outputs: list[Output]


class FactsLine(_Strict, kw_only=True):
    cnpj: str
    facts: Facts


class FactsManifest(_Strict, kw_only=True, omit_defaults=True):
    """Lies beside the batch, whose own manifest allows no further key."""

    format_version: Literal["postos-facts-v1"]
    run_id: str
    from_api: bool
    partial: bool
    output: Output
    unstated: list[UnstatedField] = []
    """The fields for which the source had no column."""


class ResultLine(_Strict, kw_only=True):
    cnpj: str
    sample: Sample


class ResultsManifest(_Strict, kw_only=True):
    """Lies beside the batch, like that of the facts."""

    format_version: Literal["postos-results-v1"]
    run_id: str
    output: Output


def checksum(*values: str) -> str:
    return hashlib.sha256("\x1f".join(values).encode()).hexdigest()


def point_checksum(
    sample_ref: str, cnpj: str, day: str, latitude: float | None, longitude: float | None
) -> str:
    """What tells a repeated candidate."""
    point = "" if latitude is None else f"{latitude:.6f},{longitude:.6f}"
    return checksum(sample_ref, cnpj, day, point)
