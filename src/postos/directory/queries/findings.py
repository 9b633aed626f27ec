"""The stations with a failed sample or an interdiction since a day."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from postos.directory.head import covered_ids
from postos.directory.inputs.observations import DOCUMENTS, SAMPLE_RESULTS, Kind
from postos.directory.stores.store import plain_rows
from postos.domain.dates import iso_date
from postos.domain.filters import StationFilter
from postos.domain.inspections import is_interdiction

if TYPE_CHECKING:
    from postos.directory.queries.view import View


class Finding(NamedTuple):
    kind: Kind
    where: Callable[[Connection], ColumnElement[bool]]
    """Keeps such rows of the kind's table."""
    source: str
    """As `sync --with` names it."""


def _is_failed(_: Connection) -> ColumnElement[bool]:
    return SAMPLE_RESULTS.table.c.sample.contains('"conforming":false')


def _is_interdiction(connection: Connection) -> ColumnElement[bool]:
    procedure = DOCUMENTS.table.c.procedure
    spellings = connection.scalars(select(procedure).distinct())
    return procedure.in_(list(filter(is_interdiction, spellings)))


FINDINGS = {
    "failed_since": Finding(SAMPLE_RESULTS, _is_failed, "pmqc"),
    "interdicted_since": Finding(DOCUMENTS, _is_interdiction, "inspections"),
}
"""By the filter that asks for each."""


def with_findings(view: "View", wanted: StationFilter) -> list[list[str]]:
    """For each finding that is asked for, the CNPJs that have it."""
    found = []
    for name, finding in FINDINGS.items():
        if since := iso_date(str(getattr(wanted, name) or "").strip()):
            latest = view.kept(name, partial(_latest_days, view, finding))
            found.append([cnpj for cnpj, day in latest.items() if day >= since])
    return found


def _latest_days(view: "View", finding: Finding) -> dict[str, str]:
    connection, table = view.connection, finding.kind.table
    ids = covered_ids(connection, table, view.generation.number)
    query = select(*table.c["collected_on", "cnpj", "id"]).where(finding.where(connection))
    return {cnpj: day for day, cnpj, id_ in sorted(plain_rows(connection, query)) if id_ in ids}


def missing_source(view: "View", wanted: StationFilter) -> str | None:
    """One that the filters ask about, and of which the directory holds nothing."""
    for name, (kind, _, source) in FINDINGS.items():
        is_asked = getattr(wanted, name) and not view.past
        if is_asked and not covered_ids(view.connection, kind.table, view.generation.number):
            return source
    return None
