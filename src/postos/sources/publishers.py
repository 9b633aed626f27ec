"""The list of publishers, and which of their formats a file is: by content, never by name."""

from contextlib import suppress
from typing import NamedTuple

from postos.domain.errors import InputError, UnknownFormatError
from postos.sources import anp, ibge, osm, overture, receita
from postos.sources.archives import SourceFile, unwrap
from postos.sources.declaration import JSON_OPENING
from postos.sources.layouts import Table

PUBLISHERS = (anp.DATASETS, osm.DATASETS, ibge.DATASETS, overture.DATASETS, receita.DATASETS)
"""In the order in which they are credited."""

DATASETS = {dataset.name: dataset for publisher in PUBLISHERS for dataset in publisher}
FORMATS = {form.kind: form for dataset in DATASETS.values() for form in dataset.formats}
REDUCTIONS = {name: dataset.reduction for name, dataset in DATASETS.items() if dataset.reduction}
SIDE_TABLES = {name: r.side_table for name, r in REDUCTIONS.items() if r.side_table}
EVIDENCE_KINDS = {form.kind: name for name in REDUCTIONS for form in DATASETS[name].formats}
"""The data set of each kind of file that is evidence."""

_HEAD_BYTES = 256 * 1024
_SHAPEFILE_PARTS = tuple(".dbf .shx .prj .cpg .cst .sbn .sbx .qix .qmd .qpj .shp.xml".split())


class Recognised(NamedTuple):
    kind: str
    note: str = ""
    """Names a table's columns that will be passed over."""


def is_companion(source: SourceFile) -> bool:
    """A file that only comes along with another, as a shapefile's parts do."""
    if source.name.lower().endswith(_SHAPEFILE_PARTS) and source.beside(".shp"):
        return True
    head = source.head(_HEAD_BYTES)
    if any(dataset.companion and dataset.companion(head) for dataset in DATASETS.values()):
        return True
    return source.name.lower().endswith(".json") and _is_twin_of_samples(source, head)


def _is_twin_of_samples(source: SourceFile, head: bytes) -> bool:
    """ANP packs each month of PMQC as JSON too. It is never read, so its layout may change."""
    if any(form.signature and form.signature(head) for form in FORMATS.values()):
        return False
    for other in unwrap(source.path) if source.member else filter(None, [source.beside(".csv")]):
        with suppress(InputError):
            is_csv = other.name.lower().endswith(".csv")
            if is_csv and recognise(other).kind == anp.PMQC.kind:
                return True
    return False


def recognise(source: SourceFile, encoding: str | None = None) -> Recognised:
    head = source.head(_HEAD_BYTES)
    for form in sorted(FORMATS.values(), key=lambda form: form.is_generic):
        if form.signature and form.signature(head):
            return Recognised(form.kind)
    if anp.is_pmqc_json(head):
        raise InputError(
            f"{source.name} is PMQC as JSON, which is not read", "give the same month's CSV"
        )
    if JSON_OPENING.match(head):
        raise UnknownFormatError(f"{source.name} is JSON of no layout that postos knows")
    if not head.strip():
        raise UnknownFormatError(f"{source.name} is empty", "download it again")
    if head.startswith(b"SQLite format 3"):
        raise InputError(f"{source.name} is a GeoPackage or database", "save its layer as GeoJSON")
    kinds = {layout: form.kind for form in FORMATS.values() for layout in form.layouts}
    table = Table(source, list(kinds), encoding)
    return Recognised(kinds[table.layout], table.note)
