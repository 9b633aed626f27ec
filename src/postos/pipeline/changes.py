"""Compare two generations, or the directory as of two days, and write the result."""

from datetime import date, timedelta
from pathlib import Path

import msgspec

from postos.directory.inputs import runs
from postos.directory.queries.changes import KINDS, Changes, changes_in
from postos.directory.queries.view import Reader
from postos.domain.dates import last_possible_day
from postos.domain.errors import InputError
from postos.domain.filters import StationFilter
from postos.export.delimited import write_rows
from postos.pipeline.workspace import Workspace, utc_now
from postos.runtime.atomic import replacing

_NAMED = ("station_id", "cnpj", "legal_name", "municipality", "uf", "succeeded_by", "moved_m")


def changes(
    workspace: Workspace,
    start: int | str | None,
    end: int | str | None,
    wanted: StationFilter,
    out: Path | None = None,
) -> Changes:
    """A number is a generation, and text an ISO date."""
    if out and (out.is_dir() or out.suffix.lower() not in (".csv", ".json")):
        raise InputError(f"{out} names no format; end it in .csv or .json")
    if not isinstance(start, str) and not isinstance(end, str):
        with Reader(workspace.store).view() as view:
            found = changes_in(view, start, end, wanted)
    elif isinstance(start, int) or isinstance(end, int):
        raise InputError("--from and --to must be two generations or two dates, not one of each")
    else:
        found = _between_days(workspace, start, end or last_possible_day(utc_now()[:10]), wanted)
    if out:
        _write(found, out)
    return found


def _between_days(
    workspace: Workspace, start: str | None, end: str, wanted: StationFilter
) -> Changes:
    from postos.pipeline.past import view_as_of  # slow to import

    start = start or _day_before_edition(workspace, end)
    if start > end:
        raise InputError(f"--from {start} is after --to {end}; give the earlier day first")
    with view_as_of(workspace, end, since=start) as view:
        found = changes_in(view, wanted=wanted)
    return msgspec.structs.replace(found, from_generation=start, to_generation=end)


def _day_before_edition(workspace: Workspace, day: str) -> str:
    """The eve of the edition that stood on that day, so that the last step is compared."""
    with workspace.store.read() as connection:
        editions = [run.edition for run in runs.applied_runs(connection) if run.is_registry]
    standing = max((edition for edition in editions if "" < edition <= day), default=day)
    return (date.fromisoformat(standing) - timedelta(days=1)).isoformat()


def _write(found: Changes, path: Path) -> None:
    if path.suffix.lower() == ".json":
        with replacing(path) as scratch:
            scratch.write_bytes(msgspec.json.format(msgspec.json.encode(found)))
        return
    rows = (
        (
            kind,
            *(getattr(change, name) for name in _NAMED),
            msgspec.json.encode(change.fields).decode() if change.fields else None,
        )
        for kind in KINDS
        for change in getattr(found, kind)
    )
    with replacing(path) as scratch:
        write_rows(scratch, ("change", *_NAMED, "fields"), rows)
