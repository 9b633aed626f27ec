"""Scan one input and keep its rows. This is all that a worker process does."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from postos.domain.progress import Progress
from postos.evidence.catalog import Catalog, ExtractReport, Scan, write_json
from postos.evidence.filters import cnefe_addresses
from postos.evidence.inputs import Input, unreadable
from postos.sources.kinds import Kind
from postos.sources.reading import Reading


@dataclass(frozen=True)
class Job:
    root: Path
    input: Input
    filter: str
    """The object that says what to look for, or empty."""


def run_job(job: Job, progress: Progress) -> Scan:
    catalog, given = Catalog(job.root), job.input
    try:
        reading = _read(job, catalog, progress)
    except OSError as error:
        raise unreadable(given.source.path, error) from error
    report = ExtractReport(
        file=given.source.name,
        kind=given.kind,
        sha256=given.sha256,
        bytes=given.size_bytes,
        rows_read=reading.rows_read,
        rows_kept=len(reading.records),
        note=reading.note,
    )
    rows = catalog.put_object(reading.records)
    scan = Scan(key=given.key, report=report, rows=rows, filter=job.filter, scopes=reading.scopes)
    write_json(catalog.scan_path(scan.key), scan)
    return scan


def _read(job: Job, catalog: Catalog, progress: Progress) -> Reading[Any]:
    """Each reader is imported here, since each loads libraries that the others do without."""
    source = job.input.source
    match job.input.kind:
        case Kind.BOUNDARIES:
            from postos.sources.ibge.boundaries import read_boundaries

            return read_boundaries(source, progress)
        case Kind.OSM_PBF:
            from postos.sources.osm.pbf import read_osm_pbf

            return read_osm_pbf(source, progress)
        case Kind.OSM_GEOJSON:
            from postos.sources.osm.geojson import read_osm_geojson

            return read_osm_geojson(source, progress)
        case Kind.CNEFE_CSV:
            from postos.sources.ibge.cnefe_csv import read_cnefe_csv

            terms = catalog.get_object(job.filter, list[str])
            return read_cnefe_csv(source, cnefe_addresses(terms), progress)
        case Kind.CNEFE_GEOJSON:
            from postos.sources.ibge.cnefe_geojson import read_cnefe_geojson

            terms = catalog.get_object(job.filter, list[str])
            return read_cnefe_geojson(source, cnefe_addresses(terms), progress)
        case Kind.RECEITA:
            from postos.sources.receita.establishments import read_receita

            return read_receita(source, catalog.get_object(job.filter, set[str]), progress)
        case Kind.OVERTURE:
            from postos.evidence.tables import read_table
            from postos.sources.overture.places import read_overture

            shapes = read_table(catalog, "boundaries", job.filter)
            return read_overture(source, [shape.wkb for shape in shapes], progress)
        case other:
            raise ValueError(f"{other} is not evidence")
