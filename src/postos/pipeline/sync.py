"""The daily job: fetch, then build from whatever arrived whole."""

from dataclasses import replace
from pathlib import Path

import msgspec

from postos.domain.reports import BuildResult, Failure
from postos.fetch.raw import RawStore
from postos.fetch.transport import Network
from postos.pipeline.build import BuildInput, BuildOptions, build
from postos.pipeline.sync_content import cause_of
from postos.pipeline.sync_fetch import FetchRequest, Listener, SourceReport, by_hand, fetch
from postos.pipeline.workspace import Workspace

_SEARCHED_FOR_STATIONS = ("cnefe", "receita")


class SyncResult(msgspec.Struct, frozen=True):
    sources: list[SourceReport]
    build: BuildResult | None
    """None if no source gave anything to build from."""


def sync(
    workspace: Workspace,
    request: FetchRequest,
    options: BuildOptions,
    listener: Listener,
    network: Network | None = None,
) -> SyncResult:
    """A source that failed is left out of the build, so the directory keeps what it had of it."""
    # Held throughout, so that neither `prune` nor a second sync comes between the two halves.
    with workspace.lock(listener.progress):
        reports = fetch(workspace, request, listener, network)
        inputs = [
            BuildInput(Path(path), report.edition_for_build)
            for report in reports
            for path in report.paths
        ]
        if not inputs:
            return SyncResult(reports, None)
        result = build(workspace, inputs, replace(options, keep_going=True), listener.progress)
        raw = RawStore(workspace.raw_dir)
        return SyncResult([_after_build(raw, report, result) for report in reports], result)


def _after_build(raw: RawStore, report: SourceReport, result: BuildResult) -> SourceReport:
    failure = _failure_of(report, result)
    if failure is None:
        return report
    if report.source in _SEARCHED_FOR_STATIONS and not result.stations:
        # The gigabytes are sound and stay; there was only no station to search them for.
        return SourceReport(report.source, report.key, "failed", error=failure.message)
    raw.reject([Path(path) for path in report.paths])
    return SourceReport(
        report.source,
        report.key,
        "failed",
        raw.last_good_edition(report.source, report.key),
        error=f"{cause_of(failure.message)}; try again later, or {by_hand(report.source)}",
    )


def _failure_of(report: SourceReport, result: BuildResult) -> Failure | None:
    paths = set(report.paths)
    return next((failure for failure in result.failures if paths & set(failure.paths)), None)
