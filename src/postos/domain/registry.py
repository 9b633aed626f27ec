"""The rows of ANP's registry and of its fuel samples: as they are read, and once checked."""

from typing import NamedTuple

import msgspec

from postos.domain.fuels import Sample
from postos.domain.inputs import Input, RejectedRow
from postos.domain.places.evidence import AnpPoint
from postos.domain.station import Product


class Fault(NamedTuple):
    """Why a row is quarantined; `reason` is one of the batch contract's."""

    reason: str
    detail: str


class Facts(msgspec.Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """What a layout says beyond the batch's fields. None means that it has no such column."""

    points: tuple[AnpPoint, ...] | None = None
    """Empty when ANP has no point; several when the file contradicts itself."""
    products: tuple[Product, ...] | None = None
    trade_name: str | None = None
    status: str | None = None
    """The authorization state that SITUACAO names."""


class RegistryRow(msgspec.Struct, gc=False):
    """Trimmed text, as published and not yet checked."""

    locator: str
    simp_ref: str
    authorization_ref: str
    authorized_on: str
    legal_name: str
    cnpj: str
    address: str
    complement: str
    district: str
    postal_code: str
    uf: str
    municipality: str
    brand: str
    brand_since: str
    fault: Fault | None = None
    municipality_ibge: str = ""
    facts: Facts | None = None
    unstated: tuple[str, ...] = ()
    """The fields of an assertion that this row's layout says nothing about."""


class ApiStation(msgspec.Struct, gc=False):
    cnpj: str | float | None = None
    uf: str | None = None
    municipio: str | None = None


class ApiPaging(msgspec.Struct):
    number: int = msgspec.field(name="numeroPagina")
    page_count: int = msgspec.field(name="totalPagina")
    record_count: int = msgspec.field(name="totalRegistro")


class ApiPage(msgspec.Struct):
    """Enough of a reply of ANP's API to place it among others."""

    title: str | None = None
    succeeded: bool | None = None
    data: list[ApiStation] | None = None
    paging: ApiPaging | None = msgspec.field(default=None, name="searchPageFilter")

    @property
    def records(self) -> list[ApiStation]:
        return self.data or []

    @property
    def is_error(self) -> bool:
        """A query that finds nothing is answered like a failure, and is none."""
        if not self.data and (self.title or "").lower().startswith("nenhum dado encontrado"):
            return False
        return self.succeeded is False or self.data is None


class Assay(msgspec.Struct, frozen=True, gc=False):
    """One laboratory test of a sample."""

    product: str
    name: str
    result: str
    unit: str
    conforming: bool | None


class PmqcRow(msgspec.Struct, gc=False):
    locator: str
    file_name: str
    sample_ref: str
    cnpj: str
    observed_at: str
    latitude: str
    longitude: str
    fault: Fault | None = None
    assay: Assay | None = None
    """None if the layout says nothing of assays."""


class Assertion(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """A registry row that has passed its checks, as it is stored. Dates are ISO."""

    cnpj: str
    checksum: str
    municipality_ibge: str
    uf: str
    municipality: str
    legal_name: str
    brand: str
    address: str
    complement: str
    district: str
    postal_code: str
    authorization_ref: str
    simp_ref: str
    authorized_on: str
    brand_since: str


class StoredRow(NamedTuple):
    """Where a registry row that was checked before is stored."""

    cnpj: str
    assertion_id: int
    facts_id: int | None


class Snapshot(msgspec.Struct, kw_only=True):
    """The checked rows of one registry file. Each list is in CNPJ order."""

    current: list[Assertion] = []
    superseded: list[tuple[Assertion, str]] = []
    """Each with the checksum of the newer row, of the same file, that replaces it."""
    facts: list[tuple[str, Facts]] = []
    unchanged: list[StoredRow] = []
    """The stations that the other lists leave out, since their only row is stored already."""
    digests: dict[str, bytes] = {}
    """By CNPJ, that of the only row of a station in `current`, by which it is known next time."""


class SamplePoint(NamedTuple):
    """A PMQC row that has passed its checks, as it is stored."""

    cnpj: str
    collected_on: str
    checksum: str
    sample_ref: str
    latitude: float | None
    longitude: float | None


class SampleFile(NamedTuple):
    points: list[SamplePoint]
    results: list[tuple[str, Sample]]
    """By CNPJ, the outcome of each sample."""


class CheckedFile(NamedTuple):
    """A registry or PMQC file, or its part of a batch, ready to be stored."""

    input: Input
    content: Snapshot | SampleFile
    rejected: list[RejectedRow]
