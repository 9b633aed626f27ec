"""`release`: the generation that readers see, as a folder that any static host can serve."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import msgspec
import numpy as np
from filelock import FileLock

from postos.directory.inputs import log
from postos.directory.inputs.kept_rows import KeptRows
from postos.directory.queries.changes import pin_licenses
from postos.directory.queries.groups import summarise
from postos.directory.queries.past_prices import (
    FUEL_NAMES,
    PriceColumns,
    price_columns,
    trend_points,
)
from postos.directory.queries.selecting import answer
from postos.directory.queries.view import View
from postos.domain.errors import InputError
from postos.domain.fields import Attribution, fields_of
from postos.domain.filters import EVERYTHING, Selection
from postos.domain.fuels import FUELS, PricedStation, Seller, reais
from postos.domain.reports import Progress, no_progress
from postos.domain.station import FIELDS
from postos.domain.trends import PastPrice, Period, Trend, TrendPoint
from postos.evidence.replacement import in_use
from postos.evidence.rows import require_rows
from postos.export import package
from postos.export.geoparquet import Repeating, write_repeating
from postos.export.package import Edition, Resource, ShortRow
from postos.export.site.pages import Content, write_site
from postos.export.text_formats import Table
from postos.pipeline.basis import boundaries_of
from postos.pipeline.reading.answers import attributions, open_view, table_of
from postos.pipeline.reading.export import write_table
from postos.pipeline.reading.public_dump import write_public_dump
from postos.pipeline.workspace import Workspace
from postos.runtime.atomic import replacing_folder
from postos.runtime.collector import without_collector
from postos.sources.archives import sha256_of

_CHECKSUMS = "SHA256SUMS"
_MOST_DAYS_BY_WEEK = 180
_BY_CNPJ = Selection(order="cnpj")

_PAST = fields_of(PastPrice)
_HISTORY_FIELDS = ("collected_on", "product", "unit", "price", *Seller._fields)
_SHORT = Resource("data/postos.csv", "Stations and their current prices", fields_of(ShortRow))
_STATIONS = [
    Resource(f"data/stations.{suffix}", "Every field of every station", FIELDS)
    for suffix in ("csv", "parquet", "geojson")
]
_HISTORY = Resource(
    "data/prices.parquet",
    "Every price of motor fuel, with its seller as the survey then gave it",
    {name: _PAST[name] for name in _HISTORY_FIELDS},
)
_DUMP = Resource("postos.dump", "The directory less what is private, for `postos restore`")
_RESOURCES = [_SHORT, *_STATIONS, _HISTORY, _DUMP]


class ReleaseReport(msgspec.Struct, frozen=True, kw_only=True):
    folder: str
    generation: int
    stations: int
    files: int
    size_bytes: int
    attribution: list[Attribution]


@without_collector()
def write_release(
    workspace: Workspace,
    target: Path,
    tiles: msgspec.Struct | None = None,
    progress: Progress = no_progress,
) -> ReleaseReport:
    """From one snapshot of the database, for which no build is waited."""
    with open_view(workspace, as_published=True) as view, _replacing(target.resolve()) as folder:
        require_rows(in_use(log.all_inputs(view.connection)), KeptRows(view.connection))
        edition = _edition(view)
        progress("Releasing", 0, 4)
        write_public_dump(view.connection, folder / _DUMP.path, edition.published_at)
        progress("Releasing", 1, 4)
        content = _write_tables(view, folder, edition)
        progress("Releasing", 2, 4)
        write_site(folder, content, msgspec.to_builtins(tiles))
        progress("Releasing", 3, 4)
        digests = {name: sha256_of(folder / name) for name in _files_in(folder)}
        package.write_descriptor(folder, edition, _RESOURCES, digests)
        digests[package.DESCRIPTOR] = sha256_of(folder / package.DESCRIPTOR)
        sums = "".join(f"{digests[name]}  {name}\n" for name in sorted(digests))
        (folder / _CHECKSUMS).write_bytes(sums.encode())
        progress("Releasing", 4, 4)
        return ReleaseReport(
            folder=str(target),
            generation=edition.generation,
            stations=len(content.stations),
            files=len(digests) + 1,
            size_bytes=sum((folder / name).stat().st_size for name in (*digests, _CHECKSUMS)),
            attribution=edition.attribution,
        )


def _edition(view: View) -> Edition:
    # The dump has all evidence, also what pins nothing or was retracted.
    given = {each.scan.dataset for each in log.all_inputs(view.connection) if each.details.scan}
    shown, credits = view.generation, attributions(pin_licenses(view), given)
    return Edition(shown.number, shown.published_at, shown.editions, view.price_window(), credits)


def _write_tables(view: View, folder: Path, edition: Edition) -> Content:
    (folder / _HISTORY.path).parent.mkdir()
    past = price_columns(view, EVERYTHING).in_order()
    _write_history(past, folder / _HISTORY.path, edition.generation)
    trends = _trends(past)
    del past  # before the stations are read
    table = table_of(view, _BY_CNPJ, answer(view, _BY_CNPJ).rows)
    for resource in _STATIONS:
        write_table(table, folder / resource.path)
    cheapest = answer(view, Selection(order="price")).rows
    prices: dict[str, dict[str, PricedStation]] = defaultdict(dict)
    for price in cheapest:
        prices[price.cnpj][price.product] = price
    rows = {s.cnpj: package.short_row(s, prices.get(s.cnpj, {})) for s in table.rows}
    short = table._replace(
        rows=list(rows.values()), fields=_SHORT.fields, price_window=edition.price_window
    )
    write_table(short, folder / _SHORT.path)
    groups = (*summarise(view, "uf", EVERYTHING), *summarise(view, "city", EVERYTHING))
    medians = {group.key: group.median_prices for group in groups}
    boundaries = boundaries_of(view.connection)
    return Content(edition, table.rows, rows, cheapest, prices, medians, trends, boundaries)


def _write_history(past: PriceColumns, path: Path, generation: int) -> None:
    """The rows of `prices --history` less the pins, which would be the same in every one."""
    days, day = np.unique(past.day, return_inverse=True)
    amounts, amount = np.unique(past.millireais, return_inverse=True)
    columns: dict[str, Repeating] = {
        "collected_on": ([str(date.fromordinal(each)) for each in days], day),
        "product": (FUEL_NAMES, past.fuel),
        "unit": ([FUELS[name].unit for name in FUEL_NAMES], past.fuel),
        "price": ([reais(each) for each in amounts.tolist()], amount),
    }
    for name in Seller._fields:
        columns[name] = [getattr(seller, name) or None for seller in past.sellers], past.seller
    write_repeating(Table(generation, (), attributions((), ()), _HISTORY.fields), columns, path)


def _trends(past: PriceColumns) -> dict[str, Trend]:
    """Of the country, each state and each town."""
    if (window := past.window()) is None:
        return {}
    per: Period = "month" if np.ptp(past.day) > _MOST_DAYS_BY_WEEK else "week"
    points: dict[str, list[TrendPoint]] = defaultdict(list)
    for by in ("all", "uf", "city"):
        for point in trend_points(past, by, per):
            points[point.key].append(point)
    return {key: Trend(own, per, window) for key, own in points.items()}


@contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `target` if the block succeeds."""
    _require_replaceable(target)
    with FileLock(target.with_name(f".{target.name}.lock")), replacing_folder(target) as new:
        yield new
        _require_replaceable(target)


def _require_replaceable(target: Path) -> None:
    """Only files that a release has written are ever deleted."""
    if target.exists() and not target.is_dir():
        raise InputError(f"{target} is a file", "name a new folder")
    if target == Path.cwd():
        raise InputError("a release cannot replace the folder that you are in", "name a new one")
    own, sums = set(), target / _CHECKSUMS
    if sums.is_file():
        own = {line.partition("  ")[2] for line in sums.read_text("utf-8", "replace").splitlines()}
    if own >= {_DUMP.path, package.DESCRIPTOR}:
        others = [name for name in _files_in(target) if name not in own and name != _CHECKSUMS]
    else:
        others = sorted(path.name for path in target.glob("*"))
    if others:
        raise InputError(
            f"{target} holds {others[0]}, which is no part of a release",
            "move that away, or name a new folder",
        )


def _files_in(folder: Path) -> list[str]:
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in found)
