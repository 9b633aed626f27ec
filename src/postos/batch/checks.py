"""The contract's checks of each row, and how the rows of one station or sample come together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeVar

from postos.batch.format import Contract, checksum, point_checksum
from postos.domain.addresses.address import postal_code
from postos.domain.addresses.municipality import MunicipalityTable
from postos.domain.dates import iso_date, refuse_swapped_dates
from postos.domain.errors import InputError
from postos.domain.fuels import FailedAssay, Sample
from postos.domain.identity.cnpj import parse_cnpj
from postos.domain.inputs import RejectedRow
from postos.domain.places.geo import point_fault
from postos.domain.registry import Assertion, Facts, Fault, PmqcRow, RegistryRow, SamplePoint
from postos.domain.text import parse_degrees, plain_digits

# Every other reason is found after the CNPJ has passed.
_REASONS_WITHOUT_CNPJ = ("record_too_large", "invalid_cnpj")

Row = TypeVar("Row", RegistryRow, PmqcRow)
Checked = TypeVar("Checked")


class _RejectedRowError(Exception):
    """With the contract's reason, and a detail."""


@dataclass
class Tally:
    """Accounts for every row of one file. Whoever finds the repeats counts them."""

    reject: Callable[[RejectedRow], None]
    passed: int = 0
    duplicates: int = 0
    quarantined: int = 0
    unstated: tuple[str, ...] = ()
    _dates: defaultdict[bool, set[tuple[str, ...]]] = field(
        default_factory=lambda: defaultdict(set)
    )
    """The rows' dates as they were written, by whether the row passed."""

    def checked(
        self, rows: Iterable[Row], check: Callable[[Row], Checked]
    ) -> Iterator[tuple[Row, Checked]]:
        for row in rows:
            try:
                record = check(row)
            except _RejectedRowError as error:
                reason, detail = error.args
                cnpj = None if reason in _REASONS_WITHOUT_CNPJ else parse_cnpj(row.cnpj)
                self.reject(RejectedRow(row.locator, reason, detail, cnpj))
                self.count(row, has_passed=False)
            else:
                self.count(row)
                yield row, record

    def count(self, row: RegistryRow | PmqcRow, has_passed: bool = True) -> None:
        self.passed += has_passed
        self.quarantined += not has_passed
        if isinstance(row, RegistryRow):
            self._dates[has_passed].add((row.authorized_on, row.brand_since))
            self.unstated = row.unstated
        else:
            self._dates[has_passed].add((row.observed_at,))

    def latest_day(self, today: str, file_name: str) -> str:
        """Of the rows that passed, or empty. Dates that cannot be trusted refuse the file."""
        columns = zip(*self._dates[True], *self._dates[False], strict=True)
        refuse_swapped_dates(list(map(set, columns)), file_name)
        days = map(iso_date, set().union(*self._dates[True]))
        return max((day for day in days if day <= today), default="")


def check_station(row: RegistryRow, towns: MunicipalityTable, contract: Contract) -> Assertion:
    """The contract's checks in its order; the first that fails decides."""
    cnpj = _cnpj(row.cnpj, row.fault)
    uf = row.uf.upper()
    if not row.legal_name:
        raise _RejectedRowError("invalid_field", "the legal name is empty")
    if len(uf.encode()) != 2:
        raise _RejectedRowError("invalid_field", f"UF {row.uf[:40]!r} is not two letters")
    town, ibge = _municipality(row, uf, towns)
    authorized_on, brand_since = _date(row.authorized_on), _date(row.brand_since)
    is_v1 = contract == "v1"
    if is_v1 and brand_since and brand_since < authorized_on:
        detail = f"brand link of {brand_since} precedes publication; contract v2 accepts this"
        raise _RejectedRowError("date_reversal", detail)
    cep = row.postal_code
    if len(cep) != 8 or not (cep.isascii() and cep.isdigit()):
        cep = postal_code(plain_digits(cep)) or cep
    simp_ref = plain_digits(row.simp_ref)
    values = (
        cnpj, simp_ref, row.authorization_ref, row.legal_name, row.address, row.complement,
        row.district, cep, uf, town, row.brand, authorized_on, brand_since,
    )  # fmt: skip
    return Assertion(
        cnpj=cnpj,
        checksum=checksum(*values) if is_v1 else checksum("station-assertion-v2", *values),
        municipality_ibge=ibge,
        uf=uf,
        municipality=town,
        legal_name=" ".join(row.legal_name.split()),
        brand=row.brand,
        address=row.address,
        complement=row.complement,
        district=row.district,
        postal_code=cep,
        authorization_ref=row.authorization_ref,
        simp_ref=simp_ref,
        authorized_on=authorized_on,
        brand_since=brand_since,
    )


class StationRows(NamedTuple):
    """What the rows of one CNPJ in one file amount to."""

    current: Assertion
    superseded: Sequence[Assertion]
    facts: Facts | None
    duplicates: int


def reconcile_rows(rows: Sequence[tuple[Assertion, Facts | None]]) -> StationRows:
    """The latest authorisation is current, whatever the order of the rows."""
    if len(rows) == 1:
        return StationRows(rows[0][0], (), rows[0][1], 0)
    distinct = {row.checksum: row for row, _ in rows}
    *older, current = sorted(distinct.values(), key=lambda row: (row.authorized_on, row.checksum))
    stated = {facts for row, facts in rows if facts and row.checksum == current.checksum}
    return StationRows(current, older, _agreed(stated), len(rows) - len(distinct))


def _agreed(stated: set[Facts]) -> Facts | None:
    """Where repeats of one row differ in a fact, none is picked."""
    if len(stated) < 2:
        return next(iter(stated), None)
    values = {name: {getattr(facts, name) for facts in stated} for name in Facts.__struct_fields__}
    agreed = {name: next(iter(found)) for name, found in values.items() if len(found) == 1}
    if "points" not in agreed:
        agreed["points"] = tuple(sorted({p for f in stated for p in f.points or ()}, key=repr))
    return Facts(**agreed)


def check_sample(row: PmqcRow, last_day: str) -> SamplePoint:
    cnpj, day, sample_ref = _sample(row, last_day)
    point = _point(row) if row.latitude or row.longitude else (None, None)
    return SamplePoint(cnpj, day, point_checksum(sample_ref, cnpj, day, *point), sample_ref, *point)


@dataclass(slots=True)
class _Outcome:
    failed: set[FailedAssay] = field(default_factory=set)
    is_incomplete: bool = False


class SampleResults:
    """Folds PMQC's rows, one for each assay and point, into the outcome of each sample.

    A row counts here even if its point is quarantined: the assay is sound without one.
    """

    def __init__(self, last_day: str) -> None:
        self._last_day = last_day
        self._outcomes: dict[tuple[str, str, str, str], _Outcome] = defaultdict(_Outcome)

    def noting(self, rows: Iterable[PmqcRow]) -> Iterator[PmqcRow]:
        """Passes the rows on."""
        for row in rows:
            yield row
            if not (assay := row.assay):
                continue
            try:
                outcome = self._outcomes[*_sample(row, self._last_day), assay.product]
            except _RejectedRowError:
                continue
            outcome.is_incomplete |= assay.conforming is None
            if assay.conforming is False:
                outcome.failed.add(FailedAssay(assay.name, assay.result, assay.unit))

    def by_station(self) -> Iterator[tuple[str, Sample]]:
        for (cnpj, day, sample_ref, product), outcome in sorted(self._outcomes.items()):
            sample = Sample(
                sample_ref=sample_ref,
                collected_on=day,
                product=product or None,
                conforming=False if outcome.failed else None if outcome.is_incomplete else True,
                failed_assays=tuple(sorted(outcome.failed)),
            )
            yield cnpj, sample


def _sample(row: PmqcRow, last_day: str) -> tuple[str, str, str]:
    """Its CNPJ, day and number."""
    cnpj = _cnpj(row.cnpj, row.fault)
    if not row.sample_ref or not row.observed_at:
        raise _RejectedRowError("invalid_field", "the sample id or its date is empty")
    if (day := _date(row.observed_at)) > last_day:
        raise _RejectedRowError("invalid_field", f"its date, {day}, is in the future")
    return cnpj, day, plain_digits(row.sample_ref)


def _cnpj(text: str, fault: Fault | None) -> str:
    if fault and fault.reason == "record_too_large":
        raise _RejectedRowError(*fault)
    try:
        cnpj = parse_cnpj(text)
    except InputError as error:
        raise _RejectedRowError("invalid_cnpj", str(error)) from error
    if fault:
        raise _RejectedRowError(*fault)
    return cnpj


def _municipality(row: RegistryRow, uf: str, towns: MunicipalityTable) -> tuple[str, str]:
    """The name as written, and the IBGE code."""
    codes = _codes(towns, row.municipality, uf)
    if stated := towns.by_code.get(row.municipality_ibge):
        if stated.uf != uf or (codes and stated.ibge not in codes):
            detail = (
                f"COD_IBGE {stated.ibge} is {stated.aliases[0]}/{stated.uf}, not this row's city"
            )
            raise _RejectedRowError("ambiguous_municipality", detail)
        return row.municipality if codes else stated.aliases[0], stated.ibge
    if len(codes) == 1:
        return row.municipality, next(iter(codes))
    town = f"municipality {row.municipality[:60] or row.municipality_ibge[:9]!r} in {uf}"
    if codes:
        raise _RejectedRowError("ambiguous_municipality", f"{town} has several codes")
    raise _RejectedRowError("unknown_city", f"{town} is not in the municipality table")


@lru_cache(maxsize=16_384)
def _codes(towns: MunicipalityTable, name: str, uf: str) -> set[str]:
    return towns.codes(name, uf)


def _date(text: str) -> str:
    try:
        return iso_date(text)
    except InputError as error:
        raise _RejectedRowError("invalid_field", str(error)) from error


def _point(row: PmqcRow) -> tuple[float, float]:
    try:
        point = parse_degrees(row.latitude), parse_degrees(row.longitude)
    except InputError as error:
        raise _RejectedRowError("invalid_point", f"coordinate {error}") from error
    if reason := point_fault(*point):
        raise _RejectedRowError(reason, f"{point} is not a point in Brazil")
    return point
