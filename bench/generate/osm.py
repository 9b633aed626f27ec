"""An OSM PBF extract shaped like Geofabrik's Brazil: sorted, dense, node ids up to 13e9.

Filler blocks reuse a few templates under new ids, and each is compressed on its own. Planted
elements are merged into the filler by id, so a reader meets them as thinly spread as their ids are.
"""

import random
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from isal import isal_zlib
from msgspec.structs import replace

from bench.generate.words import invented
from postos.domain.places.evidence import OsmSite
from postos.sources.osm.pbf import varint

MAX_NODE_ID, MAX_WAY_ID, MAX_RELATION_ID = 13_000_000_000, 1_500_000_000, 20_000_000
BLOCK_ELEMENTS = 8000
WAY_SHARE = 0.075
TIMESTAMP_S = 1_792_963_281

_TEMPLATES = 4
_FIRST_FILLER_WAY_ID = 1 << 28  # from here on an id takes five bytes, and can be patched in place
_CORNERS = ((-900, -900), (-900, 900), (900, 900), (900, -900))
_KEYS = ("highway", "building", "name", "amenity", "surface", "natural", "source", "power")

Tags = dict[str, str]


class _Node(NamedTuple):
    id: int
    lat: int
    lon: int
    tags: Tags


class _Way(NamedTuple):
    id: int
    parts: list[int]
    tags: Tags


def with_spread_ids(sites: Sequence[OsmSite], seed: int) -> list[OsmSite]:
    """The same sites under ids from the whole of the real range, as a fair benchmark needs."""
    rng = random.Random(seed)
    limits = {"node": MAX_NODE_ID, "way": MAX_WAY_ID, "relation": MAX_RELATION_ID}
    ids = {kind: iter(rng.sample(range(1, top), len(sites))) for kind, top in limits.items()}
    return [replace(site, osm_id=next(ids[site.osm_type])) for site in sites]


def write_osm(
    path: Path,
    planted: Sequence[OsmSite],
    filler_elements: int,
    seed: int,
    timestamp_s: int = TIMESTAMP_S,
) -> None:
    """A planted way or relation is a square around its site's point."""
    rng = random.Random(seed)
    nodes, ways, relations = _elements(planted, rng)
    filler_ways = int(filler_elements * WAY_SHARE)
    header = _field(4, b"OsmSchema-V0.6") + _field(4, b"DenseNodes")
    header += _field(5, b"Sort.Type_then_ID") + _number(32, timestamp_s)
    with path.open("wb") as file:
        file.write(_blob(b"OSMHeader", header))
        for blocks in (
            _node_blocks(nodes, filler_elements - filler_ways, rng),
            _way_blocks(ways, filler_ways, rng),
            [_relation_block(relations)] if relations else [],
        ):
            file.writelines(_blob(b"OSMData", block) for block in blocks)


def _elements(
    sites: Sequence[OsmSite], rng: random.Random
) -> tuple[list[_Node], list[_Way], list[_Way]]:
    taken = {site.osm_id for site in sites}

    def new_ids(count: int, limit: int) -> range:
        while not taken.isdisjoint(ids := range(at := rng.randrange(1, limit - count), at + count)):
            pass
        taken.update(ids)
        return ids

    nodes, ways, relations = [], [], []
    for site in sites:
        lat, lon, tags = round(site.latitude * 1e7), round(site.longitude * 1e7), _tags(site)
        if site.osm_type == "node":
            nodes.append(_Node(site.osm_id, lat, lon, tags))
            continue
        ids = new_ids(len(_CORNERS), MAX_NODE_ID)
        nodes += [_Node(i, lat + y, lon + x, {}) for i, (y, x) in zip(ids, _CORNERS, strict=True)]
        if site.osm_type == "way":
            ways.append(_Way(site.osm_id, [*ids, ids[0]], tags))
        else:
            ways.append(_Way(new_ids(1, MAX_WAY_ID)[0], [*ids, ids[0]], {}))
            relations.append(_Way(site.osm_id, [ways[-1].id], tags | {"type": "multipolygon"}))
    return sorted(nodes), sorted(ways), sorted(relations)


def _tags(site: OsmSite) -> Tags:
    tags = {
        "amenity": "fuel",
        "name": site.name,
        "brand": site.brand,
        "operator": site.operator,
        "addr:street": site.street,
        "addr:housenumber": site.housenumber,
        "addr:suburb": site.district,
        "addr:city": site.city,
        "addr:postcode": site.postal_code,
        "ref:vatin": site.cnpj and f"BR{site.cnpj}",
    }
    return {key: value for key, value in tags.items() if value}


class _Strings:
    """A block's string table: the filler's strings, then whatever the planted elements add."""

    def __init__(self, filler: Sequence[str] = (), encoded: bytes | None = None) -> None:
        self._filler, self._added = filler, {}
        self._encoded = encoded or b"".join(_field(1, text.encode()) for text in ("", *filler))

    def fresh(self) -> "_Strings":
        return _Strings(self._filler, self._encoded)

    def index(self, text: str) -> int:
        if self._filler and text in _KEYS:
            return _KEYS.index(text) + 1
        return self._added.setdefault(text, len(self._filler) + len(self._added) + 1)

    def block(self, group: bytes) -> bytes:
        added = b"".join(_field(1, text.encode()) for text in self._added)
        return _field(1, self._encoded + added) + _field(2, group)


def _filler_strings(rng: random.Random, count: int) -> _Strings:
    return _Strings([*_KEYS, *(invented(rng) for _ in range(count))])


def _shares(total: int) -> list[int]:
    """Block sizes. There is always one block, for the planted elements."""
    return [min(BLOCK_ELEMENTS, total - at) for at in range(0, total, BLOCK_ELEMENTS)] or [0]


def _by_block(elements: Iterable, first_id: int, span: int, blocks: int) -> dict[int, list]:
    grouped = defaultdict(list)
    for element in elements:
        grouped[min(max((element.id - first_id) // span, 0), blocks - 1)].append(element)
    return grouped


def _offsets(rng: np.random.Generator, count: int, span: int) -> np.ndarray:
    """Rising ids below `span`: runs of consecutive ones, as one upload leaves, and jumps."""
    jumps = rng.random(count) * (rng.random(count) < 0.04)
    return np.arange(count) + (np.cumsum(jumps) / (jumps.sum() + 1) * (span - count)).astype(int)


def _node_blocks(planted: list[_Node], filler: int, rng: random.Random) -> Iterator[bytes]:
    sizes, strings = _shares(filler), _filler_strings(rng, 60)
    span = MAX_NODE_ID // len(sizes)
    by_block = _by_block(planted, 1, span, len(sizes))
    templates: dict[tuple[int, int], _NodeTemplate] = {}
    for at, size in enumerate(sizes):
        if (key := (at % _TEMPLATES, size)) not in templates:
            templates[key] = _NodeTemplate(np.random.default_rng(rng.getrandbits(32)), size, span)
        if size or by_block[at]:
            yield templates[key].block(1 + at * span, by_block[at], strings.fresh())


class _NodeTemplate:
    def __init__(self, rng: np.random.Generator, count: int, span: int) -> None:
        self._offsets = _offsets(rng, count, span)
        new_run = np.diff(self._offsets, prepend=-2) > 1
        self._lats, self._lons = (
            rng.integers(low, high, count)[np.cumsum(new_run) - 1]
            + np.cumsum(rng.normal(0, 2500, count)).astype(int)
            for low, high in ((-3e8, -3e7), (-6e8, -3.8e8))
        )
        self._times = rng.integers(1.2e9, 1.79e9, count)[np.cumsum(new_run) - 1]
        self._tags = [
            bytes([rng.integers(1, 9), rng.integers(9, 69), 0]) if is_tagged else b"\0"
            for is_tagged in rng.random(count) < 0.03
        ]
        self._columns = self._encoded(self._lats, self._lons, self._times, self._tags)
        self._id_steps = _packed(_zigzag(np.diff(self._offsets)))

    def block(self, first_id: int, planted: list[_Node], strings: _Strings) -> bytes:
        ids = self._offsets + first_id
        if not planted:
            steps = varint(2 * int(ids[0])) + self._id_steps
            return strings.block(_field(2, _field(1, steps) + self._columns))
        own_ids, lats, lons, _ = zip(*planted, strict=True)
        # Of a filler node and a planted one with the same id, the planted comes first and stays.
        ids, order = np.unique(np.concatenate((own_ids, ids)), return_index=True)
        tags = [
            b"".join(varint(strings.index(text)) for pair in node.tags.items() for text in pair)
            + b"\0"
            for node in planted
        ] + self._tags
        columns = self._encoded(
            np.concatenate((lats, self._lats))[order],
            np.concatenate((lons, self._lons))[order],
            np.concatenate(([TIMESTAMP_S] * len(planted), self._times))[order],
            list(map(tags.__getitem__, order.tolist())),
        )
        return strings.block(_field(2, _field(1, _deltas(ids)) + columns))

    @staticmethod
    def _encoded(lats: np.ndarray, lons: np.ndarray, times: np.ndarray, tags: list[bytes]) -> bytes:
        info = _field(1, b"\1" * len(lats)) + _field(2, _deltas(times))
        place = _field(8, _deltas(lats)) + _field(9, _deltas(lons))
        return _field(5, info) + place + _field(10, b"".join(tags))


def _way_blocks(planted: list[_Way], filler: int, rng: random.Random) -> Iterator[bytes]:
    sizes, strings = _shares(filler), _filler_strings(rng, 900)
    span = (MAX_WAY_ID - _FIRST_FILLER_WAY_ID) // len(sizes)
    by_block = _by_block(planted, _FIRST_FILLER_WAY_ID, span, len(sizes))
    templates: dict[int, _WayTemplate] = {}
    for at, size in enumerate(sizes):
        if size not in templates:
            templates[size] = _WayTemplate(rng, size, span)
        yield templates[size].block(_FIRST_FILLER_WAY_ID + at * span, by_block[at], strings.fresh())


class _WayTemplate:
    def __init__(self, rng: random.Random, count: int, span: int) -> None:
        self._offsets = _offsets(np.random.default_rng(rng.getrandbits(32)), count, span)
        bodies = [self._filler_way(rng) for _ in range(count)]
        ways = [_field(3, body) for body in bodies]
        self._text = np.frombuffer(b"".join(ways), np.uint8)
        self._starts = np.cumsum([0, *map(len, ways)])
        self._id_at = self._starts[1:] - np.array([len(body) - 1 for body in bodies], int)

    def block(self, first_id: int, planted: list[_Way], strings: _Strings) -> bytes:
        ids, text = self._offsets + first_id, self._text.copy()
        for byte in range(5):
            text[self._id_at + byte] = (ids >> 7 * byte) & 0x7F | (0x80 if byte < 4 else 0)
        parts, done = [], 0
        for way in planted:
            before, after = np.searchsorted(ids, (way.id, way.id + 1))
            body = _tagged(way, strings) + _field(8, _short_deltas(way.parts))
            parts += [text[done : self._starts[before]].tobytes(), _field(3, body)]
            done = self._starts[after]
        return strings.block(b"".join((*parts, text[done:].tobytes())))

    @staticmethod
    def _filler_way(rng: random.Random) -> bytes:
        keys = rng.sample(range(1, 9), rng.randint(1, 3))
        values = [9 + min(899, int(rng.expovariate(1 / 60))) for _ in keys]
        refs = [rng.randrange(1, MAX_NODE_ID)]
        for _ in range(3 + int(rng.expovariate(1 / 10))):
            refs.append(refs[-1] + 1 if rng.random() < 0.88 else rng.randrange(1, MAX_NODE_ID))
        info = _field(4, _number(1, 1) + _number(2, rng.randrange(1_200_000_000, TIMESTAMP_S)))
        tags = _field(2, bytes(keys)) + _field(3, b"".join(map(varint, values)))
        return _number(1, _FIRST_FILLER_WAY_ID) + tags + info + _field(8, _short_deltas(refs))


def _relation_block(relations: list[_Way]) -> bytes:
    strings = _Strings()
    role = _field(8, varint(strings.index("outer")))
    bodies = [
        _tagged(relation, strings)
        + role
        + _field(9, _short_deltas(relation.parts))
        + _field(10, b"\1")
        for relation in relations
    ]
    return strings.block(b"".join(_field(4, body) for body in bodies))


def _tagged(element: _Way, strings: _Strings) -> bytes:
    keys, values = (
        b"".join(varint(strings.index(text)) for text in texts)
        for texts in (element.tags, element.tags.values())
    )
    return _number(1, element.id) + _field(2, keys) + _field(3, values)


def _blob(kind: bytes, content: bytes) -> bytes:
    blob = _number(2, len(content)) + _field(3, isal_zlib.compress(content))
    header = _field(1, kind) + _number(3, len(blob))
    return struct.pack(">I", len(header)) + header + blob


def _field(number: int, content: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(content)) + content


def _number(number: int, value: int) -> bytes:
    return varint(number << 3) + varint(value)


def _zigzag(values):
    return (values << 1) ^ (values >> 63)


def _short_deltas(values: list[int]) -> bytes:
    return b"".join(varint(_zigzag(after - before)) for before, after in pairwise((0, *values)))


def _deltas(values: np.ndarray) -> bytes:
    return _packed(_zigzag(np.diff(values, prepend=0)))


def _packed(values: np.ndarray) -> bytes:
    lengths = 1 + np.searchsorted(1 << 7 * np.arange(1, 9), values, "right")
    octets = np.empty(lengths.sum(), np.uint8)
    at = np.cumsum(lengths) - lengths
    while len(values):
        goes_on = values > 0x7F
        octets[at] = values & 0x7F | goes_on << 7
        values, at = values[goes_on] >> 7, at[goes_on] + 1
    return octets.tobytes()
