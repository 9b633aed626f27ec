"""Each town's matches, kept under the digest of its `TownInputs` until that changes."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping
from typing import Any

import msgspec

from postos.domain.progress import Progress
from postos.locate.match.encoded import EncodedMatches, EncodedStation, match_group, match_groups
from postos.locate.match.towns import Group, Observation, rival_groups
from postos.locate.profile.country import TownContext
from postos.locate.profile.towns import TownInputs

OpenTable = Callable[[str, Any], MutableMapping[Any, Any]]
"""Gives the kept table of this name, whose values are of this type."""

_encode = msgspec.msgpack.Encoder().encode
_decode_observations = msgspec.msgpack.Decoder(list[Observation]).decode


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


class Rematching:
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
        for group, matches in match_groups(self._unmatched_towns(touched, progress)):
            self._keep(group, matches)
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
    ) -> Iterator[tuple[Group, list[bytes]]]:
        for done, (code, context) in enumerate(self._contexts.items()):
            town, context_digest = self._towns.get(code) or _KeptTown(), digest(_encode(context))
            if town.context_digest != context_digest or code in touched:
                progress("Locating", done, len(self._contexts))
                inputs = self._inputs(code)
                town.context_digest, town.key = context_digest, digest(inputs)
                self._towns[code] = town
                if town.key not in self._groups:
                    yield (code,), [inputs]

    def _claimed_by(self, group: Group) -> list[str]:
        self._unused_keys.discard(key := self._key(group))
        if key not in self._groups:
            self._match(group)
        return self._groups[key].claimed_osm

    def _match(self, group: Group) -> None:
        self._keep(group, match_group(map(self._inputs, group)))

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
