"""Each town's matches, made in workers and kept until the digest of its `TownInputs` changes."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, MutableMapping
from itertools import chain, islice
from typing import Any

import msgspec

from postos.domain.errors import PostosError
from postos.domain.policy import MIB
from postos.domain.reports import Progress, no_progress
from postos.locate.match.towns import (
    Group,
    Observation,
    StationMatches,
    match_town,
    rival_groups,
    site_keys,
)
from postos.locate.profile.country import TownContext
from postos.locate.profile.towns import TownInputs, profile
from postos.runtime.collector import without_collector
from postos.runtime.workers import WorkerDiedError, in_workers, usable_workers

_JOB_BYTES = MIB
"""About 700 stations."""
_FEWEST_JOBS_FOR_WORKERS = 10
"""For fewer, starting the workers costs more than they save."""

_encode = msgspec.msgpack.Encoder().encode
_decode_inputs = msgspec.msgpack.Decoder(TownInputs).decode
_decode_station = msgspec.msgpack.Decoder(StationMatches).decode
_decode_observations = msgspec.msgpack.Decoder(list[Observation]).decode

_EncodedTown = tuple[str, bytes]
"""An IBGE code, and its `TownInputs`."""
OpenTable = Callable[[str, Any], MutableMapping[Any, Any]]
"""Gives the kept table of this name, whose values are of this type."""


class EncodedStation(msgspec.Struct, frozen=True, gc=False, array_like=True):
    site_keys: list[str]
    matches: bytes

    def decoded(self) -> StationMatches:
        return _decode_station(self.matches)


class EncodedMatches(msgspec.Struct, frozen=True, array_like=True):
    stations: dict[str, EncodedStation]
    observations: bytes
    claimed_osm: list[str]


def _match_group(inputs: Iterable[bytes]) -> EncodedMatches:
    matches = match_town(*(profile(_decode_inputs(town)) for town in inputs))
    keys = site_keys(matches.stations)
    stations = {s.cnpj: EncodedStation(sorted(keys[s.cnpj]), _encode(s)) for s in matches.stations}
    return EncodedMatches(stations, _encode(matches.observations), matches.claimed_osm)


def _match_each(towns: Iterable[_EncodedTown]) -> Iterator[tuple[str, EncodedMatches]]:
    """In any order, and on every core if there are many."""
    jobs = _jobs(towns)
    first = list(islice(jobs, _FEWEST_JOBS_FOR_WORKERS))
    if len(first) < _FEWEST_JOBS_FOR_WORKERS or usable_workers() < 2:
        results: Iterable[dict[str, EncodedMatches]] = map(_run, chain(first, jobs))
    else:
        results = in_workers(_run, chain(first, jobs), usable_workers(), no_progress)
    try:
        for result in results:
            yield from result.items()
    except WorkerDiedError as error:
        raise PostosError(
            f"matching ended abruptly (exit status {error.exit_status})", "check the free memory"
        ) from None


def _jobs(towns: Iterable[_EncodedTown]) -> Iterator[list[_EncodedTown]]:
    job, size_bytes = [], 0
    for code, inputs in towns:
        job.append((code, inputs))
        size_bytes += len(inputs)
        if size_bytes >= _JOB_BYTES:
            yield job
            job, size_bytes = [], 0
    if job:
        yield job


@without_collector()
def _run(job: list[_EncodedTown], _: Progress = no_progress) -> dict[str, EncodedMatches]:
    return {code: _match_group([inputs]) for code, inputs in job}


class _KeptTown(msgspec.Struct, gc=False, array_like=True):
    context_digest: bytes = b""
    key: bytes = b""
    stations_from: bytes = b""
    """The key of the town, or of the group of towns, whose matches its stations have."""


class _KeptGroup(msgspec.Struct, frozen=True, gc=False, array_like=True):
    claimed_osm: list[str]
    observations: bytes


def digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


def kept_stations(table: OpenTable) -> MutableMapping[str, EncodedStation]:
    return table("matches", EncodedStation)


class CachedMatching:
    """Brings the kept matches up to date, once."""

    def __init__(
        self,
        table: OpenTable,
        contexts: Mapping[str, TownContext],
        gather: Callable[[TownContext], TownInputs],
    ) -> None:
        self._contexts, self._gather = contexts, gather
        self._towns: MutableMapping[str, _KeptTown] = table("town_keys", _KeptTown)
        self._groups: MutableMapping[bytes, _KeptGroup] = table("groups", _KeptGroup)
        self._stations = kept_stations(table)
        self._unused_keys = set(self._groups)
        self.changed: set[str] = set()
        """The CNPJs whose matches are not what they were."""

    def run(self, touched: Collection[str], progress: Progress) -> list[Observation]:
        """`touched` are the towns that may have changed although their context has not."""
        for code in self._towns.keys() - self._contexts.keys():
            del self._towns[code]
        for code, matches in _match_each(self._unmatched_towns(touched, progress)):
            self._keep((code,), matches)
        observations = []
        for group in rival_groups(self._contexts, self._claimed_by):
            key = self._key(group)
            if any(self._towns[code].stations_from != key for code in group):
                self._match(group)
            observations += _decode_observations(self._groups[key].observations)
        for key in self._unused_keys:
            del self._groups[key]
        return observations

    def _unmatched_towns(
        self, touched: Collection[str], progress: Progress
    ) -> Iterator[_EncodedTown]:
        for done, (code, context) in enumerate(self._contexts.items()):
            town, context_digest = self._towns.get(code) or _KeptTown(), digest(_encode(context))
            if town.context_digest != context_digest or code in touched:
                progress("Locating", done, len(self._contexts))
                inputs = self._inputs(code)
                town.context_digest, town.key = context_digest, digest(inputs)
                self._towns[code] = town
                if town.key not in self._groups:
                    yield code, inputs

    def _claimed_by(self, group: Group) -> list[str]:
        self._unused_keys.discard(key := self._key(group))
        if key not in self._groups:
            self._match(group)
        return self._groups[key].claimed_osm

    def _match(self, group: Group) -> None:
        self._keep(group, _match_group(map(self._inputs, group)))

    def _keep(self, group: Group, matches: EncodedMatches) -> None:
        key = self._key(group)
        self._groups[key] = _KeptGroup(matches.claimed_osm, matches.observations)
        for code in group:
            self._towns[code] = msgspec.structs.replace(self._towns[code], stations_from=key)
        new = {c: each for c, each in matches.stations.items() if self._stations.get(c) != each}
        self._stations.update(new)
        self.changed.update(new)

    def _inputs(self, code: str) -> bytes:
        return _encode(self._gather(self._contexts[code]))

    def _key(self, group: Group) -> bytes:
        return b"".join([self._towns[code].key for code in group])
