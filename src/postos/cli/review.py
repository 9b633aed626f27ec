"""`review list|accept|reject|suggest` and `check-capture`."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from postos.cli import options as opt
from postos.cli.present import name_and_city, print_json, print_table, say, warn
from postos.domain.filters import StationFilter

if TYPE_CHECKING:
    from postos.domain.station import Station
    from postos.pipeline.review import BulkAcceptance, ReviewItem

_YEAR_S = 365 * 86_400

Reviewer = Annotated[str, typer.Option(metavar="NAME", help="Who answers for this.")]
Evidence = Annotated[str, typer.Option(metavar="TEXT", help="How you know; kept in the log.")]
CandidateKey = Annotated[
    str | None, typer.Option(metavar="KEY", help="As `show` lists it; else the pin or the best.")
]
OwnLatitude = Annotated[float | None, get_args(opt.Latitude)[1]]
OwnLongitude = Annotated[float | None, get_args(opt.Longitude)[1]]

commands = typer.Typer(rich_markup_mode=None, help="Work through the queue of locations to review.")


@commands.command("list")
@opt.with_filters(but=("product", "min_quality", "current", "all"))
def list_queue(
    workspace: opt.WorkspaceOption = None,
    *,
    wanted: StationFilter,
    withheld: Annotated[
        bool, typer.Option("--withheld", help="Also the matches of withheld rules.")
    ] = False,
    limit: opt.Limit = None,
    after: opt.After = None,
    as_json: opt.JsonOption = False,
) -> None:
    """List the stations that wait for a reviewer, with the reasons."""
    from postos.pipeline import review

    with opt.open_workspace(workspace) as place:
        items = review.queue(place, wanted, limit, after, withheld=withheld)
    if as_json:
        print_json(items)
    elif items:
        header = ("CNPJ", "NAME", "CITY", "TIER", "WHY", "CANDIDATES (FROM PIN)")
        print_table(header, map(_cells, items))
    else:
        say("No station waits for review.")


@commands.command()
def accept(
    reviewer: Reviewer,
    key: Annotated[str | None, typer.Argument(metavar="CNPJ|ID", help="The station.")] = None,
    all_l1: Annotated[bool, typer.Option("--all-l1", help="Every queued L1 match.")] = False,
    candidate: CandidateKey = None,
    lat: OwnLatitude = None,
    lon: OwnLongitude = None,
    evidence: Evidence = "",
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Mark a station's location as reviewed.

    It needs a candidate of another source family within 150 m, or --evidence.
    A point of your own (--lat, --lon) always needs --evidence.
    """
    from postos.pipeline import review

    if (lat is None) != (lon is None):
        raise typer.BadParameter("--lat and --lon go together")
    point = None if lat is None or lon is None else (lat, lon)
    if all_l1 == (key is not None) or (all_l1 and (candidate or point)):
        raise typer.BadParameter("name one station, or give --all-l1 with no candidate or point")
    with opt.open_workspace(workspace) as place:
        if key is None:
            _report_bulk(review.accept_all_l1(place, reviewer=reviewer, evidence=evidence), as_json)
            return
        station = review.accept(
            place, key, reviewer=reviewer, candidate=candidate, point=point, evidence=evidence
        )
    _report("Accepted", station, as_json)


@commands.command()
def reject(
    key: opt.StationKey,
    reviewer: Reviewer,
    candidate: CandidateKey = None,
    evidence: Evidence = "",
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Bar a point from being a station's pin, until its address changes."""
    from postos.pipeline import review

    with opt.open_workspace(workspace) as place:
        station = review.reject(
            place, key, reviewer=reviewer, candidate=candidate, evidence=evidence
        )
    _report("Rejected", station, as_json)


@commands.command()
def suggest(
    key: opt.StationKey,
    reviewer: Reviewer,
    lat: opt.Latitude,
    lon: opt.Longitude,
    evidence: Evidence = "",
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Propose a point, which stays private until it is accepted."""
    from postos.pipeline import review

    with opt.open_workspace(workspace) as place:
        candidate = review.suggest(
            place, key, reviewer=reviewer, point=(lat, lon), evidence=evidence
        )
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
        float | None, typer.Option(metavar="SECONDS", help="Of the fix; else it is new.")
    ] = None,
    taken_at: Annotated[
        datetime | None, typer.Option(parser=_instant, metavar="TIME", help="Of the fix, RFC 3339.")
    ] = None,
    mocked: Annotated[bool, typer.Option("--mocked", help="The device flags it as fake.")] = False,
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Check that a device's fix is within 150 m of a reviewed station."""
    from postos.directory.queries.view import Reader
    from postos.domain import capture

    if age is not None and (taken_at or not abs(age) <= 100 * _YEAR_S):
        raise typer.BadParameter("give either --taken-at, or --age as a number of seconds")
    now = datetime.now(UTC)
    fix = capture.Fix(lat, lon, accuracy, taken_at or now - timedelta(seconds=age or 0), mocked)
    with opt.open_workspace(workspace) as place, Reader(place.store).view() as view:
        result = capture.check_capture(view.get(key).station, fix, now)
    if as_json:
        print_json(result)
    else:
        gap = "" if result.distance_m is None else f", {result.distance_m:,.1f} m from the pin"
        say(f"{'Passed' if result.passed else 'Failed'}: {result.reason}{gap}.")
    if not result.passed:
        raise typer.Exit(opt.EXIT_FAILED)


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
    elif station.latitude is None:
        say(f"{verdict}. {station.cnpj} has no pin.")
    else:
        say(
            f"{verdict}. {station.cnpj} is {station.location_quality} at {station.latitude}, "
            f"{station.longitude} ({station.location_source})."
        )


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
