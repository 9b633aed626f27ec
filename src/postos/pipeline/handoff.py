"""Gather what the hand-off files say about the generation that readers see. Nothing is stored."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from postos.directory.queries import provenance
from postos.directory.queries.view import Reader, View
from postos.domain.crs import geodesic_m
from postos.domain.filters import StationFilter
from postos.domain.location import LocationPolicy
from postos.domain.review import WITNESS_RADIUS_M, sign
from postos.evidence.store import EvidenceStore
from postos.export.handoff.contract import Caps, sha256_of_all
from postos.export.handoff.folder import write_folder
from postos.export.handoff.placements import Placement, Sources, point_of
from postos.export.handoff.plan import Handoff, Provenance, assemble
from postos.pipeline.workspace import Workspace, utc_now
from postos.runtime.collector import without_collector

LOADER_CAPS = Caps()


def hand_off(
    workspace: Workspace, folder: Path, reviewer: str | None = None, caps: Caps = LOADER_CAPS
) -> Handoff:
    """`reviewer` vouches, in these files only, for the queued L1 matches that pass the gate."""
    with without_collector():
        with Reader(workspace.store).view(as_published=True) as view:
            placements = _placements(view)
            policy = _policy_as_published(placements, workspace.settings.locations)
            origin = _provenance(view, policy)
        if reviewer is not None:
            name = sign(reviewer, "", utc_now()).reviewer
            placements = [_signed(placement, name) for placement in placements]
        sources = Sources(EvidenceStore(workspace.evidence_dir).load())
        handoff = assemble(placements, sources, origin, caps)
    write_folder(folder, handoff.files)
    return handoff


def _placements(view: View) -> list[Placement]:
    given, reviewers = provenance.anp_points(view.connection), provenance.reviewers(view)
    placements = []
    for station, candidates, _ in view.explained(StationFilter()):
        anp = Placement(station, candidates).anp
        pin = station.cnpj, station.latitude, station.longitude
        placements.append(
            Placement(
                station,
                candidates,
                given.get((station.cnpj, anp.latitude, anp.longitude)) if anp else None,
                reviewers.get(pin, "") if station.location_quality == "reviewed" else "",
            )
        )
    return placements


def _signed(placement: Placement, reviewer: str) -> Placement:
    pin, site = placement.pin, placement.l1_site
    if placement.is_reviewed or pin is None or site is None:
        return placement
    if geodesic_m(*point_of(pin), *point_of(site)) > WITNESS_RADIUS_M:
        return placement
    return msgspec.structs.replace(placement, reviewer=reviewer)


def _policy_as_published(placements: Sequence[Placement], today: LocationPolicy) -> LocationPolicy:
    """postos.toml may have changed since, so it speaks only where the generation does not."""
    tiers = {each.station.tier for each in placements}
    reasons = {each.station.reason for each in placements}
    return LocationPolicy(
        d1_anp_reported="L3" in tiers or (today.d1_anp_reported and "d1_off" not in reasons),
        d2_address_point="L4" in tiers or (today.d2_address_point and "d2_off" not in reasons),
    )


def _provenance(view: View, policy: LocationPolicy) -> Provenance:
    from_files, from_api = provenance.registry_hashes(view)
    hashes = sha256_of_all(from_files or from_api), sha256_of_all(from_api or from_files)
    return Provenance(view.generation.published_at, *hashes, policy)
