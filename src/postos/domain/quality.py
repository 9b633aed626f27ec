"""What ANP's fuel-quality monitoring (PMQC) found in a sample."""

import msgspec

MONITORING_NOTE = (
    "PMQC is ANP's monitoring of fuel quality: a nonconforming sample is an indicator, "
    "not an inspection finding or a penalty."
)


class FailedAssay(msgspec.Struct, frozen=True, order=True, forbid_unknown_fields=True):
    """A test whose result was outside the specification, in ANP's words."""

    assay: str
    result: str
    unit: str


class Sample(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A fuel sample of ANP's monitoring programme, which is no inspection and brings no penalty."""

    sample_ref: str
    collected_on: str
    product: str | None
    conforming: bool | None
    """None if no assay failed and the file leaves the outcome of any unstated."""
    failed_assays: tuple[FailedAssay, ...]
