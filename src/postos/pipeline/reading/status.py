"""The state of a workspace: what readers see, and what needs a person."""

from datetime import UTC, datetime

import msgspec

from postos.directory import review_queue
from postos.directory.head import newest_generation, read_head
from postos.directory.inputs import runs
from postos.directory.queries.history import PublishedGeneration, freshness, generations_before
from postos.directory.queries.view import Reader, View
from postos.domain.errors import RefusedError
from postos.domain.places.location import count_pinned, tier_totals
from postos.domain.reports import EvidenceReport, GivenInput, InputReport
from postos.evidence.store import EvidenceStore
from postos.fetch.transport.throttle import stop_record
from postos.pipeline.given_evidence import GivenEvidence, describe_lack
from postos.pipeline.intake import evidence_reports
from postos.pipeline.pairing import require_own_store
from postos.pipeline.summary import future_inputs, input_report
from postos.pipeline.workspace import Workspace

_GENERATIONS_SHOWN = 10


class Status(msgspec.Struct, kw_only=True):
    generation: int | None = None
    newest_generation: int | None = None
    rolled_back: bool = False
    stations: int = 0
    pinned: int = 0
    tiers: dict[str, int] = {}
    editions: dict[str, str | None] = {}
    age_s: int | None = None
    generations: list[PublishedGeneration] = []
    """The latest ten."""
    evidence: tuple[EvidenceReport, ...] = ()
    held: list[InputReport] = []
    staged: list[InputReport] = []
    withheld: dict[str, str] = {}
    """Why each unpublished rule's matches are only candidates."""
    to_review: int = 0
    api_stopped: bool = False
    actions: list[str] = []
    """What a person should do."""
    in_doubt: int = 0
    """Pins with a `location_doubt`."""
    approximate: dict[str, int] = {}
    """Stations without a pin that have an approximate position, by method."""


def status(workspace: Workspace) -> Status:
    report = Status(api_stopped=stop_record(workspace.raw_dir) is not None)
    if workspace.store.exists():
        with workspace.store.read() as connection:
            known = runs.all_runs(connection)
            report.held = [input_report(connection, run) for run in runs.open_holds(known)]
            report.staged = [
                input_report(connection, run) for run in known if run.state == "staged"
            ]
            report.actions = [f"{line}." for line in future_inputs(known)]
            _add_evidence(report, workspace, GivenEvidence(workspace, connection))
            is_published = read_head(connection).generation is not None
        if is_published:
            with Reader(workspace.store).view() as view:
                _describe(report, view)
    else:
        _add_evidence(report, workspace, GivenEvidence(workspace, None))
    try:
        require_own_store(workspace)
    except RefusedError as error:
        report.actions.append(_sentence(str(error)))
    report.actions += _actions(report)
    if older := EvidenceStore(workspace.evidence_dir).without_side_rows():
        files = older[0] + (f" and {len(older) - 1:,} more" if older[1:] else "")
        report.actions.append(
            f"The evidence from {files} has no census anchors. Extracting again adds anchors, and "
            "with them approximate positions: give the CNEFE files to `postos build` once more."
        )
    return report


def quarantined_rows(workspace: Workspace, every_run: bool) -> list[runs.RejectedRow]:
    """By default, of each UF's current snapshot, whatever is held, and each kind's last file."""
    with workspace.store.read() as connection:
        known = runs.all_runs(connection)
        last_of_kind = {
            (run.input_key, run.from_api): run for run in known if run.retraction is None
        }
        current = (*runs.latest_snapshots(known).values(), *runs.open_holds(known))
        shown = known if every_run else [*current, *last_of_kind.values()]
        return runs.rejected_rows(connection, {run.id for run in shown})


def _add_evidence(report: Status, workspace: Workspace, evidence: GivenEvidence) -> None:
    report.evidence = evidence_reports(
        EvidenceStore(workspace.evidence_dir).manifests(evidence.log)
    )
    report.held += [_held_report(given) for given in evidence.inputs() if given.state == "held"]
    # A workspace that has never published only reads the database, and needs no evidence.
    is_writer = not workspace.database_url or workspace.pairing_path.exists()
    if is_writer and (lacking := evidence.lacking()):
        report.actions.append(_sentence(describe_lack(lacking)))


def _held_report(given: GivenInput) -> InputReport:
    return InputReport(
        file=given.file,
        kind=given.kind,
        edition=given.edition,
        partial=False,
        run_id="",
        outcome="held",
        input=given.rows,
        accepted=given.rows,
        duplicates=0,
        quarantined=0,
        reasons={},
        note=given.note,
        id=given.id,
    )


def _sentence(message: str) -> str:
    return f"{message[0].upper()}{message[1:]}."


def _describe(report: Status, view: View) -> None:
    report.generation, report.rolled_back = view.generation.number, view.head.rolled_back
    report.newest_generation = newest_generation(view.connection)
    report.tiers = tier_totals(view.generation.coverage.values())
    report.stations = sum(report.tiers.values())
    report.pinned = count_pinned(report.tiers)
    report.approximate = {m.method: m.positions for m in view.approximate_accuracy() if m.positions}
    report.editions, report.age_s = freshness(view, datetime.now(UTC))
    report.generations = generations_before(view.connection, None, _GENERATIONS_SHOWN)[::-1]
    report.withheld = {r.rule: r.note for r in view.accuracy() if r.matches and not r.published}
    report.to_review = review_queue.count(view)
    report.in_doubt = review_queue.count_in_doubt(view)


def _actions(report: Status) -> list[str]:
    actions = [
        f"{held.file} is held: {held.note}. Mend the file, or run `postos publish --accept-held`."
        for held in report.held
    ]
    if report.staged:
        actions.append(f"{len(report.staged)} staged runs wait for `postos publish`.")
    if report.rolled_back:
        actions.append(
            f"Readers are rolled back to generation {report.generation}; "
            f"`postos publish` moves them to {report.newest_generation}."
        )
    if report.api_stopped:
        actions.append(
            "Requests to ANP's API are stopped; when it is safe, run `postos fetch api --resume`."
        )
    if report.to_review:
        actions.append(f"{report.to_review:,} stations wait in `postos review list`.")
    if report.in_doubt:
        actions.append(f"{report.in_doubt:,} pins are in doubt: `postos review list --in-doubt`.")
    if report.generation is None and not actions:
        actions.append("Nothing is published yet; run `postos sync` or `postos build FILE`.")
    return actions
