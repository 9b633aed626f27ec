"""`status`, `quarantine`, `doctor` and `accuracy`: how the directory stands."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from postos.cli import options as opt
from postos.cli.build import print_input
from postos.cli.present import print_json, print_table, say, text_of, warn

if TYPE_CHECKING:
    from postos.domain.places.location import ErrorSummary
    from postos.export.accuracy import AccuracyReport
    from postos.pipeline.reading.status import Status

_RULE_HEADER = ("RULE", "MATCHES", "N", "P50 (M)", "P95 (M)", "MAX (M)", "% <=150 M", "PUBLISHED")
_METHOD_HEADER = ("APPROXIMATE", "POSITIONS", "N", "P50 (M)", "P95 (M)", "MAX (M)", "% <=150 M")


def status(
    workspace: opt.WorkspaceOption = None,
    max_age: Annotated[
        timedelta | None,
        typer.Option(parser=opt.duration, metavar="AGE", help="Fail if older, as 36h, or held."),
    ] = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Show editions, generations, coverage, and what needs attention."""
    from postos.pipeline.reading import status as step

    with opt.open_workspace(workspace) as opened:
        report = step.status(opened)
    (print_json if as_json else _print_status)(report)
    if max_age is None:
        return
    limit_s = max_age.total_seconds()
    faults = [
        f"{problem.cause}; {problem.remedy}"
        for problem in report.problems
        # The survey is weekly, so prices have a limit of their own, unless this one is longer.
        if problem.kind != "old_prices" or report.source_ages_s["prices"] > limit_s
    ]
    if report.age_s is None or report.age_s > limit_s:
        faults.insert(0, f"the data is stale: {_age(report.age_s)}; run `postos sync`")
    for fault in faults:
        warn(fault, "error")
    if faults:
        raise typer.Exit(opt.EXIT_FAILED)


def quarantine(
    workspace: opt.WorkspaceOption = None,
    every_run: Annotated[bool, typer.Option("--all", help="Of every file ever loaded.")] = False,
    as_json: opt.JsonOption = False,
) -> None:
    """List the rejected rows of the latest files, with reasons."""
    from postos.pipeline.reading.status import quarantined_rows

    with opt.open_workspace(workspace) as opened:
        rows = quarantined_rows(opened, every_run)
    if as_json:
        print_json(rows)
    elif rows:
        cells = ((row.row_locator, row.reason, row.cnpj, row.detail) for row in rows)
        print_table(("ROW", "REASON", "CNPJ", "DETAIL"), cells)
    else:
        say("No row is quarantined.")


def _print_status(report: "Status") -> None:
    if report.generation is not None:
        say(
            f"Generation {report.generation}: {report.stations:,} stations, {report.pinned:,} "
            f"pinned ({report.pinned / max(report.stations, 1):.1%}); {_age(report.age_s)}."
        )
        say("Tiers: " + ", ".join(f"{tier} {count:,}" for tier, count in report.tiers.items()))
        if report.approximate:
            methods = ", ".join(f"{name} {count:,}" for name, count in report.approximate.items())
            say(f"Approximate positions: {sum(report.approximate.values()):,} ({methods})")
        ufs = defaultdict(list)
        for uf, edition in report.editions.items():
            ufs[edition or "undated"].append(uf)
        for day, names in sorted(ufs.items()):
            say(f"Edition {day}: {' '.join(names)}")
        say()
        rows = ((text_of(g.number), g.published_at, g.cause) for g in report.generations)
        print_table(("GENERATION", "PUBLISHED", "FROM"), rows)
    if report.evidence:
        say()
        for evidence in report.evidence:
            print_input(evidence)
    notes = [f"The directory keeps the setting {line}." for line in report.settings.changed()]
    if report.generation is not None and notes + report.actions:
        say()
    for line in notes + report.actions:
        say(line)


def _age(age_s: int | None) -> str:
    if age_s is None:
        return "its age is unknown"
    hours = age_s / 3600
    return f"{hours:.1f} hours old" if hours < 72 else f"{hours / 24:,.0f} days old"


def doctor(
    workspace: opt.WorkspaceOption = None,
    network: Annotated[bool, typer.Option("--network", help="Also ask each publisher.")] = False,
    as_json: opt.JsonOption = False,
) -> None:
    """Check the workspace, the store and the settings, and say how to mend what fails."""
    from postos.pipeline.reading.doctor import diagnose

    with opt.open_workspace(workspace) as opened:
        diagnosis = diagnose(opened, ask_publishers=network)
    if as_json:
        print_json(diagnosis)
    else:
        say(", ".join(f"{name} {version}" for name, version in diagnosis.versions.items()))
        rows: list[tuple[str, str, str]] = []
        for check in diagnosis.checks:
            rows.append((check.name, check.state, check.detail))
            if check.remedy:
                rows.append(("", "", f"Remedy: {check.remedy}"))
        print_table(("CHECK", "STATE", "DETAIL"), rows)
        if not network:
            say("No publisher was asked; add --network for that.")
    if not diagnosis.ok:
        raise typer.Exit(opt.EXIT_FAILED)


def accuracy(
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Also write one page with charts."),
    ] = None,
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Show each rule's measured error, and the coverage by tier and UF."""
    from postos.export.accuracy import write_page
    from postos.pipeline.reading.answers import accuracy_of

    with opt.open_view(workspace) as view:
        report = accuracy_of(view)
    if html:
        write_page(report, html)
    if as_json:
        print_json(report)
        return
    _print_report(report)
    if html:
        say(f"Wrote {html}.")


def _print_report(report: "AccuracyReport") -> None:
    from postos.export.accuracy import origin_of, stated_error_of

    say(
        f"Generation {report.generation}: {report.pinned:,} of {report.stations:,} stations "
        f"are pinned ({report.pinned_share:.1%})."
    )
    if report.rules:
        say()
        print_table(_RULE_HEADER, _rule_rows(report))
        say()
        stated = ((rule.rule, stated_error_of(rule), origin_of(rule)) for rule in report.rules)
        print_table(("RULE", "STATED ERROR (P95)", "MEASURED ON"), stated)
    if report.approximate:
        say()
        print_table((*_METHOD_HEADER, "SCALE", "% IN RADIUS"), _method_rows(report))
    say()
    areas = report.coverage | ({"all": report} if len(report.coverage) > 1 else {})
    rows = (
        (name, area.stations, *area.tiers.values(), _percent(area.pinned_share))
        for name, area in areas.items()
    )
    print_table(("UF", "STATIONS", *report.tiers, "% PINNED"), rows)
    withheld = [rule for rule in report.rules if rule.note]
    if withheld:
        say()
    for rule in withheld:
        say(f"Rule {rule.rule} is withheld: {rule.note}.")


def _rule_rows(report: "AccuracyReport") -> Iterator[tuple[object, ...]]:
    for rule in report.rules:
        yield rule.rule, rule.matches, *_figures(rule.overall), "yes" if rule.published else "no"
        for stratum, errors in rule.strata.items():
            yield f"  {stratum}", "", *_figures(errors), ""


def _method_rows(report: "AccuracyReport") -> Iterator[tuple[object, ...]]:
    for entry in report.approximate:
        scale = f"{entry.radius_scale:.2f}" if entry.radius_scale else "not measured"
        inside = _percent(entry.share_within_radius)
        yield entry.method, entry.positions, *_figures(entry.overall), scale, inside


def _figures(errors: "ErrorSummary") -> tuple[object, ...]:
    return errors.n, errors.p50_m, errors.p95_m, errors.max_m, _percent(errors.share_within_150_m)


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1)
