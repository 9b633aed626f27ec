"""Tables of acts, as runs, and the log of every transition that was recorded or took effect."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import astuple
from sqlalchemy import Connection, select

from postos.directory.inputs import runs
from postos.directory.inputs.id_ranges import IdRanges
from postos.directory.inputs.runs import Run
from postos.directory.inputs.staging import add_run, intern
from postos.directory.stores import schema
from postos.domain.states import Transition

ACTS_KEY = "acts"


def stage(
    connection: Connection, steps: Sequence[Transition], file_name: str, loaded_at: str
) -> Run:
    """The run of a table. One with the same acts, however it was saved, is the same run."""
    ids = set(log(connection, steps))
    content = repr(sorted(set(map(astuple, steps))))
    run_id = str(uuid.uuid5(uuid.NAMESPACE_OID, content))
    if not any(run.run_id == run_id for run in runs.staged_runs(connection)):
        add_run(
            connection,
            run_id=run_id,
            input_key=ACTS_KEY,
            manifest_sha256="",
            reference=file_name,
            source_sha256="",
            edition=max(step.effective_on for step in steps),
            loaded_at=loaded_at,
            input=len(steps),
            accepted=len(ids),
            duplicates=len(steps) - len(ids),
            quarantined=0,
            row_ids=IdRanges.of(ids).to_json(),
        )
    return next(run for run in runs.all_runs(connection) if run.run_id == run_id)


def log(connection: Connection, steps: Iterable[Transition]) -> list[int]:
    """Append the steps that the log lacks, and give every step's id."""
    rows = list(map(astuple, steps))
    return intern(connection, schema.transitions, rows, len(Transition.__struct_fields__))


def by_station(connection: Connection, known: Iterable[Run]) -> dict[str, list[Transition]]:
    """The acts of these runs, in the order in which they were first recorded."""
    ids = runs.row_ids(connection, (run for run in known if run.input_key == ACTS_KEY))
    columns, found = schema.transitions.c, defaultdict(list)
    recorded = select(schema.transitions).where(columns.source != "registry").order_by(columns.id)
    for id_, *values in connection.execute(recorded) if ids else ():
        if id_ in ids:
            step = Transition(*values)
            found[step.cnpj].append(step)
    return found
