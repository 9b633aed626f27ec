"""The state of a workspace: what readers see, and what needs a person."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec
from sqlalchemy import Connection

from postos.directory import review_queue
from postos.directory.head import newest_generation, read_head, read_settings
from postos.directory.inputs import log
from postos.directory.inputs.holds import open_holds
from postos.directory.inputs.kept_rows import KeptRows
from postos.directory.queries.history import PublishedGeneration, generations_before
from postos.directory.queries.view import Reader, View
from postos.domain.errors import RefusedError
from postos.domain.inputs import Input
from postos.domain.places.location import RuleAccuracy, count_pinned, tier_totals
from postos.domain.reports import InputReport
from postos.domain.settings import DirectorySettings
from postos.evidence import rows
from postos.evidence.replacement import in_use
from postos.fetch.transport.throttle import stop_record
from postos.locate.calibrate import FEWEST_TO_PUBLISH
from postos.pipeline import inputs
from postos.pipeline.reading.health import Problem, health
from postos.pipeline.workspace import Workspace
from postos.sources.publishers import SIDE_TABLES

_GENERATIONS_SHOWN = 10
_FIRST_WITH_COURSES = 3
"""Of the versions of the evidence readers."""


class Status(msgspec.Struct, kw_only=True):
    generation: int | None = None
    newest_generation: int | None = None
    rolled_back: bool = False
    stations: int = 0
    pinned: int = 0
    tiers: dict[str, int] = {}
    editions: dict[str, str | None] = {}
    age_s: int | None = None
    source_ages_s: dict[str, int] = {}
    problems: list[Problem] = []
    generations: list[PublishedGeneration] = []
    """The latest ten."""
    evidence: list[InputReport] = []
    """The files in use."""
    settings: DirectorySettings = DirectorySettings()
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
            _add_inputs(report, connection)
            is_published = read_head(connection).generation is not None
        if is_published:
            with Reader(workspace.store).view(needs_stations=False) as view:
                _describe(report, view)
    with _refusal_as_action(report):
        workspace.require_own_store()
    report.actions = _actions(report)
    return report


def quarantined_rows(workspace: Workspace, every_run: bool) -> list[log.QuarantinedRow]:
    """By default, of each UF's current snapshot, whatever is held, and each kind's last file."""
    with workspace.store.read() as connection:
        known = log.all_inputs(connection)
        last_of_kind = {given.kind: given for given in known if given.state != "retracted"}
        current = (*log.latest_snapshots(known).values(), *open_holds(known))
        shown = known if every_run else [*current, *last_of_kind.values()]
        return log.quarantined_rows(connection, {given.id for given in shown})


def _add_inputs(report: Status, connection: Connection) -> None:
    known, used = inputs.current_inputs(connection), in_use(log.all_inputs(connection))
    report.held = [inputs.report(connection, each) for each in known if each.state == "held"]
    report.staged = [inputs.report(connection, each) for each in known if each.state == "staged"]
    by_dataset = sorted(used, key=lambda given: given.scan.dataset)
    report.evidence = [inputs.report(connection, given) for given in by_dataset]
    report.settings = read_settings(connection)
    with _refusal_as_action(report):
        rows.require_rows(used, KeptRows(connection))
    older = [
        given
        for given in used
        if given.scan.dataset in SIDE_TABLES and given.scan.reader_version < _FIRST_WITH_COURSES
    ]
    if older:
        report.actions.append(_what_extracting_again_adds(older))


def _what_extracting_again_adds(older: Sequence[Input]) -> str:
    files = older[0].file + (f" and {len(older) - 1:,} more" if older[1:] else "")
    lacks, gains = "street courses", "`street_distance_m` and the pins found on their street"
    if not all(given.scan.side_rows for given in older):
        lacks, gains = f"census anchors or {lacks}", f"approximate positions, {gains}"
    return (
        f"The evidence from {files} has no {lacks}. Extracting again adds them, and with them "
        f"{gains}: give the CNEFE files to `postos build` once more."
    )


def _about_withheld(rules: Sequence[RuleAccuracy]) -> str:
    matches = sum(rule.matches for rule in rules)
    line = (
        f"Withheld rules leave {matches:,} of their matches as candidates: accept them from "
        "`postos review list`, or see why in `postos accuracy`."
    )
    if any(rule.gated and rule.overall.n < FEWEST_TO_PUBLISH for rule in rules):
        line += " ANP's export or PMQC's samples give rules the points by which they earn pins."
    return line


@contextmanager
def _refusal_as_action(report: Status) -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        report.actions.append(f"{error.cause[0].upper()}{error.cause[1:]}; {error.remedy}.")


def _describe(report: Status, view: View) -> None:
    report.generation, report.rolled_back = view.generation.number, view.head.rolled_back
    report.newest_generation = newest_generation(view.connection)
    report.tiers = tier_totals(view.generation.coverage.values())
    report.stations = sum(report.tiers.values())
    report.pinned = count_pinned(report.tiers)
    report.approximate = {m.method: m.positions for m in view.approximate_accuracy() if m.positions}
    found = health(view)
    report.editions, report.age_s, report.problems = found.editions, found.age_s, found.problems
    report.source_ages_s = found.source_ages_s
    report.generations = generations_before(view.connection, None, _GENERATIONS_SHOWN)[::-1]
    if withheld := [rule for rule in view.accuracy() if rule.matches and not rule.published]:
        report.withheld = {rule.rule: rule.note for rule in withheld}
        report.actions.append(_about_withheld(withheld))
    report.to_review = review_queue.count(view)
    report.in_doubt = review_queue.count_in_doubt(view)


def _actions(report: Status) -> list[str]:
    actions = [
        f"{held.file} is held: {held.note}. Mend the file, or run `postos publish --accept-held`."
        for held in report.held
    ]
    actions += [
        f"The prices are old: {problem.cause}; {problem.remedy}."
        for problem in report.problems
        if problem.kind == "old_prices"
    ]
    if report.staged:
        actions.append(f"{len(report.staged)} staged inputs wait for `postos publish`.")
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
    actions += report.actions
    if report.generation is None and not actions:
        actions.append("Nothing is published yet; run `postos sync` or `postos build FILE`.")
    return actions
