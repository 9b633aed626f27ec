"""What the directory was given and what became of it; taking an input out, and putting it back."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import msgspec
from sqlalchemy import Connection

from postos.directory.head import newest_generation, read_head
from postos.directory.inputs import log
from postos.directory.inputs.holds import open_holds
from postos.directory.queries.changes import count_changes
from postos.directory.queries.view import read_generation
from postos.directory.review_queue import count_reopened
from postos.domain.errors import InputError, NotFoundError
from postos.domain.inputs import Input
from postos.domain.places.location import count_pinned, tier_totals
from postos.domain.reports import CHANGE_KINDS, BuildResult, InputReport, Progress
from postos.evidence.replacement import replaced_ids
from postos.pipeline.basis import published_basis
from postos.pipeline.publishing import Job, apply_waiting, changing, publish
from postos.pipeline.workspace import Workspace, utc_now
from postos.runtime.collector import without_collector
from postos.sources.archives import member_sha256, sha256_of, unwrap
from postos.sources.declaration import join_notes

# Fewer characters could name another input through a slip of the hand.
_MIN_ID_CHARACTERS = 6
_IDS_SHOWN = 5


class RetractResult(BuildResult, frozen=True, kw_only=True):
    named: tuple[InputReport, ...] = ()
    """The inputs that were named, as they now stand."""


def current_inputs(connection: Connection) -> list[Input]:
    """Each once, in the order first given, with `replaced` for those that have given way."""
    known = log.all_inputs(connection)
    replaced = replaced_ids(known) | {
        g.input_id for g in known if g.state == "held" and not g.details.scan
    }
    replaced -= {given.input_id for given in open_holds(known)}
    replaced -= {given.input_id for given in known if given.state == "retracted"}
    return [
        msgspec.structs.replace(given, state="replaced", note="") if id_ in replaced else given
        for id_, given in {given.input_id: given for given in known}.items()
    ]


def list_inputs(workspace: Workspace) -> list[InputReport]:
    if not workspace.store.exists():
        return []
    with workspace.store.read() as connection:
        return [report(connection, given) for given in current_inputs(connection)]


def report(connection: Connection, given: Input, is_repeat: bool = False) -> InputReport:
    reasons = log.rejection_counts(connection, given) if given.quarantined else {}
    note, scan = "" if is_repeat else given.note, given.details.scan
    passed_over = max(0, scan.rows_read - given.rows) if scan else given.details.passed_over
    if reasons and not note:
        first = log.quarantined_rows(connection, [given.id], limit=1)[0]
        note = f"`postos quarantine` lists the rows, such as {first.row_locator}: {first.detail}"
    return InputReport(
        id=given.input_id,
        file=given.file,
        kind=given.kind,
        edition=given.edition or None,
        state=given.state,
        partial=given.partial,
        given_at=given.given_at or None,
        run_id=given.run_id,
        outcome="unchanged" if is_repeat else given.state,
        input=given.rows + passed_over,
        accepted=given.accepted,
        duplicates=given.duplicates,
        quarantined=given.quarantined,
        passed_over=passed_over,
        reasons=reasons,
        note=note or (scan.note if scan else ""),
    )


def summarise(
    job: Job,
    connection: Connection,
    input_ids: Iterable[str] = (),
    repeated: Collection[str] = (),
    notes: Mapping[str, str] = {},
) -> BuildResult:
    """What a job did. Of its inputs, `repeated` were applied before, and `notes` say more."""
    head, made, warnings = read_head(connection), job.new_generations, list(job.warnings)
    coverage = read_generation(connection, head.generation).coverage if head.generation else {}
    tiers = tier_totals(coverage.values())
    known = {given.input_id: given for given in current_inputs(connection)}
    reports = []
    for id_ in dict.fromkeys(input_ids):
        found = report(connection, known[id_], known[id_].state == "applied" and id_ in repeated)
        reports.append(_with_note(found, notes.get(id_, "")))
    if head.rolled_back:
        warnings.append(
            f"readers stay on generation {head.generation} after a rollback; `postos publish` "
            f"moves them to {newest_generation(connection)}"
        )
    if made and (reopened := count_reopened(connection, made[0] - 1, made[-1])):
        warnings.append(
            f"stations queued again, since what their verdicts rested on is gone: {reopened:,}; "
            "`postos review list --reason review_reopened` lists them"
        )
    changes = (
        count_changes(connection, made[0] - 1, made[-1]) if made else dict.fromkeys(CHANGE_KINDS, 0)
    )
    return BuildResult(
        generation=head.generation,
        new_generations=tuple(made),
        changed=bool(made),
        held=any(each.state == "held" for each in reports),
        dry_run=job.is_dry_run,
        stations=sum(tiers.values()),
        pinned=count_pinned(tiers),
        tiers=tiers,
        changes=changes,
        inputs=tuple(each for each in reports if not known[each.id].details.scan),
        evidence=tuple(each for each in reports if known[each.id].details.scan),
        warnings=tuple(warnings),
    )


def _with_note(found: InputReport, more: str) -> InputReport:
    if found.state == "retracted":
        note = (
            f"it was retracted ({found.note}) and stays so; "
            f"`postos reinstate {found.id}` puts it back"
        )
    elif found.state == "replaced":
        note = "not used, since a later file has taken its place"
    else:
        note = join_notes(more, found.note)
    return msgspec.structs.replace(found, note=note)


@without_collector()
def set_retraction(
    workspace: Workspace,
    names: Sequence[str],
    reason: str | None,
    dry_run: bool,
    progress: Progress,
) -> RetractResult:
    """Publish the directory as if these inputs had never been given; with no reason, undo that."""
    if reason is not None and not (reason := " ".join(reason.split())):
        raise InputError("the reason is empty", "say why, for whoever reads `postos inputs` later")
    workspace.store.require()
    with changing(workspace, progress, dry_run) as job:
        with workspace.store.write() as connection:
            before, known = published_basis(connection), current_inputs(connection)
            named = {found.input_id: found for found in (_find(known, name) for name in names)}
            for id_, given in named.items():
                if (given.state == "retracted") == (reason is None):
                    log.record_retraction(connection, id_, reason, utc_now())
            verb = "reinstated" if reason is None else "retracted"
            publish(job, connection, before, f"{verb} {', '.join(g.file for g in named.values())}")
            # What a snapshot was held against may have just come or gone.
            held = open_holds(log.all_inputs(connection))
        apply_waiting(job, [given.id for given in held])
        with workspace.store.read() as connection:
            now = {given.input_id: given for given in current_inputs(connection)}
            released = [given.input_id for given in held if now[given.input_id].state == "applied"]
            result = msgspec.structs.asdict(summarise(job, connection, released))
            return RetractResult(
                **result, named=tuple(report(connection, now[id_]) for id_ in named)
            )


def _find(known: Sequence[Input], name: str) -> Input:
    """By id, by the start of one, by a file's name, or by a path to the very bytes given."""
    start, path = name.strip().lower(), Path(name)
    found = [g for g in known if len(start) >= _MIN_ID_CHARACTERS and g.input_id.startswith(start)]
    found = found or [given for given in known if given.file == name]
    if not found and path.is_file():
        sha256 = sha256_of(path)
        digests = {member_sha256(sha256, source) for source in unwrap(path)} | {sha256}
        found = [given for given in known if given.sha256 in digests]
    if not found and (namesakes := [g.input_id for g in known if g.file == path.name]):
        raise NotFoundError(
            f"{name[-60:]!r} is not a file that was given, or has changed since",
            f"if you mean another {path.name}, give its id: {', '.join(namesakes[-_IDS_SHOWN:])}",
        )
    if not found:
        raise NotFoundError(f"no input has the id {name[:60]!r}", "`postos inputs` lists them")
    if found[1:]:
        raise InputError(
            f"{name[:60]!r} fits {len(found)} inputs", "give an id from `postos inputs`"
        )
    return found[0]
