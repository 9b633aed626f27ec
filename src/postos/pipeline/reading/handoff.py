"""Gather what the hand-off files say about the generation that readers see. Nothing is stored."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from postos.directory.head import read_settings
from postos.directory.queries import provenance
from postos.directory.queries.conditions import HAS_NO_SUCCESSOR
from postos.directory.queries.provenance import StationPoint
from postos.directory.queries.view import EVERY_STATION, Reader, View
from postos.domain.inputs import API, REGISTRY
from postos.domain.places.geo import geodesic_m
from postos.domain.places.location import LocationPolicy
from postos.domain.places.review import WITNESS_RADIUS_M, sign
from postos.export.handoff.contract import (
    LoaderLimits,
    LocatedStation,
    PinSources,
    point_of,
    sha256_of_all,
)
from postos.export.handoff.folder import Handoff, Provenance, assemble, write_folder
from postos.pipeline.basis import evidence_of
from postos.pipeline.workspace import Workspace, utc_now
from postos.runtime.collector import without_collector

LOADER_LIMITS = LoaderLimits()


def hand_off(
    workspace: Workspace,
    folder: Path,
    reviewer: str | None = None,
    limits: LoaderLimits = LOADER_LIMITS,
) -> Handoff:
    """`reviewer` vouches, in these files only, for the queued L1 matches that pass the gate."""
    with without_collector():
        with Reader(workspace.store).view(as_published=True) as view:
            stations = _located_stations(view)
            policy = _policy_as_published(stations, read_settings(view.connection).locations)
            evidence = PinSources(evidence_of(view.connection))
            origin = _provenance(view, policy)
        if reviewer is not None:
            name = sign(reviewer, "", utc_now()).reviewer
            stations = [_vouched_for(located, name) for located in stations]
        handoff = assemble(stations, evidence, origin, limits)
    write_folder(folder, handoff.files)
    return handoff


def _located_stations(view: View) -> list[LocatedStation]:
    given, reviewers = provenance.anp_points(view.connection), provenance.reviewers(view)
    stations = []
    for station, candidates, _ in view.explained(EVERY_STATION, HAS_NO_SUCCESSOR):
        anp = LocatedStation(station, candidates).anp
        pin = StationPoint(station.cnpj, station.latitude, station.longitude)
        details = (
            given.get(StationPoint(station.cnpj, anp.latitude, anp.longitude)) if anp else None
        )
        reviewer = reviewers.get(pin, "") if station.location_quality == "reviewed" else ""
        stations.append(LocatedStation(station, candidates, details, reviewer))
    return stations


def _vouched_for(located: LocatedStation, reviewer: str) -> LocatedStation:
    pin, site = located.pin, located.l1_site
    if located.is_reviewed or pin is None or site is None:
        return located
    if geodesic_m(*point_of(pin), *point_of(site)) > WITNESS_RADIUS_M:
        return located
    return msgspec.structs.replace(located, reviewer=reviewer)


def _policy_as_published(
    stations: Sequence[LocatedStation], today: LocationPolicy
) -> LocationPolicy:
    """The settings may have changed since, so they speak only where the generation does not."""
    tiers = {each.station.tier for each in stations}
    reasons = {each.station.reason for each in stations}
    return LocationPolicy(
        d1_anp_reported="L3" in tiers or (today.d1_anp_reported and "d1_off" not in reasons),
        d2_address_point="L4" in tiers or (today.d2_address_point and "d2_off" not in reasons),
    )


def _provenance(view: View, policy: LocationPolicy) -> Provenance:
    from_files, from_api = (provenance.registry_hashes(view, kind) for kind in (REGISTRY, API))
    hashes = sha256_of_all(from_files or from_api), sha256_of_all(from_api or from_files)
    return Provenance(view.generation.published_at, *hashes, policy)
