"""One PBF data block, which decodes only as much of itself as a question needs."""

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import accumulate, chain, compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from postos.domain.evidence import OsmType
from postos.sources.osm.pbf_format import (
    MESSAGES,
    count_varints,
    delta_decoded,
    first_signed,
    varint,
    varints,
)
from postos.sources.osm.sites import Point, Tags

_FUEL_STRING = b"\x04fuel"  # as a string table holds it, after its length
_DEFAULT_GRANULARITY = 100
_NANODEGREE = 1e-9
_WAY_MEMBER = 1


class Element(NamedTuple):
    osm_type: OsmType
    osm_id: int
    tags: Tags
    parts: list[int]
    """A way's nodes, or a relation's ways."""
    point: Point | None = None


class Block:
    def __init__(self, content: bytes) -> None:
        self._block = MESSAGES["Block"].FromString(content)
        groups = list(self._block.groups)
        self._dense = [
            group.dense for group in groups if group.HasField("dense") and group.dense.id
        ]
        self._nodes = [node for group in groups for node in group.nodes]
        self._ways = [group.ways for group in groups if group.ways]
        self._relations = [group.relations for group in groups if group.relations]

    def __len__(self) -> int:
        dense = sum(count_varints(nodes.id) for nodes in self._dense)
        return dense + sum(map(len, (self._nodes, *self._ways, *self._relations)))

    @property
    def first_node_id(self) -> int | None:
        return first_signed(self._dense[0].id) if self._dense else None

    @property
    def has_plain_nodes(self) -> bool:
        """Nodes written one by one, as few writers do, in place of dense columns."""
        return bool(self._nodes)

    @property
    def way_id_range(self) -> range:
        """Meaningful only if the file is sorted."""
        if not self._ways:
            return range(0)
        first, last = (MESSAGES["Way"].FromString(self._ways[end][end]).id for end in (0, -1))
        return range(first, last + 1)

    def fuel_elements(self) -> Iterator[Element]:
        """Those tagged amenity=fuel. Most blocks are dismissed by their string table alone."""
        if _FUEL_STRING not in self._block.strings:
            return
        for key in self._indexes(b"amenity"):
            for value in self._indexes(b"fuel"):
                yield from self._tagged_relations(key, value)
                yield from self._tagged_ways(key, value)
                yield from self._tagged_nodes(key, value)

    def way_nodes(self, way_ids: Collection[int]) -> Iterator[tuple[int, list[int]]]:
        for way in map(MESSAGES["Way"].FromString, chain.from_iterable(self._ways)):
            if way.id in way_ids:
                yield way.id, list(accumulate(way.refs))

    def node_points(self, sorted_ids: NDArray[np.int64]) -> Iterator[tuple[int, Point]]:
        for nodes in self._dense:
            ids = delta_decoded(nodes.id)
            positions = np.flatnonzero(_among(ids, sorted_ids))
            yield from zip(ids[positions].tolist(), self._points(nodes, positions), strict=True)
        if self._nodes:
            ids = np.array([node.id for node in self._nodes])
            for node in compress(self._nodes, _among(ids, sorted_ids)):
                yield node.id, self._point(node.lat, node.lon)

    @cached_property
    def _strings(self) -> list[bytes]:
        strings: list[bytes] = MESSAGES["Strings"].FromString(self._block.strings).values[:]
        return strings

    def _indexes(self, text: bytes) -> list[int]:
        """A writer is free to list a string more than once."""
        found = [-1]
        for _ in range(self._strings.count(text)):
            found.append(self._strings.index(text, found[-1] + 1))
        return found[1:]

    def _tags(self, keys: Collection[int], values: Collection[int]) -> Tags:
        return {
            self._strings[key].decode(): self._strings[value].decode()
            for key, value in zip(keys, values, strict=True)
        }

    def _tagged_relations(self, key: int, value: int) -> Iterator[Element]:
        for found in _tagged(MESSAGES["Relation"], self._relations, key, value):
            members = zip(accumulate(found.memids), found.types, strict=True)
            ways = [member for member, kind in members if kind == _WAY_MEMBER]
            yield Element("relation", found.id, self._tags(found.keys, found.vals), ways)

    def _tagged_ways(self, key: int, value: int) -> Iterator[Element]:
        for way in _tagged(MESSAGES["Way"], self._ways, key, value):
            yield Element("way", way.id, self._tags(way.keys, way.vals), list(accumulate(way.refs)))

    def _tagged_nodes(self, key: int, value: int) -> Iterator[Element]:
        for node in self._nodes:
            if (key, value) in zip(node.keys, node.vals, strict=True):
                tags = self._tags(node.keys, node.vals)
                yield Element("node", node.id, tags, [], self._point(node.lat, node.lon))
        for nodes in self._dense:
            if tags_at := self._dense_tags(nodes, key, value):
                positions = np.array(list(tags_at))
                ids = delta_decoded(nodes.id)[positions].tolist()
                points = self._points(nodes, positions)
                for osm_id, tags, point in zip(ids, tags_at.values(), points, strict=True):
                    yield Element("node", osm_id, tags, [], point)

    def _dense_tags(self, nodes: Any, key: int, value: int) -> dict[int, Tags]:
        """By position. The tags of all nodes are one list: key, value, ..., and 0 ends a node."""
        listed = varints(nodes.keys_vals)
        ends = np.flatnonzero(listed == 0)
        pairs = np.flatnonzero((listed[:-1] == key) & (listed[1:] == value))
        if len(pairs) and len(ends) != count_varints(nodes.id):
            raise ValueError("tags and nodes do not tally")
        tags_at = {}
        for pair, position in zip(pairs, np.searchsorted(ends, pairs).tolist(), strict=True):
            start = ends[position - 1] + 1 if position else 0
            if (pair - start) % 2 == 0:
                own = listed[start : ends[position]].tolist()
                tags_at[position] = self._tags(own[::2], own[1::2])
        return tags_at

    def _points(self, nodes: Any, positions: NDArray[np.intp]) -> list[Point]:
        if not len(positions):
            return []
        latitudes = delta_decoded(nodes.lat)[positions].tolist()
        longitudes = delta_decoded(nodes.lon)[positions].tolist()
        return list(map(self._point, latitudes, longitudes))

    def _point(self, latitude: int, longitude: int) -> Point:
        step = self._block.granularity or _DEFAULT_GRANULARITY
        return (
            round((self._block.lat_offset + step * latitude) * _NANODEGREE, 9),
            round((self._block.lon_offset + step * longitude) * _NANODEGREE, 9),
        )


def _tagged(message_type: Any, groups: list[Any], key: int, value: int) -> Iterator[Any]:
    """Only a message that holds the value's index, as it is encoded, is worth parsing."""
    encoded = varint(value)
    # Looking for one byte is several times faster than looking for two.
    lead = encoded[0]
    for message in [m for group in groups for m in group[:] if lead in m and encoded in m]:
        element = message_type.FromString(message)
        if (key, value) in zip(element.keys, element.vals, strict=True):
            yield element


def _among(ids: NDArray[np.int64], sorted_ids: NDArray[np.int64]) -> NDArray[np.bool_]:
    low, high = sorted_ids.searchsorted((ids.min(), ids.max() + 1))
    # Left to choose, numpy would build a table as long as the range of the ids.
    return np.isin(ids, sorted_ids[low:high], kind="sort")
