"""Time the PBF decoder beside pyosmium, which is given only the blocks that can matter.

python -m bench.evidence_pbf FILE.osm.pbf    # a sorted file, real or from bench.generate.osm
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import osmium

from postos.runtime.threads import read_ahead
from postos.sources.archives import SourceFile
from postos.sources.osm.pbf import MESSAGES, Block, inflate, read_layout, read_osm_pbf

BATCH_BLOCKS = 32


def _framed(kind: str, content: bytes) -> bytes:
    blob = MESSAGES["Blob"](raw=content).SerializeToString()
    header = MESSAGES["BlobHeader"](type=kind, datasize=len(blob)).SerializeToString()
    return len(header).to_bytes(4, "big") + header + blob


def _elements(blocks: list[bytes], only: osmium.BaseFilter) -> Iterator:
    content = b"".join([_framed("OSMHeader", b""), *(_framed("OSMData", b) for b in blocks)])
    yield from osmium.FileProcessor(osmium.io.FileBuffer(content, "pbf")).with_filter(only)
    blocks.clear()


class _Search:
    """Takes blocks last first, as postos does. It finds the sites' nodes but makes no records."""

    def __init__(self) -> None:
        self.sites, self.ways, self.nodes, self.points = 0, set(), set(), {}
        self.tagged, self.placing, self.placed_ids = [], [], []
        self.next_id, self.wanted = 2**62, None

    def take(self, content: bytes) -> None:
        block = Block(content)
        way_ids, first_id = block.way_id_range, block.first_node_id
        if b"\x04fuel" in MESSAGES["Block"].FromString(content).strings:
            self.tagged.append(content)
        if len(self.tagged) >= BATCH_BLOCKS or (not way_ids and self.wanted is None):
            self.read_tagged()
        if members := [way for way in self.ways if way in way_ids]:
            for way in _elements([content], osmium.filter.IdFilter(members)):
                self.nodes.update(node.ref for node in way.nodes)
        if first_id is not None:
            self.wanted = np.array(sorted(self.nodes)) if self.wanted is None else self.wanted
            low, high = self.wanted.searchsorted((first_id, self.next_id))
            self.placing += [content] if low < high else []
            self.placed_ids += self.wanted[low:high].tolist()
            self.next_id = first_id
        if len(self.placing) >= BATCH_BLOCKS:
            self.read_points()

    def read_tagged(self) -> None:
        for element in _elements(self.tagged, osmium.filter.TagFilter(("amenity", "fuel"))):
            self.sites += 1
            if element.is_way():
                self.nodes.update(node.ref for node in element.nodes)
            elif element.is_relation():
                self.ways.update(member.ref for member in element.members)

    def read_points(self) -> None:
        for node in _elements(self.placing, osmium.filter.IdFilter(self.placed_ids)):
            self.points[node.id] = node.lat, node.lon
        self.placed_ids.clear()


def with_pyosmium(path: Path) -> int:
    search = _Search()
    with path.open("rb") as stream:
        extents = read_layout(stream)[1][::-1]
        batches = (
            [inflate(stream, extent) for extent in extents[start : start + 8]]
            for start in range(0, len(extents), 8)
        )
        for batch in read_ahead(batches):
            for content in batch:
                search.take(content)
    search.read_tagged()
    search.read_points()
    return search.sites


def with_postos(path: Path) -> int:
    return len(read_osm_pbf(SourceFile(path)).records)


if __name__ == "__main__":
    for read in (with_postos, with_pyosmium) * 2:
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        count = read(Path(sys.argv[1]))
        wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
        print(f"{read.__name__}: {count:,} sites, {wall_s:.2f} s, {cpu_s:.2f} CPU s")
