"""A station's authorization, operation and eligibility, and what may change them."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, NamedTuple

import msgspec

from postos.domain.addresses.address import Address
from postos.domain.errors import RefusedError
from postos.domain.fields import about

Machine = Literal["authorization", "operation", "eligibility"]
Source = Literal["act", "registry", "verification", "observation"]

NEXT_STATES: dict[Machine, dict[str, set[str]]] = {
    "authorization": {
        "unknown": {"authorized", "suspended", "revoked"},
        "authorized": {"suspended", "revoked"},
        "suspended": {"authorized", "revoked"},
        "revoked": set(),
    },
    "operation": {
        "unknown": {"operating", "closed-temporarily", "closed"},
        "operating": {"closed-temporarily", "closed"},
        "closed-temporarily": {"operating", "closed"},
        "closed": set(),
    },
    "eligibility": {
        "pending": {"eligible"},
        "ineligible": {"eligible"},
        "eligible": {"withdrawn"},
        "withdrawn": set(),
    },
}
_RANK: dict[Source, int] = {"observation": 0, "verification": 1, "registry": 2, "act": 3}
_RESUMED = ("authorized", "operating")


class Transition(msgspec.Struct, frozen=True, gc=False):
    cnpj: Annotated[str, about("The station", "11222333000181")]
    machine: Annotated[Machine, about("The field that moved", "authorization")]
    state: Annotated[str, about("Its new value", "suspended")]
    effective_on: Annotated[str, about("From which day", "2026-02-03")]
    source: Annotated[Source, about("The kind of evidence", "act")]
    reference: Annotated[str, about("The act, file or visit", "Despacho 12/2026")]


class States(NamedTuple):
    authorization: str
    operation: str
    eligibility: str


_UNMOVED = States("unknown", "unknown", "pending")


def states_after(history: Sequence[Transition], address: Address) -> States:
    """The states that a station's transitions, in recorded order, lead to."""
    if not history:
        return _UNMOVED
    latest = {step.machine: step.state for step in history}
    authorization = latest.get("authorization", "unknown")
    vouched_for = any(
        step.state in ("authorized", "eligible")
        or (step.source == "verification" and step.state == "operating")
        for step in history
    )
    if latest.get("eligibility") == "withdrawn" or (authorization == "revoked" and vouched_for):
        eligibility = "withdrawn"
    elif authorization in ("suspended", "revoked"):
        eligibility = "ineligible"
    elif vouched_for and (address.street_key or address.site_key):
        eligibility = "eligible"
    else:
        eligibility = "pending"
    return States(authorization, latest.get("operation", "unknown"), eligibility)


def take_in_order(
    steps: Iterable[Transition], address: Address
) -> tuple[list[Transition], dict[Transition, str]]:
    """The steps that take effect, by date and the registry's first, and why the others do not."""
    taken: list[Transition] = []
    refusals = {}
    for step in sorted(steps, key=lambda step: (step.effective_on, step.source != "registry")):
        if step.source == "registry" and states_after(taken, address).authorization == step.state:
            continue
        try:
            check_transition(step, taken, address)
            taken.append(step)
        except RefusedError as error:
            refusals[step] = str(error)
    return taken, refusals


def check_transition(step: Transition, history: Sequence[Transition], address: Address) -> None:
    """Raise RefusedError, with the reason, unless the step may follow the history."""
    if not step.reference:
        raise RefusedError("it is unsourced: the reference is empty")
    if step.source == "verification" and step.machine == "authorization":
        raise RefusedError("only an official act can change an authorization")
    state = getattr(states_after(history, address), step.machine)
    if step.state != state and step.state not in NEXT_STATES[step.machine][state]:
        raise RefusedError(f"{step.machine} cannot go from {state} to {step.state}")
    earlier = [other for other in history if other.machine == step.machine]
    if earlier and step.state != state:
        _check_precedence(step, earlier[-1])
    if earlier and step.effective_on < earlier[-1].effective_on:
        raise RefusedError(f"it is older than the evidence of {earlier[-1].effective_on}")
    if step.state == "eligible" and states_after([*history, step], address)[2] != "eligible":
        raise RefusedError("eligibility needs a street address and no suspension or revocation")


def _check_precedence(step: Transition, last: Transition) -> None:
    outranked = _RANK[step.source] < _RANK[last.source]
    standing = f"the {last.source} of {last.effective_on} says {last.state}"
    if step.effective_on == last.effective_on and (
        outranked or step.source == last.source == "registry"
    ):
        raise RefusedError(f"{standing} on the same day")
    if outranked and step.state in _RESUMED:
        raise RefusedError(f"{standing}, and a {step.source} cannot lift that")
