"""`accuracy`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from postos.cli import options as opt
from postos.cli.present import print_json, print_table, say

if TYPE_CHECKING:
    from postos.domain.location import ErrorSummary
    from postos.export.accuracy import AccuracyReport

_RULE_HEADER = ("RULE", "MATCHES", "N", "P50 (M)", "P95 (M)", "MAX (M)", "% <=150 M", "PUBLISHED")
_METHOD_HEADER = ("APPROXIMATE", "POSITIONS", "N", "P50 (M)", "P95 (M)", "MAX (M)", "% <=150 M")


def accuracy(
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Also write one page with charts."),
    ] = None,
    workspace: opt.WorkspaceOption = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Show each rule's measured error, and the coverage by tier and UF."""
    from postos.export.accuracy import accuracy_report

    with opt.open_view(workspace) as view:
        shown = view.generation
        report = accuracy_report(
            shown.number,
            shown.published_at,
            shown.coverage,
            view.accuracy(),
            view.approximate_accuracy(),
        )
    if html:
        from postos.export.accuracy_page import write_page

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
