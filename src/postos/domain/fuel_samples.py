"""What ANP's fuel-quality monitoring (PMQC) found in a sample."""

from typing import Annotated

import msgspec

from postos.domain.fields import about, described

MONITORING_NOTE = (
    "PMQC is ANP's monitoring of fuel quality: a nonconforming sample is an indicator, "
    "not an inspection finding or a penalty."
)


class FailedAssay(msgspec.Struct, frozen=True, order=True, forbid_unknown_fields=True):
    """A test whose result was outside the specification, in ANP's words."""

    assay: Annotated[str, about("What was tested", "Teor de Etanol")]
    result: Annotated[str, about("What was found, as published", "32")]
    unit: Annotated[str, about("The unit of that result", "% vol")]


class Sample(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A fuel sample of ANP's monitoring programme, which is no inspection and brings no penalty."""

    sample_ref: Annotated[str, about("ANP's number for the sample", "463")]
    collected_on: Annotated[str, about("The day on which it was taken", "2026-06-02")]
    product: Annotated[str | None, about("The fuel, if the file names it", "GASOLINA C COMUM")]
    conforming: Annotated[
        bool | None,
        about("Absent if no assay failed and the file leaves the outcome of any unstated", True),
    ]
    failed_assays: Annotated[tuple[FailedAssay, ...], described("Each test that it failed")]
