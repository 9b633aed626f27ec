"""The hand-off folder: all its files, and the plan that says how to load them."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from postos.domain.errors import InputError
from postos.domain.places.location import LocationPolicy
from postos.export.handoff import contract, pins
from postos.export.handoff.contract import (
    L4_RULES,
    LoaderInput,
    LoaderLimits,
    LocatedStation,
    PinSources,
)
from postos.export.handoff.decisions import (
    CANDIDATES_FILE,
    GEOCODE_FILE,
    MATCH_FILE,
    decision_files,
)
from postos.runtime.atomic import replacing, replacing_folder

PLAN_FILE = "apply-plan.json"

_OWN_FILES = {
    *(MATCH_FILE, GEOCODE_FILE, CANDIDATES_FILE, PLAN_FILE),
    *(pins.REVIEWS_FILE, pins.REVIEWS_MANIFEST, pins.ENVELOPE_FILE, pins.ASSERTIONS_FILE),
    *(pins.LOCATIONS_FILE, pins.LOCATIONS_MANIFEST),
}
_PART_FOLDER = re.compile(r"part-\d+")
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
_NO_SITE = "L2 pins have no map assertion: the evidence in use lacks their OSM sites"


class Provenance(msgspec.Struct, frozen=True):
    published_at: str
    registry_sha256: str
    api_sha256: str
    policy: LocationPolicy
    """As it was when the generation was published."""


class LoadStep(msgspec.Struct, frozen=True):
    ready: bool
    reason: str
    count: int
    files: list[str]
    command: str


class Handoff(msgspec.Struct, frozen=True):
    generation: str
    files: dict[str, bytes]
    """By path within the folder."""
    steps: dict[str, LoadStep]
    notes: list[str]
    """What is left out or split, and why."""


def assemble(
    stations: Sequence[LocatedStation],
    evidence: PinSources,
    provenance: Provenance,
    limits: LoaderLimits,
) -> Handoff:
    policy, files = provenance.policy, decision_files(stations, evidence)
    decisions = {name: files[name] for name in (MATCH_FILE, GEOCODE_FILE)}
    pin_rows = pins.location_rows(stations, policy)
    # The pins are hashed too, since some of them move without changing any decision.
    digests = map(contract.sha256, (*decisions.values(), contract.ndjson(pin_rows)))
    seed = provenance.registry_sha256 + "".join(digests)
    generation = f"national-{contract.sha256(seed.encode())[:16]}"
    asserted = pins.assertions(stations, evidence, provenance.published_at)
    hashes = _input_hashes(stations, evidence, provenance)
    parts = {
        "station_review": pins.review_parts(stations, evidence, hashes, limits.reviews),
        "map_load": pins.overlay_parts(asserted, generation, decisions, limits.assertions),
        "station_locate": pins.location_parts(pin_rows, generation, policy, limits.locations),
    }
    steps = {name: _step(name, its_parts) for name, its_parts in parts.items()}
    for its_parts in parts.values():
        for number, part in enumerate(its_parts, start=1):
            files |= {_path(name, number): content for name, content in part.files.items()}
    files[PLAN_FILE] = contract.document(_plan(generation, steps, stations, policy))
    splits = [f"{name} is {steps[name].reason}" for name in parts if len(parts[name]) > 1]
    return Handoff(generation, files, steps, _omissions(stations, steps, policy) + splits)


def _input_hashes(
    stations: Sequence[LocatedStation], evidence: PinSources, provenance: Provenance
) -> dict[str, str]:
    sites = (evidence.osm_site(match) for each in stations if (match := each.l1_site))
    return {
        "source_sha256": provenance.api_sha256,
        "osm_sha256": contract.sha256_of_all(site.source_sha256 for site in sites if site),
        "registry_sha256": provenance.registry_sha256,
    }


def _path(name: str, part_number: int) -> str:
    """A manifest must call its file by the usual name, so further parts get folders."""
    return name if part_number == 1 else f"part-{part_number}/{name}"


def _step(name: str, parts: Sequence[LoaderInput]) -> LoadStep:
    if not parts:
        return LoadStep(False, _WHY_EMPTY[name], 0, [], "")
    paths = [[_path(file, number) for file in part.files] for number, part in enumerate(parts, 1)]
    split = f"split into {len(parts)} parts to fit the loader's caps; load them all"
    return LoadStep(
        ready=True,
        reason="ready" if len(parts) == 1 else split,
        count=sum(part.count_rows for part in parts),
        files=[path for pair in paths for path in pair],
        command=" && ".join(_COMMANDS[name].format(*pair) for pair in paths),
    )


def _plan(
    generation: str,
    steps: dict[str, LoadStep],
    stations: Sequence[LocatedStation],
    policy: LocationPolicy,
) -> dict[str, object]:
    tiers = Counter(each.station.tier for each in stations)
    blocked_l3 = sum(each.is_blocked("anp_point") for each in stations)
    blocked_l4 = sum(each.is_blocked(*L4_RULES) for each in stations)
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
                name for name, is_on in pins.owner_decisions(policy).items() if not is_on
            ],
            "a1a_status": "not_applicable",
        },
        "coverage": {
            "stations": len(stations),
            **{f"l{rank}": tiers[f"L{rank}"] for rank in range(1, 6)},
            "published": tiers["L1"] + tiers["L2"],
            "candidates": tiers["L3"] + tiers["L4"],
            "no_point": tiers["L5"],
        },
    }


def _omissions(
    stations: Sequence[LocatedStation], steps: dict[str, LoadStep], policy: LocationPolicy
) -> list[str]:
    l1 = [each for each in stations if each.station.tier == "L1"]
    meanwhile = "go as L3_ANP in" if policy.d1_anp_reported else "with D1 off are not in"
    counts = {
        _UNSIGNED.format(meanwhile): sum(not each.is_reviewed for each in l1),
        _NO_METHOD: sum(each.l1_site is None for each in l1),
        _NO_NAME: sum(each.is_reviewed and not each.reviewer for each in l1 if each.l1_site),
        _NO_SITE: sum(each.station.tier == "L2" for each in stations) - steps["map_load"].count,
    }
    return [f"{count:,} {what}" for what, count in counts.items() if count]


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """An earlier hand-off is replaced whole, so that none of its files can be loaded by mistake."""
    folder = folder.resolve()
    _require_replaceable(folder)
    with replacing_folder(folder, f".{os.getpid()}") as fresh:
        for name, content in files.items():
            with replacing(fresh / name) as scratch:
                scratch.write_bytes(content)


def _require_replaceable(folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"{folder} is a file", "name a new or empty folder")
    has_plan = (folder / PLAN_FILE).exists()
    for path in folder.rglob("*"):
        is_own = _PART_FOLDER.fullmatch(path.name) if path.is_dir() else path.name in _OWN_FILES
        if not (is_own and has_plan):
            raise InputError(
                f"{folder} holds {path.name}, which is not from a hand-off",
                "name a new or empty folder",
            )
