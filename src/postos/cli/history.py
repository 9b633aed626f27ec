"""`show` and `changes`: one station's whole record, and what happened to them all."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict

from postos.cli import options as opt
from postos.cli.present import counted, print_json, print_notes, print_table, say, text_of
from postos.domain.filters import StationFilter
from postos.domain.fuels import MONITORING_NOTE, Sample
from postos.domain.reports import CHANGE_KINDS

if TYPE_CHECKING:
    from postos.directory.queries.changes import Change, Changes
    from postos.directory.queries.history import StationHistory
    from postos.directory.queries.prices import Observations
    from postos.directory.queries.view import Explained
    from postos.domain.station import Product

# A longer number is a date without its separators.
_MAX_GENERATION_DIGITS = 7
_CONFORMING_SAMPLES_SHOWN = 10
_OF_A_LOCATION = (
    *("latitude", "longitude", "tier", "rule", "reason", "confirmed_by", "location_", "approx_"),
)


def show(
    key: opt.StationKey, workspace: opt.WorkspaceOption = None, as_json: opt.JsonOption = False
) -> None:
    """Show one station: its facts, prices, samples, inspections, history and candidate points."""
    from postos.directory.queries.history import dossier, station_history
    from postos.directory.queries.prices import observations

    with opt.open_view(workspace) as view:
        explained = view.get(key)
        history = station_history(view, explained.station.cnpj)
        seen = observations(view, explained.station.cnpj)
    if as_json:
        print_json(dossier(explained, history) | asdict(seen))
    else:
        _print_facts(explained)
        _print_observations(seen)
        _print_history(history)


def _print_facts(explained: "Explained") -> None:
    from postos.domain.places.location import explain

    station = explained.station
    for name in station.__struct_fields__:
        value = getattr(station, name)
        if name == "products":
            value = "; ".join(map(_product, value))
        say(f"{name:<19} {text_of(', '.join(value) if isinstance(value, tuple) else value) or '-'}")
    if explained.review_reasons:
        say(f"{'to review':<19} {', '.join(explained.review_reasons)}")
    say()
    say(explain(station, explained.candidates))
    if explained.candidates:
        say()
        header = (
            "CANDIDATE",
            "OUTCOME",
            "RULE",
            "WHY",
            "LATITUDE",
            "LONGITUDE",
            "FROM PIN (M)",
            "LABEL",
        )
        rows = (
            (c.key, c.outcome, c.rule, c.reason, c.latitude, c.longitude, c.distance_m, c.label)
            for c in explained.candidates
        )
        print_table(header, rows)


def _product(product: "Product") -> str:
    if product.tank_m3 is None or product.nozzles is None:
        return product.name
    return f"{product.name} ({product.tank_m3:g} m³, {product.nozzles} nozzles)"


def _print_observations(seen: "Observations") -> None:
    if seen.prices:
        say()
        rows = ((p.collected_on, p.product, p.price, p.unit) for p in seen.prices)
        print_table(("COLLECTED", "PRODUCT", "PRICE", "UNIT"), rows)
        print_notes([], seen.price_window, as_json=False)
    if seen.samples:
        say()
        _print_samples(seen.samples)
    if seen.inspections_note:
        say()
        documents = (
            (each.issued_on, each.document_ref, each.procedure, "; ".join(each.results) or None)
            for each in seen.inspections
        )
        print_table(("INSPECTED", "DOCUMENT", "PROCEDURE", "RESULT"), documents)
        say(seen.inspections_note)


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


def _print_history(history: "StationHistory") -> None:
    say()
    for listed in history.registry_history:
        say(f"Edition {listed.edition or 'undated'}: {_differences(listed.fields) or 'listed'}")
    for revision in history.history:
        say(
            f"Generation {revision.generation}, edition {revision.edition or 'undated'}: "
            f"{_differences(revision.fields) or 'added'}"
        )
    for step in history.transitions:
        say(f"{step.effective_on}: {step.machine} {step.state}, by {step.source} {step.reference}")
    if history.conflict:
        say(f"Conflict: {history.conflict}")


def _differences(fields: dict[str, tuple[object, object]]) -> str:
    return "; ".join(
        name if name == "products" else f"{name} {text_of(old)} -> {text_of(new)}"
        for name, (old, new) in fields.items()
    )


@opt.with_filters(but=("all",))
def changes(
    workspace: opt.WorkspaceOption = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="N|DATE", help="Else the one before --to.")
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", metavar="N|DATE", help="Else the current generation.")
    ] = None,
    *,
    wanted: StationFilter,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write them to .json or a format of `export`."),
    ] = None,
    as_json: opt.JsonOption = False,
) -> None:
    """List the stations that changed, each under one heading."""
    from postos.pipeline.reading import export as step

    moments = _moment(start, "--from"), _moment(end, "--to")
    with opt.open_workspace(workspace) as opened:
        found = step.changes(opened, *moments, wanted, out)
    if as_json:
        print_json(found)
    else:
        _print_changes(found, out)


def _moment(text: str | None, option: str) -> int | str | None:
    from postos.domain.dates import iso_date

    if text is None:
        return None
    digits = text.strip().removeprefix("-")
    if digits.isascii() and digits.isdigit() and len(digits) <= _MAX_GENERATION_DIGITS:
        return int(text)
    return opt.parsed(text, iso_date, option) or None


def _print_changes(found: "Changes", out: Path | None) -> None:
    groups = {words: getattr(found, kind) for kind, words in CHANGE_KINDS.items()}
    counts = counted({words: len(group) for words, group in groups.items()}) or "no change"
    which = "Generation" if isinstance(found.from_generation, int) else "From"
    say(f"{which} {found.from_generation} to {found.to_generation}: {counts}.")
    rows = [
        (words, c.cnpj, c.legal_name, f"{c.municipality}/{c.uf}", _detail(c))
        for words, group in groups.items()
        for c in group
    ]
    if out:
        say(f"Wrote {out}")
    elif rows:
        print_table(("CHANGE", "CNPJ", "NAME", "CITY", "DETAIL"), rows)


def _detail(change: "Change") -> str:
    """A pin that comes, goes or moves takes the other fields of a location with it."""
    fields = list(change.fields)
    if {"latitude", "longitude"} & {*fields}:
        fields = [name for name in fields if not name.startswith(_OF_A_LOCATION)]
    moved = [] if change.moved_m is None else [f"{change.moved_m:,.0f} m"]
    heir = [f"succeeded by {change.succeeded_by}"] if change.succeeded_by else []
    return ", ".join(heir or moved + fields)
