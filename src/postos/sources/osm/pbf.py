"""Fuel sites in an OpenStreetMap PBF file, in one pass and with memory for the sites alone.

A file lists nodes, then ways, then relations, and each refers to those before it. Read from its
last block to its first, every node or way is therefore known to be wanted by the time it comes.

The decoder is our own because it is about 1.8 times as fast as pyosmium, even when that is given
only the blocks that can matter (`bench/evidence_pbf.py`). Below 1.3 it would not be worth keeping.
"""

from collections.abc import Generator, Iterator
from typing import IO

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from postos.domain.errors import InputError
from postos.domain.evidence import OsmSite
from postos.domain.policy import GIB, MIB
from postos.domain.progress import Progress, no_progress
from postos.sources.archives.blocks import IsalError, read_ahead, seekable
from postos.sources.archives.files import SourceFile
from postos.sources.osm.elements import Element, SiteSearch
from postos.sources.osm.pbf_format import Block, Extent, UnsupportedError, inflate, read_layout
from postos.sources.reading import Reading, refuse_over

MAX_BYTES = 8 * GIB
MAX_ELEMENTS = 2_000_000_000  # Brazil had 363 million in 2026
_BATCH_BYTES = MIB


def read_osm_pbf(source: SourceFile, progress: Progress = no_progress) -> Reading[OsmSite]:
    try:
        with seekable(source, MAX_BYTES) as stream:
            return _read(stream, source.name, progress)
    except UnsupportedError as error:
        raise InputError(
            f"{source.name} {error}; use a plain extract, such as Geofabrik's"
        ) from error
    except (ValueError, IndexError, OverflowError, DecodeError, IsalError) as error:
        raise InputError(
            f"{source.name} is a cut or damaged PBF file ({error}); download it again"
        ) from error


def _read(stream: IO[bytes], file_name: str, progress: Progress) -> Reading[OsmSite]:
    header, extents = read_layout(stream)

    def blocks() -> Iterator[Block]:
        done = 0
        for batch in read_ahead(_inflated(stream, extents[::-1])):
            yield from map(Block, batch)
            done += len(batch)
            progress(file_name, done, len(extents))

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
        if (way_ids := block.way_id_range) and any(map(way_ids.__contains__, self.missing_ways)):
            self.take_ways(block)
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
