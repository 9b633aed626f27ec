"""The transitions that the `[states]` settings infer from the registry, prices and samples.

They are worked out at each publish and only fill a state that nothing recorded has moved, so
turning a setting off, or retracting the evidence, undoes them.
"""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, select

from postos.batch.format import PMQC_KEY
from postos.directory.inputs import acts, counted, prices, runs
from postos.directory.inputs.id_ranges import IdRanges
from postos.directory.inputs.runs import PRICES_KEY
from postos.directory.stations.records import Stations, decode_transitions
from postos.directory.stores import schema
from postos.domain.settings import StateSettings
from postos.domain.states import Transition

OBSERVATION_DAYS = 90

Inferred = Mapping[str, list[Transition]]
"""By CNPJ."""


class _Window(NamedTuple):
    """The days on which an observation proves that a station operates."""

    first: str
    last: str


def infer(stations: Stations, settings: StateSettings, until: str | None = None) -> Inferred:
    steps: list[Transition] = []
    if settings.registry_authorizes:
        steps += _authorizations(stations)
    if settings.observation_proves_operation:
        steps += _operations(stations, until)
    found: dict[str, list[Transition]] = {}
    for step in steps:
        recorded = decode_transitions(stations.records[step.cnpj].transitions)
        if all(other.machine != step.machine for other in recorded):
            found.setdefault(step.cnpj, []).append(step)
    return found


def save(connection: Connection, inferred: Inferred) -> None:
    """They join the log of transitions, which keeps them after they have ceased to count."""
    steps = [step for of_station in inferred.values() for step in of_station]
    steps.sort(key=lambda step: (step.machine, step.effective_on, step.cnpj))
    counted.write(connection, "inferred_transitions", IdRanges.of(acts.log(connection, steps)))


def of_station(connection: Connection, cnpj: str) -> list[Transition]:
    ids = counted.read(connection, "inferred_transitions")
    logged = connection.execute(select(schema.transitions).filter_by(cnpj=cnpj)) if ids else ()
    return [Transition(*values) for id_, *values in logged if id_ in ids]


def _authorizations(stations: Stations) -> Iterator[Transition]:
    """Dated by the authorisation and not by the edition, so that a new day is no new step."""
    listed = [record for record in stations.records.values() if record.in_latest_snapshot]
    stations.load_rows(listed)
    for record in listed:
        row = stations.rows.assertions[record.assertion_id]
        if row.authorization_ref:
            reference = f"authorisation {row.authorization_ref}, in ANP's latest registry snapshot"
            day = row.published_at or record.first_seen
            yield Transition(row.cnpj, "authorization", "authorized", day, "registry", reference)


def _operations(stations: Stations, until: str | None) -> Iterable[Transition]:
    """By each station's latest observation in its window."""
    windows, connection = _windows(stations, until), stations.rows.connection
    if not windows:
        return ()
    earliest = min(window.first for window in windows.values())
    latest: dict[str, Transition] = {}
    for run in runs.applied_runs(connection):
        if run.input_key not in (PRICES_KEY, PMQC_KEY) or run.edition < earliest:
            continue
        for cnpj, day, what in _observations(connection, run):
            window = windows.get(cnpj)
            is_later = cnpj not in latest or day > latest[cnpj].effective_on
            if window and is_later and window.first <= day <= window.last:
                reference = f"{what} in {run.reference}"
                step = Transition(cnpj, "operation", "operating", day, "observation", reference)
                latest[cnpj] = step
    return latest.values()


def _windows(stations: Stations, until: str | None) -> dict[str, _Window]:
    """Around the edition that stands for each station. One with a successor has none."""
    editions = {uf: run.edition for uf, run in runs.latest_snapshots(stations.runs).items()}
    found, margin = {}, timedelta(days=OBSERVATION_DAYS)
    for record in stations.records.values():
        edition = max(record.last_seen, editions.get(record.uf, ""))
        if edition and record.successor_cnpj is None:
            day = date.fromisoformat(edition)
            last = (day + margin).isoformat()
            found[record.cnpj] = _Window((day - margin).isoformat(), min(last, until or last))
    return found


class _Observation(NamedTuple):
    cnpj: str
    day: str
    what: str


def _observations(connection: Connection, run: runs.Run) -> Iterator[_Observation]:
    if run.input_key == PRICES_KEY:
        for price in prices.stored_prices(connection, prices.stated_by(connection, [run])):
            yield _Observation(price.cnpj, price.collected_on, f"price of {price.product}")
        return
    ids, samples = runs.row_ids(connection, [run]), schema.pmqc_samples.c
    between = samples.id.between(min(ids, default=0), max(ids, default=0))
    for row in connection.execute(select(schema.pmqc_samples).where(between).order_by(samples.id)):
        if row.id in ids:
            yield _Observation(row.cnpj, row.observed_at, f"PMQC sample {row.sample_ref}")
