"""Fold PMQC's rows, one for each assay and point, into the outcome of each sample."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from postos.batch.format import ResultLine
from postos.domain.cnpj import parse_cnpj
from postos.domain.dates import iso_date
from postos.domain.errors import InputError
from postos.domain.fuel_samples import FailedAssay, Sample
from postos.domain.numbers import plain_digits
from postos.domain.registry import PmqcRow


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
