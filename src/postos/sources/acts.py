"""A user's table of official acts and operator verifications."""

from typing import NamedTuple

from postos.domain.dates import iso_date, refuse_future, refuse_swapped_dates
from postos.domain.errors import InputError
from postos.domain.identity.cnpj import parse_cnpj
from postos.domain.states import NEXT_STATES, Machine, Source, Transition
from postos.domain.text import fold
from postos.sources.archives import SourceFile
from postos.sources.declaration import tidy
from postos.sources.layouts import Layout, Table

LAYOUT = Layout(
    "a table of acts (cnpj, kind, new_state, date, reference)",
    (
        "cnpj",
        "kind|tipo",
        "new_state|state|novo_estado|estado",
        "date|data",
        "reference|referencia",
    ),
)
_SOURCES: dict[str, Source] = {
    "act": "act",
    "ato": "act",
    "authorization": "act",
    "operation": "act",
    "eligibility": "verification",
    "verification": "verification",
    "operator-verification": "verification",
    "verificacao": "verification",
}
_MACHINES: dict[str, Machine] = {
    state: machine for machine, states in NEXT_STATES.items() for state in states
}


class Acts(NamedTuple):
    steps: list[tuple[str, Transition]]
    """Each with its row's locator."""
    problems: list[str]
    note: str


def read_acts(source: SourceFile, encoding: str | None, today: str) -> Acts:
    dates = set()
    table = Table(source, [LAYOUT], encoding)
    acts = Acts([], [], table.note)
    for row in table.rows():
        dates.add(row.values[3])
        try:
            if row.fault:
                raise InputError(row.fault.detail)
            step = _transition(*row.values)
            refuse_future(step.effective_on, today, "the date")
            acts.steps.append((row.locator, step))
        except InputError as error:
            acts.problems.append(f"{row.locator}: {error}")
    refuse_swapped_dates([dates], source.name)
    return acts


def _transition(
    cnpj: str, kind_text: str, state_text: str, date: str, reference: str
) -> Transition:
    kind, state = (fold(text).lower().replace(" ", "-") for text in (kind_text, state_text))
    state = "eligible" if state in ("verified", "operator-verified") else state
    if kind not in _SOURCES:
        raise InputError(f"kind {kind_text[:40]!r} is not one of {', '.join(_SOURCES)}")
    if state not in _MACHINES:
        raise InputError(f"state {state_text[:40]!r} is not one of {', '.join(_MACHINES)}")
    if kind in NEXT_STATES and _MACHINES[state] != kind:
        raise InputError(f"{state} is not a state of {kind}")
    if not date:
        raise InputError("the date is empty")
    return Transition(
        parse_cnpj(cnpj),
        _MACHINES[state],
        state,
        iso_date(date),
        _SOURCES[kind],
        tidy(reference),
    )
