"""Compare the published stations with the OSM evidence, and write the lists for mappers."""

from collections.abc import Collection
from pathlib import Path

import msgspec

from postos.directory.queries.view import Reader
from postos.domain.attribution import Attribution
from postos.domain.errors import InputError, NotFoundError
from postos.domain.filters import StationFilter
from postos.evidence.store import EvidenceStore
from postos.export.osm_gaps import find_gaps
from postos.export.osm_lists import features_by_list, list_bytes
from postos.pipeline.credits import attributions
from postos.pipeline.workspace import Workspace
from postos.runtime.atomic import replacing


class GapsReport(msgspec.Struct, frozen=True, kw_only=True):
    files: list[str]
    generation: int
    features: dict[str, int]
    """By list."""
    not_judged: dict[str, int]
    """Stations that are neither paired with a site nor called missing, by reason."""
    attribution: list[Attribution]


def write_osm_gaps(workspace: Workspace, folder: Path, covers: str = "") -> GapsReport:
    """`covers` names the UFs that the extracts hold whole, as `RJ,ES`, or is `BR`."""
    with Reader(workspace.store).view(as_published=True) as view:
        generation = view.generation
        located = [(found.station, found.candidates) for found in view.explained(StationFilter())]
    evidence = EvidenceStore(workspace.evidence_dir).load()
    if not evidence.osm:
        raise NotFoundError(
            "this workspace has no OSM data; give `postos build` an extract, "
            "or run `postos sync --with osm`"
        )
    gaps = find_gaps(located, evidence, _whole_ufs(covers, generation.coverage))
    lists = features_by_list(gaps)
    credits = attributions((station.location_license for station in gaps.missing), ["osm"])
    paths = {name: folder / f"{name}.geojson" for name in lists}
    for name, path in paths.items():
        with replacing(path) as scratch:
            scratch.write_bytes(list_bytes(lists[name], generation.number, credits))
    return GapsReport(
        files=list(map(str, paths.values())),
        generation=generation.number,
        features={name: len(features) for name, features in lists.items()},
        not_judged=gaps.not_judged,
        attribution=credits,
    )


def _whole_ufs(covers: str, known: Collection[str]) -> set[str]:
    named = set(covers.upper().replace(",", " ").split())
    if unknown := sorted(named - {"BR", *known}):
        raise InputError(
            f"--covers: the directory has no station in {unknown[0][:20]!r}; "
            f"give BR or some of {','.join(sorted(known))}"
        )
    return set(known) if "BR" in named else named
