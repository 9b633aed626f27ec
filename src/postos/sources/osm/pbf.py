"""Fuel sites in an OpenStreetMap PBF file, decoding only as much of each block as they need.

A file lists nodes, then ways, then relations, and each refers to those before it. Read from its
last block to its first, every node or way is therefore known to be wanted by the time it comes.

The decoder is our own because it is about 1.8 times as fast as pyosmium, even when that is given
only the blocks that can matter (`bench/evidence_pbf.py`). Below 1.3 it would not be worth keeping.
"""

import io
import struct
from bisect import bisect_left
from collections.abc import Collection, Generator, Iterable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from itertools import accumulate, chain, compress, product
from typing import IO, Any, NamedTuple

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from isal import igzip_lib
from numpy.typing import NDArray

from postos.domain.errors import InputError
from postos.domain.places.evidence import OsmSite
from postos.domain.policy import GIB, MIB
from postos.domain.reports import Progress, no_progress
from postos.runtime.threads import read_ahead
from postos.sources.archives import IsalError, SourceFile, seekable
from postos.sources.declaration import Reading, refuse_over
from postos.sources.osm.elements import Element, Point, SiteSearch, Tags

MAX_BLOCK_BYTES = 32 * MIB
_MAX_BLOCK_HEADER_BYTES = 64 * 1024
_UNDERSTOOD_FEATURES = {"OsmSchema-V0.6", "DenseNodes", "LocationsOnWays"}
_LENGTH = struct.Struct(">I")
_MAX_VARINT_BYTES = 10
_FUEL_STRING = b"\x04fuel"  # as a string table holds it, after its length
_DEFAULT_GRANULARITY = 100
_NANODEGREE = 1e-9
_WAY_MEMBER = 1
_UNFINISHED = bytes(range(0x80, 0x100))  # a number's last byte has its top bit clear

# Name, number and type of each field, after osmformat.proto; * marks a repeated one. What is read
# only now and then is declared as bytes, so that parsing a block leaves it undecoded.
_SCHEMA = {
    "BlobHeader": "type 1 string, datasize 3 int32",
    "Blob": "raw 1 bytes, raw_size 2 int32, zlib_data 3 bytes",
    "Header": "*required_features 4 string, *optional_features 5 string, timestamp 32 int64",
    "Block": "strings 1 bytes, *groups 2 Group, granularity 17 int32, lat_offset 19 int64, "
    "lon_offset 20 int64",
    "Strings": "*values 1 bytes",
    "Group": "*nodes 1 Node, dense 2 DenseNodes, *ways 3 bytes, *relations 4 bytes",
    "Node": "id 1 sint64, *keys 2 uint32, *vals 3 uint32, lat 8 sint64, lon 9 sint64",
    "DenseNodes": "id 1 bytes, lat 8 bytes, lon 9 bytes, keys_vals 10 bytes",
    "Way": "id 1 int64, *keys 2 uint32, *vals 3 uint32, *refs 8 sint64, *lat 9 sint64, "
    "*lon 10 sint64",
    "Relation": "id 1 int64, *keys 2 uint32, *vals 3 uint32, *memids 9 sint64, *types 10 int32",
    "Signed": "*values 1 sint64",
    "Unsigned": "*values 1 uint32",
}

MAX_BYTES = 8 * GIB
MAX_ELEMENTS = 2_000_000_000  # Brazil had 363 million in 2026
_BATCH_BYTES = MIB


class UnsupportedError(Exception):
    """A sound file that uses a part of the format that this reader does not."""


class PbfHeader(NamedTuple):
    is_sorted: bool
    timestamp: str


class Extent(NamedTuple):
    offset: int
    size_bytes: int


def _message_types() -> dict[str, Any]:
    field_type = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="osm.proto")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind in map(str.split, fields.split(",")):
            field = message.field.add(name=name.lstrip("*"), number=int(number))
            field.label = field_type.LABEL_REPEATED if "*" in name else field_type.LABEL_OPTIONAL
            if kind in _SCHEMA:
                field.type, field.type_name = field_type.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field_type, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


MESSAGES = _message_types()


def read_layout(stream: IO[bytes]) -> tuple[PbfHeader, list[Extent]]:
    """The file's header, and where its data blocks lie. Damage is a ValueError."""
    extents = list(_extents(stream))
    # Block types have no checksum, so one that is unknown is more likely damage than an extension.
    if [kind for kind, _ in extents] != ["OSMHeader"] + ["OSMData"] * (len(extents) - 1):
        raise ValueError("it is not a header followed by data blocks")
    header = MESSAGES["Header"].FromString(inflate(stream, extents[0][1]))
    if unknown := [name for name in header.required_features if name not in _UNDERSTOOD_FEATURES]:
        raise UnsupportedError(f"needs the PBF feature {unknown[0][:40]!r}")
    moment = f"{datetime.fromtimestamp(header.timestamp, UTC):%Y-%m-%dT%H:%M:%SZ}"
    return (
        PbfHeader(
            "Sort.Type_then_ID" in header.optional_features, moment if header.timestamp else ""
        ),
        [extent for _, extent in extents[1:]],
    )


def inflate(stream: IO[bytes], extent: Extent) -> bytes:
    stream.seek(extent.offset)
    blob = MESSAGES["Blob"].FromString(stream.read(extent.size_bytes))
    if blob.HasField("raw"):
        return bytes(blob.raw)
    if not blob.HasField("zlib_data"):
        raise UnsupportedError("is not compressed with zlib")
    inflater = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_ZLIB)
    # Stating the size lets the output be allocated once.
    size_bytes = blob.raw_size if 0 < blob.raw_size < MAX_BLOCK_BYTES else MAX_BLOCK_BYTES
    content = inflater.decompress(blob.zlib_data, size_bytes + 1)
    if not inflater.eof:
        raise ValueError("a block is cut or oversized")
    return content


def count_varints(packed: bytes) -> int:
    return len(packed.translate(None, _UNFINISHED))


def varints(packed: bytes) -> NDArray[np.uint32]:
    return np.asarray(_unpacked("Unsigned", packed), np.uint32)


def delta_decoded(packed: bytes) -> NDArray[np.int64]:
    """Signed differences, each from the value before."""
    return np.asarray(_unpacked("Signed", packed), np.int64).cumsum()


def first_signed(packed: bytes) -> int:
    head = packed[:_MAX_VARINT_BYTES].rstrip(_UNFINISHED)
    return int(_unpacked("Signed", head)[0])


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def _unpacked(message: str, packed: bytes) -> Any:
    """Packed numbers, wrapped as field 1 of a message so that protobuf's C parser decodes them."""
    return MESSAGES[message].FromString(b"\x0a" + varint(len(packed)) + packed).values


def _extents(stream: IO[bytes]) -> Iterator[tuple[str, Extent]]:
    end, offset = stream.seek(0, io.SEEK_END), 0
    while offset < end:
        stream.seek(offset)
        (header_bytes,) = _LENGTH.unpack(stream.read(_LENGTH.size).ljust(_LENGTH.size, b"\xff"))
        if header_bytes > _MAX_BLOCK_HEADER_BYTES:
            raise ValueError("a block has no valid header")
        header = MESSAGES["BlobHeader"].FromString(stream.read(header_bytes))
        start = offset + _LENGTH.size + header_bytes
        offset = start + header.datasize
        if not 0 < header.datasize <= MAX_BLOCK_BYTES or offset > end:
            raise ValueError("a block is cut or oversized")
        yield header.type, Extent(start, header.datasize)


class Block:
    """One data block, decoded on demand."""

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

    def ways(self, way_ids: Collection[int]) -> Iterator[Element]:
        for way in map(MESSAGES["Way"].FromString, chain.from_iterable(self._ways)):
            if way.id in way_ids:
                yield self._way(way)

    def sorted_ways(self, way_ids: Iterable[int]) -> Iterator[Element]:
        """By bisection, which may miss a way if the file is not sorted."""
        parse = MESSAGES["Way"].FromString
        for way_id, group in product(way_ids, self._ways):
            place = bisect_left(group, way_id, key=lambda encoded: parse(encoded).id)
            if place < len(group) and (way := parse(group[place])).id == way_id:
                yield self._way(way)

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
            yield self._way(way)

    def _way(self, way: Any) -> Element:
        """With LocationsOnWays it has its own points, an unknown one being off the globe."""
        points = map(self._point, accumulate(way.lat), accumulate(way.lon))
        known = [point for point in points if abs(point[0]) <= 90]
        tags = self._tags(way.keys, way.vals)
        return Element("way", way.id, tags, list(accumulate(way.refs)), known)

    def _tagged_nodes(self, key: int, value: int) -> Iterator[Element]:
        for node in self._nodes:
            if (key, value) in zip(node.keys, node.vals, strict=True):
                tags = self._tags(node.keys, node.vals)
                yield Element("node", node.id, tags, points=[self._point(node.lat, node.lon)])
        for nodes in self._dense:
            if tags_at := self._dense_tags(nodes, key, value):
                positions = np.array(list(tags_at))
                ids = delta_decoded(nodes.id)[positions].tolist()
                points = self._points(nodes, positions)
                for osm_id, tags, point in zip(ids, tags_at.values(), points, strict=True):
                    yield Element("node", osm_id, tags, points=[point])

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


def read_osm_pbf(source: SourceFile, progress: Progress = no_progress) -> Reading[OsmSite]:
    try:
        with seekable(source, MAX_BYTES) as stream:
            return _read(stream, source.name, progress)
    except UnsupportedError as error:
        raise InputError(
            f"{source.name} {error}", "use a plain extract, such as Geofabrik's"
        ) from error
    except (ValueError, IndexError, OverflowError, DecodeError, IsalError) as error:
        raise InputError(
            f"{source.name} is a cut or damaged PBF file ({error})", "download it again"
        ) from error


def _read(stream: IO[bytes], file_name: str, progress: Progress) -> Reading[OsmSite]:
    header, extents = read_layout(stream)

    def blocks() -> Iterator[Block]:
        done, read_bytes = 0, [0, *accumulate(extent.size_bytes for extent in extents[::-1])]
        for batch in read_ahead(_inflated(stream, extents[::-1])):
            yield from map(Block, batch)
            done += len(batch)
            progress(file_name, read_bytes[done], read_bytes[-1])

    search = _BlockSearch(file_name)
    elements = 0
    for block in blocks():
        elements += len(block)
        search.take_in_reverse(block)
        refuse_over(elements, MAX_ELEMENTS, "elements", file_name)
    # What is still missing is not in the file, unless the file is out of order.
    if not header.is_sorted and search.missing_ways:
        for block in blocks():
            search.take_ways(block)
    if not header.is_sorted and search.missing_nodes:
        for block in blocks():
            search.take_nodes(block)
    return search.reading(elements, header.timestamp)


def _inflated(stream: IO[bytes], extents: list[Extent]) -> Generator[list[bytes], None, None]:
    """In batches, since handing single blocks between threads would cost more than it saves."""
    batch: list[bytes] = []
    size_bytes = 0
    for extent in extents:
        batch.append(inflate(stream, extent))
        size_bytes += len(batch[-1])
        if size_bytes >= _BATCH_BYTES:
            yield batch
            batch, size_bytes = [], 0
    yield batch


class _BlockSearch(SiteSearch):
    """Decodes only the blocks whose ids can hold something that is still missing."""

    def __init__(self, file_name: str) -> None:
        super().__init__(file_name)
        self._sorted_nodes: NDArray[np.int64] | None = None
        self._next_node_id = np.iinfo(np.int64).max

    def take_in_reverse(self, block: Block) -> None:
        for element in block.fuel_elements():
            self.take_if_fuel(element)
        if way_ids := block.way_id_range:
            for way in block.sorted_ways(filter(way_ids.__contains__, self.missing_ways)):
                self.take_way(way)
        if self._may_hold_wanted_node(block):
            self.take_nodes(block)

    def take_ways(self, block: Block) -> None:
        for way in block.ways(self.missing_ways):
            self.take_way(way)

    def take_nodes(self, block: Block) -> None:
        for node_id, point in block.node_points(self._wanted_nodes()):
            self.take_node(node_id, point)

    def _may_hold_wanted_node(self, block: Block) -> bool:
        """A block's ids run from its first to the first of the block after it."""
        first_id = block.first_node_id
        if first_id is None or block.has_plain_nodes:
            return block.has_plain_nodes
        wanted, next_id = self._wanted_nodes(), self._next_node_id
        self._next_node_id = first_id
        return bool(wanted.searchsorted(first_id) < wanted.searchsorted(next_id))

    def _want_nodes(self, way: Element) -> None:
        super()._want_nodes(way)
        self._sorted_nodes = None

    def _wanted_nodes(self) -> NDArray[np.int64]:
        if self._sorted_nodes is None:
            self._sorted_nodes = np.array(sorted(self.missing_nodes), np.int64)
        return self._sorted_nodes
