"""`prices`, and how `show` and `summary` print prices and samples."""

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from postos.cli import options as opt
from postos.cli.present import name_and_city, print_json, print_table, say, warn
from postos.domain.filters import StationFilter
from postos.domain.fuels import (
    CURRENT_DAYS,
    FUELS,
    MONITORING_NOTE,
    PER_LITRE,
    PriceCoverage,
    PricedStation,
    Sample,
)

if TYPE_CHECKING:
    from postos.directory.queries.prices import Observations
    from postos.domain.groups import Group

_CONFORMING_SAMPLES_SHOWN = 10


@opt.with_filters()
def prices(
    lat: opt.OptionalLatitude = None,
    lon: opt.OptionalLongitude = None,
    radius: Annotated[
        float | None, typer.Option(min=0, help="In metres around --lat and --lon; else 5000.")
    ] = None,
    workspace: opt.WorkspaceOption = None,
    *,
    wanted: StationFilter,
    since: opt.Since = None,
    limit: opt.Limit = None,
    after: Annotated[
        str | None, typer.Option(metavar="CNPJ:PRODUCT", help="Go on after this price.")
    ] = None,
    as_of: opt.AsOf = None,
    as_json: opt.JsonOption = False,
) -> None:
    """List each station's latest price of each fuel, cheapest first."""
    from postos.directory.queries import prices as query

    area = opt.parsed("", lambda _: query.area_of(lat, lon, radius))
    search = query.PriceSearch(wanted, area, since)
    with opt.open_view(workspace, as_of) as view:
        found, coverage = query.cheapest(view, search, limit, after), query.coverage(view, search)
    if as_json:
        print_json(found)
        warn(_coverage_line(coverage), "note")
    else:
        _print_prices(found, is_nearby=area is not None)
        say(f"{_coverage_line(coverage)}.")
    days = sorted(date.fromisoformat(row.collected_on) for row in found)
    if days and not since and (days[-1] - days[0]).days > CURRENT_DAYS:
        warn(f"these prices date from {days[0]} to {days[-1]}; --since leaves out the old ones")


def _print_prices(found: Sequence[PricedStation], is_nearby: bool) -> None:
    header = ("PRICE", "UNIT", "PRODUCT", "COLLECTED", "METRES", "CNPJ", "NAME", "CITY", "ADDRESS")
    rows = [
        (
            *(s.price, s.unit, s.product, s.collected_on),
            *([round(s.distance_m or 0)] if is_nearby else []),
            *(s.cnpj, *name_and_city(s), s.address),
        )
        for s in found
    ]
    if rows:
        print_table([name for name in header if is_nearby or name != "METRES"], rows)
    else:
        say("No price matches. `postos sync --with prices` brings ANP's latest survey.")


def _coverage_line(coverage: PriceCoverage) -> str:
    if not coverage.without_price:
        return f"None of the {coverage.stations:,} stations searched lacks a surveyed price"
    return (
        f"{coverage.without_price:,} of the {coverage.stations:,} stations searched have no "
        "surveyed price, and may be cheaper"
    )


def print_observations(seen: "Observations") -> None:
    if seen.prices:
        say()
        rows = ((p.collected_on, p.product, p.price, p.unit) for p in seen.prices)
        print_table(("COLLECTED", "PRODUCT", "PRICE", "UNIT"), rows)
    if seen.samples:
        say()
        _print_samples(seen.samples)


def _print_samples(samples: Sequence[Sample]) -> None:
    recent = samples[:_CONFORMING_SAMPLES_SHOWN]
    shown = [sample for sample in samples if sample in recent or sample.failed_assays]
    rows = ((s.collected_on, s.product, s.sample_ref, _outcome(s)) for s in shown)
    print_table(("SAMPLED", "PRODUCT", "SAMPLE", "RESULT"), rows)
    if earlier := len(samples) - len(shown):
        say(f"{earlier:,} earlier samples failed no assay; --json lists them.")
    say(MONITORING_NOTE)


def _outcome(sample: Sample) -> str:
    if not sample.failed_assays:
        return "conforming" if sample.conforming else "not stated"
    assays = (
        f"{failed.assay or 'an assay'} ({f'{failed.result} {failed.unit}'.strip() or 'no value'})"
        for failed in sample.failed_assays
    )
    return f"nonconforming: {'; '.join(assays)}"


def print_groups(key_title: str, groups: Sequence["Group"]) -> None:
    """With a column for each fuel that has a median in any group."""
    medians = [median for group in groups for median in group.median_prices]
    fuels = [fuel for fuel in FUELS if any(median.product == fuel for median in medians)]
    rows = []
    for group in groups:
        by_fuel = {median.product: median.price for median in group.median_prices}
        counts = group.key or None, group.name, group.stations, group.pinned
        rows.append((*counts, *map(by_fuel.get, fuels)))
    print_table((key_title, "NAME", "STATIONS", "PINNED", *fuels), rows)
    if medians:
        first, last = min(m.collected_from for m in medians), max(m.collected_to for m in medians)
        others = "".join(f", {f} in {FUELS[f].unit}" for f in fuels if FUELS[f].unit != PER_LITRE)
        say(f"Median prices in {PER_LITRE}{others}, collected from {first} to {last}.")
