"""Time the PBF decoder beside pyosmium, which is given only the blocks that can matter.

python -m bench.evidence_pbf FILE.osm.pbf    # a sorted file, real or from bench.generate.osm
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import osmium

from postos.sources.archives.blocks import read_ahead
from postos.sources.archives.files import SourceFile
from postos.sources.osm.pbf import read_osm_pbf
from postos.sources.osm.pbf_format import MESSAGES, Block, inflate, read_layout

BATCH_BLOCKS = 32


def _framed(kind: str, content: bytes) -> bytes:
    blob = MESSAGES["Blob"](raw=content).SerializeToString()
    header = MESSAGES["BlobHeader"](type=kind, datasize=len(blob)).SerializeToString()
    return len(header).to_bytes(4, "big") + header + blob


def _elements(blocks: list[bytes], only: osmium.BaseFilter) -> Iterator:
    content = b"".join([_framed("OSMHeader", b""), *(_framed("OSMData", b) for b in blocks)])
    yield from osmium.FileProcessor(osmium.io.FileBuffer(content, "pbf")).with_filter(only)
    blocks.clear()


def with_pyosmium(path: Path) -> int:
    """Last block first, as postos reads. It finds the sites' nodes but makes no records."""
    sites, ways, nodes, points = 0, set(), set(), {}
    tagged, placing, placed_ids = [], [], []
    next_id, wanted = 2**62, None

    def take_tagged() -> None:
        nonlocal sites
        for element in _elements(tagged, osmium.filter.TagFilter(("amenity", "fuel"))):
            sites += 1
            if element.is_way():
                nodes.update(node.ref for node in element.nodes)
            elif element.is_relation():
                ways.update(member.ref for member in element.members)

    def take_points() -> None:
        for node in _elements(placing, osmium.filter.IdFilter(placed_ids)):
            points[node.id] = node.lat, node.lon
        placed_ids.clear()

    with path.open("rb") as stream:
        extents = read_layout(stream)[1][::-1]
        batches = (
            [inflate(stream, extent) for extent in extents[start : start + 8]]
            for start in range(0, len(extents), 8)
        )
        for content in (content for batch in read_ahead(batches) for content in batch):
            block = Block(content)
            way_ids, first_id = block.way_id_range, block.first_node_id
            if b"\x04fuel" in MESSAGES["Block"].FromString(content).strings:
                tagged.append(content)
            if len(tagged) >= BATCH_BLOCKS or (not way_ids and wanted is None):
                take_tagged()
            if members := [way for way in ways if way in way_ids]:
                for way in _elements([content], osmium.filter.IdFilter(members)):
                    nodes.update(node.ref for node in way.nodes)
            if first_id is not None:
                wanted = np.array(sorted(nodes)) if wanted is None else wanted
                if len(inside := wanted[slice(*wanted.searchsorted((first_id, next_id)))]):
                    placing.append(content)
                    placed_ids.extend(inside.tolist())
                next_id = first_id
            if len(placing) >= BATCH_BLOCKS:
                take_points()
    take_tagged()
    take_points()
    return sites


def with_postos(path: Path) -> int:
    return len(read_osm_pbf(SourceFile(path)).records)


if __name__ == "__main__":
    for read in (with_postos, with_pyosmium) * 2:
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        count = read(Path(sys.argv[1]))
        wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
        print(f"{read.__name__}: {count:,} sites, {wall_s:.2f} s, {cpu_s:.2f} CPU s")
