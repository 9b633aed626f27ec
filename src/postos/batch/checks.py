"""Turn one source row into its checked record, or say why it is quarantined."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import msgspec

from postos.batch.format import Assertion, Contract, PointCandidate, ResultLine, checksum
from postos.domain.addresses.address import postal_code
from postos.domain.addresses.municipality import MunicipalityTable
from postos.domain.dates import iso_date
from postos.domain.errors import InputError
from postos.domain.fuels import FailedAssay, Sample
from postos.domain.identity.cnpj import parse_cnpj
from postos.domain.places.geo import point_fault
from postos.domain.registry import Fault, PmqcRow, RegistryRow
from postos.domain.text import parse_degrees, plain_digits


class RejectedRowError(Exception):
    def __init__(self, reason: str, detail: str, cnpj: str | None = None) -> None:
        self.reason, self.detail, self.cnpj = reason, detail, cnpj


def assertion_of(row: RegistryRow, towns: MunicipalityTable, contract: Contract) -> Assertion:
    """The contract's checks in its order; the first that fails decides."""
    cnpj = _cnpj(row.cnpj, row.fault)
    uf = row.uf.upper()
    if not row.legal_name:
        raise RejectedRowError("invalid_field", "the legal name is empty", cnpj)
    if len(uf.encode()) != 2:
        raise RejectedRowError("invalid_field", f"UF {row.uf[:40]!r} is not two letters", cnpj)
    town, ibge = _municipality(row, uf, towns, cnpj)
    published_at, linked_at = _date(row.authorized_on, cnpj), _date(row.brand_since, cnpj)
    is_v1 = contract == "v1"
    if is_v1 and linked_at and linked_at < published_at:
        detail = f"brand link of {linked_at} precedes publication; contract v2 accepts this"
        raise RejectedRowError("date_reversal", detail, cnpj)
    cep = row.postal_code
    if len(cep) != 8 or not (cep.isascii() and cep.isdigit()):
        cep = postal_code(plain_digits(cep)) or cep
    simp_ref = plain_digits(row.simp_ref)
    values = (
        cnpj, simp_ref, row.authorization_ref, row.legal_name, row.address, row.complement,
        row.district, cep, uf, town, row.brand, published_at, linked_at,
    )  # fmt: skip
    # The contract's own split, which consumers rely on; stations use the full address parser.
    street, _, number = row.address.rpartition(" ")
    if not (street and number.isascii() and number.isdigit()):
        street, number = row.address, ""
    return Assertion(
        schema_version="station-assertion-v1" if is_v1 else "station-assertion-v2",
        source="registry-13col",
        source_key=cnpj,
        checksum=checksum(*values) if is_v1 else checksum("station-assertion-v2", *values),
        simp_ref=simp_ref,
        authorization_ref=row.authorization_ref,
        business_name_raw=row.legal_name,
        business_name_normalized=" ".join(row.legal_name.split()),
        address_raw=row.address,
        address_normalized={
            "street": street.rstrip(),
            "number": number,
            "complement": row.complement,
            "district": row.district,
            "postal_code": cep,
        },
        uf=uf,
        municipality_name_raw=town,
        municipality_ibge=ibge,
        brand_raw=row.brand,
        published_at=published_at,
        effective_at=linked_at if is_v1 else published_at,
        brand_linked_at=msgspec.UNSET if is_v1 else linked_at,
        auth_state="unknown",
        eligibility="pending",
        auth_evidence=(
            f"operating-membership {published_at or 'unknown'} snapshot; not an authorization grant"
        ),
        location_quality="unknown",
    )


def candidate_of(row: PmqcRow, last_day: str) -> PointCandidate:
    cnpj = _cnpj(row.cnpj, row.fault)
    if not row.sample_ref or not row.observed_at:
        raise RejectedRowError("invalid_field", "the sample id or its date is empty", cnpj)
    observed_at, sample_ref = _date(row.observed_at, cnpj), plain_digits(row.sample_ref)
    if observed_at > last_day:
        raise RejectedRowError("invalid_field", f"its date, {observed_at}, is in the future", cnpj)
    latitude, longitude = _point(row, cnpj) if row.latitude or row.longitude else (None, None)
    return PointCandidate(
        schema_version="station-coordinate-candidate-v1",
        source="pmqc",
        source_key=cnpj,
        sample_ref=sample_ref,
        observed_at=observed_at,
        latitude=latitude,
        longitude=longitude,
        evidence_ref=f"{row.file_name}#{sample_ref}",
        review_state="pending",
    )


def _cnpj(text: str, fault: Fault | None) -> str:
    if fault and fault.reason == "record_too_large":
        raise RejectedRowError(*fault)
    try:
        cnpj = parse_cnpj(text)
    except InputError as error:
        raise RejectedRowError("invalid_cnpj", str(error)) from error
    if fault:
        raise RejectedRowError(*fault, cnpj)
    return cnpj


def _municipality(
    row: RegistryRow, uf: str, towns: MunicipalityTable, cnpj: str
) -> tuple[str, str]:
    """The name as written, and the IBGE code."""
    codes = _codes(towns, row.municipality, uf)
    if stated := towns.by_code.get(row.municipality_ibge):
        if stated.uf != uf or (codes and stated.ibge not in codes):
            detail = (
                f"COD_IBGE {stated.ibge} is {stated.aliases[0]}/{stated.uf}, not this row's city"
            )
            raise RejectedRowError("ambiguous_municipality", detail, cnpj)
        return row.municipality if codes else stated.aliases[0], stated.ibge
    if len(codes) == 1:
        return row.municipality, next(iter(codes))
    town = f"municipality {row.municipality[:60] or row.municipality_ibge[:9]!r} in {uf}"
    if codes:
        raise RejectedRowError("ambiguous_municipality", f"{town} has several codes", cnpj)
    raise RejectedRowError("unknown_city", f"{town} is not in the municipality table", cnpj)


@lru_cache(maxsize=16_384)
def _codes(towns: MunicipalityTable, name: str, uf: str) -> set[str]:
    return towns.codes(name, uf)


def _date(text: str, cnpj: str) -> str:
    try:
        return iso_date(text)
    except InputError as error:
        raise RejectedRowError("invalid_field", str(error), cnpj) from error


def _point(row: PmqcRow, cnpj: str) -> tuple[float, float]:
    try:
        point = parse_degrees(row.latitude), parse_degrees(row.longitude)
    except InputError as error:
        raise RejectedRowError("invalid_point", f"coordinate {error}", cnpj) from error
    if reason := point_fault(*point):
        raise RejectedRowError(reason, f"{point} is not a point in Brazil", cnpj)
    return point


class _SampleKey(NamedTuple):
    cnpj: str
    collected_on: str
    sample_ref: str
    product: str


@dataclass(slots=True)
class _Outcome:
    failed: set[FailedAssay] = field(default_factory=set)
    is_incomplete: bool = False


class SampleResults:
    """A row counts here even if its point is quarantined: the assay is sound without one."""

    def __init__(self, last_day: str) -> None:
        self._last_day = last_day
        self._outcomes: dict[_SampleKey, _Outcome] = {}

    def noting(self, rows: Iterable[PmqcRow]) -> Iterator[PmqcRow]:
        """Passes the rows on."""
        for row in rows:
            if row.assay and not row.fault and (key := self._key(row)):
                outcome = self._outcomes.get(key) or self._outcomes.setdefault(key, _Outcome())
                outcome.is_incomplete |= row.assay.conforming is None
                if row.assay.conforming is False:
                    outcome.failed.add(
                        FailedAssay(row.assay.name, row.assay.result, row.assay.unit)
                    )
            yield row

    def lines(self) -> Iterator[ResultLine]:
        for key in sorted(self._outcomes):
            outcome = self._outcomes[key]
            sample = Sample(
                sample_ref=key.sample_ref,
                collected_on=key.collected_on,
                product=key.product or None,
                conforming=False if outcome.failed else None if outcome.is_incomplete else True,
                failed_assays=tuple(sorted(outcome.failed)),
            )
            yield ResultLine(cnpj=key.cnpj, sample=sample)

    def _key(self, row: PmqcRow) -> _SampleKey | None:
        """None for a row that is quarantined for its CNPJ, sample id or date."""
        try:
            cnpj, day = parse_cnpj(row.cnpj), iso_date(row.observed_at)
        except InputError:
            return None
        if not (row.assay and row.sample_ref and "" < day <= self._last_day):
            return None
        return _SampleKey(cnpj, day, plain_digits(row.sample_ref), row.assay.product)
