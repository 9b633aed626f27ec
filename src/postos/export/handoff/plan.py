"""All the files of a hand-off, and the plan that says how to load them."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from postos.domain.location import LocationPolicy
from postos.export.handoff import contract, locations, overlay, reviews
from postos.export.handoff.contract import Caps, Part
from postos.export.handoff.decisions import GEOCODE_FILE, MATCH_FILE, decision_files
from postos.export.handoff.placements import Placement, Sources

PLAN_FILE = "apply-plan.json"

_COMMANDS = {
    "station_review": "station-review --reviews {} --manifest {} --dsn <STAGING_DSN>",
    "map_load": "map-load --envelope {} --assertions {} --dsn <STAGING_DSN>",
    "station_locate": "station-locate --locations {} --manifest {} --dsn <STAGING_DSN>",
}
_WHY_EMPTY = {
    "station_review": "no L1 match has a named reviewer",
    "map_load": "there is no L2 pin to assert",
    "station_locate": "there is no pin to load",
}
_UNSIGNED = (
    "L1 matches have no reviewer, so they are not in reviews.ndjson, and {} locations.ndjson; "
    "see `postos review list`, or give --reviewer NAME"
)
_NO_METHOD = "reviewed pins are not in reviews.ndjson, which cannot name their method"
_NO_NAME = "reviewed matches are not in reviews.ndjson: this database role cannot read the log"
_NO_SITE = "L2 pins have no map assertion: this workspace's evidence lacks their OSM sites"


class Provenance(msgspec.Struct, frozen=True):
    published_at: str
    registry_sha256: str
    api_sha256: str
    policy: LocationPolicy
    """As it was when the generation was published."""


class Step(msgspec.Struct, frozen=True):
    ready: bool
    reason: str
    count: int
    files: list[str]
    command: str


class Handoff(msgspec.Struct, frozen=True):
    generation: str
    files: dict[str, bytes]
    """By path within the folder."""
    steps: dict[str, Step]
    notes: list[str]
    """What is left out or split, and why."""


def assemble(
    placements: Sequence[Placement], sources: Sources, provenance: Provenance, caps: Caps
) -> Handoff:
    policy, files = provenance.policy, decision_files(placements, sources)
    decisions = {name: files[name] for name in (MATCH_FILE, GEOCODE_FILE)}
    pins = locations.location_rows(placements, policy)
    # The pins are hashed too, since some of them move without changing any decision.
    digests = map(contract.sha256, (*decisions.values(), contract.ndjson(pins)))
    seed = provenance.registry_sha256 + "".join(digests)
    generation = f"national-{contract.sha256(seed.encode())[:16]}"
    asserted = overlay.assertions(placements, sources, provenance.published_at)
    hashes = _input_hashes(placements, sources, provenance)
    parts = {
        "station_review": reviews.review_parts(placements, sources, hashes, caps.reviews),
        "map_load": overlay.overlay_parts(asserted, generation, decisions, caps.assertions),
        "station_locate": locations.location_parts(pins, generation, policy, caps.locations),
    }
    steps = {name: _step(name, its_parts) for name, its_parts in parts.items()}
    for its_parts in parts.values():
        for number, part in enumerate(its_parts, start=1):
            files |= {_path(name, number): content for name, content in part.files.items()}
    files[PLAN_FILE] = contract.document(_plan(generation, steps, placements, policy))
    splits = [f"{name} is {steps[name].reason}" for name in parts if len(parts[name]) > 1]
    return Handoff(generation, files, steps, _omissions(placements, steps, policy) + splits)


def _input_hashes(
    placements: Sequence[Placement], sources: Sources, provenance: Provenance
) -> dict[str, str]:
    sites = (sources.osm_site(match) for each in placements if (match := each.l1_site))
    return {
        "source_sha256": provenance.api_sha256,
        "osm_sha256": contract.sha256_of_all(site.source_sha256 for site in sites if site),
        "registry_sha256": provenance.registry_sha256,
    }


def _path(name: str, part_number: int) -> str:
    """A manifest must call its file by the usual name, so further parts get folders."""
    return name if part_number == 1 else f"part-{part_number}/{name}"


def _step(name: str, parts: Sequence[Part]) -> Step:
    if not parts:
        return Step(False, _WHY_EMPTY[name], 0, [], "")
    paths = [[_path(file, number) for file in part.files] for number, part in enumerate(parts, 1)]
    split = f"split into {len(parts)} parts to fit the loader's caps; load them all"
    return Step(
        ready=True,
        reason="ready" if len(parts) == 1 else split,
        count=sum(part.count_rows for part in parts),
        files=[path for pair in paths for path in pair],
        command=" && ".join(_COMMANDS[name].format(*pair) for pair in paths),
    )


def _plan(
    generation: str, steps: dict[str, Step], placements: Sequence[Placement], policy: LocationPolicy
) -> dict[str, object]:
    tiers = Counter(each.station.tier for each in placements)
    blocked_l3 = sum(each.is_blocked("anp_point") for each in placements)
    blocked_l4 = sum(each.is_blocked("cnefe_address") for each in placements)
    tiers.update(L3=blocked_l3, L4=blocked_l4, L5=-blocked_l3 - blocked_l4)
    return {
        "format": "abastevo.national-apply-plan-v1",
        "generation": generation,
        "no_database_write_performed": True,
        **steps,
        "blocked": {
            "l3_anp": blocked_l3,
            "l4_address": blocked_l4,
            "owner_decisions": [
                name for name, is_on in locations.owner_decisions(policy).items() if not is_on
            ],
            "a1a_status": "not_applicable",
        },
        "coverage": {
            "stations": len(placements),
            **{f"l{rank}": tiers[f"L{rank}"] for rank in range(1, 6)},
            "published": tiers["L1"] + tiers["L2"],
            "candidates": tiers["L3"] + tiers["L4"],
            "no_point": tiers["L5"],
        },
    }


def _omissions(
    placements: Sequence[Placement], steps: dict[str, Step], policy: LocationPolicy
) -> list[str]:
    l1 = [each for each in placements if each.station.tier == "L1"]
    meanwhile = "go as L3_ANP in" if policy.d1_anp_reported else "with D1 off are not in"
    counts = {
        _UNSIGNED.format(meanwhile): sum(not each.is_reviewed for each in l1),
        _NO_METHOD: sum(each.l1_site is None for each in l1),
        _NO_NAME: sum(each.is_reviewed and not each.reviewer for each in l1 if each.l1_site),
        _NO_SITE: sum(each.station.tier == "L2" for each in placements) - steps["map_load"].count,
    }
    return [f"{count:,} {what}" for what, count in counts.items() if count]
