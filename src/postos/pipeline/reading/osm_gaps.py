"""Compare the published stations with the OSM evidence, and write the lists for mappers."""

from collections.abc import Collection
from pathlib import Path

import msgspec

from postos.directory.queries.selecting import answer
from postos.directory.queries.view import Reader
from postos.domain.errors import InputError, NotFoundError
from postos.domain.fields import Attribution
from postos.domain.filters import Selection, StationFilter
from postos.export.osm_gaps import Gaps, find_gaps
from postos.export.osm_lists import files_of, places_by_list
from postos.pipeline.basis import evidence_of
from postos.pipeline.reading.answers import attributions
from postos.pipeline.workspace import Workspace
from postos.runtime.atomic import replacing

_LISTED = StationFilter(current=True)


class GapsReport(msgspec.Struct, frozen=True, kw_only=True):
    files: list[str]
    generation: int
    features: dict[str, int]
    """By list."""
    not_judged: dict[str, int]
    """Stations that are neither paired with a site nor called missing, by reason."""
    sites_not_judged: int
    attribution: list[Attribution]
    why_none_missing: str | None


def write_osm_gaps(
    workspace: Workspace, folder: Path, covers: str, wanted: StationFilter
) -> GapsReport:
    """`covers` names the UFs that the extracts hold whole, as `RJ,ES`, or is `BR`."""
    with Reader(workspace.store).view(as_published=True) as view:
        generation = view.generation
        located = [(each.station, each.candidates) for each in view.explained(_LISTED)]
        on_road = answer(view, Selection(_LISTED).with_filters(road=True)).rows
        towns = {found.station.municipality_ibge for found in view.explained(wanted)}
        evidence = evidence_of(view.connection)
    if not towns:
        raise NotFoundError("the directory has no station there", "check --uf and --city")
    if not evidence.osm:
        raise NotFoundError(
            "the directory has no OSM data",
            "give `postos build` an extract, or run `postos sync --with osm`",
        )
    off_road = {station.cnpj for station, _ in located} - {station.cnpj for station in on_road}
    gaps = find_gaps(located, evidence, _whole_ufs(covers, generation.coverage), towns, off_road)
    lists = places_by_list(gaps)
    credits = attributions((station.location_license for station in gaps.missing), ["osm"])
    files = files_of(lists, gaps, generation.number, credits)
    for name, content in files.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
    return GapsReport(
        files=[str(folder / name) for name in files],
        generation=generation.number,
        features={name: len(features) for name, features in lists.items()},
        not_judged=gaps.not_judged,
        sites_not_judged=gaps.sites_not_judged,
        attribution=credits,
        why_none_missing=None if gaps.missing else _why_none_missing(gaps, len(evidence.osm)),
    )


def _why_none_missing(gaps: Gaps, site_count: int) -> str:
    if outside := gaps.not_judged.get("outside_extracts"):
        return (
            f"{outside:,} stations with no OSM site nearby lie where the extracts are not known "
            f"to reach; their reach is judged from their {site_count:,} fuel sites, of which "
            f"{len(gaps.pairs):,} match a station in the area asked for"
        )
    return "every open road station that has a usable pin is mapped, or has an OSM site nearby"


def _whole_ufs(covers: str, known: Collection[str]) -> set[str]:
    named = set(covers.upper().replace(",", " ").split())
    if unknown := sorted(named - {"BR", *known}):
        raise InputError(
            f"--covers: the directory has no station in {unknown[0][:20]!r}",
            f"give BR or some of {','.join(sorted(known))}",
        )
    return set(known) if "BR" in named else named
