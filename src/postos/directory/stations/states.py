"""The log of transitions: recorded acts, and what the `[states]` settings infer.

Inferred ones are worked out at each publish and only fill a state that nothing recorded has moved,
so turning a setting off, or retracting the evidence, undoes them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, select

from postos.directory.head import covered_by
from postos.directory.inputs import log, observations
from postos.directory.inputs.log import IdRanges
from postos.directory.stations.records import Stations, decode_transitions, log_transitions
from postos.directory.stores import schema
from postos.domain.inputs import Input
from postos.domain.settings import StateSettings
from postos.domain.states import Transition

OBSERVATION_DAYS = 90

Inferred = Mapping[str, list[Transition]]
"""By CNPJ."""

# Of the kinds that show a station at work, what a row's fourth or fifth column names.
_SIGHTINGS = {
    observations.PUMP_PRICES: "price of {3}",
    observations.SAMPLE_POINTS: "PMQC sample {4}",
}


class _Window(NamedTuple):
    """The days on which an observation proves that a station operates."""

    first: str
    last: str


def infer(
    stations: Stations, inputs: Sequence[Input], settings: StateSettings, until: str | None = None
) -> Inferred:
    steps: list[Transition] = []
    if settings.registry_authorizes:
        steps += _authorizations(stations)
    if settings.observation_proves_operation:
        steps += _operations(stations, inputs, until)
    found: dict[str, list[Transition]] = {}
    for step in steps:
        recorded = decode_transitions(stations.records[step.cnpj].transitions)
        if all(other.machine != step.machine for other in recorded):
            found.setdefault(step.cnpj, []).append(step)
    return found


def log_inferred(connection: Connection, inferred: Inferred) -> IdRanges:
    """They join the log of transitions, which keeps them after they have ceased to count."""
    steps = [step for of_station in inferred.values() for step in of_station]
    steps.sort(key=lambda step: (step.machine, step.effective_on, step.cnpj))
    return IdRanges.of(log_transitions(connection, steps))


def inferred_of(connection: Connection, cnpj: str, generation: int) -> list[Transition]:
    table = schema.transitions
    query = select(table).filter_by(cnpj=cnpj).where(covered_by(table, generation))
    return [Transition(*row[1:]) for row in connection.execute(query.order_by(table.c.id))]


def _authorizations(stations: Stations) -> Iterator[Transition]:
    """Dated by the authorisation and not by the edition, so that a new day is no new step."""
    listed = [record for record in stations.records.values() if record.in_latest_snapshot]
    stations.load_rows(listed)
    for record in listed:
        row = stations.rows.assertions[record.assertion_id]
        if row.authorization_ref:
            reference = f"authorisation {row.authorization_ref}, in ANP's latest registry snapshot"
            day = row.authorized_on or record.first_seen
            yield Transition(row.cnpj, "authorization", "authorized", day, "registry", reference)


def _operations(
    stations: Stations, inputs: Sequence[Input], until: str | None
) -> Iterable[Transition]:
    """By each station's latest observation in its window."""
    windows, connection = _windows(stations, until), stations.rows.connection
    earliest = min((window.first for window in windows.values()), default="")
    recent = [given for given in inputs if windows and given.edition >= earliest]
    latest: dict[str, Transition] = {}
    for given, kind in ((g, kind) for g in recent for kind in _SIGHTINGS):
        ids = observations.standing(connection, kind, [given])
        for row in observations.read(connection, kind, ids):
            window, cnpj, day = windows.get(row[1]), row[1], row[2]
            is_later = cnpj not in latest or day > latest[cnpj].effective_on
            if window and is_later and window.first <= day <= window.last:
                reference = f"{_SIGHTINGS[kind].format(*row)} in {given.file}"
                step = Transition(cnpj, "operation", "operating", day, "observation", reference)
                latest[cnpj] = step
    return latest.values()


def _windows(stations: Stations, until: str | None) -> dict[str, _Window]:
    """Around the edition that stands for each station. One with a successor has none."""
    editions = {uf: s.edition for uf, s in log.latest_snapshots(stations.inputs).items()}
    found, margin = {}, timedelta(days=OBSERVATION_DAYS)
    for record in stations.records.values():
        edition = max(record.last_seen, editions.get(record.uf, ""))
        if edition and record.successor_cnpj is None:
            day = date.fromisoformat(edition)
            last = (day + margin).isoformat()
            found[record.cnpj] = _Window((day - margin).isoformat(), min(last, until or last))
    return found
