"""`review list|accept|reject|suggest|undo|log` and `check-capture`."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from postos.cli import options as opt
from postos.cli.present import counted, name_and_city, print_json, print_table, say, warn
from postos.domain.filters import StationFilter

if TYPE_CHECKING:
    from postos.directory.review_queue import ReviewItem
    from postos.domain.places.review import LogEntry
    from postos.domain.station import Station
    from postos.pipeline.review import BulkAcceptance, Rejected

_YEAR_S = 365 * 86_400
_HOW_TO_GIVE_A_POINT = "give either --point, or --lat and --lon"

Reviewer = Annotated[str, typer.Option(metavar="NAME", help="Who answers for this.")]
Evidence = Annotated[str, typer.Option(metavar="TEXT", help="How you know; kept in the log.")]
CandidateKey = Annotated[
    str | None, typer.Option(metavar="KEY", help="As `show` lists it; else the pin or the best.")
]
Revision = Annotated[
    str | None,
    typer.Option(
        metavar="TEXT", help="The station's, as you saw it. Needed to overrule a colleague."
    ),
]
PastedPoint = Annotated[
    str | None,
    typer.Option(
        "--point", metavar="LAT,LON", help="As pasted from a map, in place of --lat and --lon."
    ),
]

commands = typer.Typer(rich_markup_mode=None, help="Work through the queue of locations to review.")


@commands.command("list")
@opt.with_filters(but=("product", "min_quality", "current", "all"))
def list_queue(
    workspace: opt.WorkspaceOption = None,
    *,
    wanted: StationFilter,
    reason: Annotated[
        list[str] | None, typer.Option(help="Only these reasons, such as far_from_match.")
    ] = None,
    withheld: Annotated[bool, typer.Option(help="List the matches of withheld rules.")] = True,
    limit: opt.Limit = None,
    after: opt.After = None,
    as_json: opt.JsonOption = False,
) -> None:
    """List the stations that wait for a reviewer, worst first, with the reasons."""
    from postos.directory import review_queue

    asked = review_queue.QueueFilter(wanted, reason or (), withheld)
    with opt.open_view(workspace) as view:
        page = review_queue.page(view, asked, limit, after)
        items = review_queue.review_items(view, page.cnpjs)
    if as_json:
        print_json(items)
    elif items:
        header = ("CNPJ", "NAME", "CITY", "TIER", "WHY", "CANDIDATES (FROM PIN)")
        print_table(header, map(_cells, items))
        say(f"{len(items):,} of {page.total:,} waiting. By reason: {counted(page.by_reason)}.")
    else:
        say("No station waits for review.")


@commands.command()
def accept(
    reviewer: Reviewer,
    key: Annotated[str | None, typer.Argument(metavar="CNPJ|ID", help="The station.")] = None,
    all_l1: Annotated[bool, typer.Option("--all-l1", help="Every queued L1 match.")] = False,
    candidate: CandidateKey = None,
    lat: opt.OptionalLatitude = None,
    lon: opt.OptionalLongitude = None,
    pasted: PastedPoint = None,
    evidence: Evidence = "",
    revision: Revision = None,
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Mark a station's location as reviewed.

    It needs a candidate of another source family within 150 m, or --evidence.
    A point of your own, or a suggested one, always needs --evidence.
    """
    from postos.pipeline import review

    point = _point(lat, lon, pasted)
    if all_l1 == (key is not None) or (all_l1 and (candidate or point or revision)):
        raise typer.BadParameter("name one station, or give --all-l1 with no point or revision")
    with opt.open_workspace(workspace) as opened:
        if key is None:
            _report_bulk(review.accept_all_l1(opened, reviewer, evidence), as_json)
        else:
            said = review.Submission(key, reviewer, evidence, revision)
            _report("Accepted", review.accept(opened, said, candidate, point), as_json)


@commands.command()
def reject(
    key: opt.StationKey,
    reviewer: Reviewer,
    candidate: CandidateKey = None,
    evidence: Evidence = "",
    revision: Revision = None,
    dry_run: opt.DryRun = False,
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Bar a point from being a station's pin, until its address changes."""
    from postos.pipeline import review

    said = review.Submission(key, reviewer, evidence, revision)
    with opt.open_workspace(workspace) as opened:
        result = review.reject(opened, said, candidate, dry_run)
    if as_json:
        print_json(result if dry_run else result.station)
    else:
        _report_rejection(result, dry_run)


@commands.command()
def undo(
    key: opt.StationKey,
    reviewer: Reviewer,
    evidence: Evidence = "",
    revision: Revision = None,
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Take back a station's last verdict; the one before it counts again.

    A colleague's verdict needs --revision.
    """
    from postos.pipeline import review

    with opt.open_workspace(workspace) as opened:
        station, verdict = review.undo(opened, review.Submission(key, reviewer, evidence, revision))
    _report(f"Undone: {verdict}", station, as_json)


@commands.command()
def log(
    key: Annotated[str | None, typer.Argument(metavar="CNPJ|ID", help="Else all.")] = None,
    reviewer: Annotated[str | None, typer.Option(metavar="NAME", help="Only theirs.")] = None,
    limit: opt.Limit = None,
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Say who accepted, rejected, suggested and undid what, newest first."""
    from postos.directory import review_log
    from postos.directory.queries.view import checked_limit
    from postos.directory.review_queue import review_item

    with opt.open_view(workspace) as view:
        item = review_item(view, key)[0] if key else None
        cnpj = item.cnpj if item else None
        entries = review_log.latest(view.connection, cnpj, reviewer, checked_limit(limit), None)
    if as_json:
        print_json(entries)
        return
    if entries:
        header = ("ID", "WHEN", "REVIEWER", "CNPJ", "ACTION", "CANDIDATE", "EVIDENCE")
        print_table(header, map(_log_cells, entries))
    else:
        say("The log has no such entry.")
    if item:
        say(f"{item.cnpj} is at revision {item.revision}.")


@commands.command()
def suggest(
    key: opt.StationKey,
    reviewer: Reviewer,
    lat: opt.OptionalLatitude = None,
    lon: opt.OptionalLongitude = None,
    pasted: PastedPoint = None,
    evidence: Evidence = "",
    revision: Revision = None,
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Propose a point, which stays private until it is accepted."""
    from postos.pipeline import review

    point = _point(lat, lon, pasted)
    if point is None:
        raise typer.BadParameter(_HOW_TO_GIVE_A_POINT)
    said = review.Submission(key, reviewer, evidence, revision)
    with opt.open_workspace(workspace) as opened:
        candidate = review.suggest(opened, said, point)
    if as_json:
        print_json({"candidate": candidate})
    else:
        say(f"Suggested as {candidate}; only `postos review list` shows it until it is accepted.")


def _instant(text: str) -> datetime:
    try:
        instant = datetime.fromisoformat(text.strip())
    except ValueError:
        instant = None
    if instant is None or instant.utcoffset() is None:
        raise typer.BadParameter("write a time with its offset, such as 2026-03-01T09:30:00-03:00")
    return instant


def check_capture(
    key: opt.StationKey,
    lat: opt.Latitude,
    lon: opt.Longitude,
    accuracy: Annotated[float, typer.Option(metavar="METRES", help="As the device states it.")],
    age: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Of the fix; or give --taken-at.")
    ] = None,
    taken_at: Annotated[
        datetime | None, typer.Option(parser=_instant, metavar="TIME", help="Of the fix, RFC 3339.")
    ] = None,
    mocked: Annotated[bool, typer.Option("--mocked", help="The device flags it as fake.")] = False,
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Check that a device's fix is within 150 m of a reviewed station."""
    from postos.domain.places import review

    if (age is None) == (taken_at is None) or not abs(age or 0) <= 100 * _YEAR_S:
        raise typer.BadParameter("give the fix's time as either --taken-at, or --age in seconds")
    now = datetime.now(UTC)
    fix = review.Fix(lat, lon, accuracy, taken_at or now - timedelta(seconds=age or 0), mocked)
    with opt.open_view(workspace) as view:
        result = review.check_capture(view.get(key).station, fix, now)
    if as_json:
        print_json(result)
    else:
        gap = "" if result.distance_m is None else f", {result.distance_m:,.1f} m from the pin"
        say(f"{'Passed' if result.passed else 'Failed'}: {result.reason}{gap}.")
    if not result.passed:
        raise typer.Exit(opt.EXIT_FAILED)


def _point(
    latitude: float | None, longitude: float | None, pasted: str | None
) -> tuple[float, float] | None:
    from postos.domain.text import parse_point

    if latitude is None and longitude is None:
        return None if pasted is None else opt.parsed(pasted, parse_point, "--point")
    if latitude is None or longitude is None or pasted is not None:
        raise typer.BadParameter(_HOW_TO_GIVE_A_POINT)
    return latitude, longitude


def _log_cells(entry: "LogEntry") -> tuple[object, ...]:
    action = entry.action + (f" (undone by {entry.undone_by})" if entry.undone_by else "")
    said = action, entry.candidate.key, entry.evidence or None
    return entry.id, entry.recorded_at, entry.reviewer, entry.cnpj, *said


def _cells(item: "ReviewItem") -> tuple[object, ...]:
    candidates = ", ".join(
        each.key + (f" ({each.distance_m:,.0f} m)" if each.distance_m else "")
        for each in item.candidates
    )
    name, city = name_and_city(item)
    return item.cnpj, name, city, item.tier, ", ".join(item.review_reasons), candidates or None


def _report(verdict: str, station: "Station", as_json: bool) -> None:
    if as_json:
        print_json(station)
    else:
        say(f"{verdict}. {_location(station)}")


def _location(station: "Station") -> str:
    if station.latitude is None:
        return f"{station.cnpj} has no pin."
    return (
        f"{station.cnpj} is {station.location_quality} at {station.latitude}, "
        f"{station.longitude} ({station.location_source})."
    )


def _report_rejection(result: "Rejected", dry_run: bool) -> None:
    verdict = f"Nothing was kept. With {result.rejected.key} rejected:" if dry_run else "Rejected."
    say(f"{verdict} {_location(result.station)}")
    if result.pin and result.rejected.outcome == "pin":
        say(f"{result.pin.key} takes its place as the pin, {result.moved_m:,.1f} m away.")
    for other in result.others:
        say(f"Also changed: {_location(other)}")
    if not dry_run:
        say(f"`postos review undo {result.station.cnpj}` takes this back.")


def _report_bulk(result: "BulkAcceptance", as_json: bool) -> None:
    for cnpj, reason in result.refused.items():
        warn(f"{cnpj} stays in the queue: {reason}")
    if as_json:
        print_json(result)
    else:
        say(
            f"Accepted {len(result.accepted):,} L1 matches; "
            f"readers see generation {result.generation}."
        )
