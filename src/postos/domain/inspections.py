"""The documents of ANP's inspections, in ANP's own words. They move no state and make no score."""

from dataclasses import dataclass, field
from typing import Annotated

import msgspec

from postos.domain.fields import about
from postos.domain.inputs import RejectedRow
from postos.domain.text import fold

INSPECTION_NOTE = (
    "These are ANP's inspection documents, and no final judgment: ANP warns that an infraction "
    "is established only once its case has been finally judged."
)


class Inspection(msgspec.Struct, frozen=True, kw_only=True):
    """One document that ANP's inspectors issued. It is no final judgment."""

    issued_on: Annotated[str, about("The document's day", "2026-06-02", "date")]
    document_ref: Annotated[str, about("ANP's number for it", "654321")]
    procedure: Annotated[str, about("Its kind, in ANP's words", "Boletim de Fiscalização")]
    results: Annotated[
        tuple[str, ...], about("What it records, in ANP's words", ["Sem Registro de Ocorrência"])
    ]


@dataclass
class InspectionFile:
    """One file's rows: each is a result, a repeat of one, rejected, or not about a station."""

    results: dict[tuple[str, str, str, str], set[str]] = field(default_factory=dict)
    """By CNPJ, day, document and procedure."""
    duplicates: int = 0
    passed_over: int = 0
    rejected: list[RejectedRow] = field(default_factory=list)
    note: str = ""


def is_interdiction(procedure: str) -> bool:
    """It may close one nozzle or tank, and not the station."""
    return fold(procedure).startswith("AUTO DE INTERDICAO")
