"""Profile and match towns from bytes to bytes, in which form they are sent to workers and kept."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import msgspec

from postos.domain.errors import PostosError
from postos.domain.policy import MIB
from postos.domain.progress import Progress, no_progress
from postos.locate.match.towns import Group, StationMatches, match_town, shared_keys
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

_Job = list[tuple[Group, list[bytes]]]


class EncodedStation(msgspec.Struct, frozen=True, gc=False, array_like=True):
    shared_keys: list[str]
    matches: bytes

    def decoded(self) -> StationMatches:
        return _decode_station(self.matches)


class EncodedMatches(msgspec.Struct, frozen=True, array_like=True):
    stations: dict[str, EncodedStation]
    observations: bytes
    claimed_osm: list[str]


def match_group(inputs: Iterable[bytes]) -> EncodedMatches:
    matches = match_town(*(profile(_decode_inputs(town)) for town in inputs))
    keys = shared_keys(matches.stations)
    stations = {s.cnpj: EncodedStation(sorted(keys[s.cnpj]), _encode(s)) for s in matches.stations}
    return EncodedMatches(stations, _encode(matches.observations), matches.claimed_osm)


def match_groups(
    groups: Iterable[tuple[Group, list[bytes]]],
) -> Iterator[tuple[Group, EncodedMatches]]:
    """In any order, and on every core if there are many."""
    jobs = _jobs(groups)
    first = list(islice(jobs, _FEWEST_JOBS_FOR_WORKERS))
    if len(first) < _FEWEST_JOBS_FOR_WORKERS or usable_workers() < 2:
        results: Iterable[bytes] = map(_run, chain(first, jobs))
    else:
        results = in_workers(_run, chain(first, jobs), usable_workers(), no_progress)
    try:
        for result in results:
            yield from msgspec.msgpack.decode(result, type=list[tuple[Group, EncodedMatches]])
    except WorkerDiedError as error:
        raise PostosError(
            f"matching ended abruptly (exit status {error.exit_status}); check the free memory"
        ) from None


def _jobs(groups: Iterable[tuple[Group, list[bytes]]]) -> Iterator[_Job]:
    job: _Job = []
    size_bytes = 0
    for group, inputs in groups:
        job.append((group, inputs))
        size_bytes += sum(map(len, inputs))
        if size_bytes >= _JOB_BYTES:
            yield job
            job, size_bytes = [], 0
    if job:
        yield job


@without_collector()
def _run(job: _Job, _: Progress = no_progress) -> bytes:
    return _encode([(group, match_group(inputs)) for group, inputs in job])
